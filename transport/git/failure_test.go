//go:build unix

package git_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
)

// serve puts the recipient's repository behind a handler, and returns the address.
func (w *world) serve(handle func(rw http.ResponseWriter, r *http.Request, repository http.Handler)) string {
	repository := testutil.GitHandler(w.t, w.bare)
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { handle(rw, r, repository) }))
	w.t.Cleanup(server.Close)
	w.parcel.GitURL = server.URL + "/repo.git"
	return server.Listener.Addr().String()
}

func login(rw http.ResponseWriter, r *http.Request, repository http.Handler) {
	if _, password, _ := r.BasicAuth(); password != "right-s3cret" {
		rw.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		http.Error(rw, "Log in.", http.StatusUnauthorized)
		return
	}
	repository.ServeHTTP(rw, r)
}

func TestAHostThatWantsAPasswordGetsNoPrompt(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t), t.TempDir()
	host := w.serve(login)
	asker := w.script(dir, "ask", "touch "+dir+"/asked")
	w.env = append(w.env, "GIT_TERMINAL_PROMPT=1", "GIT_ASKPASS="+asker, "SSH_ASKPASS="+asker, "GIT_TRACE_CURL=1", "GIT_TRACE_REDACT=0", "GIT_TRACE=1")
	for _, login := range []string{"", "s3cret@", "me:s3cret@"} {
		w.configure(fmt.Sprintf("[core]\naskPass = %s\n[url \"http://%s%s/\"]\ninsteadOf = http://%[3]s/\n", asker, login, host))
		if err := w.fails(true, "fatal: ", "credential helper"); strings.Contains(err.Error(), "s3cret") || strings.Contains(err.Error(), "Basic") {
			t.Errorf("a credential is in: %v", err)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "asked")); err == nil {
		t.Error("git asked for the password")
	}
	// The remedy.
	testutil.WriteFiles(t, dir, map[string]string{"logins": "http://me:right-s3cret@" + host + "\n"})
	w.configure("[credential]\nhelper = store --file " + dir + "/logins\n")
	w.deliver(transport.Offered)
}

func TestCredentialsInAURLAreUsedAndNeverShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.parcel.GitURL = "http://me:right-s3cret@" + w.serve(login) + "/repo.git"
	if r := w.deliver(transport.Offered); strings.Contains(r.Ref, "s3cret") {
		t.Errorf("offered as %s", r.Ref)
	}
	w.parcel.GitURL = "http://me:s3cret@" + w.serve(func(rw http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(rw, "The token s3cret s3cret has expired.\x1b[2J", http.StatusForbidden)
	}) + "/repo.git"
	if err := w.fails(true, "has expired", "403"); strings.Contains(err.Error(), "s3cret") || strings.ContainsAny(err.Error(), "\x1b\n") {
		t.Errorf("got %q", err)
	}
}

func TestAHostThatIsDownMayComeBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.serve(func(rw http.ResponseWriter, _ *http.Request, _ http.Handler) {
		rw.WriteHeader(http.StatusServiceUnavailable)
	})
	_ = w.fails(false, "503")
	w.serve(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	_ = w.fails(false, "unable to access")
}

func TestAHostThatNeverAnswersIsGivenUp(t *testing.T) {
	t.Parallel()
	w, hungUp := newWorld(t), make(chan struct{})
	ctx, cancel := context.WithCancel(t.Context())
	w.serve(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		cancel()
		<-r.Context().Done()
		close(hungUp)
	})
	if _, err := w.client().Deliver(ctx, w.parcel); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	select {
	case <-hungUp:
	case <-time.After(10 * time.Second):
		t.Fatal("git's helper outlived the call")
	}
	w.serve(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
	w.opts.Timeout = 300 * time.Millisecond
	_ = w.fails(false, "did not finish within 300ms")
}

func TestARefusedPushGivesTheHostsWords(t *testing.T) {
	t.Parallel()
	for _, options := range []string{"true", "false"} {
		w := newWorld(t)
		w.host("config", "receive.advertisePushOptions", options)
		w.script(filepath.Join(w.bare, "hooks"), "pre-receive", "yes Chatter | head -n 5000; echo 'Closed for the winter.'; exit 1")
		if err := w.fails(true, "Closed for the winter.", "pre-receive hook declined"); len(err.Error()) > 6000 {
			t.Errorf("the error has %d bytes", len(err.Error()))
		}
	}
}

// The ssh here is a stand-in that reaches no network.
func TestSSHCannotAsk(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t), t.TempDir()
	w.env = append(w.env, "PATH="+dir+":"+os.Getenv("PATH"))
	w.parcel.GitURL = "git@host.invalid:" + w.bare
	w.script(dir, "ssh", `echo "$* askpass=$SSH_ASKPASS_REQUIRE" >&2; echo 'Permission denied (publickey).' >&2; exit 255`)
	_ = w.fails(true, "BatchMode=yes", "askpass=never", "ssh-agent")

	// The user's own command is kept, and has no terminal.
	own := w.script(dir, "own", `(: </dev/tty) 2>/dev/null && exit 255; for last; do :; done; exec sh -c "$last"`)
	w.configure("[core]\nsshCommand = " + own + "\n[ssh]\nvariant = simple\n")
	w.deliver(transport.Offered)
}

func TestTheUsersSettingsDoNotGetInTheWay(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t), t.TempDir()
	w.host("config", "uploadpack.allowFilter", "true")
	w.host("config", "core.hooksPath", "hooks") // the host is on this machine, and reads the same settings
	for _, hook := range []string{"pre-push", "pre-commit", "reference-transaction", "post-checkout"} {
		w.script(filepath.Join(dir, "hooks"), hook, "exit 1")
	}
	w.configure(`[core]
hooksPath = ` + dir + `/hooks
autocrlf = true
[init]
templateDir = ` + dir + `
[commit]
gpgSign = true
[push]
gpgSign = true
pushOption = ci.skip
default = nothing
[gpg]
program = false
[user]
useConfigOnly = true
[clone]
defaultRemoteName = upstream
rejectShallow = true
[safe]
bareRepository = explicit
[protocol]
version = 0
[color]
ui = always
`)
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_AUTHOR_DATE", "GIT_TEMPLATE_DIR"} {
		w.env = append(w.env, name+"="+filepath.Join(dir, "elsewhere"))
	}
	w.env = append(w.env, "LANGUAGE=de", "LC_ALL=de_DE.UTF-8")
	w.deliver(transport.Offered)
	if got := w.host("show", w.branch()+":"+w.parcel.Path); got != strings.TrimSpace(string(w.parcel.Data)) {
		t.Errorf("the file is %q", got)
	}
	if offers, err := w.client().ReceiveBranches(t.Context(), w.b.Box, w.work); err != nil || len(offers) != 1 || !offers[0].Valid {
		t.Errorf("got %+v, %v", offers, err)
	}
	if _, err := os.Stat(filepath.Join(dir, "elsewhere")); err == nil {
		t.Error("git followed a variable")
	}
}

func TestAHostThatWantsSignedCommitsGetsTheUsers(t *testing.T) {
	t.Parallel()
	w, key := newWorld(t), filepath.Join(t.TempDir(), "key")
	w.script(filepath.Join(w.bare, "hooks"), "update", `git cat-file commit $3 | grep -q ^gpgsig || { echo 'Commits must have verified signatures.'; exit 1; }`)
	w.configure("[user]\nuseConfigOnly = true\n")
	_ = w.fails(true, "verified signatures", "commit.gpgSign")

	testutil.Check(t, exec.CommandContext(t.Context(), testutil.Program(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	w.configure("[user]\nname = A\nemail = a@example.org\nsigningKey = " + key + "\n[gpg]\nformat = ssh\n[commit]\ngpgSign = true\n")
	w.deliver(transport.Offered)
	if got := w.host("show", "--format=%ce", "--name-only", w.branch()); got != "a@example.org\n\n"+w.parcel.Path {
		t.Errorf("the commit is %q", got)
	}
}

func TestAMissingGitIsNamed(t *testing.T) {
	w := newWorld(t)
	t.Setenv("PATH", t.TempDir())
	_ = w.fails(true, "install git")
}
