package clone

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/seal"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Key is the murmuration's current key, with which we seal a commit for a protected default branch.
type Key struct {
	Signer sign.Signer
	ID     string
}

// A Publication says what [Clone.Publish] did.
type Publication struct {
	// Commit is what was pushed, or "" if the origin had all our records.
	Commit string `json:"commit,omitempty"`
	// Branch is where it was pushed.
	Branch string `json:"branch,omitempty"`
	// Protected is whether the default branch refused it. Branch then waits for a person to merge it.
	Protected bool `json:"protected,omitempty"`
	// Refusal is then what the host said.
	Refusal string `json:"refusal,omitempty"`
}

// A publisher is one call of [Clone.Publish].
type publisher struct {
	*Clone
	Publication
	key *Key
	// local is our branch's tree with our records, and public the origin's with them.
	local, public string
	// parent is what the commit to push builds on: the origin's tip, or our own branch.
	parent string
	// keepsHead is whether our branch has a person's commits that are not to be pushed.
	keepsHead bool
}

// Publish commits our records and pushes them, on top of what the last Fetch and Pull brought.
// It pushes no other work of a person's, unless the origin is empty. If the origin has moved
// on, it is [ErrBehind]. key may be nil.
func (c *Clone) Publish(ctx context.Context, key *Key) (Publication, error) {
	p := &publisher{Clone: c, key: key}
	if err := p.plan(ctx); err != nil {
		return p.Publication, err
	}
	commit, err := p.commitOn(ctx, p.parent)
	if err == nil && commit != c.origin.tip {
		commit, err = p.pushAnywhere(ctx, commit)
	}
	if err != nil {
		return p.Publication, err
	}
	if !p.Protected {
		c.removeRecordsBranch(ctx)
	}
	return p.Publication, p.settleOn(ctx, commit)
}

// plan takes the snapshots, and chooses what to build on.
func (p *publisher) plan(ctx context.Context) error {
	ours, err := p.snapshotOn(ctx, p.head)
	if err != nil {
		return err
	}
	if err := ours.checkResolved(); err != nil {
		return err
	}
	if len(ours.leftOut) > 0 {
		p.warn("left out of the commit, as a private key or no plain file: %s", named(ours.leftOut))
	}
	if len(ours.missing) > 0 {
		p.warn("the round does not commit the removal of %s; if you mean it, commit it yourself, "+
			"and otherwise run: git restore flyway .well-known", named(ours.missing))
	}
	if err := p.checkRosterIsIn(ctx, ours.tree); err != nil {
		return err
	}
	if p.local, err = p.withIgnoreRule(ctx, ours.tree); err != nil {
		return err
	}
	p.public, p.parent = p.local, p.head
	if p.head == p.origin.tip {
		return nil
	}
	commitWithKey, err := p.unpushedKey(ctx)
	if err != nil {
		return err
	}
	if p.origin.tip == "" {
		if commitWithKey != "" {
			return fmt.Errorf("your commit %s holds a private key, so nothing was pushed; "+
				"take the key out of the history, and run this again", commitWithKey)
		}
		return nil
	}
	return p.planOnOrigin(ctx, commitWithKey != "")
}

// checkRosterIsIn warns if the user's ignore rules hide all our records, and not just some signals.
func (p *publisher) checkRosterIsIn(ctx context.Context, tree string) error {
	roster, err := p.resolve(ctx, tree+":"+layout.Roster)
	if _, statErr := os.Lstat(filepath.Join(p.top, layout.Roster)); roster == "" && statErr == nil {
		p.warn("git ignores our records, so only our identity is pushed; to find the rule, run: git check-ignore -v %s",
			layout.Roster)
	}
	return err
}

// planOnOrigin goes on with plan when our branch is ahead of the origin's.
func (p *publisher) planOnOrigin(ctx context.Context, hasKey bool) error {
	theirs, err := p.snapshotOn(ctx, p.origin.tip)
	if err != nil {
		return err
	}
	if p.public, err = p.withIgnoreRule(ctx, theirs.tree); err != nil {
		return err
	}
	byPerson, err := p.aheadByPerson(ctx)
	if err != nil {
		return err
	}
	// What matters is each commit, since a later one may undo what an earlier one shows.
	others, err := p.run(ctx, slices.Concat(
		[]string{"rev-list", "--max-count=1", "--full-history", "--no-merges",
			p.origin.tip + ".." + p.head, "--"},
		excluding(append(layout.Committed(), rootIgnore)...))...)
	if err != nil {
		return err
	}
	p.keepsHead = p.public != p.local || others != "" || hasKey
	if p.keepsHead {
		p.warn("your own commits on %s were not pushed; only flyway's records were", p.branch)
	}
	if p.keepsHead || !byPerson {
		p.parent = p.origin.tip
	}
	return nil
}

// excluding returns the pathspecs for all but these paths.
func excluding(paths ...string) (specs []string) {
	for _, path := range paths {
		specs = append(specs, ":(exclude)"+path)
	}
	return specs
}

// unpushedKey returns a commit of our branch that the origin lacks, and that adds or removes a key, or "".
func (p *publisher) unpushedKey(ctx context.Context) (string, error) {
	if p.head == "" {
		return "", nil
	}
	log := []string{
		"log", "--format=%H", "--no-patch", "--root", "--no-follow", "--max-count=1",
		"--full-history", "--no-textconv", p.head,
	}
	if p.origin.tip != "" {
		log = append(log, "^"+p.origin.tip)
	}
	inFolder, err := p.run(ctx, slices.Concat(log, []string{"--", ":(icase)" + path.Dir(keyfile.Name)})...)
	if inFolder != "" || err != nil {
		return inFolder, err
	}
	// Git searches a line at a time, so look for the start of a key and a line break, which may be escaped.
	search := []string{"--text", `-G-----BEGIN [A-Z ]*PRIVATE KEY-----([[:space:]]*$|\\[nr])`, "--"}
	return p.run(ctx, slices.Concat(log, search, excluding(string(layout.Inbox)))...)
}

// commitOn returns a commit of the public tree on top of parent, or parent if that has this tree.
func (p *publisher) commitOn(ctx context.Context, parent string) (string, error) {
	if tree, err := p.treeOf(ctx, parent); err != nil || tree == p.public {
		return parent, err
	}
	return p.commit(ctx, p.public, seal.Subject, parent)
}

// pushAnywhere pushes a commit to the default branch or, if that is protected, pushes the
// same files to our branch for records. It returns the commit that it pushed.
func (p *publisher) pushAnywhere(ctx context.Context, commit string) (string, error) {
	if err := p.setNote(pushedNote, commit); err != nil {
		return "", err
	}
	refusal := p.push(ctx, "origin", commit+":refs/heads/"+p.branch)
	if refusal == nil {
		p.Commit, p.Branch = commit, p.branch
		p.checkDefault(ctx)
		return commit, nil
	}
	// Hosts word a lost race in many ways, so see whether the branch has moved, or is about to.
	now, err := p.look(ctx)
	switch {
	case err == nil && now.tip != p.origin.tip:
		return "", ErrBehind
	case gitrun.Says(refusal, "cannot lock ref", "failed to update ref", "failed to lock"):
		return "", fmt.Errorf("%w: %w", ErrBehind, refusal)
	case err != nil || p.origin.tip == "" || !gitrun.Says(refusal, "[remote rejected]"):
		return "", refusal
	}
	if said, ok := errors.AsType[*gitrun.Failure](refusal); ok {
		p.Refusal = said.Shown
	}
	commit, err = p.pushRecordsBranch(ctx, now)
	if err != nil {
		return "", fmt.Errorf("%w; pushing to a branch of its own failed too: %w", refusal, err)
	}
	return commit, nil
}

// checkDefault warns if peers cannot find the branch that we have pushed.
func (p *publisher) checkDefault(ctx context.Context) {
	if p.HasDefault() {
		return
	}
	if now, err := p.look(ctx); err == nil && now.refs["HEAD"] == "" {
		p.warn(noDefault, p.branch)
	}
}

// settleOn moves our branch to the commit that the origin has, or merges that in.
func (p *publisher) settleOn(ctx context.Context, commit string) error {
	head := commit
	if p.keepsHead {
		has, err := p.contains(ctx, p.head, commit)
		if err != nil || has {
			return err
		}
		if head, err = p.commit(ctx, p.local, mergeSubject, p.head, commit); err != nil {
			return err
		}
	}
	if head == p.head {
		return nil
	}
	if err := p.updateIndex(func(x index) error { return x.takeOurs(ctx, head) }); err != nil {
		return err
	}
	return p.moveHead(ctx, head)
}
