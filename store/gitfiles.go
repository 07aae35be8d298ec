package store

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/layout"
)

// gitFiles are the .gitignore and .gitattributes that a folder gets, if any.
type gitFiles struct{ ignore, attributes string }

// gitFolders says which files each folder gets. Any other folder directly in flyway/
// is treated like the inbox.
//
// git does not look into a folder that the user's rules ignore as a whole. So
// flyway/.gitignore includes again the folders that say whom we trust. It does not do
// so for those with signals or receipts, which a user may mean to keep private.
func gitFolders() map[string]gitFiles {
	return map[string]gitFiles{
		".well-known": {ignore: layout.TakeOurs + "!/did.json\n"},
		"flyway": {ignore: layout.TakeOurs + "/keys/\n!/peers.yaml\n!/entity-statement.json\n!/key-history.json\n" +
			"!/peers/\n!/unrecognized/\n!/archive/\n!/key-history/\n"},
		string(layout.Inbox):  {ignore: layout.TakeRecords},
		string(layout.Outbox): {ignore: layout.TakeRecords},
		layout.Agreements:     {ignore: layout.TakeRecords},
		layout.Archive:        {ignore: layout.TakeRecords},
		layout.VouchLists:     {ignore: layout.TakeRecords},
		layout.Approvals:      {ignore: layout.TakeRecords + "!*.sig\n"},
		layout.PeerCache:      {layout.TakeRecords, layout.KeepBoth},
		layout.Unrecognized:   {layout.TakeRecords, layout.KeepBoth},
		layout.Receipts:       {attributes: layout.KeepBoth},
		layout.Claims:         {layout.TakeNothing, layout.KeepBoth}, // older repositories track them
		layout.Folders:        {ignore: layout.TakeNothing},
		layout.Consumers:      {ignore: layout.TakeNothing},
		layout.Index:          {ignore: layout.TakeNothing},
	}
}

// ensureGitFiles adds any missing .gitignore and .gitattributes to the folder that is
// about to be written to, and to those above it. The first write under flyway/ also
// adds them to every other folder that exists, because older software made its folders
// without them.
func (d *Dir) ensureGitFiles(folder *disk.Folder) error {
	for f := folder; f != nil; f = f.Parent() {
		files, listed := d.git[f.Name()]
		if !listed && f.Parent() != nil && f.Parent().Name() == "flyway" {
			files = d.git[string(layout.Inbox)]
		}
		if err := d.addGitFiles(f, files); err != nil {
			return err
		}
	}
	if !strings.HasPrefix(folder.Name()+"/", "flyway/") || d.gitFilesChecked.Load() {
		return nil
	}
	for dir, files := range d.git {
		if !d.tree.Writable(dir) {
			continue
		}
		f, err := d.tree.Folder(dir)
		if err == nil {
			err = d.addGitFiles(f, files)
			f.Close()
		}
		if err != nil && !errors.Is(err, ErrNotRegular) {
			return err
		}
	}
	d.gitFilesChecked.Store(true)
	return nil
}

// addGitFiles adds a folder's two files, but never replaces one. If this user may not
// write to the folder, as with a peer who can write only to its own inbox folder, it
// adds none and returns no error.
func (d *Dir) addGitFiles(f *disk.Folder, g gitFiles) error {
	for _, file := range [][2]string{{".gitignore", g.ignore}, {".gitattributes", g.attributes}} {
		name, text := file[0], file[1]
		if text == "" {
			continue
		}
		_, err := f.Stat(name)
		if errors.Is(err, fs.ErrNotExist) {
			if !d.tree.Writable(f.Name()) {
				return nil
			}
			err = f.Create(name, []byte(text), 0o644)
		}
		if err != nil && !errors.Is(err, ErrExists) && !errors.Is(err, ErrNotRegular) {
			return err
		}
	}
	return nil
}
