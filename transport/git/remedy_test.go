//go:build unix

package git_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// run runs a program in the sender's environment.
func (w *world) run(program string, args ...string) {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), program, args...)
	cmd.Env = w.env
	if out, err := cmd.CombinedOutput(); err != nil {
		w.t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
}

// set changes one of the sender's global settings.
func (w *world) set(name, value string) { w.run("git", "config", "--global", name, value) }

// A pushRule is a line of shell that succeeds if the commit $new for $ref keeps the rule, and
// GitLab's words if it does not. The recipient may write a further pattern to the file "allowed".
type pushRule struct{ check, words string }

var (
	signOff = pushRule{
		`show %B | grep -qxF "Signed-off-by: $(show '%an <%ae>')"`, `Commit message must contain a DCO signoff`,
	}
	authorName = pushRule{
		`test "$(show %an)" = "Ann Lee"`, `Your git author name is inconsistent with GitLab account name`,
	}
)

func (w *world) enforce(rules ...pushRule) {
	w.host("config", "receive.advertisePushOptions", "true")
	testutil.WriteFiles(w.t, w.bare, map[string]string{"allowed": ""})
	body := `read old new ref; show() { git log -1 --format="$1" $new; }; files() { git diff --name-only main $new; }`
	for _, r := range rules {
		body += fmt.Sprintf("\n%s || { echo \"GitLab: %s\"; exit 1; }", r.check, r.words)
	}
	w.script(filepath.Join(w.bare, "hooks"), "pre-receive", body)
}

func TestEachOfGitLabsPushRulesHasARemedyThatWorks(t *testing.T) {
	t.Parallel()
	beAnn := func(w *world, _ string) { w.set("user.name", "Ann Lee"); w.set("user.email", "ann@example.org") }
	allowPrefix := func(w *world, remedy string) {
		prefix := regexp.MustCompile(`start with "(.*?)"`).FindStringSubmatch(remedy)[1]
		testutil.WriteFiles(w.t, w.bare, map[string]string{"allowed": "^" + prefix})
	}
	const (
		annWrote     = `test $(show %ae) = ann@example.org`
		annCommitted = `test $(show %ce) = ann@example.org`
		message      = `show %s | grep -qf allowed`
		branch       = `echo ${ref#refs/heads/} | grep -qf allowed`
	)
	for name, c := range map[string]struct {
		rule   pushRule
		remedy string
		follow func(w *world, remedy string)
	}{
		"sign-off":    {signOff, "signs off in your name", beAnn},
		"author name": {authorName, "to the full name of your account", beAnn},
		"author's address": {
			pushRule{annWrote, `Author's email '$(show %ae)' does not follow the pattern '@example.org'`},
			"fits the host's pattern", beAnn,
		},
		"committer's address": {
			pushRule{annCommitted, `Committer's email '$(show %ce)' does not follow the pattern '@example.org'`},
			"fits the host's pattern", beAnn,
		},
		"member": {
			pushRule{annWrote, `Author '$(show %ae)' is not a member of team`}, "a verified address", beAnn,
		},
		"unverified committer": {
			pushRule{annCommitted, `Committer email '$(show %ce)' is not verified.`}, "a verified address", beAnn,
		},
		"other committer": {
			pushRule{annCommitted, `You cannot push commits for '$(show %ce)'. ` +
				`You can only push commits if the committer email is one of your own verified emails.`},
			"a verified address", beAnn,
		},
		"signature": {
			pushRule{`git cat-file commit $new | grep -q ^gpgsig`, `Commit must be signed with a GPG key`},
			"commit.gpgSign",
			func(w *world, _ string) {
				key := filepath.Join(w.t.TempDir(), "key")
				w.run(testutil.Program(w.t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key)
				beAnn(w, "")
				w.set("commit.gpgSign", "true")
				w.set("gpg.format", "ssh")
				w.set("user.signingKey", key)
			},
		},
		"message": {
			pushRule{message, `Commit message does not follow the pattern 'must be signed'`},
			"allow commit messages", allowPrefix,
		},
		"forbidden message": {
			pushRule{message, `Commit message contains the forbidden pattern 'did:'`},
			"allow commit messages", allowPrefix,
		},
		"branch": {
			pushRule{branch, `Branch name '$ref' does not follow the pattern 'commit message'`},
			"allow branch names", allowPrefix,
		},
		"file name": {
			pushRule{`files | grep -qf allowed`, `File name $(files) was prohibited by the pattern \"yaml\".`},
			"allow file names", allowPrefix,
		},
		"file size": {
			pushRule{`test -s allowed`, `File \"$(files)\" is larger than the allowed size of 1 MiB.`},
			"raise its limit",
			func(w *world, _ string) { testutil.WriteFiles(w.t, w.bare, map[string]string{"allowed": "2 MiB"}) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.enforce(c.rule)
			w.configure("[user]\nuseConfigOnly = true\n")
			c.follow(w, w.fails(true, c.remedy).Error())
			w.deliver(transport.Offered)
			signedOff := strings.Contains(w.host("log", "-1", w.branch()), "Signed-off-by")
			if signedOff != (c.rule == signOff) {
				t.Errorf("signed off: %v", signedOff)
			}
		})
	}
}

func TestRulesThatTheUserKeepsNeedNoRemedyInAnyOrder(t *testing.T) {
	t.Parallel()
	byPattern := pushRule{signOff.check, `Commit message does not follow the pattern '(?m)^Signed-off-by: .+'`}
	for _, rules := range [][]pushRule{{authorName, signOff}, {signOff, authorName}, {byPattern}} {
		w := newWorld(t)
		w.enforce(rules...)
		w.configure("[user]\nname = Ann Lee\nemail = ann@example.org\n")
		w.deliver(transport.Offered)
	}
}

func TestTheRemediesForARepositoryWork(t *testing.T) {
	t.Parallel()
	noDefault := func(w *world) { w.host("symbolic-ref", "HEAD", "refs/heads/master") }
	chooseDefault := func(w *world, remedy string) {
		w.host(strings.Fields(regexp.MustCompile(`: git (symbolic-ref .*)\)`).FindStringSubmatch(remedy)[1])...)
	}
	correctURL := func(w *world, _ string) { w.parcel.GitURL = strings.TrimSuffix(w.parcel.GitURL, "x") }
	for name, c := range map[string]struct {
		arrange func(*world)
		remedy  string
		follow  func(w *world, remedy string)
	}{
		"wrong path": {func(w *world) { w.parcel.GitURL += "x" }, "check the URL", correctURL},
		"wrong URL": {
			func(w *world) { olderHosts["http"](w); w.parcel.GitURL += "x" }, "check the URL", correctURL,
		},
		"wrong path over ssh": {
			func(w *world) { olderHosts["ssh"](w); w.parcel.GitURL += "x" }, "check the URL", correctURL,
		},
		"a branch in the way": {
			func(w *world) { w.host("branch", "flyway/inbox", "main") }, "rename the branch",
			func(w *world, _ string) { w.host("branch", "--move", "flyway/inbox", "inbox") },
		},
		"its branch is taken": {
			func(w *world) { w.host("branch", w.branch(), "main") }, "delete that branch",
			func(w *world, _ string) { w.host("branch", "-D", w.branch()) },
		},
		"no default branch": {noDefault, "choose another default", chooseDefault},
		"no default branch over ssh": {
			func(w *world) { olderHosts["ssh"](w); noDefault(w) }, "choose another default", chooseDefault,
		},
		"no commit": {
			func(w *world) { w.host("update-ref", "-d", "refs/heads/main") }, "must push one",
			func(w *world, _ string) { w.git("push", "origin", "main") },
		},
		"no access": {
			func(w *world) { w.enforce(pushRule{"false", "User 'ann' not found"}) }, "ask the recipient for access",
			func(w *world, _ string) { w.enforce() },
		},
		"a forbidden protocol": {
			func(w *world) { olderHosts["http"](w); w.set("protocol.allow", "never") }, "protocol.<name>.allow",
			func(w *world, _ string) { w.set("protocol.http.allow", "always") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.configure("")
			c.arrange(w)
			c.follow(w, w.fails(true, c.remedy).Error())
			w.deliver(transport.Offered)
		})
	}
}

func TestTheRemedyForAnotherUsersRepositoryWorks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.configure("")
	w.opts.Run = func(ctx context.Context, cmd git.Command) error {
		cmd.Env = append([]string{"GIT_TEST_ASSUME_DIFFERENT_OWNER=1"}, cmd.Env...)
		return git.Run(ctx, cmd)
	}
	if _, err := w.verify("main", "main"); err == nil || !strings.Contains(err.Error(), "add its path to safe.directory") {
		t.Errorf("got %v", err)
	}
	w.set("safe.directory", testutil.Must(filepath.EvalSymlinks(w.work)))
	w.judged("main", "main", "no-files")

	// Only some versions of git mind who owns the repository at the other end.
	if _, err := w.client().Deliver(t.Context(), w.parcel); err != nil {
		_ = w.fails(true, "add its path to safe.directory")
		w.set("safe.directory", testutil.Must(filepath.EvalSymlinks(w.bare)))
	}
	w.deliver(transport.Offered)
}

func TestTheRemediesForSSHWork(t *testing.T) {
	t.Parallel()
	w, sshd := newWorld(t), testutil.StartSSHD(t)
	w.env, w.parcel.GitURL = sshd.Env, sshd.URL(w.bare)
	connectOnce := func() { w.run(sshd.SSH, "-o", "StrictHostKeyChecking=accept-new", sshd.Login, "true") }

	host := strings.Fields(string(testutil.Must(os.ReadFile(sshd.KnownHosts))))[0]
	otherKey := string(testutil.Must(os.ReadFile(sshd.Key + ".pub")))
	testutil.Check(t, os.WriteFile(sshd.KnownHosts, []byte(host+" "+otherKey), 0o600))
	_ = w.fails(true, "remove the old one with ssh-keygen -R")
	w.run("ssh-keygen", "-f", sshd.KnownHosts, "-R", host)
	_ = w.fails(true, "connect once with ssh, to check")
	connectOnce()

	// The key gets a passphrase. A copy without one stands in for typing it into ssh-add.
	unlocked := sshd.Key + "-unlocked"
	testutil.Check(t, os.WriteFile(unlocked, testutil.Must(os.ReadFile(sshd.Key)), 0o600))
	w.run("ssh-keygen", "-p", "-a", "1", "-N", "made-up", "-f", sshd.Key)
	_ = w.fails(true, "into ssh-agent")
	w.env = append(w.env, "SSH_AUTH_SOCK="+startAgent(t))
	w.run("ssh-add", unlocked)
	w.deliver(transport.Offered)
}

// startAgent returns the socket of an ssh-agent without keys.
func startAgent(t *testing.T) string {
	dir := testutil.Must(os.MkdirTemp("", "agent")) // the test's own folder is too long for a socket
	socket := filepath.Join(dir, "socket")
	agent := exec.CommandContext(t.Context(), testutil.Program(t, "ssh-agent"), "-D", "-a", socket)
	out := testutil.Must(agent.StdoutPipe())
	testutil.Check(t, agent.Start())
	t.Cleanup(func() {
		_ = agent.Wait()
		testutil.Check(t, os.RemoveAll(dir))
	})
	testutil.Must(bufio.NewReader(out).ReadString('\n')) // it prints once it listens
	return socket
}

func TestNoNameIsTakenForTheHostsWords(t *testing.T) {
	t.Parallel()
	for _, name := range []string{
		"redesigned", "signed", "denied", "committer", "push-option", "force-push", "rejected",
		"x must be signed y", "the teams' commit message y", "x push options y", "x repository not found y",
		"x authentication failed y", "x not allowed y", "x [remote rejected] y",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			renamed := filepath.Join(t.TempDir(), name)
			testutil.Check(t, os.Rename(w.bare, renamed))
			w.bare, w.parcel.GitURL = renamed, renamed
			if !strings.Contains(name, " ") {
				w.host("branch", "--move", "main", name)
			}
			w.configure("[user]\nname = Ann Lee\nemail = ann@example.org\n")
			w.enforce(pushRule{
				`{ echo $(show %an) $GIT_PUSH_OPTION_COUNT >>pushes; false; }`,
				`No entry to $PWD for $ref on $(git symbolic-ref --short HEAD) today.`,
			})
			_ = w.fails(true, "ask the recipient for access")
			if got := string(testutil.Must(os.ReadFile(filepath.Join(renamed, "pushes")))); got != "flyway 3\nflyway 2\n" {
				t.Errorf("the host got these authors and numbers of options:\n%s", got)
			}

			host := w.serve(func(rw http.ResponseWriter, r *http.Request, _ http.Handler) {
				http.Error(rw, r.URL.Path+" is being moved.", http.StatusServiceUnavailable)
			})
			w.parcel.GitURL = "http://" + host + "/" + name + ".git"
			_ = w.fails(false, "is being moved")
		})
	}
}
