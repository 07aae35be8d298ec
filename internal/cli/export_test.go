package cli

import (
	"encoding/pem"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

func TestVerifyOnlineAsksEachSignersHost(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the test's certificate is trusted through SSL_CERT_FILE")
	}
	ctx, dir, sites := t.Context(), t.TempDir(), []testutil.Site{testutil.NewSite(t), testutil.NewSite(t)}
	var all []*flyway.Murmuration
	for _, site := range sites {
		m := testutil.Must(flyway.Init(ctx, flyway.Options{Store: store.NewMemory(), Signer: testutil.Signer(site.URL), HTTPClient: site.Client(), AllowPrivate: true}, site.Profile("group")))
		site.Handle("/", m.Handler(nil))
		all = append(all, m)
	}
	a, b := all[0], all[1]
	testutil.Must(a.Recognize(ctx, testutil.Must(b.Identity(ctx)), nil))
	testutil.Must(b.Recognize(ctx, testutil.Must(a.Identity(ctx)), nil))
	terms := testutil.Must(agreement.New(agreement.Draft{
		ID: "van", Participants: []flyway.DID{a.DID(), b.DID()}, Purpose: "Book the van.", Driver: agreement.Driver{Conditions: "One van.", Effect: "Waiting."},
		Expectations: []agreement.Expectation{{Participant: b.DID(), Description: "Books ahead."}},
		DecisionRule: agreement.S3Consent, Review: agreement.Review{Cadence: "yearly"}, Exit: agreement.Exit{Notice: "a week"},
	}))
	testutil.Must(a.Propose(ctx, b.DID(), flyway.Proposal{Type: envelope.TypeAgreement, Title: "Van", Body: "Terms.", Agreement: terms}, nil))
	for s, err := range b.Waiting(ctx) {
		testutil.Must(b.Respond(ctx, testutil.Must(s, err), flyway.Response{Decision: flyway.Accept}, nil))
	}
	testutil.WriteFiles(t, dir, map[string]string{
		"van.json":  string(testutil.Must(a.Export(ctx, "van", nil))),
		"roots.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: sites[0].Certificate().Raw})),
	})
	verify := func(passes bool, want string, times int, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(ctx, "flyway", append([]string{"verify", "van.json", "--online"}, args...)...)
		cmd.Dir, cmd.Env = dir, []string{"GORACE=atexit_sleep_ms=0", "SSL_CERT_FILE=roots.pem"}
		if out, err := cmd.CombinedOutput(); (err == nil) != passes || strings.Count(string(out), want) != times {
			t.Errorf("with %v: %v\n%s", args, err, out)
		}
	}
	verify(false, "add --allow-private-host", 1)
	verify(true, "[confirmed]", 2, "--allow-private-host")

	impostor := testutil.Must(flyway.Init(ctx, flyway.Options{Store: store.NewMemory(), Signer: testutil.Signer("another")}, sites[1].Profile("group")))
	sites[1].Handle("/.well-known/", impostor.Handler(nil))
	sites[1].Handle("/flyway/", impostor.Handler(nil))
	verify(false, "never published the key", 1, "--allow-private-host")

	sites[1].Close()
	verify(false, "give its --fingerprint", 1, "--allow-private-host")
	verify(true, "[confirmed]", 2, "--allow-private-host", "--fingerprint", b.DID().String()+"="+testutil.Must(b.Identity(ctx)).Fingerprint())
}
