package peers

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A damage is a lasting fault of one record, as opposed to a failure of the store.
type damage struct{ error }

func (d damage) Unwrap() error { return d.error }

func isDamage(err error) bool {
	_, ok := errors.AsType[damage](err)
	return ok
}

// A getter reads one record of an identity, from a store or from the identity's host.
type getter func(ctx context.Context, name string, limit int) ([]byte, error)

// readOptional returns nil for a record that does not exist, and never for one that does.
func (r *Registry) readOptional(ctx context.Context, name string, limit int) ([]byte, error) {
	data, err := r.store.Get(ctx, name, limit)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, nil
	case err == nil && data == nil:
		return []byte{}, nil
	}
	return data, err
}

// keepCopy saves bytes that are about to be overwritten, under a name made of their hash.
// data is nil if there is nothing to overwrite.
func (r *Registry) keepCopy(ctx context.Context, folder, extension string, data []byte) error {
	if data == nil {
		return nil
	}
	sum := sha256.Sum256(data)
	err := r.store.Create(ctx, fmt.Sprintf("%s/%x%s", folder, sum[:16], extension), data)
	if errors.Is(err, store.ErrExists) {
		return nil
	}
	return err
}

// replaceKeeping replaces a record that holds old, after saving old in a folder.
func (r *Registry) replaceKeeping(ctx context.Context, folder, name string, old, data []byte) error {
	if err := r.keepCopy(ctx, folder, path.Ext(name), old); err != nil {
		return err
	}
	return store.Replace(ctx, r.store, name, old, data)
}

// putByContent writes a record whose name follows from its content. If the record is there
// with other bytes it is damaged, and is replaced, unless only its line ends differ.
func (r *Registry) putByContent(ctx context.Context, name string, data []byte) error {
	if err := r.store.Create(ctx, name, data); !errors.Is(err, store.ErrExists) {
		return err
	}
	old, err := r.store.Get(ctx, name, limits.Peers)
	if err != nil || bytes.Equal(bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n")), data) {
		return err
	}
	return store.Put(ctx, r.store, name, data)
}

// signRecord returns a record with its signature. It refuses one that could not be read back.
func signRecord(
	ctx context.Context, signer sign.Signer, key sign.Key, domain sign.Domain, tree jsonv.Object,
) (jsonv.Object, error) {
	top := record.Read(tree, nil)
	top.Signable()
	if err := top.Err(); err != nil {
		return nil, err
	}
	limit := limits.Record
	if domain == sign.Archive {
		limit = limits.Peers
	}
	const room = 4096 // for the signature block and the file's comment lines
	size := max(len(codec.YAML(tree)), len(codec.JSON(tree))) + room
	if size > limit {
		return nil, fmt.Errorf("the record would be about %d bytes, and the limit is %d", size, limit)
	}
	return keyring.Sign(ctx, signer, key.ID, domain, tree, "signature")
}

func verifyRecord(key sign.Key, domain sign.Domain, tree jsonv.Object) error {
	return keyring.Verify(key, domain, tree, "signature")
}

// signingKeyID returns the id of the key that a record claims to be signed with.
func signingKeyID(tree jsonv.Object) string {
	block, _ := tree.Value("signature").(jsonv.Object)
	return block.Text("verificationKeyId")
}

// yamlObject parses one of our own records. It returns nil for anything but an object.
func yamlObject(data []byte) jsonv.Object {
	document, err := codec.ParseYAML(data, limits.Peers)
	if err != nil {
		return nil
	}
	tree, _ := document.(jsonv.Object)
	return tree
}

// jsonObject parses a DID document or a statement. It returns nil for anything but an object.
func jsonObject(data []byte) jsonv.Object {
	document, _ := codec.ParseJSON(data, limits.Record)
	tree, _ := document.(jsonv.Object)
	return tree
}

// recordTime rounds a time down to what a record can hold.
func recordTime(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }
