package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A File is an agreement file that verified.
type File struct {
	*agreement.File
	// Signers has the signatures that we could check.
	Signers []Signer
}

// A Signer is a genuine co-signature, with what it is worth.
type Signer struct {
	agreement.Signature
	Key      sign.Key
	Standing sign.Standing
	// OffHistory is set if the signer vouches for the terms, but the key is not in its history.
	// A thief's key is like that, and those who never followed the thief cannot check it.
	OffHistory bool
	// Approved has the approvals that count for it. Unless they are enough, it does not count.
	Approved people.Tally
}

// noteOffHistory sets OffHistory.
func (s *Signer) noteOffHistory(ctx context.Context, keys Keys) error {
	if s.Standing != sign.Vouched {
		return nil
	}
	known, err := keys.InHistory(ctx, s.Participant, s.Key)
	s.OffHistory = !known
	return err
}

// A StrayError refuses a file whose signatures are genuine, because one is stray.
type StrayError struct {
	File   *agreement.File
	Signer did.DID
	cause  error
}

func (e *StrayError) Error() string { return e.cause.Error() }

func (e *StrayError) Unwrap() error { return e.cause }

// CompleteButStray returns the error behind a refused file if every participant has
// signed it, and a signature is stray. Otherwise it returns nil.
func CompleteButStray(fault error) *StrayError {
	if stray, ok := errors.AsType[*StrayError](fault); ok && len(stray.File.Unsigned) == 0 {
		return stray
	}
	return nil
}

// A FileVerdict is the outcome for a record in the agreements folder.
type FileVerdict struct {
	Path string
	// File is nil if the record is invalid, and Fault then says why.
	File  *File
	Fault error
	// ClaimedState is the state that an invalid record gives, if it can be read.
	ClaimedState string
	// Participants are those that the record names, even if it is invalid.
	Participants []did.DID
}

// Agreement judges an agreement file. It is invalid, with an error that wraps
// [agreement.ErrInvalid], if
//
//  1. it breaks the format, or a signature fails under its signer's keys;
//  2. we have no key for a signer. In an agreement among us and several others, that
//     only leaves the signer unchecked, since we may yet recognize it;
//  3. a co-signature lacks the approvals of its signer's people;
//  4. a co-signature is stray.
func (g Gate) Agreement(ctx context.Context, data []byte) (*File, error) {
	verified, err := g.Memo.verifyFile(data, func(signer did.DID) ([]sign.Key, error) {
		keys, err := g.Keys.Ever(ctx, signer)
		if err == nil && len(keys) == 0 {
			err = agreement.ErrUnknownSigner
		}
		return keys, err
	})
	if err != nil {
		return nil, err
	}
	if len(verified.Unchecked) > 0 && !g.mayLeaveUnchecked(verified) {
		return nil, g.noKey(ctx, verified.Unchecked[0])
	}
	f := &File{File: verified}
	for _, s := range verified.Signatures {
		key, checked := verified.Keys[s.Participant]
		if !checked {
			continue
		}
		signer, err := g.signer(ctx, verified.Terms, s, key)
		if refusal, refused := errors.AsType[*Refusal](err); refused {
			err = fmt.Errorf("%w: signed by %s: %s", agreement.ErrInvalid, s.Participant, refusal.Detail)
		}
		if err != nil {
			return nil, err
		}
		if !signer.Approved.Enough() {
			return nil, &UnapprovedError{verified, s.Participant, signer.Approved}
		}
		f.Signers = append(f.Signers, signer)
	}
	for _, s := range f.Signers {
		if s.Standing == sign.Stray {
			cause := fmt.Errorf("%w: signed by %s: %w: %s",
				agreement.ErrInvalid, s.Participant, sign.ErrInvalid, endedKey(s.Key, s.Standing))
			return nil, &StrayError{verified, s.Participant, cause}
		}
	}
	return f, nil
}

// signer finds what a co-signature in a file is worth, once it has verified under a key.
func (g Gate) signer(ctx context.Context, terms *agreement.Terms, s agreement.Signature, key sign.Key) (Signer, error) {
	signedAt, _ := record.ParseTime(s.SignedAt)
	signed := keyring.Signed{Key: key, Digest: terms.Digest(), Kind: CoSignature, SentAt: signedAt}
	standing, err := g.Keys.Standing(ctx, s.Participant, signed)
	if err != nil {
		return Signer{}, err
	}
	signer := Signer{Signature: s, Key: key, Standing: standing}
	if signer.Approved, err = g.countCoSignature(ctx, s.Participant, key, terms); err != nil {
		return Signer{}, err
	}
	err = signer.noteOffHistory(ctx, g.Keys)
	return signer, err
}

// mayLeaveUnchecked reports whether a file is among us and several others, and we could
// check at least one of its signatures.
func (g Gate) mayLeaveUnchecked(f *agreement.File) bool {
	return f.Terms.AmongMany() && slices.Contains(f.Terms.Participants(), g.Us) && len(f.Keys) > 0
}

// noKey returns the error for a file with a signer whose key we lack.
func (g Gate) noKey(ctx context.Context, signer did.DID) error {
	why := signer.String()
	if _, _, err := g.Keys.Pinned(ctx, signer); err != nil {
		refusal, ok := errors.AsType[*Refusal](err)
		if !ok {
			return err
		}
		why = refusal.Detail
	}
	return fmt.Errorf("%w: we trust no key for a signer: %s", agreement.ErrInvalid, why)
}

// List judges the signatures that a conclusion or a notice lists for some terms, as
// the agreement file that they would make.
func (g Gate) List(ctx context.Context, terms *agreement.Terms, signatures []agreement.Signature) (*File, error) {
	data, err := agreement.Encode(terms, signatures)
	if err != nil {
		return nil, err
	}
	return g.Agreement(ctx, data)
}

// ListsEveryone reports whether the file has a checked signature of every participant.
func (f *File) ListsEveryone() bool { return len(f.Unsigned) == 0 }
