package flyway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/murmurations-ai/flyway-go/internal/actions"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/transport"
)

// Synced is what one pass of [Murmuration.Sync] did.
type Synced struct {
	// Tried has the deliveries that it attempted, and Left all that are still
	// undelivered, attempted or not. Notices are in neither: they need no person.
	Tried, Left []transport.Delivery
	// Followed has the peers whose change of keys it took.
	Followed []*peers.Recognition
	// NotFollowed has the cause for each peer whose keys it could not look up, or
	// whose change of key a person must confirm.
	NotFollowed map[DID]error
	// Completed has the approved drafts that it sent, or made an entry of.
	Completed []*Completed
	// Concluded has the ids of the agreements that it concluded.
	Concluded []string
	// PassedOn has the notices that it signed, each with the outcome of its delivery.
	PassedOn []*Sent
}

// Sync makes one pass over what needs doing without a person:
//
//   - It tries again the deliveries that are due. Each peer gets its signals in the order
//     in which they were sent; docs/delivery.md has the schedule.
//   - It follows peers' endorsed changes of key. This process looks at each peer on
//     its first pass and then hourly, or after a minute if [Murmuration.Handler] has
//     refused a signal of that peer for its signature.
//   - It completes the drafts that enough of our people have approved. That needs the key.
//   - It concludes the agreements that everyone has signed.
//   - Among three or more, it passes on the complete list of signatures, and each ending,
//     to the participants that are not known to have them, and shares our objections. That needs the key.
//
// Any number of replicas may call it at once. A peer's failure is in the result,
// which is never nil; the error is a failure of our own, such as the store's.
func (m *Murmuration) Sync(ctx context.Context) (*Synced, error) {
	s := &Synced{}
	var wg sync.WaitGroup
	var retryErr, draftErr, concludeErr, passErr error
	wg.Go(func() { s.Tried, s.Left, retryErr = m.courier.Retry(ctx, m.routes(nil)) })
	// Keys come first, since a co-signature may be by a new one.
	followErr := m.followDue(ctx, s)
	s.Completed, draftErr = m.completeReady(ctx)
	s.Concluded, concludeErr = m.concludeAll(ctx)
	// A conclusion that a failed read held up must not be overtaken by a notice.
	if !strict.Failed(concludeErr) {
		s.PassedOn, passErr = m.passOn(ctx)
	}
	answers, _, answerErr := m.answerRequests(ctx)
	if errors.Is(answerErr, ErrNoKey) || errors.Is(answerErr, errRotationWaits) {
		answerErr = nil
	}
	s.PassedOn = append(s.PassedOn, answers...)
	wg.Wait()
	return s, errors.Join(retryErr, followErr, draftErr, concludeErr, passErr, answerErr)
}

// concludeAll concludes what everyone has signed, and returns the ids. One agreement
// that fails holds up no other.
func (m *Murmuration) concludeAll(ctx context.Context) (ids []string, _ error) {
	due, err := ledger.Unconcluded(ctx, m.records)
	failures := []error{err}
	failed := map[string]error{}
	for _, id := range due {
		if _, err := m.Conclude(ctx, id, nil, nil); errors.Is(err, errRotationWaits) {
			continue
		} else if err != nil {
			failed[id] = fmt.Errorf("concluding %s: %w", id, err)
		} else {
			ids = append(ids, id)
		}
	}
	// Concluding one, or an exit that has just come, may have disputed or ended another. Its id
	// may then even name other terms. So an error counts only if the agreement is still due.
	if len(failed) > 0 {
		if still, err := ledger.Unconcluded(ctx, m.records); err == nil {
			due = still
		}
	}
	for _, id := range due {
		failures = append(failures, failed[id])
	}
	return ids, errors.Join(failures...)
}

// passOn signs and delivers the notices that we owe. A replica that has no key, or that is
// left without it by a rotation meanwhile, leaves them to one that has it.
func (m *Murmuration) passOn(ctx context.Context) ([]*Sent, error) {
	notices, err := m.signNotices(ctx)
	if errors.Is(err, ErrNoKey) || errors.Is(err, errRotationWaits) {
		err = nil
	}
	return m.deliver(ctx, notices, nil, nil), err
}

// signNotices asks for the key only if a notice is owed.
func (m *Murmuration) signNotices(ctx context.Context) (actions.Signed, error) {
	owed, err := ledger.NoticesOwed(ctx, m.records, func(peer DID) (bool, error) {
		return m.courier.HasRoute(ctx, peer, m.routes(nil))
	})
	if err != nil || len(owed) == 0 {
		return actions.Signed{}, err
	}
	sender, err := m.sender(ctx)
	if err != nil {
		return actions.Signed{}, err
	}
	return actions.PassOn(ctx, sender, owed)
}

// followDue follows the keys of the peers whose turn it is.
func (m *Murmuration) followDue(ctx context.Context, s *Synced) error {
	trust, err := m.registry.Load(ctx)
	if err != nil {
		return err
	}
	s.NotFollowed = map[DID]error{}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(limits.SyncPeers)
	for _, peer := range trust.Listed() {
		if ctx.Err() != nil || !m.schedule.take(peer, m.records.Now()) {
			continue
		}
		group.Go(func() error {
			r, err := m.Follow(ctx, peer)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				s.NotFollowed[peer] = err
			} else if len(r.Followed) > 0 {
				s.Followed = append(s.Followed, r)
			}
			return nil
		})
	}
	return group.Wait()
}

// A schedule says when this process looks at each peer's keys. Its zero value
// is ready.
type schedule struct {
	mu     sync.Mutex
	looked map[DID]time.Time
	wanted map[DID]bool
}

// sawUnknownKey has Sync look at a listed peer's keys soon. Anyone can cause it.
func (m *Murmuration) sawUnknownKey(peer DID) {
	s := &m.schedule
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wanted == nil {
		s.wanted = map[DID]bool{}
	}
	s.wanted[peer] = true
}

// take reports whether it is time to look at a peer's keys, and if so counts that
// as done, so that passes which overlap do not both look.
func (s *schedule) take(peer DID, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	wait := limits.FollowEvery
	if s.wanted[peer] {
		wait = limits.FollowSoonest
	}
	if last, ok := s.looked[peer]; ok && now.Sub(last).Abs() < wait {
		return false
	}
	if s.looked == nil {
		s.looked = map[DID]time.Time{}
	}
	s.looked[peer] = now
	delete(s.wanted, peer)
	return true
}

// Run calls [Murmuration.Sync] every five seconds, and logs what it did. No
// failure stops it: it returns the context's error, once its work has ended.
func (m *Murmuration) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ticker := time.NewTicker(limits.SyncEvery)
	defer ticker.Stop()
	// Passes may overlap, so that one which waits for a slow peer delays no other.
	slots := make(chan struct{}, limits.SyncPasses)
	for {
		select {
		case slots <- struct{}{}:
			wg.Go(func() {
				defer func() { <-slots }()
				if s, err := m.Sync(ctx); ctx.Err() == nil {
					s.log(ctx, cmp.Or(m.opts.Logger, slog.New(slog.DiscardHandler)), err)
				}
			})
		default:
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Synced) log(ctx context.Context, log *slog.Logger, err error) {
	for _, d := range s.Tried {
		log := log.With("to", d.Signal.To(), "id", d.Signal.ID(), "attempts", d.Receipt.Attempts)
		if d.Err != nil {
			log.WarnContext(ctx, "not delivered", "permanent", d.Receipt.Permanent, "error", d.Err)
		} else {
			log.InfoContext(ctx, "delivered")
		}
	}
	for _, r := range s.Followed {
		log.InfoContext(ctx, "followed a change of key", "peer", r.DID, "fingerprint", r.Fingerprint)
	}
	for peer, err := range s.NotFollowed {
		log.WarnContext(ctx, "could not follow a peer's keys", "peer", peer, "error", err)
	}
	for _, done := range s.Completed {
		log.InfoContext(ctx, "completed an approved draft", "draft", done.DraftID)
	}
	for _, id := range s.Concluded {
		log.InfoContext(ctx, "concluded", "agreement", id)
	}
	for _, notice := range s.PassedOn {
		log.InfoContext(ctx, "passed on a notice",
			"to", notice.Signal.To(), "id", notice.Signal.ID(), "delivered", notice.Err == nil)
	}
	if err != nil {
		log.ErrorContext(ctx, "could not sync", "error", err)
	}
}
