// Package inbox receives and looks up signals, and declares what the root package's
// methods return: signals, threads, agreements, agenda items and events.
//
// Most users need only these types and errors, and call the root package. A [Box] is for
// bytes that came some other way than by a transport.
//
// Only the gate makes a [Signal]. It needs no network and no private key, and it
// refuses with a [*Refusal] whose [Code] names the first step that failed.
package inbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"iter"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// Options configure a [Box].
type Options struct {
	// Now is the clock; time.Now if nil.
	Now func() time.Time
	// Rand makes ids; crypto/rand if nil.
	Rand io.Reader
	// CacheBytes bounds the memory that remembers which bytes verified under which
	// key: 64 MiB if zero, none if negative. It never changes a verdict.
	CacheBytes int
	// Progress, if set, hears how many records have been read while the index is
	// rebuilt or is far behind. It must not use the box.
	Progress func(records int)
}

// A Box is the signals in one store. Get one from flyway.Murmuration.Inbox, or from [New].
// It is safe for concurrent use, also with other processes.
type Box records.Records

// New returns the box in a store, which trusts whom the registry trusts.
func New(s store.Store, registry *peers.Registry, opts Options) *Box {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	memo := gate.NewMemo(cmp.Or(opts.CacheBytes, limits.Cache))
	return (*Box)(records.New(s, registry, opts.Now, cmp.Or(opts.Rand, rand.Reader), memo, index.New(s, opts.Progress)))
}

func (b *Box) records() *records.Records { return (*records.Records)(b) }

// Path returns where a signal belongs in its recipient's repository.
func Path(from did.DID, id string) string { return layout.Inbox.Signal(from, id) }

// Verify runs the gate on a signal's bytes, and stores nothing. The error is a
// [*Refusal] if the signal is not valid; any other means that it was not judged.
//
// A signal that is not on file is also refused, with [ErrInvalidBody], if its id or that
// of the agreement which it proposes is no name for a file on Windows, such as "aux".
func (b *Box) Verify(ctx context.Context, data []byte) (*Signal, error) {
	return b.verify(ctx, gate.Record{Data: data})
}

// VerifyAt is Verify for a file that is about to be added at path. It also
// returns [ErrConflict] if other content is there.
func (b *Box) VerifyAt(ctx context.Context, path string, data []byte) (*Signal, error) {
	rec := gate.Record{Name: path, Data: data}
	if path == "" {
		rec.Fault = gate.Refuse(gate.Misplaced, "it has no path")
	}
	signal, err := b.verify(ctx, rec)
	if err != nil {
		return nil, err
	}
	err = records.Same(ctx, b.records().Store(), path, signal.Envelope())
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	return signal, nil
}

func (b *Box) verify(ctx context.Context, rec gate.Record) (*Signal, error) {
	v, err := b.records().Current(ctx)
	if err != nil {
		return nil, err
	}
	signal, err := records.Valid(v.Gate.Judge(ctx, layout.Inbox, rec))
	if err != nil {
		return nil, err
	}
	if err := b.checkNewNames(ctx, signal); err != nil {
		return nil, err
	}
	return public(signal, nil)
}

// Receive runs the gate, then stores the signal durably. stored is false if it
// was on file already. Another signal under its sender and id is [ErrConflict]. A
// file there that is no signal at all is moved to flyway/archive/replaced.
//
// A peer's answer to a signal that we lack is refused, and puts [AgendaReconcile] on the agenda.
func (b *Box) Receive(ctx context.Context, data []byte) (signal *Signal, stored bool, err error) {
	if signal, err = b.Verify(ctx, data); err != nil {
		b.records().NoteRefusal(ctx, err)
		return nil, false, err
	}
	if stored, err = b.records().Keep(ctx, signal.gated(), data); err != nil {
		return nil, false, err
	}
	return signal, stored, nil
}

// Get returns the verified signal with this sender, recipient and id, of which
// one is us. The error wraps [ErrNotFound], or is the gate's [*Refusal].
func (b *Box) Get(ctx context.Context, from, to did.DID, id string) (*Signal, error) {
	return public(records.Valid(b.records().LookUpNow(ctx, from, to, id)))
}

// Recall is Get, but also returns a held signal: one that can be shown and
// materialized, and on which nothing can be signed.
func (b *Box) Recall(ctx context.Context, from, to did.DID, id string) (*Signal, error) {
	return public(records.ValidOrHeld(b.records().LookUpNow(ctx, from, to, id)))
}

// A Filter narrows a listing. Its zero value lets everything through.
type Filter struct {
	// Peer keeps only what is between us and this peer.
	Peer did.DID
	// Since leaves out what is dated earlier. A file with no readable date stays.
	Since time.Time
}

// Check runs the gate on every file in the inbox, on all cores, and yields the
// verdicts in the order of their paths. One bad file hides no other. An error,
// such as an unreadable peers.yaml, ends the sequence.
//
// A file that cannot be read gets no verdict, nor does one that rests on such a
// file. The others get theirs, and then the sequence ends with an error that joins
// one [*store.ReadError] for each.
func (b *Box) Check(ctx context.Context, f Filter) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		v, err := b.records().Current(ctx)
		if err != nil {
			yield(Result{}, err)
			return
		}
		for j, err := range v.Survey(ctx, layout.Inbox, f.Peer, f.Since) {
			r := Result{Path: j.Path, Refusal: j.Refusal, Unverified: j.Env, Standing: j.Standing}
			r.Listed = j.Env != nil && v.Trust.Lists(j.Peer())
			if j.Refusal == nil {
				r.Signal = (*Signal)(j.Signal.Verified())
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

// Signatures lists all that a party has signed. It makes a box a [peers.Auditor].
func (b *Box) Signatures(ctx context.Context, t *peers.Trust, signer did.DID) iter.Seq2[peers.Signature, error] {
	return b.records().Under(t).Signatures(ctx, signer)
}

// Tension signs a tension to a recognized peer, and writes it to the outbox. It delivers
// nothing; flyway.Murmuration.Tension does both.
func (b *Box) Tension(ctx context.Context, signer sign.Signer, to did.DID, t envelope.Tension) (*Signal, error) {
	sender, err := outbox.NewSender(ctx, b.records(), signer, "")
	if err != nil {
		return nil, err
	}
	return public(sender.Tension(ctx, to, t, envelope.Refs{}, nil))
}
