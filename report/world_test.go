package report_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/report"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A world is a few groups in memory, who carry their signals by hand.
type world struct {
	testing.TB
	us      *flyway.Murmuration
	records store.Store // ours
	groups  map[flyway.DID]*flyway.Murmuration
}

func newWorld(t testing.TB) *world {
	w := &world{TB: t, records: store.NewMemory(), groups: map[flyway.DID]*flyway.Murmuration{}}
	w.us = w.open("kitchen", "Riverside Kitchen", w.records)
	w.groups[w.us.DID()] = w.us
	return w
}

func (w *world) open(host, name string, records store.Store) *flyway.Murmuration {
	id := testutil.Must(flyway.ParseDID("did:web:" + host + ".test"))
	opts := flyway.Options{Store: records, Signer: testutil.Signer(host), Transport: transport.None()}
	return testutil.Must(flyway.Init(w.Context(), opts, flyway.Profile{DID: id, Name: name}))
}

// peer adds a group that knows us, and that we know.
func (w *world) peer(host, name string) *flyway.Murmuration {
	return w.meet(w.open(host, name, store.NewMemory()))
}

func (w *world) meet(m *flyway.Murmuration) *flyway.Murmuration {
	w.groups[m.DID()] = m
	testutil.Must(m.Recognize(w.Context(), testutil.Must(w.us.Identity(w.Context())), nil))
	testutil.Must(w.us.Recognize(w.Context(), testutil.Must(m.Identity(w.Context())), nil))
	return m
}

// carry returns a signal as its recipient has it.
func (w *world) carry(sent *flyway.Sent, err error) *flyway.Signal {
	w.Helper()
	testutil.Check(w, err)
	signal, _, err := w.groups[sent.Signal.To()].Inbox().Receive(w.Context(), sent.Signal.Envelope().InboxFile())
	testutil.Check(w, err)
	return signal
}

// terms are between us and others, with any fields replaced.
func (w *world) terms(id, purpose string, fields map[string]any, others ...*flyway.Murmuration) *agreement.Terms {
	return testutil.Must(agreement.Parse(w.termsJSON(id, purpose, fields, others...)))
}

func (w *world) termsJSON(id, purpose string, fields map[string]any, others ...*flyway.Murmuration) []byte {
	d := testutil.Draft(id, w.us.DID())
	d.Purpose, d.Driver = purpose, agreement.Driver{Conditions: "Each of us pays for what stands idle most days.", Effect: "Less is left for food."}
	d.Expectations[0].Description = "Keeps the calendar."
	for _, m := range others {
		d.Participants = append(d.Participants, m.DID())
	}
	d.Expectations = append(d.Expectations, agreement.Expectation{Participant: others[0].DID(), Description: "Pays 1,500 EUR a year."})
	all := testutil.Must(agreement.New(d)).Map()
	for key, value := range fields {
		all[key] = value
	}
	return testutil.Must(json.Marshal(all))
}

// amending returns terms as an amendment of our agreement with this id.
func (w *world) amending(id string, terms *agreement.Terms, without ...flyway.DID) *agreement.Terms {
	return testutil.Must(terms.Amending(testutil.Must(w.us.Agreement(w.Context(), id)).Terms, without...))
}

func offer(terms *agreement.Terms) flyway.Proposal {
	return flyway.Proposal{Type: envelope.TypeAgreement, Title: terms.Purpose(), Body: "As we discussed.", Agreement: terms}
}

// laxOffer has a peer propose terms to us as other software might, whatever flyway would refuse in them.
func (w *world) laxOffer(from *flyway.Murmuration, id, purpose string, fields map[string]any) *flyway.Signal {
	host := strings.TrimSuffix(strings.TrimPrefix(from.DID().String(), "did:web:"), ".test")
	peer := &testutil.Party{DID: from.DID(), Signer: testutil.Signer(host)}
	template := testutil.Must(from.Propose(w.Context(), w.us.DID(), offer(w.terms("t"+rand.Text(), purpose, nil, from)), nil))
	fields["createdAt"] = "2020-01-01T00:00:00.000Z"
	data := w.termsJSON(id, purpose, fields, from)
	target := testutil.Must(agreement.Received(data)).Target()
	block := testutil.Must(sign.Sign(w.Context(), peer.Signer, peer.DID.String()+"#key-1", sign.Agreement, target))
	file := testutil.ForgeryOf(template.Signal).Set("body/agreement", testutil.Must(codec.ParseJSON(data, len(data)))).
		Set("body/agreementSignature", record.Block(block).Object()).SignedBy(peer)
	signal, _, err := w.us.Inbox().Receive(w.Context(), file)
	testutil.Check(w, err)
	return signal
}

func (w *world) answer(by *flyway.Murmuration, subject *flyway.Signal, decision envelope.Decision, reason string) *flyway.Signal {
	w.Helper()
	return w.carry(by.Respond(w.Context(), subject, flyway.Response{Decision: decision, Reason: reason}, nil))
}

// leave has a peer leave an agreement, and tell only us.
func (w *world) leave(leaver *flyway.Murmuration, id string) {
	w.carry(leaver.Exit(w.Context(), w.us.DID(), flyway.Exit{TargetType: envelope.TargetAgreement, Target: id}, nil))
}

// agree has us propose terms, and everyone accept them. No file is written.
func (w *world) agree(terms *agreement.Terms) {
	var to []flyway.Recipient
	for _, id := range terms.Participants()[1:] {
		to = append(to, flyway.Recipient{DID: id})
	}
	first, err := w.us.ProposeToAll(w.Context(), to, offer(terms), nil)
	testutil.Check(w, err)
	for _, sent := range append(first.Others, first) {
		w.carry(w.groups[sent.Signal.To()].Respond(w.Context(), w.carry(sent, nil), flyway.Response{Decision: flyway.Accept}, nil))
	}
}

func (w *world) conclude(terms *agreement.Terms) {
	w.agree(terms)
	testutil.Must(w.us.Conclude(w.Context(), terms.ID(), nil, nil))
}

func (w *world) tension(from *flyway.Murmuration, conditions string) *flyway.Signal {
	return w.carry(from.Tension(w.Context(), w.us.DID(), flyway.Tension{Conditions: conditions, Effect: "Deliveries run late."}, nil))
}

func (w *world) page() string { return w.pageOf(w.us) }

func (w *world) pageOf(m *flyway.Murmuration) string {
	w.Helper()
	var html strings.Builder
	testutil.Check(w, report.Write(w.Context(), &html, m, nil))
	return html.String()
}

func inDays(n int) string { return time.Now().AddDate(0, 0, n).Format(time.DateOnly) }

func busy(t testing.TB) *world {
	w, ctx := newWorld(t), t.Context()
	farm, bakery, bikes := w.peer("farm", "Hill Farm"), w.peer("bakery", "Corner Bakery"), w.peer("bikes", "Cargo Bike Co-op")
	review := func(days int) map[string]any {
		return map[string]any{"review": map[string]any{"cadence": "quarterly", "nextDate": inDays(days)}}
	}
	w.conclude(w.terms("cold-store", "Share the cold store", review(-6), farm, bakery, bikes))
	van := w.terms("van", "Share a van", nil, farm)
	w.conclude(van)
	w.conclude(w.amending("van", w.terms("van-2", "Share a van and a trailer", review(80), farm)))
	w.conclude(w.terms("stall", "Run a market stall", nil, bakery))
	w.carry(bakery.Exit(ctx, w.us.DID(), flyway.Exit{TargetType: envelope.TargetAgreement, Target: "stall", Reason: "The market has moved."}, nil))
	late := w.tension(bikes, "Crates are not ready at eight.")
	w.carry(w.us.Respond(ctx, late, flyway.Response{Decision: flyway.Acknowledge, Concerns: []string{"Mondays are hard."}}, nil))
	w.carry(bikes.Promote(ctx, testutil.Must(bikes.Inbox().Get(ctx, bikes.DID(), w.us.DID(), late.ID())),
		flyway.Proposal{Type: envelope.TypeDirective, Title: "Move the pickup to nine", Body: "From next month we collect at nine.", Deadline: inDays(9)}, nil))
	return w
}

const twoScripts = "Summary in English.\n\nיש לשלוח את הדוח אל Design עד יום שני."

// revising has terms that have expired, and an amendment that we are asked to accept.
func revising(t testing.TB) *world {
	w := newWorld(t)
	farm := w.peer("farm", "חוות הגבעה")
	term := map[string]any{"startDate": "2020-01-01", "endDate": "2021-03-25"}
	w.conclude(w.terms("van", "Share a van", map[string]any{"term": term}, farm))
	amends := agreement.Ref{ID: "van", Digest: testutil.Must(w.us.Agreement(t.Context(), "van")).Terms.Digest()}
	w.laxOffer(farm, "van-2", "Share a\u200b van", map[string]any{
		"amends": amends, "term": term, "exit": map[string]any{"notice": "900 days"}, "annex": twoScripts,
		"review": map[string]any{"cadence": "כל 3 חודשים"},
	})
	return w
}

const markup = `<img src="x.png"><script>document.title="ran"</script></bdi></svg>`

// awkward has what a page is worst at: markup, long words, controls and deep nesting.
func awkward(t testing.TB) *world {
	w, long := newWorld(t), strings.Repeat("W", 300)
	var deep any = "bottom" + long
	for range 12 {
		deep = map[string]any{"k": []any{deep}}
	}
	odd := w.peer("odd", "name"+markup+"\u202e"+long[:60])
	terms := w.terms("odd", "purpose"+markup+long, map[string]any{"key" + markup + long: "value" + markup, "deep": deep}, odd)
	w.conclude(terms)
	w.carry(odd.Propose(t.Context(), w.us.DID(), flyway.Proposal{Type: envelope.TypeDirective, Title: "title" + markup + "\u202e" + long, Body: long + "\n\u2066" + long}, nil))
	return w
}

// crowd has one agreement among n parties.
func crowd(t testing.TB, n int) *world {
	w := newWorld(t)
	var others []*flyway.Murmuration
	for i := range n - 1 {
		others = append(others, w.peer(fmt.Sprint("g", i), fmt.Sprint("Allotment Society ", i+1)))
	}
	w.agree(w.terms("charter", "Found a federation", nil, others...))
	return w
}
