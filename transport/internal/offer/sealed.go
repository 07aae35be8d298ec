package offer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/seal"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Commit is the part of a git commit that a seal is checked against.
type Commit struct{ Tree, Message string }

// CheckSealed judges a head commit that has a seal, in place of the rules for a delivery.
// It returns nil if the owner's key sealed it for this base, and it changes only the files
// that flyway commits. behind is as for [CheckHistory].
func (r *Review) CheckSealed(ctx context.Context, head Commit, behind bool) (*Problem, error) {
	key, err := r.ownersKey(ctx)
	if err != nil {
		return nil, err
	}
	isOurs := seal.Verify(head.Message, key, seal.Change{Base: r.Base, Tree: head.Tree}) == nil
	if behind || !isOurs {
		return &Problem{"bad-seal", "it claims to hold our own records, but our key did not seal it for the present " +
			"default branch; if it is ours, run flyway sync --git in the clone that pushed it"}, nil
	}
	// The key can speak for the records, but not for code or workflows.
	base, err := r.Objects.Tree(ctx, r.Base)
	if err != nil {
		return nil, err
	}
	proposed, err := r.Objects.Tree(ctx, r.Head)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(othersOf(base), othersOf(proposed)) {
		return &Problem{"not-records", "it changes more than .well-known/, flyway/ and .gitignore"}, nil
	}
	return nil, nil
}

// othersOf returns the entries at the top of a commit that flyway does not write.
func othersOf(top []Entry) []Entry {
	return slices.DeleteFunc(slices.Clone(top), func(e Entry) bool {
		isFolderOfOurs := e.IsFolder() && slices.Contains(layout.Committed(), e.Name)
		return isFolderOfOurs || e.Name == ".gitignore" && e.Mode == plainFile
	})
}

// ownersKey returns the key that the base publishes, or the later one to which the head's
// key history leads from it, as a peer would follow it.
func (r *Review) ownersKey(ctx context.Context) (sign.Key, error) {
	owner, err := r.owner(ctx)
	if err != nil {
		return sign.Key{}, err
	}
	data, err := r.file(ctx, r.Head, layout.KeyHistory, limits.KeyHistory)
	if err != nil && !errors.Is(err, ErrTooLarge) {
		return sign.Key{}, err
	}
	if history, _ := keyring.Parse(data); history != nil && history.DID == owner.DID() {
		return history.Reach(owner.Key()).Head().Key, nil
	}
	return owner.Key(), nil
}

// owner returns the identity that the base publishes. It reads no vouch list.
func (r *Review) owner(ctx context.Context) (*peers.Identity, error) {
	if r.identity != nil {
		return r.identity, nil
	}
	published := store.NewMemory()
	for _, name := range []string{layout.Document, layout.Statement, layout.KeyHistory} {
		data, err := r.file(ctx, r.Base, name, max(limits.Record, limits.KeyHistory))
		if err == nil && data != nil {
			err = published.Create(ctx, name, data)
		}
		if err != nil {
			return nil, err
		}
	}
	var err error
	if r.identity, err = peers.New(published, peers.Options{}).Self(ctx); err != nil {
		// Not wrapped: the remedies for a working tree do not apply to a commit.
		return nil, fmt.Errorf("reading the identity on the default branch: %s", err.Error())
	}
	return r.identity, nil
}
