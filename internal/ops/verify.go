package ops

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/proof"
)

// A VerifyRequest is the input of [Workspace.Verify].
type VerifyRequest struct {
	// Files has one signal or agreement file, or one or more exports of one agreement.
	Files []string
	// Fingerprints has texts of the form DID=VALUE, which the keys in an export must match.
	Fingerprints []string
	// Online compares the other keys in an export with those that their DIDs publish.
	Online bool
}

// Verify judges a file, and stores nothing. For an export, the report is a
// [*ProofReport] or a [*RefusedExport], and no murmuration is needed. Otherwise it is
// a [*SignalReport] or an [*AgreementReport].
func (w *Workspace) Verify(ctx context.Context, req VerifyRequest) (Verdict, error) {
	fingerprints, err := parseFingerprints(req.Fingerprints)
	if err != nil {
		return nil, err
	}
	files := make([][]byte, len(req.Files))
	for i, name := range req.Files {
		if files[i], err = w.readUpTo(name, proof.MaxSize); err != nil {
			return nil, err
		}
	}
	p, exportErr := proof.Verify(ctx, files[0], files[1:]...)
	switch {
	case exportErr == nil:
		return exportVerdict(p, w.confirmKeys(ctx, p, fingerprints, req.Online))
	case !errors.Is(exportErr, proof.ErrNotExport):
		return exportVerdict(nil, exportErr)
	case len(files) > 1:
		return nil, Usagef("only exports are verified together: %v", exportErr)
	case len(fingerprints) > 0 || req.Online:
		return nil, fmt.Errorf("--fingerprint and --online are for an export: %w", exportErr)
	}
	var r Verdict
	s, err := w.Open(ctx)
	if err == nil {
		defer s.Close()
		r, err = s.verifyRecord(ctx, req.Files[0], files[0])
	}
	if errors.Is(err, peers.ErrNoIdentity) {
		// Whoever was sent an export needs no identity, so making one is no remedy.
		const format = "%s: %s; a signal or an agreement file is verified only at the top of " +
			"a murmuration's repository, and here there is %w"
		err = outsideError{fmt.Errorf(format, req.Files[0], exportErr.Error(), err)}
	}
	return r, err
}

// An AgreementReport is the verdict on an agreement's file.
type AgreementReport struct {
	inbox.Agreement
	Valid bool `json:"valid"`
}

// Failed implements [Verdict].
func (r *AgreementReport) Failed() bool { return !r.Valid }

// verifyRecord judges a file by the keys that we pinned: as a signal or, if it does
// not parse as one, as an agreement.
func (s *Session) verifyRecord(ctx context.Context, name string, data []byte) (Verdict, error) {
	signal, err := s.m.Inbox().Verify(ctx, data)
	refusal, refused := errors.AsType[*inbox.Refusal](err)
	if err != nil && !refused {
		return nil, err
	}
	if errors.Is(err, inbox.ErrMalformed) {
		r, err := s.verifyAgreement(ctx, name, data)
		if !errors.Is(err, agreement.ErrNotAgreement) {
			return r, err
		}
	}
	result := inbox.Result{Path: name, Signal: signal, Refusal: refusal}
	if refused {
		result.Unverified, result.Standing = refusal.Claimed, refusal.Standing
	} else {
		result.Unverified, result.Standing = signal.Envelope(), signal.Standing()
	}
	if result.Unverified != nil {
		trust, err := s.m.Peers().Load(ctx)
		if err != nil {
			return nil, err
		}
		result.Listed = trust.Lists(result.Unverified.Header().From)
	}
	r := s.w.signalReport(result)
	if refused && refusal.Code == inbox.ErrMalformed {
		// The usual remedy is for a file of the inbox, which this one need not be.
		r.Remedy = "It is no signal or agreement file. Check its name, or ask its sender to send it again."
		if _, err := proof.Verify(ctx, data); !errors.Is(err, proof.ErrNotExport) {
			r.Remedy = "It is an export, which is not stored. To check it, run: flyway verify <FILE>"
		}
	}
	return r, nil
}

func (s *Session) verifyAgreement(ctx context.Context, name string, data []byte) (Verdict, error) {
	file, err := s.m.VerifyAgreement(ctx, data)
	switch {
	case errors.Is(err, agreement.ErrNotAgreement):
		return nil, err
	case errors.Is(err, agreement.ErrInvalid):
		invalid := inbox.Agreement{ID: idOf(name), EffectiveState: inbox.AgreementInvalid, Issue: err.Error()}
		return &AgreementReport{Agreement: invalid}, nil
	case err != nil:
		return nil, err
	}
	complete := len(file.Unsigned) == 0 && len(file.WaitsFor) == 0
	valid := complete && file.EffectiveState != inbox.AgreementDisputed
	return &AgreementReport{file, valid}, nil
}
