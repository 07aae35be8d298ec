// Package limits holds every bound on what flyway reads and waits for.
package limits

import "time"

// Sizes of files, in bytes.
const (
	Record    = 1 << 20  // a signal, an identity file or an agreement
	Claim     = 4 << 20  // holds a signal, indented further
	Peers     = 16 << 20 // peers.yaml, and the largest record of any kind
	Directory = 5 << 20
	Name      = 4 << 10 // our own source name, which every peer copies
)

// Bounds on a parsed document.
const (
	// Depth is how far maps and lists may nest. The outermost counts as one.
	Depth = 32
	// Expansion is how many times its file's limit a document may be once
	// aliases are expanded.
	Expansion = 4
)

// Bounds on one HTTPS exchange.
const (
	FetchTimeout   = 10 * time.Second
	FetchRedirects = 5
)

// Bounds on the work and memory of checking many signals.
const (
	Cache   = 64 << 20 // bytes of verified signals remembered, by default
	Workers = 16       // goroutines that verify at once
	Batch   = 48 << 10 // bytes that one of them takes at a time
	Bulky   = 32 << 10 // bytes beyond which a file is parsed alone
	Title   = 120      // characters of a thread's title
)

// ClaimGrace is how long a writer that has claimed a signal gets to record it,
// before another takes it for interrupted and does so in its place.
const ClaimGrace = time.Second

// Bounds on storing a receipt, which must never hold up a sender.
const (
	ReceiptText    = 8 << 10 // bytes of each field that a transport fills
	ReceiptTimeout = 10 * time.Second
	ReceiptTries   = 8
)

// DID is the most bytes in a DID. A withdrawal's file is named after one, and
// file systems allow 255.
const DID = 240

// Reply is the most bytes read of an inbox's answer to a posted signal.
const Reply = 16 << 10

// Header is the most bytes read of a fetched reply's headers.
const Header = 256 << 10

// Bounds on talking to GitHub.
const (
	GitHubTimeout  = 30 * time.Second // one request, or one run of gh
	GitHubWait     = 5 * time.Minute  // all the waits of one call, by default
	GitHubPause    = time.Hour        // the longest that one rate limit holds a client back
	GitHubSpacing  = time.Second      // between two writes
	GitHubTries    = 3                // of a request or a write that gets no clear answer
	GitHubResponse = 32 << 20         // bytes; a listing of a folder is the largest
	GitHubPages    = 30               // of one list, at 100 items each
	GitHubRef      = 255              // bytes of a ref's full name
	GitHubComment  = 60_000           // bytes of a comment
	GitHubQuote    = 400              // characters quoted from one foreign text
	PullFiles      = 100              // files in a pull request that is verified
)

// Bounds on storage, in bytes.
const (
	Path        = 2 << 10 // a record's name; with Tenant, it fits a PostgreSQL index entry
	PathPart    = 255     // one part of it, as on common file systems
	Tenant      = 255     // the name of a murmuration in a shared database
	KeyFile     = 16 << 10
	IgnoreFile  = 16 << 20 // .gitignore
	ListingPage = 4 << 20  // fetched from a database at once, plus at most one record
)

// ListingRows is how many names a listing fetches from a folder or database at once.
const ListingRows = 512

// LockPoll is the longest pause between two tries for a folder's lock.
const LockPoll = 16 * time.Millisecond

// KeyLock is how long writing a key waits for another process that is doing so.
const KeyLock = 30 * time.Second

// DirectoryIssues is how many of a directory's mistakes are described one by one.
const DirectoryIssues = 100
