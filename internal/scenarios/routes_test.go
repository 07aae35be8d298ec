package scenarios_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/githubtest"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

func proposalAmong(participants ...flyway.DID) flyway.Proposal {
	terms := must(agreement.New(testutil.Draft("charter", participants...)))
	return flyway.Proposal{Type: "agreement", Title: "Charter", Body: "Ours.", Agreement: terms}
}

// wantBothArrived requires that a step has two signals, and that both were delivered.
func wantBothArrived(t *testing.T, sent *flyway.Sent) {
	t.Helper()
	all := append([]*flyway.Sent{sent}, sent.Others...)
	if len(all) != 2 {
		t.Fatalf("the step has %d signals, want 2", len(all))
	}
	for _, s := range all {
		if s.Err != nil {
			t.Errorf("the %s to %s: %v", s.Signal.Kind(), s.Signal.To(), s.Err)
		}
	}
}

func TestAnEndingReachesFormerPeersAndThoseNeverSentTo(t *testing.T) {
	net := flywaytest.New(t)
	a, b, c := net.Add("a"), net.Add("b"), net.Add("c")
	net.Acquaint(a, b, c)
	to := []flyway.Recipient{{DID: b.DID()}, {DID: c.DID()}}
	proposal := must(a.ProposeToAll(ctx, to, proposalAmong(a.DID(), b.DID(), c.DID()), nil)).Signal
	delivered(b.Respond(ctx, b.Received()[0], flyway.Response{Decision: flyway.Accept}, nil))

	must(a.Unrecognize(ctx, c.DID(), ""))
	wantBothArrived(t, must(a.Withdraw(ctx, proposal.ID(), "", nil, nil)))
	wantBothArrived(t, must(b.Leave(ctx, nil, flyway.Exit{TargetType: envelope.TargetAgreement, Target: "charter"}, nil)))
}

func TestOneRecipientsFolderCarriesNoOthersSignal(t *testing.T) {
	a := create(t, profile("a"), flyway.Options{Dir: t.TempDir(), NoGitHubDefault: true})
	t.Cleanup(func() { testutil.Check(t, a.Close()) })
	b, c := inFolder(t, "b"), inFolder(t, "c")
	must(a.RecognizeFolder(ctx, b.Dir, nil))
	must(a.RecognizeFolder(ctx, c.Dir, nil))

	to := []flyway.Recipient{{DID: b.DID()}, {DID: c.DID()}}
	sent := must(a.ProposeToAll(ctx, to, proposalAmong(a.DID(), b.DID(), c.DID()), flyway.ViaDir(b.Dir)))
	wantBothArrived(t, sent)
	wantBothArrived(t, must(a.Withdraw(ctx, sent.Signal.ID(), "", nil, flyway.ViaDir(c.Dir))))

	for _, peer := range to {
		must(a.Tension(ctx, peer.DID, overrun, &flyway.SendOptions{Via: transport.None()}))
	}
	resent := testutil.Collect(t, a.ResendAll(ctx, flyway.DID{}, flyway.ViaDir(b.Dir)))
	if len(resent) != 1 || resent[0].Err != nil {
		t.Errorf("resent %+v, want only the one for b", resent)
	}
}

func TestSyncFollowsAChangeOfKeyInAPeersFolder(t *testing.T) {
	a, b := inFolder(t, "a"), inFolder(t, "b")
	must(a.RecognizeFolder(ctx, b.Dir, nil))
	must(b.Rotate(ctx, nil))
	synced := must(a.Sync(ctx))
	if want := must(b.Identity(ctx)).Fingerprint(); len(synced.Followed) != 1 || synced.Followed[0].Fingerprint != want {
		t.Errorf("it followed %+v, and not %v; want %s", synced.Followed, synced.NotFollowed, want)
	}
}

func TestAnExitReachesANamedParticipantThatWeNeverRecognized(t *testing.T) {
	a, b, c := inFolder(t, "a"), inFolder(t, "b"), inFolder(t, "c")
	for _, pair := range [][2]member{{a, b}, {a, c}, {b, a}, {c, a}, {c, b}} {
		must(pair[0].RecognizeFolder(ctx, pair[1].Dir, nil))
	}
	must(a.ProposeToAll(ctx, []flyway.Recipient{{DID: b.DID()}, {DID: c.DID()}}, proposalAmong(a.DID(), b.DID(), c.DID()), nil))
	delivered(b.Respond(ctx, b.next(t), flyway.Response{Decision: flyway.Accept}, nil))
	named := []flyway.Recipient{{DID: c.DID(), Via: transport.ToDir(c.Dir)}}
	wantBothArrived(t, must(b.Leave(ctx, named, flyway.Exit{TargetType: envelope.TargetAgreement, Target: "charter"}, nil)))
	if got := must(c.Agreement(ctx, "charter")); got.ClosedBy == nil {
		t.Errorf("at C it is %s", got.EffectiveState)
	}
}

func TestFirstSignalsSentTogetherAllTakeGitHub(t *testing.T) {
	t.Parallel()
	hub := githubtest.New(t)
	client := github.New(github.Options{BaseURL: hub.URL(), Token: hub.User("someone")})
	a, b := create(t, profile("a"), flyway.Options{GitHub: client}), create(t, profile("b"), flyway.Options{})
	acquaint(t, a, b)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			sent := must(a.Tension(ctx, b.DID(), overrun, nil))
			if errors.Is(sent.Err, transport.ErrNoRoute) || !strings.HasPrefix(sent.Receipt.Transport, "github") {
				t.Errorf("it went by %q: %v", sent.Receipt.Transport, sent.Err)
			}
		})
	}
	wg.Wait()
}
