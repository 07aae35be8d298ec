package vectors

import (
	"fmt"
	"strings"
)

// The cases about keys: profiles, histories, vouch lists and standings.

func profileCases() []profileCase {
	profile := func(k key, fields object) object {
		return k.sign("profile", object{"schema": "flyway-profile-v0", "did": b.did(), "revision": 1, "takes": []string{"notice"}}.with(fields))
	}
	one := func(name, expect string, h history, p object) profileCase {
		c := profileCase{name, h.file(), []string{p.text()}, []string{expect}, ""}
		if expect == "counts" {
			c.Latest = p.digest()
		}
		return c
	}
	beats := func(name string, h history, winner, loser object) profileCase {
		return profileCase{name, h.file(), []string{winner.text(), loser.text()}, []string{"counts", "counts"}, winner.digest()}
	}
	old, good := profile(b, object{"revision": 9}), profile(b2, nil)
	plain, carrying := start.then(b2, b, nil), start.then(b2, b, object{"profile": old.digest()})
	// A tie must also catch a reader that compares digests as text.
	high, low := good, good
	for n := 0; high.digest() >= low.digest() || sorted(high.digest(), low.digest())[1] != high.digest(); n++ {
		high = profile(b2, object{"n": n})
	}
	return []profileCase{
		one("by the current key", "counts", plain, good),
		one("unknown fields and kinds", "counts", plain, profile(b2, object{"name": "B", "takes": []string{"poll"}})),
		one("the last revision", "counts", plain, profile(b2, object{"revision": 1<<31 - 1})),
		one("carried over", "counts", carrying, old),
		one("carried over, and then an entry that keeps the key", "counts", carrying.then(b2, b2, commitTo(recovery)), old),
		beats("the higher revision", plain, profile(b2, object{"revision": 10}), profile(b2, object{"revision": 9})),
		beats("a tie goes to the higher digest, as bytes", plain, high, low),
		beats("the current key beats a higher revision that is carried over", carrying, good, old),
		one("another schema", "malformed", plain, profile(b2, object{"schema": "flyway-profile-v1"})),
		one("no DID", "malformed", plain, profile(b2, object{"did": nil})),
		one("revision 0", "malformed", plain, profile(b2, object{"revision": 0})),
		one("revision 2^31", "malformed", plain, profile(b2, object{"revision": int64(1) << 31})),
		one("a fractional revision", "malformed", plain, profile(b2, object{"revision": 1.5})),
		one("a revision as text", "malformed", plain, profile(b2, object{"revision": "1"})),
		one("takes is no list", "malformed", plain, profile(b2, object{"takes": "notice"})),
		one("takes holds a number", "malformed", plain, profile(b2, object{"takes": []int{1}})),
		one("over 16 KiB", "malformed", plain, profile(b2, object{"pad": strings.Repeat("x", 16<<10)})),
		one("unsigned", "does-not-count", plain, good.with(object{"signature": nil})),
		one("changed after signing", "does-not-count", plain, good.with(object{"revision": 2})),
		one("another domain", "does-not-count", plain, b2.sign("entity-statement", good)),
		one("another key under the right id", "does-not-count", plain, profile(b2.using(e), nil)),
		one("another identity's", "does-not-count", plain, profile(b2, object{"did": c.did()})),
		one("by an ended key", "does-not-count", plain, old),
		one("by an ended key, when another is carried over", "does-not-count", carrying, profile(b, object{"revision": 10})),
		one("carried over only by an earlier change", "does-not-count", carrying.then(b3, b2, nil), old),
		one("named by an entry that keeps the key", "does-not-count", plain.then(b2, b2, object{"reason": "vouch", "profile": old.digest()}), old),
	}
}

func historyCases() []historyCase {
	// Each fault is in the last entry.
	is := func(expect, name string, h history) historyCase {
		c := historyCase{Name: name, Expect: expect, File: h.file()}
		if expect != "valid" {
			c.Entry = len(h.entries)
			return c
		}
		for _, entry := range h.entries {
			c.Digests = append(c.Digests, entry.digest())
		}
		return c
	}
	one, committed, other := start.then(b2, b, nil), start.then(b, b, commitTo(recovery)), recovery.using(e)
	resigned := func(fields object) history { return one.withHead(b2.sign("key-entry", one.head().with(fields))) }
	bare := one.head().with(object{"signature": nil, "endorsement": nil})
	digests := sorted(hash([]byte("x")), hash([]byte("y")))
	vouching := func(parts ...object) history { return start.then(b2, b, object{"vouches": parts}) }
	sized := func(first, count int) object { return part{digests[0], digests[first], count}.tree() }
	return []historyCase{
		is("valid", "no entries", start),
		is("valid", "two rotations", one.then(b3, b2, nil, digests...)),
		is("valid", "a loss, without an endorsement", start.then(b2, nobody, object{"reason": "lost"})),
		is("valid", "the recovery key declares an earlier theft", committed.then(b2, b, nil).then(b3, recovery, theftOf(b))),
		is("valid", "the recovery key replaces itself", committed.then(b, recovery, commitTo(other))),
		is("valid", "unknown or ignored values", start.then(b2, b, object{"reason": "merger", "x": 1, "profile": "?", "voidsLists": "yes"})),
		is("valid", "a list of two parts", vouching(sized(0, 20000), sized(1, 1))),
		{Name: "another schema", Expect: "file", File: strings.Replace(one.file(), "history-v0", "history-v1", 1)},
		{Name: "a repeated JSON key", Expect: "file", File: `{"entries":[],` + one.file()[1:]},
		is("fields", "the sequence starts at 0", start.then(b2, b, object{"sequence": 0})),
		is("fields", "the sequence skips", one.then(b3, b2, object{"sequence": 3})),
		is("fields", "an entry is repeated", history{entries: []object{one.head(), one.head()}}),
		is("fields", "another DID", one.then(b3, b2, object{"did": c.did()})),
		is("fields", "no previousKey", start.then(b2, b, object{"previousKey": nil})),
		is("fields", "entry 1 has previous", start.then(b2, b, object{"previous": digests[0]})),
		is("fields", "no previous", one.then(b3, b2, object{"previous": nil})),
		is("fields", "previous leaves out the signature", one.then(b3, b2, object{"previous": one.head().with(object{"signature": nil}).digest()})),
		is("fields", "no date", start.then(b2, b, object{"createdAt": nil})),
		is("fields", "stolen, without stolenSince", start.then(b2, b, object{"reason": "stolen"})),
		is("fields", "stolenSince names no earlier key", start.then(b2, b, theftOf(b4))),
		is("fields", "a commitment of zeros", start.then(b, b, object{"recoveryCommitment": encode(make([]byte, 32))})),
		is("fields", "an empty part", vouching(sized(0, 0))),
		is("fields", "a part of 20,001", vouching(sized(0, 20001))),
		is("fields", "parts out of order", vouching(sized(1, 20000), sized(0, 1))),
		is("fields", "a part after one that is not full", vouching(sized(0, 19999), sized(1, 1))),
		is("signature", "unsigned", one.withHead(one.head().with(object{"signature": nil}))),
		is("signature", "signed by the old key", one.withHead(b.sign("key-entry", one.head()))),
		is("signature", "signed in the endorsement's domain", one.withHead(b2.sign("key-endorsement", one.head()))),
		is("signature", "the endorsement is stripped", one.withHead(one.head().with(object{"endorsement": nil}))),
		is("signature", "the signature leaves out the endorsement", one.withHead(one.head().with(object{"signature": b2.block("key-entry", bare)}))),
		is("key", "an ended key returns", one.then(b, b2, nil)),
		is("key", "an ended key returns under a new id", one.then(b3.using(b), b2, nil)),
		is("key", "an ended id returns with a new key", one.then(b.using(b3), b2, nil)),
		is("key", "the current key takes a new id", one.then(b3.using(b2), b2, nil)),
		is("key", "the recovery key becomes the working key", committed.then(b2.using(recovery), b, nil)),
		is("endorsement", "endorsed by the new key", start.then(b2, b2, nil)),
		is("endorsement", "endorsed by an ended key", one.then(b3, b, nil)),
		is("endorsement", "endorsed in the entry's domain", resigned(object{"endorsement": b.block("key-entry", bare)})),
		is("endorsement", "changed after the endorsement", resigned(object{"reason": "lost"})),
		is("endorsement", "a recovery key without a commitment", start.then(b2, recovery, nil)),
		is("endorsement", "a recovery key that the same entry commits to", start.then(b2, recovery, commitTo(recovery))),
		is("endorsement", "another recovery key", committed.then(b2, other, nil)),
		is("endorsement", "recoveryKey without an endorsement", committed.then(b2, nobody, object{"recoveryKey": recovery.jwk()})),
		is("recovery", "the working key changes the commitment", committed.then(b, b, commitTo(other))),
		is("recovery", "a loss changes the commitment", committed.then(b2, nobody, commitTo(other).with(object{"reason": "lost"}))),
		is("theft", "a theft keeps the key", start.then(b, b, theftOf(b))),
		is("theft", "a working key names an earlier key", one.then(b3, b2, theftOf(b))),
	}
}

func listCases() []listCase {
	// As bytes these rise, and as text they fall.
	x, y, z := "a"+hash([]byte("x"))[1:], "0"+hash([]byte("y"))[1:], "-"+hash([]byte("z"))[1:]
	p, text := partOf(x, y, z)
	described := func(name, expect string, digests ...string) listCase {
		p, text := partOf(digests...)
		return listCase{name, expect, p, text}
	}
	return []listCase{
		{"as written", "valid", p, text},
		{"a byte order mark, CRLF, spaces and blank lines", "valid", p, "\ufeff" + strings.ReplaceAll(text, "\n", " \r\n\r\n")},
		{"no last line feed", "valid", p, strings.TrimSpace(text)},
		{"padding", "line", p, strings.ReplaceAll(text, "\n", "=\n")},
		{"the standard alphabet", "line", p, strings.ReplaceAll(text, "-", "+")},
		{"spare bits that are set", "line", p, x[:42] + string(x[42]+1) + text[43:]},
		{"a short digest", "line", p, text[1:]},
		{"a comment", "line", p, "# list\n" + text},
		described("sorted as text", "order", z, y, x),
		described("a repeat", "order", x, y, y),
		{"empty", "mismatch", p, ""},
		{"a digest is missing", "mismatch", p, x + "\n" + z + "\n"},
		{"a digest is replaced", "mismatch", p, strings.Replace(text, y, "1"+y[1:], 1)},
		{"the hash is of the text", "mismatch", part{hash([]byte(text)), x, 3}, text},
		{"another first", "mismatch", part{p.Digest, y, 3}, text},
		{"another count", "mismatch", part{p.Digest, x, 2}, text},
	}
}

func standingScenes() []scene {
	tension := func(k key, date int) record {
		return signal(k, a, date, "tension", object{"conditions": "Rain.", "effect": "Mud."}, nil)
	}
	x, y, z, x2, y2, x3 := tension(b, 4), tension(b, 5), tension(b, 6), tension(b2, 4), tension(b2, 5), tension(b3, 4)
	mx, my, mx2 := b.mark(x.digest()), b.mark(y.digest()), b2.mark(x2.digest())
	is := func(name string, trust files, standings string, records ...record) scene {
		s := scene{Name: name, Trust: trust, Records: onFile(records...), Standings: map[string]string{}}
		for i, standing := range strings.Fields(standings) {
			s.Standings[records[i].path] = standing
		}
		return s
	}
	rotated, stolen, vouch := start.then(b2, b, nil, x.digest()), start.then(b2, b, theftOf(b), x.digest()), object{"reason": "vouch"}
	committed := start.then(b, b, commitTo(recovery))
	thiefs, owners := committed.then(b2, b, nil, y.digest()), committed.then(b3, recovery, nil, x.digest())
	// moves has the reader leave one history for another.
	moves := func(from, to history, former object, marks ...string) files {
		next := to.pin().with(object{"formerHistories": []object{former.with(object{"keyHistory": from.head().digest()})}})
		return roster(next).and(from.copies()).and(to.copies()).and(archive(from.pin(), object{"next": next}, marks...))
	}
	withdrawal := a.sign("unrecognition", object{"peer": b.did(), "priorRecognizedAt": day(2), "unrecognizedAt": day(21)})
	withdrawn := roster().and(files{fmt.Sprintf("flyway/unrecognized/did_web_%s.yaml", b.folder()): withdrawal.text()})
	exit, laterExit, afresh := leavePeer(b, a, 4), leavePeer(b, a, 5), history{key: b4, parts: files{}}
	return []scene{
		is("one key", nil, "current none none", x, x2, tension(e, 4)),
		is("a rotation", follows(rotated, my), "vouched held stray current", x, y, z, x2),
		is("a later entry vouches", follows(rotated.then(b2, b2, vouch, y.digest()), my), "vouched vouched", x, y),
		is("a list from before the key ended", follows(start.then(b2, b, nil, x2.digest()).then(b3, b2, nil)), "stray", x2),
		is("a mark names its key", follows(rotated, b2.mark(y.digest())), "stray", y),
		is("a theft", follows(stolen, mx, my), "vouched disowned stray current", x, y, z, x2),
		is("a theft audits earlier keys", follows(rotated.then(b3, b2, theftOf(b2)), my, mx2), "vouched disowned disowned", x, y, x2),
		is("a theft spares later keys", follows(stolen.then(b3, b2, nil), mx2), "held", x2),
		is("a theft voids the stolen key's lists", follows(rotated.then(b2, b2, vouch, y.digest()).then(b3, b2, theftOf(b2)), my), "vouched disowned", x, y),
		is("voidsLists", follows(rotated.then(b3, b2, theftOf(b2).with(object{"voidsLists": true}), y.digest()), mx), "disowned vouched", x, y),
		is("voidsLists without a theft", follows(rotated.then(b3, b2, object{"voidsLists": true})), "vouched", x),
		is("a displaced history", moves(thiefs, owners, object{"stolenFrom": 1}, my, mx2), "vouched disowned disowned stray current", x, y, x2, y2, x3),
		is("a fork that was forced", moves(thiefs, committed.then(b3, b, nil), object{}, my, mx2), "held held stray", y, x2, y2),
		is("a theft that only a former history declares", moves(stolen, start.then(b4, nobody, object{"reason": "lost"}), object{}, mx, my), "held disowned", x, y),
		is("a theft audits keys outside the history", follows(afresh.then(b3, b4, theftOf(b4), x.digest()), my), "vouched disowned", x, y),
		is("a withdrawal", withdrawn.and(rotated.copies()).and(archive(rotated.pin(), object{"withdrawal": withdrawal.digest()}, mx2)), "held stray stray", x2, y2, x),
		is("an entry that an archive ended", follows(stolen, my).and(roster(pin(b))), "disowned stray current", y, z, x2),
		is("an entry that an archive ended, for an unrelated key", follows(history{key: b2}, my).and(roster(pin(b))), "held stray current", y, z, x2),
		is("an archive of the first release", roster(rotated.pin()).and(rotated.copies()).and(archive(pin(b), object{"held": nil, "exits": []string{exit.digest()}})),
			"held stray stray", exit, laterExit, y),
	}
}
