package vectors

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// The generator's records, signatures, lists and key histories.

type object map[string]any

// with returns a copy with other fields. A nil value removes its field.
func (o object) with(fields object) object {
	o = maps.Clone(o)
	maps.Copy(o, fields)
	maps.DeleteFunc(o, func(_ string, v any) bool { return v == nil })
	return o
}

// text is JCS, given that our records hold only small numbers and text without <, > or &.
func (o object) text() string { return string(testutil.Must(json.Marshal(o))) }

func (o object) digest() string { return hash([]byte(o.text())) }

func encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }
func decode(text string) []byte { return testutil.Must(base64.RawURLEncoding.DecodeString(text)) }

func hash(data []byte) string {
	sum := sha256.Sum256(data)
	return encode(sum[:])
}

func day(n int) string { return fmt.Sprintf("2026-06-%02dT00:00:00.000Z", n) }

// A key is named apart from its seed, so that a case can put the wrong bytes behind an id.
type key struct{ party, fragment, seed string }

// The reader is a. It recognizes b, c and d, and e is a stranger.
var (
	a, b, c, d, e = keyOf("a", 1), keyOf("b", 1), keyOf("c", 1), keyOf("d", 1), keyOf("e", 1)
	b2, b3, b4    = keyOf("b", 2), keyOf("b", 3), keyOf("b", 4)
	recovery      = key{"b", "recovery", "b-recovery"}
	nobody        key
)

func keyOf(party string, n int) key {
	return key{party, fmt.Sprint("key-", n), fmt.Sprint(party, "-", n)}
}

func (k key) did() string          { return "did:web:" + k.party + ".test" }
func (k key) folder() string       { return k.party + ".test" }
func (k key) id() string           { return k.did() + "#" + k.fragment }
func (k key) public() []byte       { return testutil.Key(k.seed)[ed25519.SeedSize:] }
func (k key) jwk() object          { return object{"kty": "OKP", "crv": "Ed25519", "x": encode(k.public())} }
func (k key) tree() object         { return object{"verificationKeyId": k.id(), "publicKey": k.jwk()} }
func (k key) using(o key) key      { return key{k.party, k.fragment, o.seed} }
func (k key) mark(d string) string { return hash(slices.Concat(k.public(), []byte(d))) }

func (k key) block(domain string, o object) object {
	domain = "flyway-v1:" + domain
	signature := ed25519.Sign(testutil.Key(k.seed), []byte(domain+"\x00"+o.text()))
	return object{"verificationKeyId": k.id(), "algorithm": "EdDSA", "canonicalization": "flyway-jcs-v1", "domain": domain, "signature": encode(signature)}
}

func (k key) sign(domain string, o object) object {
	o = o.with(object{"signature": nil})
	return o.with(object{"signature": k.block(domain, o)})
}

func sorted(digests ...string) []string {
	return slices.SortedFunc(slices.Values(digests), func(x, y string) int { return bytes.Compare(decode(x), decode(y)) })
}

// partOf describes digests in the order given, and returns their file.
func partOf(digests ...string) (part, string) {
	var raw []byte
	for _, digest := range digests {
		raw = append(raw, decode(digest)...)
	}
	return part{hash(raw), digests[0], len(digests)}, strings.Join(digests, "\n") + "\n"
}

func (p part) tree() object { return object{"digest": p.Digest, "first": p.First, "count": p.Count} }

// list writes a list of at most one part into a folder, and returns its description.
func (f files) list(folder string, digests []string) []object {
	if len(digests) == 0 {
		return []object{}
	}
	p, text := partOf(sorted(digests...)...)
	f[fmt.Sprintf("%s/%x.txt", folder, decode(p.Digest))] = text
	return []object{p.tree()}
}

// A history is one of b's. Each method returns a new one.
type history struct {
	key       key
	entries   []object
	parts     files // at the paths of the reader's copies
	approvals []object
}

const keyCopies = "flyway/peers/b.test/@keys"

var start = history{key: b, parts: files{}}

// then adds an entry, with fields written over the usual ones before anyone signs.
func (h history) then(next, endorser key, fields object, vouched ...string) history {
	parts := maps.Clone(h.parts)
	entry := object{"did": b.did(), "sequence": len(h.entries) + 1, "createdAt": day(20), "reason": "rotation", "key": next.tree()}
	if len(h.entries) == 0 {
		entry["previousKey"] = h.key.tree()
	} else {
		entry["previous"] = h.head().digest()
	}
	if len(vouched) > 0 {
		entry["vouches"] = parts.list(keyCopies, vouched)
	}
	if endorser.fragment == recovery.fragment {
		entry["recoveryKey"] = endorser.jwk()
	}
	if entry = entry.with(fields); endorser != nobody {
		entry["endorsement"] = endorser.block("key-endorsement", entry)
	}
	return history{next, append(slices.Clip(h.entries), next.sign("key-entry", entry)), parts, h.approvals}
}

func (h history) head() object { return h.entries[len(h.entries)-1] }

func (h history) withHead(entry object) history {
	h.entries = append(slices.Clone(h.entries[:len(h.entries)-1]), entry)
	return h
}

func (h history) file() string {
	file := object{"schema": "flyway-key-history-v0", "entries": append([]object{}, h.entries...)}
	return file.with(withApprovals(h.approvals)).text()
}

func theftOf(k key) object { return object{"reason": "stolen", "stolenSince": k.id()} }

func commitTo(k key) object {
	return object{"reason": "recovery", "recoveryCommitment": hash(k.public())}
}
