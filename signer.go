package flyway

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/internal/signing"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

// ErrNoKey means that something had to be signed, and there is neither a signer
// nor a key file.
var ErrNoKey = peers.ErrNoKey

// ErrKeyFromGit means that a commit may have put the key file in place, as when git
// tracks it. Such a key is never used. [Murmuration.Mend] restores the real one.
var ErrKeyFromGit = keyfile.ErrFromGit

// ReadKey returns a signer for an Ed25519 key in a PKCS#8 PEM file, such as a
// recovery key.
func ReadKey(file string) (sign.Signer, error) { return asSigner(keyfile.Read(file)) }

// ParseKey is [ReadKey] for a key that is in no file, such as one from a pipe or a
// secret manager.
func ParseKey(pem []byte) (sign.Signer, error) { return asSigner(keyfile.Parse(pem)) }

// CreateKey makes a key in a new file that only its owner can read. It refuses a
// file that exists, or that is inside the repository. If the file system cannot keep
// others out, as FAT cannot, it logs a warning.
func (m *Murmuration) CreateKey(file string) (sign.Signer, error) {
	key, err := keyfile.Create(file, m.opts.Dir, m.opts.Rand)
	if err == nil {
		m.warn(keyfile.ExposuresOfNew(file))
	}
	return asSigner(key, err)
}

// NextKey returns a signer for [RotateOptions].Next from a key file, which is
// [ErrKeyFromGit] if it comes from git. If there is no such file, the error matches
// [fs.ErrNotExist], and [Murmuration.CreateKey] makes one.
func (m *Murmuration) NextKey(file string) (sign.Signer, error) {
	keyfile.Tidy(file)
	m.warn(keyfile.ExposuresOfNamed(file))
	return asSigner(keyfile.LoadNamed(file, m.opts.Dir))
}

// exposures returns how others can get at our key file.
func (m *Murmuration) exposures() []keyfile.Exposure {
	if m.opts.KeyFile != "" {
		return keyfile.ExposuresOfNamed(m.opts.KeyFile)
	}
	return keyfile.Exposures(filepath.Join(m.opts.Dir, keyfile.Name))
}

// warnedOf has the paths of the exposures that this process has logged. The key is read for
// each signature, and a warning each time would bury the rest of the log.
var warnedOf sync.Map

// warn logs the ways in which others can get at a key. The key is still used, since to
// refuse it would not undo what they may have done, and would keep us from replacing it.
func (m *Murmuration) warn(exposures []keyfile.Exposure) {
	if m.opts.Logger == nil {
		return
	}
	for _, e := range exposures {
		if _, repeated := warnedOf.LoadOrStore(e.Path, true); !repeated {
			m.opts.Logger.Warn(e.Text, "path", e.Path)
		}
	}
}

// HasKey reports whether our current key is at hand, so that we can sign. A key
// file that is damaged is an error.
func (m *Murmuration) HasKey(ctx context.Context) (bool, error) {
	self, err := m.registry.Self(ctx)
	if err != nil {
		return false, err
	}
	signer, err := m.findSigner(ctx, self.Key())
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

// signer is [Murmuration.key] for a new record, which has to wait while this clone has drafted a rotation.
func (m *Murmuration) signer(ctx context.Context) (sign.Signer, error) {
	signer, err := m.key(ctx)
	if err != nil {
		return nil, err
	}
	if rotation, err := m.waitingRotation(ctx); err != nil {
		return nil, err
	} else if rotation != nil {
		return nil, errRotationDrafted(rotation)
	}
	return signer, nil
}

// key returns the signer for our current key. It looks for the key each time, so that
// the key is in memory only while it is needed, and a new one is noticed.
func (m *Murmuration) key(ctx context.Context) (sign.Signer, error) {
	if m.opts.Signer != nil && m.opts.SignerFor == nil {
		return m.opts.Signer, nil
	}
	for {
		var asked sign.Key
		signer, err := m.registry.Signer(ctx, func(ctx context.Context, key sign.Key) (sign.Signer, error) {
			asked = key
			return m.findSigner(ctx, key)
		})
		if err == nil {
			return followingSigner{signer, m}, nil
		}
		// A rotation may have taken the key away just after we read which one is ours.
		// If our key is another by now, look for that one.
		self, selfErr := m.registry.Self(ctx)
		rotated := asked.Public != nil && selfErr == nil && !self.Key().Equal(asked)
		if !rotated {
			return nil, err
		}
	}
}

// givenSigner returns the signer that the options give for our key, or nil. It is for a call that
// needs no key, but goes by a signer's limit. A key in a file has none.
func (m *Murmuration) givenSigner(ctx context.Context) sign.Signer {
	if m.opts.SignerFor == nil {
		return m.opts.Signer
	}
	self, err := m.registry.Self(ctx)
	if err != nil {
		return nil
	}
	signer, err := m.opts.SignerFor(ctx, self.Key())
	if err != nil {
		return nil
	}
	return signer
}

// A followingSigner lets a send that meets a rotation go on with the new key.
type followingSigner struct {
	sign.Signer
	m *Murmuration
}

// MaxMessage passes on the signer's limit.
func (s followingSigner) MaxMessage() int { return signing.Limit(s.Signer) }

// Current returns the signer for the key that is ours now.
func (s followingSigner) Current(ctx context.Context) (sign.Signer, error) { return s.m.key(ctx) }

// usesKeyFile is whether the key is in a file at all.
func (m *Murmuration) usesKeyFile() bool { return m.opts.SignerFor == nil && m.opts.Signer == nil }

// ownsKeyFile is whether the key is in flyway/keys, the one place where we replace it.
func (m *Murmuration) ownsKeyFile() bool {
	return m.usesKeyFile() && m.opts.KeyFile == "" && m.opts.Dir != ""
}

// findSigner returns the signer that the options give for a key of ours. It may hold another
// key, so the caller must check.
func (m *Murmuration) findSigner(ctx context.Context, key sign.Key) (sign.Signer, error) {
	switch {
	case m.opts.SignerFor != nil:
		signer, err := m.opts.SignerFor(ctx, key)
		if err == nil && signer == nil {
			err = fmt.Errorf("%w: SignerFor has none for %s", ErrNoKey, key)
		}
		return signer, err
	case m.opts.Signer != nil:
		return m.opts.Signer, nil
	}
	private, err := m.keyInFile(key.Public)
	if err == nil && m.opts.Logger != nil {
		m.warn(m.exposures())
	}
	if err == nil && m.opts.Dir != "" && !m.dryRun {
		keyfile.KeepSpares(m.opts.Dir, m.opts.KeyFile, private)
	}
	return asSigner(private, err)
}

// keyInFile returns what our key file holds. If that is not the wanted key, and an
// interrupted rotation has left that key beside the file, it moves it into place first.
// wanted may be nil.
func (m *Murmuration) keyInFile(wanted ed25519.PublicKey) (ed25519.PrivateKey, error) {
	switch {
	case m.opts.KeyFile != "":
		key, err := keyfile.LoadNamed(m.opts.KeyFile, m.opts.Dir)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w: %s is missing%s", ErrNoKey, m.opts.KeyFile, m.spareHint())
		}
		return key, err
	case m.opts.Dir == "":
		return nil, fmt.Errorf("%w: the options have neither a Signer nor a Dir", ErrNoKey)
	}
	key, err := keyfile.Load(m.opts.Dir)
	if wanted != nil && (err != nil || !wanted.Equal(key.Public())) {
		if m.dryRun {
			key, err = keyfile.Peek(m.opts.Dir, wanted)
		} else {
			key, err = keyfile.Promote(m.opts.Dir, wanted)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %s is missing; git ignores it, so a clone needs its own copy%s",
			ErrNoKey, keyfile.Name, m.spareHint())
	}
	return key, err
}

// spareHint tells someone whose key file is missing that the key is not lost.
func (m *Murmuration) spareHint() string {
	if len(m.spares()) == 0 {
		return ""
	}
	return " (a spare is kept here: see flyway mend)"
}

// spares returns the copies of the keys that our key file has held, the latest first.
func (m *Murmuration) spares() []keyfile.Spare {
	if m.opts.Dir == "" {
		return nil
	}
	// A failure to find them is also a failure to read the key, and is reported as that.
	spares, _ := keyfile.Spares(m.opts.Dir, m.opts.KeyFile)
	return spares
}

// withNewKey runs a change that may make a fresh key ours, and puts that key in
// flyway/keys if it does.
func (m *Murmuration) withNewKey(change func(next sign.Signer) error) error {
	if !m.ownsKeyFile() {
		return errors.New("the key is kept outside flyway/keys, where flyway never replaces one: " +
			"supply the new key (--new-key-file, or RotateOptions.Next)")
	}
	public, key, err := ed25519.GenerateKey(m.opts.Rand)
	if err != nil {
		return err
	}
	signer, err := sign.FromCrypto(key)
	if err != nil {
		return err
	}
	stage := sync.OnceValue(func() error { return keyfile.Stage(m.opts.Dir, key) })
	err = change(stagingSigner{signer, stage})
	if errors.Is(err, peers.ErrRotated) {
		return errors.Join(err, keyfile.Discard(m.opts.Dir, public))
	} else if err != nil {
		return err // the staged key stays, since the change may have committed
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

func (s stagingSigner) MaxMessage() int { return signing.Limit(s.Signer) }

func (s stagingSigner) Sign(ctx context.Context, message []byte) ([]byte, error) {
	if err := s.stage(); err != nil {
		return nil, err
	}
	return s.Signer.Sign(ctx, message)
}
