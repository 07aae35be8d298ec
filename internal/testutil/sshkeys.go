package testutil

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha512"
	"encoding/base64"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/murmurations-ai/flyway-go/people"
)

// A Person approves in this process, with an Ed25519 key that follows from their name. The
// key is never that of the [Party] with the same name.
type Person struct {
	Name    string
	private ed25519.PrivateKey
	key     *people.Key
}

// NewPerson returns the person of this name.
func NewPerson(name string) *Person {
	private := Key("person:" + name)
	return &Person{name, private, Must(people.NewKey(private))}
}

// RuleOf returns the rule that requires so many of these people.
func RuleOf(required int, persons ...*Person) *people.Rule {
	var all []people.Person
	for _, p := range persons {
		all = append(all, p.Entry())
	}
	return Must(people.NewRule(all, required))
}

// Entry returns the person as a rule names them.
func (p *Person) Entry() people.Person {
	return people.Person{Name: p.Name, Keys: []string{p.key.Public()}}
}

// Line returns the person's line in an allowed_signers file, with its newline.
func (p *Person) Line() string {
	if strings.Contains(p.Name, " ") {
		return `"` + p.Name + `" ` + p.key.Public() + "\n"
	}
	return p.Name + " " + p.key.Public() + "\n"
}

// Approve implements [people.Approver].
func (p *Person) Approve(ctx context.Context, message []byte) ([]byte, error) {
	return p.key.Approve(ctx, message)
}

// Sign returns the person's approval of a statement.
func (p *Person) Sign(statement people.Statement) people.Approval {
	signature := Must(p.Approve(context.Background(), statement.Bytes()))
	return people.Approval{Statement: statement, Signature: string(signature)}
}

// SignIn returns the person's signature in any namespace, such as "git".
func (p *Person) SignIn(namespace string, message []byte) string {
	signer := Must(ssh.NewSignerFromKey(p.private))
	sum := sha512.Sum512(message)
	sig := SSHSIG{Version: 1, PublicKey: signer.PublicKey().Marshal(), Namespace: namespace, Hash: "sha512"}
	sig.Signature = ssh.Marshal(Must(signer.Sign(rand.Reader, sig.SignedData(sum[:]))))
	return Armor(sig.Blob())
}

// KeyFile writes the private key as ssh-keygen would, with no passphrase, and returns its
// path. The public key has that path and ".pub".
func (p *Person) KeyFile(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "id_ed25519")
	Check(t, os.WriteFile(path, pem.EncodeToMemory(Must(ssh.MarshalPrivateKey(p.private, p.Name))), 0o600))
	Check(t, os.WriteFile(path+".pub", []byte(p.key.Public()+" "+p.Name+"\n"), 0o644))
	return path
}

// An SSHSIG has the fields of a signature, as OpenSSH's PROTOCOL.sshsig lists them. It shares
// no code with package people, and lets a test make signatures that the package never would.
type SSHSIG struct {
	Version                   uint32
	PublicKey                 []byte
	Namespace, Reserved, Hash string
	Signature                 []byte
}

// SignedData returns what the key signs, given the hash of the message.
func (s SSHSIG) SignedData(sum []byte) []byte {
	return append([]byte("SSHSIG"), ssh.Marshal(struct{ Namespace, Reserved, Hash, Sum string }{
		s.Namespace, s.Reserved, s.Hash, string(sum),
	})...)
}

// Blob returns the signature's bytes, before they are armored.
func (s SSHSIG) Blob() []byte { return append([]byte("SSHSIG"), ssh.Marshal(s)...) }

// Armor returns the text of a signature file that holds these bytes.
func Armor(blob []byte) string {
	text := "-----BEGIN SSH SIGNATURE-----\n"
	for line := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, blob), 70) {
		text += string(line) + "\n"
	}
	return text + "-----END SSH SIGNATURE-----\n"
}
