package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/clone"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A GitReport tells what a sync did in the clone and at its origin.
type GitReport struct {
	// Pulled is whether the origin had commits that the clone lacked.
	Pulled bool `json:"pulled"`
	// Mended has the files that mend wrote after the pull.
	Mended []string `json:"mended"`
	clone.Publication
	// Removed counts the deliveries' branches that were deleted.
	Removed int `json:"removedCount"`
}

// A round is one run of sync --git.
type round struct {
	w     *Workspace
	clone *clone.Clone
	r     *SyncReport
}

// syncWithGit makes the round, and starts it again each time that another clone pushes first.
func (w *Workspace) syncWithGit(ctx context.Context, r *SyncReport) error {
	c, err := clone.Open(ctx, w.Path("."), w.Logger)
	if err != nil {
		return err
	}
	defer c.Close(ctx)
	r.Git = &GitReport{Mended: []string{}}
	for try := 1; ; try++ {
		err := round{w, c, r}.run(ctx)
		if !errors.Is(err, clone.ErrBehind) {
			return err
		}
		// The next try finds again whatever is still wrong.
		r.Issues, r.Warnings = r.Issues[:0], nil
		if try == clone.Tries {
			r.Issues = []string{fmt.Sprintf("our records are not pushed, after %d tries: %v; %s", try, err, tryLater)}
			return nil
		}
		if err := clone.Pause(ctx); err != nil {
			return err
		}
	}
}

const tryLater = "nothing is lost, and once that has passed or is mended, flyway sync --git finishes the job"

// run is one try at the round.
func (o round) run(ctx context.Context) error {
	online, err := o.pull(ctx)
	if err != nil {
		return err
	}
	key, err := o.w.ownKey(ctx)
	if err != nil {
		return err
	}
	if err := o.sync(ctx, key); err != nil || !online {
		return err
	}
	if len(o.r.Completed) > 0 { // One may have changed our key.
		if key, err = o.w.ownKey(ctx); err != nil {
			return err
		}
	}
	published, err := o.clone.Publish(ctx, key)
	o.r.Git.Publication = published
	o.r.Warnings = append(o.r.Warnings, o.clone.Warnings()...)
	switch {
	case errors.Is(err, clone.ErrBehind):
		return err
	case err != nil:
		o.r.Issues = append(o.r.Issues, fmt.Sprintf("could not commit and push our records: %v; %s", err, tryLater))
	case o.clone.HasDeliveries() || len(o.r.Received) > 0:
		removed, err := o.w.git().RemoveTaken(ctx, o.w.Path("."))
		o.r.Git.Removed = len(removed)
		if err != nil {
			o.r.Warnings = append(o.r.Warnings, "could not remove the branches that we have taken: "+err.Error())
		}
	}
	return nil
}

// pull brings in what other clones have pushed. Without the origin, the round still does what it can.
func (o round) pull(ctx context.Context) (online bool, _ error) {
	if err := o.mendIfDue(ctx); err != nil { // a killed round may have left that
		return false, err
	}
	err := o.clone.Fetch(ctx)
	if _, unreachable := errors.AsType[clone.UnreachableError](err); unreachable && ctx.Err() == nil {
		o.r.Issues = append(o.r.Issues, fmt.Sprintf("could not reach the origin: %v; %s", err, tryLater))
		return false, nil
	} else if err != nil {
		return false, err
	}
	pulled, err := o.clone.Pull(ctx)
	if err != nil {
		return false, err
	}
	o.r.Git.Pulled = o.r.Git.Pulled || pulled
	return true, o.mendIfDue(ctx)
}

// mendIfDue mends the records after a merge has combined two clones' versions of one.
func (o round) mendIfDue(ctx context.Context) error {
	if !o.clone.MendDue() {
		return nil
	}
	mended, err := o.w.Mend(ctx, flyway.MendOptions{})
	if err != nil {
		return fmt.Errorf("mending after the pull: %w", err)
	}
	for _, repair := range mended.Repairs {
		if repair.Mended {
			o.r.Git.Mended = append(o.r.Git.Mended, repair.Path)
		} else {
			o.r.Warnings = append(o.r.Warnings, repair.Path+": "+repair.Text)
		}
	}
	return o.clone.Mended()
}

// sync receives and syncs. Nothing is signed until this clone has the turn to sign; if it
// has fallen behind by then, nothing is signed at all, and the error is [clone.ErrBehind].
func (o round) sync(ctx context.Context, key *clone.Key) error {
	opts := o.w.options()
	var turnErr error
	takeTurn := sync.OnceValue(func() error {
		turnErr = o.clone.TakeTurn(ctx)
		return turnErr
	})
	if key != nil {
		opts.KeyFile = ""
		opts.SignerFor = func(ctx context.Context, wanted sign.Key) (sign.Signer, error) {
			if wanted.ID == key.ID {
				return key.Signer, takeTurn()
			}
			// This round may have completed the draft of a rotation.
			later, err := o.w.ownKey(ctx)
			return cmp.Or(later, key).Signer, cmp.Or(err, takeTurn())
		}
	}
	m, err := flyway.Open(ctx, opts)
	if err != nil {
		return err
	}
	s := &Session{o.w, m}
	defer s.Close()
	if o.clone.WasKilled() {
		if err := s.resendCutShort(ctx, o.r); err != nil {
			return err
		}
	}
	if o.clone.HasDefault() {
		s.receiveAndSync(ctx, o.r)
	} else {
		s.syncOnce(ctx, o.r)
	}
	o.r.Warnings = slices.Concat(o.r.Warnings, s.checkOriginHasMoved(ctx), s.checkProfileCounts(ctx))
	return turnErr
}

// resendCutShort delivers, in order, what a killed round may have been delivering. Sync would
// wait a while for each, in case whoever began that delivery is still at it.
func (s *Session) resendCutShort(ctx context.Context, r *SyncReport) error {
	var waiting []*flyway.Signal
	for d, err := range s.m.Outbox(ctx, flyway.Filter{}) {
		if err != nil {
			return err
		}
		if d.Signal != nil && d.Receipt.State == transport.Recorded && time.Now().Before(d.Receipt.RetryAt) {
			waiting = append(waiting, d.Signal)
		}
	}
	slices.SortFunc(waiting, func(a, b *flyway.Signal) int { return a.SentAt().Compare(b.SentAt()) })
	failed := map[flyway.DID]bool{}
	for _, signal := range waiting {
		if failed[signal.To()] {
			continue
		}
		sent, err := s.m.Resend(ctx, signal, nil)
		if err != nil {
			return err
		}
		failed[signal.To()] = sent.Err != nil
		r.add(s.w, transport.Delivery{Signal: signal, Receipt: sent.Receipt, Err: sent.Err}, r.req.WithholdCauses)
	}
	return nil
}

// ownKey returns our current key, or nil if it is not at hand. Whatever then needs the key says why not.
func (w *Workspace) ownKey(ctx context.Context) (*clone.Key, error) {
	s, err := w.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	self, err := s.m.Peers().Self(ctx)
	if has, _ := s.m.HasKey(ctx); !has || err != nil {
		return nil, err
	}
	key := &clone.Key{Signer: w.Key, ID: self.Key().ID}
	if key.Signer == nil {
		key.Signer, err = w.keyInFile()
	}
	return key, err
}
