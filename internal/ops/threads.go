package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// A ThreadsRequest is the input of [Session.Threads].
type ThreadsRequest struct {
	Open  bool   `json:"open,omitempty" jsonschema:"Only the conversations that wait for us."`
	Peer  string `json:"peerDid,omitempty" jsonschema:"Only conversations with this peer."`
	State string `json:"state,omitempty" jsonschema:"Only conversations in this state, such as open, agreed or closed."`
	ID    string `json:"id,omitempty" jsonschema:"Only the conversation that holds this signal or agreement, with its signals in full."`
}

// ThreadStates are the values of [ThreadsRequest].State.
var ThreadStates = []string{
	"open", "acknowledged", "disputed", "dissolved", "transferred", "advancing", "objected", "accepted", "agreed",
	"incomplete", "exited", "closed", "superseded", "withdrawn", "disowned",
}

// A ThreadsReport counts the threads that matched, and those among them that wait for us.
type ThreadsReport struct {
	Total   int `json:"totalCount"`
	Waiting int `json:"waitingCount"`
}

// Threads calls each with every thread that matches, so that no list of them is kept
// in memory. The threads come with their signals only if the request has an ID.
func (s *Session) Threads(
	ctx context.Context, req ThreadsRequest, each func(inbox.Conversation) error,
) (*ThreadsReport, error) {
	if req.State != "" && !slices.Contains(ThreadStates, req.State) {
		return nil, Usagef("the state must be one of %s, not %q", strings.Join(ThreadStates, ", "), req.State)
	}
	peer, err := s.optionalPeer(ctx, req.Peer)
	if err != nil {
		return nil, err
	}
	filter := flyway.ThreadFilter{
		Peer:  peer.did,
		Open:  req.Open,
		ID:    req.ID,
		State: inbox.ThreadState(req.State),
		Exits: true,
	}
	r := &ThreadsReport{}
	for thread, err := range s.m.Threads(ctx, filter) {
		if err != nil {
			return nil, err
		}
		conversation := &inbox.Conversation{Thread: thread}
		if req.ID != "" {
			if conversation, err = s.m.Conversation(ctx, thread); err != nil {
				return nil, err
			}
		}
		if err := each(*conversation); err != nil {
			return nil, err
		}
		r.Total++
		if thread.Turn == inbox.TurnUs {
			r.Waiting++
		}
	}
	if req.ID != "" && r.Total == 0 {
		return nil, fmt.Errorf("%w in any conversation: %s", inbox.ErrNotFound, req.ID)
	}
	return r, nil
}
