package consumer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/store"
)

// No replica compares its clock with another's. The holder of a lease rewrites the record four
// times in each term. Another takes over once it has seen the same content for a whole term. The
// holder stops its work three quarters of a term after its last good write began, which is sooner.

// A watch times how long another replica has been silent. Its zero value is ready.
type watch struct {
	seen  []byte
	since time.Time
}

// lapsed reports whether the record has stayed as it is for its holder's term.
func (w *watch) lapsed(at place) bool {
	if !bytes.Equal(w.seen, at.stored) {
		w.seen, w.since = at.stored, time.Now()
	}
	return time.Since(w.since) >= at.Term
}

var errLeaseLost = errors.New("the lease could not be renewed in time, so another replica may take over")

// A lease is one replica's turn at handling events.
type lease struct {
	store            store.Store
	consumer, holder string
	term             time.Duration

	mu     sync.Mutex
	at     place
	expiry *time.Timer // calls stop
	stop   context.CancelCauseFunc
}

// during takes the lease, and keeps it while work runs. work's context ends if the lease is
// lost. If another replica takes the lease first, during does nothing.
func (l *lease) during(ctx context.Context, work func(context.Context) error) (err error) {
	ctx, l.stop = context.WithCancelCause(ctx)
	defer l.stop(nil)
	l.expiry = time.AfterFunc(l.safeFor(), func() { l.stop(errLeaseLost) })
	defer l.expiry.Stop()
	err = l.update(ctx, func(p *place) { p.Holder, p.Term = l.holder, l.term })
	if errors.Is(err, store.ErrChanged) {
		return nil
	} else if err != nil {
		return err
	}

	// Renewing goes on until work returns, even if it was told to stop long before.
	working, done := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for pause(working, l.term/4) == nil {
			_ = l.update(ctx, func(*place) {}) // if it keeps failing, the lease expires
		}
	})
	defer func() {
		if lost := context.Cause(ctx); errors.Is(lost, errLeaseLost) {
			err = lost
		}
		done()
		renewing.Wait()
		err = cmp.Or(err, l.update(ctx, func(p *place) { p.Holder, p.Term = "", 0 }))
	}()
	return work(ctx)
}

func (l *lease) safeFor() time.Duration { return l.term - l.term/4 }

// update changes the record, which also renews the lease. It does so even after ctx has ended,
// so that a replica which is shut down repeats no event and keeps no other waiting.
func (l *lease) update(ctx context.Context, edit func(*place)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.safeFor())
	defer cancel()
	began := time.Now()
	err := l.swap(ctx, edit)
	if errors.Is(err, store.ErrChanged) {
		// A write of ours that seemed to fail may have landed.
		now, readErr := readPlace(ctx, l.store, l.consumer)
		if readErr == nil && now.Holder == l.holder {
			l.at = now
			err = l.swap(ctx, edit)
		}
	}
	if err == nil {
		l.expiry.Reset(l.safeFor() - time.Since(began))
	} else if errors.Is(err, store.ErrChanged) {
		l.stop(errLeaseLost)
	}
	return err
}

func (l *lease) swap(ctx context.Context, edit func(*place)) error {
	next := l.at
	edit(&next)
	next, err := next.write(ctx, l.store, l.consumer)
	if err == nil {
		l.at = next
	}
	return err
}
