package vectors

import (
	"slices"
	"strings"
)

// The cases about key histories with a rule, and about following one.

// approvedBy adds approvals of the last entry.
func (h history) approvedBy(keys ...sshKey) history {
	before := h.head()["previousKey"]
	if n := len(h.entries); n > 1 {
		before = h.entries[n-2]["key"]
	}
	content := h.head().with(object{"endorsement": nil, "signature": nil})
	of := claim{"entry", before.(object)["verificationKeyId"].(string), content.digest()}
	h.approvals = slices.Concat(h.approvals, of.by(keys...))
	return h
}

func (h history) withApprovals(all []object) history {
	h.approvals = all
	return h
}

// statement returns that of the last key, which names its rule.
func (h history) statement() object {
	for _, entry := range slices.Backward(h.entries) {
		if r, sets := entry["approvers"].(object); sets && len(r) > 0 {
			return h.key.sign("entity-statement", statement(h.key).with(object{"approvers": r.digest()}))
		} else if sets {
			break
		}
	}
	return statement(h.key)
}

// published returns the files of b's own repository.
func (h history) published() files {
	f := files{".well-known/did.json": document(h.key), "flyway/entity-statement.json": h.statement().text()}
	if len(h.entries) > 0 {
		f["flyway/key-history.json"] = h.file()
	}
	for name, text := range h.parts {
		f[strings.Replace(name, keyCopies, "flyway/key-history", 1)] = text
	}
	return f
}

func setting(r object) object { return object{"approvers": r} }

var (
	// ruled gives b's second key the rule board. guarded does too, after it commits to a recovery key.
	ruled   = start.then(b2, b, setting(board)).approvedBy(ann, bob)
	guarded = start.then(b, b, commitTo(recovery)).then(b2, recovery, setting(board)).approvedBy(ann, bob)
	// lost ends the rule without anyone's approval.
	lost = ruled.then(b3, nobody, setting(object{}).with(object{"reason": "lost"}))
)

// A continuation is a sound history, with its unapproved entries.
type continuation struct {
	name       string
	from, to   history
	unapproved []int
}

func continuations() []continuation {
	approved := func(name string, from, to history) continuation { return continuation{name, from, to, nil} }
	unapproved := func(name string, from, to history) continuation {
		return continuation{name, from, to, []int{len(to.entries)}}
	}
	rotated, changed := ruled.then(b3, b2, nil), ruled.then(b3, b2, setting(council))
	removed := ruled.then(b3, b2, setting(object{}))
	vouching := ruled.then(b2, b2, object{"reason": "vouch"}, pair.digest())
	offered := func(keyID string, entry object) history {
		of := claim{"entry", keyID, entry.digest()}
		return rotated.withApprovals(slices.Concat(ruled.approvals, of.by(ann, bob)))
	}
	content := rotated.head().with(object{"endorsement": nil, "signature": nil})
	return []continuation{
		approved("a rule is set", start, ruled),
		approved("a rotation", ruled, rotated.approvedBy(bob, cy)),
		approved("a vouch", ruled, vouching.approvedBy(ann, cy)),
		approved("a new rule, by the people of both", ruled, changed.approvedBy(ann, bob, dee)),
		approved("one approval counts under both rules", ruled, changed.approvedBy(ann, cy)),
		approved("the rule is removed, and the key rotates alone",
			ruled, removed.approvedBy(ann, bob).then(b4, b3, nil)),
		approved("the recovery key stands in for the people", guarded, guarded.then(b3, recovery, theftOf(b2))),
		approved("the recovery key and the new rule's people", guarded,
			guarded.then(b3, recovery, setting(council)).approvedBy(dee)),
		unapproved("a rule is set by too few", start, start.then(b2, b, setting(board)).approvedBy(ann)),
		unapproved("a rotation by the key alone", ruled, rotated),
		unapproved("a rotation by too few", ruled, rotated.approvedBy(ann, dee)),
		unapproved("a vouch by the key alone", ruled, vouching),
		unapproved("a recovery key by the key alone", ruled, ruled.then(b2, b2, commitTo(recovery))),
		unapproved("a theft declared by the key alone", ruled, ruled.then(b3, b2, theftOf(b2))),
		unapproved("the rule is removed by the key alone", ruled, removed),
		unapproved("the rule carries over", ruled, rotated.approvedBy(ann, bob).then(b4, b3, nil)),
		unapproved("a new rule, by its own people alone", ruled, changed.approvedBy(cy, dee)),
		unapproved("a new rule, without its own people", ruled, changed.approvedBy(ann, bob)),
		unapproved("the recovery key, without the new rule's people",
			guarded, guarded.then(b3, recovery, setting(council))),
		unapproved("approvals without an endorsement", ruled, ruled.then(b3, nobody, nil).approvedBy(ann, bob)),
		unapproved("approvals for the new key's id", ruled, offered(b3.id(), content)),
		unapproved("approvals of the entry with its signatures", ruled, offered(b2.id(), rotated.head())),
		unapproved("a loss", ruled, lost),
	}
}

func approvedHistoryCases() (all []historyCase) {
	for _, c := range continuations() {
		sound := historyCase{Name: c.name, Expect: "valid", Unapproved: c.unapproved, File: c.to.file()}
		for _, entry := range c.to.entries {
			sound.Digests = append(sound.Digests, entry.digest())
		}
		all = append(all, sound)
	}
	refused := func(stage, name string, h history) historyCase {
		return historyCase{Name: name, Expect: stage, Entry: len(h.entries), File: h.approvedBy(ann, bob, cy).file()}
	}
	return append(all,
		refused("fields", "an invalid rule", start.then(b2, b, setting(rule(2, ann)))),
		refused("rule", "a rule is set without a new key", start.then(b, b, setting(board))),
		refused("rule", "a rule is removed without a new key", ruled.then(b2, b2, setting(object{}))),
		refused("rule", "under a rule, a key id of another DID", ruled.then(keyOf("c", 3), b2, nil)),
		refused("rule", "under a rule, a key id that ends in no id", ruled.then(key{"b", "key.3", b3.seed}, b2, nil)),
	)
}

func followCases() (all []followCase) {
	for _, c := range continuations() {
		next := followCase{Name: c.name, Expect: "followed", Published: c.to.published()}
		if c.unapproved != nil {
			next.Expect = "needs-force"
		}
		if len(c.from.entries) > 0 {
			next.Trust = follows(c.from)
		}
		all = append(all, next)
	}
	first := func(expect, name string, published files, fingerprint string) followCase {
		return followCase{"a stranger: " + name, expect, fingerprint, roster(), published}
	}
	saying := func(s object) files { return ruled.published().and(files{"flyway/entity-statement.json": s.text()}) }
	hidden := ruled.published()
	delete(hidden, "flyway/key-history.json")
	alone, madeUp := ruled.then(b3, b2, nil), start.then(b2, b, setting(board), pair.digest())
	otherPeople := start.then(b2, b, setting(board)).approvedBy(bob, cy)
	return append(all,
		followCase{"other approvals make no fork", "followed", "", follows(ruled),
			otherPeople.then(b3, b2, nil).approvedBy(ann, bob).published()},
		followCase{"the same key with no history and no rule",
			"stale", "", follows(ruled), history{key: b2}.published()},
		followCase{"the same key under another rule", "needs-force", "", follows(ruled),
			start.then(b2, b, setting(council)).approvedBy(dee).published()},
		first("followed", "an approved history", ruled.published(), ""),
		first("followed", "its fingerprint", ruled.published(), ruled.statement().digest()),
		first("fingerprint", "its bare key", ruled.published(), encode(b2.public())),
		first("fingerprint", "the rule is hidden", history{key: b2}.published(), ruled.statement().digest()),
		first("identity", "the history is hidden", hidden, ""),
		first("identity", "the statement names no rule", saying(statement(b2)), ""),
		first("identity", "the statement names another rule",
			saying(start.then(b2, b, setting(council)).statement()), ""),
		first("needs-force", "a loss", lost.published(), ""),
		first("followed", "a loss, with the new fingerprint", lost.published(), lost.statement().digest()),
		first("needs-force", "a rotation by the key alone, with the new fingerprint",
			alone.published(), alone.statement().digest()),
		first("needs-force", "a made-up past, with the true fingerprint",
			madeUp.published(), ruled.statement().digest()),
	)
}
