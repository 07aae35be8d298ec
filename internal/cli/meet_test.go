package cli

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// printed returns what the first group of a pattern matches in a command's output.
func printed(t *testing.T, out, pattern string) string {
	t.Helper()
	match := regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(out)
	if match == nil {
		t.Fatalf("nothing matches %s in:\n%s", pattern, out)
	}
	return match[1]
}

// group makes a murmuration whose DID leads to no host.
func applicant(t *testing.T, folder, name string) (dir, out string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), folder)
	return dir, succeed(t, dir, "init", "--did", "did:web:"+folder+".invalid", "--source-name", name)
}

func TestCardsAddedAtOneMomentAreAllKept(t *testing.T) {
	t.Parallel()
	const members = 8
	file := filepath.Join(t.TempDir(), "all.yaml")
	testutil.Check(t, os.WriteFile(file, nil, 0o600))
	testutil.Check(t, os.Chmod(file, 0o660))
	start := make(chan struct{})
	var adding sync.WaitGroup
	for i := range members {
		dir, _ := applicant(t, fmt.Sprint("g", i), "Group")
		adding.Go(func() {
			<-start
			if out, status := inProcess(t.Context(), dir, "card", "--add-to", file, "--url", "host:g.git"); status != 0 {
				t.Error(out)
			}
		})
	}
	close(start)
	adding.Wait()
	if out := succeed(t, ".", "discover", "--directory", file); !strings.Contains(out, fmt.Sprint("Found ", members)) {
		t.Error(out)
	}
	if mode := testutil.Must(os.Stat(file)).Mode(); runtime.GOOS != "windows" && mode != 0o660 {
		t.Errorf("the mode became %v", mode)
	}
}

func TestAFetchedDirectoryNeedsItsFingerprintAndReachesNothingPrivateUnasked(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux takes a certificate from the environment")
	}
	us, _ := applicant(t, "a", "Acme")
	peer, _ := applicant(t, "b", "Birch")
	_, bare := testutil.Publish(t, testutil.OpenDir(t, peer))
	var gitRequests atomic.Int32
	repository := testutil.GitHandler(t, bare)
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		gitRequests.Add(1)
		repository.ServeHTTP(w, r)
	}))
	defer host.Close()
	public := t.TempDir()
	file := filepath.Join(public, "all.json")
	out := succeed(t, peer, "card", "--add-to", file, "--url", host.URL+"/"+filepath.Base(bare))
	fingerprint := "--fingerprint=" + printed(t, out, `^Directory fingerprint: (\S+)`)
	site := httptest.NewTLSServer(http.FileServer(http.Dir(public)))
	defer site.Close()
	roots := filepath.Join(t.TempDir(), "roots.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw})
	testutil.Check(t, os.WriteFile(roots, certificate, 0o600))

	const allow = "--allow-private-host"
	url := site.URL + "/all.json"
	for want, args := range map[string][]string{
		"needs --fingerprint":          {url, allow},
		"does not match":               {url, allow, "--fingerprint=other"},
		"fetching the directory":       {url, fingerprint},
		"and 127.0.0.1 has one\n.*add": {"-", fingerprint},
	} {
		cmd := command(t, us, append([]string{"recognize", "--directory"}, args...)...)
		cmd.Env = slices.Concat(cmd.Env, testutil.GitEnv(), []string{"SSL_CERT_FILE=" + roots})
		cmd.Stdin = strings.NewReader(string(testutil.Must(os.ReadFile(file))))
		out, err := cmd.CombinedOutput()
		if err == nil || !regexp.MustCompile(want).Match(out) || gitRequests.Load() > 0 {
			t.Errorf("%v: %v, after %d requests to the git host:\n%s", args, err, gitRequests.Load(), out)
		}
	}
	out = withGit(t, us, []string{"SSL_CERT_FILE=" + roots}, "recognize", "--directory", url, fingerprint, allow)
	if !strings.Contains(out, "Recognized did:web:b.invalid") {
		t.Error(out)
	}
}

func TestANameStandsForARecognizedPeerButNeverForAPathOrURL(t *testing.T) {
	t.Parallel()
	us, _ := applicant(t, "a", "Acme")
	for i, c := range []struct {
		name   string
		stands bool
	}{
		{"Birch", true}, {"ops:north", true},
		{"../gone", false}, {"~/gone-from-home", false}, {"file:///gone.git", false},
	} {
		peer, _ := applicant(t, fmt.Sprint("p", i), c.name)
		succeed(t, us, "recognize", peer)
		succeed(t, peer, "key", "rotate")
		out, status := inProcess(t.Context(), us, "recognize", c.name)
		if followed := status == 0 && strings.Contains(out, "followed:"); followed != c.stands {
			t.Errorf("%s: status %d\n%s", c.name, status, out)
		}
	}
}

func TestEachValuePrintedForComparingIsAccepted(t *testing.T) {
	t.Parallel()
	us, _ := applicant(t, "a", "Acme")
	peer, initialized := applicant(t, "b", "Birch")
	const fingerprint, key = `fingerprint: +(\S+)`, `(\S+ \([\w-]{43}\))`
	first := printed(t, initialized, fingerprint)
	succeed(t, us, "recognize", peer, "--fingerprint", first)
	succeed(t, peer, "recognize", us)

	firstKey := printed(t, succeed(t, peer, "key", "list"), `\(([\w-]{43})\)`)
	rotated := succeed(t, peer, "key", "rotate", "--lost")
	refusal, _ := inProcess(t.Context(), us, "recognize", peer)
	keyID, _, _ := strings.Cut(printed(t, rotated, key), " ")
	for _, wrong := range []string{first, firstKey, keyID, keyID + " (" + firstKey + ")"} {
		if out, status := inProcess(t.Context(), us, "recognize", peer, "--force", "--fingerprint", wrong); status != 1 {
			t.Fatalf("%s confirms the new key:\n%s", wrong, out)
		}
	}
	forced := succeed(t, us, "recognize", peer, "--force", "--fingerprint", printed(t, refusal, ` to `+key))

	succeed(t, us, "propose", peer, "--type=agreement", "--title=T", "--body=B", "--agreement-file", termsFile(t))
	id := printed(t, succeed(t, peer, "agenda", "--json"), `"id": "(\S+)"`)
	succeed(t, peer, "respond", us, "--subject-id", id, "--decision=accept")
	succeed(t, us, "conclude", "pact")
	scratch := t.TempDir()
	export, page, directory := scratch+"/export.json", scratch+"/report.html", scratch+"/all.yaml"
	succeed(t, us, "export", "pact", "--out", export)
	succeed(t, us, "report", "--out", page)
	const ofPeer = `(?s)did:web:b\.invalid.*?`
	bare := map[string]string{
		"status":     printed(t, succeed(t, peer, "status"), fingerprint),
		"card":       printed(t, succeed(t, peer, "card", "--url", "host:b.git", "--add-to", directory), fingerprint),
		"discover":   printed(t, succeed(t, us, "discover", "--directory", directory), fingerprint),
		"recognize":  printed(t, forced, fingerprint),
		"verify":     printed(t, succeed(t, us, "verify", export), `- `+ofPeer+fingerprint),
		"report":     printed(t, string(testutil.Must(os.ReadFile(page))), `<code>`+ofPeer+`<dd><code>([\w-]{43})<`),
		"key rotate": printed(t, rotated, `\(([\w-]{43})\)`),
	}
	withID := map[string]string{
		"key rotate":      printed(t, rotated, key),
		"key list":        printed(t, succeed(t, peer, "key", "list"), `1 lost: `+key),
		"a refusal":       printed(t, refusal, `it offers: 1 lost: `+key),
		"a forced change": printed(t, forced, `new key: +(.*)`),
	}
	for source, value := range bare {
		if out, status := inProcess(t.Context(), us, "verify", export, "--fingerprint", "did:web:b.invalid="+value); status != 0 {
			t.Errorf("verify refuses the value from %s:\n%s", source, out)
		}
	}
	for _, values := range []map[string]string{bare, withID} {
		for source, value := range values {
			if out, status := inProcess(t.Context(), us, "recognize", peer, "--fingerprint", value); status != 0 {
				t.Errorf("recognize refuses the value from %s:\n%s", source, out)
			}
		}
	}
}

// termsFile writes the terms "pact" between the groups a and b.
func termsFile(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	testutil.WriteFiles(t, dir, map[string]string{"terms.yaml": `id: pact
participants: ["did:web:a.invalid", "did:web:b.invalid"]
driver: {conditions: c, effect: e}
purpose: p
expectations: [{participant: "did:web:a.invalid", description: d}]
decisionRule: s3-consent
review: {cadence: quarterly}
exit: {notice: 90 days}
`})
	return filepath.Join(dir, "terms.yaml")
}
