package flyway

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// Options say where a murmuration is kept and how it reaches others. Set Dir,
// Store or both; the rest is optional.
type Options struct {
	// Dir is the repository. It holds the records unless Store is set, and the key
	// file, flyway/keys/source.key, unless Signer, SignerFor or KeyFile is set.
	Dir string
	// Store holds the records.
	Store store.Store
	// Signer holds the key. Reading, checking and receiving need none.
	Signer sign.Signer

	// KeyFile names the key file in place of flyway/keys/source.key. It may be
	// anywhere, and may be a symlink, as a mounted secret is.
	KeyFile string
	// SignerFor returns the signer that holds a key of ours, in place of Signer. It
	// is asked at each use, so that a replica follows a rotation without a restart.
	SignerFor func(context.Context, sign.Key) (sign.Signer, error)
	// Transport carries each new signal that has no [SendOptions].Via. If nil, a signal
	// goes to its recipient's git URL, else its inbox URL, else its folder, else GitHub.
	// A resend keeps to the stored route. docs/delivery.md has the rules.
	Transport transport.Transport
	// GitHub opens and tracks pull requests. If nil, a [github.Client] takes its
	// token from the environment or from gh when it is first needed.
	GitHub transport.Tracker
	// NoGitHubDefault keeps a signal off GitHub unless its own options ask for that.
	NoGitHubDefault bool
	// HTTPClient makes the requests to peers and to GitHub.
	HTTPClient *http.Client
	// AllowPrivate lets requests to peers reach loopback and private addresses.
	AllowPrivate bool

	// Now is the clock; time.Now if nil.
	Now func() time.Time
	// Rand makes ids and keys; crypto/rand if nil.
	Rand io.Reader
	// Logger is silent if nil. Once our DID is known, each line has it as "tenant".
	Logger *slog.Logger
	// OnSync, if set, is called after each pass of [Murmuration.Run], with what
	// [Murmuration.Sync] returned. Passes can overlap, and so can these calls.
	OnSync func(context.Context, *Synced, error)
	// Progress, if set, hears how many records have been read while the index is rebuilt.
	Progress func(records int)
	// CacheBytes bounds the memory that makes checking again fast: 64 MiB if zero,
	// none if negative. It never changes a verdict.
	CacheBytes int
}
