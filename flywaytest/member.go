package flywaytest

import (
	"context"
	"crypto/ed25519"
	"errors"
	"slices"
	"sync"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Member is a murmuration with a host of its own on a [Network].
type Member struct {
	*flyway.Murmuration
	// Host is "<name>.test". The member's DID is that host's.
	Host string
	// Options are those with which the member was opened. Pass them to [flyway.Open]
	// for a replica, or to see what a restart keeps.
	Options flyway.Options

	network *Network

	mu       sync.Mutex
	keys     []sign.Signer
	received []*flyway.Signal
	onSignal func(context.Context, *flyway.Signal) error
}

// Add creates did:web:<name>.test, with its records and key in memory. It
// recognizes nobody yet.
func (n *Network) Add(name string) *Member {
	n.t.Helper()
	return n.AddOn(name, store.NewMemory())
}

// AddOn is [Network.Add] with the records in an empty store of your choice.
func (n *Network) AddOn(name string, records store.Store) *Member {
	n.t.Helper()
	m := &Member{Host: name + ".test", Options: n.Options(), network: n}
	id, err := flyway.ParseDID("did:web:" + m.Host)
	n.check("adding "+name, err)
	n.mu.Lock()
	taken := n.hosts[m.Host] != nil
	n.mu.Unlock()
	if taken {
		n.check("adding "+name, errors.New("its host is taken"))
	}
	m.Options.Store = records
	// Only Init gets a fixed key. Afterwards the member looks its key up, so that it can rotate.
	initOptions := m.Options
	initOptions.Signer = m.newKey()
	profile := flyway.Profile{DID: id, Name: name, InboxURL: "https://" + m.Host + "/flyway/inbox"}
	_, err = flyway.Init(n.t.Context(), initOptions, profile)
	n.check("adding "+name, err)
	m.Options.SignerFor = m.signerFor
	m.Murmuration, err = flyway.Open(n.t.Context(), m.Options)
	n.check("adding "+name, err)
	n.Handle(m.Host, m.Handler(m.receive))
	n.mu.Lock()
	defer n.mu.Unlock()
	n.members = append(n.members, m)
	return m
}

// Acquaint has each of the members recognize all the others.
func (n *Network) Acquaint(members ...*Member) {
	n.t.Helper()
	for _, m := range members {
		for _, other := range members {
			if m != other {
				m.Meet(other.DID())
			}
		}
	}
}

// Sync runs [flyway.Murmuration.Sync] once for each member, in the order added.
func (n *Network) Sync() {
	n.t.Helper()
	n.mu.Lock()
	members := slices.Clone(n.members)
	n.mu.Unlock()
	for _, m := range members {
		_, err := m.Sync(n.t.Context())
		n.check("syncing "+m.Host, err)
	}
}

// Meet resolves a DID on the network, and recognizes it.
func (m *Member) Meet(id flyway.DID) {
	t := m.network.t
	t.Helper()
	peer, err := m.Resolve(t.Context(), id)
	if err == nil {
		_, err = m.Recognize(t.Context(), peer, nil)
	}
	m.network.check(m.Host+" recognizing "+id.String(), err)
}

// Down makes every request to the member fail. It can still send.
func (m *Member) Down() { m.network.setDown(m.Host, true) }

// Up undoes [Member.Down].
func (m *Member) Up() { m.network.setDown(m.Host, false) }

// OnSignal sets the function that [flyway.Murmuration.Handler] calls.
func (m *Member) OnSignal(f func(context.Context, *flyway.Signal) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.onSignal = f
}

// Received returns the signals that passed the member's gate over the network, in
// the order of arrival, without notices. One that was posted twice is there twice.
func (m *Member) Received() []*flyway.Signal {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.received)
}

func (m *Member) receive(ctx context.Context, s *flyway.Signal) error {
	m.mu.Lock()
	m.received = append(m.received, s)
	onSignal := m.onSignal
	m.mu.Unlock()
	if onSignal == nil {
		return nil
	}
	return onSignal(ctx, s)
}

// RotateKey gives the member a new key, endorsed by its old one. Its replicas
// sign with it at once; its peers have yet to follow.
func (m *Member) RotateKey() {
	t := m.network.t
	t.Helper()
	_, err := m.Rotate(t.Context(), &flyway.RotateOptions{Next: m.newKey()})
	m.network.check("rotating the key of "+m.Host, err)
}

func (m *Member) signerFor(_ context.Context, key sign.Key) (sign.Signer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, signer := range m.keys {
		if signer.Public().Equal(key.Public) {
			return signer, nil
		}
	}
	return nil, flyway.ErrNoKey
}

// newKey makes a key, and keeps it for signerFor to find.
func (m *Member) newKey() sign.Signer {
	m.network.t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	m.network.check("making a key", err)
	signer, err := sign.FromCrypto(key)
	m.network.check("making a key", err)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.keys = append(m.keys, signer)
	return signer
}
