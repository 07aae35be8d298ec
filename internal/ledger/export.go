package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/exports"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/rules"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file chooses what goes into an export. Package proof has the format, and the verifier.

// Export returns one signed file with which anyone can check an agreement. It verifies that
// file as an outsider would, and fails rather than show another state than our records do.
func Export(
	ctx context.Context, r *records.Records, signer sign.Signer, id string, opts inbox.ExportOptions,
) ([]byte, error) {
	v, g, err := ReadNow(ctx, r, Named(id))
	if err != nil {
		return nil, err
	}
	if invalid := g.InvalidFile(id); invalid != nil {
		return nil, fmt.Errorf("%w: %s does not verify (%s)", inbox.ErrNotAllowed, invalid.Path, invalid.Fault.Error())
	}
	a, err := rules.Meant(g, id)
	if err != nil {
		return nil, err
	}
	if !a.Ours() {
		return nil, fmt.Errorf("%w: we take no part in %s, so it is not ours to export",
			inbox.ErrNotAllowed, a.Terms.ID())
	}
	var signals []*gate.Signal
	if opts.Signals {
		if signals, err = signalsLeadingTo(ctx, v, g, a); err != nil {
			return nil, err
		}
	}
	contents, err := exportContents(a, signals, r.Now())
	if err != nil {
		return nil, err
	}

	data, shown, err := sealAndVerify(ctx, signer, v.Trust, contents)
	if err == nil && shown != a.State && a.EndedBy() != "" {
		// What ended the terms is not ours to show, so the export says only that, with its digest.
		contents.NotInForce = exports.NotInForce{State: a.State, Digest: a.EndedBy()}
		data, shown, err = sealAndVerify(ctx, signer, v.Trust, contents)
	}
	if err != nil {
		return nil, fmt.Errorf("exporting %s: %w", a.Terms.ID(), err)
	}
	// An exit from a peer that we no longer recognize leaves us in doubt, but not an outsider.
	doubtIsOnlyOurs := shown == inbox.AgreementClosed && a.State == inbox.AgreementDisputed
	if shown != a.State && !doubtIsOnlyOurs {
		return nil, fmt.Errorf("%w: %s is %s, but an export of it would show it as %s",
			inbox.ErrNotAllowed, a.Terms.ID(), a.State, shown)
	}
	return data, nil
}

// sealAndVerify signs an export, and returns the state that an outsider will find in it.
func sealAndVerify(
	ctx context.Context, signer sign.Signer, trust *peers.Trust, c exports.Contents,
) ([]byte, inbox.AgreementState, error) {
	data, err := exports.Seal(ctx, signer, trust, c)
	if err != nil {
		return nil, "", err
	}
	p, err := proof.Verify(ctx, data)
	if err != nil {
		return nil, "", err
	}
	return data, p.EffectiveState, nil
}

// exportContents returns the records for an export: the given signals, the agreement and
// those that it amends, and their endings.
func exportContents(subject *consent.Agreement, signals []*gate.Signal, now time.Time) (exports.Contents, error) {
	ref := agreement.Ref{ID: subject.Terms.ID(), Digest: subject.Terms.Digest()}
	c := exports.Contents{Agreement: ref, At: now, Signed: map[did.DID][]peers.Signed{}}
	added := map[string]bool{}
	add := func(list *[]string, s *gate.Signal) {
		if digest := s.Env.Digest(); !added[digest] {
			added[digest] = true
			*list = append(*list, string(s.Env.InboxFile()))
			signed := peers.Signed{Key: s.Key, Digest: digest, Kind: string(s.Kind), SentAt: s.SentAt}
			c.Signed[s.From] = append(c.Signed[s.From], signed)
		}
	}
	for _, s := range signals {
		add(&c.Signals, s)
	}
	for a := subject; a != nil; a = a.Parent() {
		files, err := exportedFiles(a)
		if err != nil {
			return c, err
		}
		c.Agreements = append(c.Agreements, files...)
		for _, s := range a.Signers() {
			at, _ := record.ParseTime(s.SignedAt)
			signed := peers.Signed{Key: s.Key, Digest: a.Terms.Digest(), Kind: gate.CoSignature, SentAt: at}
			c.Signed[s.Participant] = append(c.Signed[s.Participant], signed)
			c.Approvals = append(c.Approvals, s.Approved.Approvals...)
		}
		for _, ending := range a.EndingsToShow(subject) {
			switch {
			case ending.Kind == envelope.KindExit && !ending.Enclosed:
				add(&c.Signals, ending)
			case len(ending.Env.Closes()) > 0 && ending.Standing != sign.Stray:
				// An answer of exit passes the gate only beside its subject, so it goes in enclosed too.
				add(&c.Enclosed, ending)
			}
		}
	}
	return c, nil
}

// exportedFiles returns an agreement's file, with the dates of the signals that carried
// its signatures. If all have signed but no list has them all, it returns two partial
// files: a whole one would complete the terms, even after they were withdrawn.
func exportedFiles(a *consent.Agreement) (files []string, _ error) {
	var signatures []agreement.Signature
	for _, s := range a.Signers() {
		signatures = append(signatures, s.Signature)
	}
	lists := [][]agreement.Signature{signatures}
	if a.AllSigned() && !a.Complete() {
		lists = [][]agreement.Signature{signatures[:1], signatures[1:]}
	}
	for _, list := range lists {
		file, err := agreement.Encode(a.Terms, list)
		if err != nil {
			return nil, err
		}
		files = append(files, string(file))
	}
	return files, nil
}

// signalsLeadingTo returns the signals that led to an agreement. It leaves out any that a
// thief signed, or that names a murmuration outside the agreement, and the answers to those.
func signalsLeadingTo(
	ctx context.Context, v records.View, g *thread.Graph, a *consent.Agreement,
) ([]*gate.Signal, error) {
	var signals []*gate.Signal
	kept := map[string]bool{}
	for _, place := range g.LeadingTo(a) {
		verdict, err := v.Gate.Load(ctx, place.Side, place.Peer, place.ID, "")
		if err != nil {
			return nil, err
		}
		if s := verdict.Signal; s.Counts() && a.Terms.Require(partiesNamedIn(s)...) == nil {
			signals = append(signals, s)
			kept[s.Path()] = true
		}
	}
	return slices.DeleteFunc(signals, func(s *gate.Signal) bool {
		_, subject := s.Refs.Subject()
		return s.Kind == envelope.KindRespond && !kept[s.Side.Opposite().Signal(s.Peer(), subject)]
	}), nil
}

func partiesNamedIn(s *gate.Signal) []did.DID {
	parties := []did.DID{s.Peer()}
	switch b := s.Body.(type) {
	case envelope.Proposal:
		if b.Agreement != nil {
			parties = append(parties, b.Agreement.Participants()...)
		}
	case envelope.Response:
		if to, err := did.Parse(b.TransferTo); err == nil {
			parties = append(parties, to)
		}
	}
	return parties
}
