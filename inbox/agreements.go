package inbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

const agreementsFolder = "flyway/agreements"

func agreementPath(id string) string { return agreementsFolder + "/" + id + ".yaml" }

// AgreementState is where an agreement stands, given the exits on file.
type AgreementState string

// The effective states.
const (
	AgreementAgreed     AgreementState = "agreed"     // in force
	AgreementIncomplete AgreementState = "incomplete" // a participant has not signed
	AgreementClosed     AgreementState = "closed"     // a signer has left it
	AgreementInvalid    AgreementState = "invalid"    // the file does not verify
)

// An Agreement is one agreement file, judged.
type Agreement struct {
	ID   string `json:"id"`
	Path string `json:"path,omitempty"`
	// FileState is what the file says, which an exit never changes.
	FileState      string         `json:"fileState"`
	EffectiveState AgreementState `json:"effectiveState"`
	Participants   []did.DID      `json:"participants,omitempty"`
	Unsigned       []did.DID      `json:"unsigned,omitempty"`
	// ClosedBy is the earliest exit that closes it.
	ClosedBy *Step `json:"closedBy,omitempty"`
	// Issue is why the file is invalid.
	Issue string `json:"issue,omitempty"`
	// Terms is nil if the file is invalid.
	Terms *agreement.Terms `json:"-"`

	file *agreement.File
	// named has the participants that the file lists, even if it is invalid.
	named []did.DID
}

// Materialized is the outcome of writing an agreement's file.
type Materialized struct {
	ID   string `json:"agreementId"`
	Path string `json:"path"`
	// SHA256 is the hex hash of the file as every participant writes it.
	SHA256 string `json:"sha256"`
	// Created is false if the agreement was on file already.
	Created    bool   `json:"created"`
	ProposalID string `json:"proposalId"`
	// ResponseID is the earliest valid accept, which is the one that counts.
	ResponseID string    `json:"responseId"`
	Unsigned   []did.DID `json:"unsigned,omitempty"`
}

// Materialize writes the agreement that an accept, ours or a peer's, concluded.
// It verifies both signals and both co-signatures, and needs no key. A different
// agreement under the same id is [ErrAgreementExists].
func (b *Box) Materialize(ctx context.Context, accept *Signal) (*Materialized, error) {
	g, err := b.gate(ctx)
	if err != nil {
		return nil, err
	}
	if accept, err = g.current(ctx, accept); err != nil {
		return nil, err
	}
	if accept.decision() != envelope.Accept {
		return nil, fmt.Errorf("%w: only an accept concludes an agreement, and %s is not one", ErrNotAllowed, accept.ID())
	}
	proposal, err := g.subjectOf(ctx, accept)
	if err != nil {
		return nil, stale(envelope.KindProposal, accept.Refs().ProposalID, err)
	}
	terms := envelope.FinalTerms(proposal.body)
	if terms == nil {
		return nil, fmt.Errorf("%w: %s is not the final proposal of an agreement", ErrNotAllowed, proposal.ID())
	}
	if earliest, _, err := g.answersTo(ctx, proposal); err != nil {
		return nil, err
	} else if earliest != nil {
		accept = earliest
	}
	proposed, _ := proposal.env.CoSignature()
	accepted, _ := accept.env.CoSignature()
	data, err := agreement.Encode(terms, []agreement.Signature{proposed, accepted})
	if err != nil {
		return nil, err
	}
	file, err := g.verifyFile(ctx, data)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(data)
	m := &Materialized{
		ID: terms.ID(), Path: agreementPath(terms.ID()), SHA256: hex.EncodeToString(sum[:]),
		ProposalID: proposal.ID(), ResponseID: accept.ID(), Unsigned: file.Unsigned,
	}
	err = g.store.Create(ctx, m.Path, data)
	if m.Created = err == nil; errors.Is(err, store.ErrExists) {
		err = g.checkOnFile(ctx, m.ID, file)
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (g gate) checkOnFile(ctx context.Context, id string, want *agreement.File) error {
	a, err := g.agreementOnFile(ctx, id)
	switch {
	case err != nil:
		return err
	case a.file == nil:
		return fmt.Errorf("%w: %s exists and does not verify (%s); restore or remove it", ErrAgreementExists, a.Path, a.Issue)
	case a.file.Digest == want.Digest:
		return nil
	case slices.EqualFunc(a.file.Signatures, want.Signatures, func(a, b agreement.Signature) bool { return a.Signature == b.Signature }):
		return fmt.Errorf("%w: %s holds the same terms, but not the dates of the proposal and its earliest accept; remove it and materialize again",
			ErrAgreementExists, a.Path)
	default:
		return fmt.Errorf("%w: %s holds another agreement", ErrAgreementExists, a.Path)
	}
}

func (g gate) verifyFile(ctx context.Context, data []byte) (*agreement.File, error) {
	return agreement.Verify(data, func(signer did.DID) ([]sign.Key, error) {
		keys, err := g.trust.Keys(ctx, signer)
		if errors.Is(err, peers.ErrUnrecognized) || errors.Is(err, peers.ErrBadRecognition) {
			err = fmt.Errorf("%w: we trust no key for a signer: %w", agreement.ErrInvalid, err)
		}
		return keys, err
	})
}

func (g gate) agreementOnFile(ctx context.Context, id string) (Agreement, error) {
	rec := store.Record{Name: agreementPath(id)}
	if rec.Data, rec.Err = g.store.Get(ctx, rec.Name, limits.Record); rec.Err != nil && !store.Unusable(rec.Err) {
		return Agreement{}, rec.Err
	}
	return g.judgeAgreement(ctx, rec)
}

// judgeAgreement leaves exits aside.
func (g gate) judgeAgreement(ctx context.Context, rec store.Record) (Agreement, error) {
	var file *agreement.File
	err := rec.Err
	if err == nil {
		if file, err = g.verifyFile(ctx, rec.Data); err != nil && !errors.Is(err, agreement.ErrInvalid) {
			return Agreement{}, err
		}
	}
	if err == nil && rec.Name != agreementPath(file.Terms.ID()) {
		err = fmt.Errorf("it belongs at %s", agreementPath(file.Terms.ID()))
	}
	if err == nil {
		return verifiedAgreement(rec.Name, file), nil
	}
	document, _ := codec.ParseYAML(rec.Data, limits.Record)
	claimed, _ := document.(jsonv.Object)
	a := Agreement{ID: idOf(rec.Name), Path: rec.Name, FileState: claimed.Text("state"), EffectiveState: AgreementInvalid, Issue: fmt.Sprint(err)}
	listed, _ := claimed.Value("participants").([]any)
	for _, item := range listed {
		text, _ := item.(string)
		if id, err := did.Parse(text); err == nil {
			a.named = append(a.named, id)
		}
	}
	return a, nil
}

func verifiedAgreement(path string, f *agreement.File) Agreement {
	a := Agreement{
		ID: f.Terms.ID(), Path: path, FileState: string(AgreementAgreed), EffectiveState: AgreementAgreed,
		Participants: f.Terms.Participants(), Unsigned: f.Unsigned, Terms: f.Terms, file: f, named: f.Terms.Participants(),
	}
	if len(f.Unsigned) > 0 {
		a.EffectiveState = AgreementIncomplete
	}
	return a
}

// Agreements verifies every agreement file, and applies the exits on file.
func (b *Box) Agreements(ctx context.Context) ([]Agreement, error) {
	g, err := b.gate(ctx)
	if err != nil {
		return nil, err
	}
	all, err := g.listAgreements(ctx, g.store)
	if err != nil {
		return nil, err
	}
	return all, g.applyExits(ctx, all)
}

// listAgreements judges the agreement files of a store by our own keys.
func (g gate) listAgreements(ctx context.Context, s store.Store) ([]Agreement, error) {
	all := []Agreement{}
	for rec, err := range s.List(ctx, agreementsFolder, limits.Record) {
		if err != nil {
			return nil, err
		}
		if !considered(rec) {
			continue
		}
		a, err := g.judgeAgreement(ctx, rec)
		if err != nil {
			return nil, err
		}
		all = append(all, a)
	}
	return all, nil
}

// VerifyAgreement verifies one agreement file under the keys that we pinned, and
// applies the exits on file. It stores nothing. A file that does not verify is
// an error that wraps [agreement.ErrInvalid].
func (b *Box) VerifyAgreement(ctx context.Context, data []byte) (Agreement, error) {
	g, err := b.gate(ctx)
	if err != nil {
		return Agreement{}, err
	}
	file, err := g.verifyFile(ctx, data)
	if err != nil {
		return Agreement{}, err
	}
	one := []Agreement{verifiedAgreement("", file)}
	err = g.applyExits(ctx, one)
	return one[0], err
}

func (g gate) applyExits(ctx context.Context, all []Agreement) error {
	us := g.trust.Self().DID()
	ledgers := map[did.DID]*ledger{}
	for i := range all {
		a := &all[i]
		if a.file == nil {
			continue
		}
		ours := slices.IndexFunc(a.file.Signatures, func(s agreement.Signature) bool { return s.Participant == us })
		for j, theirs := range a.file.Signatures {
			if ours < 0 || j == ours {
				continue
			}
			peer := theirs.Participant
			if ledgers[peer] == nil {
				l, err := g.survey(ctx, Filter{Peer: peer}, nil)
				if err != nil {
					return err
				}
				ledgers[peer] = l
			}
			l, own := ledgers[peer], a.file.Signatures[ours]
			exit := l.closer(peer, a.Terms, l.signedAt(own, theirs), l.signedAt(theirs, own))
			if exit != nil && (a.ClosedBy == nil || exit.SentAt().Before(a.ClosedBy.SentAt)) {
				step := stepOf(exit)
				a.EffectiveState, a.ClosedBy = AgreementClosed, &step
			}
		}
	}
	return nil
}
