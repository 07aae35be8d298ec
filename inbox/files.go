package inbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// A judgedFile is a record in the agreements folder. It has a file or an issue.
type judgedFile struct {
	path  string
	file  *gate.File
	issue string
	// state and participants are what the record claims, even if it is invalid.
	state        string
	participants []did.DID
}

func (f judgedFile) invalid() Agreement {
	return Agreement{ID: layout.ID(f.path), Path: f.path, FileState: f.state, EffectiveState: AgreementInvalid, Issue: f.issue}
}

// agreementFiles judges the agreement files of any store by our own keys.
func (v view) agreementFiles(ctx context.Context, s store.Store) ([]judgedFile, error) {
	return v.judgeFiles(ctx, s.List(ctx, layout.Agreements, limits.Record))
}

func (v view) judgeFiles(ctx context.Context, records iter.Seq2[store.Record, error]) ([]judgedFile, error) {
	var all []judgedFile
	for rec, err := range records {
		if err != nil {
			return nil, err
		}
		if !considered(rec) {
			continue
		}
		f, err := v.judgeFile(ctx, rec)
		if err != nil {
			return nil, err
		}
		all = append(all, f)
	}
	return all, nil
}

func (v view) judgeFile(ctx context.Context, rec store.Record) (judgedFile, error) {
	var file *gate.File
	err := rec.Err
	if err == nil {
		if file, err = v.gate.Agreement(ctx, rec.Data); err != nil && !errors.Is(err, agreement.ErrInvalid) {
			return judgedFile{}, err
		}
	}
	if err == nil && rec.Name != layout.Agreement(file.Terms.ID()) {
		err = fmt.Errorf("it belongs at %s", layout.Agreement(file.Terms.ID()))
	}
	if err == nil {
		return judgedFile{path: rec.Name, file: file, participants: file.Terms.Participants()}, nil
	}
	document, _ := codec.ParseYAML(rec.Data, limits.Record)
	claimed, _ := document.(jsonv.Object)
	f := judgedFile{path: rec.Name, state: claimed.Text("state"), issue: fmt.Sprint(err)}
	listed, _ := claimed.Value("participants").([]any)
	for _, item := range listed {
		text, _ := item.(string)
		if id, err := did.Parse(text); err == nil {
			f.participants = append(f.participants, id)
		}
	}
	return f, nil
}

// gatheredSignatures yields the agreement files, and those that peers' conclusions
// stand for, which may hold a co-signature of signer's.
func (v view) gatheredSignatures(ctx context.Context, signer did.DID) iter.Seq2[*gate.File, error] {
	return func(yield func(*gate.File, error) bool) {
		from, err := v.sources(ctx, selection{agreements: true})
		var files []judgedFile
		if err == nil {
			files, err = v.judgeFiles(ctx, from.agreements(ctx))
		}
		if err != nil {
			yield(nil, err)
			return
		}
		for _, f := range files {
			if f.file != nil && !yield(f.file, nil) {
				return
			}
		}
		for j, err := range v.judgeAll(ctx, layout.Inbox, from.inbox) {
			var file *gate.File
			if err == nil && j.Signal.Counts() && j.Env.Concludes() && j.Signal.Terms().Require(signer) == nil {
				if file, _, err = v.gate.Conclusion(ctx, j.Signal); errors.Is(err, agreement.ErrInvalid) {
					continue
				}
			}
			if (file != nil || err != nil) && (!yield(file, err) || err != nil) {
				return
			}
		}
	}
}

// Materialized is the outcome of writing an agreement's file.
type Materialized struct {
	ID   string `json:"agreementId"`
	Path string `json:"path"`
	// SHA256 is the hex hash of the file as every participant writes it.
	SHA256 string `json:"sha256"`
	// Created is false if the agreement was on file already, with no fewer signatures.
	Created    bool   `json:"created"`
	ProposalID string `json:"proposalId"`
	// ResponseID is the earliest valid accept, which is the one that counts.
	ResponseID string    `json:"responseId"`
	Unsigned   []did.DID `json:"unsigned,omitempty"`
	// Unrecognized has those in Unsigned whose signatures we have no key to check.
	Unrecognized []did.DID `json:"unrecognized,omitempty"`
}

// write stores an agreement's file. One that is there is replaced only by a file
// with the same terms and more signatures.
func (v view) write(ctx context.Context, st *story, data []byte, file *gate.File) (*Materialized, error) {
	path := layout.Agreement(file.Terms.ID())
	for _, d := range st.DealsUnder(file.Terms.ID()) {
		if d.File != nil && d.Path != path {
			return nil, fmt.Errorf("%w: %s holds another agreement, and ids that differ only in letter case count as one", ErrAgreementExists, d.Path)
		}
	}
	for {
		old, err := v.store.Get(ctx, path, limits.Record)
		if errors.Is(err, store.ErrNotFound) {
			old = nil
		} else if kept, err := v.keeps(ctx, store.Record{Name: path, Data: old, Err: err}, file); err != nil {
			return nil, err
		} else if kept != nil {
			// What is on file may have been saved with other line ends.
			data, err := agreement.Encode(kept.Terms, kept.Signatures)
			return materialized(data, kept, false), err
		}
		if err := store.Replace(ctx, v.store, path, old, data); !errors.Is(err, store.ErrChanged) {
			return materialized(data, file, true), err
		}
	}
}

func materialized(data []byte, f *gate.File, created bool) *Materialized {
	sum := sha256.Sum256(data)
	return &Materialized{
		ID: f.Terms.ID(), Path: layout.Agreement(f.Terms.ID()), SHA256: hex.EncodeToString(sum[:]), Created: created,
		Unsigned: f.Unsigned, Unrecognized: f.Unchecked,
	}
}

// keeps returns the file that stands if the record stays, or nil if next replaces it.
func (v view) keeps(ctx context.Context, rec store.Record, next *gate.File) (*gate.File, error) {
	if rec.Err != nil && !store.Unusable(rec.Err) {
		return nil, rec.Err
	}
	old, err := v.judgeFile(ctx, rec)
	switch {
	case err != nil:
		return nil, err
	case old.file == nil:
		return nil, fmt.Errorf("%w: %s exists and does not verify (%s); restore or remove it", ErrAgreementExists, old.path, old.issue)
	case old.file.Digest == next.Digest:
		return next, nil
	case old.file.Terms.Digest() != next.Terms.Digest():
		return nil, fmt.Errorf("%w: %s holds another agreement", ErrAgreementExists, old.path)
	case fuller(next, old.file):
		return nil, nil
	case fuller(old.file, next):
		return old.file, nil
	default:
		return nil, fmt.Errorf("%w: %s holds the same terms, but not the signatures and dates of the proposal and its earliest accepts; remove it and write it again",
			ErrAgreementExists, old.path)
	}
}

// fuller reports whether a has all of b's signers, and more.
func fuller(a, b *gate.File) bool {
	for _, s := range b.Signatures {
		if !slices.ContainsFunc(a.Signatures, func(other agreement.Signature) bool { return other.Participant == s.Participant }) {
			return false
		}
	}
	return len(a.Signatures) > len(b.Signatures)
}

// ReceiveAgreement verifies an agreement file that another participant handed over,
// and stores it. A different agreement under the same id is [ErrAgreementExists].
func (b *Box) ReceiveAgreement(ctx context.Context, data []byte) (*Materialized, error) {
	v, err := b.view(ctx)
	if err != nil {
		return nil, err
	}
	file, st, err := v.storyWith(ctx, data)
	if err != nil {
		return nil, err
	}
	d := st.Deal(file.Terms.Digest())
	if _, signed := d.SignedAt(v.gate.Us); !signed && len(d.Proposals()) == 0 {
		return nil, fmt.Errorf("%w: we have neither signed %s nor been asked to, so it is not ours to keep", ErrNotAllowed, file.Terms.ID())
	}
	// Stored as everyone writes it, whatever happened to it on the way.
	if data, err = agreement.Encode(file.Terms, file.Signatures); err != nil {
		return nil, err
	}
	return v.write(ctx, st, data, file)
}
