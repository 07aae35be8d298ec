package keyfile

import (
	"os"
	"path/filepath"
)

// An Exposure is a way in which other users of this machine can get at a key.
type Exposure struct {
	// Path is the key's file, or a folder above it.
	Path string
	// Text says what others can do, and how to stop them. It calls the path PATH.
	Text string
}

// Exposures returns how others can read, change or replace a key file. It follows symlinks,
// and finds none for a file that is missing, or is a pipe.
func Exposures(name string) []Exposure { return exposures(name, true) }

// ExposuresOfNamed is [Exposures] for a file that our user supplies. That others can read it
// does not count, because a secret that is mounted in a container is readable by default.
func ExposuresOfNamed(name string) []Exposure { return exposures(name, false) }

func exposures(name string, readingCounts bool) (all []Exposure) {
	path, err := resolve(name)
	if err != nil {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	const orMove = "; if that changes nothing, as on FAT, move the key to another disk"
	switch read, write := othersMay(path, info); {
	case write:
		all = append(all, Exposure{path, "others can write to the key file; run: " + closeFile() + orMove})
	case read && readingCounts:
		all = append(all, Exposure{path, "others can read the key file; run: " + closeFile() + orMove})
	}
	for _, dir := range foldersOpenToOthers(filepath.Dir(path)) {
		all = append(all, Exposure{dir, "others can replace the key file through this folder; run: " + closeFolder()})
	}
	return all
}

// ExposuresOfNew is [Exposures] for a file that [Create] has just made. If that is not
// private, its file system has ignored what we asked for, and no command can mend that.
func ExposuresOfNew(name string) []Exposure {
	if info, err := os.Stat(name); err == nil && !keptRights(name, info) {
		return []Exposure{{name, "the key file is on a file system that keeps no permissions, such as FAT, " +
			"so whoever can reach that disk can read the key; keep the disk unplugged and locked away, " +
			"or move the key to another"}}
	}
	return Exposures(name)
}
