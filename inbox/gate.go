package inbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Result is the verdict on one file. Either Signal or Refusal is set.
type Result struct {
	Path    string
	Signal  *Signal
	Refusal *Refusal
	// Unverified is what the file claims to be, or nil if it does not parse. It
	// is for reports: act only on Signal.
	Unverified *envelope.Envelope
	// Listed is whether peers.yaml has an entry for the other party.
	Listed bool
	// Standing is empty unless some key of its sender's signed it.
	Standing sign.Standing
}

// Faulty reports whether the file needs attention. A held or disowned signal is
// refused, but is part of the history and no fault.
func (r Result) Faulty() bool {
	history := r.Standing == sign.Held || r.Standing == sign.Disowned
	return r.Refusal != nil && (!history || r.Refusal.Code == ErrBadRecognition)
}

// A view is the box under the recognitions of one moment.
type view struct {
	*Box
	trust *peers.Trust
	gate  gate.Gate
}

func (b *Box) view(ctx context.Context) (view, error) {
	trust, err := b.registry.Load(ctx)
	if err != nil {
		return view{}, err
	}
	return b.viewUnder(trust), nil
}

func (b *Box) viewUnder(trust *peers.Trust) view {
	return view{b, trust, gate.Gate{Us: trust.Self().DID(), Keys: trustedKeys{trust}, Read: b.read, Memo: b.memo}}
}

// trustedKeys gives the gate our recognitions.
type trustedKeys struct{ trust *peers.Trust }

func (k trustedKeys) Pinned(ctx context.Context, id did.DID) (sign.Key, time.Time, error) {
	if self := k.trust.Self(); id == self.DID() {
		return self.Key(), time.Time{}, nil
	}
	peer, err := k.trust.Peer(ctx, id)
	return peer.Key, peer.RecognizedAt, asRefusal(err)
}

// asRefusal makes a verdict of an error about one peer's recognition.
func asRefusal(err error) error {
	switch {
	case errors.Is(err, peers.ErrUnrecognized):
		return gate.Refuse(gate.UnrecognizedSender, "%v", err)
	case errors.Is(err, peers.ErrBadRecognition):
		return gate.Refuse(gate.BadRecognition, "%s", gate.Cause(err, peers.ErrBadRecognition))
	}
	return err
}

func (k trustedKeys) Ever(ctx context.Context, id did.DID) ([]sign.Key, error) {
	keys, err := k.trust.Keys(ctx, id)
	if untrusted(err) {
		return nil, nil
	}
	return keys, err
}

func (k trustedKeys) Standing(ctx context.Context, id did.DID, s gate.Signed) (sign.Standing, error) {
	standing, err := k.trust.Standing(ctx, id, peers.Signed(s))
	return standing, asRefusal(err)
}

func (k trustedKeys) Stolen(ctx context.Context, id did.DID, key sign.Key) (bool, error) {
	return k.trust.Stolen(ctx, id, key)
}

func untrusted(err error) bool {
	return errors.Is(err, peers.ErrUnrecognized) || errors.Is(err, peers.ErrBadRecognition)
}

func (b *Box) read(ctx context.Context, name string) (gate.Record, error) {
	data, err := b.store.Get(ctx, name, envelope.MaxSize)
	if errors.Is(err, store.ErrNotFound) {
		return gate.Record{}, fmt.Errorf("%w: %s does not exist", ErrNotFound, name)
	}
	if err != nil && !store.Unusable(err) {
		return gate.Record{}, err
	}
	return toJudge(store.Record{Name: name, Data: data, Err: err}), nil
}

// toJudge is for a record that was read, or whose Err is [store.Unusable].
func toJudge(rec store.Record) gate.Record {
	r := gate.Record{Name: rec.Name, Data: rec.Data}
	if errors.Is(rec.Err, store.ErrTooLarge) {
		r.Fault = gate.Refuse(gate.TooLarge, "the file is over the limit of %d bytes", envelope.MaxSize)
	} else if rec.Err != nil {
		r.Fault = gate.Refuse(gate.Malformed, "%v", rec.Err)
	}
	return r
}

// result is a verdict as callers get it.
func (v view) result(side layout.Side, path string, verdict gate.Verdict) Result {
	r := Result{Path: path, Unverified: verdict.Env, Standing: verdict.Standing, Refusal: refusalOf(verdict)}
	if r.Refusal == nil {
		r.Signal = signalOf(verdict.Signal)
	}
	if verdict.Env != nil {
		h := verdict.Env.Header()
		r.Listed = v.trust.Lists(side.Peer(h.From, h.To))
	}
	return r
}

// valid turns the outcome of judging into a valid signal or an error.
func valid(verdict gate.Verdict, err error) (*gate.Signal, error) {
	if refusal := refusalOf(verdict); refusal != nil {
		return nil, refusal
	}
	return verdict.Signal, err
}

// validOrHeld is valid for a caller that only reads.
func validOrHeld(verdict gate.Verdict, err error) (*gate.Signal, error) {
	if verdict.Signal.Counts() {
		return verdict.Signal, nil
	}
	return valid(verdict, err)
}

// subjectOf returns what a response of either side answers, which may be held.
func (v view) subjectOf(ctx context.Context, response *gate.Signal) (*gate.Signal, error) {
	subject, err := v.gate.Subject(ctx, response)
	if refusal, ok := errors.AsType[*gate.Refusal](err); ok {
		return nil, refusalOf(gate.Verdict{Refusal: refusal})
	}
	return subject, err
}
