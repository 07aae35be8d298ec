package inbox

import (
	"context"
	"errors"
	"strings"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/record"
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
}

// A gate judges signals by the recognitions of one moment.
type gate struct {
	*Box
	trust *peers.Trust
	// pinned, if set, stands in for a recognition that has ended or is ending.
	pinned *peers.Peer
}

func (b *Box) gate(ctx context.Context) (gate, error) {
	trust, err := b.registry.Load(ctx)
	return gate{Box: b, trust: trust}, err
}

// judge is the one place that decides whether a signal is valid. A record with
// no name skips the step about its place. The error is a failure to judge.
func (g gate) judge(ctx context.Context, s side, rec store.Record) (Result, error) {
	res := Result{Path: rec.Name}
	r, err := g.read(rec)
	if err == nil {
		res.Unverified, res.Listed = r.env, g.trust.Lists(s.peer(r.env.Header()))
		res.Signal, err = g.steps(ctx, s, rec.Name, r)
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		res.Refusal, err = refusal, nil
	}
	return res, err
}

// verify is judge with the refusal as its error.
func (g gate) verify(ctx context.Context, s side, rec store.Record) (*Signal, error) {
	res, err := g.judge(ctx, s, rec)
	if res.Refusal != nil {
		return nil, res.Refusal
	}
	return res.Signal, err
}

// read is step 1.
func (g gate) read(rec store.Record) (*reading, error) {
	if errors.Is(rec.Err, store.ErrTooLarge) {
		return nil, refuse(ErrTooLarge, "the file is over the limit of %d bytes", envelope.MaxSize)
	}
	if rec.Err != nil {
		return nil, refuse(ErrMalformed, "%v", rec.Err)
	}
	r, err := g.memo.parse(rec.Data)
	if errors.Is(err, envelope.ErrTooLarge) {
		return nil, refuse(ErrTooLarge, "%s", cause(err, envelope.ErrTooLarge))
	}
	if err != nil {
		return nil, refuse(ErrMalformed, "%s", cause(err, envelope.ErrMalformed))
	}
	return r, nil
}

// cause drops the words that the code already says.
func cause(err, kind error) string { return strings.TrimPrefix(err.Error(), kind.Error()+": ") }

// steps are steps 2 to 8.
func (g gate) steps(ctx context.Context, s side, path string, r *reading) (*Signal, error) {
	h := r.env.Header()
	if want := s.path(s.peer(h), h.ID); path != "" && path != want {
		return nil, refuse(ErrMisplaced, "it belongs at %s", want)
	}
	peer, err := g.author(ctx, s, r.env)
	if err != nil {
		return nil, err
	}
	body, err := g.memo.open(r, peer.Key)
	if err != nil && !errors.Is(err, envelope.ErrInvalidBody) {
		return nil, refuse(ErrBadSignature, "%s", cause(err, sign.ErrInvalid))
	}
	if s == received && h.SentAt.Before(peer.RecognizedAt) {
		return nil, refuse(ErrBeforeRecognition, "it is dated %s, and we recognized its sender at %s",
			record.FormatTime(h.SentAt), record.FormatTime(peer.RecognizedAt))
	}
	if err != nil {
		return nil, refuse(ErrInvalidBody, "%s", cause(err, envelope.ErrInvalidBody))
	}
	signal := &Signal{header: h, body: body, env: r.env, side: s}
	// What we sent stays ours whatever becomes of its subject.
	if s == received && h.Kind == envelope.KindRespond {
		if _, err := g.subject(ctx, signal, peer.Key); err != nil {
			return nil, err
		}
	}
	return signal, nil
}

// author is steps 3 and 4: whose key must have signed the signal.
func (g gate) author(ctx context.Context, s side, env *envelope.Envelope) (peers.Peer, error) {
	h, us := env.Header(), g.trust.Self().DID()
	if s == sent {
		if h.From != us {
			return peers.Peer{}, refuse(ErrMisplaced, "it is from %s, and we are %s", h.From, us)
		}
		key, err := g.trust.OwnKey(ctx, env.KeyID())
		if errors.Is(err, sign.ErrInvalid) {
			err = refuse(ErrBadSignature, "%s", cause(err, sign.ErrInvalid))
		}
		return peers.Peer{DID: us, Key: key}, err
	}
	if h.To != us {
		return peers.Peer{}, refuse(ErrWrongRecipient, "it is addressed to %s, and we are %s", h.To, us)
	}
	if g.pinned != nil && g.pinned.DID == h.From {
		return *g.pinned, nil
	}
	peer, err := g.trust.Peer(ctx, h.From)
	switch {
	case errors.Is(err, peers.ErrUnrecognized):
		err = refuse(ErrUnrecognizedSender, "%v", err)
	case errors.Is(err, peers.ErrBadRecognition):
		err = refuse(ErrBadRecognition, "%s", cause(err, peers.ErrBadRecognition))
	}
	return peer, err
}

// subject is step 8: it returns what a response answers. key signed the response.
func (g gate) subject(ctx context.Context, response *Signal, key sign.Key) (*Signal, error) {
	kind, id := response.Refs().Subject()
	subject, err := g.load(ctx, response.side.opposite(), response.Peer(), id, kind)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return nil, refuse(ErrUnknownSubject, "the %s that it answers, %s, is on file but not valid (%v)", kind, id, refusal)
	}
	if errors.Is(err, ErrNotFound) {
		return nil, refuse(ErrUnknownSubject, "it answers %s, and no %s from %s to %s has that id", id, kind, response.To(), response.From())
	}
	if err != nil {
		return nil, err
	}
	if want := response.Refs().SubjectDigest; want != "" && want != subject.env.Digest() {
		return nil, refuse(ErrSubjectMismatch, "it answers other content than the %s on file as %s", kind, id)
	}
	if terms := envelope.FinalTerms(subject.body); terms != nil && response.decision() == envelope.Accept {
		if err := response.env.VerifyCoSignature(key, terms); err != nil {
			return nil, refuse(ErrSubjectMismatch, "it accepts the agreement %s without co-signing it: %v", terms.ID(), err)
		}
	}
	if response.SentAt().Before(subject.SentAt()) {
		return nil, refuse(ErrBeforeSubject, "it is dated %s, and its subject %s",
			record.FormatTime(response.SentAt()), record.FormatTime(subject.SentAt()))
	}
	return subject, nil
}

// subjectOf is subject for a response of either side that has been verified.
func (g gate) subjectOf(ctx context.Context, response *Signal) (*Signal, error) {
	author, err := g.author(ctx, response.side, response.env)
	if err != nil {
		return nil, err
	}
	return g.subject(ctx, response, author.Key)
}
