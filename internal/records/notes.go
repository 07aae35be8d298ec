package records

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Note is something that we have seen of a peer, and that no record shows. It is not signed
// and not shared with other clones, so it may at most remind a person or slow a peer down.
// What its fields mean depends on its folder. The zero Note is the same as none.
type Note struct {
	Peer  did.DID   `json:"peer,omitzero"`
	ID    string    `json:"id,omitempty"`
	About string    `json:"about,omitempty"`
	Text  string    `json:"text,omitempty"`
	At    time.Time `json:"at,omitzero"`
}

func decodeNote(data []byte) (n Note) {
	if json.Unmarshal(data, &n) != nil {
		return Note{} // the next update replaces it
	}
	return n
}

// UpdateNote replaces a peer's note in a folder with what change makes of it. It writes nothing
// if that is the same, and asks again if another has written meanwhile.
func (r *Records) UpdateNote(ctx context.Context, folder string, peer did.DID, change func(Note) Note) error {
	name := layout.PeerNote(folder, peer)
	for {
		old, err := r.store.Get(ctx, name, limits.Note)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		last := decodeNote(old)
		next := change(last)
		if next == last {
			return nil
		}
		data, err := json.Marshal(next)
		if err != nil {
			return err
		}
		if err := store.Replace(ctx, r.store, name, old, data); !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
}

// Notes returns the notes in a folder.
func (r *Records) Notes(ctx context.Context, folder string) (notes []Note, _ error) {
	for rec, err := range r.store.List(ctx, folder, limits.Note) {
		if err != nil {
			return nil, err
		}
		if n := decodeNote(rec.Data); !n.Peer.IsZero() {
			notes = append(notes, n)
		}
	}
	return notes, nil
}

// NoteRefusedAnswer keeps for the agenda that a peer has answered a signal which we lack. Only
// each peer's latest is kept, so neither it nor anyone who replays its answers can fill the store.
func (r *Records) NoteRefusedAnswer(ctx context.Context, answer envelope.Header) error {
	return r.UpdateNote(ctx, layout.RefusedAnswerNotes, answer.From, func(last Note) Note {
		if !answer.SentAt.After(last.At) {
			return last
		}
		_, subject := answer.Refs.Subject()
		return Note{Peer: answer.From, ID: answer.ID, About: subject, At: answer.SentAt}
	})
}
