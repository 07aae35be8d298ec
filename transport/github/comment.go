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
	d := discussion{call, repoName(v.Repo), strconv.Itoa(v.Number)}
	err = call.retryWrites(ctx, func() error { return d.putVerdict(ctx, login, render(v)) })
	if refused(err, http.StatusForbidden, http.StatusNotFound) {
		return fmt.Errorf("%w: %w; commenting needs `pull-requests: write`, "+
			"which a fork's pull_request run never has", ErrForbidden, err)
	}
	return err
}

// A discussion is the comments on one pull request.
type discussion struct {
	*call
	repo   repoName
	number string
}

// putVerdict leaves exactly one verdict by our account, with this body. login is
// empty for an app.
func (d discussion) putVerdict(ctx context.Context, login, body string) error {
	path := d.repo.path("issues", d.number, "comments")
	verdicts, err := d.listVerdicts(ctx, path, login)
	if err != nil {
		return err
	}
	if login == "" && d.opts.Getenv("GITHUB_ACTIONS") == "true" {
		login = "github-actions[bot]"
	}
	ours := writtenBy(verdicts, login)
	request := map[string]string{"body": body}
	if len(ours) == 0 {
		var posted comment
		if err := d.write(ctx, http.MethodPost, path, request, &posted); err != nil {
			return err
		}
		posted.Body = body
		// An app cannot ask for its own name, but sees it on what it has posted. With
		// that name it can find its earlier verdicts.
		ours = writtenBy(append(verdicts, posted), posted.User.Login)
	}
	// Keep the oldest comment, and delete the others.
	if oldest := ours[0]; oldest.Body != body {
		if err := d.write(ctx, http.MethodPatch, d.commentPath(oldest), request, nil); err != nil {
			return err
		}
	}
	for _, c := range ours[1:] {
		err := d.write(ctx, http.MethodDelete, d.commentPath(c), nil, nil)
		// A 404 means that another run has just deleted it.
		if err != nil && !refused(err, http.StatusNotFound) {
			return err
		}
	}
	return nil
}

// listVerdicts returns the verdicts among the comments at path that may be ours: those
// by login, or if that is empty, those by any app.
func (d discussion) listVerdicts(ctx context.Context, path, login string) ([]comment, error) {
	var verdicts []comment
	for c, err := range list[comment](ctx, d.call, path+"?per_page=100") {
		if err != nil {
			return nil, err
		}
		mayBeOurs := strings.EqualFold(c.User.Login, login)
		if login == "" {
			mayBeOurs = c.User.Type == "Bot"
		}
		if mayBeOurs && strings.HasPrefix(c.Body, marker) {
			verdicts = append(verdicts, c)
		}
	}
	return verdicts, nil
}

func (d discussion) commentPath(c comment) string {
	return d.repo.path("issues/comments", strconv.FormatInt(c.ID, 10))
}

func writtenBy(comments []comment, login string) []comment {
	byOther := func(c comment) bool { return !strings.EqualFold(c.User.Login, login) }
	return slices.DeleteFunc(slices.Clone(comments), byOther)
}
