package gate

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/wire"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Memo remembers what follows from a file's bytes and a key, and nothing else.
// Whether that key is trusted, and whether a subject is on file, are asked anew
// each time.
type Memo struct {
	capacity int
	// bulky lets only one large file at a time be parsed by yaml.v3, which can take
	// 200 times the file's size in memory. Strangers choose what we parse.
	bulky chan struct{}

	mu      sync.RWMutex
	size    int
	entries map[[sha256.Size]byte]*reading
}

// NewMemo returns a memo that holds about this many bytes, or none if that is negative.
func NewMemo(capacity int) *Memo { return &Memo{capacity: capacity, bulky: make(chan struct{}, 1)} }

// A reading is a parsed signal and, once its signature has verified, the outcome. Or it
// is an agreement's file, all of whose signatures have verified.
type reading struct {
	sum     [sha256.Size]byte
	file    *agreement.File
	env     *envelope.Envelope
	key     sign.Key
	body    envelope.Body
	bodyErr error
	size    int
	sealed  bool // just signed, so there are no bytes to remember it by
}

func (m *Memo) parse(ctx context.Context, data []byte) (*reading, error) {
	var sum [sha256.Size]byte
	if m.capacity > 0 && len(data) <= envelope.MaxSize {
		sum = sha256.Sum256(data)
		if r := m.get(sum); r != nil && r.env != nil {
			return r, nil
		}
	}
	if len(data) > limits.Bulky && len(data) <= envelope.MaxSize {
		done, err := m.turn(ctx, data)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	env, err := envelope.Parse(data)
	if err != nil {
		return nil, err
	}
	return &reading{sum: sum, env: env}, nil
}

// turn waits until a large file may be parsed. A file laid out as we write it does not
// need yaml.v3, and never waits. Finding that out takes a pass over the file, so it is
// done only if another file has the turn.
func (m *Memo) turn(ctx context.Context, data []byte) (done func(), _ error) {
	select {
	case m.bulky <- struct{}{}:
		return func() { <-m.bulky }, nil
	default:
	}
	if codec.FitsLayout(data) {
		return func() {}, nil
	}
	select {
	case m.bulky <- struct{}{}:
		return func() { <-m.bulky }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// open is Envelope.Open. Only genuine signals are kept, so that a stranger
// cannot push them out.
func (m *Memo) open(r *reading, key sign.Key) (envelope.Body, error) {
	if r.key.Public != nil && r.key.Equal(key) {
		return r.body, r.bodyErr
	}
	body, err := r.env.Open(key)
	// We know that the key is the sender's, whatever its id.
	if foreign, ok := errors.AsType[*wire.ForeignKeyError](err); ok {
		body, _ = foreign.Body.(envelope.Body)
		err = foreign.BodyErr
	}
	if m.capacity > 0 && !r.sealed && genuine(err) {
		m.add(&reading{sum: r.sum, env: r.env, key: key, body: body, bodyErr: err, size: r.env.Footprint()})
	}
	return body, err
}

// verifyFile is agreement.Verify. It reuses the outcome for the same bytes, as long as
// every key that signed is still trusted.
func (m *Memo) verifyFile(data []byte, keys func(did.DID) ([]sign.Key, error)) (*agreement.File, error) {
	sum := sha256.Sum256(data)
	if r := m.get(sum); r != nil && r.file != nil && stillTrusted(r.file, keys) {
		return r.file, nil
	}
	file, err := agreement.Verify(data, keys)
	if err == nil && len(file.Unchecked) == 0 {
		// A parsed value takes up to about twenty times its bytes. Aliases repeat values,
		// so the terms as JSON may be longer than the file.
		m.add(&reading{sum: sum, file: file, size: 20 * max(len(data), len(file.Terms.Target()))})
	}
	return file, err
}

func stillTrusted(f *agreement.File, keys func(did.DID) ([]sign.Key, error)) bool {
	for signer, key := range f.Keys {
		if trusted, err := keys(signer); err != nil || !slices.ContainsFunc(trusted, key.Equal) {
			return false // verifying again reports the cause
		}
	}
	return true
}

func (m *Memo) get(sum [sha256.Size]byte) *reading {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.entries[sum]
}

func (m *Memo) add(r *reading) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.size > m.capacity || m.entries[r.sum] != nil {
		return
	}
	// Evicting at random keeps some hits when a scan is larger than the memo;
	// evicting the oldest would keep none.
	for m.size+r.size > m.capacity {
		for sum, old := range m.entries {
			delete(m.entries, sum)
			m.size -= old.size
			break
		}
	}
	if m.entries == nil {
		m.entries = map[[sha256.Size]byte]*reading{}
	}
	m.entries[r.sum] = r
	m.size += r.size
}
