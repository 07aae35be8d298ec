package drafts

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/store"
)

const (
	schema = "flyway-draft-v0"
	header = "# flyway draft: a call that waits for approvals. Do not edit it; ask again instead.\n"
	// closed takes the place of a draft that is sent or discarded, since a store cannot delete.
	// It is the same in every clone, so closing a draft in two makes no conflict.
	closed = "schema: flyway-closed-draft-v0\n"

	idBytes = 16
)

// identity is what a draft's id is the digest of.
type identity struct {
	Statement people.Statement `json:"statement"`
	Call      Call             `json:"call"`
}

// Sending is how a draft's signals are to leave. Nobody approves that.
type Sending struct {
	// Via has the name of the transport that was asked for, for each peer.
	Via            map[did.DID]string `json:"via,omitempty"`
	IdempotencyKey string             `json:"idempotencyKey,omitempty"`
}

// file is what a draft's file holds.
type file struct {
	Schema string `json:"schema"`
	identity
	Sending
}

// A Draft is a call that waits, as its file claims it.
type Draft struct {
	// ID fixes the call and the statement. A person who approves by it gets what they were shown.
	ID string
	identity
	Sending
	// Fault says why its file cannot be used. The fields above are then empty, apart from the ID.
	Fault error

	// paths has its files: one for each clone that asked, and none until it is saved.
	paths []string
}

// New returns the draft for a need.
func New(n *Need, how Sending) (*Draft, error) {
	d := &Draft{identity: identity{n.Statement, n.Call}, Sending: how}
	text, err := digest(d.identity)
	if err != nil {
		return nil, err
	}
	sum, err := base64.RawURLEncoding.DecodeString(text)
	d.ID = hex.EncodeToString(sum[:idBytes])
	return d, err
}

// Saved reports whether the draft is on file.
func (d *Draft) Saved() bool { return len(d.paths) > 0 }

// Save writes a new draft. asking is an id that no other clone makes, and that starts with the time.
func (d *Draft) Save(ctx context.Context, s store.Store, asking string) error {
	text, err := json.Marshal(file{schema, d.identity, d.Sending})
	if err != nil {
		return err
	}
	tree, err := codec.ParseJSON(text, limits.Draft*limits.Expansion)
	if err != nil {
		return err
	}
	name, data := layout.Draft(d.ID, asking), append([]byte(header), codec.YAML(tree)...)
	if read := parse(store.Record{Name: name, Data: data}); read.Fault != nil {
		return fmt.Errorf("the draft cannot be stored: %w", read.Fault)
	}
	d.paths = []string{name}
	return s.Create(ctx, name, data)
}

// Close takes a draft off the list, in every clone.
func (d *Draft) Close(ctx context.Context, s store.Store) error {
	for _, name := range d.paths {
		if err := store.Put(ctx, s, name, []byte(closed)); err != nil {
			return err
		}
	}
	d.paths = nil
	return nil
}

// Open returns the drafts that are not closed, oldest first.
func Open(ctx context.Context, s store.Store) ([]*Draft, error) {
	byID := map[string]*Draft{}
	var all []*Draft
	for rec, err := range s.List(ctx, layout.Drafts, limits.Draft) {
		if err == nil && !store.Unusable(rec.Err) {
			err = rec.Err
		}
		if err != nil {
			return nil, err
		}
		if !isDraft(rec) {
			continue
		}
		d := parse(rec)
		switch first := byID[d.ID]; {
		case first == nil:
			byID[d.ID], all = d, append(all, d)
		case first.Fault != nil:
			d.paths = slices.Concat(first.paths, d.paths)
			*first = *d
		default:
			first.paths = append(first.paths, rec.Name)
		}
	}
	asking := func(d *Draft) string { return strings.TrimPrefix(d.paths[0], layout.Drafts+"/"+d.ID) }
	slices.SortStableFunc(all, func(a, b *Draft) int { return cmp.Compare(asking(a), asking(b)) })
	return all, nil
}

// isDraft reports whether a record is named as a draft, and is not closed.
func isDraft(rec store.Record) bool {
	id := layout.DraftID(rec.Name)
	sum, err := hex.DecodeString(id)
	named := err == nil && len(sum) == idBytes && strings.HasPrefix(rec.Name, layout.Drafts+"/"+id) &&
		strings.HasSuffix(rec.Name, ".yaml")
	text := bytes.TrimSpace(bytes.TrimPrefix(rec.Data, []byte("\ufeff")))
	return named && string(text) != strings.TrimSpace(closed)
}

func parse(rec store.Record) *Draft {
	var f file
	tree, err := codec.ParseYAML(rec.Data, limits.Draft)
	if err = cmp.Or(rec.Err, err); err == nil {
		err = json.Unmarshal(jsonv.Marshal(tree), &f)
	}
	if err == nil && f.Schema != schema {
		err = fmt.Errorf("its schema is not %s", schema)
	}
	var d *Draft
	if err == nil {
		d, err = New(&Need{Statement: f.Statement, Call: f.Call}, f.Sending)
	}
	id := layout.DraftID(rec.Name)
	if err == nil && d.ID != id {
		err = errors.New("it was edited after it was drafted")
	}
	if err != nil {
		d = &Draft{ID: id, Fault: err}
	}
	d.paths = []string{rec.Name}
	return d
}
