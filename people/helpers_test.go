package people_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/people"
)

func TestMain(m *testing.M) { testutil.Main(m) }

func must[T any](v T, err error) T { return testutil.Must(v, err) }

var (
	ann, bob, cy = testutil.NewPerson("ann"), testutil.NewPerson("bob"), testutil.NewPerson("cy")

	statement = people.Statement{Act: people.CoSign, KeyID: "did:web:a.example#key-1", Digest: "the-terms"}

	rsaKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })
)

func keyOf(name string) string { return testutil.NewPerson(name).Entry().Keys[0] }

func person(name string, keys ...string) people.Person { return people.Person{Name: name, Keys: keys} }

// crowd returns so many people, each with so many keys.
func crowd(size, keys int) []people.Person {
	all := make([]people.Person, size)
	for i := range all {
		all[i].Name = fmt.Sprintf("p%02d", i)
		for k := range keys {
			all[i].Keys = append(all[i].Keys, keyOf(fmt.Sprint(i, "/", k)))
		}
	}
	return all
}

// wire joins strings as the SSH protocol does, each after its length.
func wire(parts ...string) []byte {
	var out []byte
	for _, part := range parts {
		out = append(out, ssh.Marshal(struct{ S string }{part})...)
	}
	return out
}

// spell returns a key in the wire format as a rule holds it.
func spell(key []byte) string {
	return string(key[4:4+key[3]]) + " " + base64.StdEncoding.EncodeToString(key)
}

func wantInvalid(t *testing.T, err error, cause string) {
	t.Helper()
	if !errors.Is(err, people.ErrInvalid) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want ErrInvalid with %q", err, cause)
	}
}

// A device is a key that signs whatever it is given. Both its results are in the wire format.
type device struct {
	public []byte
	sign   func(data []byte) []byte
}

// signature returns the fields of a signature over the statement.
func (d device) signature(hash string) testutil.SSHSIG {
	s := testutil.SSHSIG{Version: 1, PublicKey: d.public, Namespace: "flyway", Hash: hash}
	long, short := sha512.Sum512(statement.Bytes()), sha256.Sum256(statement.Bytes())
	s.Signature = d.sign(s.SignedData(map[string][]byte{"sha512": long[:], "sha256": short[:]}[hash]))
	return s
}

func (d device) rule() *people.Rule {
	return must(people.NewRule([]people.Person{person("ann", spell(d.public))}, 1))
}

func approval(blob []byte) people.Approval {
	return people.Approval{Statement: statement, Signature: testutil.Armor(blob)}
}

func software(private crypto.Signer, algorithm string) device {
	signer := must(ssh.NewSignerFromSigner(private)).(ssh.AlgorithmSigner)
	return device{signer.PublicKey().Marshal(), func(data []byte) []byte {
		return ssh.Marshal(must(signer.SignWithAlgorithm(rand.Reader, data, algorithm)))
	}}
}

func ecdsaKey(curve elliptic.Curve) *ecdsa.PrivateKey {
	return must(ecdsa.GenerateKey(curve, rand.Reader))
}

// The flags of a hardware key.
const touched, verified = 0x01, 0x04

// hardware follows OpenSSH's PROTOCOL.u2f. The device signs the hash of its application, its
// flags, a counter and the hash of the data. The flags and the counter follow the signature.
func hardware(kind string, public []string, application string, flags byte, sign func([]byte) []byte) device {
	return device{append(wire(kind), wire(append(public, application)...)...), func(data []byte) []byte {
		applicationHash, dataHash := sha256.Sum256([]byte(application)), sha256.Sum256(data)
		state := []byte{flags, 0, 0, 0, 7}
		signature := sign(slices.Concat(applicationHash[:], state, dataHash[:]))
		return append(wire(kind, string(signature)), state...)
	}}
}

func hardwareEd25519(name, application string, flags byte) device {
	key := testutil.Key(name)
	return hardware("sk-ssh-ed25519@openssh.com", []string{string(key[32:])}, application, flags,
		func(data []byte) []byte { return ed25519.Sign(key, data) })
}

func hardwareECDSA(application string, flags byte) device {
	key := ecdsaKey(elliptic.P256())
	public := []string{"nistp256", string(must(key.PublicKey.Bytes()))}
	return hardware("sk-ecdsa-sha2-nistp256@openssh.com", public, application, flags, func(data []byte) []byte {
		sum := sha256.Sum256(data)
		r, s, err := ecdsa.Sign(rand.Reader, key, sum[:])
		return ssh.Marshal(must(struct{ R, S *big.Int }{r, s}, err))
	})
}

// devices has a key of each type, and RSA with each hash that is allowed.
var devices = sync.OnceValue(func() map[string]device {
	return map[string]device{
		"ed25519":      software(testutil.Key("device"), ssh.KeyAlgoED25519),
		"ecdsa-256":    software(ecdsaKey(elliptic.P256()), ssh.KeyAlgoECDSA256),
		"ecdsa-384":    software(ecdsaKey(elliptic.P384()), ssh.KeyAlgoECDSA384),
		"ecdsa-521":    software(ecdsaKey(elliptic.P521()), ssh.KeyAlgoECDSA521),
		"rsa-sha2-256": software(rsaKey(), ssh.KeyAlgoRSASHA256),
		"rsa-sha2-512": software(rsaKey(), ssh.KeyAlgoRSASHA512),
		"sk-ed25519":   hardwareEd25519("hardware", "ssh:", touched),
		"sk-ecdsa":     hardwareECDSA("ssh:board", touched|verified),
	}
})
