package flyway

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

// ErrNoKey means that something had to be signed, and there is neither a signer
// nor a key file.
var ErrNoKey = errors.New("no signing key")

// ReadKey returns a signer for an Ed25519 key in a PKCS#8 PEM file, such as a
// recovery key.
func ReadKey(file string) (sign.Signer, error) { return asSigner(keyfile.Read(file)) }

// CreateKey makes a key in a new file that only its owner can read. It refuses a
// file that exists, or that is inside the repository.
func (m *Murmuration) CreateKey(file string) (sign.Signer, error) {
	return asSigner(keyfile.Create(file, m.opts.Dir, m.opts.Rand))
}

// HasKey reports whether our current key is at hand, so that we can sign. A key
// file that is damaged is an error.
func (m *Murmuration) HasKey(ctx context.Context) (bool, error) {
	self, err := m.registry.Self(ctx)
	if err != nil {
		return false, err
	}
	signer, err := m.atHand(ctx, self.Key())
	if errors.Is(err, ErrNoKey) {
		return false, nil
	}
	return err == nil && signer.Public().Equal(self.Key().Public), err
}

func asSigner(key ed25519.PrivateKey, err error) (sign.Signer, error) {
	if err != nil {
		return nil, err
	}
	return sign.FromCrypto(key)
}

// signer looks for the key each time, so that it is in memory only while it is
// needed, and a new one is noticed.
func (m *Murmuration) signer(ctx context.Context) (sign.Signer, error) {
	if m.opts.Signer != nil && m.opts.SignerFor == nil {
		return m.opts.Signer, nil
	}
	return m.registry.Signer(ctx, m.atHand)
}

// ownsKeyFile is whether the key is in flyway/keys, the one place where we replace it.
func (m *Murmuration) ownsKeyFile() bool {
	return m.opts.SignerFor == nil && m.opts.Signer == nil && m.opts.KeyFile == "" && m.opts.Dir != ""
}

// atHand returns the signer that we have for a key. It may hold another.
func (m *Murmuration) atHand(ctx context.Context, key sign.Key) (sign.Signer, error) {
	switch {
	case m.opts.SignerFor != nil:
		signer, err := m.opts.SignerFor(ctx, key)
		if err == nil && signer == nil {
			err = fmt.Errorf("%w: SignerFor has none for %s", ErrNoKey, key)
		}
		return signer, err
	case m.opts.Signer != nil:
		return m.opts.Signer, nil
	case m.opts.KeyFile != "":
		signer, err := ReadKey(m.opts.KeyFile)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w: %s is missing", ErrNoKey, m.opts.KeyFile)
		}
		return signer, err
	case m.opts.Dir == "":
		return nil, fmt.Errorf("%w: the options have neither a Signer nor a Dir", ErrNoKey)
	}
	signer, err := asSigner(keyfile.Load(m.opts.Dir))
	if key.Public != nil && (err != nil || !signer.Public().Equal(key.Public)) {
		signer, err = asSigner(keyfile.Promote(m.opts.Dir, key.Public))
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %s is missing; git ignores it, so a clone needs its own copy", ErrNoKey, keyfile.Name)
	}
	return signer, err
}

// withNewKey runs a change that may make a fresh key ours, and puts that key in
// flyway/keys if it does.
func (m *Murmuration) withNewKey(change func(next sign.Signer) error) error {
	if !m.ownsKeyFile() {
		return errors.New("the key is kept outside flyway/keys, where flyway never replaces one: supply the new key (key rotate --new-key-file, or RotateOptions.Next)")
	}
	public, key, err := ed25519.GenerateKey(m.opts.Rand)
	if err != nil {
		return err
	}
	signer, err := sign.FromCrypto(key)
	if err != nil {
		return err
	}
	// After any other failure the staged key stays: the commit may have gone through.
	err = change(stagingSigner{signer, sync.OnceValue(func() error { return keyfile.Stage(m.opts.Dir, key) })})
	if errors.Is(err, peers.ErrRotated) {
		return errors.Join(err, keyfile.Discard(m.opts.Dir, public))
	} else if err != nil {
		return err
	}
	_, err = keyfile.Promote(m.opts.Dir, public)
	return err
}

// A stagingSigner puts its key on disk before it signs anything, and no sooner, so
// that a change which is refused leaves no file.
type stagingSigner struct {
	sign.Signer
	stage func() error
}

func (s stagingSigner) Sign(ctx context.Context, message []byte) ([]byte, error) {
	if err := s.stage(); err != nil {
		return nil, err
	}
	return s.Signer.Sign(ctx, message)
}
