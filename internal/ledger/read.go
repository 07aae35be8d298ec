// Package ledger answers questions about what is on file: threads, agreements, the agenda,
// events, deliveries and exports.
//
// Each question takes the same three steps. A [Selection] says which records bear on it,
// and the index finds them. Every one of those goes through the gate, so no answer rests
// on the index alone. Then packages thread and consent work out where things stand.
package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/peers"
)

// Public converts a signal, which may be nil, for a user.
func Public(s *gate.Signal) *inbox.Signal { return (*inbox.Signal)(s.Verified()) }

// Gated is the reverse of [Public].
func Gated(s *inbox.Signal) *gate.Signal { return (*gate.Verified)(s).Signal() }

// Read puts the selected records through the gate, and works out where they stand. also
// adds signals that the caller has verified, of which any may be nil.
func Read(ctx context.Context, v records.View, sel Selection, also ...*gate.Signal) (*thread.Graph, error) {
	return (&reader{view: v, also: also}).readSelected(ctx, sel)
}

// ReadNow is [Read] under our recognitions as they are now, which it also returns.
func ReadNow(ctx context.Context, r *records.Records, sel Selection) (records.View, *thread.Graph, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return v, nil, err
	}
	g, err := Read(ctx, v, sel)
	return v, g, err
}

// ReadFaults is [Read], but also shows onFault each signal's file that needs attention.
func ReadFaults(
	ctx context.Context, v records.View, sel Selection, onFault func(records.Judged),
) (*thread.Graph, error) {
	see := func(j records.Judged) {
		if j.Refusal.Faulty() {
			onFault(j)
		}
	}
	return (&reader{view: v, see: see}).readSelected(ctx, sel)
}

// ReadWithFile verifies an agreement file from elsewhere, and reads it together with the
// records that bear on its terms.
func ReadWithFile(ctx context.Context, v records.View, data []byte) (*gate.File, *thread.Graph, error) {
	file, err := v.Gate.Agreement(ctx, data)
	if unapproved, ok := errors.AsType[*gate.UnapprovedError](err); ok {
		// Reading our signals about the terms gives the view any approvals that they carry.
		if _, err = Read(ctx, v, Selection{IDs: IDsOf(unapproved.File.Terms)}); err == nil {
			file, err = v.Gate.Agreement(ctx, data)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	sel := Selection{IDs: IDsOf(file.Terms), ExitsWith: Others(v, file.Terms)}
	g, err := (&reader{view: v, file: file}).readSelected(ctx, sel)
	return file, g, err
}

// Others returns the participants apart from us.
func Others(v records.View, terms *agreement.Terms) []did.DID {
	return slices.DeleteFunc(terms.Participants(), func(p did.DID) bool { return p == v.Gate.Us })
}

// A reader is the [records.Visitor] that builds a graph.
type reader struct {
	view  records.View
	graph *thread.Graph
	// see, if set, is shown the verdict on each signal's file.
	see func(records.Judged)
	// also and file, if set, are added to what is on file.
	also []*gate.Signal
	file *gate.File
}

func (r *reader) readSelected(ctx context.Context, sel Selection) (*thread.Graph, error) {
	from, err := sel.sources(ctx, r.view)
	if err != nil {
		return nil, err
	}
	return r.read(ctx, from)
}

func (r *reader) read(ctx context.Context, from records.Sources) (*thread.Graph, error) {
	r.graph = thread.New(r.view.Gate.Us, r.view.Now())
	walk := r.view.Walk(r)
	if err := walk.Records(ctx, from); err != nil {
		return nil, err
	}
	for _, signal := range r.also {
		if signal != nil {
			r.graph.Add(signal)
		}
	}
	if r.file != nil {
		r.graph.AddFile(gate.FileVerdict{File: r.file})
	}
	if err := walk.Notices(ctx); err != nil {
		return nil, err
	}
	trustOf := func(peer did.DID) (thread.Trust, error) { return trustIn(ctx, r.view.Trust, peer) }
	return r.graph, r.graph.Finish(ctx, r.view.Gate.Keys, trustOf)
}

// trustIn returns how we stand with a peer.
func trustIn(ctx context.Context, trust *peers.Trust, peer did.DID) (thread.Trust, error) {
	switch _, err := trust.Peer(ctx, peer); {
	case errors.Is(err, peers.ErrUnrecognized):
		former, err := trust.Former(ctx, peer)
		if len(former) > 0 {
			return thread.Unrecognized, err
		}
		return thread.Untrusted, err
	case errors.Is(err, peers.ErrBadRecognition):
		return thread.Untrusted, nil
	default:
		return thread.Recognized, err
	}
}

func (r *reader) Signal(j records.Judged) {
	if j.Signal != nil {
		r.graph.Add(j.Signal)
	}
	if r.see != nil {
		r.see(j)
	}
}

func (r *reader) File(verdict gate.FileVerdict) { r.graph.AddFile(verdict) }

func (r *reader) Terms(digest string) *agreement.Terms {
	if a := r.graph.Agreement(digest); a != nil {
		return a.Terms
	}
	return nil
}

func (r *reader) List(ctx context.Context, l records.List) error {
	if l.File != nil {
		r.graph.AddList(l.Carrier.Kind, l.Carrier.Peer(), l.File)
		return nil
	}
	r.graph.AddRefused(l.Fault)
	if l.Carrier.Env.Concludes() && l.Carrier.Counts() && !l.Carrier.Ours() {
		r.graph.NoteFault(l.Carrier, l.Fault)
	}
	a := r.graph.Agreement(l.Terms.Digest())
	for _, s := range l.Signatures {
		if hearsay, err := r.isHearsay(ctx, a, l.Carrier, s.Participant, s.KeyID); err != nil {
			return err
		} else if hearsay {
			a.NoteHearsay(s.Participant, false)
		}
	}
	return nil
}

func (r *reader) Notice(s *gate.Signal, terms *agreement.Terms) {
	r.graph.Agreement(terms.Digest()).ShareApprovals(s)
}

func (r *reader) Enclosure(ctx context.Context, e records.Enclosure) error {
	a := r.graph.Agreement(e.Terms.Digest())
	if e.Ending != nil {
		a.AddEnclosed(e.Notice.Peer(), e.Ending)
		return nil
	}
	if e.Objection != nil {
		a.AddSharedObjection(e.Notice, e.Objection)
		return nil
	}
	if e.Claimed == nil || !slices.Contains(e.Claimed.Closes(), e.Terms.Digest()) {
		return nil
	}
	signer := e.Claimed.Header().From
	hearsay, err := r.isHearsay(ctx, a, e.Notice, signer, e.Claimed.KeyID())
	if hearsay {
		a.NoteHearsay(signer, true)
	}
	return err
}

// isHearsay reports whether a signature that did not verify may still be true: a participant
// passed it on, and it names a key that we have not pinned. One that names the pinned key is
// simply false. a may be nil.
func (r *reader) isHearsay(
	ctx context.Context, a *consent.Agreement, carrier *gate.Signal, signer did.DID, keyID string,
) (bool, error) {
	if a == nil || !carrier.Counts() || carrier.Ours() || !a.Names(carrier.From) || !a.Names(signer) {
		return false, nil
	}
	return r.view.Gate.NamesOtherKey(ctx, signer, keyID)
}
