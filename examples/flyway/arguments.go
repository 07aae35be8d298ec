package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// path makes a path absolute. As in git, a relative one starts at -C.
func (a *app) path(name string) string {
	if name = expandHome(name); !filepath.IsAbs(name) {
		name = filepath.Join(a.dir, name)
	}
	if abs, err := filepath.Abs(name); err == nil {
		return abs
	}
	return name
}

// expandHome does for "~/" what a shell would, since MCP clients and "--flag=~/x"
// go through none.
func expandHome(name string) string {
	rest, ok := strings.CutPrefix(name, "~")
	if home, err := os.UserHomeDir(); ok && err == nil && (rest == "" || os.IsPathSeparator(rest[0])) {
		return home + rest
	}
	return name
}

// readFile is readUpTo for a signal, or a file that goes into one.
func (a *app) readFile(name string) ([]byte, error) { return a.readUpTo(name, envelope.MaxSize) }

// readUpTo reads a file, or standard input for "-". It stops one byte past the
// limit, which is enough for whoever parses the result to refuse it.
func (a *app) readUpTo(name string, limit int64) ([]byte, error) {
	if name == "-" {
		stdin := a.stdin
		if stdin == nil {
			return nil, usagef(`standard input is in use, so "-" cannot stand for this file`)
		}
		a.stdin = nil
		return io.ReadAll(io.LimitReader(stdin, limit+1))
	}
	f, err := os.Open(a.path(name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(f, limit+1))
}

// parseFile reads and parses a file, and names it in any mistake.
func parseFile[T any](a *app, name string, parse func([]byte) (T, error)) (T, error) {
	var v T
	data, err := a.readFile(name)
	if err != nil {
		return v, err
	}
	if v, err = parse(data); err != nil {
		if name == "-" {
			name = "standard input"
		}
		err = fmt.Errorf("%s: %w", name, err)
	}
	return v, err
}

// inRepository reads something from another murmuration's repository.
func inRepository[T any](ctx context.Context, folder string, read func(context.Context, store.Store) (T, error)) (T, error) {
	var v T
	dir, err := store.OpenDir(folder)
	if err != nil {
		return v, peerError{err}
	}
	defer func() { _ = dir.Close() }()
	if v, err = read(ctx, dir); errors.Is(err, peers.ErrNoIdentity) || errors.Is(err, peers.ErrBadIdentity) {
		err = peerError{fmt.Errorf("%s: %w", folder, err)}
	}
	return v, err
}

// A peerRef is a <peer> argument, resolved. It need not be recognized.
type peerRef struct {
	did    flyway.DID
	folder string // set if the argument was a path
}

// peer takes the argument as a DID, else as a repository, a git URL or a name.
func (a *app) peer(ctx context.Context, m *flyway.Murmuration, arg string) (peerRef, error) {
	if arg == "" {
		return peerRef{}, usagef("the peer is empty")
	}
	if strings.HasPrefix(arg, "did:") {
		id, err := did.Parse(arg)
		return peerRef{did: id}, err
	}
	id, asPath := inRepository(ctx, a.path(arg), peers.Owner)
	if asPath == nil {
		return peerRef{id, a.path(arg)}, nil
	}
	trust, err := m.Peers().Load(ctx)
	if err != nil {
		return peerRef{}, err
	}
	// A git URL only picks out the peer that was recognized by it.
	if url, err := git.ParseURL(arg, a.dir); err == nil {
		for _, id := range trust.Listed() {
			if peer, err := trust.Peer(ctx, id); err == nil && peer.GitURL == url {
				return peerRef{did: id}, nil
			}
		}
	}
	// A peer chooses its name, and must not catch a mistyped path with it.
	if arg[0] == '.' || filepath.IsAbs(arg) {
		return peerRef{}, asPath
	}
	peer, err := trust.Find(ctx, arg)
	if errors.Is(err, peers.ErrUnrecognized) {
		err = fmt.Errorf("%w, nor a repository (%s)", err, asPath.Error())
	}
	return peerRef{did: peer.DID}, err
}

// recognizedPeer is peer for a command that is of no use with a stranger.
func (a *app) recognizedPeer(ctx context.Context, m *flyway.Murmuration, arg string) (peerRef, error) {
	ref, err := a.peer(ctx, m, arg)
	if err != nil {
		return ref, err
	}
	trust, err := m.Peers().Load(ctx)
	if err == nil {
		_, err = trust.Peer(ctx, ref.did)
	}
	return ref, err
}

// peerFilter is peer for a flag that may be left out.
func (a *app) peerFilter(ctx context.Context, m *flyway.Murmuration, arg string) (peerRef, error) {
	if arg == "" {
		return peerRef{}, nil
	}
	return a.peer(ctx, m, arg)
}

// completePeers offers DIDs, which unlike names are safe in any shell.
func (a *app) completePeers(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	var ids []string
	_, _ = a.with(cmd.Context(), func(m *flyway.Murmuration) (report, error) {
		trust, err := m.Peers().Load(cmd.Context())
		if err == nil {
			for _, id := range trust.Listed() {
				ids = append(ids, id.String())
			}
		}
		return nil, err
	})
	return ids, cobra.ShellCompDirectiveDefault
}

func (a *app) peerFlag(cmd *cobra.Command, value *string, usage string) {
	cmd.Flags().StringVar(value, "peer", "", usage)
	must(cmd.RegisterFlagCompletionFunc("peer", a.completePeers))
}
