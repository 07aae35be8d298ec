package testutil

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/peers"
)

// A Site is a TLS server on loopback, with the did:web that names it.
type Site struct {
	*httptest.Server
	*http.ServeMux
	DID did.DID
}

// NewSite starts a site that serves nothing yet. All sites share a certificate.
func NewSite(t testing.TB) Site {
	t.Helper()
	mux := http.NewServeMux()
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	host := strings.Replace(strings.TrimPrefix(server.URL, "https://"), ":", "%3A", 1)
	return Site{server, mux, did.MustParse("did:web:" + host)}
}

// Profile returns the identity of a murmuration that lives at the site.
func (s Site) Profile(name string) peers.Profile {
	return peers.Profile{DID: s.DID, Name: name, InboxURL: s.URL + "/flyway/inbox"}
}
