package vectors

import (
	"fmt"
	"slices"
	"strings"
)

// The cases about where a peer is found: directories, and notices of a move.

func directory(entries ...object) string {
	return object{"schemaVersion": "0.1.0", "entries": append([]object{}, entries...)}.text()
}

// listing returns the entry that is written for a statement.
func listing(statement object) object {
	return object{
		"did": statement["did"], "sourceName": statement["sourceName"], "fingerprint": statement.digest(),
		"statementSignature": statement["signature"].(object)["signature"],
	}
}

func directoryCases() []directoryCase {
	// covered has what the fingerprint takes from each entry that can be read.
	valid := func(name, file string, covered ...object) directoryCase {
		c := directoryCase{Name: name, Expect: "valid", File: file}
		var digests []string
		for _, entry := range covered {
			c.DIDs, digests = append(c.DIDs, entry["did"].(string)), append(digests, entry.digest())
		}
		slices.Sort(digests)
		c.Fingerprint = hash([]byte("flyway-v1:directory\x00" + strings.Join(slices.Compact(digests), "")))
		return c
	}
	plain := func(name string, entries ...object) directoryCase {
		return valid(name, directory(entries...), entries...)
	}
	short := object{"did": c.did(), "sourceName": "Caf\u00e9"}
	full := listing(statement(b)).with(object{
		"repoUrl": "https://b.test/repo", "gitUrl": "https://b.test/repo.git", "inboxUrl": "https://b.test/inbox",
	})
	described := short.with(object{
		"mode": "interactive", "capabilities": []string{"digging"}, "description": "Ditches.", "x": 1,
	})
	// Another order must also catch a reader that sorts digests as bytes.
	other := short
	for n := 0; (other.digest() <= full.digest()) == (sorted(other.digest(), full.digest())[0] == other.digest()); n++ {
		other = short.with(object{"sourceName": fmt.Sprint("c", n)})
	}
	const typed = "\ufeff# Members\r\nschemaVersion: 0.1.0\r\nupdatedAt: 2026-06-01\r\nentries:\r\n" +
		"  - did: did:web:c.test\r\n    sourceName: 'Caf\u00e9'\r\n    gitUrl:\r\n"
	return []directoryCase{
		plain("no entries"),
		plain("two entries", full, short),
		plain("another order", short, full),
		plain("a repeated entry", full, short, full),
		plain("digests are sorted as text", full, other),
		plain("two entries for one DID", full, full.with(object{"gitUrl": "https://e.test/repo.git"})),
		valid("descriptions are left out", directory(described), short),
		valid("empty fields are left out", directory(short.with(object{"gitUrl": "", "fingerprint": ""})), short),
		valid("a name that is not in NFC", directory(short.with(object{"sourceName": "Cafe\u0301"})), short),
		valid("YAML with a byte order mark, CRLF and a comment", typed, short),
		valid("entries that cannot be read are left out",
			directory(full.with(object{"did": "b.test"}), short, full.with(object{"sourceName": nil})), short),
		{Name: "no schemaVersion", Expect: "invalid", File: `{"entries":[]}`},
		{Name: "no list", Expect: "invalid", File: `{"schemaVersion":"0.1.0","entries":{}}`},
	}
}

func listingCases() []listingCase {
	is := func(expect, name string, entry object, h history) listingCase {
		return listingCase{name, expect, directory(entry), h.published()}
	}
	first, second, rotated := listing(statement(b)), listing(ruled.statement()), start.then(b2, b, nil)
	bare := first.with(object{"statementSignature": nil})
	return []listingCase{
		is("valid", "the current statement", bare, start),
		is("valid", "two rotations later", first, rotated.then(b3, b2, nil)),
		is("valid", "a rule was set since", first, ruled),
		is("valid", "the rule was changed since", second, ruled.then(b3, b2, setting(council)).approvedBy(ann, cy)),
		is("fingerprint", "another key", listing(statement(b.using(e))), start),
		is("fingerprint", "a rotation later, without statementSignature", bare, rotated),
		is("fingerprint", "a loss later", first, start.then(b2, nobody, object{"reason": "lost"})),
		is("fingerprint", "an unapproved rotation later", second, ruled.then(b3, b2, nil)),
		is("fingerprint", "the rule is hidden", second, history{key: b2}),
	}
}

func moveCases() []moveCase {
	const old, x, y = "https://b.test/old.git", "https://b.test/x.git", "https://b.test/y.git"
	moved := func(from key, date int, address string, revision any) record {
		return signal(from, a, date, "notice", object{"address": address}.with(object{"revision": revision}), nil)
	}
	is := func(name, address string, trust files, records ...record) moveCase {
		return moveCase{name, address, trust, onFile(records...)}
	}
	at := func(address string) files { return roster(pin(b).with(object{"gitUrl": address})) }
	profile := func(address string, revision int) files {
		p := object{"schema": "flyway-profile-v0", "did": b.did(), "revision": revision, "takes": []string{"notice"}}
		text := b.sign("profile", p.with(object{"address": address})).text()
		return at(old).and(files{"flyway/peers/b.test/@profile.json": text + "\n"})
	}
	toX, early := moved(b, 9, x, 2), moved(b, 9, x, 9)
	return []moveCase{
		is("a move", x, at(old), toX),
		is("recognized at that address", "", at(x), toX),
		is("the higher revision, whatever the dates", y, at(old), toX, moved(b, 8, y, 10)),
		is("the later date, between equal revisions", y, at(old), toX, moved(b, 10, y, 2)),
		is("the current key beats a higher revision", y,
			follows(start.then(b2, b, nil, early.digest())), early, moved(b2, 8, y, 1)),
		is("an ended key that is vouched for", x, follows(start.then(b2, b, nil, early.digest())), early),
		is("a stray notice", "", follows(start.then(b2, b, nil)), early),
		is("a forged notice", "", at(old), moved(b.using(e), 9, x, 2)),
		is("a profile with a higher revision", y, profile(y, 3), toX),
		is("a profile with the same revision", x, profile(y, 2), toX),
		is("no revision", "", at(old), moved(b, 9, x, nil)),
		is("revision 0", "", at(old), moved(b, 9, x, 0)),
		is("an address that a shell could act on", x, at(old), toX, moved(b, 10, "https://b.test/$HOME.git", 3)),
		is("an address that reads as a flag", "", at(old), moved(b, 9, "--branch=a:b", 2)),
	}
}
