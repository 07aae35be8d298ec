package testutil

import (
	"context"
	"errors"
	"flag"
	"net"
	"net/http"
	"os"
	"strconv"
	"testing"
)

// Main is a TestMain that stays off the network, and makes rapid repeatable. Flags such
// as -rapid.seed still override it.
func Main(m *testing.M) {
	StayOffline()
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// StayOffline makes this process fail to look up any name that is not in the hosts file.
// Sync follows each peer to the host in its DID, and tests may contact only their own servers.
func StayOffline() {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("tests look up no names")
	}}
}

// Size chooses how much work a slow test does. It returns quick, unless FLYWAY_TEST_FULL
// is set, as it is in .ci/run.
//
// Call it within a test, not in TestMain. Only then does go test notice that a cached
// result depends on the variable.
func Size[T any](quick, full T) T {
	if os.Getenv("FLYWAY_TEST_FULL") != "" {
		return full
	}
	return quick
}

// RandomCases sets how many cases rapid tries during this test, unless -rapid.checks
// was given. The setting is global, so the test must not be parallel. With -short,
// rapid tries a fifth as many, so n must be at least five.
func RandomCases(t *testing.T, n int) {
	t.Helper()
	checks, given := flag.Lookup("rapid.checks"), false
	flag.Visit(func(f *flag.Flag) { given = given || f == checks })
	if given {
		return
	}
	before := checks.Value.String()
	Check(t, checks.Value.Set(strconv.Itoa(n)))
	t.Cleanup(func() { Check(t, checks.Value.Set(before)) })
}

// OfflineClient returns an HTTP client whose every request fails at once. It keeps Sync
// from looking up peers' keys.
func OfflineClient() *http.Client { return &http.Client{Transport: offline{}} }

type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) { return nil, errors.New("offline") }
