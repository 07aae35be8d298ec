//go:build unix

package git_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

func (w *world) identified() {
	w.t.Helper()
	if id, err := w.client().Identity(w.t.Context(), w.parcel.GitURL); err != nil || id.DID() != w.b.DID {
		w.t.Fatalf("got %v, %v", id, err)
	}
}

func (w *world) tracked(want transport.State) {
	w.t.Helper()
	if r, err := w.client().Track(w.t.Context(), w.parcel, transport.Receipt{}); err != nil || r.State != want {
		w.t.Fatalf("tracked %+v, %v; want %s", r, err, want)
	}
}

// exchange takes a signal all the way, with both sides reaching the host at the parcel's URL.
func (w *world) exchange() {
	w.t.Helper()
	w.git("remote", "set-url", "origin", w.parcel.GitURL)
	w.identified()
	w.deliver(transport.Offered)
	w.tracked(transport.Offered)
	offers, err := w.client().ReceiveBranches(w.t.Context(), w.b.Box, w.work)
	if err != nil || len(offers) != 1 || len(offers[0].Stored) != 1 {
		w.t.Fatalf("got %+v, %v", offers, err)
	}
	w.host("branch", "--force", "main", w.branch())
	w.tracked(transport.Accepted)
}

func (w *world) allow(settings string) {
	for setting := range strings.FieldsSeq(settings) {
		w.host("config", "uploadpack.allow"+setting, "true")
	}
}

func TestSignalsPassThroughAPlainSSHD(t *testing.T) {
	t.Parallel()
	for _, settings := range testutil.Size([]string{"Filter"}, []string{"", "Filter", "Filter AnySHA1InWant"}) {
		t.Run("allow "+settings, func(t *testing.T) {
			t.Parallel()
			w, sshd := newWorld(t), testutil.StartSSHD(t)
			w.allow(settings)
			w.script(filepath.Join(w.bare, "hooks"), "pre-receive", `test -n "$SSH_CONNECTION" && test -z "$GIT_PROTOCOL"`)
			w.env, w.parcel.GitURL = sshd.Env, sshd.URL(w.bare)
			w.exchange()
		})
	}
}

// olderHosts put the recipient behind each kind of host that speaks only version 0 of git's protocol.
var olderHosts = map[string]func(*world){
	"ssh": func(w *world) {
		ssh := w.script(w.t.TempDir(), "ssh", `for last; do :; done; unset GIT_PROTOCOL; exec sh -c "$last"`)
		w.env, w.parcel.GitURL = append(w.env, "GIT_SSH="+ssh), "git@host.invalid:"+w.bare
	},
	"http": func(w *world) {
		w.serve(func(rw http.ResponseWriter, r *http.Request, repository http.Handler) {
			r.Header.Del("Git-Protocol")
			repository.ServeHTTP(rw, r)
		})
	},
}

func TestAnOlderProtocolWorksWhateverTheHostAllows(t *testing.T) {
	t.Parallel()
	for name, arrange := range olderHosts {
		for _, filter := range testutil.Size([]string{"Filter"}, []string{"", "Filter"}) {
			for _, wants := range []string{"", "TipSHA1InWant", "ReachableSHA1InWant", "AnySHA1InWant"} {
				t.Run(name+" "+filter+" "+wants, func(t *testing.T) {
					t.Parallel()
					w := newWorld(t)
					w.allow(filter + " " + wants)
					arrange(w)
					w.exchange()
				})
			}
		}
	}
}

func TestTheRemedyForALargeRepositoryWorksWithAnOlderProtocol(t *testing.T) {
	t.Parallel()
	w, _, _ := large(t, 2<<20, 4)
	olderHosts["ssh"](w)
	w.opts.MaxBytes = 1 << 20
	_ = w.fails(true, "uploadpack.allowFilter and uploadpack.allowAnySHA1InWant")
	w.allow("Filter AnySHA1InWant")
	w.deliver(transport.Offered)
}

func TestAHostMayAllowOnlyOtherFilters(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.allow("Filter")
	w.host("config", "uploadpackfilter.blob:none.allow", "false")
	w.exchange()
}

func TestAHostThatOnlyServesFilesCanBeRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.deliver(transport.Offered)
	w.host("update-server-info")
	w.serve(func(rw http.ResponseWriter, r *http.Request, _ http.Handler) {
		if r.Method != http.MethodGet {
			rw.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		http.FileServer(http.Dir(filepath.Dir(w.bare))).ServeHTTP(rw, r)
	})
	static := w.parcel.GitURL
	w.identified()
	w.tracked(transport.Offered)
	w.git("remote", "set-url", "origin", static)
	if offers, err := w.client().ReceiveBranches(t.Context(), w.b.Box, w.work); err != nil || len(offers) != 1 {
		t.Errorf("got %+v, %v", offers, err)
	}
	w.parcel = w.tension()
	w.parcel.GitURL = static
	_ = w.fails(true, "one that takes a push")
	w.parcel.GitURL = w.bare
	w.deliver(transport.Offered)
}

func TestGitsSafetySettingsStopNoSignal(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.allow("Filter")
	// Git's checks refuse this commit, because its author has no address.
	odd := filepath.Join(t.TempDir(), "commit")
	text := fmt.Sprintf("tree %s\nparent %s\nauthor A 1 +0000\ncommitter A <a@example.org> 1 +0000\n\nOdd\n",
		w.host("rev-parse", "main^{tree}"), w.host("rev-parse", "main"))
	testutil.Check(t, os.WriteFile(odd, []byte(text), 0o600))
	w.host("update-ref", "refs/heads/main", w.host("hash-object", "-w", "-t", "commit", "--literally", odd))
	const wary = "[transfer]\nfsckObjects = true\ncredentialsInUrl = die\n[safe]\nbareRepository = explicit\n"
	w.configure(wary + "[protocol \"file\"]\nallow = never\n")
	w.identified()
	w.deliver(transport.Offered)
	w.configure(wary)
	w.exchange()
	w.parcel.GitURL = "http://me:right-s3cret@" + w.serve(login) + "/repo.git"
	w.identified()
}

func TestABareRepositoryThatGitDistrustsRunsNoProgram(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t), t.TempDir()
	w.allow("Filter")
	w.host("clone", "--bare", "--no-local", "--filter=blob:none", ".", dir+"/partial.git")
	program := w.script(dir, "upload", "touch "+dir+"/ran; exit 1")
	testutil.Git(t, dir+"/partial.git", "config", "remote.origin.uploadPack", program)
	for _, setting := range []string{"explicit", "all"} {
		w.configure("[safe]\nbareRepository = " + setting)
		_, _ = w.client().VerifyChange(t.Context(), git.Change{Dir: dir + "/partial.git", Base: "main", Head: "main"})
		if _, err := os.Stat(dir + "/ran"); (err == nil) != (setting == "all") {
			t.Errorf("with %s: %v", setting, err)
		}
	}
}

func TestALoginInAURLReachesNoHelperAndNoArgument(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t), t.TempDir()
	w.allow("Filter")
	host := w.serve(func(rw http.ResponseWriter, r *http.Request, repository http.Handler) {
		if user, password, _ := r.BasicAuth(); user == "token-s3cret" || password == `$(s3cret) '\n%` {
			repository.ServeHTTP(rw, r)
			return
		}
		login(rw, r, repository)
	})
	helper := w.script(dir, "helper", `test $1 = get || echo $1 >>`+dir+`/told`+"\n"+
		`grep -q ^username=stored && echo password=right-s3cret`)
	w.configure(fmt.Sprintf("[credential]\nhelper = %s\n[credential \"http://%s\"]\nhelper = %[1]s\n", helper, host))
	var inArguments atomic.Bool
	w.opts.Run = func(ctx context.Context, cmd git.Command) error {
		if slices.ContainsFunc(cmd.Args, func(arg string) bool { return strings.Contains(arg, "s3cret") }) {
			inArguments.Store(true)
		}
		return git.Run(ctx, cmd)
	}
	use := func(login string) { w.parcel.GitURL = "http://" + login + "@" + host + "/repo.git" }

	for _, wrong := range []string{"me:wrong-s3cret", "stored:wrong-s3cret", "wrong-s3cret"} {
		use(wrong)
		_ = w.fails(true, "correct the login in the URL")
	}
	for _, right := range []string{
		"me:right-s3cret", ":right-s3cret", "token-s3cret", "stored", "me:$(s3cret)%20'%5Cn%25",
	} {
		use(right)
		w.identified()
	}
	w.deliver(transport.Offered)
	if inArguments.Load() {
		t.Error("a login was among git's arguments")
	}
	if told, err := os.ReadFile(dir + "/told"); err == nil {
		t.Errorf("the user's helper was told to %s", told)
	}
}

func TestALoginDoesNotFollowARedirectToAnotherHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	other := w.serve(func(rw http.ResponseWriter, r *http.Request, repository http.Handler) {
		if _, password, _ := r.BasicAuth(); password != "" {
			t.Errorf("the other host got %q", password)
		}
		login(rw, r, repository)
	})
	host := w.serve(func(rw http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(rw, r, "http://"+other+r.RequestURI, http.StatusFound)
	})
	w.parcel.GitURL = "http://me:right-s3cret@" + host + "/repo.git"
	_ = w.fails(true, "login")
}
