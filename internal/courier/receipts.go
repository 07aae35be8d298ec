package courier

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

func receiptPath(s *inbox.Signal) string { return layout.Receipt(s.To(), s.ID()) }

// Receipt returns the receipt on file for a signal of ours. With none, or a damaged
// one, the signal is only recorded. One that cannot be read is an error.
func (c *Courier) Receipt(ctx context.Context, s *inbox.Signal) (transport.Receipt, error) {
	last, err := c.read(ctx, receiptPath(s))
	return last.Receipt, err
}

// A stored receipt has what it takes to replace it.
type stored struct {
	transport.Receipt
	name string
	data []byte // nil if there is no record
	// fault is why the record cannot be replaced, as when it is a symlink.
	fault error
}

func (c *Courier) read(ctx context.Context, name string) (stored, error) {
	// The largest limit, because replacing a damaged receipt needs its bytes.
	data, err := c.store.Get(ctx, name, limits.Peers)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return stored{Receipt: transport.Receipt{State: transport.Recorded}, name: name}, nil
	case store.Unusable(err):
		return stored{Receipt: receipt.Decode(nil), name: name, fault: err}, nil
	case err != nil:
		return stored{name: name}, fmt.Errorf("reading %s: %w", name, err)
	}
	return stored{Receipt: receipt.Decode(data), name: name, data: append([]byte{}, data...)}, nil
}

// list yields the records directly in a folder, since one below it belongs to
// another DID. A record that cannot be read is an error; a damaged one has no Data.
func (c *Courier) list(ctx context.Context, folder string) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		for rec, err := range c.store.List(ctx, folder, limits.Record) {
			switch {
			case err != nil:
				err = fmt.Errorf("listing %s: %w", folder, err)
			case rec.Err != nil && !store.Unusable(rec.Err):
				err = fmt.Errorf("reading %s: %w", rec.Name, rec.Err)
			case path.Dir(rec.Name) != folder:
				continue
			}
			if !yield(rec, err) || err != nil {
				return
			}
		}
	}
}

// replace returns [store.ErrChanged] if another has written since last was read.
func (c *Courier) replace(ctx context.Context, last stored, r transport.Receipt) (stored, error) {
	if last.fault != nil {
		return last, last.fault
	}
	data := receipt.Encode(r)
	if err := store.Replace(ctx, c.store, last.name, last.data, data); err != nil {
		return last, err
	}
	return stored{Receipt: r, name: last.name, data: data}, nil
}

// update stores what change makes of a receipt, unless it returns false. It
// starts from last, and asks again if another has written meanwhile.
func (c *Courier) update(
	ctx context.Context, last stored, change func(transport.Receipt) (transport.Receipt, bool),
) (stored, error) {
	for tries := 1; ; tries++ {
		r, wanted := change(last.Receipt)
		if !wanted {
			return last, nil
		}
		next, err := c.replace(ctx, last, r)
		if !errors.Is(err, store.ErrChanged) || tries == limits.ReceiptTries {
			return next, err
		}
		if last, err = c.read(ctx, last.name); err != nil {
			return next, err
		}
	}
}

// detach is for storing a receipt, which is worth doing for a cancelled call too.
func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), limits.ReceiptTimeout)
}

// warn only logs a receipt that could not be stored, since that loses no signal.
func (c *Courier) warn(ctx context.Context, name string, err error) {
	if err != nil {
		c.log.WarnContext(ctx, "could not store a receipt", "path", name, "error", err)
	}
}
