package ops

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
)

// This file refuses a peer that was probably mistyped, and says who may have been meant.

// checkOnRecord refuses a DID that we know nothing of.
func (s *Session) checkOnRecord(ctx context.Context, id flyway.DID) error {
	trust, err := s.m.Peers().Load(ctx)
	if err != nil {
		return err
	}
	if known, err := s.onRecord(ctx, trust, id); known || err != nil {
		return err
	}
	return fmt.Errorf("%s is %w, and is on no record here%s",
		id, peers.ErrUnrecognized, nearestPeer(ctx, trust, id.String()))
}

func (s *Session) checkAllOnRecord(ctx context.Context, to []flyway.Recipient) error {
	for _, peer := range to {
		if err := s.checkOnRecord(ctx, peer.DID); err != nil {
			return err
		}
	}
	return nil
}

// onRecord reports whether a DID is ours, a present or former peer's, that of a stranger
// with a file in our inbox or outbox, or that of a participant in an agreement.
func (s *Session) onRecord(ctx context.Context, trust *peers.Trust, id flyway.DID) (bool, error) {
	if id == s.m.DID() || trust.Lists(id) {
		return true, nil
	}
	if former, err := trust.Former(ctx, id); len(former) > 0 || err != nil {
		return true, err
	}
	// One file is enough, valid or not.
	for _, err := range s.m.Check(ctx, flyway.Filter{Peer: id}) {
		return true, err
	}
	for _, err := range s.m.Outbox(ctx, flyway.Filter{Peer: id}) {
		return true, err
	}
	agreements, err := s.m.Agreements(ctx, inbox.AgreementFilter{Peer: id})
	return len(agreements) > 0, err
}

// nearestPeer returns the end of a sentence that names the recognized peer whose DID or
// name is most like what was typed, or "" if we recognize nobody.
func nearestPeer(ctx context.Context, trust *peers.Trust, typed string) string {
	hint, least := "", math.MaxInt
	for _, id := range trust.Listed() {
		peer, err := trust.Peer(ctx, id)
		if err != nil {
			continue // an entry that does not hold is nothing to suggest
		}
		if d := min(distance(typed, id.String()), distance(typed, peer.Name)); d < least {
			hint, least = "; the nearest recognized peer is "+id.String(), d
		}
	}
	return hint
}

// distance counts the edits that turn one text into the other, apart from letter case.
// It reads only the start of each, since its time grows with the product of their lengths.
func distance(a, b string) int {
	start := func(text string) []rune { return []rune(strings.ToLower(text[:min(len(text), 256)])) }
	from, to := start(a), start(b)
	// row[j] is the distance from the part of from that has been read to to[:j].
	row := make([]int, len(to)+1)
	for j := range row {
		row[j] = j
	}
	for i := range from {
		replaced := row[0]
		row[0] = i + 1
		for j := range to {
			if from[i] != to[j] {
				replaced++
			}
			replaced, row[j+1] = row[j+1], min(replaced, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(to)]
}

// checkConcerned is for a request whose peers only say where to deliver. It refuses one
// that would be passed over, because it is named twice or has no part in the subject.
func checkConcerned(named []flyway.Recipient, concerned []flyway.DID, subject string) error {
	seen := map[flyway.DID]bool{}
	for _, peer := range named {
		switch {
		case seen[peer.DID]:
			return Usagef("%s is named twice", peer.DID)
		case !slices.Contains(concerned, peer.DID):
			return fmt.Errorf("%s has no part in %s, which concerns %s", peer.DID, subject, ListDIDs(concerned))
		}
		seen[peer.DID] = true
	}
	return nil
}
