package transport

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"log/slog"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// Options configure a [Courier].
type Options struct {
	// Now is the clock; time.Now if nil.
	Now func() time.Time
	// Logger hears of receipts that could not be stored; silent if nil.
	Logger *slog.Logger
}

// A Courier hands signals from one outbox to transports, and keeps the receipts.
// It is safe for concurrent use, also with other processes.
type Courier struct {
	store    store.Store
	registry *peers.Registry
	box      *inbox.Box
	now      func() time.Time
	log      *slog.Logger

	mu         sync.Mutex
	lastQueued int64
	retrying   map[did.DID]bool // the peers that a call of Retry is busy with
}

// NewCourier returns the courier for a store, with that store's registry and box.
func NewCourier(s store.Store, registry *peers.Registry, box *inbox.Box, opts Options) *Courier {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	log := cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	return &Courier{store: s, registry: registry, box: box, now: opts.Now, log: log, retrying: map[did.DID]bool{}}
}

var errNotOurs = fmt.Errorf("%w: only a signal from our outbox can be delivered", inbox.ErrNotAllowed)

// parcel reads the signal back, so that nothing leaves that is not in the outbox.
func (c *Courier) parcel(ctx context.Context, s *inbox.Signal) (Parcel, recipient, error) {
	if s == nil || !s.Ours() {
		return Parcel{}, recipient{}, errNotOurs
	}
	s, err := c.box.Get(ctx, s.From(), s.To(), s.ID())
	if err != nil {
		return Parcel{}, recipient{}, err
	}
	to, err := c.recipient(ctx, s.To(), isEnding(s))
	if err != nil {
		return Parcel{}, recipient{}, err
	}
	return Parcel{
		From: s.From(), To: s.To(), ID: s.ID(),
		Path: inbox.Path(s.From(), s.ID()), Data: s.Envelope().InboxFile(), InboxURL: to.inboxURL, GitURL: to.gitURL,
	}, to, nil
}

// Receipt returns the receipt on file for a signal of ours. With none, or a
// damaged one, the state is [Recorded]. One that cannot be read is an error.
func (c *Courier) Receipt(ctx context.Context, s *inbox.Signal) (Receipt, error) {
	last, err := c.read(ctx, receiptPath(s))
	return last.Receipt, err
}

// A Delivery is one file of the outbox, and how far it has got. If the file does
// not verify, Signal is nil and Refusal says why.
type Delivery struct {
	Path    string
	Signal  *inbox.Signal
	Refusal *inbox.Refusal
	Receipt Receipt
	// Err is why the call that returned this could not deliver the signal.
	Err error
}

// Deliveries yields the outbox in the order of its paths. A signal that its
// recipient has answered is [Accepted], whatever its receipt says.
func (c *Courier) Deliveries(ctx context.Context, f inbox.Filter) iter.Seq2[Delivery, error] {
	return func(yield func(Delivery, error) bool) {
		answered := map[did.DID]map[string]bool{}
		for r, err := range c.box.Outbox(ctx, f) {
			d := Delivery{Path: r.Path, Signal: r.Signal, Refusal: r.Refusal}
			if err == nil && r.Signal != nil {
				d.Receipt, err = c.standing(ctx, r.Signal, answered)
			}
			if !yield(d, err) || err != nil {
				return
			}
		}
	}
}

func (c *Courier) standing(ctx context.Context, s *inbox.Signal, answered map[did.DID]map[string]bool) (Receipt, error) {
	r, err := c.Receipt(ctx, s)
	if err != nil || r.State == Accepted {
		return r, err
	}
	if answered[s.To()] == nil {
		if answered[s.To()], err = c.answeredBy(ctx, s.To()); err != nil {
			return r, err
		}
	}
	if answered[s.To()][s.ID()] {
		r = r.in(Accepted)
		r.Detail = "the recipient has answered it"
	}
	return r, nil
}

// answeredBy returns the ids that a peer's valid signals reply to.
func (c *Courier) answeredBy(ctx context.Context, peer did.DID) (map[string]bool, error) {
	ids := map[string]bool{}
	for r, err := range c.box.Check(ctx, inbox.Filter{Peer: peer}) {
		if err != nil {
			return nil, err
		}
		if r.Signal == nil {
			continue
		}
		id := r.Signal.Refs().InReplyTo
		if r.Signal.Kind() == envelope.KindRespond {
			_, id = r.Signal.Refs().Subject()
		}
		ids[id] = true
	}
	return ids, nil
}
