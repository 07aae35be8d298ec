package flyway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/actions"
	"github.com/murmurations-ai/flyway-go/internal/courier"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/transport"
)

// This file asks a peer for what we have lost, and answers a peer that asks. Nothing is ever
// returned to whoever posts a request: the answer and the signals go by our own route to the peer.

// byAsking takes what the peer's latest answer encloses, and asks again unless that was all.
func (r *reconciling) byAsking(ctx context.Context) (*inbox.Reconciliation, error) {
	m := r.m
	// We may also have lost that we followed its key. If it cannot be looked up now, the
	// signals by a new key stay lacking, and Sync reports the cause.
	if _, err := m.Follow(ctx, r.peer); strict.Failed(err) {
		return nil, err
	}
	a, err := ledger.Ask(ctx, m.records, r.peer)
	if err != nil {
		return nil, err
	}
	if err := r.take(ctx, &a.Comparison, nil); err != nil {
		return nil, err
	}
	if len(r.taken) > 0 {
		if a, err = ledger.Ask(ctx, m.records, r.peer); err != nil {
			return nil, err
		}
	}
	a.Taken = r.taken
	if done, err := a.Finish(ctx, m.records); done || err != nil {
		return &a.Reconciliation, err
	}
	a.Pending = true
	return &a.Reconciliation, r.request(ctx, a)
}

// request delivers our request again, or signs a new one.
func (r *reconciling) request(ctx context.Context, a *ledger.Asking) error {
	m, request := r.m, a.Waiting
	if request == nil {
		sender, err := m.sender(ctx)
		if err != nil {
			return err
		}
		if takes, err := sender.Trust.TakesNotices(ctx, r.peer); err != nil {
			return err
		} else if !takes {
			return fmt.Errorf("%w: %s is not known to run software that answers a request; "+
				"reconcile with a copy of its repository", inbox.ErrNotAllowed, r.peer)
		}
		if request, err = actions.Ask(ctx, sender, r.peer, a.Next); err != nil {
			return err
		}
	}
	via, err := m.courier.PrivateRoute(ctx, r.peer, m.routes(nil))
	if err != nil {
		return err
	}
	if d := m.courier.Send(ctx, ledger.Public(request), m.routes(&SendOptions{Via: via})); d.Err != nil {
		return fmt.Errorf("our request has not reached %s: %w", r.peer, d.Err)
	}
	return nil
}

// answerRequests answers one request of each peer that has a turn left, and returns the answers. next
// is when the first of the other peers has one again. A replica with no key leaves them to one that has it.
func (m *Murmuration) answerRequests(ctx context.Context) (answers []*Sent, next time.Time, _ error) {
	requests, err := ledger.Requests(ctx, m.records)
	if err != nil || len(requests) == 0 {
		return nil, next, err
	}
	sender, err := m.sender(ctx)
	if err != nil {
		return nil, next, err
	}
	var failures []error
	for _, request := range requests {
		sent, notBefore, err := m.answerRequest(ctx, sender, request)
		if sent != nil {
			answers = append(answers, sent)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("answering the request of %s: %w", request.From, err))
		}
		if !notBefore.IsZero() && (next.IsZero() || notBefore.Before(next)) {
			next = notBefore
		}
	}
	return answers, next, errors.Join(failures...)
}

// answerRequest answers a request, or else returns when its sender next has a turn. Both are zero
// if there is no route to the sender, or another replica is answering.
func (m *Murmuration) answerRequest(
	ctx context.Context, sender *outbox.Sender, request envelope.Header,
) (_ *Sent, notBefore time.Time, _ error) {
	peer := request.From
	if reachable, err := m.courier.HasRoute(ctx, peer, m.routes(nil)); !reachable {
		return nil, notBefore, err
	}
	notBefore, err := actions.TakeTurn(ctx, m.records, peer)
	if err != nil || !notBefore.IsZero() {
		return nil, notBefore, err
	}
	// Without a private route, each signal keeps to the route that it first took.
	via, err := m.courier.PrivateRoute(ctx, peer, m.routes(nil))
	if err != nil {
		return nil, notBefore, err
	}
	answer, err := actions.Answer(ctx, sender, request, via != nil)
	if answer == nil {
		return nil, notBefore, err
	}
	routes := m.routes(&SendOptions{Via: via})
	// The answer goes last, so that its reader finds the signals already there. If they fail, it asks again.
	body, _ := answer.Body.(envelope.Notice)
	err = m.deliverAgain(ctx, peer, body.Redelivery.Again, routes)
	return sentOf(m.courier.Send(ctx, ledger.Public(answer), routes)), notBefore, err
}

// deliverAgain resends signals to a peer until it seems to be down, or has had its share of time. It
// goes on past one that the peer refuses, as it does an answer to a signal that it has yet to take back.
func (m *Murmuration) deliverAgain(ctx context.Context, peer DID, ids []string, routes courier.Routes) error {
	began := time.Now()
	for _, id := range ids {
		if time.Since(began) >= limits.AnswerTime {
			break
		}
		signal, err := m.box.Get(ctx, m.self, peer, id)
		if err != nil {
			return err
		}
		failure, failed := errors.AsType[*transport.Error](m.courier.Resend(ctx, signal, routes).Err)
		if failed && !failure.Permanent {
			break
		}
	}
	return nil
}
