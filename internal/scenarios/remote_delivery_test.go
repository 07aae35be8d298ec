package scenarios_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/githubtest"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

// A githubMember has a repository and a token of its own.
type githubMember struct {
	member
	repo   *githubtest.Repo
	name   string
	client *github.Client
}

func host(t *testing.T, server *githubtest.Server, owner string) githubMember {
	t.Helper()
	client := github.New(github.Options{Token: server.User(owner), BaseURL: server.URL()})
	m := create(t, flyway.Profile{DID: did.MustParse("did:web:github.com:" + owner + ":circle"), Name: owner},
		flyway.Options{GitHub: client, HTTPClient: server.Client(), AllowPrivate: true})
	return githubMember{m, server.CreateRepo(owner+"/circle", testutil.Snapshot(t, m.Store)), owner + "/circle", client}
}

// merge verifies a pull request, merges it, and pulls the signal.
func (h githubMember) merge(t *testing.T, number int) (path, content string) {
	t.Helper()
	verdict := must(h.client.VerifyPR(ctx, h.Inbox(), h.name, number))
	if !verdict.Valid || len(verdict.Files) != 1 {
		t.Fatalf("the verdict is %+v", verdict)
	}
	h.repo.Merge(number)
	path = verdict.Files[0].Path
	content = h.repo.Files()[path]
	testutil.Check(t, h.Store.Create(ctx, path, []byte(content)))
	return path, content
}

func TestTheWholeLoopByPullRequest(t *testing.T) {
	server := githubtest.New(t)
	a, b := host(t, server, "acme"), host(t, server, "birch")
	server.CreateRepo("commons/directory", map[string]string{"all.yaml": `schemaVersion: 0.1.0
entries:
  - {did: "did:web:github.com:acme:circle", sourceName: Acme, capabilities: [operations]}
  - {did: "did:web:github.com:birch:circle", sourceName: Birch, capabilities: [design]}
`})
	directory := must(peers.LoadDirectory(ctx, "https://raw.githubusercontent.com/commons/directory/main/all.yaml",
		did.ResolveOptions{HTTPClient: server.Client(), AllowPrivate: true}))
	must(a.Recognize(ctx, must(a.Resolve(ctx, directory.Search("design")[0].DID)), nil))
	must(b.Recognize(ctx, must(b.Resolve(ctx, directory.Search("operations")[0].DID)), nil))

	tension := delivered(a.Tension(ctx, b.DID(), overrun, nil))
	delivered(a.Tension(ctx, b.DID(), overrun, nil))
	wantOutbox(t, a.member, map[transport.State]int{transport.Offered: 2})

	path, merged := b.merge(t, b.repo.Pulls()[0].Number)
	b.repo.Close(b.repo.Pulls()[1].Number)
	if results := testutil.Collect(t, b.Check(ctx, flyway.Filter{})); len(results) != 1 || results[0].Signal == nil {
		t.Fatalf("check gives %+v", results)
	}
	testutil.Check(t, a.Refresh(ctx))
	wantOutbox(t, a.member, map[transport.State]int{transport.Accepted: 1, transport.Declined: 1})

	delivered(b.Respond(ctx, b.next(t), acknowledge, nil))
	a.merge(t, a.repo.Pulls()[0].Number)
	wantOutbox(t, b.member, map[transport.State]int{transport.Offered: 1})
	// GitHub still knows what a damaged receipt does not.
	for _, rec := range testutil.Collect(t, b.Store.List(ctx, "flyway/receipts", 1<<20)) {
		testutil.Check(t, store.Put(ctx, b.Store, rec.Name, []byte("<<<<<<< HEAD\n")))
	}
	testutil.Check(t, b.Refresh(ctx))
	wantOutbox(t, b.member, map[transport.State]int{transport.Accepted: 1})

	folder := t.TempDir()
	testutil.Check(t, testutil.OpenDir(t, folder).Create(ctx, ".well-known/did.json", []byte(b.repo.Files()[".well-known/did.json"])))
	delivered(a.Resend(ctx, tension, flyway.ViaDir(folder)))
	if local := must(os.ReadFile(filepath.Join(folder, path))); string(local) != merged {
		t.Errorf("local-fs writes\n%s\nand the pull request\n%s", local, merged)
	}
}

func TestAfterAMoveWithinGitHubPullRequestsGoToTheNewRepository(t *testing.T) {
	server := githubtest.New(t)
	a, b := host(t, server, "acme"), host(t, server, "birch")
	identity := must(a.Resolve(ctx, b.DID()))
	must(a.Recognize(ctx, identity, nil))
	leftBehind := delivered(a.Tension(ctx, b.DID(), overrun, nil))

	moved := server.CreateRepo("birch/elsewhere", b.repo.Files())
	must(a.Recognize(ctx, identity, &flyway.RecognizeOptions{GitURL: "https://github.com/birch/elsewhere.git"}))
	delivered(a.Tension(ctx, b.DID(), overrun, nil))
	delivered(a.Resend(ctx, leftBehind, nil))
	if before, after := len(b.repo.Pulls()), len(moved.Pulls()); before != 1 || after != 2 {
		t.Errorf("the old repository has %d pull requests, and the new one %d", before, after)
	}
}

func TestEveryFailedRequestLeavesTheOutboxAndEndsInOnePullRequest(t *testing.T) {
	for n, failed := 1, true; failed; n++ {
		failed = false
		for _, after := range []bool{false, true} {
			server := githubtest.New(t)
			b := host(t, server, "birch")
			impatient := github.New(github.Options{Token: server.User("acme"), BaseURL: server.URL(), MaxWait: -1})
			a := create(t, profile("a"), flyway.Options{GitHub: impatient})
			acquaint(t, a, b.member)
			server.Intercept(func(r githubtest.Request) *githubtest.Fault {
				if r.N == n {
					return &githubtest.Fault{After: after, Status: 502}
				}
				return nil
			})
			sent := must(a.Tension(ctx, b.DID(), overrun, nil))
			failed = failed || len(server.Requests()) >= n
			server.Intercept(nil)
			delivered(a.Resend(ctx, sent.Signal, nil))
			wantOutbox(t, a, map[transport.State]int{transport.Offered: 1})
			if pulls := b.repo.Pulls(); len(pulls) != 1 {
				t.Fatalf("failing request %d (after its effect: %v) ends with %d pull requests", n, after, len(pulls))
			}
		}
	}
}

func serve(t *testing.T, name string, onSignal func(member, *flyway.Signal) error) member {
	t.Helper()
	site := testutil.NewSite(t)
	m := create(t, site.Profile(name), flyway.Options{HTTPClient: site.Client(), AllowPrivate: true})
	site.Handle("/", m.Handler(func(_ context.Context, s *flyway.Signal) error { return onSignal(m, s) }))
	return m
}

func TestTwoServicesAgreeOverHTTPAlone(t *testing.T) {
	a := serve(t, "a", func(m member, s *flyway.Signal) error {
		_, err := m.Materialize(ctx, s)
		return err
	})
	b := serve(t, "b", func(m member, s *flyway.Signal) error {
		sent, err := m.Respond(ctx, s, flyway.Response{Decision: flyway.Accept}, nil)
		if err != nil {
			return err
		}
		_, err = m.Materialize(ctx, sent.Signal)
		return errors.Join(err, sent.Err)
	})
	must(a.Recognize(ctx, must(a.Resolve(ctx, b.DID())), nil))
	must(b.Recognize(ctx, must(b.Resolve(ctx, a.DID())), nil))

	terms := must(agreement.New(testutil.Draft("review-times", a.DID(), b.DID())))
	delivered(a.Propose(ctx, b.DID(), flyway.Proposal{Type: "agreement", Title: "Review times", Body: "An hour.", Agreement: terms}, nil))

	const file = "flyway/agreements/review-times.yaml"
	if ours := testutil.Snapshot(t, a.Store)[file]; ours == "" || ours != testutil.Snapshot(t, b.Store)[file] {
		t.Fatal("the two sides do not hold the same agreement")
	}
	for _, m := range []member{a, b} {
		if state := must(m.Status(ctx)).Agreements[0].EffectiveState; state != inbox.AgreementAgreed {
			t.Errorf("%s sees the agreement as %s", m.DID(), state)
		}
	}
}

func TestOnlyAnExitGoesToAFormerPeerAndItGoesToItsInbox(t *testing.T) {
	var arrived atomic.Int32
	a := serve(t, "a", nil)
	b := serve(t, "b", func(member, *flyway.Signal) error { arrived.Add(1); return nil })
	acquaint(t, a, b)
	held := must(a.Tension(ctx, b.DID(), overrun, &flyway.SendOptions{Via: transport.ToStore(store.NewMemory())}))
	must(a.Unrecognize(ctx, b.DID(), ""))
	wantError(t, must(a.Resend(ctx, held.Signal, nil)).Err, peers.ErrUnrecognized)
	delivered(a.Exit(ctx, b.DID(), flyway.Exit{TargetType: "peer"}, nil))
	if arrived.Load() != 1 {
		t.Errorf("%d signals arrived, want the exit alone", arrived.Load())
	}
	_, err := a.Recognize(ctx, must(b.Identity(ctx)), &flyway.RecognizeOptions{KeepWithdrawn: true})
	wantError(t, err, peers.ErrWithdrawn)
}

func TestAPrivateInboxIsReachedOnlyWhenAllowed(t *testing.T) {
	b := serve(t, "b", func(member, *flyway.Signal) error { return nil })
	a := create(t, profile("a"), flyway.Options{HTTPClient: b.HTTPClient})
	_, err := a.Resolve(ctx, b.DID())
	wantError(t, err, did.ErrPrivateAddress)
	acquaint(t, a, b)
	before := testutil.Snapshot(t, b.Store)
	wantError(t, must(a.Tension(ctx, b.DID(), overrun, nil)).Err, did.ErrPrivateAddress)
	if !maps.Equal(before, testutil.Snapshot(t, b.Store)) {
		t.Error("the signal arrived")
	}
}
