package inbox

import (
	"crypto/sha256"
	"errors"
	"sync"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A memo remembers what follows from a file's bytes and a key, and nothing else.
// Whether that key is trusted, and whether a subject is on file, are asked anew
// each time.
type memo struct {
	capacity int
	// bulky has large files parsed one at a time: yaml.v3 can need 200 times a
	// file's size, and strangers choose what we parse.
	bulky sync.Mutex

	mu      sync.RWMutex
	size    int
	entries map[[sha256.Size]byte]*reading
}

// A reading is a parsed file and, once its signature has verified, the outcome.
type reading struct {
	sum     [sha256.Size]byte
	env     *envelope.Envelope
	key     sign.Key
	body    envelope.Body
	bodyErr error
	size    int
	fresh   bool // just signed, so there are no bytes to remember it by
}

func (m *memo) parse(data []byte) (*reading, error) {
	var sum [sha256.Size]byte
	if m.capacity > 0 && len(data) <= envelope.MaxSize {
		sum = sha256.Sum256(data)
		m.mu.RLock()
		r := m.entries[sum]
		m.mu.RUnlock()
		if r != nil {
			return r, nil
		}
	}
	if len(data) > limits.Bulky && len(data) <= envelope.MaxSize {
		m.bulky.Lock()
		defer m.bulky.Unlock()
	}
	env, err := envelope.Parse(data)
	if err != nil {
		return nil, err
	}
	return &reading{sum: sum, env: env}, nil
}

// open is Envelope.Open. Only genuine signals are kept, so that a stranger
// cannot push them out.
func (m *memo) open(r *reading, key sign.Key) (envelope.Body, error) {
	if r.key.Public != nil && r.key.Equal(key) {
		return r.body, r.bodyErr
	}
	body, err := r.env.Open(key)
	if m.capacity > 0 && !r.fresh && (err == nil || errors.Is(err, envelope.ErrInvalidBody)) {
		m.add(&reading{sum: r.sum, env: r.env, key: key, body: body, bodyErr: err, size: r.env.Footprint()})
	}
	return body, err
}

func (m *memo) add(r *reading) {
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
