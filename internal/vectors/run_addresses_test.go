package vectors

import (
	"errors"
	"slices"
	"testing"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
)

// Package ops works out a directory's fingerprint, so a test there checks that.
func TestDirectories(t *testing.T) {
	for _, c := range read[[]directoryCase](t, "directories.json") {
		d, err := peers.ParseDirectory([]byte(c.File))
		var dids []string
		for i := 0; err == nil && i < len(d.Entries); i++ {
			dids = append(dids, d.Entries[i].DID.String())
		}
		if got := stageOf(err, "invalid", "^invalid directory"); got != c.Expect || !slices.Equal(dids, c.DIDs) {
			t.Errorf("%s: got %s and %q, want %s and %q", c.Name, got, dids, c.Expect, c.DIDs)
		}
	}
}

func TestListings(t *testing.T) {
	for _, c := range read[[]listingCase](t, "listings.json") {
		published := testutil.Must(peers.ReadIdentity(t.Context(), storeOf(t, c.Published)))
		err := published.CheckListing(testutil.Must(peers.ParseDirectory([]byte(c.Directory))).Entries[0])
		if want := map[string]error{"fingerprint": peers.ErrFingerprint}[c.Expect]; !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %s", c.Name, err, c.Expect)
		}
	}
}

func TestMoves(t *testing.T) {
	for _, c := range read[[]moveCase](t, "moves.json") {
		m, _ := open(t, c.Records.and(c.Trust))
		got := ""
		for _, item := range testutil.Must(m.Agenda(t.Context(), nil)) {
			if item.Kind == inbox.AgendaMoved {
				got += item.GitURL
			}
		}
		if got != c.Address {
			t.Errorf("%s: got %q, want %q", c.Name, got, c.Address)
		}
	}
}
