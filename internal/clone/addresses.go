package clone

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/fetch"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
)

// This file has what the command needs to know of git URLs before it aims git at one.

// SameRepository is [layout.SameRepository].
func SameRepository(a, b string) bool { return layout.SameRepository(a, b) }

// SpellURL is [remedy.SpellURL].
func SpellURL(gitURL string) string { return remedy.SpellURL(gitURL) }

// Announcers returns the peers that have ever told us of a move to this address.
func Announcers(ctx context.Context, box *inbox.Box, address string) ([]did.DID, error) {
	matches := func(announced string) bool { return layout.SameAddress(announced, address) }
	return ledger.Announcers(ctx, (*records.Records)(box), matches)
}

// scpHost matches the start of an address of the form [user@]host:path.
var scpHost = regexp.MustCompile(`^(?:[^/:]*@)?(\[[^\]]*\]|[^:]+):`)

// CheckPublicHost returns [did.ErrPrivateAddress] unless a git URL's host has only public
// addresses. Git makes its own connections, so they cannot be guarded as ours are.
func CheckPublicHost(ctx context.Context, gitURL string) error {
	if !strings.Contains(gitURL, "://") {
		gitURL = scpHost.ReplaceAllString(gitURL, "ssh://$1/")
	}
	u, err := url.Parse(gitURL)
	// Git takes what is in brackets for the host, also in what reads as the path.
	if err != nil || strings.Contains(u.Path, "[") {
		return fmt.Errorf("%w, and the host of its git URL is not plain", did.ErrPrivateAddress)
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", u.Hostname())
	if err != nil {
		return fmt.Errorf("%w, and its host has no known address: %w", did.ErrPrivateAddress, err)
	}
	if slices.ContainsFunc(addresses, func(address netip.Addr) bool { return !fetch.IsPublic(address) }) {
		return fmt.Errorf("%w, and %s has one", did.ErrPrivateAddress, u.Hostname())
	}
	return nil
}
