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

// A delivery is one parcel on its way to one repository.
type delivery struct {
	*call
	parcel transport.Parcel
	branch string
	repo   repository
	user   string // empty for an app
}

// Track implements [transport.Tracker]. It finds a pull request that was opened
// under another login only if last names it.
func (c *Client) Track(ctx context.Context, p transport.Parcel, last transport.Receipt) (transport.Receipt, error) {
	d, err := c.prepare(ctx, p)
	if err != nil {
		return c.receipt(transport.Recorded, "", ""), failure(err)
	}
	receipt, err := d.standing(ctx, last.Ref)
	return receipt, failure(err)
}

func (c *Client) receipt(state transport.State, ref, detail string) transport.Receipt {
	return transport.Receipt{
		Transport: c.Name(), State: state, At: c.opts.Now(), Ref: ref, Detail: detail,
		Delivered: state == transport.Offered || state == transport.Accepted,
	}
}

// prepare checks the parcel, then learns where it goes and who we are.
func (c *Client) prepare(ctx context.Context, p transport.Parcel) (*delivery, error) {
	owner, name, ok := p.To.GitHubRepo()
	target := repoName(owner + "/" + name)
	if !ok || target.check() != nil {
		return nil, fmt.Errorf("%w: %s names no repository there; use the url-webhook or local-fs transport", ErrNotGitHub, p.To)
	}
	if err := offer.CheckParcel(p); err != nil {
		return nil, unfit(err)
	}
	d := &delivery{parcel: p, branch: offer.Branch(p)}
	if len("refs/heads/"+d.branch) > limits.GitHubRef {
		return nil, unfit(fmt.Errorf("the sender's DID and the id make a branch name over GitHub's limit of %d bytes; use the url-webhook or local-fs transport", limits.GitHubRef))
	}
	var err error
	if d.call, err = c.begin(ctx); err != nil {
		return nil, err
	}
	if d.repo, err = d.repository(ctx, target); err != nil {
		return nil, err
	}
	d.user, err = d.login(ctx)
	return d, err
}

var pullNumber = regexp.MustCompile(`/pull/([0-9]{1,10})$`)

// standing reports how far the parcel has got. lastRef may be a pull request's URL.
func (d *delivery) standing(ctx context.Context, lastRef string) (transport.Receipt, error) {
	recorded := d.receipt(transport.Recorded, "", "")
	best, err := d.bestPull(ctx, lastRef)
	if err != nil {
		return recorded, err
	}
	has, err := d.holds(ctx, d.repo.Name, d.repo.DefaultBranch)
	if err != nil {
		return recorded, err
	}
	merged := best != nil && best.MergedAt != nil
	switch {
	case has == same && merged:
		return d.receipt(transport.Accepted, d.pullURL(best.Number), ""), nil
	case has == same:
		file := url.URL{Scheme: "https", Host: "github.com", Path: fmt.Sprintf("/%s/blob/%s/%s", d.repo.Name, d.repo.DefaultBranch, d.parcel.Path)}
		return d.receipt(transport.Accepted, file.String(), ""), nil
	case has == different:
		return recorded, fmt.Errorf("%w: %s has other content at %s; reconcile with the recipient, or send a new signal", ErrConflict, d.repo.Name, d.parcel.Path)
	case best == nil:
		return recorded, nil
	case merged:
		return d.receipt(transport.Accepted, d.pullURL(best.Number), "the pull request was merged, but the file is not on the default branch now"), nil
	case best.State == "open":
		return d.receipt(transport.Offered, d.pullURL(best.Number), ""), nil
	default:
		return d.receipt(transport.Declined, d.pullURL(best.Number), "the pull request was closed unmerged; ask the recipient why before offering it again"), nil
	}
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
		return nil, fmt.Errorf("%w: %w; give the token access to the pull requests of %s", ErrForbidden, err, d.repo.Name)
	}
	if err != nil {
		return nil, err
	}
	var best *pull
	for _, pr := range pulls {
		astray := pr.State == "open" && pr.Base.Ref != d.repo.DefaultBranch
		if pr.Head.Ref != d.branch || astray || best != nil && !pr.outranks(*best) {
			continue
		}
		// A branch's name proves nothing about what is on it.
		has, err := d.holds(ctx, d.repo.Name, pr.Head.SHA)
		if err != nil {
			return nil, err
		}
		if has == same {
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

// candidates are the pull requests from where we could have pushed, and the one
// on our receipt.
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
		if err := d.get(ctx, d.repo.Name.path("pulls", number[1]), &pr); err == nil {
			pulls = append(pulls, pr)
		} else if !refused(err, http.StatusNotFound) {
			return nil, err
		}
	}
	return pulls, nil
}

// A holding is what a commit has at the parcel's path.
type holding int

const (
	absent holding = iota
	same
	different
)

func (d *delivery) holds(ctx context.Context, repo repoName, ref string) (holding, error) {
	var raw json.RawMessage
	err := d.get(ctx, repo.path("contents", d.parcel.Path)+"?ref="+url.QueryEscape(ref), &raw)
	switch {
	case refused(err, http.StatusNotFound):
		return absent, nil
	case refused(err, http.StatusForbidden):
		return absent, fmt.Errorf("%w: %w; give the token read access to the contents of %s", ErrForbidden, err, repo)
	case err != nil:
		return absent, err
	}
	var file struct {
		Type, SHA string
		Size      int
	}
	// A folder comes as a list.
	if isObject := json.Unmarshal(raw, &file) == nil; !isObject || file.Type != "file" || file.Size > limits.Record {
		return different, nil
	}
	if file.SHA == blobSHA(d.parcel.Data) {
		return same, nil
	}
	// Another implementation, or a checkout with CRLF, writes the same signal in other bytes.
	data, err := d.blob(ctx, repo, file.SHA)
	if err != nil {
		return absent, err
	}
	if env, err := envelope.Parse(d.parcel.Data); err == nil && env.Matches(data) {
		return same, nil
	}
	return different, nil
}
