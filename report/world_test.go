package report_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/report"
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
	return testutil.Must(agreement.Parse(testutil.Must(json.Marshal(all))))
}

// agree has us propose terms, and everyone accept them. No file is written.
func (w *world) agree(terms *agreement.Terms) {
	var to []flyway.Recipient
	for _, id := range terms.Participants()[1:] {
		to = append(to, flyway.Recipient{DID: id})
	}
	first, err := w.us.ProposeToAll(w.Context(), to, flyway.Proposal{Type: envelope.TypeAgreement, Title: terms.Purpose(), Body: "As we discussed.", Agreement: terms}, nil)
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

func (w *world) page() string {
	w.Helper()
	var html strings.Builder
	testutil.Check(w, report.Write(w.Context(), &html, w.us, nil))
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
	w.conclude(testutil.Must(w.terms("van-2", "Share a van and a trailer", review(80), farm).Amending(testutil.Must(w.us.Agreement(ctx, "van")).Terms)))
	w.conclude(w.terms("stall", "Run a market stall", nil, bakery))
	w.carry(bakery.Exit(ctx, w.us.DID(), flyway.Exit{TargetType: envelope.TargetAgreement, Target: "stall", Reason: "The market has moved."}, nil))
	late := w.tension(bikes, "Crates are not ready at eight.")
	w.carry(w.us.Respond(ctx, late, flyway.Response{Decision: flyway.Acknowledge, Concerns: []string{"Mondays are hard."}}, nil))
	w.carry(bikes.Promote(ctx, testutil.Must(bikes.Inbox().Get(ctx, bikes.DID(), w.us.DID(), late.ID())),
		flyway.Proposal{Type: envelope.TypeDirective, Title: "Move the pickup to nine", Body: "From next month we collect at nine.", Deadline: inDays(9)}, nil))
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
