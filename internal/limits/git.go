package limits

import "time"

// Bounds on one call that runs git.
const (
	GitTimeout  = 2 * time.Minute        // the whole call, by default
	GitSilence  = 30 * time.Second       // a host that sends nothing
	GitLinger   = time.Second            // a child of git that keeps its output open
	GitPoll     = 100 * time.Millisecond // between two measurements of what was fetched
	GitFetch    = 512 << 20              // bytes fetched, by default
	GitOutput   = 32 << 20               // bytes of a list of refs, or of one folder
	GitCause    = 2 << 10                // bytes quoted of git's complaint
	GitURL      = 2 << 10                // bytes
	GitFolders  = 10_000                 // opened to compare two commits, or to list one folder
	GitPrefetch = 10_000                 // files of an identity fetched in one request
)

// How many of a host's pull requests are looked at, newest first. A host keeps
// their refs for good.
const (
	GitPullsToSend    = 100
	GitPullsToReceive = 1000
)
