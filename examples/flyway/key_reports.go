package main

import (
	"cmp"
	"fmt"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/peers"
)

const publishKeys = "Publish .well-known/ and flyway/, then ask each peer to recognize you again"

type rotationReport struct {
	*peers.Rotation
	DryRun  bool `json:"dryRun,omitempty"`
	newFile string
}

func (r rotationReport) print(p *printer) {
	verb := "It would vouch"
	if !r.DryRun {
		verb = "It vouches"
		p.linef("Rotated to %s (%s)", r.Entry.KeyID, r.Entry.PublicKey)
	}
	if r.Entry.StolenSince != "" {
		p.linef("Declared stolen: %s. What any earlier key signed now counts only if it is vouched for.", r.Entry.StolenSince)
	}
	p.linef("%s for %s.", verb, count(r.Signatures, "signature"))
	printSignatures(p, "vouched", r.Vouched)
	printSignatures(p, "disowned", r.Disowned)
	printSignatures(p, "skipped", r.Skipped)
	if r.DryRun || r.Entry.Reason == "stolen" || r.Entry.EndorsedBy != "key" {
		for _, peer := range r.Peers {
			p.linef("  recognized  %s", peer)
		}
	}
	printPassedOver(p, r.PassedOver)
	if len(r.Left) > 0 {
		p.linef("You have left these agreements: %s", strings.Join(r.Left, ", "))
		p.linef("A peer on the TypeScript implementation counts only exits under your current key, so it shows them in force again.")
		p.linef("Once such a peer has your new key, repeat your exit from that peer, project or syndicate. See docs/keys.md first.")
	}
	switch {
	case r.DryRun:
		p.linef("Nothing was changed.")
		return
	case r.Entry.EndorsedBy == "":
		p.linef("%s, with --force, after confirming the new key with you.", publishKeys)
	default:
		p.linef("%s.", publishKeys)
	}
	if len(r.Disowned)+len(r.Skipped) > 0 {
		p.linef("If something disowned or skipped is truly yours, run: flyway key vouch <ID>")
	}
	if r.newFile != "" {
		p.linef("From now on, sign with --key-file %s.", r.newFile)
	} else {
		p.linef("Back up flyway/keys/source.key, and give it to the other clones that sign.")
	}
}

func (r rotationReport) warnings() (all []string) {
	for _, id := range r.NotOnFile {
		all = append(all, fmt.Sprintf("nothing of yours on file has the id %q, so it is not vouched for. "+
			"If you mistyped it, look for what you meant in the list, and rotate with --stolen --disown for that.", id))
	}
	if r.Entry.StolenSince == "" || r.Entry.Recovery == "" || r.Entry.EndorsedBy == "recovery" {
		return all
	}
	return append(all, "your key history commits to the recovery key "+r.Entry.Recovery+", which can undo this change. "+
		"If you did not make it, the thief did: publish nothing, restore .well-known/ and flyway/ from a commit before it, "+
		"put back the old key, which is kept beside flyway/keys/source.key, and rotate again.")
}

func printSignatures(p *printer, label string, all []peers.Signature) {
	for _, s := range all {
		line := fmt.Sprintf("  %-11s %s %s", label, s.Kind, cmp.Or(s.AgreementID, s.SignalID, s.Digest))
		if !s.Peer.IsZero() {
			line += " with " + s.Peer.String()
		}
		if !s.SentAt.IsZero() {
			line += ", dated " + timestamp(s.SentAt)
		}
		p.linef("%s", line)
	}
}

func printPassedOver(p *printer, all []peers.Signature) {
	if len(all) == 0 {
		return
	}
	p.linef("No signal in your outbox carries these:")
	printSignatures(p, "passed over", all)
	p.linef("For each that is truly yours, run: flyway key vouch <ID>")
	p.linef("If one is not yours, your key was stolen. Run: flyway key rotate --stolen")
}

type recoveryReport struct {
	Entry *peers.KeyEntry `json:"entry"`
	File  string          `json:"file"`
}

func (r recoveryReport) print(p *printer) {
	p.linef("The recovery key is in %s, and your key history commits to it.", r.File)
	p.linef("Move that file offline: whoever has it can take this identity.")
	p.linef("%s. Until a peer has, the recovery key cannot overrule a thief there.", publishKeys)
}

type vouchReport struct {
	*peers.Vouching
	DryRun bool `json:"dryRun,omitempty"`
}

func (r vouchReport) print(p *printer) {
	printSignatures(p, "vouched", r.Vouched)
	printSignatures(p, "skipped", r.Skipped)
	switch {
	case len(r.Vouched) == 0:
		p.linef("Vouched for nothing.")
	case r.DryRun:
		p.linef("Nothing was changed.")
	default:
		p.linef("Vouched for %s. %s.", count(len(r.Vouched), "signature"), publishKeys)
	}
	printPassedOver(p, r.PassedOver)
	if len(r.Skipped) > 0 {
		p.linef("A declared theft covers what was skipped. For each that is truly yours, run: flyway key vouch <ID>")
	}
}

type keyListReport struct {
	DID     flyway.DID       `json:"did"`
	Entries []peers.KeyEntry `json:"entries"`
	// HasKey is nil for a peer.
	HasKey *bool `json:"hasKey,omitempty"`
	keyErr error
}

func (r keyListReport) print(p *printer) {
	p.linef("Keys of %s", r.DID)
	for _, e := range r.Entries {
		p.linef("  %s", describeEntry(e))
	}
	last := r.Entries[len(r.Entries)-1]
	p.linef("Current key: %s", last.KeyID)
	p.linef("Recovery key: %s", cmp.Or(last.Recovery, "none"))
	if r.HasKey != nil && *r.HasKey {
		p.linef("This clone holds the current key.")
	} else if r.HasKey != nil {
		p.linef("This clone does not hold the current key. %s", fetchTheKey)
	}
}

func (r keyListReport) warnings() []string {
	if r.keyErr == nil {
		return nil
	}
	return []string{r.keyErr.Error()}
}

func describeEntry(e peers.KeyEntry) string {
	parts := []string{fmt.Sprintf("%d %s: %s (%s)", e.Sequence, e.Reason, e.KeyID, e.PublicKey)}
	if e.Sequence > 0 {
		endorser := map[string]string{"key": "the key before it", "recovery": "the recovery key", "": "nobody"}[e.EndorsedBy]
		parts = append(parts, timestamp(e.At), "endorsed by "+endorser)
	}
	if e.Vouches > 0 {
		parts = append(parts, "vouches for "+count(e.Vouches, "digest"))
	}
	if e.Stolen {
		parts = append(parts, "later declared stolen")
	}
	return strings.Join(parts, ", ")
}
