package simulator

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// These are the lies of one who has a party's keys, but cannot always get its people to approve.

func (w *world) approvalBy(who *person, key int, s people.Statement) people.Approval {
	return people.Approval{Statement: s, Signature: string(must(notingApprover{w, who, who.keys[key]}.Approve(ctx, s.Bytes())))}
}

// tooFew returns approvals that fall short of a rule in some way. The one person who helps is
// always the same, so that several lies never add up to enough.
func (w *world) tooFew(r rule, s people.Statement) []people.Approval {
	helper := w.person(r[0])
	one := w.approvalBy(helper, 0, s)
	switch w.random.IntN(6) {
	case 0:
		return nil
	case 1:
		return []people.Approval{one}
	case 2:
		return []people.Approval{one, one, w.approvalBy(helper, 1, s)}
	case 3:
		// One is the party's own, whom this rule leaves out.
		all := []people.Approval{one}
		for _, who := range slices.Concat(w.liar.people, pick(w, w.honest()).people[:2]) {
			if !slices.Contains(r, who.name) {
				all = append(all, w.approvalBy(who, 0, s))
			}
		}
		return all
	}
	// These were given for another act, key or digest. Some are labelled as if for this one.
	other := pick(w, []people.Statement{
		{Act: people.End, KeyID: s.KeyID, Digest: s.Digest},
		{Act: s.Act, KeyID: w.liar.String() + "#key-0", Digest: s.Digest},
		{Act: s.Act, KeyID: s.KeyID, Digest: digestOf(nil)},
	})
	all := []people.Approval{one, w.approvalBy(w.person(r[1]), 0, other), w.approvalBy(w.person(r[2]), 0, other)}
	if w.chance(2, 3) {
		all[1].Statement, all[2].Statement = s, s
	}
	return all
}

// approveForLiar gives a body the approvals that the liar can get for it, which are enough half the time.
func (w *world) approveForLiar(body object, act people.Act, digest string) object {
	key := w.liarKey()
	r, s := w.rules[string(key.Public)], people.Statement{Act: act, KeyID: key.ID, Digest: digest}
	switch {
	case r == nil:
	case w.chance(1, 2):
		w.reached["a lie with too few approvals"] = true
		addApprovals(body, w.tooFew(r, s))
	default:
		addApprovals(body, []people.Approval{w.approvalBy(w.person(r[0]), 0, s), w.approvalBy(w.person(r[1]), 0, s)})
	}
	return body
}

func addApprovals(body object, all []people.Approval) {
	for _, a := range all {
		list, _ := body["approvals"].([]object)
		body["approvals"] = append(list, object{
			"act": a.Act, "verificationKeyId": a.KeyID, "digest": a.Digest, "signature": a.Signature,
		})
	}
}

// passOnApprovals gives a list most of the approvals of its terms that anyone has sent.
func (w *world) passOnApprovals(body object, digest string) {
	seen := map[string]bool{}
	for _, l := range w.sent {
		for _, a := range w.read(l.data).Body.Approvals {
			if given := w.approvals[a.Signature]; given.Digest == digest && !seen[a.Signature] && w.chance(5, 6) {
				addApprovals(body, []people.Approval{{Statement: given.Statement, Signature: a.Signature}})
			}
			seen[a.Signature] = true
		}
	}
}

// bypassPeople has a liar with a rule make one move with its keys alone.
func (w *world) bypassPeople() {
	if w.liar != nil && w.ruleOf(w.liar.main) != nil {
		pick(w, []func(){
			w.directAnything, w.acceptAnyDirective, w.forgeEntry, w.forgeEntry, w.forgeExport, w.signWithUnruledKey, w.lie,
		})()
		w.deliverAll()
	}
}

func (w *world) directAnything() {
	to := pick(w, w.honest())
	body := object{"type": "directive", "title": fmt.Sprint("Lie ", len(w.signatures)), "body": "b"}
	copies := []string{digestOf(canonical(object{"to": to.String(), "body": body}))}
	digest := digestOf(canonical(object{"copies": copies}))
	w.shown[directiveName(fmt.Sprint(body["title"]), to.did)] = digest
	body["copies"] = copies
	w.approveForLiar(body, people.Propose, digest)
	if w.chance(1, 4) {
		body["title"] = fmt.Sprint("Not ", body["title"]) // after people have approved
	}
	w.sendAsLiar(to.String(), "proposal", body, nil)
}

func (w *world) acceptAnyDirective() {
	w.promptly(func() { w.direct(pick(w, w.honest()).main) })
	w.collect()
	for _, l := range slices.Backward(w.sent) {
		if r := w.read(l.data); l.to == w.liar.did && r.Kind == "proposal" && r.Body.Agreement == nil {
			digest := must(envelope.Parse(l.data)).Digest()
			w.shown[acceptName(r.ID, l.from)] = digest
			body := w.approveForLiar(object{"decision": "accept"}, people.Accept, digest)
			w.sendAsLiar(r.From, "respond", body, object{"proposalId": r.ID, "inReplyTo": r.ID})
			return
		}
	}
}

// liarHistory returns the liar's key history, and the number of its last entry without a rule.
func (w *world) liarHistory() (h *keyring.History, unruled int) {
	h = must(keyring.Parse([]byte(w.tracked(w.liar.main)["flyway/key-history.json"])))
	for n, e := range h.Entries {
		if w.rules[string(e.Key.Public)] == nil {
			unruled = n
		}
	}
	return h, unruled
}

// signWithUnruledKey has the liar sign with its key from before the rule, once everyone knows of the rule.
func (w *world) signWithUnruledKey() {
	if slices.ContainsFunc(w.honest(), func(p *party) bool { return p.twin != nil || !w.recognizes(p.main, w.liar) }) {
		return
	}
	w.everyoneFollows(w.liar)
	w.collect()
	h, unruled := w.liarHistory()
	before := maps.Clone(w.signatures)
	w.t.Logf("the liar signs with its key from before the rule")
	w.endedKey = &h.Entries[unruled].Key
	if proposals := w.sentProposals(); len(proposals) == 0 || w.chance(1, 3) {
		w.proposeAnything(proposals)
	} else {
		pick(w, []func(letter){w.answerAnything, w.listAnything})(pickRecent(w, proposals))
	}
	w.endedKey = nil
	for _, l := range w.posted {
		if before[w.read(l.data).Signature.Signature] == nil && w.offer(w.party(l.to).main, l) {
			w.t.Fatalf("promise 5: the key from before a rule signed %v, and it was taken", w.read(l.data))
		}
	}
	w.reached["a lie with the key from before the rule"] = true
}

// forgeEntry has the liar publish a rotation, a vouch or another rule, and everyone look at that.
func (w *world) forgeEntry() {
	h, unruled := w.liarHistory()
	present, r := string(h.Head().Key.Public), w.ruleOf(w.liar.main)
	forks := w.chance(1, 5)
	if forks {
		h = h.UpTo(unruled)
	}
	ours := w.keys[string(h.Head().Key.Public)]
	change := keyring.Change{At: w.now, Reason: "rotation", Endorser: ours, Signer: w.newKey(), KeyID: w.liar.String() + "#lie"}
	switch roll := w.random.IntN(4); {
	case forks || roll == 0:
	case roll == 1:
		change.Reason, change.Signer, change.KeyID = "vouch", ours, h.Head().Key.ID
	case roll == 2:
		change.Rule = &people.Rule{}
	default:
		change.Rule = testutil.RuleOf(1, testutil.NewPerson("accomplice"))
	}
	statement := must(h.NeedsFor(change)).Statement
	change.Approvals = append(w.tooFew(r, statement), testutil.NewPerson("accomplice").Sign(statement))
	forged := w.publish(must(h.Append(ctx, change)), change.Signer)
	w.t.Logf("the liar publishes a %s after entry %d", change.Reason, len(h.Entries)-1)

	// A fork from before the rule is only suspect to those who know of the rule.
	readers := []*flyway.Murmuration{}
	for _, p := range w.honest() {
		if w.recognizes(p.main, w.liar) && (!forks || p.main.knows[present]) && !w.rotationWaits(p.main) {
			readers = append(readers, p.main.Murmuration)
			p.main.changed = true
		}
	}
	if !forks {
		opts := flyway.Options{Store: store.NewMemory(), Signer: testutil.Signer("newcomer"), Now: w.clockOf(w.liar)}
		must(flyway.Init(ctx, opts, flyway.Profile{DID: must(flyway.ParseDID("did:web:newcomer.test")), Name: "newcomer"}))
		readers = append(readers, must(flyway.Open(ctx, opts)))
	}
	for _, m := range readers {
		_, err := m.Recognize(ctx, forged, nil)
		if _, refused := errors.AsType[*peers.KeyChange](err); !refused {
			w.t.Fatalf("promise 5: %v does not refuse an entry that the liar's people did not approve: %v", m.DID(), err)
		}
		w.reached["a forged entry"] = true
	}
}

// publish returns the liar's identity as it would be with another history, whose last key is signer.
func (w *world) publish(h *keyring.History, signer sign.Signer) *peers.Identity {
	c := w.copyOf(w.liar.main)
	_, text := must(c.Identity(ctx)).Files()
	old, _ := must(codec.ParseJSON(text, 1<<20)).(jsonv.Object)
	head := h.Head()
	statement := keyring.WithRule(old.Without("signature").With("verificationKeyId", head.Key.ID), head.Rule)
	pending := keyring.Pending{
		Statement: must(keyring.Sign(ctx, signer, head.Key.ID, sign.EntityStatement, statement, "signature")),
	}
	w.write(c, map[string]string{
		"flyway/key-history.json":      string(must(h.File(pending))),
		"flyway/entity-statement.json": string(codec.JSON(pending.Statement)),
		".well-known/did.json":         w.documentFor(c, head.Key),
	})
	id := must(peers.ReadIdentity(ctx, c.opts.Store))
	if len(id.History()) != len(h.Entries) || !id.Key().Equal(head.Key) {
		w.t.Fatalf("the liar has failed to publish its history")
	}
	return id
}

// documentFor returns a clone's DID document with another key in place of its own.
func (w *world) documentFor(c *clone, key sign.Key) string {
	id := must(c.Identity(ctx))
	text, _ := id.Files()
	encode := base64.RawURLEncoding.EncodeToString
	return strings.NewReplacer(id.Key().ID+`"`, key.ID+`"`, encode(id.Key().Public), encode(key.Public)).Replace(string(text))
}

// forgeExport has the liar show an auditor an agreement's file with too few of its own approvals.
func (w *world) forgeExport() {
	c := w.liar.main
	for _, a := range w.agreements(c) {
		i := slices.IndexFunc(a.Signers, func(s inbox.Signer) bool { return s.DID == c.DID() && s.ApprovedBy != nil })
		if i < 0 || a.EffectiveState != inbox.AgreementAgreed {
			continue
		}
		data, shown := w.exportOf(c, a.ID)
		if data == nil || shown.Terms.Digest() != a.Terms.Digest() {
			continue
		}
		w.t.Logf("the liar exports %s with too few approvals", a.ID)
		key, export := a.Signers[i].Key, parseObject(data)
		var kept []object
		all, _ := export["approvals"].([]any)
		for _, item := range all {
			if each, _ := item.(object); each["verificationKeyId"] != key.ID {
				kept = append(kept, each)
			}
		}
		export["approvals"], export["signals"] = kept, []string{}
		s := people.Statement{Act: people.CoSign, KeyID: key.ID, Digest: a.Terms.Digest()}
		addApprovals(export, w.tooFew(w.rules[string(key.Public)], s))
		delete(export, "signature")
		export["signature"] = w.signAsLiar("export", export)
		if p, err := proof.Verify(ctx, canonical(export)); err == nil && p.Valid {
			w.t.Fatalf("promise 5: an auditor takes %s with the approvals %v", a.ID, export["approvals"])
		} else if err != nil && !strings.Contains(err.Error(), "approv") {
			w.t.Fatalf("an auditor refuses the liar's export for another cause than its approvals: %v", err)
		}
		w.reached["a forged export"] = true
		return
	}
}
