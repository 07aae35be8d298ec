// Package limits holds the library's bounds on what it reads and waits for.
package limits

import (
	"time"
)

// --- Files and parsing ---

// Sizes of files, in bytes.
const (
	Record    = 1 << 20  // a signal, an identity file or an agreement
	Claim     = 4 << 20  // holds a signal, indented further
	Peers     = 16 << 20 // peers.yaml, and the largest record of any kind
	Directory = 5 << 20
	Name      = 4 << 10 // our own source name, which every peer copies
)

// DID is the most bytes in a DID. The record that ends a recognition is named after
// one, and file systems allow 255 bytes in a name.
const DID = 240

// Bounds on a parsed document.
const (
	// Depth is how far maps and lists may nest. The outermost counts as one.
	Depth = 32
	// Expansion is how many times its file's limit a document may be once
	// aliases are expanded.
	Expansion = 4
)

// Bounds on YAML that is not in our writer's layout, and so goes to yaml.v3.
const (
	// YAMLTokens is how many keys, values and marks between them a file may
	// hold; "key: value" is four. yaml.v3 spends up to 350 bytes on each.
	YAMLTokens = 1 << 17
	// YAMLTokenBytes raises that limit for kinds of file that may be larger than a
	// Record. They may hold one token for every so many of their bytes.
	YAMLTokenBytes = 3
	// YAMLComment is how many tokens one comment counts as.
	YAMLComment = 4
	// AliasValues is how many values aliases may repeat, in all.
	AliasValues = 1 << 17

	TagDirectives = 8   // %TAG lines in a file
	TagDirective  = 128 // bytes in one of them
)

// DirectoryIssues is how many of a directory's mistakes are described one by one.
const DirectoryIssues = 100

// Bounds on an export.
const (
	Export = 64 << 20 // bytes
	// ExportValues is how many JSON values it may hold. Each record in it is one.
	ExportValues = 100_000
	// ExportKeys is how many former histories and other keys one identity may bring.
	ExportKeys = 100
)

// --- Signals and agreements ---

// Participants is the most that an agreement may have.
const Participants = 100

// Bounds on checking terms for what flyway would not act on.
const (
	Doubts = 10   // findings that are kept
	Doubt  = 1000 // bytes in each
	Phrase = 200  // bytes that are read as a date or a cadence; longer text is prose
)

// Line is how many earlier terms a proposal of an amendment lists.
const Line = 100

// Bounds on notices.
const (
	// NoticePeers is how many participants each party passes a fact on to. It reaches
	// everyone unless this many in a row are silent.
	NoticePeers = 8
	// Enclosed is the most bytes in an ending that a notice encloses.
	Enclosed = 16 << 10
	// EnclosedTogether is how many bytes of endings we put in one notice. Escaping
	// can make them six times as long.
	EnclosedTogether = 128 << 10
)

// Ahead is how far in the future a signal may be dated for us to sign on top of it.
const Ahead = 24 * time.Hour

// IdempotencyKey is the most bytes in one.
const IdempotencyKey = 1 << 10

// AgendaWindow is how far the agenda looks ahead, and back for news, by default.
const AgendaWindow = 30 * 24 * time.Hour

// Bounds on the work and memory of checking many signals.
const (
	Cache   = 64 << 20 // bytes of verified signals remembered, by default
	Workers = 16       // goroutines that verify at once
	Batch   = 48 << 10 // bytes that one of them takes at a time
	Bulky   = 32 << 10 // bytes beyond which a file is parsed alone
	Title   = 120      // characters of a thread's title
)

// ClaimGrace is how long a writer that has claimed a signal has to record it. After
// that, another writer assumes that it was interrupted, and records the signal itself.
const ClaimGrace = time.Second

// Bounds on a writer that has claimed a signal, and has yet to record it.
const (
	ClaimWrite = 20 * time.Second // for all its writes
	ClaimLease = time.Minute      // after which a different signal may take the claim
)

// --- Keys and trust ---

// Bounds on a key history.
const (
	KeyHistory = 4 << 20 // bytes
	KeyEntries = 2000
	// PartDigests is how many digests one file of a list holds, within Record.
	PartDigests = 20_000
	// Vouched is how many digests all the lists of one history may hold.
	Vouched = 4_000_000
	// FormerHistories is how often a peer's history may be displaced before a person
	// must confirm it. Each one stays on file, and is read to judge old signals.
	FormerHistories = 8
	// Profile is how many bytes the signed profile beside a history may have.
	Profile = 16 << 10
	// ListCache is how many bytes of lists are remembered.
	ListCache = 160 << 20
)

// Bounds on a rule, and on approvals.
const (
	People     = 50
	PersonKeys = 5
	PersonName = 128     // bytes
	PersonKey  = 3 << 10 // bytes of a public key; OpenSSH's longest RSA key fits
	LeastRSA   = 2048    // bits
	Approval   = 8 << 10 // bytes of one signature
	// AllowedSigners is the most bytes in a file that lists people. The largest rule fits.
	AllowedSigners = 1 << 20
	// ApprovalTries is how many signatures one record may have us verify for one statement.
	ApprovalTries = People * PersonKeys
	// Draft is the most bytes in a draft, which holds as much as a signal does.
	Draft = 2 * Record
)

// KeyLock is how long writing a key waits for another process that is doing so.
const KeyLock = 30 * time.Second

// Bounds on a writer that meets a change of trust under way.
const (
	// FenceGrace is how long a writer waits for the change's next heartbeat, before it
	// assumes that the change was interrupted.
	FenceGrace = time.Second
	FencePoll  = 10 * time.Millisecond
	// FenceRescans is the most times that a change scans again because writers are
	// waiting.
	FenceRescans = 3
)

// MendTries is how many combinations of lines are tried, to restore the entries of a
// peers.yaml that a merge has mixed up. Each costs a signature check.
const MendTries = 200_000

// --- Storage and the index ---

// Bounds on storage, in bytes.
const (
	Path        = 2 << 10 // a record's name; with Tenant, it fits a PostgreSQL index entry
	PathPart    = 255     // one part of it, as on common file systems
	Tenant      = 255     // the name of a murmuration in a shared database
	KeyFile     = 16 << 10
	IgnoreFile  = 16 << 20 // .gitignore
	GitIndex    = 1 << 30  // git's list of the files that it tracks
	ListingPage = 4 << 20  // fetched from a database at once, plus at most one record
)

// Snapshot is the size above which it is cheaper to ask a database for a record's version than
// to fetch the record.
const Snapshot = 16 << 10

// ListingRows is how many names a listing fetches from a folder or database at once.
const ListingRows = 512

// LockPoll is the longest pause between two tries for a folder's lock.
const LockPoll = 16 * time.Millisecond

// A file system's clock moves in ticks, so two changes close together can get
// one timestamp. A file has no version until its last change is this old.
const (
	// FineTick is for timestamps with a fraction, which tick within 16 ms.
	FineTick = 40 * time.Millisecond
	// CoarseTick is for timestamps in whole seconds, which tick within two.
	CoarseTick = 2*time.Second + FineTick
)

// FeedSkips is for a reader of PostgreSQL's feed whose own folder has not changed. It
// keeps its position until more than this many records in other folders have.
const FeedSkips = 16

// Bounds on adding the feed to a PostgreSQL table that is in use.
const (
	UpgradeTime   = 30 * time.Second       // all of it, within Open
	UpgradeVacuum = 3 * time.Second        // waiting for autovacuum to yield, which holds up nobody
	UpgradeStall  = 150 * time.Millisecond // waiting for the table's lock, which holds up everyone
	UpgradeTries  = 4                      // for that lock
	UpgradePause  = 250 * time.Millisecond // between two tries
	UpgradeInline = 4 << 20                // bytes of a table that is indexed under that lock
)

// The index.
const (
	IndexParts  = 256     // records that its lines are spread over
	IndexRecord = 1 << 30 // bytes in its head or in one part
	// IndexFold is the fewest bytes of changes that the head collects for a part,
	// before that part is rewritten.
	IndexFold = 384
	// IndexUnsaved is how many records a process indexes before it saves again.
	IndexUnsaved   = 64
	IndexTries     = 100     // attempts, while other processes save first
	IndexBulk      = 256     // the fewest records for which listing a folder may beat reading each
	IndexReport    = 1000    // records between two reports of progress
	IndexLargeHead = 8 << 20 // bytes of a head whose copies are worth a garbage collection
	// IndexBatch is how many records are judged at once, with those that bear on them. A use that
	// reads more also saves halfway, and lets go of what it can read again.
	IndexBatch = 10_000
	EventPage  = 128 // events that are kept, and read, together
)

// --- Delivery ---

// Bounds on storing a receipt, which must never hold up a sender.
const (
	ReceiptText    = 8 << 10 // bytes of each field that a transport fills
	ReceiptTimeout = 10 * time.Second
	ReceiptTries   = 8
)

// Bounds on trying a delivery again.
const (
	FirstBackoff  = time.Second      // after the second failure; it then doubles
	MaxBackoff    = 30 * time.Minute // the longest wait that we choose
	MaxRetryAfter = 24 * time.Hour   // the longest that a recipient or a receipt can ask for
	// AttemptLease is how long other replicas leave a signal to the one that is
	// delivering it. It outlasts FetchTimeout.
	AttemptLease = 15 * time.Second
	// RouteGrace is how long a sender gets to store the route of a signal that it
	// has just recorded.
	RouteGrace = time.Second
	// NewKeyAttempts is how often a signal is tried, over some hours, while its
	// recipient has yet to follow our change of key.
	NewKeyAttempts = 20
)

// Bounds on Sync and Run.
const (
	SyncEvery  = 5 * time.Second
	SyncPasses = 8  // under way at once, while slow peers keep earlier ones waiting
	SyncPeers  = 64 // contacted at once in a pass
	// FollowEvery is the time between two looks at a peer's keys. A signal under an
	// unknown key brings the next look forward, but no closer to the last than
	// FollowSoonest.
	FollowEvery   = time.Hour
	FollowSoonest = time.Minute
)

// Bounds on one HTTPS exchange.
const (
	FetchTimeout   = 10 * time.Second
	FetchRedirects = 5
)

// Header is the most bytes read of a fetched reply's headers.
const Header = 256 << 10

// Reply is the most bytes read of an inbox's answer to a posted signal.
const Reply = 16 << 10

// --- Git and GitHub ---

// Bounds on one call that runs git.
const (
	GitTimeout     = 2 * time.Minute        // the whole call, by default
	GitSilence     = 30 * time.Second       // a host that sends nothing
	GitLinger      = time.Second            // a child of git that keeps its output open
	GitPoll        = 100 * time.Millisecond // between two measurements of what was fetched
	GitFetch       = 512 << 20              // bytes fetched, by default
	GitOutput      = 32 << 20               // bytes of a list of refs, or of one folder
	GitCause       = 2 << 10                // bytes quoted of git's complaint
	GitURL         = 2 << 10                // bytes
	GitFolders     = 10_000                 // opened to compare two commits, or to list one folder
	GitFetchTries  = 3                      // when refs move between listing and fetching them
	GitCachedNames = 10_000                 // names in the folders that are kept in memory
	GitPrefetch    = 10_000                 // files of an identity fetched in one request
)

// How many of a host's pull requests are looked at, newest first. A host may keep
// their refs long after they are closed.
const (
	GitPullsToSend    = 100
	GitPullsToReceive = 1000
)

// How many bytes of arguments one push that deletes branches may have.
const (
	GitArguments        = 200 << 10
	GitArgumentsWindows = 24 << 10
)

// Bounds on the round that sync --git makes.
const (
	RoundTries  = 10                     // when other clones keep pushing first
	RoundPause  = 250 * time.Millisecond // the longest wait between two tries, or two looks at the turn
	RoundTurn   = 30 * time.Second       // waiting for another clone's turn to sign, before taking it over
	RoundLock   = 5 * time.Minute        // waiting for another round in the same clone
	NotedOffers = 10_000                 // items on the agenda for what waits at the origin
	RoundNamed  = 5                      // files that an error names
)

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

// GitHubBranchTries bounds the requests that fail to find a branch just created.
// Each waits a second longer than the last, which makes 15 seconds.
const GitHubBranchTries = 6

// --- The HTTP inbox ---

// Bounds on the requests that the HTTP handler holds, in bytes.
const (
	Budget      = 32 << 20   // all of them together, by default
	LeastBudget = 2 * Record // leaves room for the largest signal
	Request     = 16 << 10   // charged for each beside its body, for its goroutine and buffers
	FirstChunk  = 2 << 10    // set aside for a body before any of it has come
	Chunk       = 32 << 10   // the most that is set aside ahead of its arrival
)

// Bounds on how long the HTTP handler keeps a request.
const (
	BodyTimeout = 20 * time.Second // for a body to arrive, by default
	TurnTimeout = 30 * time.Second // for its turn at the gate after that
	RetryAfter  = 5 * time.Second  // what a sender that was shed is asked to wait
	// Head is added to each request's age when one must be shed, so that among
	// requests that have only just arrived, size decides.
	Head = 100 * time.Millisecond
)

// Bounds on parsing requests. A body's weight is its bytes, plus NodeWeight for
// each character that may start a YAML node.
const (
	NodeWeight    = 32
	LeastWeight   = 2 << 10
	KeyFileWeight = 64 << 10 // of reading a key history or a vouch list
	LightestLane  = 8 << 10  // the heaviest body in the first lane; each further lane takes four times more
	QuickLanes    = 6
	SlowLanes     = 5         // few enough that yaml.v3 works on only one body that can cost it 50 MB
	QuickLane     = 512 << 10 // the weight that one lane of the quick reader parses at once
	SlowLane      = 128 << 10 // the same for a lane of yaml.v3
)

// Bounds on what a stranger can make the HTTP handler log or hand to a hook.
const (
	LogLines  = 10 // of one kind in a LogPeriod
	LogPeriod = time.Minute
	KeyID     = 1 << 10 // bytes
)
