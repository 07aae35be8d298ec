package scenarios_test

import (
	"fmt"
	"slices"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/store"
)

// An export's approvals are counted anew for each of its agreement files, and those of strangers are no
// tries. So the work is the product of the two, and an export within the limits keeps an auditor busy.
func TestAnExportsApprovalsAreCountedOnce(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	must(b.Propose(ctx, a.DID(), charter("pact", "Keep time.", a, b), nil))
	a.acceptsWith(ann, bo)
	tree := objectOf(must(b.Export(ctx, "pact", nil)))
	files, _ := tree.Value("agreements").([]any)
	given := carried.In(tree)
	strangers := []people.Approval{testutil.NewPerson("eve").Sign(given[0].Statement)}

	allocations := func(copies, padding int) float64 {
		padded := carried.With(tree, append(slices.Repeat(strangers, padding), given...))
		export := b.signsExport(padded.With("agreements", slices.Repeat(files, copies)))
		return testing.AllocsPerRun(1, func() { _, _ = proof.Verify(ctx, export) })
	}
	apart, together := allocations(200, 0)+allocations(1, 2000), allocations(200, 2000)
	if together > 2*apart {
		t.Fatalf("files and approvals take %.0f allocations apart, and %.0f together", apart, together)
	}
}

// Each key id among a notice's approvals is looked up in the store, whether or not it is a participant's,
// and strangers are not remembered. One notice costs thousands of reads at every question about its terms.
func TestANoticesApprovalsNameOnlyParticipants(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("pact", "Keep time.", a, b, c), b, c)
	notice := envelope.Notice{TermsDigest: a.terms("pact").Digest()}
	for n := range 3000 {
		keyID := fmt.Sprintf("did:web:github.com:test:stranger%d#key-1", n)
		of := people.Statement{Act: people.CoSign, KeyID: keyID, Digest: notice.TermsDigest}
		notice.Approvals = append(notice.Approvals, people.Approval{Statement: of, Signature: "x"})
	}
	l := &liar{party: b}
	must(testutil.Drop(ctx, c.Store, l.seal(1, envelope.Draft{To: c.DID(), Body: notice}).InboxFile()))

	counted, opts := &countingStore{Memory: store.NewMemory()}, c.Options
	must(store.Copy(ctx, counted, c.Store))
	opts.Store = counted
	m := must(flyway.Open(ctx, opts))
	must(m.Agreement(ctx, "pact"))
	counted.reads = 0
	must(m.Agreement(ctx, "pact"))
	if counted.reads > 3*limits.Participants {
		t.Fatalf("asking again for one agreement took %d reads", counted.reads)
	}
}
