package simulator

import (
	"bytes"
	"slices"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/proof"
)

// exportOf returns the agreement that a clone shows under an id, and its export. The
// export is nil unless the clone's owner is a participant.
func (w *world) exportOf(c *clone, id string) ([]byte, inbox.Agreement) {
	a, err := c.Agreement(ctx, id)
	if err != nil || a.Terms == nil || !slices.Contains(a.Terms.Participants(), c.owner.did) {
		return nil, a
	}
	data, err := c.Export(ctx, id, &flyway.ExportOptions{Signals: w.chance(1, 2)})
	if err != nil && c.owner != w.liar && !c.forges {
		w.t.Fatalf("%v cannot export %s: %v", c, id, err)
	}
	return data, a
}

// export has an auditor check one of a clone's agreements, against what each signer publishes.
func (w *world) export(c *clone) {
	if len(w.ids) == 0 {
		return
	}
	data, a := w.exportOf(c, pick(w, w.ids))
	if data == nil {
		return
	}
	digest := a.Terms.Digest()
	p := must(proof.Verify(ctx, data))
	w.t.Logf("%v exports %s %.4s as %s", c, p.ID, digest, p.EffectiveState)
	if (p.EffectiveState == proof.Agreed) != (a.EffectiveState == inbox.AgreementAgreed) {
		w.t.Fatalf("%v has %s as %s, and its export shows it as %s", c, p.ID, a.EffectiveState, p.EffectiveState)
	}
	if bytes.Contains(data, []byte("kind: notice")) && w.liar == nil {
		w.t.Fatalf("the export of %v holds a notice", c)
	}
	w.checkAudited(p, digest)
	for _, s := range p.Signers {
		signer := w.party(s.DID)
		// Until a theft is declared, nobody can tell the thief's signature from the owner's.
		if signer == w.liar || signer.thief != nil || p.CheckIdentity(ctx, must(signer.main.Identity(ctx))) != nil {
			continue
		}
		w.reached["a confirmed signer"] = true
		if !w.hasSigned(signer, digest) {
			w.t.Fatalf("an export by %v confirms %v as a signer of %s, which it never signed", c, signer, p.ID)
		}
	}
}

// audit verifies the honest parties' exports of one agreement together, once they are at
// rest. The auditor must find it in force if they all do, and not if none does.
func (w *world) audit() {
	if len(w.ids) == 0 {
		return
	}
	var exports [][]byte
	var digest string
	id, inForce := pick(w, w.ids), 0
	for _, p := range w.honest() {
		data, a := w.exportOf(p.main, id)
		if data == nil || digest != "" && digest != a.Terms.Digest() {
			continue
		}
		exports = append(exports, data)
		digest = a.Terms.Digest()
		if a.EffectiveState == inbox.AgreementAgreed {
			inForce++
		}
	}
	if len(exports) < 2 {
		return
	}
	p, err := proof.Verify(ctx, exports[0], exports[1:]...)
	if err != nil {
		w.t.Fatalf("the exports of %s do not verify together: %v", id, err)
	}
	w.checkAudited(p, digest)
	w.reached["exports verified together"] = true
	agreed := p.EffectiveState == proof.Agreed
	if agreed && inForce == 0 || !agreed && inForce == len(exports) {
		w.t.Fatalf("%d of %d exporters have %s in force, and their exports together show it as %s: %s",
			inForce, len(exports), id, p.EffectiveState, p.Issue)
	}
}
