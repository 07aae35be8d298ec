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
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/consent"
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
	fault error // why there is no file
	// state and participants are what the record claims, even if it is invalid.
	state        string
	participants []did.DID
}

// issue says why the record does not verify, or is empty.
func (f judgedFile) issue() string {
	if f.fault == nil {
		return ""
	}
	return f.fault.Error()
}

func (f judgedFile) invalid() Agreement {
	return Agreement{ID: layout.ID(f.path), Path: f.path, FileState: f.state, EffectiveState: AgreementInvalid, Issue: f.issue()}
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
	if rec.Err != nil && !store.Unusable(rec.Err) {
		return judgedFile{}, rec.Err
	}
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
	f := judgedFile{path: rec.Name, state: claimed.Text("state"), fault: err}
	listed, _ := claimed.Value("participants").([]any)
	for _, item := range listed {
		text, _ := item.(string)
		if id, err := did.Parse(text); err == nil {
			f.participants = append(f.participants, id)
		}
	}
	return f, nil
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

// write stores an agreement's file, or merges it with the one that is there.
func (v view) write(ctx context.Context, st *story, file *gate.File) (*Materialized, error) {
	if other := st.HoldingID(file.Terms); other != nil {
		return nil, fmt.Errorf("%w: %s holds another agreement, and ids that differ only in letter case count as one", ErrAgreementExists, other.Path)
	}
	path := layout.Agreement(file.Terms.ID())
	for {
		old, err := v.store.Get(ctx, path, limits.Record)
		chosen, replace := file, store.Replace
		var stored *gate.File
		if errors.Is(err, store.ErrNotFound) {
			old = nil
		} else {
			if stored, err = v.storedFile(ctx, store.Record{Name: path, Data: old, Err: err}); err != nil {
				return nil, err
			}
			if chosen, err = v.chooseFile(ctx, st, stored, file); err != nil {
				return nil, err
			}
			if stored.Terms.Digest() != file.Terms.Digest() {
				replace = claim.Supplant
			}
		}
		// Stored as everyone writes it, whatever happened to it on the way.
		data, err := agreement.Encode(chosen.Terms, chosen.Signatures)
		if err != nil {
			return nil, err
		}
		if stored != nil && stored.Digest == chosen.Digest {
			return materialized(data, chosen, false), nil
		}
		if err := replace(ctx, v.store, path, old, data); !errors.Is(err, store.ErrChanged) {
			return materialized(data, chosen, true), err
		}
	}
}

func materialized(data []byte, f *gate.File, created bool) *Materialized {
	sum := sha256.Sum256(data)
	return &Materialized{
		ID: f.Terms.ID(), Path: layout.Agreement(f.Terms.ID()), SHA256: hex.EncodeToString(sum[:]), Created: created,
		Unsigned: slices.Clone(f.Unsigned), Unrecognized: f.Unchecked,
	}
}

// storedFile judges the record that a new file would replace.
func (v view) storedFile(ctx context.Context, rec store.Record) (*gate.File, error) {
	old, err := v.judgeFile(ctx, rec)
	if err == nil && old.file == nil {
		err = fmt.Errorf("%w: %s exists and does not verify (%s); restore or remove it", ErrAgreementExists, old.path, old.issue())
	}
	return old.file, err
}

// chooseFile compares the stored file with a new one, and returns what should be on file.
func (v view) chooseFile(ctx context.Context, st *story, old, next *gate.File) (*gate.File, error) {
	path, sameTerms := layout.Agreement(old.Terms.ID()), old.Terms.Digest() == next.Terms.Digest()
	switch {
	case old.Digest == next.Digest, consent.Full(next) && (!consent.Full(old) || sameTerms && consent.Improves(next, old)):
		return next, nil
	case !sameTerms:
		return nil, fmt.Errorf("%w: %s holds another agreement", ErrAgreementExists, path)
	case consent.Full(next):
		return nil, fmt.Errorf("%w: %s holds the same terms, but not the signatures and dates of the proposal and its earliest accepts; "+
			"remove it and write it again", ErrAgreementExists, path)
	case consent.Full(old):
		return old, nil
	}
	merged, err := v.gate.List(ctx, old.Terms, consent.Merge(old, next))
	if a := st.Agreement(old.Terms.Digest()); err == nil && a != nil && consent.Full(merged) && a.Over() && !a.Complete() {
		return old, nil
	}
	return merged, err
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
	if a := st.Agreement(file.Terms.Digest()); !a.Signed() && len(a.Proposals) == 0 {
		return nil, fmt.Errorf("%w: we have neither signed %s nor been asked to, so it is not ours to keep", ErrNotAllowed, file.Terms.ID())
	}
	return v.write(ctx, st, file)
}
