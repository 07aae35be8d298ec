package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A playedHistory is a history of three parties, and what can be asked of the first.
type playedHistory struct {
	options flyway.Options
	// midway is the first party's store before the latest endings reached it.
	midway, end *faultyStore
	calls       map[string]readingCall
}

// A readingCall returns its result, and every error that the result reports.
type readingCall func(m *flyway.Murmuration) (any, error)

func collect[T any](seq iter.Seq2[T, error]) (all []T, _ error) {
	for item, err := range seq {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

// withDeliveries adds the failures that a send reports in its result, because the
// signal is on file by then.
func withDeliveries(sent *flyway.Sent, err error) (any, error) {
	if sent != nil {
		for _, s := range append([]*flyway.Sent{sent}, sent.Others...) {
			err = errors.Join(err, s.Err)
		}
		for _, cause := range []error{errDenied, errBroken} {
			if text := strings.Join(sent.Warnings, "; "); strings.Contains(text, cause.Error()) {
				err = errors.Join(err, fmt.Errorf("%s (%w)", text, cause))
			}
		}
	}
	return sent, err
}

func termsAmong(id string, members ...*flywaytest.Member) flyway.Proposal {
	var ids []flyway.DID
	for _, m := range members {
		ids = append(ids, m.DID())
	}
	return flyway.Proposal{Type: "agreement", Title: id, Body: "As discussed.", Agreement: must(agreement.New(testutil.Draft(id, ids...)))}
}

func playHistory(t *testing.T) *playedHistory {
	net, records := flywaytest.New(t), newFaultyStore(map[string]versionedRecord{}, 0)
	a, b, c := net.AddOn("a", records), net.Add("b"), net.Add("c")
	net.Acquaint(a, b, c)
	both := []flyway.Recipient{{DID: b.DID()}, {DID: c.DID()}}
	accepting := flyway.Response{Decision: flyway.Accept}
	// arrived returns the recipient's copy of a signal that was just sent.
	arrived := func(sent *flyway.Sent, err error) *flyway.Signal {
		s := delivered(sent, err)
		net.Advance(time.Second)
		to := map[flyway.DID]*flywaytest.Member{a.DID(): a, b.DID(): b, c.DID(): c}[s.To()]
		return must(to.Inbox().Get(ctx, s.From(), s.To(), s.ID()))
	}
	amending := func(parent string, p flyway.Proposal) flyway.Proposal {
		p.Agreement = must(p.Agreement.Amending(must(a.Agreement(ctx, parent)).Terms))
		return p
	}
	round := func(p flyway.Proposal) {
		sent := must(a.ProposeToAll(ctx, both, p, nil))
		arrived(b.Respond(ctx, arrived(sent, nil), accepting, nil))
		arrived(c.Respond(ctx, arrived(sent.Others[0], nil), accepting, nil))
	}

	// The first party's key is new too, and a clone of it has yet to hear of that.
	clone := a.Options
	clone.Store = records.copy()
	a.RotateKey()
	b.Meet(a.DID())
	c.Meet(a.DID())

	arrived(a.Respond(ctx, arrived(b.Propose(ctx, a.DID(), termsAmong("left", a, b), nil)), accepting, nil))
	must(a.Conclude(ctx, "left", nil, nil))
	round(termsAmong("charter", a, b, c))
	must(a.Conclude(ctx, "charter", nil, nil))
	c.RotateKey()
	a.Meet(c.DID())
	b.Meet(c.DID())
	withdrawn := arrived(b.Propose(ctx, a.DID(), termsAmong("withdrawn", a, b), nil))
	late := termsAmong("open", a, c)
	late.Deadline = "2020-01-01" // so that accepting it comes with a warning
	open := arrived(c.Propose(ctx, a.DID(), late, nil))
	p := &playedHistory{options: a.Options, midway: records.copy()}

	arrived(b.Withdraw(ctx, withdrawn.ID(), "", nil, nil))
	arrived(b.Exit(ctx, a.DID(), flyway.Exit{TargetType: "agreement", Target: "left"}, nil))
	round(amending("charter", termsAmong("charter-2", a, b, c)))
	tension := arrived(b.Tension(ctx, a.DID(), overrun, nil))
	ours := arrived(a.Tension(ctx, c.DID(), overrun, nil))
	answer := arrived(c.Respond(ctx, ours, flyway.Response{Decision: flyway.Dispute, Reason: "Not so."}, nil))
	c.Down()
	stuck := must(a.Tension(ctx, c.DID(), overrun, nil)).Signal
	c.Up()
	nowhere := &flyway.SendOptions{Via: transport.ToStore(records.copy())}
	incoming := delivered(c.Exit(ctx, a.DID(), flyway.Exit{TargetType: "agreement", Target: "charter"}, nowhere))
	stray := must(must(flyway.Open(ctx, clone)).Tension(ctx, b.DID(), overrun, nil)).Signal
	testutil.Check(t, records.Create(ctx, stray.Path(), must(clone.Store.Get(ctx, stray.Path(), 1<<20))))
	b.RotateKey()
	rotated, theirs := must(b.Identity(ctx)), store.NewMemory()
	must(store.Copy(ctx, theirs, c.Options.Store))
	amendment, revival := amending("charter-2", termsAmong("charter-3", a, b, c)), amending("left", termsAmong("left-2", a, b))

	now, next := net.Now().Add(time.Hour), testutil.Signer("the next key")
	p.end, p.options.Now = records, func() time.Time { return now }
	p.options.SignerFor = func(ctx context.Context, key sign.Key) (sign.Signer, error) {
		if next.Public().Equal(key.Public) {
			return next, nil
		}
		return a.Options.SignerFor(ctx, key)
	}
	type M = *flyway.Murmuration
	p.calls = map[string]readingCall{
		"agenda":      func(m M) (any, error) { return m.Agenda(ctx, nil) },
		"agreement":   func(m M) (any, error) { return m.Agreement(ctx, "left") },
		"agreements":  func(m M) (any, error) { return m.Agreements(ctx, inbox.AgreementFilter{}) },
		"check":       func(m M) (any, error) { return collect(m.Check(ctx, flyway.Filter{})) },
		"events":      func(m M) (any, error) { return eventsWithoutCursors(m) },
		"identity":    func(m M) (any, error) { return m.Identity(ctx) },
		"key history": func(m M) (any, error) { return m.KeyHistory(ctx, c.DID()) },
		"outbox":      func(m M) (any, error) { return collect(m.Outbox(ctx, flyway.Filter{})) },
		"reconcile":   func(m M) (any, error) { return m.Reconcile(ctx, theirs) },
		"status":      func(m M) (any, error) { return m.Status(ctx) },
		"thread":      func(m M) (any, error) { return m.Thread(ctx, withdrawn.ID()) },
		"threads":     func(m M) (any, error) { return collect(m.Threads(ctx, flyway.ThreadFilter{Peer: b.DID()})) },
		"undelivered": func(m M) (any, error) { return collect(m.Undelivered(ctx)) },
		"waiting":     func(m M) (any, error) { return collect(m.Waiting(ctx)) },

		"tension": func(m M) (any, error) {
			return withDeliveries(m.Tension(ctx, b.DID(), overrun, &flyway.SendOptions{IdempotencyKey: "once"}))
		},
		"follow up":   func(m M) (any, error) { return withDeliveries(m.FollowUp(ctx, answer, overrun, nil)) },
		"acknowledge": func(m M) (any, error) { return withDeliveries(m.Respond(ctx, tension, acknowledge, nil)) },
		"promote": func(m M) (any, error) {
			return withDeliveries(m.Promote(ctx, tension, flyway.Proposal{Type: "project", Title: "Retime", Body: "Soon."}, nil))
		},
		"accept":                   func(m M) (any, error) { return withDeliveries(m.Respond(ctx, open, accepting, nil)) },
		"accept what is withdrawn": func(m M) (any, error) { return withDeliveries(m.Respond(ctx, withdrawn, accepting, nil)) },
		"amend":                    func(m M) (any, error) { return withDeliveries(m.ProposeToAll(ctx, both, amendment, nil)) },
		"amend what is closed":     func(m M) (any, error) { return withDeliveries(m.Propose(ctx, b.DID(), revival, nil)) },
		"withdraw":                 func(m M) (any, error) { return withDeliveries(m.Withdraw(ctx, ours.ID(), "", nil, nil)) },
		"exit": func(m M) (any, error) {
			return withDeliveries(m.Exit(ctx, c.DID(), flyway.Exit{TargetType: "peer"}, nil))
		},
		"resend": func(m M) (any, error) { return withDeliveries(m.Resend(ctx, stuck, nil)) },
		"conclude": func(m M) (any, error) {
			done, err := m.Conclude(ctx, "charter-2", nil, nil)
			if done != nil {
				_, err = withDeliveries(&flyway.Sent{Others: done.Sent}, err)
			}
			return done, err
		},
		"receive": func(m M) (any, error) {
			s, stored, err := m.Inbox().Receive(ctx, incoming.Envelope().OutboxFile())
			return []any{s, stored}, err
		},

		"export":          func(m M) (any, error) { return m.Export(ctx, "left", nil) },
		"rotate":          func(m M) (any, error) { return m.Rotate(ctx, &flyway.RotateOptions{Next: next}) },
		"vouch":           func(m M) (any, error) { return m.Vouch(ctx, &flyway.VouchOptions{Only: []string{stray.ID()}}) },
		"recognize again": func(m M) (any, error) { return m.Recognize(ctx, rotated, nil) },
		"unrecognize":     func(m M) (any, error) { return m.Unrecognize(ctx, c.DID(), "") },
		"mend":            func(m M) (any, error) { return m.Mend(ctx, nil) },
		"sync": func(m M) (any, error) {
			s, err := m.Sync(ctx)
			failures := slices.AppendSeq([]error{err}, maps.Values(s.NotFollowed))
			for _, d := range slices.Concat(s.Tried, s.Left) {
				failures = append(failures, d.Err)
			}
			return s, errors.Join(failures...)
		},
	}
	return p
}

// eventsWithoutCursors leaves out what differs between two journals of one history.
func eventsWithoutCursors(m *flyway.Murmuration) ([]any, error) {
	events, err := collect(m.Events(ctx, ""))
	var all []any
	for _, e := range events {
		all = append(all, []any{e.Type, e.ID, e.Peer, e.State, e.Signal})
	}
	return all, err
}
