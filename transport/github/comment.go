package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

type comment struct {
	ID   int64   `json:"id"`
	Body string  `json:"body"`
	User account `json:"user"`
}

// Comment puts a verdict on its pull request, in place of the last one that this
// account left there. It never touches another account's comment.
func (c *Client) Comment(ctx context.Context, v *Verdict) error {
	if v == nil || !shaPattern.MatchString(v.Head) {
		return errors.New("the verdict names no commit: pass one that VerifyPR returned")
	}
	if err := checkPull(v.Repo, v.Number); err != nil {
		return err
	}
	call, err := c.begin(ctx)
	if err != nil {
		return err
	}
	login, err := call.login(ctx)
	if err != nil {
		return err
	}
	t := thread{call, repoName(v.Repo), strconv.Itoa(v.Number)}
	err = call.persist(ctx, func() error { return t.update(ctx, login, render(v)) })
	if refused(err, http.StatusForbidden, http.StatusNotFound) {
		return fmt.Errorf("%w: %w; commenting needs `pull-requests: write`, which a fork's pull_request run never has", ErrForbidden, err)
	}
	return err
}

// A thread is the comments on one pull request.
type thread struct {
	*call
	repo   repoName
	number string
}

// update leaves one verdict by login, which is empty for an app.
func (t thread) update(ctx context.Context, login, body string) error {
	var verdicts []comment
	path := t.repo.path("issues", t.number, "comments")
	for c, err := range list[comment](ctx, t.call, path+"?per_page=100") {
		if err != nil {
			return err
		}
		ours := login == "" && c.User.Type == "Bot" || login != "" && strings.EqualFold(c.User.Login, login)
		if ours && strings.HasPrefix(c.Body, marker) {
			verdicts = append(verdicts, c)
		}
	}
	if login == "" && t.opts.Getenv("GITHUB_ACTIONS") == "true" {
		login = "github-actions[bot]"
	}
	foreign := func(c comment) bool { return !strings.EqualFold(c.User.Login, login) }
	text := map[string]string{"body": body}
	if len(slices.DeleteFunc(slices.Clone(verdicts), foreign)) == 0 {
		// An app cannot ask its own name, but sees it on what it posts.
		var posted comment
		if err := t.write(ctx, http.MethodPost, path, text, &posted); err != nil {
			return err
		}
		posted.Body, login = body, posted.User.Login
		verdicts = append(verdicts, posted)
	}
	for i, c := range slices.DeleteFunc(verdicts, foreign) {
		var err error
		switch path := t.repo.path("issues/comments", strconv.FormatInt(c.ID, 10)); {
		case i > 0:
			if err = t.write(ctx, http.MethodDelete, path, nil, nil); refused(err, http.StatusNotFound) {
				err = nil // a run beside this one was quicker
			}
		case c.Body != body:
			err = t.write(ctx, http.MethodPatch, path, text, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
