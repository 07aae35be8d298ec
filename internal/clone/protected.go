package clone

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/seal"
)

// ourRecordsBranch returns the full name of this clone's branch for records, and its commit
// at the origin, which is "" if it is not there.
//
// Whoever may deliver to us may also push to that branch. If it is at a commit that we did not
// push, it is ours no longer, and the name is a new one.
func (c *Clone) ourRecordsBranch(at remote) (name, tip string) {
	if note := strings.Fields(c.note(recordsNote)); len(note) > 0 {
		name, tip = note[0], at.refs[note[0]]
		if tip == "" || slices.Contains(note[1:], tip) {
			return name, tip
		}
	}
	return "refs/heads/" + layout.RecordsBranches + strings.ToLower(rand.Text()[:8]), ""
}

// pushRecordsBranch puts the public tree on our branch for records, in a sealed commit, and
// returns that commit. The branch only ever moves forward, so that its pull request stays open.
func (p *publisher) pushRecordsBranch(ctx context.Context, at remote) (string, error) {
	name, last := p.ourRecordsBranch(at)
	message, err := p.sealedMessage(ctx)
	if err != nil {
		return "", err
	}
	// The same files, sealed for the same base, give the same message.
	commit, was := last, ""
	if last != "" {
		was, _ = p.run(ctx, "log", "--max-count=1", "--format=%T%n%B", last, "--")
	}
	isCurrent, err := p.contains(ctx, last, p.parent)
	if err != nil {
		return "", err
	}
	same := strings.TrimSpace(was) == p.public+"\n"+message
	if p.key == nil { // it could only take the seal away
		same = strings.HasPrefix(was, p.public+"\n")
	}
	if !isCurrent || !same {
		if commit, err = p.advance(ctx, name, last, isCurrent, message); err != nil {
			return "", err
		}
	}
	p.Commit, p.Branch, p.Protected = commit, strings.TrimPrefix(name, "refs/heads/"), true
	return commit, p.setNote(pushedNote, commit)
}

// advance pushes a new commit to our branch for records, whose commit is last, or "".
// isCurrent is whether last has all that the new commit builds on.
func (p *publisher) advance(ctx context.Context, name, last string, isCurrent bool, message string) (string, error) {
	parents := []string{p.parent, last}
	if isCurrent {
		parents = []string{last}
	}
	if follows, err := p.contains(ctx, p.parent, last); err != nil {
		return "", err
	} else if follows {
		parents = []string{p.parent}
	}
	commit, err := p.commit(ctx, p.public, message, parents...)
	if err == nil {
		err = p.setNote(recordsNote, strings.Join([]string{name, commit, last}, " "))
	}
	if err != nil {
		return "", err
	}
	return commit, p.push(ctx, "origin", commit+":"+name)
}

// sealedMessage returns the message for a commit of the public tree on the origin's tip.
func (p *publisher) sealedMessage(ctx context.Context) (string, error) {
	if p.key == nil {
		p.warn("this clone has no key to seal the commit with, so verify-change and verify-pr " +
			"pass it only if it holds nothing but received signals")
		return seal.Subject, nil
	}
	return seal.Message(ctx, p.key.Signer, p.key.ID, seal.Change{Base: p.origin.tip, Tree: p.public})
}

// removeRecordsBranch deletes our branch for records, once the default branch has them all.
func (c *Clone) removeRecordsBranch(ctx context.Context) {
	if name, tip := c.ourRecordsBranch(c.origin); tip != "" {
		_ = c.removeRef(ctx, name, tip) // it does no harm if it stays, and the next round tries again
	}
}
