package vectors

import (
	"slices"
	"strings"
)

// The cases about what b binds itself to under a rule: signals, agreement files and exports.

// resigned returns a signal other than a notice with further fields in its body, under the same id.
func (r record) resigned(from key, fields object) record {
	changed := r.object.with(object{"body": r.object["body"].(object).with(fields)})
	return record{r.path, from.sign(changed["kind"].(string), changed)}
}

func coSigning(t object) claim { return claim{"cosign", b2.id(), t.digest()} }

var directive = object{"type": "directive", "title": "Dig", "body": "Dig a ditch.", "stage": "final"}

// copiesTo returns the field that lists a body's copies. People approve its digest.
func copiesTo(body object, recipients ...key) object {
	var copies []string
	for _, to := range recipients {
		copies = append(copies, object{"to": to.did(), "body": body}.digest())
	}
	slices.Sort(copies)
	return object{"copies": copies}
}

// direct has b send the reader a body, with approvals of some copies.
func direct(body, copies object, people ...sshKey) record {
	approvals := claim{"propose", b2.id(), copies.digest()}.by(people...)
	return signal(b2, a, 4, "proposal", body.with(copies).with(withApprovals(approvals)), nil)
}

func copyCases() []copyCase {
	listed := func(name string, body, copies object) copyCase {
		return copyCase{name, copies.digest(), direct(body, copies, ann, bob).text()}
	}
	unlisted := func(name string, body, copies object) copyCase {
		return copyCase{name, "", direct(body, copies, ann, bob).text()}
	}
	project := directive.with(object{"type": "project", "deadline": day(28), "x": 1})
	one, three := copiesTo(directive, a), copiesTo(directive, a, c, d)
	reversed := slices.Clone(three["copies"].([]string))
	slices.Reverse(reversed)
	return []copyCase{
		listed("one recipient", directive, one),
		listed("three recipients", directive, three),
		listed("a project with further fields", project, copiesTo(project, a)),
		listed("roundId is left out", directive.with(object{"roundId": "first"}), three),
		listed("a reader does not sort", directive, object{"copies": reversed}),
		unlisted("no copies", directive, object{}),
		unlisted("only others' copies", directive, copiesTo(directive, c, d)),
		unlisted("other text", directive.with(object{"body": "Dig a moat."}), one),
		unlisted("a further field", directive.with(object{"x": 1}), one),
	}
}

func approvalScenes() []scene {
	type all = []record
	passes := func(name string, records ...record) scene { return holding(name, records).under(follows(ruled)) }
	fails := func(name string, records ...record) scene {
		return passes(name, records...).refusing("unapproved", records[0])
	}
	gives := func(name string, want state, records ...record) scene {
		return holding(name, records, want).under(follows(ruled))
	}
	approved := func(r record, of claim, people ...sshKey) record {
		return r.resigned(b2, withApprovals(of.by(people...)))
	}
	offer, ours := propose(b2, a, pair), propose(a, b, pair)
	accepted := accept(b2, a, ours, pair)
	order := signal(a, b, 4, "proposal", directive, nil)
	early := signal(a, b, 4, "proposal", directive.with(object{"stage": "draft"}), nil)
	yes, accepting := answer(b2, a, 5, order, object{"decision": "accept"}), claim{"accept", b2.id(), order.digest()}
	one := copiesTo(directive, a)

	approvals := coSigning(trio).by(ann, bob)
	conclusion, round := propose(c, a, trio, a, b2, c), propose(c, a, trio)
	list := object{"signatures": items(trio, a, b2, c)}
	disguised := direct(directive.with(list).with(object{"agreement": trio}), object{})
	passedOn := func(from key, approvals []object) record { return notice(from, trio, withApprovals(approvals)) }

	old := propose(b, a, pair)
	vouched := follows(start.then(b2, b, setting(board), old.digest(), pair.digest()).approvedBy(ann, bob))
	ended := follows(ruled.then(b3, b2, setting(object{}), offer.digest(), pair.digest()).approvedBy(ann, bob))
	return []scene{
		passes("final terms", approved(offer, coSigning(pair), ann, bob)),
		fails("final terms, by the key alone", offer),
		fails("final terms, by too few", approved(offer, coSigning(pair), ann, dee)),
		fails("final terms, with approvals of others", approved(offer, coSigning(trio), ann, bob)),
		fails("final terms, with approvals for another key",
			approved(offer, claim{"cosign", b.id(), pair.digest()}, ann, bob)),
		fails("final terms, with malformed approvals", offer.resigned(b2, object{"approvals": "all"})),
		fails("final terms, whose approvals are only in the store", offer).
			under(follows(ruled).and(stored(coSigning(pair).by(ann, bob)))),
		gives("an accept of terms", pair.is("agreed"), ours, approved(accepted, coSigning(pair), bob, cy)),
		gives("an accept of terms, by the key alone",
			pair.is("incomplete"), ours, accepted).refusing("unapproved", accepted),
		passes("a directive", direct(directive, copiesTo(directive, a, c), ann, bob)),
		fails("a directive, by the key alone", direct(directive, one)),
		fails("a directive with no stage, by the key alone", direct(directive.with(object{"stage": nil}), object{})),
		fails("a directive that was approved for another peer", direct(directive, copiesTo(directive, c), ann, bob)),
		fails("a directive with other text", direct(directive.with(object{"body": "Dig a moat."}), one, ann, bob)),
		fails("a directive with signatures is no conclusion", direct(directive.with(list), object{})),
		passes("a directive with terms and signatures is no conclusion", disguised).refusing("invalid-body", disguised),
		passes("an accept of a directive", approved(yes, accepting, ann, cy), order),
		fails("an accept of a directive, by the key alone", yes, order),
		fails("an accept of a directive, under another act",
			approved(yes, claim{"cosign", b2.id(), order.digest()}, ann, cy), order),
		passes("what needs no approval", order, early,
			signal(b2, a, 4, "tension", object{"conditions": "Rain.", "effect": "Mud."}, nil),
			signal(b2, a, 4, "proposal", directive.with(object{"stage": "draft"}), nil),
			answer(b2, a, 5, early, object{"decision": "accept"}),
			answer(b2, a, 5, order, object{"decision": "object", "reason": "No."})),
		gives("an exit by the key alone",
			pair.is("closed"), ours, approved(accepted, coSigning(pair), ann, bob), leave(b2, a, 7, pair)),
		holding("a key from before the rule", all{old, signed(pair, a, b)}, pair.is("agreed")).under(vouched),
		fails("a key keeps its rule after it has ended", offer).under(ended),

		gives("a file, with approvals in a signal",
			pair.is("agreed"), signed(pair, a, b2), approved(offer, coSigning(pair), ann, bob)),
		gives("a file, without approvals", pair.is("absent"), signed(pair, a, b2)),
		gives("a conclusion", trio.is("agreed"), conclusion.resigned(c, withApprovals(approvals))),
		gives("a conclusion without approvals", trio.is("incomplete"), conclusion),
		gives("a conclusion by the key alone", trio.is("absent"), propose(b2, a, trio, a, b2, c)),
		gives("a conclusion, and the signer's notice", trio.is("agreed"), conclusion, passedOn(b2, approvals)),
		gives("a conclusion, and half in each of two notices", trio.is("agreed"),
			conclusion, passedOn(b2, approvals[:1]), passedOn(c, approvals[1:])),
		gives("a notice", trio.is("agreed"), round, notice(c, trio, list.with(withApprovals(approvals)))),
		gives("a notice with too few",
			trio.is("incomplete"), round, notice(c, trio, list.with(withApprovals(approvals[:1])))),
	}
}

func approvedFileCases() []agreementCase {
	is := func(expect, name string, trust files, t object, signer key) agreementCase {
		c := agreementCase{Name: name, Expect: expect, Trust: trust, File: signed(t, a, signer).text()}
		if expect == "valid" {
			c.Digest = t.digest()
		}
		return c
	}
	holds := func(approvals []object) files { return follows(ruled).and(stored(approvals)) }
	crlf := stored(coSigning(pair).by(ann, bob))
	for name, text := range crlf {
		crlf[name] = strings.ReplaceAll(text, "\n", "\r\n")
	}
	vouching := func(t object) files {
		return follows(start.then(b2, b, setting(board), t.digest()).approvedBy(ann, bob))
	}
	return []agreementCase{
		is("valid", "approvals in the store", holds(coSigning(pair).by(ann, bob)), pair, b2),
		is("valid", "approvals that were saved with CRLF", follows(ruled).and(crlf), pair, b2),
		is("valid", "a key from before the rule", vouching(pair), pair, b),
		is("unapproved", "no approvals", holds(nil), pair, b2),
		is("unapproved", "too few", holds(coSigning(pair).by(ann, dee)), pair, b2),
		is("unapproved", "approvals of other terms", holds(coSigning(trio).by(ann, bob)), pair, b2),
	}
}

// export returns the reader's export of the terms pair, which b has signed with one key of a history.
func export(h history, signer key, approvals []object) string {
	identity := func(h history) object {
		parts := object{}
		for _, text := range h.parts {
			p, _ := partOf(strings.Fields(text)...)
			parts[p.Digest] = text
		}
		o := object{
			"did": h.key.did(), "key": h.key.tree(), "statements": []string{h.statement().text()}, "vouchParts": parts,
			"withdrawn": false, "formerHistories": []object{}, "otherKeys": []object{}, "held": []string{},
		}
		if len(h.entries) > 0 {
			o["keyHistory"] = h.file()
		}
		return o
	}
	return a.sign("export", object{
		"schema": "flyway-export-v0", "exportedBy": a.did(), "exportedAt": day(25),
		"agreement":  object{"id": pair["id"], "digest": pair.digest()},
		"agreements": []string{signed(pair, a, signer).text()}, "signals": []string{},
		"identities": []object{identity(history{key: a}), identity(h)},
	}.with(withApprovals(approvals))).text()
}

func exportCases() []exportCase {
	type values = map[string]string
	approvals, names := coSigning(pair).by(bob, ann), []string{"ann", "bob"}
	fingerprint, bareKey := ruled.statement().digest(), encode(b2.public())
	rotated := ruled.then(b3, b2, nil, pair.digest()).approvedBy(bob, cy)
	madeUp := start.then(b2, b, setting(board), pair.digest())
	return []exportCase{
		{"approved",
			"valid", names, values{fingerprint: "confirmed", bareKey: "refused"}, export(ruled, b2, approvals)},
		{"approved under an earlier key", "valid", names, values{rotated.statement().digest(): "confirmed"},
			export(rotated, b2, approvals)},
		{"no approvals", "refused", nil, nil, export(ruled, b2, nil)},
		{"too few", "refused", nil, nil, export(ruled, b2, approvals[:1])},
		{"the history is left out", "valid", nil, values{fingerprint: "refused", bareKey: "byBareKey"},
			export(history{key: b2}, b2, nil)},
		{"a made-up past", "valid", nil, values{fingerprint: "refused"}, export(madeUp, b, nil)},
		{"signed after a loss",
			"not-valid", nil, values{lost.statement().digest(): "confirmed"}, export(lost, b3, nil)},
	}
}
