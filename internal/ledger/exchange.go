package ledger

import (
	"context"
	"path"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// An exchange is the signals between us and one peer, as one store holds them, by id.
type exchange struct {
	store        store.Store
	ours, theirs map[string]recordCopy
	// repliedTo has, for each side of our own store, the ids that the other side's signals reply to.
	repliedTo map[layout.Side]map[string]bool
	// request is our latest request for what we have lost. redelivery is the peer's answer to the
	// latest that it has answered. Notices of those two kinds are in neither map, since nobody needs them back.
	request, redelivery *gate.Signal
}

// A recordCopy is one side's copy of a record. It has a digest, or else an issue.
type recordCopy struct {
	path, digest, issue string
	sentAt              time.Time
	size                int
	valid, ends         bool
	// answers is the id of a response's subject.
	answers string
}

// on returns the signals that belong on one side of our own store.
func (e *exchange) on(side layout.Side) map[string]recordCopy {
	if side == layout.Outbox {
		return e.ours
	}
	return e.theirs
}

// readExchange reads our store or, if isPeers is set, a copy of the peer's. Either way each signal is
// judged as if it lay in our own.
func readExchange(ctx context.Context, v records.View, peer did.DID, s store.Store, isPeers bool) (*exchange, error) {
	e := &exchange{
		store: s, ours: map[string]recordCopy{}, theirs: map[string]recordCopy{},
		repliedTo: map[layout.Side]map[string]bool{layout.Inbox: {}, layout.Outbox: {}},
	}
	for _, side := range []layout.Side{layout.Outbox, layout.Inbox} {
		folder := side.Folder(peer)
		if isPeers {
			folder = side.Opposite().Folder(v.Gate.Us)
		}
		for rec, err := range s.List(ctx, folder, envelope.MaxSize) {
			if err != nil {
				return nil, err
			}
			// Deeper folders belong to other DIDs.
			deeper := path.Dir(rec.Name) != folder && len(rec.Name) > len(folder)
			if deeper || !records.Considered(rec) {
				continue
			}
			c, id := recordCopy{path: rec.Name, size: len(rec.Data)}, layout.ID(rec.Name)
			rec.Name = side.Signal(peer, id)
			verdict, err := v.Gate.Judge(ctx, side, records.ForGate(rec))
			if err != nil {
				return nil, err
			}
			e.add(side, id, c, verdict)
		}
	}
	return e, nil
}

func (e *exchange) add(side layout.Side, id string, c recordCopy, verdict gate.Verdict) {
	if n := noticeIn(verdict.Signal); verdict.Signal.Counts() && (n.Request != nil || n.Redelivery != nil) {
		if verdict.Refusal == nil {
			e.addNotice(verdict.Signal, n)
		}
		return
	}
	// A step after the signature's may fail only because of a record that one side lacks.
	if verdict.Signal.Counts() || verdict.Refusal.Code.AfterSignature() {
		h := verdict.Env.Header()
		c.digest, c.sentAt, c.valid = verdict.Env.Digest(), h.SentAt, verdict.Refusal == nil
		c.ends = verdict.Signal != nil && verdict.Signal.IsEnding()
		if h.Kind == envelope.KindRespond {
			_, c.answers = h.Refs.Subject()
		}
		if replied := gate.RepliedTo(h); replied != "" {
			e.repliedTo[side.Opposite()][layout.ID(replied)] = true
		}
	} else {
		c.issue = verdict.Refusal.Error()
	}
	e.on(side)[id] = c
}

// addNotice keeps a request of ours, or a peer's answer to one, if it is the latest so far.
func (e *exchange) addNotice(s *gate.Signal, n envelope.Notice) {
	switch {
	case s.Ours() && n.Request != nil:
		if e.request == nil || gate.ByDate(s, e.request) > 0 {
			e.request = s
		}
	case !s.Ours() && n.Redelivery != nil && !e.answers(e.redelivery):
		// The outbox is read first, so our latest request is known, and its answer wins. Among
		// answers to others, the requests' ids begin with the time, and so give their order.
		if e.redelivery == nil || e.answers(s) || s.Refs.InReplyTo > e.redelivery.Refs.InReplyTo {
			e.redelivery = s
		}
	}
}

// answers reports whether a redelivery, which may be nil, is in reply to our latest request.
func (e *exchange) answers(redelivery *gate.Signal) bool {
	return redelivery != nil && e.request != nil && redelivery.Refs.InReplyTo == e.request.ID
}

// noticeIn returns the body of a signal, which may be nil, if that is a notice.
func noticeIn(s *gate.Signal) (n envelope.Notice) {
	if s != nil {
		n, _ = s.Body.(envelope.Notice)
	}
	return n
}

// sendersReceipt reads the receipt of a signal in its sender's store.
func sendersReceipt(ctx context.Context, senders store.Store, to did.DID, id string) (transport.Receipt, error) {
	data, err := senders.Get(ctx, layout.Receipt(to, id), limits.Record)
	if err != nil && !store.Unusable(err) {
		return transport.Receipt{}, err
	}
	return receipt.Decode(data), nil
}

// wasSent reports whether a signal has left its sender, by the sender's receipt r. One that was only
// recorded, or was abandoned, must stay where it is.
//
// A failed attempt counts if the recipient refused the signal or has replied to it, since it then
// arrived. Otherwise the sender may yet abandon it, and retries it if not. But an ending binds its
// sender already, and a restored recipient must not go on without it while a retry is hours away.
func (c recordCopy) wasSent(r transport.Receipt, repliedTo bool) bool {
	attempted := r.Attempts > 0 && r.Transport != transport.NoneName && !r.Abandoned
	return r.Delivered || attempted && (r.Code != "" || repliedTo || c.ends)
}
