package vectors

import "strings"

// The cases about agreements: their files, notices and states.

var pair, trio = terms("pair", a, b), terms("trio", a, b, c)

func agreementCases() []agreementCase {
	is := func(expect, name string, r record, unsigned ...string) agreementCase {
		c := agreementCase{Name: name, Expect: expect, Unsigned: unsigned, File: r.text()}
		if expect == "valid" {
			c.Digest = r.with(object{"signatures": nil}).digest()
		}
		return c
	}
	under := func(trust files, c agreementCase) agreementCase {
		c.Trust = trust
		return c
	}
	good := signed(pair, a, b)
	listing := func(list ...object) record { return good.with(object{"signatures": append([]object{}, list...)}) }
	byB := func(fields object) record { return listing(item(pair, a), item(pair, b).with(fields)) }
	twin := b.using(c)
	twins := roster(pin(twin)).and(files{"flyway/peers/b.test/did.json": document(twin)})
	return []agreementCase{
		is("valid", "two parties", good),
		is("valid", "items out of order", listing(item(pair, b), item(pair, a))),
		is("valid", "signedAt is not signed", byB(object{"signedAt": day(28)})),
		is("valid", "a term named signature", signed(pair.with(object{"signature": "In ink."}), a, b)),
		is("valid", "a partial list", signed(trio, a, b), c.did()),
		is("valid", "a stranger among three is unchecked", signed(terms("t", a, b, e), a, b, e), e.did()),
		under(follows(start.then(b2, b, nil, pair.digest())), is("valid", "an ended key that is vouched for", good)),
		is("format", "an empty list", listing()),
		is("format", "another state", good.with(object{"state": "proposed"})),
		is("format", "a term is missing", signed(pair.with(object{"purpose": nil}), a, b)),
		is("format", "one participant", signed(terms("t", a, a), a)),
		is("format", "a signer twice", signed(pair, a, b, b)),
		is("format", "a signer who is no participant", signed(pair, a, b, c)),
		is("format", "a further field in an item", byB(object{"note": "Under protest."})),
		is("format", "signedAt is no time", byB(object{"signedAt": "Monday"})),
		is("signature", "a term is changed", good.with(object{"purpose": "Flood."})),
		is("signature", "a term is added", good.with(object{"fee": 5})),
		is("signature", "a term named signature is added", good.with(object{"signature": "In ink."})),
		is("signature", "another domain", byB(object{"signature": b.block("proposal", pair)["signature"]})),
		is("signature", "another key under the right id", signed(pair, a, b.using(e))),
		is("signature", "another party's key", byB(item(pair, c).with(object{"participant": b.did()}))),
		is("signature", "a key id that was never trusted", byB(object{"verificationKeyId": b2.id()})),
		is("signature", "padding", byB(object{"signature": item(pair, b)["signature"].(string) + "=="})),
		under(twins, is("shared-key", "two of three share a key", signed(trio, a, twin, c))),
		is("unknown-signer", "a stranger between two", signed(terms("t", a, e), a, e)),
		is("unknown-signer", "a stranger among others", signed(terms("t", b, c, e), b, c, e)),
		under(follows(start.then(b2, b, nil)), is("stray", "an ended key that is not vouched for", good)),
	}
}

func noticeScenes() []scene {
	// The reader has either the proposal alone, or the complete file.
	list := func(name, want string, n record) scene {
		return holding(name, []record{propose(b, a, trio), n}, trio.is(want))
	}
	ending := func(name, want string, body object) scene {
		return holding(name, []record{signed(trio, a, b, c), notice(c, trio, body)}, trio.is(want))
	}
	forged := func(name, code string, n record) scene { return list(name, "incomplete", n).refusing(code, n) }
	all := object{"signatures": items(trio, a, b, c)}
	listing := func(last object) record {
		return notice(c, trio, object{"signatures": append(items(trio, a, b), last)})
	}
	good, exit := notice(c, trio, all), leave(b, c, 7, trio)
	exitWith := func(fields object) object {
		return enclosing(signal(b, c, 7, "exit", exit.object["body"].(object).with(fields), nil))
	}
	after := func(junk int) object { return object{"signals": append(make([]string, junk), exit.text())} }
	rotated, late := follows(start.then(b2, b, nil, trio.digest())), notice(b, trio, all)
	return []scene{
		list("a complete list", "agreed", good),
		list("a further field in an item is dropped", "agreed", listing(item(trio, c).with(object{"x": 1}))),
		list("dated before the recognition", "agreed", signal(c, a, 1, "notice", all.with(object{"termsDigest": trio.digest()}), nil)),
		holding("a stray notice is still read", []record{signed(trio, a), late}, trio.is("agreed")).under(rotated).refusing("bad-signature", late),
		ending("an ending between two others", "closed", enclosing(exit)),
		ending("an answer of exit whose subject is not on file", "closed",
			enclosing(answer(b, c, 7, propose(c, b, trio), closing(trio).with(object{"decision": "exit", "reason": "No."})))),
		ending("the 100th ending, beside a bad list", "closed", after(99).with(object{"signatures": "none"})),
		forged("signed whole, like other signals", "bad-signature", record{good.path, c.sign("notice", good.object)}),
		forged("signed over a digest in another domain", "bad-signature",
			good.with(object{"signature": c.block("exit", object{"digest": good.with(object{"signature": nil}).digest()})})),
		forged("changed after signing", "bad-signature", good.with(object{"sentAt": day(10)})),
		forged("from a stranger", "unrecognized-sender", notice(e, trio, all)),
		forged("addressed to another", "wrong-recipient", signal(c, b, 9, "notice", all.with(object{"termsDigest": trio.digest()}), nil)),
		list("a list that lacks a participant", "incomplete", notice(c, trio, object{"signatures": items(trio, a, c)})),
		list("a list with a signer twice", "incomplete", listing(item(trio, b))),
		list("a list with a forged signature", "incomplete", listing(item(trio, c.using(e)))),
		list("a list under another terms digest", "incomplete", notice(c, pair, all)),
		holding("a list for terms that are not on file", []record{good}, trio.is("absent")),
		ending("junk in every field", "agreed", object{"signatures": 1, "signals": []any{2, "{", exit.object}}),
		ending("a forged ending", "agreed", enclosing(leave(b.using(e), c, 7, trio))),
		ending("an ending by a peer who is no participant", "agreed", enclosing(leave(d, c, 7, trio))),
		ending("an ending that lists other terms", "agreed", exitWith(closing(pair))),
		ending("an ending that would close only by date", "agreed", enclosing(leavePeer(b, a, 7))),
		ending("an ending with an invalid body", "agreed", exitWith(object{"targetType": "planet"})),
		ending("an objection with closes", "agreed", enclosing(answer(b, c, 7, propose(c, b, trio), closing(trio).with(object{"decision": "object", "reason": "No."})))),
		ending("a shared objection", "agreed", enclosing(answer(c, b, 7, propose(b, c, trio), object{"decision": "object", "reason": "No.", "objectsTo": trio.digest()}))),
		ending("an ending over 16 KiB", "agreed", exitWith(object{"reason": strings.Repeat("x", 16<<10)})),
		ending("the 101st ending", "agreed", after(100)),
		ending("an ending under another terms digest", "agreed", enclosing(exit).with(object{"termsDigest": pair.digest()})),
		ending("a stray ending", "agreed", enclosing(exit)).under(rotated),
	}
}

func stateScenes() []scene {
	type all = []record
	second, rival := terms("second", a, b).amending(pair), terms("rival", a, b).amending(pair)
	third, wider, narrower := terms("third", a, b).amending(second), terms("wider", a, b, c).amending(pair), terms("narrower", a, b).amending(trio)
	misnamed := second.with(object{"amends": object{"id": "other", "digest": pair.digest()}})
	orphan := second.with(object{"amends": object{"id": "pair", "digest": trio.digest()}})
	twin, later, project := pair.with(object{"purpose": "Flood."}), pair.with(object{"createdAt": day(8)}), pair.with(object{"projectId": "drains"})
	pairFile, secondFile, trioFile := signed(pair, a, b), signed(second, a, b), signed(trio, a, b, c)
	offer, amend, offerTwin, toB, toC := propose(a, b, pair), propose(a, b, second), propose(b, a, twin), propose(a, b, trio), propose(a, c, trio)
	accepted, exit := accept(b, a, offer, pair), leave(b, a, 7, pair)
	leaveByID := func(date int) record {
		return signal(b, a, date, "exit", object{"targetType": "project", "target": "agreement:pair"}, nil)
	}
	no := func(decision string) record {
		return answer(b, a, 4, offer, object{"decision": decision, "reason": "No."})
	}
	// The reader had all of marks on file when b declared its first key stolen.
	theft := func(vouched []string, marks ...string) files {
		return follows(start.then(b2, b, theftOf(b), vouched...), marks...)
	}
	justPair, pairMark, secondMark, exitMark := []string{pair.digest()}, b.mark(pair.digest()), b.mark(second.digest()), b.mark(exit.digest())
	amended := accept(b, a, amend, second)
	without := func(t object, dropped any) object {
		return t.with(object{"amends": object{"id": "trio", "digest": trio.digest(), "without": dropped}})
	}
	rest, departure := without(terms("rest", a, c), []string{b.did()}), leave(b, a, 7, trio)
	restFile, goneOn := signed(rest, a, c), []state{trio.is("superseded"), rest.is("agreed")}
	swapped, notAList := without(terms("swapped", a, c, d), []string{b.did()}), without(terms("rest", a, c), b.did())
	trioMarks := []string{b.mark(trio.digest()), b.mark(departure.digest())}
	return []scene{
		holding("a proposal alone", all{offer}, pair.is("incomplete")),
		holding("a proposal and its accept", all{offer, accepted}, pair.is("agreed")),
		holding("three have signed, without a list", all{toB, toC, accept(b, a, toB, trio), accept(c, a, toC, trio)}, trio.is("incomplete")),
		holding("a conclusion", all{propose(b, a, trio, a, b, c)}, trio.is("agreed")),
		holding("an exit that lists the terms, dated before them", all{pairFile, leave(b, a, 2, pair)}, pair.is("closed")),
		holding("an exit by a peer who is no participant", all{pairFile, leave(c, a, 7, pair)}, pair.is("agreed")),
		holding("a withdrawal crosses the accept", all{offer, accepted, withdraw(a, b, offer)}, pair.is("closed")),
		holding("a withdrawal of another party's proposal", all{offer, accepted, withdraw(b, a, offer)}, pair.is("agreed")),
		holding("an accept after an answer of exit", all{offer, no("exit"), accepted}, pair.is("closed")),

		holding("rule 1: an amendment supersedes", all{pairFile, secondFile}, pair.is("superseded"), second.is("agreed")),
		holding("rule 1: an incomplete amendment does not", all{pairFile, amend}, pair.is("agreed"), second.is("incomplete")),
		holding("rule 1: a closed amendment still does", all{pairFile, secondFile, leave(b, a, 7, second)}, pair.is("superseded"), second.is("closed")),
		holding("rule 1: a withdrawn amendment still does", all{pairFile, amend, amended, withdraw(a, b, amend)}, pair.is("superseded"), second.is("closed")),
		holding("rule 1: an amendment that drops a party", all{trioFile, signed(narrower, a, b)}, trio.is("agreed"), narrower.is("disputed")),
		holding("rule 1: an amendment with the wrong id", all{pairFile, signed(misnamed, a, b)}, pair.is("agreed"), misnamed.is("disputed")),
		holding("rule 1: a vouched co-signature in a disowned accept", all{pairFile, amend, amended}, pair.is("superseded"), second.is("agreed")).
			under(theft([]string{pair.digest(), second.digest()}, b.mark(amended.digest()))).refusing("bad-signature", amended),

		holding("rule 2: an ending runs down two links", all{pairFile, secondFile, signed(third, a, b), exit},
			pair.is("superseded"), second.is("superseded"), third.is("closed")),
		holding("rule 2: not up the line", all{pairFile, amend, leave(b, a, 7, second)}, pair.is("agreed"), second.is("closed")),
		holding("rule 2: not without the parent on file", all{secondFile, exit}, second.is("agreed")),
		holding("rule 2: not past a link without its sender", all{trioFile, signed(narrower, a, b), leave(c, a, 7, trio)}, trio.is("closed"), narrower.is("agreed")),
		holding("rule 2: not if it lists nothing", all{offer, accepted, secondFile, withdraw(a, b, offer)}, pair.is("superseded"), second.is("agreed")),

		holding("rule 3: an objection ends no signature", all{offer, no("object"), accepted}, pair.is("agreed")),
		holding("rule 3: two amendments are rivals", all{pairFile, secondFile, signed(rival, a, b)}, pair.is("superseded"), second.is("disputed"), rival.is("disputed")),
		holding("rule 3: an exit settles rivals", all{pairFile, secondFile, signed(rival, a, b), leave(a, b, 7, rival)}, second.is("agreed"), rival.is("closed")),
		holding("rule 3: an incomplete rival is none", all{pairFile, secondFile, propose(a, b, rival)}, second.is("agreed"), rival.is("incomplete")),
		holding("rule 3: rivals under one id", all{pairFile, offerTwin, accept(a, b, offerTwin, twin)}, pair.is("disputed"), twin.is("disputed")),
		holding("rule 3: a rival that is not rooted gives way", all{pairFile, signed(orphan, a, b)}, pair.is("agreed"), orphan.is("disputed")),

		holding("rule 4: a notice completes an amendment", all{pairFile, propose(b, a, wider), notice(c, wider, object{"signatures": items(wider, a, b, c)})},
			pair.is("superseded"), wider.is("agreed")),
		holding("rule 4: an enclosed ending runs down the line", all{pairFile, signed(wider, a, b, c), notice(c, pair, enclosing(leave(b, c, 7, pair)))},
			pair.is("superseded"), wider.is("closed")),

		holding("without: it waits for the exit", all{trioFile, restFile}, trio.is("agreed"), rest.is("incomplete")),
		holding("without: the exit alone", all{trioFile, propose(c, a, rest), departure}, trio.is("closed"), rest.is("incomplete")),
		holding("without: both", all{trioFile, restFile, departure}, goneOn...),
		holding("without: an exit in a notice", all{trioFile, restFile, notice(c, trio, enclosing(leave(b, c, 7, trio)))}, goneOn...),
		holding("without: an exit from the agreement, by date", all{trioFile, restFile, signal(b, a, 7, "exit", object{"targetType": "project", "target": "agreement:trio"}, nil)},
			goneOn...),
		holding("without: an exit from the peer is no departure", all{trioFile, restFile, signal(b, a, 7, "exit", closing(trio).with(object{"targetType": "peer", "target": a.did()}), nil)},
			trio.is("closed"), rest.is("incomplete")),
		holding("without: the exit of one who stays", all{trioFile, restFile, leave(c, a, 7, trio)}, trio.is("closed"), rest.is("closed")),
		holding("without: the parent is not on file", all{restFile, departure}, rest.is("incomplete")),
		holding("without: it also adds a party", all{trioFile, signed(swapped, a, c, d), departure}, trio.is("closed")),
		holding("without: another shape is an ordinary term", all{trioFile, signed(notAList, a, c)}, trio.is("agreed"), notAList.is("agreed")),
		holding("without: a held departure", all{trioFile, restFile, departure}, goneOn...).
			under(follows(start.then(b2, b, nil), trioMarks...)).refusing("bad-signature", departure),
		holding("without: a disowned departure", all{trioFile, restFile, departure}, trio.is("disputed"), rest.is("disputed")).
			under(theft([]string{trio.digest()}, trioMarks[1])).refusing("bad-signature", departure),

		holding("by date: at the moment of the co-signature", all{offer, accepted, leavePeer(b, a, 5)}, pair.is("closed")),
		holding("by date: from the terms, before the co-signature", all{offer, accepted, leaveByID(4)}, pair.is("agreed")),
		holding("by date: from the peer, between the offer and its accept", all{offer, accepted, leavePeer(b, a, 4)}, pair.is("closed")),
		holding("by date: from the peer, before the offer", all{offer, accepted, leavePeer(b, a, 2)}, pair.is("agreed")),
		holding("by date: a listed signature, whatever its signedAt", all{pairFile, leavePeer(b, a, 4)}, pair.is("closed")),
		holding("by date: a listed signature, after the reader sent its own", all{pairFile, offer, leaveByID(7)}, pair.is("agreed")),
		holding("by date: a listed signature, and an exit that has closes", all{pairFile, signal(b, a, 7, "exit", object{"targetType": "peer", "target": a.did(), "closes": []string{}}, nil)},
			pair.is("agreed")),
		holding("by date: before createdAt", all{propose(b, a, later), signed(later, a, b), leavePeer(b, a, 7)}, later.is("agreed")),
		holding("by date: an exit from a project", all{signed(project, a, b), trioFile, signal(b, a, 7, "exit", object{"targetType": "project", "target": "drains"}, nil)},
			project.is("closed"), trio.is("agreed")),

		holding("keys: a held signature keeps its effect", all{pairFile}, pair.is("agreed")).under(follows(start.then(b2, b, nil), pairMark)),
		holding("keys: a disowned signature", all{pairFile}, pair.is("disputed")).under(theft(nil, pairMark)),
		holding("keys: a stray accept", all{offer, accepted}, pair.is("incomplete")).under(theft(nil)).refusing("bad-signature", accepted),
		holding("keys: an exit settles a disowned signature", all{pairFile, leave(b2, a, 22, pair)}, pair.is("closed")).under(theft(nil, pairMark)),
		holding("keys: a disowned amendment", all{pairFile, secondFile}, pair.is("disputed"), second.is("disputed")).under(theft(justPair, secondMark)),
		holding("keys: an honest amendment settles both", all{pairFile, secondFile, signed(third, a, b2)},
			pair.is("superseded"), second.is("superseded"), third.is("agreed")).under(theft(justPair, secondMark)),
		holding("keys: a disowned exit", all{pairFile, exit}, pair.is("disputed")).under(theft(justPair, exitMark)).refusing("bad-signature", exit),
		holding("keys: a stray exit", all{pairFile, exit}, pair.is("disputed")).under(theft(justPair)).refusing("bad-signature", exit),
		holding("keys: a disowned exit is inherited", all{pairFile, secondFile, exit}, second.is("disputed")).
			under(theft([]string{pair.digest(), second.digest()}, exitMark)).refusing("bad-signature", exit),
		holding("keys: the new key's signature settles that", all{pairFile, signed(second, a, b2), exit}, second.is("agreed")).
			under(theft(justPair, exitMark)).refusing("bad-signature", exit),
	}
}
