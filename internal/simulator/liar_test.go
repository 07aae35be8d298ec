package simulator

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// The liar writes its records by hand, so no rule of the library holds it back. It
// reads every letter that anyone sends.

type object = map[string]any

// canonical is RFC 8785 for the plain ASCII that the simulator writes.
func canonical(v object) []byte {
	var text bytes.Buffer
	e := json.NewEncoder(&text)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		panic(err)
	}
	return bytes.TrimSpace(text.Bytes())
}

func parseObject(data []byte) (v object) {
	if err := json.Unmarshal(data, &v); err != nil {
		panic(err)
	}
	return v
}

func (w *world) liarKey() sign.Key {
	if w.endedKey != nil {
		return *w.endedKey
	}
	return must(w.liar.main.Identity(ctx)).Key()
}

func (w *world) signAsLiar(domain string, v object) object {
	return w.signByHand(w.liar.main, w.liarKey(), domain, v)
}

// signSignal adds its signature to a signal.
func (w *world) signSignal(c *clone, key sign.Key, signal object) {
	kind, signed := fmt.Sprint(signal["kind"]), signal
	if kind == "notice" {
		signed = object{"digest": digestOf(canonical(signal))}
	}
	signal["signature"] = w.signByHand(c, key, kind, signed)
}

func (w *world) signByHand(c *clone, key sign.Key, domain string, v object) object {
	raw := must(w.signerOf(c, key).Sign(ctx, append([]byte("flyway-v1:"+domain+"\x00"), canonical(v)...)))
	return object{
		"verificationKeyId": key.ID, "algorithm": "EdDSA", "canonicalization": "flyway-jcs-v1",
		"domain": "flyway-v1:" + domain, "signature": base64.RawURLEncoding.EncodeToString(raw),
	}
}

// anyDate returns the present time, or one that is minutes or months off.
func (w *world) anyDate() string {
	off := pick(w, []time.Duration{0, 0, 0, -40 * 24 * time.Hour, -10 * time.Minute, 10 * time.Minute, 400 * 24 * time.Hour})
	return w.now.Add(off).Format("2006-01-02T15:04:05.000Z")
}

// sendAsLiar signs a signal and posts it. Most also go to the liar's outbox, so that its next
// key vouches for them.
func (w *world) sendAsLiar(to, kind string, body, refs object) {
	signal := object{
		"schema": "flyway-signal-v0", "id": fmt.Sprint("lie-", len(w.signatures)), "from": w.liar.String(), "to": to,
		"sentAt": w.anyDate(), "kind": kind, "body": body,
	}
	if refs != nil {
		signal["refs"] = refs
	}
	w.signSignal(w.liar.main, w.liarKey(), signal)
	l := letter{w.liar.did, must(flyway.ParseDID(to)), canonical(signal)}
	w.t.Logf("the liar tells %s: %v", to, w.read(l.data))
	w.posted = append(w.posted, l)
	if w.endedKey == nil && w.chance(5, 6) {
		name := fmt.Sprintf("flyway/outbox/%s/%s.yaml", l.to.Path(), signal["id"])
		testutil.Check(w.t, w.liar.main.opts.Store.Create(ctx, name, l.data))
	}
}

// sentProposals returns every final proposal that anyone has sent.
func (w *world) sentProposals() (all []letter) {
	for _, l := range w.sent {
		if w.read(l.data).Body.Agreement != nil {
			all = append(all, l)
		}
	}
	return all
}

// termsIn returns the terms of a final proposal, as JSON.
func termsIn(l letter) object {
	var signal struct{ Body struct{ Agreement object } }
	if err := json.Unmarshal(must(must(envelope.Parse(l.data)).MarshalJSON()), &signal); err != nil {
		panic(err)
	}
	return signal.Body.Agreement
}

// agreed returns the form of the terms that a co-signature covers.
func agreed(terms object) object {
	target := maps.Clone(terms)
	target["state"] = "agreed"
	return target
}

func (w *world) proposalOf(terms object) object {
	return w.coSignAsLiar(object{"type": "agreement", "title": "t", "body": "b", "agreement": terms}, terms)
}

// coSignAsLiar gives a body the liar's signature on some terms.
func (w *world) coSignAsLiar(body, terms object) object {
	body["agreementSignature"] = w.signAsLiar("agreement", agreed(terms))
	return w.approveForLiar(body, people.CoSign, digestOf(canonical(agreed(terms))))
}

// lie has the liar make one move, mostly about a recent proposal.
func (w *world) lie() {
	if w.liar == nil {
		return
	}
	proposals := w.sentProposals()
	if len(proposals) == 0 || w.chance(1, 4) {
		w.proposeAnything(proposals)
		return
	}
	move := pick(w, []func(letter){
		w.answerAnything, w.endAnything, w.endAnything, w.listAnything, w.listAnything, w.encloseAnything,
		w.moveAnywhere,
	})
	move(pickRecent(w, proposals))
}

// proposeAnything proposes new terms, or an amendment that may misname its parent or drop a party.
func (w *world) proposeAnything(earlier []letter) {
	var parties []string
	for _, id := range w.someParties(w.liar) {
		parties = append(parties, id.String())
	}
	terms := object{
		"id": w.someID(), "schemaVersion": "0.1.0", "createdAt": w.anyDate(),
		"driver": "d", "purpose": fmt.Sprint("Lie ", len(w.signatures)),
		"expectations": "e", "decisionRule": "s3-consent", "review": "r", "exit": "x",
		"state": "proposed", "projectId": project,
	}
	if len(earlier) > 0 && w.chance(3, 4) {
		parent := w.termsOf(w.read(pickRecent(w, earlier).data))
		other := w.termsOf(w.read(pick(w, earlier).data))
		right := object{"id": parent.ID, "digest": parent.digest}
		wrongDigest := object{"id": parent.ID, "digest": digestOf(nil)}
		wrongID := object{"id": other.ID, "digest": parent.digest}
		terms["amends"] = pick(w, []object{right, right, right, wrongDigest, wrongID})
		if w.chance(5, 6) {
			parties = append(slices.Clone(parent.Participants), w.liar.String())
		}
		if len(parent.Participants) > 2 && w.chance(1, 2) {
			// It drops one, and mostly says so rightly.
			dropped, other := pick(w, parent.Participants), pick(w, w.parties).String()
			right["without"] = pick(w, [][]string{{dropped}, {dropped}, {dropped}, {other}, {dropped, other}})
			parties = slices.DeleteFunc(parties, func(who string) bool { return who == dropped })
			parties = append(parties, w.liar.String())
		}
	}
	slices.Sort(parties)
	parties = slices.Compact(parties)
	if len(parties) < 2 {
		return
	}
	terms["participants"] = parties
	for _, to := range parties {
		if to != w.liar.String() {
			w.sendAsLiar(to, "proposal", w.proposalOf(terms), nil)
		}
	}
}

// answerAnything answers a proposal to the liar, whatever it has answered before.
func (w *world) answerAnything(l letter) {
	if l.to != w.liar.did {
		return
	}
	proposal := w.read(l.data)
	body := object{"decision": pick(w, []string{"accept", "accept", "object", "exit"}), "reason": "r"}
	if body["decision"] == "accept" {
		w.coSignAsLiar(body, termsIn(l))
	} else if w.chance(1, 2) {
		body["closes"] = []string{w.termsOf(proposal).digest}
		body["objectsTo"] = w.termsOf(proposal).digest
	}
	w.sendAsLiar(proposal.From, "respond", body, object{"proposalId": proposal.ID, "inReplyTo": proposal.ID})
}

// endAnything sends an exit about a proposal to any one honest party.
func (w *world) endAnything(l letter) {
	proposal, to := w.read(l.data), pick(w, w.honest()).String()
	about := w.termsOf(proposal)
	if about.Amends.Without != nil && w.chance(2, 3) {
		// It leaves the parent instead, which the amendment may be waiting for.
		about = &terms{ID: about.Amends.ID, digest: about.Amends.Digest}
	}
	body := pick(w, []object{
		{"targetType": "project", "target": "agreement:" + about.ID},
		{"targetType": "project", "target": "signal:" + proposal.ID},
		{"targetType": "project", "target": project},
		{"targetType": "peer", "target": to},
	})
	if w.chance(2, 3) {
		body["closes"] = []string{about.digest}
	}
	w.sendAsLiar(to, "exit", body, object{"inReplyTo": proposal.ID})
}

// listAnything shows one party the signatures that exist, or some, with any dates.
func (w *world) listAnything(l letter) {
	terms, tree := w.termsOf(w.read(l.data)), termsIn(l)
	blocks := map[string]block{}
	for _, each := range w.sent {
		r := w.read(each.data)
		if s := w.signatures[r.Body.AgreementSignature.Signature]; s != nil && s.digest == terms.digest && w.chance(19, 20) {
			blocks[r.From] = r.Body.AgreementSignature
		}
	}
	named := slices.Contains(terms.Participants, w.liar.String())
	if named {
		own := w.signAsLiar("agreement", agreed(tree))
		blocks[w.liar.String()] = block{Signature: fmt.Sprint(own["signature"]), KeyID: fmt.Sprint(own["verificationKeyId"])}
	}
	var list []object
	for _, who := range slices.Sorted(maps.Keys(blocks)) {
		list = append(list, object{
			"participant": who, "signedAt": w.anyDate(),
			"signature": blocks[who].Signature, "verificationKeyId": blocks[who].KeyID,
		})
	}
	to := pick(w, terms.Participants)
	switch roll := w.random.IntN(3); {
	case to == w.liar.String() || list == nil:
	case roll == 0 && named:
		body := w.proposalOf(tree)
		body["signatures"] = list
		w.passOnApprovals(body, terms.digest)
		w.sendAsLiar(to, "proposal", body, nil)
	case roll == 1:
		body := w.approveForLiar(object{"termsDigest": terms.digest, "signatures": list}, people.CoSign, terms.digest)
		w.passOnApprovals(body, terms.digest)
		w.sendAsLiar(to, "notice", body, nil)
	default:
		file := agreed(tree)
		file["signatures"] = list
		w.handFile(pick(w, w.party(must(flyway.ParseDID(to))).clones()), canonical(file))
	}
}

// handFile gives a clone an agreement's file, which it may refuse.
func (w *world) handFile(c *clone, data []byte) {
	w.t.Logf("%v is handed %v", c, w.read(data))
	c.changed = true
	if _, err := c.ReceiveAgreement(ctx, data); !errors.Is(err, agreement.ErrInvalid) {
		w.allowed(err)
	}
}

// encloseAnything puts any letters, and junk, in a notice.
func (w *world) encloseAnything(l letter) {
	enclosed := []string{"junk", string(pick(w, w.sent).data)}
	for _, each := range w.sent {
		if b := w.read(each.data).Body; (b.Closes != nil || b.Decision == "object") && w.chance(1, 2) {
			enclosed = append(enclosed, string(each.data))
		}
	}
	body := object{"termsDigest": w.termsOf(w.read(l.data)).digest, "signals": enclosed}
	w.sendAsLiar(pick(w, w.honest()).String(), "notice", body, nil)
}

// disownAsLiar has the liar disown one of its own signals.
func (w *world) disownAsLiar() {
	if w.liar == nil || w.liar.twin != nil || w.liar.recovery == nil {
		return
	}
	if valid := w.outbox(w.liar.main); len(valid) > 0 {
		id := pick(w, valid).ID()
		w.t.Logf("the liar disowns %s", id)
		w.changeKey(w.liar.main, flyway.RotateOptions{Stolen: true, Recovery: w.liar.recovery, Disown: []string{id}})
		w.everyoneFollows(w.liar)
	}
}
