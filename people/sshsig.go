package people

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// This file has OpenSSH's format for detached signatures, which its PROTOCOL.sshsig describes.

// Namespace is that of every approval, and is what follows -n in a use of "ssh-keygen -Y".
// It keeps a signature that a person made for git, or for anything else, from counting.
const Namespace = "flyway"

const (
	magic      = "SSHSIG"
	armorStart = "-----BEGIN SSH SIGNATURE-----\n"
	armorEnd   = "\n-----END SSH SIGNATURE-----"
	armorWidth = 70
	// longestNumber is the most bytes that OpenSSH reads as one number. Go would take an ECDSA
	// signature whose numbers are padded beyond that.
	longestNumber = 2048
	// touched is the flag by which a hardware key says that a person was present.
	touched = 0x01
)

// A signature is well formed, and has not been verified. Its fields are in their order on the
// wire, where they follow the magic.
type signature struct {
	Version   uint32
	PublicKey []byte
	Namespace string
	Reserved  string
	Hash      string
	Signature []byte
}

// parseSignature takes no more than ssh-keygen does, so that anyone can repeat our check with it.
func parseSignature(armored string) (signature, error) {
	var sig signature
	if len(armored) > limits.Approval {
		return sig, fmt.Errorf("the signature is over %d bytes", limits.Approval)
	}
	text, starts := strings.CutPrefix(armored, armorStart)
	text, ends := strings.CutSuffix(strings.TrimSuffix(text, "\n"), armorEnd)
	blob, err := base64.StdEncoding.Strict().DecodeString(text)
	blob, hasMagic := bytes.CutPrefix(blob, []byte(magic))
	if !starts || !ends || err != nil || !hasMagic || ssh.Unmarshal(blob, &sig) != nil {
		return sig, errors.New("it is not a signature as ssh-keygen -Y sign writes one")
	}
	switch {
	case sig.Version != 1 || sig.Reserved != "":
		return sig, errors.New("the signature is of a later version of SSHSIG")
	case sig.Namespace != Namespace:
		return sig, fmt.Errorf("the signature is in the namespace %s, not %q", record.Quote(sig.Namespace), Namespace)
	case sig.Hash != "sha256" && sig.Hash != "sha512":
		return sig, fmt.Errorf("the signature's hash is %s, not sha256 or sha512", record.Quote(sig.Hash))
	}
	return sig, nil
}

// signedData returns what the SSH key itself signs for a message.
func (s signature) signedData(message []byte) []byte {
	long, short := sha512.Sum512(message), sha256.Sum256(message)
	sum := long[:]
	if s.Hash == "sha256" {
		sum = short[:]
	}
	return append([]byte(magic), ssh.Marshal(struct {
		Namespace, Reserved, Hash string
		Sum                       []byte
	}{s.Namespace, s.Reserved, s.Hash, sum})...)
}

// verify checks the signature under the key that it names. That of a hardware key counts only
// if the device was touched.
func (s signature) verify(key ssh.PublicKey, message []byte) error {
	var inner ssh.Signature
	if err := ssh.Unmarshal(s.Signature, &inner); err != nil {
		return fmt.Errorf("the signature is damaged: %w", err)
	}
	isHardware := strings.HasPrefix(key.Type(), "sk-")
	switch {
	case inner.Format == ssh.KeyAlgoRSA:
		return errors.New("the signature uses SHA-1, which SSHSIG does not allow")
	case len(inner.Rest) > 0 && !isHardware:
		return errors.New("the signature has bytes after its end")
	case len(inner.Rest) > 0 && inner.Rest[0]&touched == 0:
		return errors.New("the hardware key signed without being touched")
	case len(inner.Blob) > longestNumber:
		return errors.New("the signature is longer than any key makes")
	}
	if err := key.Verify(s.signedData(message), &inner); err != nil {
		return fmt.Errorf("the signature is not over this statement: %w", err)
	}
	return nil
}

func newSignature(signer ssh.Signer, message []byte) (signature, error) {
	s := signature{Version: 1, PublicKey: signer.PublicKey().Marshal(), Namespace: Namespace, Hash: "sha512"}
	algorithm := signer.PublicKey().Type()
	if algorithm == ssh.KeyAlgoRSA {
		algorithm = ssh.KeyAlgoRSASHA512
	}
	chooser, ok := signer.(ssh.AlgorithmSigner)
	if !ok {
		return s, fmt.Errorf("the key cannot sign with %s", algorithm)
	}
	inner, err := chooser.SignWithAlgorithm(rand.Reader, s.signedData(message), algorithm)
	if err != nil {
		return s, err
	}
	s.Signature = ssh.Marshal(inner)
	return s, nil
}

// armored returns the signature exactly as ssh-keygen writes it.
func (s signature) armored() string {
	encoded := base64.StdEncoding.AppendEncode(nil, append([]byte(magic), ssh.Marshal(s)...))
	lines := slices.Collect(slices.Chunk(encoded, armorWidth))
	return armorStart + string(bytes.Join(lines, []byte("\n"))) + armorEnd + "\n"
}
