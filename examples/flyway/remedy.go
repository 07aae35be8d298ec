package main

import (
	"errors"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// A peerError is about another's repository or host, so the remedies for our own
// identity do not apply.
type peerError struct{ error }

func (e peerError) Unwrap() error { return e.error }

const fetchTheKey = "Fetch it from whoever holds it, into flyway/keys/source.key, or name it with --key-file."

// bothSides shows the two histories of a change that a person must judge.
func bothSides(change *peers.KeyChange) (text string) {
	for _, e := range change.Ours {
		text += "  we follow: " + describeEntry(e) + "\n"
	}
	for _, e := range change.Theirs {
		text += "  it offers: " + describeEntry(e) + "\n"
	}
	return text
}

// remedy returns what mends an error, or "".
func remedy(err error) string {
	if refusal, ok := errors.AsType[*inbox.Refusal](err); ok {
		return refusal.Code.Remedy() + " For details, run: flyway check"
	}
	if change, ok := errors.AsType[*peers.KeyChange](err); ok {
		return bothSides(change) + "Confirm the new key with the peer, then run: flyway recognize <path or DID> --force"
	}
	if errors.Is(err, did.ErrPrivateAddress) {
		return "If you trust that host, add --allow-private-host (for discover, --allow-private-directory)."
	}
	if _, ok := errors.AsType[peerError](err); ok {
		return ""
	}
	if unread, ok := errors.AsType[*store.ReadError](err); ok {
		return unread.Remedy()
	}
	for _, known := range []struct {
		err  error
		hint string
	}{
		{peers.ErrNoIdentity, "This must be the top of the murmuration's repository. If it has lost a file, run: flyway mend. To create one here, run: flyway init --repo-url <URL> --source-name <NAME>"},
		{peers.ErrBadIdentity, "To restore the file, or learn how to, run: flyway mend"},
		{flyway.ErrNoKey, fetchTheKey + " If it is lost everywhere, see: flyway key rotate --help"},
		{peers.ErrInitialized, "To change the key, run: flyway key rotate"},
		{peers.ErrWrongSigner, "If a colleague changed the key, pull their work and fetch the new key. If nobody did, someone has replaced your identity: restore .well-known/did.json, flyway/entity-statement.json and flyway/key-history.json as they were in version control."},
		{peers.ErrRotated, "To see the key that won, run: flyway key list"},
		{peers.ErrRecoveryKey, "Name it with --recovery-key <FILE>. To see which one is in force, run: flyway key list"},
		{peers.ErrWithdrawn, "Only if you mean to undo that withdrawal, run: flyway recognize <path or DID>"},
		{peers.ErrUnrecognized, "Run: flyway recognize <path or DID>"},
		{peers.ErrBadRecognition, "To restore it, or learn how to, run: flyway mend"},
		{inbox.ErrAnswered, "To answer again, add --force."},
		{inbox.ErrNotFound, "To see what is on file, run: flyway threads"},
	} {
		if errors.Is(err, known.err) {
			return known.hint
		}
	}
	return ""
}

// remedyFor is the gate's remedy for a file, ending in a command where one helps.
func remedyFor(r inbox.Result) string { return r.Remedy() }
