package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A Walk reads the files under a folder in the byte order of their names. It
// passes over regular files whose own name starts with a dot.
type Walk struct {
	// Limit is the size of the largest file to read.
	Limit int
	// Stamps has the walk take each file's stamp instead of reading it.
	Stamps bool
	// Skip reports whether to leave an entry untouched, with all that is under it.
	Skip func(name string) bool
	// Visit gets each file, or the fault of a file or folder. It returns false
	// to end the walk.
	Visit func(File) bool
}

// A File is what a walk found under one name.
type File struct {
	Name  string
	Data  []byte
	Stamp Stamp
	Err   error
}

// Walk walks the folder dir. A missing folder is empty. It returns an error
// only if the tree has been closed.
func (t *Tree) Walk(dir string, w Walk) error {
	f, err := t.Folder(dir)
	if err == nil {
		defer f.Close()
		w.folder(f)
		return nil
	}
	if errors.Is(err, fs.ErrClosed) {
		return err
	}
	if e, ok := errors.AsType[*kindError](err); ok {
		if !e.mode.IsRegular() {
			w.Visit(File{Name: e.name, Err: err})
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		w.Visit(File{Name: dir, Err: err})
	}
	return nil
}

// An entry is all that a walk keeps of each name in a folder.
type entry struct {
	key  string // a folder's ends in "/", so that keys sort as full names do
	mode fs.FileMode
}

// folder walks a folder, and reports whether the walk goes on.
func (w Walk) folder(f *Folder) bool {
	entries, err := f.entries()
	if err != nil {
		return w.Visit(File{Name: f.name, Err: err})
	}
	for _, e := range entries {
		if !w.entry(f, e) {
			return false
		}
	}
	return true
}

// entry visits a file or walks a subfolder, and reports whether the walk goes on. An
// entry that has vanished since the listing is passed over.
func (w Walk) entry(f *Folder, e entry) bool {
	name := strings.TrimSuffix(e.key, "/")
	full := name
	if f.name != "." {
		full = f.name + "/" + name
	}
	file := File{Name: full}
	var err error
	switch {
	case w.Skip(full):
		return true
	case e.mode.IsRegular() && w.Stamps:
		file.Stamp, err = f.stamp(name, full)
	case e.mode.IsRegular():
		file.Data, err = f.read(name, full, w.Limit)
	case !e.mode.IsDir():
		err = &kindError{full, e.mode}
	case len(full) > limits.Path:
		// Each level holds handles open.
		err = fmt.Errorf("folders nest past %d bytes of path: %w", limits.Path, ErrNotRegular)
	default:
		var sub *Folder
		if sub, err = f.enter(name); err == nil {
			defer sub.Close()
			return w.folder(sub)
		}
	}
	file.Err = err
	return errors.Is(err, fs.ErrNotExist) || w.Visit(file)
}

// entries lists the folder in order, without the regular files whose names start with
// a dot.
func (f *Folder) entries() ([]entry, error) {
	dir, err := f.handle()
	if err != nil {
		return nil, err
	}
	var entries []entry
	err = f.do("list", ".", func() error {
		dir, err := reopen(dir, f.root)
		if err != nil {
			return err
		}
		defer dir.Close() //nolint:errcheck // only read
		for {
			batch, err := dir.ReadDir(limits.ListingRows)
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			for _, d := range batch {
				e := entry{d.Name(), d.Type()}
				if e.mode.IsDir() {
					e.key += "/"
				}
				if e.key[0] != '.' || !e.mode.IsRegular() {
					entries = append(entries, e)
				}
			}
		}
	})
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.key, b.key) })
	return entries, err
}
