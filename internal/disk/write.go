package disk

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

const (
	// TempPrefix starts the name of each temporary file. Its dot keeps them out of
	// listings.
	TempPrefix = ".flyway-tmp-"
	// lockedTemp is used only under the folder's lock. So if the file exists, a killed
	// process left it, and it is safe to remove.
	lockedTemp = TempPrefix + "locked"
)

// Create adds a file. If a regular file has the name already, Create makes that
// one durable and returns [ErrExists].
func (f *Folder) Create(name string, data []byte, perm fs.FileMode) error {
	_, err := f.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = f.add(name, data, perm)
		if err == nil {
			return f.syncFolders()
		}
		if errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	if err == nil {
		err = f.Sync(name)
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", f.path(name), ErrExists)
}

// add writes a file under a name that is free, or else fails with [fs.ErrExist].
func (f *Folder) add(name string, data []byte, perm fs.FileMode) error {
	temp := TempPrefix + rand.Text()
	if err := f.write(temp, name, data, perm); err != nil {
		return err
	}
	// Unlike a rename, a link never replaces.
	err := f.do("link", name, func() error { return f.root.Link(temp, name) })
	f.discard(temp)
	switch {
	case err == nil || errors.Is(err, fs.ErrExist):
		return err
	case f.MayBeFAT:
		// Systems differ in the error for a link that they lack, so any will do. This too
		// never replaces.
		return f.write(name, name, data, perm)
	case errors.Is(err, syscall.EPERM) || errors.Is(err, errors.ErrUnsupported):
		return fmt.Errorf("%w; a repository needs a file system with hard links, which FAT and exFAT lack", err)
	}
	return err
}

// Replace writes a file whatever it held. The caller holds the folder's lock.
func (f *Folder) Replace(name string, data []byte, perm fs.FileMode) error {
	f.discard(lockedTemp)
	if err := f.write(lockedTemp, name, data, perm); err != nil {
		return err
	}
	if err := f.do("rename", name, func() error { return f.root.Rename(lockedTemp, name) }); err != nil {
		f.discard(lockedTemp)
		return err
	}
	return f.syncFolders()
}

// Link durably gives a regular file a second name. If that name is another
// file's, the error is [fs.ErrExist].
func (f *Folder) Link(name, second string) error {
	info, err := f.Stat(name)
	if err != nil {
		return err
	}
	err = f.do("link", second, func() error { return f.root.Link(name, second) })
	if errors.Is(err, fs.ErrExist) {
		if there, statErr := f.lstat(second); statErr != nil {
			return statErr
		} else if os.SameFile(info, there) {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	return f.Sync(second)
}

// write makes the new, synced file temp, which is or is to become name.
func (f *Folder) write(temp, name string, data []byte, perm fs.FileMode) error {
	var file *os.File
	err := f.do("create", name, func() (err error) {
		file, err = f.createFile(temp, perm)
		return err
	})
	if err != nil {
		return err
	}
	f.shareFile(name, file)
	err = f.do("write", name, func() error {
		_, err := file.Write(data)
		return err
	})
	if err == nil && !f.Unsynced {
		err = f.do("sync", name, file.Sync)
	}
	if err == nil {
		err = f.do("close", name, file.Close)
	}
	if err != nil {
		_ = file.Close()
		f.discard(temp)
	}
	return err
}

// discard removes a temporary file. One that stays does no harm.
func (f *Folder) discard(temp string) {
	_ = f.do("remove", temp, func() error { return f.root.Remove(temp) })
}

// Sync makes a regular file durable, whoever wrote it.
func (f *Folder) Sync(name string) error {
	if _, err := f.Stat(name); err != nil || f.Unsynced {
		return err
	}
	err := f.do("sync", name, func() error {
		file, err := f.root.OpenFile(name, syncFlags, 0)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
	if err != nil {
		return err
	}
	return f.syncFolders()
}

// syncFolders syncs every folder up to the top, not just those that this call
// made: whoever made the others may have been killed before syncing them.
func (f *Folder) syncFolders() error {
	if f.Unsynced || !canSyncFolders {
		return nil
	}
	for ; f != nil; f = f.parent {
		dir, err := f.handle()
		if err != nil {
			return err
		}
		err = f.do("sync", ".", dir.Sync)
		unsupported := errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported)
		if f.MayBeFAT && unsupported {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Lock takes the folder's lock, which excludes other handles and other
// processes. The system frees it if the process dies. The same goroutine must
// call unlock, before Close.
func (f *Folder) Lock(ctx context.Context) (unlock func(), err error) {
	dir, err := f.handle()
	if err != nil {
		return nil, err
	}
	// A blocking call could not be cancelled.
	for pause := limits.LockPoll / 64; ; pause = min(2*pause, limits.LockPoll) {
		err := f.do("lock", ".", func() (err error) {
			unlock, err = tryLock(dir)
			return err
		})
		if err != nil || unlock != nil {
			return unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for another writer in %s: %w", f.name, ctx.Err())
		case <-time.After(pause):
		}
	}
}

// Locked calls run while holding the folder's lock.
func (f *Folder) Locked(ctx context.Context, run func() error) error {
	unlock, err := f.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return run()
}
