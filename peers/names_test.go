package peers_test

import (
	"fmt"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
)

// named recognizes a further peer with this name.
func (p *pair) named(name string) did.DID {
	id := stranger(fmt.Sprint("did:web:example.org:", len(p.trust().Listed())), name, "x")
	return testutil.Must(p.recognize(id, peers.RecognizeOptions{})).DID
}

func TestANameIsShownOnlyIfItIsUnambiguous(t *testing.T) {
	p := newPair(t)
	want := map[did.DID]string{}
	for _, name := range []string{"Hill Farm", "Café", "Cafe", "Ομάδα", "Кооператив", "東京Lab", "نامه\u200cها", "ops:north"} {
		want[p.named(name)] = name
	}
	want[p.named(" Old\u00a0 Mill ")] = "Old Mill"
	for _, name := range []string{
		"Coop", "Соор", "Modern", "Modem", "Mill 1", "MILL I", "Über", "U\u0308ber", "Lab", "Ｌａｂ", "NAT", "ΝΑΤ",
		p.trust().Self().Name(), "Us", "...", "did:web:x", "ԁіԁ:web:x", "github.com/acme/ops",
		"Depot (us)", `A" and "B`, "Two\nlines", "\u202eeroda", "Gаrden", "ᎪᏟᎷᎬ",
	} {
		want[p.named(name)] = ""
	}
	trust := p.trust()
	for id, name := range want {
		if got := testutil.Must(trust.Name(t.Context(), id)); got != name {
			t.Errorf("%q is shown as %q", testutil.Must(trust.Peer(t.Context(), id)).Name, got)
		}
	}
}

func TestANameIsFoundAsAPersonReadsIt(t *testing.T) {
	p := newPair(t)
	id := p.named("Café Straße")
	p.named(" did:web:other.example")
	for _, typed := range []string{"CAFÉ STRASSE", "cafe\u0301\u00a0 straße ", "Caf\u200bé Stra\u00adße"} {
		if got := testutil.Must(p.trust().Find(t.Context(), typed)); got.DID != id {
			t.Errorf("%q finds %s", typed, got.DID)
		}
	}
	for _, typed := range []string{"Cafe Straße", "\u200b", " did:web:other.example"} {
		wantIs(t, errorOf(p.trust().Find(t.Context(), typed)), peers.ErrUnrecognized)
	}
	p.named("Com")
	for typed, id := range map[string]did.DID{"corn": p.named("Corn"), "North-East": p.named("North–East")} {
		if got := testutil.Must(p.trust().Find(t.Context(), typed)); got.DID != id {
			t.Errorf("%q finds %s", typed, got.DID)
		}
	}
	twin := p.named("Сafé Straße") // with a Cyrillic letter
	wantCause(t, errorOf(p.trust().Find(t.Context(), "Café Straße")), id.String()+" or "+twin.String())
}

func TestOurNameMustHaveSomethingToSee(t *testing.T) {
	err := peers.Profile{DID: did.MustParse("did:web:example.org"), Name: "\u3164\u200b"}.Validate()
	wantCause(t, err, "must not be blank")
}
