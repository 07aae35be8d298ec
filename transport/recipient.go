package transport

import (
	"context"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// A recipient is a DID, with the addresses in our recognition of it.
type recipient struct {
	did              did.DID
	inboxURL, gitURL string
	// recognized is whether we hold a recognition of it, present or former.
	recognized bool
}

func (r recipient) onGitHub() bool {
	_, _, onGitHub := r.did.GitHubRepo()
	return onGitHub
}

// recipient looks up where a signal may go. Anyone may leave at any time, so an
// ending also goes to a former peer, and to a participant that we never recognized.
func (c *Courier) recipient(ctx context.Context, to did.DID, ending bool) (recipient, error) {
	trust, err := c.registry.Load(ctx)
	if err != nil {
		return recipient{}, err
	}
	peer, err := trust.Peer(ctx, to)
	if ending && notRecognized(err) {
		former, err := trust.Former(ctx, to)
		if err != nil || len(former) == 0 {
			return recipient{did: to}, err
		}
		peer = former[len(former)-1].Peer
	} else if err != nil {
		return recipient{}, err
	}
	return recipient{did: to, inboxURL: peer.InboxURL, gitURL: peer.GitURL, recognized: true}, nil
}

// isEnding reports whether a signal is an exit, a withdrawal, or an answer of exit.
func isEnding(s *inbox.Signal) bool {
	answer, _ := s.Body().(envelope.Response)
	return s.Kind() == envelope.KindExit || answer.Decision == envelope.Withdraw
}
