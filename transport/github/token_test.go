package github_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

func TestTokenSourcesInOrder(t *testing.T) {
	sources := []string{"option", "GH_TOKEN", "GITHUB_TOKEN", "gh"}
	for i, want := range sources {
		w := newWorld(t)
		vars := map[string]string{"GITHUB_API_URL": w.server.URL() + "/"}
		for _, source := range sources[i:] {
			vars[source] = w.server.User(source) + "\r\n"
		}
		runs := 0
		w.opts.BaseURL, w.opts.HTTPClient, w.opts.Token, w.opts.Getenv = "", w.server.Client(), vars["option"], env(vars)
		w.opts.RunGh = func(context.Context, ...string) ([]byte, error) { runs++; return []byte(vars["gh"]), nil }
		c := w.client()
		if runs != 0 {
			t.Error("New ran gh")
		}
		for range 2 {
			testutil.Must(c.Deliver(t.Context(), w.parcel))
		}
		w.wantSleeps() // none on loopback, so GITHUB_API_URL was used
		if got := w.onePull().Author; got != want || runs != i/3 {
			t.Errorf("delivered as %s, with %d runs of gh; want %s", got, runs, want)
		}
	}
}

func TestRejectedTokenIsLookedUpAgain(t *testing.T) {
	w := newWorld(t)
	vars := map[string]string{"GH_TOKEN": "expired"}
	w.opts.Token, w.opts.Getenv = "", env(vars)
	c := w.client()
	_, err := c.Deliver(t.Context(), w.parcel)
	wantError(t, err, github.ErrNoLogin, "from GH_TOKEN")
	vars["GH_TOKEN"] = w.server.User("sender")
	w.wantState(testutil.Must(c.Deliver(t.Context(), w.parcel)), transport.Offered)
}

func TestGhIsAskedForTheHostOfTheAPI(t *testing.T) {
	for api, host := range map[string]string{
		"":                               "github.com",
		"http://[::1]:1":                 "github.com",
		"https://git.invalid/api/v3":     "git.invalid",
		"https://api.github.com.invalid": "api.github.com.invalid",
		"https://api.tenant.ghe.com":     "tenant.ghe.com",
	} {
		w := newWorld(t)
		var asked string
		w.opts.BaseURL, w.opts.Token = api, ""
		w.opts.RunGh = func(_ context.Context, args ...string) ([]byte, error) {
			asked = strings.Join(args, " ")
			return nil, nil
		}
		w.fail(github.ErrNoLogin, host)
		if asked != "auth token --hostname "+host {
			t.Errorf("%s: ran gh %s", api, asked)
		}
	}
}

func TestUnsafeAPIAddresses(t *testing.T) {
	for api, words := range map[string]string{
		"http://git.invalid":            "use https",
		"http://localhost.invalid":      "use https",
		"git.invalid":                   "not a plain URL",
		"https://me:secret@git.invalid": "not a plain URL",
		"https://git.invalid?x":         "not a plain URL",
	} {
		w := newWorld(t)
		w.opts.BaseURL = api
		w.fail(nil, words)
	}
}

func TestRealGh(t *testing.T) {
	gh, err := exec.LookPath("gh")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal("CI must install gh")
	} else if err != nil {
		t.Skip("gh is not installed")
	}
	w := newWorld(t)
	token, dir := w.opts.Token, t.TempDir()
	w.opts.Token, w.opts.RunGh = "", nil
	write := func(name, content string) {
		testutil.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	// No request can leave: gh would send it to a socket that does not exist.
	write("config.yml", "version: \"1\"\nhttp_unix_socket: "+filepath.Join(dir, "none.sock")+"\n")
	for name, value := range map[string]string{
		"GH_CONFIG_DIR": dir, "HOME": dir, "XDG_STATE_HOME": dir, "GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false",
		"GH_TOKEN": "", "GITHUB_TOKEN": "", "GH_ENTERPRISE_TOKEN": "", "GITHUB_ENTERPRISE_TOKEN": "",
		"DBUS_SESSION_BUS_ADDRESS": "unix:path=" + filepath.Join(dir, "none.bus"), // hides a desktop's keyring
	} {
		t.Setenv(name, value)
	}

	t.Setenv("PATH", dir)
	w.fail(github.ErrNoGh, "install gh")

	t.Setenv("PATH", filepath.Dir(gh))
	// Elsewhere a newer gh would find the user's own login in the system's keyring.
	if runtime.GOOS == "linux" {
		w.fail(github.ErrNoLogin, "gh auth login")
	}

	write("hosts.yml", "github.com:\n    user: sender\n    oauth_token: "+token+"\n")
	w.deliver(transport.Offered)
	w.onePull()

	w.opts.BaseURL = "https://git.invalid/api/v3"
	w.fail(github.ErrNoLogin, "gh has no token for git.invalid")
}
