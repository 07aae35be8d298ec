package vectors

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The generator's reader: whom it trusts, and the signals and files that it holds.

func document(k key) string {
	method := object{"id": k.id(), "type": "JsonWebKey2020", "controller": k.did(), "publicKeyJwk": k.jwk()}
	return object{"@context": []string{"https://www.w3.org/ns/did/v1"}, "id": k.did(), "verificationMethod": []object{method}, "authentication": []string{k.id()}}.text()
}

func statement(k key) object {
	return k.sign("entity-statement", object{
		"did": k.did(), "sourceName": k.party, "mode": "interactive", "flywayProtocolVersion": "0.1.0", "createdAt": day(1), "verificationKeyId": k.id(),
	})
}

// pin returns the entry for a peer, unsigned.
func pin(k key) object {
	return object{
		"did": k.did(), "sourceName": k.party, "mode": "interactive", "peerVerificationKeyId": k.id(), "peerPublicKey": k.jwk(),
		"entityStatementFingerprint": statement(k).digest(), "recognizedAt": day(2), "recognizedBy": a.did(),
	}
}

// roster returns a peers.yaml with c, d and the given entries.
func roster(entries ...object) files {
	var signed []object
	for _, entry := range append(entries, pin(c), pin(d)) {
		signed = append(signed, a.sign("recognition", entry))
	}
	return files{"flyway/peers.yaml": object{"schema": "flyway-peers-v0", "peers": signed}.text()}
}

func (f files) and(more files) files {
	f = maps.Clone(f)
	maps.Copy(f, more)
	return f
}

func reader() readerFile {
	all := roster(pin(b)).and(files{".well-known/did.json": document(a), "flyway/entity-statement.json": statement(a).text()})
	for _, k := range []key{b, c, d} {
		all["flyway/peers/"+k.folder()+"/did.json"] = document(k)
	}
	return readerFile{a.did(), all}
}

func (h history) pin() object {
	if len(h.entries) == 0 {
		return pin(h.key)
	}
	return pin(h.key).with(object{"keyHistory": h.head().digest(), "entityStatementFingerprint": h.statement().digest()})
}

func (h history) copies() files {
	if len(h.entries) == 0 {
		return files{}
	}
	name := fmt.Sprintf("%s/%x.json", keyCopies, decode(h.head().digest()))
	return h.parts.and(files{name: history{entries: h.entries}.file()}).and(stored(h.approvals))
}

// archive ends the reader's entry for b.
func archive(entry, fields object, marks ...string) files {
	f := files{}
	text := a.sign("archive", object{
		"schema": "flyway-archive-v0", "archivedAt": day(21), "entry": a.sign("recognition", entry), "exits": []string{}, "held": f.list("flyway/archive/held", marks),
	}.with(fields)).text()
	f[fmt.Sprintf("flyway/archive/peers/b.test/@000001-%x.yaml", decode(hash([]byte(text)))[:16])] = text
	return f
}

// follows has the reader go from b's first key to a history, with these marks on file.
func follows(h history, marks ...string) files {
	return roster(h.pin()).and(h.copies()).and(archive(pin(b), object{"next": h.pin()}, marks...))
}

// A record is a signal or an agreement file.
type record struct {
	path string
	object
}

func onFile(records ...record) files {
	f := files{}
	for _, r := range records {
		f[r.path] = r.text()
	}
	return f
}

func signal(from, to key, date int, kind string, body, refs object) record {
	o := object{"schema": "flyway-signal-v0", "from": from.did(), "to": to.did(), "sentAt": day(date), "kind": kind, "body": body}
	if refs != nil {
		o["refs"] = refs
	}
	id := fmt.Sprintf("%s-%s-%x", kind, from.seed, decode(o.digest())[:3])
	o["id"] = id
	path := "flyway/inbox/" + from.folder()
	if from == a {
		path = "flyway/outbox/" + to.folder()
	}
	signed := o
	if kind == "notice" {
		signed = object{"digest": o.digest()}
	}
	return record{path + "/" + id + ".yaml", o.with(object{"signature": from.block(kind, signed)})}
}

func (r record) with(fields object) record { return record{r.path, r.object.with(fields)} }
func (r record) id() string                { return fmt.Sprint(r.object["id"]) }

// terms returns a target, which is dated on day 3.
func terms(id string, parties ...key) object {
	var participants []string
	var expectations []object
	for _, k := range parties {
		participants, expectations = append(participants, k.did()), append(expectations, object{"participant": k.did(), "description": "Help."})
	}
	return object{
		"id": id, "schemaVersion": "0.1.0", "createdAt": day(3), "participants": participants, "driver": object{"conditions": "Rain.", "effect": "Mud."},
		"purpose": "Drain.", "expectations": expectations, "decisionRule": "s3-consent", "review": object{"cadence": "yearly"},
		"exit": object{"notice": "None."}, "state": "agreed",
	}
}

func (o object) amending(parent object) object {
	return o.with(object{"amends": object{"id": parent["id"], "digest": parent.digest()}})
}

func (o object) is(name string) state { return state{fmt.Sprint(o["id"]), o.digest(), name} }

func item(t object, k key) object {
	return object{"participant": k.did(), "signedAt": day(5), "signature": k.block("agreement", t)["signature"], "verificationKeyId": k.id()}
}

func items(t object, signers ...key) (list []object) {
	for _, k := range slices.SortedStableFunc(slices.Values(signers), func(x, y key) int { return strings.Compare(x.party, y.party) }) {
		list = append(list, item(t, k))
	}
	return list
}

func signed(t object, signers ...key) record {
	return record{fmt.Sprintf("flyway/agreements/%s.yaml", t["id"]), t.with(object{"signatures": items(t, signers...)})}
}

// propose sends final terms on day 4. With signers, it is their conclusion.
func propose(from, to key, t object, signers ...key) record {
	body := object{"type": "agreement", "title": "Drain", "body": "Sign.", "stage": "final", "agreement": t, "agreementSignature": from.block("agreement", t)}
	if len(signers) > 0 {
		body["signatures"] = items(t, signers...)
	}
	return signal(from, to, 4, "proposal", body, nil)
}

func answer(from, to key, date int, proposal record, body object) record {
	return signal(from, to, date, "respond", body, object{"proposalId": proposal.id(), "inReplyTo": proposal.id(), "subjectDigest": proposal.digest()})
}

// accept co-signs on day 5.
func accept(from, to key, proposal record, t object) record {
	return answer(from, to, 5, proposal, object{"decision": "accept", "agreementSignature": from.block("agreement", t)})
}

func closing(t object) object { return object{"closes": []string{t.digest()}} }

// leave is an exit from one agreement that lists it.
func leave(from, to key, date int, t object) record {
	return signal(from, to, date, "exit", closing(t).with(object{"targetType": "project", "target": fmt.Sprint("agreement:", t["id"])}), nil)
}

// leavePeer lists nothing, as from older software.
func leavePeer(from, to key, date int) record {
	return signal(from, to, date, "exit", object{"targetType": "peer", "target": to.did()}, nil)
}

func withdraw(from, to key, r record) record {
	return signal(from, to, 6, "exit", object{"targetType": "project", "target": "signal:" + r.id()}, object{"inReplyTo": r.id(), "subjectDigest": r.digest()})
}

func notice(from key, t, body object) record {
	return signal(from, a, 9, "notice", object{"termsDigest": t.digest()}.with(body), nil)
}

func enclosing(r record) object { return object{"signals": []string{r.text()}} }

func holding(name string, records []record, states ...state) scene {
	return scene{Name: name, Records: onFile(records...), States: states}
}

func (s scene) under(trust files) scene {
	s.Trust = trust
	return s
}

func (s scene) refusing(code string, records ...record) scene {
	s.Refused = map[string]string{}
	for _, r := range records {
		s.Refused[r.path] = code
	}
	return s
}
