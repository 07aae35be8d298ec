package gate

import (
	"context"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/wire"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Enclosed judges an ending, or a shared objection, that came inside another record. The
// signal is nil for anything else, and for one that a recognized peer's ended key made stray.
// claimed is then what it says unverified, or nil.
//
// Only steps 1, 4, 5 and 7 of [Gate.Judge] apply. The others ask about its recipient's
// records, and every participant must come to the same verdict, whoever it was sent to.
func (g Gate) Enclosed(ctx context.Context, data []byte) (_ *Signal, claimed *envelope.Envelope, _ error) {
	r, err := g.parse(ctx, Record{Data: data})
	if err != nil {
		return nil, nil, unlessRefusal(err)
	}
	if len(r.env.Closes()) == 0 && wire.ObjectsTo(r.env) == "" {
		return nil, nil, nil
	}
	a, err := g.authenticate(ctx, r)
	// A stray ending of a recognized peer counts for nothing. That of a former peer is kept
	// as a doubt, because it may have counted in another clone.
	strayOfRecognized := a.standing == sign.Stray && a.refusal.Code == BadSignature
	if err != nil || a.bodyErr != nil || strayOfRecognized {
		return nil, r.env, unlessRefusal(err)
	}
	signal := &Signal{
		Header: r.env.Header(), Env: r.env, Body: a.body,
		Side: layout.Inbox, Key: a.key, Standing: a.standing, Enclosed: true,
	}
	if signal.From == g.Us {
		signal.Side = layout.Outbox
	}
	return signal, nil, nil
}

// NamesOtherKey reports whether we recognize a signer, under a key with another id than this.
func (g Gate) NamesOtherKey(ctx context.Context, signer did.DID, keyID string) (bool, error) {
	pinned, _, err := g.Keys.Pinned(ctx, signer)
	return err == nil && pinned.ID != keyID, unlessRefusal(err)
}

func unlessRefusal(err error) error {
	if Refused(err) {
		return nil
	}
	return err
}
