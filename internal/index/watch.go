package index

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Watch says what any process has written to the records since it last looked, at the
// cost of two calls of the store. It is not safe for concurrent use.
type Watch struct {
	index    *Index
	position string // in the store's feed; empty until a look has succeeded
	document []byte // our DID document, which is outside the folder of the feed
	lastAll  time.Time
}

// News is what a [Watch] has seen.
type News struct {
	// All means that anything may have changed, or may be worth something else now.
	All bool
	// Names has the records that were written, unless All is set.
	Names []string
}

// Any reports whether there is news.
func (n News) Any() bool { return n.All || len(n.Names) > 0 }

// Watch starts a watch, whose first news is All.
func (x *Index) Watch() *Watch { return &Watch{index: x} }

// Look returns the news. If it cannot tell, as on a store that has no feed, that is All,
// and so it is now and then in any case, because a feed does not show what was deleted.
// It reports no error, because whoever then reads the records will meet any that matters.
func (w *Watch) Look(ctx context.Context, now time.Time) News {
	news, err := w.look(ctx)
	if err != nil {
		w.position = ""
	}
	if err != nil || news.All || now.Sub(w.lastAll).Abs() >= limits.Reread {
		w.lastAll = now
		return News{All: true}
	}
	return news
}

func (w *Watch) look(ctx context.Context) (news News, err error) {
	feed, feeds := w.index.store.(store.Feed)
	if !feeds {
		return news, errors.ErrUnsupported
	}
	if w.position == "" {
		// Any earlier position will do, and the index's spares us a list of every record.
		news.All = true
		if w.position, err = w.index.position(ctx); err != nil {
			return news, err
		}
	}
	trust := append(trustFolders(), trustFiles()...)
	w.position, err = feed.Changes(ctx, "flyway", w.position, func(e store.Entry) error {
		if news.All = news.All || underAny(e.Name, trust); !news.All {
			news.Names = append(news.Names, e.Name)
		}
		return nil
	})
	if err != nil {
		return news, err
	}
	document, err := w.index.store.Get(ctx, layout.Document, limits.Record)
	news.All = news.All || !bytes.Equal(document, w.document)
	w.document = document
	return news, err
}

// position returns how far the index has read the store's feed.
func (x *Index) position(ctx context.Context) (string, error) {
	select {
	case x.turn <- struct{}{}:
		defer func() { <-x.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	tx, err := x.begin(ctx)
	if err != nil {
		return "", err
	}
	position, _ := strconv.Unquote(tx.get(metaGroup, "position"))
	return position, tx.err
}
