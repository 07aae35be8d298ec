package report_test

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"regexp"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/report"
	"github.com/murmurations-ai/flyway-go/transport"
)

// says requires the phrases in the page's text, in this order.
func says(t *testing.T, page string, phrases ...string) {
	t.Helper()
	_, body, _ := strings.Cut(page, "<body>")
	body = regexp.MustCompile(`</?(a|bdi|span)\b[^>]*>`).ReplaceAllString(body, "")
	text := html.UnescapeString(strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(body, " ")), " "))
	rest := text
	for _, phrase := range phrases {
		var found bool
		if _, rest, found = strings.Cut(rest, phrase); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", phrase, text)
		}
	}
}

func has(t *testing.T, page string, markup ...string) {
	t.Helper()
	for _, each := range markup {
		if !strings.Contains(page, each) {
			t.Errorf("the page lacks %q", each)
		}
	}
}

// part returns one section of the page, in the form that says takes.
func part(page, id string) string {
	_, rest, _ := strings.Cut(page, `<section id="`+id+`">`)
	rest, _, _ = strings.Cut(rest, `<section id="`)
	return "<body>" + rest
}

func omits(t *testing.T, page string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(page, phrase) {
			t.Errorf("the page has %q", phrase)
		}
	}
}

func TestAnEmptyMurmuration(t *testing.T) {
	says(t, newWorld(t).page(), "Nothing needs attention", "no agreements yet", "No agreement binds us", "no conversations yet", "did:web:kitchen.test")
}

func TestTheAgendaComesFirstInPlainWords(t *testing.T) {
	page := busy(t).page()
	says(t, page, "Agenda", "Review an agreement Overdue since", "Give our answer Due", "Move the pickup to nine", "They left an agreement",
		"Agreements", "Share the cold store In force", "Who Hill Farm What Pays 1,500 EUR a year.", "Amends Share a van (van)",
		"Replaced by Share a van and a trailer", "Ended by Corner Bakery", "The market has moved.",
		"We and Cargo Bike Co-op, Corner Bakery, Hill Farm are bound by: Share the cold store",
		"Conversations", "Cargo Bike Co-op raised a concern", "Riverside Kitchen (us) acknowledged it", "Mondays are hard.", "made a proposal")
	omits(t, page, "flyway respond", "--dismiss", "<script")
}

func TestEverySignedTermIsShown(t *testing.T) {
	w := newWorld(t)
	farm := w.peer("farm", "Hill Farm")
	lax := w.laxOffer(farm, "unfiled", "Share", map[string]any{
		"amends": "the old deal", "x1": 12.5, "x2": nil, "x3": []any{}, "x4": []any{[]any{"inner"}, false}, "Purpose": "Another", "exit/notice": "none",
	})
	testutil.Must(w.us.Respond(t.Context(), lax, flyway.Response{Decision: flyway.Accept}, nil))
	w.carry(farm.Propose(t.Context(), w.us.DID(), flyway.Proposal{
		Type: envelope.TypeAgreement, Title: "T", Body: "B", Agreement: w.terms("asked", "Lend", map[string]any{"penalty": "A goat"}, farm),
	}, nil))
	says(t, w.page(), "File a signed agreement", "In force", "“Purpose” Another", "“amends” the old deal", "“exit/notice” none",
		"“x1” 12.5", "“x2” null", "“x3” []", "inner No", "The proposed terms", "“penalty” A goat")
}

func TestPartiesAreToldApart(t *testing.T) {
	w := newWorld(t)
	w.peer("one", "Hill Farm")
	w.peer("two", "hiII  farm")
	w.peer("twin", "Riverside Kitchen")
	w.peer("us", "Riverside Kitchen (us)")
	gone := w.peer("gone", "Old Mill")
	w.tension(gone, "The wheel is stuck.")
	testutil.Must(w.us.Unrecognize(t.Context(), gone.DID(), ""))
	page := w.page()
	for _, name := range []string{"Hill Farm (one.test)", "hiII farm (two.test)", "Riverside Kitchen (twin.test)", "Riverside Kitchen (us) (us.test)"} {
		says(t, page, name)
	}
	says(t, page, "Old Mill raised a concern Kept as history", "The wheel is stuck.", "Old Mill We no longer recognize")
}

func TestWhatFailedTheGateHasNoText(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	farm := w.peer("farm", "Hill Farm")
	sent := testutil.Must(farm.Tension(ctx, w.us.DID(), flyway.Tension{Conditions: "Genuine", Effect: "E"}, nil))
	forged := bytes.ReplaceAll(sent.Signal.Envelope().InboxFile(), []byte("Genuine"), []byte("FORGED"))
	testutil.Check(t, w.records.Create(ctx, inbox.Path(farm.DID(), sent.Signal.ID()), forged))
	testutil.Check(t, w.records.Create(ctx, inbox.Path(farm.DID(), "FORGED"), []byte("FORGED: [")))
	testutil.Check(t, w.records.Create(ctx, layout.Agreement("FORGED"), []byte("id: FORGED\nstate: FORGED\npurpose: FORGED\n")))
	page := w.page()
	says(t, page, "3 files failed our checks", "claims to be an agreement")
	omits(t, page, "FORGED")
}

func TestADisownedSignalIsNamedWithoutItsText(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	id := testutil.Must(flyway.ParseDID("did:web:farm.test"))
	farm := testutil.Must(flyway.Init(ctx, flyway.Options{Dir: t.TempDir(), Transport: transport.None()}, flyway.Profile{DID: id, Name: "Hill Farm"}))
	defer func() { testutil.Check(t, farm.Close()) }()
	w.meet(farm)
	w.conclude(w.terms("van", "Share a van", nil, farm))
	tension := w.tension(farm, "THIEF")
	exit := w.carry(farm.Exit(ctx, w.us.DID(), flyway.Exit{TargetType: envelope.TargetAgreement, Target: "van", Reason: "THIEF"}, nil))
	testutil.Must(farm.Rotate(ctx, &flyway.RotateOptions{Stolen: true, Disown: []string{tension.ID(), exit.ID()}}))
	w.meet(farm)
	page := w.page()
	says(t, page, "Settle a disputed agreement", "the old one was stolen", "Why disputed", "from Hill Farm would close it", "Disowned: it was signed with a key")
	has(t, page, "<bdi>Hill Farm</bdi></a> would close it")
	omits(t, page, "THIEF")
}

func TestAWithdrawnTensionHasNoText(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	farm := w.peer("farm", "Hill Farm")
	raise := func() *flyway.Signal {
		return w.carry(farm.Tension(ctx, w.us.DID(), flyway.Tension{Conditions: "PRIVATE", Effect: "PRIVATE", Relevance: "PRIVATE"}, nil))
	}
	withdraw := func(tension *flyway.Signal) { w.carry(farm.Withdraw(ctx, tension.ID(), "Sent by mistake", nil, nil)) }
	dispute := func(tension *flyway.Signal) *flyway.Signal {
		return w.answer(w.us, tension, flyway.Dispute, "We doubt it.")
	}
	followUp := func(answer *flyway.Signal, conditions string) *flyway.Signal {
		return w.carry(farm.FollowUp(ctx, answer, flyway.Tension{Conditions: conditions, Effect: "E"}, nil))
	}
	withdraw(raise())
	followed := raise()
	answer := dispute(followed)
	withdraw(followed)
	followUp(answer, "A later word")
	promoted := raise()
	w.carry(w.us.Promote(ctx, promoted, flyway.Proposal{Type: envelope.TypeDirective, Title: "A remedy", Body: "B"}, nil))
	withdraw(promoted)
	withdraw(followUp(dispute(w.tension(farm, "A first word")), "PRIVATE"))
	for _, page := range []string{w.page(), w.pageOf(farm)} {
		omits(t, page, "PRIVATE")
		for _, title := range []string{"A concern that was withdrawn", "A later word", "A remedy", "A first word"} {
			has(t, page, "<h3><bdi>"+title+"</bdi></h3>")
		}
		says(t, page, "raised a concern It was withdrawn", "We doubt it.", "Sent by mistake")
	}
	says(t, part(w.page(), "agenda"), "Give our answer A later word")
}

func BenchmarkWrite(b *testing.B) {
	for _, threads := range []int{200, 2000} {
		b.Run(fmt.Sprint("threads=", threads), func(b *testing.B) {
			w := newWorld(b)
			farm := w.peer("farm", "Hill Farm")
			for i := range threads {
				switch id := fmt.Sprint("item-", i); i % 10 {
				case 0:
					w.conclude(w.terms(id, id, nil, farm))
				case 1:
					w.agree(w.terms(id, id, nil, farm))
				case 2:
					w.tension(farm, id)
				default:
					w.carry(w.us.Respond(b.Context(), w.tension(farm, id), flyway.Response{Decision: flyway.Acknowledge}, nil))
				}
			}
			w.page() // brings the index up to date
			for b.Loop() {
				testutil.Check(b, report.Write(b.Context(), io.Discard, w.us, nil))
			}
		})
	}
}
