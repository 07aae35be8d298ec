package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/proof"
)

// An ExportRequest is the input of [Session.Export].
type ExportRequest struct {
	// ID is the agreement's.
	ID string
	// Signals adds those that led to the agreement.
	Signals bool
	// Out is the file to write. For standard output nothing is written, and the report has only Data.
	Out string
}

// An Expiry says when terms end, if they give a date, and whether that has passed by our clock.
type Expiry struct {
	EndDate string `json:"endDate,omitempty"`
	Expired bool   `json:"expired"`
}

func expiryOf(p *proof.Proof) Expiry {
	date, _ := p.Terms.EndDate()
	return Expiry{date, p.Terms.Expired(time.Now())}
}

// An ExportReport tells of an export, and of what an outsider will find in it.
type ExportReport struct {
	ID    string      `json:"id"`
	State proof.State `json:"effectiveState"`
	Expiry
	// WaitsFor is as in [proof.Proof].
	WaitsFor []flyway.DID `json:"waitsFor,omitempty"`
	File     string       `json:"file"`
	Bytes    int          `json:"bytes"`
	Issue    string       `json:"issue,omitempty"`

	Data []byte `json:"-"`
}

// Export writes one file with which an outsider can verify an agreement.
func (s *Session) Export(ctx context.Context, req ExportRequest) (*ExportReport, error) {
	data, err := s.m.Export(ctx, req.ID, &flyway.ExportOptions{Signals: req.Signals})
	if err != nil {
		return nil, err
	}
	if IsStdout(req.Out) {
		return &ExportReport{Data: data}, nil
	}
	p, err := proof.Verify(ctx, data)
	if err != nil {
		return nil, err
	}
	isExport := func(old []byte) bool {
		_, err := proof.Verify(ctx, old)
		return ctx.Err() == nil && !errors.Is(err, proof.ErrNotExport)
	}
	file, err := s.w.WriteOutput(req.Out, FileKind{Name: "an export", Is: isExport}, data)
	if err != nil {
		return nil, err
	}
	return &ExportReport{
		ID: p.ID, State: p.EffectiveState, Expiry: expiryOf(p), WaitsFor: p.WaitsFor,
		File: file, Bytes: len(data), Issue: p.Issue,
	}, nil
}

// parseFingerprints groups texts of the form DID=VALUE by their DIDs.
func parseFingerprints(texts []string) (map[did.DID][]string, error) {
	values := map[did.DID][]string{}
	for _, text := range texts {
		name, value, _ := strings.Cut(text, "=")
		id, err := did.Parse(strings.TrimSpace(name))
		if err != nil || strings.TrimSpace(value) == "" {
			return nil, Usagef("--fingerprint takes DID=VALUE, not %q", text)
		}
		values[id] = append(values[id], value)
	}
	return values, nil
}

// partiesOf returns everyone whose keys an export holds.
func partiesOf(p *proof.Proof) []proof.Party {
	var all []proof.Party
	for _, s := range p.Signers {
		all = append(all, s.Party)
	}
	return append(all, p.Others...)
}

// confirmKeys checks that the keys in an export are really their owners'. The network
// is asked only about parties with no fingerprint, since the rest may publish nothing.
func (w *Workspace) confirmKeys(
	ctx context.Context, p *proof.Proof, fingerprints map[did.DID][]string, online bool,
) error {
	byText := func(a, b did.DID) int { return strings.Compare(a.String(), b.String()) }
	for _, id := range slices.SortedFunc(maps.Keys(fingerprints), byText) {
		if err := p.CheckFingerprint(id, fingerprints[id][0], fingerprints[id][1:]...); err != nil {
			return err
		}
	}
	for _, party := range partiesOf(p) {
		if !online || party.Confirmed {
			continue
		}
		published, err := peers.Resolve(ctx, party.DID, did.ResolveOptions{AllowPrivate: w.AllowPrivate})
		if err != nil {
			return outsideError{fmt.Errorf("looking up %s: %w; to do without, give its --fingerprint", party.DID, err)}
		}
		if err := p.CheckIdentity(ctx, published); err != nil {
			return err
		}
	}
	return nil
}

// A ProofReport is what an export shows, and what no export can show.
type ProofReport struct {
	*proof.Proof
	Expiry
	Unknown []string `json:"cannotKnow"`
}

// Failed implements [Verdict].
func (r *ProofReport) Failed() bool { return !r.Valid }

// A RefusedExport is the verdict on an export that shows nothing.
type RefusedExport struct {
	State string `json:"effectiveState"`
	Issue string `json:"issue"`
	Valid bool   `json:"valid"`

	// WrongKey is set if the export is sound, but a key in it could not be confirmed.
	WrongKey bool `json:"-"`
}

// Failed implements [Verdict].
func (*RefusedExport) Failed() bool { return true }

// exportVerdict turns the outcome of checking an export into a report. An error that
// is no fault of the export stays an error.
func exportVerdict(p *proof.Proof, err error) (Verdict, error) {
	wrongKey := errors.Is(err, proof.ErrUnconfirmed)
	if wrongKey || errors.Is(err, proof.ErrInvalid) {
		return &RefusedExport{State: "invalid", Issue: err.Error(), WrongKey: wrongKey}, nil
	}
	if err != nil {
		return nil, err
	}
	r := &ProofReport{Proof: p, Expiry: expiryOf(p)}
	if slices.ContainsFunc(partiesOf(p), func(party proof.Party) bool { return !party.Confirmed }) {
		r.Unknown = append(r.Unknown, "whether the unconfirmed keys are really those DIDs'. "+
			"Ask each for its fingerprint and add --fingerprint DID=VALUE, or add --online")
	}
	for _, party := range partiesOf(p) {
		if party.ByBareKey {
			const format = "whether %s names people who had to approve, since a public key does not show that. " +
				"Ask it for its fingerprint"
			r.Unknown = append(r.Unknown, fmt.Sprintf(format, party.DID))
		}
	}
	for _, party := range p.Others {
		hasLeft := slices.Contains(p.Without, party.DID) && !slices.Contains(p.WaitsFor, party.DID)
		if hasLeft && !party.Confirmed {
			const format = "whether %s has really left. The terms need its exit, and its key is unconfirmed"
			r.Unknown = append(r.Unknown, fmt.Sprintf(format, party.DID))
		}
	}
	if len(p.AlsoExportedBy) == 0 {
		r.Unknown = append(r.Unknown, "whether an exit or an amendment was left out, or came later. "+
			"Ask another signer for an export, and verify both together")
	} else {
		r.Unknown = append(r.Unknown, "whether an exit or an amendment came after these exports, "+
			"or is known only to other signers")
	}
	return r, nil
}
