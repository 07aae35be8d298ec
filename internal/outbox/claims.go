package outbox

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
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/store"
)

// Claims let racing writers, in any process, sign a thing only once.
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

const (
	schema = "flyway-claim-v0"
	header = "# flyway claim: keeps racing writers from signing the same thing twice.\n" +
		"# It is safe to delete while nothing is sending.\n"
)

// claimBook reads and writes the claims in a store.
type claimBook struct{ records.View }

// ReadClaim returns the signal that the bytes of a claim hold, or nil if it is not valid.
func ReadClaim(ctx context.Context, v records.View, rec store.Record) (*gate.Signal, error) {
	c, err := claimBook{v}.decode(ctx, rec.Name, rec.Data)
	return c.Signal, err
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
	claimMeta
}

// claimMeta is what a record holds besides its signal.
type claimMeta struct {
	claimedAt time.Time
	// swaps counts the writes, so that no two have the same bytes.
	swaps float64
	// replaces is the holder of the writer's last claim, as the writer found it.
	replaces string
}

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

func encodeClaim(signal *gate.Signal, c claimMeta) []byte {
	tree := jsonv.Texts("schema", schema, "replaces", c.replaces)
	if signal != nil {
		tree = tree.With("signal", string(signal.Env.OutboxFile()))
	}
	if c.swaps > 0 {
		tree = tree.With("claimedAt", record.FormatTime(c.claimedAt)).With("swaps", c.swaps)
	}
	return append([]byte(header), codec.YAML(tree)...)
}

// peek returns a claim without finding out whether it is pending.
func (b claimBook) peek(ctx context.Context, name string) (Claim, error) {
	data, err := b.Store().Get(ctx, name, limits.Claim)
	if errors.Is(err, store.ErrNotFound) {
		return Claim{Name: name}, nil
	}
	if store.Unusable(err) {
		err = errors.Join(err, errors.New("delete it: claims only order racing writers"))
	}
	if err != nil {
		return Claim{}, err
	}
	return b.decode(ctx, name, data)
}

// decode reads a claim's record.
func (b claimBook) decode(ctx context.Context, name string, data []byte) (Claim, error) {
	c := Claim{Name: name, data: append([]byte{}, data...)}
	document, _ := codec.ParseYAML(data, limits.Claim)
	tree, _ := document.(jsonv.Object)
	c.swaps, _ = tree.Value("swaps").(float64)
	if tree.Text("schema") != schema || tree.Text("signal") == "" {
		return c, nil
	}
	v, err := b.Gate.Judge(ctx, layout.Outbox, gate.Record{Data: []byte(tree.Text("signal"))})
	if err != nil || v.Refusal != nil {
		c.ended = endedSignal(v)
		return c, err
	}
	c.Signal, c.replaces, c.claimedAt = v.Signal, tree.Text("replaces"), v.Signal.SentAt
	if at, ok := record.ParseTime(tree.Text("claimedAt")); ok {
		c.claimedAt = at
	}
	return c, nil
}

// read returns a claim. It gives a living writer a moment to finish, so that just
// one caller reports having sent the signal; safety does not depend on the wait.
func (b claimBook) read(ctx context.Context, name string) (Claim, error) {
	const polls = 50
	c, err := b.peek(ctx, name)
	for try := 0; err == nil && c.Signal != nil; try++ {
		var sent bool
		if sent, err = b.sent(ctx, c.Signal); sent || err != nil {
			break
		}
		c.Abandoned = try == 0 && b.Now().Sub(c.claimedAt).Abs() > limits.ClaimLease
		if c.Abandoned || try == polls {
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
func (b claimBook) unsent(ctx context.Context, c Claim) (Claim, error) {
	// A receipt shows that it was sent, and that the outbox has lost it since.
	if sent, err := records.Exists(ctx, b.Store(), layout.ReceiptOf(c.Signal.Path())); sent || err != nil {
		c.Abandoned = false
		return c, err
	}
	// Its writer may have given it back while we waited.
	now, err := b.peek(ctx, c.Name)
	if err != nil || now.Signal == nil {
		return now, err
	}
	c.Pending = true
	// An accept claims its agreement first, and its subject second. If another answer has
	// won the subject since, the accept can never be sent, so this claim is free.
	if _, subject := c.Signal.Refs.Subject(); c.Signal.Decision() == envelope.Accept {
		if own := layout.AnswerClaim(c.Signal.To, subject); own != c.Name {
			answer, err := b.peek(ctx, own)
			if id := answer.holderID(); id != "" && id != c.Signal.ID && id != c.replaces {
				c.Signal, c.Pending = nil, false
			}
			return c, err
		}
	}
	return c, nil
}
