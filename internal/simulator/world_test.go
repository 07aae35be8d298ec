package simulator

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"pgregory.net/rapid"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

var ctx = context.Background()

func must[T any](v T, err error) T { return testutil.Must(v, err) }

// longAgo is when everyone recognized everyone, so that no wrong clock predates it.
var longAgo = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// A world is the state of one history: the parties, the network and the clock. It is also
// every party's transport.
type world struct {
	t *rapid.T
	// random makes the choices within a move. Rapid seeds it anew for each.
	random  *rand.Rand
	now     time.Time
	parties []*party
	liar    *party // nil if nobody lies
	// older runs software from before rules, and keeps its key. It is nil if nobody does.
	older *party
	// hasPeople is whether parties may name their people, and urgent whether those approve all at once.
	hasPeople, urgent bool
	// endedKey is set while the liar signs with that, in place of its present key.
	endedKey *sign.Key
	ids      []string // every agreement id so far
	// post, if set, delivers in place of the simulated network.
	post func(context.Context, transport.Parcel) (transport.Receipt, error)
	// reached has the situations that this history came to, for the log.
	reached map[string]bool

	mu             sync.Mutex             // Sync delivers and signs from several goroutines
	keys           map[string]sign.Signer // by public key
	replaced       map[string]bool        // the public keys that some copy has replaced
	signatures     map[string]*signature  // by their text in a record
	posted         []letter               // during this move
	deliveriesFail bool                   // whether deliveries fail during this move

	keyIDs    map[string]string             // by public key
	rules     map[string]rule               // by public key
	approvals map[string]approval           // by their text in a record
	approvers map[people.Statement][]string // the names of those who have approved
	shown     map[string]string             // the digest that people were shown for a directive, an accept or an entry
	forced    map[string]bool               // the ids of the proposals that someone has answered with force

	inFlight []letter
	sent     []letter           // every letter so far, all of which the liar can read
	parsed   map[string]*record // by the file's text
}

// A party is one murmuration.
type party struct {
	did  flyway.DID
	skew time.Duration
	main *clone
	// twin is a second clone, and base has the files that both started from.
	twin *clone
	base map[string]string
	// thief has a copy of the records and the key, and has not been found out.
	thief *clone
	// wasRobbed is whether it has ever had one.
	wasRobbed bool
	// retired are copies that hold an ended key.
	retired []*clone
	// recovery is nil until the party has committed to nextRecovery.
	recovery, nextRecovery sign.Signer
	// owesVouch is whether a merge may have brought signals that its key has yet to vouch for.
	owesVouch bool
	people    []*person
	// keyless is a clone for its people, and keylessBase has the files that this started from.
	keyless     *clone
	keylessBase map[string]string
	directives  []directive
	// backup is a copy of its records from some earlier time, or nil.
	backup *clone
	// address is where it last moved to, and told has the peers to which it signed a notice of that.
	address string
	told    []flyway.DID
}

// A clone is one copy of a party's records.
type clone struct {
	*flyway.Murmuration
	opts  flyway.Options
	owner *party
	// forges is set for a thief's copy, and for one with an ended key.
	forges  bool
	keyless bool
	// rotation is the latest change of key that it has asked for, until that is made.
	rotation *rotation
	// sentAs has the id of the first signal that each draft became.
	sentAs map[string]string
	// mergedSends is what [world.approvedSends] gave just after the latest merge.
	mergedSends map[string]int
	// knows has the public keys that it has had or followed.
	knows map[string]bool
	// sawEnd has the digests of the terms that it has shown as closed or superseded.
	// sawEndComplete has those of them that were complete at the time.
	sawEnd, sawEndComplete map[string]bool
	// changed is whether its records may differ from when they were last checked.
	changed bool
}

// A letter is a signal on the network.
type letter struct {
	from, to flyway.DID
	data     []byte
}

func newWorld(t *rapid.T) *world {
	w := &world{
		t: t, now: time.Date(2026, 9, 1, 0, 0, 0, 0, time.UTC), reached: map[string]bool{},
		keys: map[string]sign.Signer{}, signatures: map[string]*signature{},
		parsed: map[string]*record{}, replaced: map[string]bool{},
		keyIDs: map[string]string{}, rules: map[string]rule{}, approvals: map[string]approval{},
		approvers: map[people.Statement][]string{}, shown: map[string]string{}, forced: map[string]bool{},
	}
	w.random = rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "world"), 0))
	w.hasPeople = w.chance(1, 2)
	for _, name := range strings.Split("abcde", "")[:3+w.random.IntN(3)] {
		p := &party{did: must(flyway.ParseDID("did:web:" + name + ".test"))}
		records, key := store.NewMemory(), w.newKey()
		opts := flyway.Options{Store: records, Signer: key, Now: w.clockOf(p)}
		must(flyway.Init(ctx, opts, flyway.Profile{DID: p.did, Name: name}))
		p.main = w.open(p, records)
		p.main.knows[string(key.Public())] = true
		w.parties = append(w.parties, p)
		if w.hasPeople {
			w.hire(p, name)
		}
		// With a recovery key, no rule is ever changed by its own people.
		if !w.hasPeople || w.chance(1, 2) {
			p.recovery = w.newKey()
			must(p.main.CommitRecovery(ctx, p.recovery.Public(), nil))
		}
	}
	if w.chance(2, 3) {
		w.liar = pick(w, w.parties)
	}
	if w.hasPeople && w.chance(1, 2) {
		w.older = pick(w, w.honest())
	}
	for _, p := range w.parties {
		if w.hasPeople && p != w.older && (w.chance(2, 3) || p == w.liar && w.chance(2, 3)) {
			w.t.Logf("%v starts with a rule", p)
			w.promptly(func() { w.changeKey(p.main, flyway.RotateOptions{People: w.someRule(p), Recovery: p.recovery}) })
		}
	}
	for _, p := range w.parties {
		for _, peer := range w.others(p) {
			w.recognize(p.main, peer.main)
		}
	}
	t.Logf("%d parties; the liar is %v; older software has %v", len(w.parties), w.liar, w.older)
	return w
}

func (p *party) String() string { return p.did.String() }

func (c *clone) String() string {
	switch {
	case c.forges:
		return c.owner.String() + " (forged)"
	case c.keyless:
		return c.owner.String() + " (keyless)"
	case c == c.owner.twin:
		return c.owner.String() + " (twin)"
	}
	return c.owner.String()
}

func (w *world) clockOf(p *party) func() time.Time {
	return func() time.Time { return w.now.Add(p.skew) }
}

// open returns a new clone of p over these records.
func (w *world) open(p *party, records store.Store) *clone {
	c := &clone{
		owner: p, changed: true, sentAs: map[string]string{},
		knows: map[string]bool{}, sawEnd: map[string]bool{}, sawEndComplete: map[string]bool{},
	}
	var seed [32]byte
	copy(seed[:], fmt.Sprint(w.random.Uint64()))
	c.opts = flyway.Options{
		Store: records, Transport: w, Now: w.clockOf(p), Rand: rand.NewChaCha8(seed),
		// Sync must look nobody up, since following keys is a move of its own.
		HTTPClient: testutil.OfflineClient(), AllowPrivate: true, NoGitHubDefault: true,
		SignerFor: func(_ context.Context, key sign.Key) (sign.Signer, error) {
			if c.keyless {
				return nil, flyway.ErrNoKey
			}
			return w.signerOf(c, key), nil
		},
	}
	c.Murmuration = must(flyway.Open(ctx, c.opts))
	return c
}

// copyOf returns a new clone with the files that git would carry.
func (w *world) copyOf(c *clone) *clone {
	records := store.NewMemory()
	for name, data := range w.tracked(c) {
		testutil.Check(w.t, records.Create(ctx, name, []byte(data)))
	}
	twin := w.open(c.owner, records)
	twin.knows = maps.Clone(c.knows)
	twin.sawEnd = maps.Clone(c.sawEnd)
	twin.sawEndComplete = maps.Clone(c.sawEndComplete)
	twin.sentAs, twin.mergedSends = maps.Clone(c.sentAs), c.mergedSends
	return twin
}

// tracked returns the files of a clone that git would carry.
func (w *world) tracked(c *clone) map[string]string {
	all := testutil.Snapshot(w.t, c.opts.Store)
	maps.DeleteFunc(all, func(name, _ string) bool {
		return strings.HasPrefix(name, "flyway/claims/") || strings.HasPrefix(name, "flyway/folders/")
	})
	return all
}

func (*world) Name() string { return "simulated" }

func (w *world) Deliver(ctx context.Context, p transport.Parcel) (transport.Receipt, error) {
	if w.post != nil {
		return w.post(ctx, p)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.deliveriesFail {
		return transport.Receipt{}, errors.New("lost")
	}
	w.posted = append(w.posted, letter{p.From, p.To, p.Data})
	return transport.Receipt{State: transport.Accepted}, nil
}

// collect puts what was posted in flight, in an order that does not depend on the
// scheduler. Some of the liar's letters never leave.
func (w *world) collect() {
	slices.SortFunc(w.posted, func(a, b letter) int { return bytes.Compare(a.data, b.data) })
	for _, l := range w.posted {
		l, sent := w.withoutApprovals(l)
		if !sent {
			continue
		}
		w.sent = append(w.sent, l)
		if w.party(l.from) != w.liar || w.chance(7, 8) {
			w.inFlight = append(w.inFlight, l)
		}
	}
	w.posted = nil
}

// offer puts a letter through a clone's gate, and reports whether it was taken.
func (w *world) offer(c *clone, l letter) bool {
	_, stored, err := c.Inbox().Receive(ctx, l.data)
	if _, refused := errors.AsType[*inbox.Refusal](err); refused {
		return false
	}
	testutil.Check(w.t, err)
	if stored {
		c.changed = true
		w.t.Logf("  %v gets %v", c, w.read(l.data))
	}
	return true
}

// deliverAll offers every letter in flight. One that is refused stays there.
func (w *world) deliverAll() {
	w.collect()
	w.random.Shuffle(len(w.inFlight), func(i, j int) { w.inFlight[i], w.inFlight[j] = w.inFlight[j], w.inFlight[i] })
	w.inFlight = slices.DeleteFunc(w.inFlight, func(l letter) bool { return w.offer(w.party(l.to).main, l) })
}

// allowed reports whether a step worked. It fails the test on any error that is not a
// rule's refusal.
func (w *world) allowed(err error) bool {
	w.t.Helper()
	if err == nil {
		return true
	}
	_, refused := errors.AsType[*inbox.Refusal](err)
	rules := []error{
		inbox.ErrNotAllowed, inbox.ErrAgreementExists, inbox.ErrIncomplete,
		inbox.ErrNotFound, inbox.ErrAnswered, peers.ErrUnrecognized,
	}
	if !refused && !slices.ContainsFunc(rules, func(rule error) bool { return errors.Is(err, rule) }) {
		w.t.Fatalf("unexpected error: %v", err)
	}
	w.t.Logf("  refused: %v", err)
	return false
}

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

// pickRecent prefers the end of a list, where things are still under way.
func pickRecent[T any](w *world, from []T) T {
	return from[max(w.random.IntN(len(from)), w.random.IntN(len(from)), w.random.IntN(len(from)))]
}

func (w *world) chance(times, outOf int) bool { return w.random.IntN(outOf) < times }

func (w *world) party(id flyway.DID) *party {
	return w.parties[slices.IndexFunc(w.parties, func(p *party) bool { return p.did == id })]
}

func (w *world) others(p *party) []*party {
	return slices.DeleteFunc(slices.Clone(w.parties), func(other *party) bool { return other == p })
}

func (w *world) honest() []*party { return w.others(w.liar) }

func (p *party) clones() []*clone {
	if p.twin == nil {
		return []*clone{p.main}
	}
	return []*clone{p.main, p.twin}
}

// actor picks the clone that makes the next move.
func (w *world) actor() *clone {
	c := pick(w, pick(w, w.parties).clones())
	c.changed = true
	return c
}
