package main

import (
	"errors"
	"fmt"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
)

// A peerError is about another's repository or host, so the remedies for our own
// identity do not apply.
type peerError struct{ error }

func (e peerError) Unwrap() error { return e.error }

// remedy returns what mends an error, or "".
func remedy(err error) string {
	if refusal, ok := errors.AsType[*inbox.Refusal](err); ok {
		return refusal.Code.Remedy() + " For details, run: flyway check"
	}
	if _, ok := errors.AsType[*peers.KeyChange](err); ok {
		return "Confirm the new key with the peer, then run: flyway recognize <path or DID> --force"
	}
	if errors.Is(err, did.ErrPrivateAddress) {
		return "If you trust that host, add --allow-private-host (for discover, --allow-private-directory)."
	}
	if _, ok := errors.AsType[peerError](err); ok {
		return ""
	}
	for _, known := range []struct {
		err  error
		hint string
	}{
		{peers.ErrNoIdentity, "This must be the top of the murmuration's repository. To create one here, run: flyway init --repo-url <URL> --source-name <NAME>"},
		{peers.ErrInitialized, "To replace the key, after which every peer must recognize you again, run: flyway init --force"},
		{peers.ErrBadIdentity, "Restore the identity's files from version control. Failing that, you and your peers must recognize each other again after: flyway init --force --repo-url <URL> --source-name <NAME>"},
		{peers.ErrWrongSigner, "Restore flyway/keys/source.key, or make a new key with: flyway init --force"},
		{flyway.ErrNoKey, "Copy the key here, or make a new one with: flyway init --force"},
		{peers.ErrUnrecognized, "Run: flyway recognize <path or DID>"},
		{peers.ErrBadRecognition, "Restore flyway/peers.yaml and flyway/peers/ from version control, or run: flyway recognize <path or DID> --force"},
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
func remedyFor(r inbox.Result) string {
	text := r.Refusal.Code.Remedy()
	switch r.Refusal.Code {
	case inbox.ErrUnrecognizedSender:
		// Nothing has vouched for this file, so its date is not offered.
		return fmt.Sprintf("%s Run: flyway recognize %s --since <TIME> --fingerprint <THEIRS>", text, r.Unverified.Header().From)
	case inbox.ErrBeforeRecognition:
		h := r.Unverified.Header()
		return fmt.Sprintf("%s Run: flyway recognize %s --since %s", text, h.From, timestamp(h.SentAt))
	case inbox.ErrBadRecognition:
		return fmt.Sprintf("%s Run: flyway recognize %s --force", text, r.Unverified.Header().From)
	default:
		return text
	}
}
