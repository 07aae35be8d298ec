package testutil

import (
	"context"
	"errors"
	"net"
)

// StayOffline makes this process fail to look up any name that is not in the hosts file.
// Sync follows each peer to the host in its DID, and tests may contact only their own servers.
func StayOffline() {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("tests look up no names")
	}}
}
