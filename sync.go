package flyway

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
//   - It concludes the agreements that everyone has signed. Among three or more, their
//     proposer needs the key for that.
//   - Among three or more, it passes on the complete list of signatures, and each ending,
//     to the participants that are not known to have them, and shares our objections. That needs the key.
//   - It answers peers that ask for what they have lost, at a bounded rate. That needs the key.
//
// On a store that has a feed, as PostgreSQL has, a pass that finds nothing written and
// nothing due reads only the feed and our DID document.
//
// Any number of replicas may call it at once. A peer's failure is in the result,
// which is never nil; the error is a failure of our own, such as the store's.
func (m *Murmuration) Sync(ctx context.Context) (*Synced, error) {
	s := &Synced{NotFollowed: map[DID]error{}}
	epoch, err := m.lookForNews(ctx)
	if err != nil {
		return s, err
	}
	var wg sync.WaitGroup
	var retryErr error
	wg.Go(func() { s.Tried, s.Left, retryErr = m.courier.Retry(ctx, m.routes(nil)) })
	if !m.resting(epoch) {
		p := &pass{Murmuration: m, synced: s, rest: rest{epoch: epoch}}
		if err = p.run(ctx); err == nil && !p.owed && ctx.Err() == nil {
			m.lull.rest.Store(&p.rest)
		}
	}
	wg.Wait()
	return s, errors.Join(retryErr, err)
}

// A pass is the steps of one call of Sync, apart from its retries.
type pass struct {
	*Murmuration
	synced *Synced
	// rest is what holds afterwards, unless a step fails or owed is set.
	rest
	// owed is set by a step that finds work, whether or not it can do that now. The next
	// pass then runs too, even if no record has been written.
	owed bool
}

func (p *pass) run(ctx context.Context) error {
	s := p.synced
	var draftErr, concludeErr, passErr error
	// Keys come first, since a co-signature may be by a new one.
	followErr := p.followDue(ctx)
	s.Completed, p.owed, draftErr = p.completeReady(ctx)
	s.Concluded, concludeErr = p.concludeAll(ctx)
	// A conclusion that a failed read held up must not be overtaken by a notice.
	if !strict.Failed(concludeErr) {
		s.PassedOn, passErr = p.passOn(ctx)
	}
	return errors.Join(followErr, draftErr, concludeErr, passErr, p.answer(ctx))
}

// answer answers peers' requests to deliver again. A replica with no key leaves them to one that has it.
func (p *pass) answer(ctx context.Context) error {
	// Only one pass answers at a time, so that a slow asker cannot take up all of Run's passes.
	if !p.answering.TryLock() {
		p.owed = true
		return nil
	}
	defer p.answering.Unlock()
	answers, next, err := p.answerRequests(ctx)
	p.synced.PassedOn, p.until = append(p.synced.PassedOn, answers...), next
	if leftToKeyHolder(err) {
		p.owed = true
		return nil
	}
	return err
}

// leftToKeyHolder reports whether a step failed only because this replica has no key to sign with now.
func leftToKeyHolder(err error) bool {
	return errors.Is(err, ErrNoKey) || errors.Is(err, errRotationWaits)
}

// concludeAll concludes what everyone has signed, and returns the ids. One agreement
// that fails holds up no other.
func (p *pass) concludeAll(ctx context.Context) (ids []string, _ error) {
	due, err := ledger.Unconcluded(ctx, p.records)
	p.owed = p.owed || len(due) > 0
	failures := []error{err}
	failed := map[string]error{}
	for _, id := range due {
		if _, err := p.Conclude(ctx, id, nil, nil); leftToKeyHolder(err) {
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
		if still, err := ledger.Unconcluded(ctx, p.records); err == nil {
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
func (p *pass) passOn(ctx context.Context) ([]*Sent, error) {
	notices, err := p.signNotices(ctx)
	if leftToKeyHolder(err) {
		err = nil
	}
	return p.deliver(ctx, notices, nil, nil), err
}

// signNotices asks for the key only if a notice is owed.
func (p *pass) signNotices(ctx context.Context) (actions.Signed, error) {
	owed, err := ledger.NoticesOwed(ctx, p.records, func(peer DID) (bool, error) {
		return p.courier.HasRoute(ctx, peer, p.routes(nil))
	})
	if err != nil || len(owed) == 0 {
		return actions.Signed{}, err
	}
	p.owed = true
	sender, err := p.sender(ctx)
	if err != nil {
		return actions.Signed{}, err
	}
	return actions.PassOn(ctx, sender, owed)
}

// followDue follows the keys of the peers whose turn it is.
func (p *pass) followDue(ctx context.Context) error {
	trust, err := p.registry.Load(ctx)
	if err != nil {
		return err
	}
	p.peers = trust.Listed()
	s := p.synced
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(limits.SyncPeers)
	for _, peer := range p.peers {
		if ctx.Err() != nil || !p.schedule.take(peer, p.records.Now()) {
			continue
		}
		group.Go(func() error {
			r, err := p.Follow(ctx, peer)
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

// due reports whether it is time to look at a peer's keys. The caller holds the lock.
func (s *schedule) due(peer DID, now time.Time) bool {
	wait := limits.FollowEvery
	if s.wanted[peer] {
		wait = limits.FollowSoonest
	}
	last, looked := s.looked[peer]
	return !looked || now.Sub(last).Abs() >= wait
}

func (s *schedule) anyDue(peers []DID, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(peers, func(peer DID) bool { return s.due(peer, now) })
}

// take reports whether a look at a peer's keys is due, and if so counts that as done,
// so that passes which overlap do not both look.
func (s *schedule) take(peer DID, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.due(peer, now) {
		return false
	}
	if s.looked == nil {
		s.looked = map[DID]time.Time{}
	}
	s.looked[peer] = now
	delete(s.wanted, peer)
	return true
}

// Run calls [Murmuration.Sync] every five seconds, logs what it did, and tells
// [Options].OnSync. No failure stops it: it returns the context's error, once its work has ended.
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
				s, err := m.Sync(ctx)
				if m.opts.Logger != nil && ctx.Err() == nil {
					m.logPass(ctx, s, err)
				}
				if m.opts.OnSync != nil {
					m.opts.OnSync(ctx, s, err)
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

func (m *Murmuration) logPass(ctx context.Context, s *Synced, err error) {
	log := m.opts.Logger
	for _, d := range s.Tried {
		m.courier.Log(ctx, d)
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
