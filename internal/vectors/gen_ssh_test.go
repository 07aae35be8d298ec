package vectors

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	_ "crypto/sha1" // for a signature that must not count
	"crypto/sha256"
	"crypto/sha3"
	_ "crypto/sha512"
	"encoding/asn1"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/big"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// The generator's SSH keys and signatures, after RFC 4253, RFC 5656, RFC 8332, and OpenSSH's
// PROTOCOL.sshsig and PROTOCOL.u2f. Each key follows from a name, and signs without chance.

// sshWire joins strings as SSH does, each after its length.
func sshWire(parts ...string) string {
	var out []byte
	for _, part := range parts {
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(part))), part...)
	}
	return string(out)
}

// mpint spells a positive number, with a zero in front if its top bit is set.
func mpint(n *big.Int) string { return string(n.FillBytes(make([]byte, n.BitLen()/8+1))) }

func sum(h crypto.Hash, data string) []byte {
	state := h.New()
	state.Write([]byte(data))
	return state.Sum(nil)
}

// bytesFrom returns so many bytes that follow from a name.
func bytesFrom(name string, n int) []byte { return sha3.SumSHAKE256([]byte(name), n) }

// An sshKey belongs to the person with its name. public and what sign returns are in the wire format.
type sshKey struct {
	name, kind, public string
	sign               func(data string) string
}

// text returns the public key as a rule holds it.
func (k sshKey) text() string {
	return k.kind + " " + base64.StdEncoding.EncodeToString([]byte(k.public))
}

func (k sshKey) of(name string) sshKey {
	k.name = name
	return k
}

func ed25519Key(name string) sshKey {
	const kind = "ssh-ed25519"
	private := testutil.Key("person:" + name)
	return sshKey{name, kind, sshWire(kind, string(private[ed25519.SeedSize:])), func(data string) string {
		return sshWire(kind, string(ed25519.Sign(private, []byte(data))))
	}}
}

func ecdsaKey(name string, curve elliptic.Curve, h crypto.Hash) sshKey {
	bits := curve.Params().BitSize
	scalar := bytesFrom(name, (bits+7)/8)
	scalar[0] = 0 // which keeps it below the curve's order
	private := testutil.Must(ecdsa.ParseRawPrivateKey(curve, scalar))
	curveName := fmt.Sprint("nistp", bits)
	kind, point := "ecdsa-sha2-"+curveName, testutil.Must(private.PublicKey.Bytes())
	return sshKey{name, kind, sshWire(kind, curveName, string(point)), func(data string) string {
		var signature struct{ R, S *big.Int }
		// With no source of randomness, this follows RFC 6979.
		testutil.Must(asn1.Unmarshal(testutil.Must(private.Sign(nil, sum(h, data), h)), &signature))
		return sshWire(kind, sshWire(mpint(signature.R), mpint(signature.S)))
	}}
}

// rsaKey returns one key, as it signs with each algorithm.
func rsaKey(name string, bits int) map[string]sshKey {
	const exponent = 65537
	one := big.NewInt(1)
	prime := func(name string) *big.Int {
		start := bytesFrom(name, bits/16)
		start[0] |= 0xc0 // so that the product of two has all its bits
		n := new(big.Int).SetBytes(start)
		for !n.ProbablyPrime(0) {
			n.Add(n, one)
		}
		return n
	}
	p, q := prime(name+" p"), prime(name+" q")
	totient := new(big.Int).Mul(new(big.Int).Sub(p, one), new(big.Int).Sub(q, one))
	private := &rsa.PrivateKey{
		PublicKey: rsa.PublicKey{N: new(big.Int).Mul(p, q), E: exponent},
		D:         new(big.Int).ModInverse(big.NewInt(exponent), totient), Primes: []*big.Int{p, q},
	}
	public, keys := sshWire("ssh-rsa", mpint(big.NewInt(exponent)), mpint(private.N)), map[string]sshKey{}
	hashes := map[string]crypto.Hash{
		"ssh-rsa": crypto.SHA1, "rsa-sha2-256": crypto.SHA256, "rsa-sha2-512": crypto.SHA512,
	}
	for algorithm, h := range hashes {
		keys[algorithm] = sshKey{name, "ssh-rsa", public, func(data string) string {
			return sshWire(algorithm, string(testutil.Must(rsa.SignPKCS1v15(nil, private, h, sum(h, data)))))
		}}
	}
	return keys
}

// inHardware returns the key as a security key would hold it. The flag 1 says that it was touched.
func (k sshKey) inHardware(flags byte) sshKey {
	const application = "ssh:"
	kind, typeLength := "sk-"+k.kind+"@openssh.com", len(sshWire(k.kind))
	return sshKey{k.name, kind, sshWire(kind) + k.public[typeLength:] + sshWire(application), func(data string) string {
		flagsAndCounter := []byte{flags, 0, 0, 0, 7}
		signed := slices.Concat(sum(crypto.SHA256, application), flagsAndCounter, sum(crypto.SHA256, data))
		return sshWire(kind) + k.sign(string(signed))[typeLength:] + string(flagsAndCounter)
	}}
}

// An sshsig has the choices in a signature.
type sshsig struct {
	version                   byte
	namespace, reserved, hash string
}

var usual = sshsig{1, "flyway", "", "sha512"}

func (s sshsig) sign(k sshKey, message string) string {
	h := map[string]crypto.Hash{"sha1": crypto.SHA1, "sha256": crypto.SHA256, "sha512": crypto.SHA512}[s.hash]
	fields := sshWire(s.namespace, s.reserved, s.hash)
	signature := k.sign("SSHSIG" + fields + sshWire(string(sum(h, message))))
	blob := "SSHSIG" + string([]byte{0, 0, 0, s.version}) + sshWire(k.public) + fields + sshWire(signature)
	return testutil.Armor([]byte(blob))
}

func (c claim) message() string {
	return fmt.Sprintf("flyway-approval-v1\n%s\n%s\n%s\n", c.Act, c.KeyID, c.Digest)
}

func (c claim) signed(signature string) object {
	return object{"act": c.Act, "verificationKeyId": c.KeyID, "digest": c.Digest, "signature": signature}
}

// by returns the approval of each key.
func (c claim) by(keys ...sshKey) (all []object) {
	for _, k := range keys {
		all = append(all, c.signed(usual.sign(k, c.message())))
	}
	return all
}

// withApprovals returns the field that carries some approvals, or no field if there are none.
func withApprovals(all []object) object {
	if len(all) == 0 {
		return object{}
	}
	return object{"approvals": all}
}

// stored returns approvals as the files of a store.
func stored(all []object) files {
	f := files{}
	for _, approval := range all {
		signature := fmt.Sprint(approval["signature"])
		who := sha256.Sum256(fmt.Append(nil, approval["act"], " ", approval["verificationKeyId"]))
		content := sha256.Sum256([]byte(signature))
		digest := decode(fmt.Sprint(approval["digest"]))
		f[fmt.Sprintf("flyway/approvals/%x/%x/%x.sig", digest, who[:8], content[:16])] = signature
	}
	return f
}

// rule gives each key to the person whose name it has.
func rule(required int, keys ...sshKey) object {
	all := []object{}
	for _, k := range keys {
		if i := slices.IndexFunc(all, func(p object) bool { return p["name"] == k.name }); i >= 0 {
			all[i]["keys"] = append(all[i]["keys"].([]string), k.text())
		} else {
			all = append(all, object{"name": k.name, "keys": []string{k.text()}})
		}
	}
	return object{"required": required, "people": all}
}
