package scenarios_test

import (
	"context"
	"errors"
	"testing"

	"pgregory.net/rapid"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A network fails, delays and repeats deliveries, as rapid chooses.
type network struct {
	t        *rapid.T
	members  map[flyway.DID]member
	inFlight []transport.Parcel
	reliable bool
}

func (*network) Name() string { return "test" }

func (n *network) Deliver(_ context.Context, p transport.Parcel) (transport.Receipt, error) {
	fate := "arrives"
	if !n.reliable {
		fate = rapid.SampledFrom([]string{"arrives", "lost", "reply lost", "delayed"}).Draw(n.t, "fate")
	}
	if fate != "lost" {
		n.inFlight = append(n.inFlight, p) // so any of these may arrive again
	}
	if fate == "arrives" || fate == "reply lost" {
		n.arrive(p)
	}
	if fate != "arrives" {
		return transport.Receipt{}, errors.New(fate)
	}
	return transport.Receipt{State: transport.Accepted}, nil
}

func (n *network) arrive(p transport.Parcel) {
	_, _, err := n.members[p.To].Inbox().Receive(ctx, p.Data)
	testutil.Check(n.t, err)
}

func TestThreeMurmurationsAgreeWhateverTheNetworkDoes(t *testing.T) {
	testutil.RandomCases(t, testutil.Size(25, 100))
	rapid.Check(t, func(t *rapid.T) {
		net, clock := &network{t: t, members: map[flyway.DID]member{}}, &testutil.Clock{}
		var all []member
		for _, name := range []string{"a", "b", "c"} {
			m := create(t, profile(name), flyway.Options{Transport: net, Now: clock.Now})
			all, net.members[m.DID()] = append(all, m), m
		}
		acquaint(t, all...)
		pair := func(t *rapid.T) (member, member) {
			from, step := rapid.IntRange(0, 2).Draw(t, "from"), rapid.IntRange(1, 2).Draw(t, "step")
			return all[from], all[(from+step)%3]
		}
		signed := 0
		count := func(_ *flyway.Sent, err error) {
			testutil.Check(t, err)
			signed++
		}
		resend := func(m member) {
			for _, d := range testutil.Collect(t, m.Outbox(ctx, flyway.Filter{})) {
				if !d.Receipt.Delivered {
					must(m.Resend(ctx, d.Signal, nil))
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"tension": func(t *rapid.T) {
				from, to := pair(t)
				count(from.Tension(ctx, to.DID(), overrun, nil))
			},
			"propose": func(t *rapid.T) {
				from, to := pair(t)
				count(from.Propose(ctx, to.DID(), flyway.Proposal{Type: "directive", Title: "Cap reviews", Body: "An hour."}, nil))
			},
			"respond": func(t *rapid.T) {
				m, _ := pair(t)
				for subject, err := range m.Waiting(ctx) {
					answer := acknowledge
					if _, ok := must(subject, err).Body().(flyway.Proposal); ok {
						answer.Decision = flyway.Accept
					}
					count(m.Respond(ctx, subject, answer, nil))
					break
				}
			},
			"arrive late or again": func(t *rapid.T) {
				if len(net.inFlight) == 0 {
					t.Skip()
				}
				net.arrive(net.inFlight[rapid.IntRange(0, len(net.inFlight)-1).Draw(t, "parcel")])
			},
			"resend": func(t *rapid.T) {
				m, _ := pair(t)
				resend(m)
			},
		})

		net.reliable = true
		for _, m := range all {
			resend(m)
		}
		matched := 0
		for i, m := range all {
			peer := all[(i+1)%3]
			r := must(m.Reconcile(ctx, peer.Store))
			if matched += r.Matched; len(r.Differences) > 0 || must(m.Status(ctx)).Flagged > 0 {
				t.Fatalf("%s and %s differ: %+v", m.DID(), peer.DID(), r.Differences)
			}
			ours, theirs := states(t, m, peer), states(t, peer, m)
			for id, state := range ours {
				if theirs[id] != state || len(ours) != len(theirs) {
					t.Fatalf("the two sides see the threads %v and %v", ours, theirs)
				}
			}
		}
		if matched != signed {
			t.Fatalf("%d signals were signed, and both sides hold %d", signed, matched)
		}
	})
}

func states(t *rapid.T, m, peer member) map[string]inbox.ThreadState {
	all := map[string]inbox.ThreadState{}
	for _, thread := range testutil.Collect(t, m.Threads(ctx, flyway.ThreadFilter{Peer: peer.DID()})) {
		all[thread.ID] = thread.State
	}
	return all
}
