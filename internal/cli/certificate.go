package cli

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"
)

// reloadEvery is the least time between two readings of a certificate. Tests shorten it.
var reloadEvery = time.Second

// A certificate is a pair of PEM files that may be renewed while we serve.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	readAt  time.Time
	failing bool // whether the last load failed, so that a failure is logged once
}

// get returns the certificate for a handshake, and reads the files again if that is
// due. It compares their contents, since a renewal may keep their times and sizes, or
// only move a symlink. If they do not load, as when only one has been written so far,
// the last good pair stays in use.
func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) < reloadEvery {
		return c.current, nil
	}
	before := c.current
	err := c.load()
	if err != nil && !c.failing {
		c.log.Warn("keeping the last certificate, because its files no longer load", "error", err)
	}
	c.failing = err != nil
	if !slices.EqualFunc(before.Certificate, c.current.Certificate, slices.Equal) {
		c.log.Info("using the renewed certificate")
	}
	return c.current, nil
}

func (c *certificate) load() error {
	c.readAt = time.Now()
	chain, chainErr := os.ReadFile(c.certFile)
	key, keyErr := os.ReadFile(c.keyFile)
	if err := cmp.Or(chainErr, keyErr); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return err
	}
	// X509KeyPair passes over a certificate that is cut short, which would break the chain.
	if c.current != nil && bytes.Count(chain, []byte("-----BEGIN CERTIFICATE-")) > len(pair.Certificate) {
		return fmt.Errorf("a certificate in %s is cut short", c.certFile)
	}
	c.current = &pair
	return nil
}
