package courier

import (
	"context"
	"path"
	"path/filepath"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/transport"
)

// Folder returns the folder that a peer was recognized from or last reached by,
// whichever was later, or "" if this clone knows of none. It may have moved since.
func (c *Courier) Folder(ctx context.Context, peer did.DID) (string, error) {
	note, err := c.read(ctx, layout.FolderNote(peer))
	if err != nil || note.Transport != "" {
		return safeFolder(note.Ref), err
	}
	return c.folderInReceipts(ctx, peer)
}

// folderInReceipts serves a fresh clone, and the records of releases that kept no
// folder note. It takes the latest delivery, or else the latest attempt at a folder.
func (c *Courier) folderInReceipts(ctx context.Context, peer did.DID) (string, error) {
	trust, err := c.records.Registry().Load(ctx)
	if err != nil {
		return "", err
	}
	var best transport.Receipt
	var folder string
	for rec, err := range c.list(ctx, path.Dir(layout.LastRoute(peer))) {
		if err != nil {
			return "", err
		}
		r := receipt.Decode(rec.Data)
		better := r.At.After(best.At)
		if r.Delivered != best.Delivered {
			better = r.Delivered
		}
		if !better || !r.Delivered && r.Transport != transport.FolderName {
			continue
		}
		best, folder = r, routeIn(r, trust.Self().DID(), layout.ID(rec.Name)).folder
		if rec.Name == layout.LastRoute(peer) {
			folder = safeFolder(r.Ref)
		}
	}
	return folder, nil
}

// folderOf returns the full path that a transport from ToDir writes to, or "" for any other.
func folderOf(via transport.Transport) string {
	path, _ := via.(transport.Folder)
	if path == "" {
		return ""
	}
	if full, err := filepath.Abs(string(path)); err == nil {
		return full
	}
	return ""
}

// safeFolder returns a folder from an unsigned note, or "" unless it is a full path
// on this machine. On Windows, a path that starts with two separators is another host's.
func safeFolder(folder string) string {
	if !filepath.IsAbs(folder) || strings.HasPrefix(filepath.ToSlash(folder), "//") {
		return ""
	}
	return folder
}

// SetFolder notes that a peer was recognized from a folder, which must hold its
// identity. The path stays in this clone. Others learn only that there is one.
func (c *Courier) SetFolder(ctx context.Context, peer did.DID, folder string) error {
	via := transport.Folder(folder)
	if err := via.Check(ctx, peer); err != nil {
		return err
	}
	if err := c.mark(ctx, layout.FolderMark(peer), folderMarkText); err != nil {
		return err
	}
	return c.noteFolder(ctx, peer, via)
}

// noteFolder notes the folder of a transport that has reached a peer. The note has
// the form of a receipt whose Ref is the folder. Any other transport only starts an
// empty note, which spares later calls from searching the receipts.
func (c *Courier) noteFolder(ctx context.Context, peer did.DID, via transport.Transport) error {
	folder := folderOf(via)
	if _, known := c.hasNote.Load(peer); known && folder == "" {
		return nil
	}
	last, err := c.read(ctx, layout.FolderNote(peer))
	if err != nil {
		return err
	}
	_, err = c.update(ctx, last, func(note transport.Receipt) (transport.Receipt, bool) {
		changed := note.Transport == "" || folder != "" && folder != note.Ref
		return c.stamp(transport.Receipt{State: transport.Recorded, Ref: folder}, via), changed
	})
	if err == nil {
		c.hasNote.Store(peer, true)
	}
	return err
}
