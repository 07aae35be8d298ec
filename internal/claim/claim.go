// Package claim lets racing writers, in any process, sign a thing only once.
//
// A claim is a record with a fixed name, such as the name for answering one
// subject. It holds a whole signed signal. A writer
//
//  1. reads the claims that it needs, decides, and signs;
//  2. swaps each for one that holds its signal, in the order given. If a swap
//     fails, another writer got there first, and it starts again;
//  3. writes the signal to the outbox, from which moment it is sent.
//
// A writer that fails at 2 or 3 gives its claims back. One that is killed there
// leaves them pending: they hold a signal that is not in the outbox. A call that
// asks for the same signal finishes it. A call that asks for anything else never
// does, because the first may have been reported as failed: it is refused while
// the writer could still be alive, and then takes the claim.
//
// Claims only order writers. What was sent is what is in the outbox.
package claim

import (
	"context"
	"errors"
	"time"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/store"
)

const (
	schema = "flyway-claim-v0"
	header = "# flyway claim: keeps racing writers from signing the same thing twice.\n" +
		"# It is safe to delete while nothing is sending.\n"
)

// A Book reads and writes the claims in a store.
type Book struct {
	Store store.Store
	Gate  gate.Gate
	Now   func() time.Time
}

// A Claim is the state of one name.
type Claim struct {
	Name string
	// Signal is the holder. It is nil if the claim is free, or its record is damaged.
	Signal *gate.Signal
	// Pending is whether Signal is not in the outbox.
	Pending bool
	// Abandoned is whether it has been pending for longer than any writer takes.
	Abandoned bool

	data []byte // nil if there is no record
	// ended is a holder that an ended key signed, which leaves the claim free.
	ended *gate.Signal
	content
}

// content is what a record holds besides its signal.
type content struct {
	claimedAt time.Time
	// swaps counts the writes, so that no two have the same bytes.
	swaps float64
	// replaces is the holder of the writer's last claim, as the writer found it.
	replaces string
}

// Exists reports whether the name has ever been claimed.
func (c Claim) Exists() bool { return c.data != nil }

// Sent returns the holder if it is in the outbox, or else nil.
func (c Claim) Sent() *gate.Signal {
	if c.Pending {
		return nil
	}
	return c.Signal
}

func (c Claim) holderID() string {
	if c.Signal == nil {
		return ""
	}
	return c.Signal.ID
}

func encode(signal *gate.Signal, c content) []byte {
	tree := jsonv.Texts("schema", schema, "replaces", c.replaces)
	if signal != nil {
		tree = tree.With("signal", string(signal.Env.OutboxFile()))
	}
	if c.swaps > 0 {
		tree = tree.With("claimedAt", record.FormatTime(c.claimedAt)).With("swaps", c.swaps)
	}
	return append([]byte(header), codec.YAML(tree)...)
}

// Peek returns a claim without finding out whether it is pending.
func (b Book) Peek(ctx context.Context, name string) (Claim, error) {
	data, err := b.Store.Get(ctx, name, limits.Claim)
	if errors.Is(err, store.ErrNotFound) {
		return Claim{Name: name}, nil
	}
	if store.Unusable(err) {
		err = errors.Join(err, errors.New("delete it: claims only order racing writers"))
	}
	if err != nil {
		return Claim{}, err
	}
	return b.Decode(ctx, name, data)
}

// Decode reads a claim's record.
func (b Book) Decode(ctx context.Context, name string, data []byte) (Claim, error) {
	c := Claim{Name: name, data: append([]byte{}, data...)}
	document, _ := codec.ParseYAML(data, limits.Claim)
	tree, _ := document.(jsonv.Object)
	c.swaps, _ = tree.Value("swaps").(float64)
	if tree.Text("schema") != schema || tree.Text("signal") == "" {
		return c, nil
	}
	v, err := b.Gate.Judge(ctx, layout.Outbox, gate.Record{Data: []byte(tree.Text("signal"))})
	if err != nil || v.Refusal != nil {
		c.ended = Ended(v)
		return c, err
	}
	c.Signal, c.replaces, c.claimedAt = v.Signal, tree.Text("replaces"), v.Signal.SentAt
	if at, ok := record.ParseTime(tree.Text("claimedAt")); ok {
		c.claimedAt = at
	}
	return c, nil
}

// Read returns a claim. It gives a living writer a moment to finish, so that just
// one caller reports having sent the signal; safety does not depend on the wait.
func (b Book) Read(ctx context.Context, name string) (Claim, error) {
	const polls = 50
	c, err := b.Peek(ctx, name)
	for try := 0; err == nil && c.Signal != nil; try++ {
		var sent bool
		if sent, err = b.sent(ctx, c.Signal); sent || err != nil {
			break
		}
		if c.Abandoned = try == 0 && b.Now().Sub(c.claimedAt).Abs() > limits.ClaimLease; c.Abandoned || try == polls {
			return b.unsent(ctx, c)
		}
		select {
		case <-ctx.Done():
			return c, ctx.Err()
		case <-time.After(limits.ClaimGrace / polls):
		}
	}
	return c, err
}

// unsent finds out what it means that a claim's signal is not in the outbox.
func (b Book) unsent(ctx context.Context, c Claim) (Claim, error) {
	// A receipt shows that it was sent, and that the outbox has lost it since.
	if sent, err := b.Exists(ctx, layout.Receipt(c.Signal.To, c.Signal.ID)); sent || err != nil {
		c.Abandoned = false
		return c, err
	}
	// Its writer may have given it back while we waited.
	now, err := b.Peek(ctx, c.Name)
	if err != nil || now.Signal == nil {
		return now, err
	}
	c.Pending = true
	// An accept claims its agreement first, and is void if it then lost its subject.
	if _, subject := c.Signal.Refs.Subject(); c.Signal.Decision() == envelope.Accept {
		if own := layout.AnswerClaim(c.Signal.To, subject); own != c.Name {
			answer, err := b.Peek(ctx, own)
			if id := answer.holderID(); id != "" && id != c.Signal.ID && id != c.replaces {
				c.Signal, c.Pending = nil, false
			}
			return c, err
		}
	}
	return c, nil
}

// Exists reports whether there is a record with this name. Something else in its
// place, or in its folder's, is none: that is what makes a write fail.
func (b Book) Exists(ctx context.Context, name string) (bool, error) {
	_, err := b.Store.Get(ctx, name, 0)
	if err == nil || errors.Is(err, store.ErrTooLarge) {
		return true, nil
	}
	if store.Unusable(err) {
		return false, nil
	}
	return false, err
}

// Backfill gives a name to a signal that is in the outbox, unless the name has a
// record. signal may be nil, for a record that only has to exist.
func (b Book) Backfill(ctx context.Context, name string, signal *gate.Signal) error {
	if err := b.Store.Create(ctx, name, encode(signal, content{})); !errors.Is(err, store.ErrExists) {
		return err
	}
	return nil
}
