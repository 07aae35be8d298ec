//go:build unix

package keyfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

func ours(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// onlyOurs reports whether a file is our user's, and closed to all others.
func onlyOurs(_ string, info fs.FileInfo) bool { return ours(info) && private(info) }

// keptRights reports whether a file that was made with mode 0600 has no more than that.
// FAT shows one mode for all files, which is 0700 on macOS.
func keptRights(_ string, info fs.FileInfo) bool { return info.Mode().Perm()&^0o600 == 0 }

// othersMay reports what other users may do with a file. Reading does not count if the file
// is another user's, because that is how we get to read it.
func othersMay(_ string, info fs.FileInfo) (read, write bool) {
	return ours(info) && info.Mode()&0o044 != 0, info.Mode()&0o022 != 0
}

// foldersOpenToOthers returns the folders, from dir upwards, in which others may replace what
// is ours. Above dir a group's right does not count, since that is how users share a repository.
func foldersOpenToOthers(dir string) (open []string) {
	for at := dir; ; at = filepath.Dir(at) {
		if info, err := os.Stat(at); err == nil && info.Mode()&fs.ModeSticky == 0 {
			byGroup := at == dir && info.Mode()&0o020 != 0 && !hasOwnersGroup(info)
			if byGroup || info.Mode()&0o002 != 0 {
				open = append(open, at)
			}
		}
		if at == filepath.Dir(at) {
			return open
		}
	}
}

// hasOwnersGroup reports whether a folder's group seems to be its owner's alone. Many systems
// give each user a group with the user's own number, and then a umask of 002.
func hasOwnersGroup(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Gid == stat.Uid && stat.Uid != 0
}

func closeFile() string { return "chmod 600 PATH" }

func closeFolder() string { return "chmod go-w PATH" }
