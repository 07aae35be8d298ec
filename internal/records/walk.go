package records

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
)

// This file judges records together with what conclusions and notices carry inside them.
// Each enclosed record is judged under the keys that we pinned, whatever the standing of
// the signal that carries it.

// A Visitor is shown the verdicts of a [Walk].
type Visitor interface {
	// Signal gets each file of the inbox and the outbox, valid or not.
	Signal(Judged)
	// File gets each agreement file, valid or not.
	File(gate.FileVerdict)
	// List gets each list of signatures in a conclusion or a notice, valid or not.
	List(context.Context, List) error
	// Notice gets each notice about known terms, before what is inside it.
	Notice(*gate.Signal, *agreement.Terms)
	// Enclosure gets each record that a notice encloses.
	Enclosure(context.Context, Enclosure) error
	// Terms returns the terms with this digest, or nil if the visitor does not know them.
	// A notice names its terms only by digest, and is passed over if they are unknown.
	Terms(digest string) *agreement.Terms
}

// A List is the verdict on the signatures in a conclusion or a notice.
type List struct {
	Carrier    *gate.Signal
	Terms      *agreement.Terms
	Signatures []agreement.Signature
	// File is the agreement file that they make. If it is nil, Fault says why.
	File  *gate.File
	Fault error
}

// An Enclosure is the verdict on one record inside a notice.
type Enclosure struct {
	Notice *gate.Signal
	// Terms are those that the notice is about.
	Terms *agreement.Terms
	// Ending or Objection is set if the record is one, and verifies. Otherwise Claimed is
	// what it says of itself, unverified, or nil.
	Ending, Objection *gate.Signal
	Claimed           *envelope.Envelope
}

// A Walk shows records to a visitor. Call [Walk.Records], and then [Walk.Notices].
type Walk struct {
	view    View
	visitor Visitor
	notices []unreadNotice
	// conclusions wait for the other signals, which may have the approvals for their lists.
	conclusions []*gate.Signal
	// lastLists has the last list for each terms digest. Honest parties all send the same
	// list, so its verdict usually serves for the next.
	lastLists map[string]List
}

// An unreadNotice says where a notice is. A peer may send any number of large ones, so
// a walk keeps none, and reads each again once it is known which terms there are.
type unreadNotice struct {
	side       layout.Side
	peer       did.DID
	id, digest string
}

const digestLength = 43 // a SHA-256 in unpadded base64url

// Walk starts a walk.
func (v View) Walk(visitor Visitor) *Walk {
	return &Walk{view: v, visitor: visitor, lastLists: map[string]List{}}
}

// Records shows the visitor the inbox, the outbox and the agreement files, in that order.
func (w *Walk) Records(ctx context.Context, from Sources) error {
	if err := w.signals(ctx, layout.Inbox, from.Inbox); err != nil {
		return err
	}
	if err := w.signals(ctx, layout.Outbox, from.Outbox); err != nil {
		return err
	}
	for _, s := range w.conclusions {
		if err := w.conclusion(ctx, s); err != nil {
			return err
		}
	}
	files, err := w.view.JudgeFiles(ctx, from.Agreements(ctx))
	for _, verdict := range files {
		w.visitor.File(verdict)
	}
	return err
}

func (w *Walk) signals(ctx context.Context, side layout.Side, list Lister) error {
	for j, err := range w.view.JudgeAll(ctx, side, list) {
		if err != nil {
			return err
		}
		w.visitor.Signal(j)
		switch s := j.Signal; {
		case s == nil:
			continue
		case s.Kind == envelope.KindNotice:
			w.noteNotice(s)
		case s.Env.Concludes():
			w.conclusions = append(w.conclusions, s)
		}
		if err := w.view.poolApprovals(ctx, j.Signal); err != nil {
			return err
		}
	}
	return nil
}

func (w *Walk) noteNotice(s *gate.Signal) {
	n, _ := s.Body.(envelope.Notice)
	if len(n.Signatures)+len(n.Signals)+len(n.Approvals) > 0 && len(n.TermsDigest) == digestLength {
		// The text is copied, so that it does not keep the whole file in memory.
		w.notices = append(w.notices, unreadNotice{s.Side, s.Peer(), strings.Clone(s.ID), strings.Clone(n.TermsDigest)})
	}
}

func (w *Walk) conclusion(ctx context.Context, s *gate.Signal) error {
	signatures, fault := s.Env.Signatures()
	if fault != nil {
		return w.visitor.List(ctx, List{Carrier: s, Terms: s.Terms(), Fault: fault})
	}
	return w.list(ctx, s, s.Terms(), signatures)
}

func (w *Walk) list(ctx context.Context, carrier *gate.Signal, terms *agreement.Terms, of []agreement.Signature) error {
	l, seen := w.lastLists[terms.Digest()]
	if !seen || !slices.Equal(l.Signatures, of) {
		l = List{Signatures: of}
		l.File, l.Fault = w.view.Gate.List(ctx, terms, of)
		if l.Fault != nil && !errors.Is(l.Fault, agreement.ErrInvalid) {
			return l.Fault
		}
		w.lastLists[terms.Digest()] = l
	}
	l.Carrier, l.Terms = carrier, terms
	return w.visitor.List(ctx, l)
}

// Notices shows the visitor what is inside the notices that [Walk.Records] came across.
func (w *Walk) Notices(ctx context.Context) error {
	for _, unread := range w.notices {
		terms := w.visitor.Terms(unread.digest)
		if terms == nil {
			continue
		}
		verdict, err := w.view.Gate.Load(ctx, unread.side, unread.peer, unread.id, envelope.KindNotice)
		if err != nil && !errors.Is(err, gate.ErrAbsent) {
			return err
		}
		if verdict.Signal == nil {
			continue
		}
		if err := w.notice(ctx, verdict.Signal, terms); err != nil {
			return err
		}
	}
	return nil
}

func (w *Walk) notice(ctx context.Context, s *gate.Signal, terms *agreement.Terms) error {
	w.visitor.Notice(s, terms)
	notice, _ := s.Body.(envelope.Notice)
	if len(notice.Signatures) == len(terms.Participants()) {
		if err := w.list(ctx, s, terms, notice.Signatures); err != nil {
			return err
		}
	}
	for _, text := range notice.Signals {
		enclosed, claimed, err := w.view.Gate.Enclosed(ctx, []byte(text))
		if err != nil {
			return err
		}
		enclosure := Enclosure{Notice: s, Terms: terms, Claimed: claimed}
		if enclosed != nil && enclosed.IsEnding() {
			enclosure.Ending = enclosed
		} else {
			enclosure.Objection = enclosed
		}
		if err := w.visitor.Enclosure(ctx, enclosure); err != nil {
			return err
		}
	}
	return nil
}
