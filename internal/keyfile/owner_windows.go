package keyfile

import "io/fs"

// onlyOurs cannot tell on Windows, where a file takes its folder's access list and
// even the keys that we make have no mode of their own.
func onlyOurs(fs.FileInfo) bool { return true }
