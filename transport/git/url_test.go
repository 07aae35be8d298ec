package git_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

var goodURLs = map[string]string{
	"https://example.org/g/sub/r.git":         "https://example.org/g/sub/r.git",
	" HTTPS://example.org:8443/g/r/\r\n":      "https://example.org:8443/g/r/",
	"https://me:s3cret@example.org/g/r":       "https://example.org/g/r",
	"https://s3cret@example.org/g/r":          "https://example.org/g/r",
	"https://me:s3cret@x@example.org/g/r":     "https://example.org/g/r",
	"http://me:s3cret@127.0.0.1:3000/g/r":     "http://127.0.0.1:3000/g/r",
	"ssh://git:s3cret@example.org:2222/g/r":   "ssh://git@example.org:2222/g/r",
	"ssh://[::1]/~me/r.git":                   "ssh://[::1]/~me/r.git",
	"git@example.org:g/r.git":                 "git@example.org:g/r.git",
	"git@[::1]:r.git":                         "git@[::1]:r.git",
	"work-alias:g/r":                          "work-alias:g/r",
	"file:///srv/our repos/r.git":             "file:///srv/our%20repos/r.git",
	"https://example.org/org/My%20Project/_r": "https://example.org/org/My%20Project/_r",
}

var badURLs = []string{
	"ext::true s3cret", "fd::3", "::x", "https::https://example.org/r", "other://example.org/r", "git://example.org/r",
	"http://me:s3cret@example.org/r", "https://example.org/r?token=s3cret", "https://example.org/r#main", "https://example.org",
	"https://me:s3cret%0Ax@example.org/r",
	"https://me:s3cret/x@example.org/r", "https:///r", "https://example.org/r\nx", "https://example.org/r%0ax", "https://example.org/\u202er",
	"ssh://-oOption=x/r", "ssh://-u@example.org/r", "ssh://%2du@example.org/r", "ssh://%2dx/r", "ssh://a$(b)/r",
	"-oOption=x:r", "-u@example.org:r", "git@-x:r", "git@example.org:-r", "git@example.org:", "me:s3cret@example.org:r",
	"file://example.org/r", "https://example.org/" + strings.Repeat("r", 3000),
}

func TestParseURL(t *testing.T) {
	dir := t.TempDir()
	for text, want := range goodURLs {
		if got, err := git.ParseURL(text, dir); got != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range badURLs {
		if got, err := git.ParseURL(text, dir); got != "" || !errors.Is(err, git.ErrBadURL) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
	testutil.Git(t, dir, "init", "--bare", "--", "-r.git")
	testutil.Git(t, dir, "init", "work")
	testutil.Git(t, dir, "init", "notes:2026")
	for _, text := range []string{"", "Design", "Design: core", "notes:2026", "did:web:example.org", "work", "./a:b", `C:\r`, "--option", dir} {
		if got, err := git.ParseURL(text, dir); !errors.Is(err, git.ErrNotURL) {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
	bare := filepath.Join(dir, "-r.git")
	for _, text := range []string{"-r.git", "work/../-r.git/", bare} {
		if got, err := git.ParseURL(text, dir); got != bare || err != nil {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func TestGitIsNotRunForABadURL(t *testing.T) {
	w := newWorld(t)
	w.opts.Run = func(_ context.Context, cmd git.Command) error {
		t.Errorf("ran git %q", cmd.Args)
		return errors.New("not run")
	}
	for _, w.parcel.GitURL = range append(badURLs, "--option", "relative.git") {
		_ = w.fails(true, "git URL")
		if _, err := w.client().Identity(t.Context(), w.parcel.GitURL); err == nil {
			t.Errorf("read an identity at %q", w.parcel.GitURL)
		}
	}
}

func FuzzParseURL(f *testing.F) {
	for text := range goodURLs {
		f.Add(text)
	}
	for _, text := range badURLs {
		f.Add(text)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		url, err := git.ParseURL(text, dir)
		if err != nil {
			return
		}
		if again, err := git.ParseURL(url, dir); again != url || err != nil || url[0] == '-' || strings.ContainsAny(url, "\x00\r\n") {
			t.Errorf("%q gives %q, and then %q, %v", text, url, again, err)
		}
	})
}
