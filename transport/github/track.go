package github

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// Track implements [transport.Tracker]. It finds a pull request that was opened
// under another login only if last names it.
func (c *Client) Track(ctx context.Context, p transport.Parcel, last transport.Receipt) (transport.Receipt, error) {
	d, err := c.prepare(ctx, p)
	if err != nil {
		return c.receipt(transport.Recorded, "", ""), transportError(err)
	}
	receipt, err := d.progress(ctx, last.Ref)
	return receipt, transportError(err)
}

var pullNumber = regexp.MustCompile(`/pull/([0-9]{1,10})$`)

// progress reports how far the parcel has got. lastRef is the Ref of an earlier
// receipt, which may be a pull request's URL, or is empty.
func (d *delivery) progress(ctx context.Context, lastRef string) (transport.Receipt, error) {
	recorded := d.receipt(transport.Recorded, "", "")
	best, err := d.bestPull(ctx, lastRef)
	if err != nil {
		return recorded, err
	}
	match, err := d.matchAt(ctx, d.repo.Name, d.repo.DefaultBranch)
	if err != nil {
		return recorded, err
	}
	merged := best != nil && best.MergedAt != nil
	switch {
	case match == offer.Same && merged:
		return d.receipt(transport.Accepted, d.pullURL(best.Number), ""), nil
	case match == offer.Same:
		return d.receipt(transport.Accepted, d.fileURL(), ""), nil
	case match == offer.Different:
		return recorded, fmt.Errorf("%w: %s has other content at %s; "+
			"ask the recipient to remove that file, then resend", ErrConflict, d.repo.Name, d.parcel.Path)
	case best == nil:
		return recorded, nil
	case merged:
		const detail = "the pull request was merged, but the file is not on the default branch now"
		return d.receipt(transport.Accepted, d.pullURL(best.Number), detail), nil
	case best.State == "open":
		return d.receipt(transport.Offered, d.pullURL(best.Number), ""), nil
	default:
		const detail = "the pull request was closed unmerged; ask the recipient why before offering it again"
		return d.receipt(transport.Declined, d.pullURL(best.Number), detail), nil
	}
}

// fileURL is the web page of the parcel's file on the default branch.
func (d *delivery) fileURL() string {
	path := fmt.Sprintf("/%s/blob/%s/%s", d.repo.Name, d.repo.DefaultBranch, d.parcel.Path)
	page := url.URL{Scheme: "https", Host: "github.com", Path: path}
	return page.String()
}

func (d *delivery) pullURL(number int) string {
	return "https://github.com/" + string(d.repo.Name) + "/pull/" + strconv.Itoa(number)
}

// bestPull returns the pull request that took the parcel furthest, or nil.
func (d *delivery) bestPull(ctx context.Context, lastRef string) (*pull, error) {
	pulls, err := d.candidates(ctx, lastRef)
	if refused(err, http.StatusNotFound, http.StatusGone, http.StatusForbidden) {
		if d.repo.takesNoPulls() {
			return nil, nil // the file may have reached the inbox another way
		}
		return nil, fmt.Errorf("%w: %w; give the token access to the pull requests of %s",
			ErrForbidden, err, d.repo.Name)
	}
	if err != nil {
		return nil, err
	}
	var best *pull
	for _, pr := range pulls {
		wrongBase := pr.State == "open" && pr.Base.Ref != d.repo.DefaultBranch
		if pr.Head.Ref != d.branch || wrongBase {
			continue
		}
		if best != nil && !pr.outranks(*best) {
			continue
		}
		// A branch's name proves nothing about what is on it.
		match, err := d.matchAt(ctx, d.repo.Name, pr.Head.SHA)
		if err != nil {
			return nil, err
		}
		if match == offer.Same {
			best = &pr
		}
	}
	return best, nil
}

// outranks orders merged before open before closed, and then the newest first.
func (p pull) outranks(other pull) bool {
	switch {
	case (p.MergedAt == nil) != (other.MergedAt == nil):
		return p.MergedAt != nil
	case p.State != other.State:
		return p.State == "open"
	default:
		return p.Number > other.Number
	}
}

// candidates returns the pull requests that may offer the parcel: those from its branch
// in the recipient's repository or in our fork, and the one that lastRef names.
func (d *delivery) candidates(ctx context.Context, lastRef string) ([]pull, error) {
	owners := []string{d.repo.Name.owner()}
	if d.canFork() {
		owners = append(owners, d.user)
	}
	var pulls []pull
	for _, owner := range owners {
		query := url.Values{"state": {"all"}, "head": {owner + ":" + d.branch}, "per_page": {"100"}}
		for pr, err := range list[pull](ctx, d.call, d.repo.Name.path("pulls")+"?"+query.Encode()) {
			if err != nil {
				return nil, err
			}
			// GitHub ignores a filter that it does not understand.
			if strings.EqualFold(pr.Head.User.Login, owner) {
				pulls = append(pulls, pr)
			}
		}
	}
	if number := pullNumber.FindStringSubmatch(lastRef); number != nil {
		var pr pull
		err := d.get(ctx, d.repo.Name.path("pulls", number[1]), &pr)
		if err == nil {
			pulls = append(pulls, pr)
		} else if !refused(err, http.StatusNotFound) {
			return nil, err
		}
	}
	return pulls, nil
}

// matchAt compares what a branch or commit has at the parcel's path with the parcel.
func (d *delivery) matchAt(ctx context.Context, repo repoName, ref string) (offer.Match, error) {
	var raw json.RawMessage
	err := d.get(ctx, repo.path("contents", d.parcel.Path)+"?ref="+url.QueryEscape(ref), &raw)
	switch {
	case refused(err, http.StatusNotFound):
		return offer.Absent, nil
	case refused(err, http.StatusForbidden):
		return offer.Absent, fmt.Errorf("%w: %w; give the token read access to the contents of %s",
			ErrForbidden, err, repo)
	case err != nil:
		return offer.Absent, err
	}
	var file struct {
		Type, SHA string
		Size      int
	}
	isObject := json.Unmarshal(raw, &file) == nil // a folder comes as a list
	if !isObject || file.Type != "file" || file.Size > limits.Record {
		return offer.Different, nil
	}
	if file.SHA == blobSHA(d.parcel.Data) {
		return offer.Same, nil
	}
	// Another implementation, or a checkout with CRLF, writes the same signal in other bytes.
	data, err := d.blob(ctx, repo, file.SHA)
	if err != nil {
		return offer.Absent, err
	}
	if env, err := envelope.Parse(d.parcel.Data); err == nil && env.Matches(data) {
		return offer.Same, nil
	}
	return offer.Different, nil
}
