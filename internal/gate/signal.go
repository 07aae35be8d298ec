package gate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Verified is what inbox.Signal is made of. Its field is private, and users cannot import
// this package, so they can get a signal only from the gate.
type Verified struct{ signal Signal }

// Verified returns a copy of the signal for a user, or nil for a nil signal.
func (s *Signal) Verified() *Verified {
	if s == nil {
		return nil
	}
	return &Verified{*s}
}

// Signal returns the signal inside, or nil if v is nil. It must not be changed.
func (v *Verified) Signal() *Signal {
	if v == nil {
		return nil
	}
	return &v.signal
}

// Counts reports whether a signature of this standing keeps its effect on
// threads and agreements.
func Counts(s sign.Standing) bool { return s.Valid() || s == sign.Held }

// Counts is false for a nil signal.
func (s *Signal) Counts() bool { return s != nil && Counts(s.Standing) }

// Ours reports whether we sent the signal.
func (s *Signal) Ours() bool { return s.Side == layout.Outbox }

// Peer returns the party that is not us.
func (s *Signal) Peer() did.DID { return s.Side.Peer(s.From, s.To) }

// Path returns the signal's name in our store.
func (s *Signal) Path() string { return s.Side.Signal(s.Peer(), s.ID) }

// Decision is empty unless the signal is a response.
func (s *Signal) Decision() envelope.Decision {
	r, _ := s.Body.(envelope.Response)
	return r.Decision
}

// Terms is nil unless the signal is the final proposal of an agreement.
func (s *Signal) Terms() *agreement.Terms { return envelope.FinalTerms(s.Body) }

// Concludes returns the digest of the terms that the signal is a conclusion of, or "". That is a
// final proposal with signatures, or a notice with signatures whose refs name a proposal.
func (s *Signal) Concludes() string {
	if n, isNotice := s.Body.(envelope.Notice); isNotice && len(n.Signatures) > 0 && s.Refs.ProposalID != "" {
		return n.TermsDigest
	}
	if s.Env.Concludes() && s.Terms() != nil {
		return s.Terms().Digest()
	}
	return ""
}

// PreviousStage returns the id of the proposal that this one follows, or "".
func (s *Signal) PreviousStage() string {
	if p, _ := s.Body.(envelope.Proposal); record.ValidID(p.PreviousStageID) {
		return p.PreviousStageID
	}
	return s.Refs.ProposalID
}

// Reason returns why the sender of an exit or a response says that it sent it.
func (s *Signal) Reason() string {
	if e, ok := s.Body.(envelope.Exit); ok {
		return e.Reason
	}
	r, _ := s.Body.(envelope.Response)
	return r.Reason
}

// IsEnding reports whether the signal is an exit, a withdrawal, or an answer of exit.
func (s *Signal) IsEnding() bool {
	return s.Kind == envelope.KindExit || s.Decision() == envelope.Withdraw
}

// Ends reports whether the signal is a participant's ending that lists these terms.
func (s *Signal) Ends(terms *agreement.Terms) bool {
	return slices.Contains(s.Env.Closes(), terms.Digest()) && terms.Require(s.From) == nil
}

// RepliedTo returns the path of the signal of ours that a peer's signal replies to, and
// which must therefore have arrived. There may be no such signal, and the path is empty if
// theirs replies to nothing.
func RepliedTo(theirs envelope.Header) string {
	id := theirs.Refs.InReplyTo
	if theirs.Kind == envelope.KindRespond {
		_, id = theirs.Refs.Subject()
	}
	if id == "" {
		return ""
	}
	return layout.Outbox.Signal(theirs.From, id)
}

// CoSigner says what the signal's co-signature over terms is worth. Its standing may differ
// from the signal's own, since a vouch list can hold either alone.
func (s *Signal) CoSigner(ctx context.Context, keys Keys, terms *agreement.Terms) (_ Signer, err error) {
	signer := Signer{Key: s.Key, Standing: s.Standing, Approved: s.Approved}
	signer.Signature, _ = s.Env.CoSignature()
	if s.Standing == sign.Current {
		return signer, nil
	}
	signed := keyring.Signed{Key: s.Key, Digest: terms.Digest(), Kind: CoSignature, SentAt: s.SentAt}
	if s.Standing == sign.Stray {
		// An archive of the first release holds every co-signature of its key, unlisted.
		// That must not let the key sign anew, so here only a real list counts.
		signed.Kind = string(s.Kind)
	}
	if signer.Standing, err = keys.Standing(ctx, s.From, signed); err == nil {
		err = signer.noteOffHistory(ctx, keys)
	}
	return signer, err
}

// ByDate orders signals by date, and in the same way for every reader. It is zero only
// for two copies of one signal.
func ByDate(a, b *Signal) int {
	if c := cmp.Or(a.SentAt.Compare(b.SentAt), strings.Compare(a.ID, b.ID)); c != 0 || a.Env == b.Env {
		return c
	}
	return strings.Compare(a.Env.Digest(), b.Env.Digest())
}

// FirstCounting returns the first signal that counts, or nil.
func FirstCounting(signals []*Signal) *Signal {
	if i := slices.IndexFunc(signals, (*Signal).Counts); i >= 0 {
		return signals[i]
	}
	return nil
}
