package outbox

import (
	"cmp"
	"context"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
)

// An idempotency key is one more claim, which the first signal sent under it holds for good.

func checkKey(idempotencyKey string) error {
	if n := len(idempotencyKey); n > limits.IdempotencyKey {
		return fmt.Errorf("the idempotency key has %d bytes, and the limit is %d", n, limits.IdempotencyKey)
	}
	return nil
}

// KeyNext gives the next signal of a call that has several its own idempotency key. That
// is made from the caller's, if there is one, and from what sets the signal apart.
func (s *Sender) KeyNext(parts ...string) {
	if s.callKey != "" {
		s.key = fmt.Sprintf("%q %q", s.callKey, parts)
	}
}

// WithoutKey returns a sender for signals that must go before the one that the key is for.
func (s *Sender) WithoutKey() *Sender {
	other := *s
	other.callKey, other.key = "", ""
	return &other
}

// readKey returns the idempotency key's claim, as a list of none or one, and the signal
// that was sent under the key, if there is one.
func (s *Sender) readKey(ctx context.Context, r Request) (keyClaim []Claim, first *gate.Signal, err error) {
	if s.key == "" {
		return nil, nil, nil
	}
	c, err := s.claims().read(ctx, layout.KeyClaim(s.key))
	if err != nil {
		return nil, nil, err
	}
	first = c.Sent()
	if c.Signal == nil {
		if first, err = s.notedUnderKey(ctx); err != nil {
			return nil, nil, err
		}
	}
	if holder := cmp.Or(first, c.Signal); holder != nil && !c.Abandoned && !r.Repeats(holder) {
		return nil, nil, fmt.Errorf("%w: it was used for the %s %s to %s; other content needs another key",
			ErrIdempotencyKey, holder.Kind, holder.ID, holder.To)
	}
	return []Claim{c}, first, nil
}

// noteKey lets other clones find the signal, since claims stay out of git. The note
// is named for the signal, and holds its recipient.
func (s *Sender) noteKey(ctx context.Context, signal *gate.Signal) error {
	name := layout.KeyNotes(s.key) + "/" + signal.ID + ".yaml"
	note := codec.YAML(jsonv.Texts("schema", "flyway-idempotency-v0", "to", signal.To.String()))
	if err := records.CreateOnce(context.WithoutCancel(ctx), s.Store(), name, note); err != nil {
		return fmt.Errorf("noting the idempotency key of %s, which is in the outbox: %w", signal.ID, err)
	}
	return nil
}

// notedUnderKey returns the valid signal that a note under the key names, or nil.
func (s *Sender) notedUnderKey(ctx context.Context) (*gate.Signal, error) {
	for rec, err := range s.Store().List(ctx, layout.KeyNotes(s.key), limits.Record) {
		if err != nil {
			return nil, err
		}
		document, _ := codec.ParseYAML(rec.Data, limits.Record)
		note, _ := document.(jsonv.Object)
		to, _ := did.Parse(note.Text("to"))
		signal, err := records.Valid(s.Gate.Load(ctx, layout.Outbox, to, layout.ID(rec.Name), ""))
		if !records.Absent(err) {
			return signal, err
		}
	}
	return nil, nil
}
