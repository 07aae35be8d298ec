package envelope

import (
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

func TestTextWithNothingToSeeIsBlankOnlyIfWeAreAboutToSignIt(t *testing.T) {
	for _, unseen := range []string{"\u200b", "\u2060 \u00ad", "\u3164", "\u2800", "\ufe0f", "\u200e\x00", "\U000e0041"} {
		tension := jsonv.Texts("conditions", "C", "effect", unseen)
		if _, err := readBody(Header{Kind: KindTension}, tension, true); err == nil {
			t.Errorf("we would sign %+q", unseen)
		}
		if _, err := readBody(Header{Kind: KindTension}, tension, false); err != nil {
			t.Errorf("the gate would refuse %+q: %v", unseen, err)
		}
	}
}
