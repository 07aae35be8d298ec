package ops

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/clone"
	"github.com/murmurations-ai/flyway-go/peers"
)

// This file reads the identity behind a directory's entry, and holds the entry against it.

// hasRotated reports whether a listing is that of a peer after endorsed changes of the key that
// we pinned. Nothing is trusted on its word.
func (m *meeting) hasRotated(ctx context.Context, l peers.Listing, peer peers.Peer) bool {
	identity, _ := m.readIdentity(ctx, l)
	if identity == nil {
		return false
	}
	for _, entry := range slices.Backward(identity.History()) {
		if peer.Key.Matches(entry.PublicKey) {
			return true
		}
		if entry.EndorsedBy == "" {
			break
		}
	}
	return false
}

// readIdentity returns the identity that a listing stands for, or else nil and the reason.
func (m *meeting) readIdentity(ctx context.Context, l peers.Listing) (*peers.Identity, Finding) {
	identity, err := m.fetchIdentity(ctx, l)
	if errors.Is(err, did.ErrPrivateAddress) {
		return nil, Finding{err.Error(), "If you trust that host, add --allow-private-host."}
	} else if err != nil {
		return nil, Finding{"its identity cannot be read: " + err.Error(),
			"Run this again once it has published its identity there. For another address, " + askForCard}
	}
	if err := checkListing(l, identity); err != nil {
		return nil, Finding{err.Error(), "If it has published all its changes, " + askForCard}
	}
	return identity, Finding{}
}

func (m *meeting) fetchIdentity(ctx context.Context, l peers.Listing) (*peers.Identity, error) {
	gitURL := storedGitURL(l)
	if gitURL == "" {
		return peers.Resolve(ctx, l.DID, did.ResolveOptions{AllowPrivate: m.w.AllowPrivate})
	}
	if m.folder == "" && !m.w.AllowPrivate {
		if err := clone.CheckPublicHost(ctx, gitURL); err != nil {
			return nil, err
		}
	}
	return m.w.git().Identity(ctx, gitURL)
}

// checkListing returns an error unless a listing is true of an identity.
func checkListing(l peers.Listing, identity *peers.Identity) error {
	if identity.DID() != l.DID {
		return fmt.Errorf("its git URL holds the identity of %s", identity.DID())
	}
	if err := identity.CheckListing(l); err != nil {
		return err
	}
	// No fingerprint of an identity covers its inbox URL, but the directory's does.
	if l.InboxURL != "" && l.InboxURL != identity.InboxURL() {
		return fmt.Errorf("the inbox URL in its identity is %q, not %q", identity.InboxURL(), l.InboxURL)
	}
	return nil
}

// storedGitURL is a listing's git URL, unless that only spells its DID: see [GitHubDID].
func storedGitURL(l peers.Listing) string {
	if id, ok := GitHubDID(l.GitURL); ok && id == l.DID {
		return ""
	}
	return l.GitURL
}

// earliestSignal returns the date from which to accept a member's signals. Members recognize
// each other in any order, so the first to do so may write before the others have. No honest
// signal is older than its sender's identity or, unless a clock is far out, than ours.
func earliestSignal(theirs, ours *peers.Identity) time.Time {
	const clockError = 24 * time.Hour
	candidates := []time.Time{createdAt(theirs), createdAt(ours).Add(-clockError)}
	earliest := slices.MaxFunc(candidates, time.Time.Compare)
	if earliest.After(time.Now()) {
		return time.Time{}
	}
	return earliest
}

// createdAt returns the date in an identity's statement, or the zero time if it has none.
func createdAt(identity *peers.Identity) time.Time {
	var statement struct {
		CreatedAt string `json:"createdAt"`
	}
	_, data := identity.Files()
	_ = json.Unmarshal(data, &statement) // a date that is no text is as good as none
	at, _ := envelope.ParseTime(statement.CreatedAt)
	return at
}
