package inbox

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
)

// This file reads what conclusions and notices carry into a story. Each enclosed record
// is judged under the keys that we pinned, whatever the standing of its carrier.

// An unreadNotice says where a notice is. A peer may send any number of large ones, so
// a story keeps none, and reads each again once it knows which terms there are.
type unreadNotice struct {
	side       layout.Side
	peer       did.DID
	id, digest string
}

// A judgedList is the verdict on a list of signatures: a file, or else a fault.
type judgedList struct {
	signatures []agreement.Signature
	file       *gate.File
	fault      error
}

func (s *story) noteNotice(signal *gate.Signal) {
	if n, ok := signal.Body.(envelope.Notice); ok && len(n.Signatures)+len(n.Signals) > 0 && len(n.TermsDigest) == digestLength {
		s.notices = append(s.notices, unreadNotice{signal.Side, signal.Peer(), strings.Clone(signal.ID), strings.Clone(n.TermsDigest)})
	}
}

const digestLength = 43 // a SHA-256 in unpadded base64url

// readList adds the signatures that a signal lists. Honest parties all send the same
// list, so the last verdict on each set of terms is kept.
func (v view) readList(ctx context.Context, s *story, carrier *gate.Signal, terms *agreement.Terms, signatures []agreement.Signature) (fault, _ error) {
	l := s.lists[terms.Digest()]
	if l == nil || !slices.Equal(l.signatures, signatures) {
		l = &judgedList{signatures: signatures}
		l.file, l.fault = v.gate.List(ctx, terms, signatures)
		if l.fault != nil && !errors.Is(l.fault, agreement.ErrInvalid) {
			return nil, l.fault
		}
		s.lists[terms.Digest()] = l
	}
	if l.file != nil {
		s.AddList(carrier.Kind, carrier.Peer(), l.file)
		s.onList(l.file)
		return nil, nil
	}
	s.AddRefused(l.fault)
	for _, signature := range signatures {
		if err := v.noteHearsay(ctx, s.Agreement(terms.Digest()), carrier, signature.Participant, signature.KeyID, false); err != nil {
			return nil, err
		}
	}
	return l.fault, nil
}

// noteHearsay notes a signature that did not verify, if a participant passed it on and it
// names a key that we have not pinned. One that names the pinned key is simply false.
func (v view) noteHearsay(ctx context.Context, a *consent.Agreement, carrier *gate.Signal, signer did.DID, keyID string, isEnding bool) error {
	if a == nil || !carrier.Counts() || carrier.Ours() || !a.Names(carrier.From) || !a.Names(signer) {
		return nil
	}
	other, err := v.gate.NamesOtherKey(ctx, signer, keyID)
	if other {
		a.NoteHearsay(signer, isEnding)
	}
	return err
}

func (v view) readConclusion(ctx context.Context, s *story, conclusion *gate.Signal) (err error) {
	signatures, fault := conclusion.Env.Signatures()
	if fault == nil {
		fault, err = v.readList(ctx, s, conclusion, conclusion.Terms(), signatures)
	}
	if fault != nil && conclusion.Counts() && !conclusion.Ours() {
		s.NoteFault(conclusion, fault)
	}
	return err
}

// readNotices passes over whatever is bad or stray.
func (v view) readNotices(ctx context.Context, s *story) error {
	for _, unread := range s.notices {
		a := s.Agreement(unread.digest)
		if a == nil {
			continue
		}
		verdict, err := v.gate.Load(ctx, unread.side, unread.peer, unread.id, envelope.KindNotice)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if verdict.Signal == nil {
			continue
		}
		notice, _ := verdict.Signal.Body.(envelope.Notice)
		if len(notice.Signatures) == len(a.Terms.Participants()) {
			if _, err := v.readList(ctx, s, verdict.Signal, a.Terms, notice.Signatures); err != nil {
				return err
			}
		}
		for _, text := range notice.Signals {
			ending, claimed, err := v.gate.Enclosed(ctx, []byte(text))
			if err == nil && claimed != nil && slices.Contains(claimed.Closes(), unread.digest) {
				err = v.noteHearsay(ctx, a, verdict.Signal, claimed.Header().From, claimed.KeyID(), true)
			}
			if err != nil {
				return err
			}
			if ending != nil && a.AddEnclosed(unread.peer, ending) {
				s.onEnding(ending)
			}
		}
	}
	return nil
}
