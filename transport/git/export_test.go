package git

// ReadFiles lets tests read a repository's default branch as a store.
var ReadFiles = (*Client).readFiles
