package github_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/githubtest"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

// comment verifies and comments on pull request 1, and returns its comments.
func (w *world) comment(want string) []githubtest.Comment {
	w.t.Helper()
	testutil.Check(w.t, w.client().Comment(w.t.Context(), w.wantVerdict(1, want)))
	return w.repo.Pulls()[0].Comments
}

func TestOneCommentIsKeptUpToDate(t *testing.T) {
	for login, setUp := range map[string]func(*world){
		"test":         func(w *world) { w.opts.Token = w.server.User("test") },
		"checker[bot]": func(w *world) { w.opts.Token = w.server.App("checker", w.repo) },
		"github-actions[bot]": func(w *world) {
			w.opts.Token, w.opts.Getenv = w.server.App("github-actions", w.repo), env(map[string]string{"GITHUB_ACTIONS": "true"})
		},
	} {
		t.Run(login, func(t *testing.T) {
			w := newWorld(t)
			setUp(w)
			w.propose(w.file())
			const lookAlike = "<!-- flyway verify-pr -->\n### flyway: valid"
			w.repo.Comment(1, "sender", lookAlike)
			w.repo.Comment(1, "echo[bot]", lookAlike)
			w.repo.Comment(1, login, "> "+lookAlike)
			for range 120 {
				w.repo.Comment(1, "sender", "filler")
			}
			others := w.repo.Pulls()[0].Comments
			ours := func(all []githubtest.Comment, words string) githubtest.Comment {
				t.Helper()
				c := all[len(all)-1]
				if !slices.Equal(all[:len(all)-1], others) || c.Author != login ||
					!strings.Contains(c.Body, words) || !strings.Contains(c.Body, w.repo.Pulls()[0].HeadSHA) {
					t.Fatalf("%d comments, the last being %+v", len(all), c)
				}
				return c
			}

			w.server.Fail("POST", "/comments", 1, &githubtest.Fault{After: true, Status: http.StatusBadGateway})
			first := ours(w.comment(""), "flyway: valid")
			w.repo.Fork("sender").Commit("topic", files{"flyway/peers.yaml": {Content: "edited"}})
			if second := ours(w.comment("not-added"), "flyway: not valid"); second.ID != first.ID {
				t.Error("the comment was replaced, not edited")
			}
			if login != "checker[bot]" {
				w.readOnly(func() { w.comment("not-added") })
			}
		})
	}
}

func TestSendersTextStaysTextInTheComment(t *testing.T) {
	w := newWorld(t)
	const text = "\n```\n@everyone <img src=x> [link](y) #1\r::error::x ##[error] \x1b[2J \u202e\u2028"
	changes := files{"flyway/inbox/" + text + ".yaml": {Content: "x"}}
	for i := range limits.PullFiles - 1 {
		changes[fmt.Sprint("z", i, strings.Repeat("\x01é", 500))] = githubtest.File{Content: "x"}
	}
	w.propose(changes)
	body := w.comment("malformed not-a-signal")[0].Body

	parts := strings.Split(body, "```")
	if len(parts) != 3 || !strings.Contains(parts[1], "@everyone") || strings.Contains(parts[0]+parts[2], "everyone") {
		t.Errorf("the text left its block:\n%s", body)
	}
	if strings.ContainsAny(body, "\r\x1b\x01\u202e\u2028") || strings.Contains(body, "\n::") || strings.Contains(body, "##[") {
		t.Errorf("raw controls or commands in %q", body)
	}
	if len(body) > limits.GitHubComment || !utf8.ValidString(body) || !strings.Contains(parts[2], "more are left out") {
		t.Errorf("%d bytes, ending in %q", len(body), parts[2])
	}
}

func TestCommentFailures(t *testing.T) {
	w := newWorld(t)
	w.opts.Token = w.server.App("github-actions")
	v := w.wantVerdict(w.propose(w.file()), "")
	wantError(t, w.client().Comment(t.Context(), v), github.ErrForbidden, "pull-requests: write")
	wantError(t, w.client().Comment(t.Context(), nil), nil, "names no commit")
	wantError(t, w.client().Comment(t.Context(), &github.Verdict{Head: v.Head, Number: 1}), nil, "OWNER/NAME")
}
