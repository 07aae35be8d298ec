package git_test

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// offerMany pushes n branches that each offer a tension, as n deliveries would.
func (w *world) offerMany(n int) {
	var script strings.Builder
	tip := w.host("rev-parse", "main")
	for range n {
		w.parcel = w.tension()
		fmt.Fprintf(&script, "commit refs/heads/%s\ncommitter flyway <flyway@flyway.invalid> 1 +0000\ndata 0\nfrom %s\n", w.branch(), tip)
		fmt.Fprintf(&script, "M 100644 inline %s\ndata %d\n%s\n", w.parcel.Path, len(w.parcel.Data), w.parcel.Data)
	}
	cmd := exec.CommandContext(w.t.Context(), "git", "--git-dir="+w.bare, "fast-import", "--quiet")
	cmd.Env, cmd.Stdin = w.env, strings.NewReader(script.String())
	testutil.Check(w.t, cmd.Run())
}

// take receives what is on offer, and pushes it on the default branch.
func (w *world) take() []git.Offer {
	offers := testutil.Must(w.client().ReceiveBranches(w.t.Context(), w.b.Box, w.work))
	w.commit(testutil.Snapshot(w.t, w.b.Store))
	w.git("push", "origin", "main")
	return offers
}

func TestOnlyABranchThatBringsNothingNewIsRemoved(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.offerMany(3)
	taken := strings.Fields(w.host("for-each-ref", "--format=%(refname)", "refs/heads/flyway"))
	w.take()
	w.host("update-ref", "refs/heads/work", taken[0])
	w.offerMany(1)
	waiting := "refs/heads/" + w.branch()
	w.git("fetch", "origin", taken[1])
	w.git("switch", "--detach", "FETCH_HEAD")
	w.commit(map[string]string{"README": "More than a signal."})
	w.git("push", "origin", "HEAD:"+taken[1])

	// One more branch moves after it was read, just before the push that would delete it.
	w.opts.Run = func(ctx context.Context, cmd git.Command) error {
		if slices.Contains(cmd.Args, "push") {
			w.host("update-ref", taken[2], waiting)
		}
		return git.Run(ctx, cmd)
	}
	removed, err := w.client().RemoveTaken(t.Context(), w.work)
	left := strings.Fields(w.host("for-each-ref", "--format=%(refname)"))
	if err != nil || !slices.Equal(removed, taken[:1]) || len(left) != 5 {
		t.Errorf("it removed %q, with %v, and left %q", removed, err, left)
	}
}

func TestASignalThatWeHoldInOtherBytesIsTaken(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.offerMany(1)
	w.commit(map[string]string{w.parcel.Path: strings.ReplaceAll(string(w.parcel.Data), "\n", "\r\n")})
	w.git("push", "origin", "main")
	offers := testutil.Must(w.client().ReceiveBranches(t.Context(), w.b.Box, w.work))
	if removed := testutil.Must(w.client().RemoveTaken(t.Context(), w.work)); len(offers) > 0 || len(removed) != 1 {
		t.Errorf("it offers %+v, and removes %q", offers, removed)
	}
}

func TestOfTwoBranchesWhoseIDsDifferOnlyByCaseOneIsTaken(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, id := range []string{"Twin", "twin"} {
		tension := envelope.Tension{Conditions: "Reviews overrun.", Effect: "Retros get skipped."}
		sentAt := testutil.Must(envelope.Parse(w.parcel.Data)).Header().SentAt
		draft := envelope.Draft{ID: id, From: w.a.DID, To: w.b.DID, SentAt: sentAt, Body: tension}
		signal := testutil.Must(envelope.Seal(t.Context(), w.a.Signer, w.a.DID.String()+"#key-1", draft))
		w.parcel.ID, w.parcel.Path, w.parcel.Data = id, inbox.Path(w.a.DID, id), signal.InboxFile()
		w.deliver(transport.Offered)
	}
	offers := w.take()
	if len(offers) != 2 || len(offers[0].Stored) != 1 || len(offers[1].Stored) != 0 || offers[1].Files[0].Code != "case-collision" {
		t.Errorf("got %+v", offers)
	}
}
