package vectors

import (
	"crypto"
	"crypto/elliptic"
	"fmt"
	"slices"
	"strings"
)

// The cases about rules, and about which approvals count under one.

var (
	ann, bob, cy, dee = ed25519Key("ann"), ed25519Key("bob"), ed25519Key("cy"), ed25519Key("dee")
	// board is b's rule in most cases, and council the one that it changes to.
	board, council = rule(2, ann, bob, cy), rule(1, cy, dee)
)

func ruleCases() []ruleCase {
	valid := func(name string, r object) ruleCase { return ruleCase{name, "valid", r.digest(), r.text()} }
	invalid := func(name string, r object) ruleCase { return ruleCase{name, "invalid", "", r.text()} }
	withKeys := func(keys ...string) object {
		return object{"required": 1, "people": []object{{"name": "ann", "keys": append([]string{}, keys...)}}}
	}
	var crowd, ring []sshKey
	for n := range 51 {
		k := ed25519Key(fmt.Sprint("p", n))
		crowd, ring = append(crowd, k), append(ring, k.of("ann"))
	}
	twice := []object{{"name": "ann", "keys": []string{ann.text()}}, {"name": "ann", "keys": []string{bob.text()}}}
	return []ruleCase{
		valid("two of three", board),
		valid("people in another order", rule(2, cy, bob, ann)),
		valid("an unknown field is in the digest", board.with(object{"note": "Elected."})),
		{"white space is not in the digest", "valid", board.digest(), strings.ReplaceAll(board.text(), ",", ",\n ")},
		{"the empty rule", "valid", "", "{}"},
		valid("50 people", rule(50, crowd[:50]...)),
		valid("5 keys", rule(1, ring[:5]...)),
		valid("a name of 128 bytes", rule(1, ann.of(strings.Repeat("x", 128)))),
		{"null", "invalid", "", "null"},
		invalid("no people", rule(0)),
		invalid("only an unknown field", object{"note": "Elected."}),
		invalid("none required", rule(0, ann)),
		invalid("more required than people", rule(2, ann, bob.of("ann"))),
		invalid("a fraction required", board.with(object{"required": 1.5})),
		invalid("required as text", board.with(object{"required": "2"})),
		invalid("51 people", rule(1, crowd...)),
		invalid("6 keys", rule(1, ring[:6]...)),
		invalid("no keys", withKeys()),
		invalid("a blank name", rule(1, ann.of(" "))),
		invalid("a name of 129 bytes", rule(1, ann.of(strings.Repeat("x", 129)))),
		invalid("a name with a comma", rule(1, ann.of("ann,bob"))),
		invalid("a name twice", board.with(object{"people": twice})),
		invalid("two people with one key", rule(1, ann, ann.of("bob"))),
		invalid("two people with one key, once as a hardware key", rule(1, ann, ann.inHardware(1).of("bob"))),
		invalid("a key with a comment", withKeys(ann.text()+" laptop")),
		invalid("a key under another type", withKeys(strings.Replace(ann.text(), "ssh-ed25519", "ssh-rsa", 1))),
		invalid("a key that is cut short", withKeys(ann.text()[:len(ann.text())-4])),
		invalid("an RSA key of 1,024 bits", rule(1, rsaKey("ann", 1024)["ssh-rsa"])),
	}
}

func approvalCases() []approvalCase {
	cosign := claim{"cosign", b2.id(), pair.digest()}
	count := func(name string, r object, of claim, offered []object, counted ...string) approvalCase {
		enough := len(counted) >= r["required"].(int)
		return approvalCase{name, of, of.message(), append([]string{}, counted...), enough, r.text(), offered}
	}
	good := func(name string, k sshKey) approvalCase { return count(name, rule(1, k), cosign, cosign.by(k), k.name) }
	bad := func(name string, k sshKey, signature string) approvalCase {
		return count(name, rule(1, k), cosign, []object{cosign.signed(signature)})
	}
	over := func(name, message string) approvalCase { return bad(name, ann, usual.sign(ann, message)) }
	message, spare := cosign.message(), dee.of("ann")
	signature := usual.sign(ann, message)
	p256, byRSA := ecdsaKey("ann", elliptic.P256(), crypto.SHA256), rsaKey("ann", 2048)
	borrowed, trailing := ann, ann
	borrowed.sign = bob.sign
	trailing.sign = func(data string) string { return ann.sign(data) + "\x01" }

	var all []approvalCase
	for _, act := range []string{"cosign", "propose", "accept", "entry", "end"} {
		of := claim{act, b2.id(), hash([]byte(act))}
		all = append(all, count("the act "+act, board, of, of.by(bob, ann), "ann", "bob"))
	}
	return append(all,
		good("ECDSA on P-256", p256),
		good("ECDSA on P-384", ecdsaKey("ann", elliptic.P384(), crypto.SHA384)),
		good("ECDSA on P-521", ecdsaKey("ann", elliptic.P521(), crypto.SHA512)),
		good("RSA with SHA-256", byRSA["rsa-sha2-256"]),
		good("RSA with SHA-512", byRSA["rsa-sha2-512"]),
		good("Ed25519 in hardware", ann.inHardware(1)),
		good("ECDSA in hardware", p256.inHardware(1)),
		count("the message hashed with SHA-256", rule(1, ann), cosign,
			[]object{cosign.signed(sshsig{1, "flyway", "", "sha256"}.sign(ann, message))}, "ann"),
		count("a person's second key", rule(1, ann, spare), cosign, cosign.by(spare), "ann"),
		count("a bad approval spoils no other", board, cosign, slices.Concat(
			[]object{cosign.signed("?")}, cosign.by(dee, borrowed, ann, cy)), "ann", "cy"),
		count("too few", board, cosign, cosign.by(cy), "cy"),
		count("one approval twice", board, cosign, cosign.by(ann, ann), "ann"),
		count("two keys of one person", rule(2, ann, spare, bob), cosign, cosign.by(ann, spare), "ann"),
		count("a stranger", board, cosign, cosign.by(dee)),
		count("labelled as of another act",
			rule(1, ann), cosign, []object{cosign.by(ann)[0].with(object{"act": "end"})}),
		over("over another act", claim{"accept", cosign.KeyID, cosign.Digest}.message()),
		over("over another key id", claim{"cosign", b3.id(), cosign.Digest}.message()),
		over("over another digest", claim{"cosign", cosign.KeyID, trio.digest()}.message()),
		over("over lines that end in CRLF", strings.ReplaceAll(message, "\n", "\r\n")),
		over("over lines without the last line feed", strings.TrimSpace(message)),
		bad("signed by another key than it names", ann, usual.sign(borrowed, message)),
		bad("the namespace git", ann, sshsig{1, "git", "", "sha512"}.sign(ann, message)),
		bad("version 2", ann, sshsig{2, "flyway", "", "sha512"}.sign(ann, message)),
		bad("the reserved field is used", ann, sshsig{1, "flyway", "x", "sha512"}.sign(ann, message)),
		bad("the message hashed with SHA-1", ann, sshsig{1, "flyway", "", "sha1"}.sign(ann, message)),
		bad("RSA with SHA-1", byRSA["ssh-rsa"], usual.sign(byRSA["ssh-rsa"], message)),
		bad("hardware that was not touched", ann.inHardware(0), usual.sign(ann.inHardware(0), message)),
		bad("a byte after the key's signature", ann, usual.sign(trailing, message)),
		bad("text before the armor", ann, "\n"+signature),
		bad("over 8 KiB", ann, strings.Replace(signature, "\n", strings.Repeat("\n", 8<<10), 1)),
	)
}
