package cli

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// A servedPair is a pair whose recipient takes signals over HTTPS, on loopback.
type servedPair struct {
	*mendingPair
	// refusal, if set, is the answer to the next POST.
	refusal *atomic.Pointer[httpRefusal]
}

type httpRefusal struct {
	status int
	code   string
}

func newServedPair(t *testing.T) servedPair {
	if runtime.GOOS != "linux" {
		t.Skip("the command trusts the test's certificate through SSL_CERT_FILE, which only Linux reads")
	}
	site := testutil.NewSite(t)
	p := servedPair{&mendingPair{t: t, a: t.TempDir(), b: t.TempDir()}, new(atomic.Pointer[httpRefusal])}
	birch := testutil.Must(flyway.Init(t.Context(), flyway.Options{Dir: p.b}, site.Profile("Birch")))
	t.Cleanup(func() { testutil.Check(t, birch.Close()) })
	site.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if refusal := p.refusal.Swap(nil); refusal != nil {
			w.WriteHeader(refusal.status)
			fmt.Fprintf(w, `{"code": %q}`, refusal.code)
			return
		}
		birch.Handler(nil).ServeHTTP(w, r)
	})
	roots := filepath.Join(t.TempDir(), "roots.pem")
	testutil.Check(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), 0o644))
	p.env = []string{"SSL_CERT_FILE=" + roots}
	succeed(t, p.a, "init", "--did", acmeDID, "--source-name", "Acme")
	succeed(t, p.b, "recognize", p.a)
	p.run("recognize", p.b)
	return p
}

const allowPrivate = "--allow-private-host"

func TestTheAgendaNamesTheFlagForAPrivateAddress(t *testing.T) {
	t.Parallel()
	p := newServedPair(t)
	out := p.raise()
	item := p.advised("resend ID "+allowPrivate, "only if you trust")
	wantWords(t, out, item.Action)
	p.follow(item, "")
	p.arrived()
}

func TestOnlyARefusalOfWhatWasSignedIsAbandoned(t *testing.T) {
	t.Parallel()
	p := newServedPair(t)
	for refusal, words := range map[httpRefusal]string{
		{400, "incomplete-body"}:     "resend; a repeat does no harm",
		{403, "unrecognized-sender"}: "ask the recipient to recognize you",
		{409, "conflict"}:            "ask the recipient to remove its copy",
		{410, ""}:                    "recognize it again and resend",
		{422, "invalid-body"}:        "ask the recipient to upgrade",
	} {
		p.refusal.Store(&refusal)
		p.raise(allowPrivate)
		p.run(append(filledIn(p.advised("resend ID", words).Action), allowPrivate)...)
		p.arrived()
	}

	p.refusal.Store(&httpRefusal{413, ""})
	p.raise(allowPrivate)
	item := p.advised("resend ID --transport <NAME>", "raise its server's limit")
	bare := p.host()
	p.run("recognize", bare)
	p.follow(item, "git")
	p.arrivedAt(bare)

	forGood := &httpRefusal{422, "subject-mismatch"}
	p.refusal.Store(forGood)
	out := p.raise(allowPrivate, "--transport", "url-webhook")
	item = p.advised("resend ID --abandon", "send a new signal")
	wantWords(t, out, item.Action)
	p.follow(item, "")

	p.refusal.Store(forGood)
	out = p.send("exit", "Birch", "--target-type", "peer", allowPrivate, "--transport", "url-webhook")
	synced, _ := p.try("sync")
	if all := out + synced + p.advised("resend ID", "").Title; strings.Contains(all, "abandon") {
		t.Errorf("an exit is to be abandoned:\n%s", all)
	}
}
