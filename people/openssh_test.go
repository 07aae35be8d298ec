package people_test

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/elliptic"
	"fmt"
	"math/big"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/people"
)

// These tests hold us to the real ssh-keygen: it must accept whatever we do.

// opensshVerifies returns why ssh-keygen does not take a signature for ann's, or nil.
func opensshVerifies(t *testing.T, allowedSigners, signature string) error {
	t.Helper()
	dir := t.TempDir()
	testutil.WriteFiles(t, dir, map[string]string{"allowed": allowedSigners, "signature": signature})
	cmd := exec.CommandContext(t.Context(), testutil.Program(t, "ssh-keygen"),
		"-Y", "verify", "-n", "flyway", "-I", "ann", "-f", "allowed", "-s", "signature")
	cmd.Dir, cmd.Stdin = dir, bytes.NewReader(statement.Bytes())
	cmd.Env = append(os.Environ(), "SSH_AUTH_SOCK=")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func TestWeAndOpenSSHAcceptEachTypeOfKey(t *testing.T) {
	for name, d := range devices() {
		for _, hash := range []string{"sha256", "sha512"} {
			a := approval(d.signature(hash).Blob())
			_, ours := d.rule().Verify(a)
			if theirs := opensshVerifies(t, "ann "+spell(d.public), a.Signature); ours != nil || theirs != nil {
				t.Errorf("%s with %s: we say %v, and ssh-keygen %v", name, hash, ours, theirs)
			}
		}
	}
}

func TestOpenSSHAcceptsWhatAKeyInThisProcessSigns(t *testing.T) {
	for _, private := range []crypto.Signer{
		testutil.Key("a"), ecdsaKey(elliptic.P256()), ecdsaKey(elliptic.P384()), ecdsaKey(elliptic.P521()), rsaKey(),
	} {
		key := must(people.NewKey(private))
		signature := must(key.Approve(t.Context(), statement.Bytes()))
		testutil.Check(t, opensshVerifies(t, "ann "+key.Public(), string(signature)))
	}
}

// respellings returns signatures that differ from a good one in ways that a verifier may overlook.
func respellings(s testutil.SSHSIG) []string {
	good := testutil.Armor(s.Blob())
	start, end := strings.Index(good, "\n")+1, strings.LastIndex(good, "\n-")
	body := good[start:end]
	all := []string{strings.TrimSpace(good), strings.ReplaceAll(good, "\n", "\r\n"), "\ufeff" + good, good + "\n"}
	for _, other := range []string{
		strings.ReplaceAll(body, "\n", ""), strings.ReplaceAll(body, "\n", "\r\n"), strings.ReplaceAll(body, "\n", " "),
		strings.Join(strings.Split(body, ""), "\n"), "\n" + body + "\r\n\n",
		strings.TrimRight(body, "="), body + "\x00",
	} {
		all = append(all, good[:start]+other+good[end:])
	}

	var inner ssh.Signature
	must(0, ssh.Unmarshal(s.Signature, &inner))
	blobs := [][]byte{inner.Blob[1:], slices.Concat([]byte{0}, inner.Blob), slices.Concat(inner.Blob, []byte{0})}
	var numbers struct{ R, S string }
	if strings.Contains(inner.Format, "ecdsa") {
		must(0, ssh.Unmarshal(inner.Blob, &numbers))
		for _, zeros := range []int{1, 1900, 2048, 4000} {
			blobs = append(blobs, wire(strings.Repeat("\x00", zeros)+numbers.R, numbers.S))
		}
		// (r, n-s) is a valid signature too.
		curves := map[string]elliptic.Curve{ssh.KeyAlgoECDSA384: elliptic.P384(), ssh.KeyAlgoECDSA521: elliptic.P521()}
		other := new(big.Int).SetBytes([]byte(numbers.S))
		other.Sub(cmp.Or(curves[inner.Format], elliptic.P256()).Params().N, other)
		blobs = append(blobs, wire(numbers.R, "\x00"+string(other.Bytes())), wire(numbers.R, string(other.Bytes())))
	}
	for _, blob := range blobs {
		s.Signature = ssh.Marshal(ssh.Signature{Format: inner.Format, Blob: blob, Rest: inner.Rest})
		all = append(all, testutil.Armor(s.Blob()))
	}
	return all
}

// damaged returns a signature with each byte changed, dropped and doubled, and each character changed.
func damaged(blob []byte) (all []string) {
	for i, b := range blob {
		for _, instead := range [][]byte{{b ^ 1}, {b ^ 0x80}, {}, {b, b}} {
			all = append(all, testutil.Armor(slices.Concat(blob[:i], instead, blob[i+1:])))
		}
	}
	text := testutil.Armor(blob)
	for i := range len(text) {
		all = append(all, text[:i]+string(rune(text[i]+1))+text[i+1:])
	}
	return all
}

func TestOpenSSHAcceptsEachAlteredSignatureThatWeDo(t *testing.T) {
	for name, d := range devices() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rule, s, accepted := d.rule(), d.signature("sha512"), 0
			for _, altered := range append(respellings(s), damaged(s.Blob())...) {
				tally := rule.Count(statement, []people.Approval{{Statement: statement, Signature: altered}})
				if !tally.Enough() {
					continue
				}
				accepted++
				for _, text := range []string{altered, tally.Approvals[0].Signature} {
					if err := opensshVerifies(t, "ann "+spell(d.public), text); err != nil {
						t.Errorf("only we accept %q: %v", text, err)
					}
				}
			}
			if accepted == 0 {
				t.Error("we accepted none, so nothing was compared")
			}
		})
	}
}

func TestNamespacesAdmitUsExactlyIfOpenSSHSaysSo(t *testing.T) {
	for _, list := range []string{
		"flyway", "git", "git,flyway", "flyway,", "git, flyway", "", "*", "fly*", "f?yway", "flyway?", "Flyway",
		"flywa", "!git", "*,!git", "*,!flyway", "!fly*,flyway", "[f]lyway", `\flyway`, "flyway@example.com",
		"*,![f]lyway",
	} {
		line := `ann namespaces="` + list + `" ` + keyOf("ann")
		_, ours := people.ParseAllowedSigners([]byte(line))
		if theirs := opensshVerifies(t, line, ann.Sign(statement).Signature); (ours == nil) != (theirs == nil) {
			t.Errorf("%q: we say %v, and ssh-keygen %v", list, ours, theirs)
		}
	}
}
