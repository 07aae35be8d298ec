package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/webhook"
)

// An Address says where a signal goes, and how.
type Address struct {
	Peer           string `json:"peerDid" jsonschema:"A recognized peer's DID or name, or the path of its repository to deliver there."`
	Transport      string `json:"transport,omitempty" jsonschema:"By default local-fs for a path, else git for a peer recognized by a git URL, else url-webhook if the peer has an inbox URL, else its known folder, else github-pr. With none, the signal is only signed and recorded."`
	IdempotencyKey string `json:"idempotencyKey,omitempty" jsonschema:"Any text that names this request. Repeating the call with it returns the first signal, and signs no second one."`
}

// Transports are the names that a request may give for a transport.
var Transports = []string{"local-fs", "github-pr", "url-webhook", "git", transport.NoneName}

// route returns the options for a transport's name. With neither a name nor a
// folder, the library chooses.
func (w *Workspace) route(name, folder string) (*flyway.SendOptions, error) {
	switch name {
	case "github-pr":
		return &flyway.SendOptions{Via: w.github()}, nil
	case "url-webhook":
		return &flyway.SendOptions{Via: webhook.New(webhook.Options{AllowPrivate: w.AllowPrivate})}, nil
	case "git":
		return &flyway.SendOptions{Via: w.git()}, nil
	case transport.NoneName:
		return &flyway.SendOptions{Via: transport.None()}, nil
	case "local-fs":
		if folder == "" {
			return nil, Usagef("local-fs needs the path of the peer's repository, not its DID or name")
		}
		return flyway.ViaDir(folder), nil
	case "":
		if folder == "" {
			return &flyway.SendOptions{}, nil
		}
		return flyway.ViaDir(folder), nil
	}
	return nil, Usagef("the transport must be one of %s, not %q", strings.Join(Transports, ", "), name)
}

// recipient resolves an address, so that a mistake in it shows before anything is
// signed. It returns the peer's DID, if that is known, even with an error.
func (s *Session) recipient(ctx context.Context, to Address) (flyway.DID, *flyway.SendOptions, error) {
	peer, err := s.recognizedPeer(ctx, to.Peer)
	if err != nil {
		return peer.did, nil, err
	}
	opts, err := s.w.route(to.Transport, peer.folder)
	if err != nil {
		return peer.did, nil, err
	}
	opts.IdempotencyKey = to.IdempotencyKey
	return peer.did, opts, nil
}

// recipients resolves several peers, each with its own route. The library decides
// whether they must be recognized. If none is named, the library finds the peers
// too, and the transport applies to them all.
func (s *Session) recipients(
	ctx context.Context, named []string, transportName, idempotencyKey string,
) ([]flyway.Recipient, *flyway.SendOptions, error) {
	opts := &flyway.SendOptions{IdempotencyKey: idempotencyKey}
	if len(named) == 0 {
		route, err := s.w.route(transportName, "")
		if err != nil {
			return nil, nil, err
		}
		opts.Via = route.Via
	}
	var to []flyway.Recipient
	for _, arg := range named {
		peer, err := s.peer(ctx, arg)
		if err != nil {
			return nil, nil, err
		}
		route, err := s.w.route(transportName, peer.folder)
		if err != nil {
			return nil, nil, err
		}
		to = append(to, flyway.Recipient{DID: peer.did, Via: route.Via})
	}
	return to, opts, nil
}

// namedPeers joins a request's first peer, which may be left out, and its further ones.
func namedPeers(first string, further []string) []string {
	if first == "" {
		return further
	}
	return append([]string{first}, further...)
}

// earlierSignal gets and verifies a signal that a new one builds on. kind only
// names it in an error.
func (s *Session) earlierSignal(
	ctx context.Context, kind envelope.Kind, from, to flyway.DID, id string,
) (*flyway.Signal, error) {
	signal, err := s.m.Inbox().Get(ctx, from, to, id)
	return signal, explainRefusal(kind, id, err)
}

// explainRefusal adds, to the gate's refusal of a signal on file, why that stops
// the operation. It returns any other error as it is.
func explainRefusal(kind envelope.Kind, id string, err error) error {
	if _, refused := errors.AsType[*inbox.Refusal](err); refused {
		return fmt.Errorf("refusing to build on a tampered or stale %s, %s: %w", kind, id, err)
	}
	return err
}

// A SendReport tells of a signal that is signed and recorded, and of how far it got.
type SendReport struct {
	ID         string            `json:"id"`
	Delivered  bool              `json:"delivered"`
	OutboxPath string            `json:"outboxPath"`
	Receipt    transport.Receipt `json:"receipt"`
	Envelope   *flyway.Signal    `json:"envelope"`
	// Covers has the ids of the agreements that the signal closes.
	Covers []string `json:"covers,omitempty"`
	// Warnings includes those of Others and Withdrew.
	Warnings []string `json:"warnings,omitempty"`
	// Others has the same signal to further peers.
	Others []*SendReport `json:"others,omitempty"`
	// Withdrew has the withdrawals of a blocked proposal, which were sent first.
	Withdrew []*SendReport `json:"withdrew,omitempty"`

	// Retry is the command line that tries the delivery again.
	Retry string `json:"-"`
	// Advice is the agenda's item for the signal, if it is not delivered.
	Advice inbox.AgendaItem `json:"-"`
}

// AllWarnings implements [Warner].
func (r *SendReport) AllWarnings() []string { return r.Warnings }

func (w *Workspace) sendReport(sent *flyway.Sent) *SendReport {
	r := &SendReport{
		ID:         sent.Signal.ID(),
		Delivered:  sent.Receipt.Delivered,
		OutboxPath: w.Path(sent.Signal.Path()),
		Receipt:    sent.Receipt,
		Envelope:   sent.Signal,
		Covers:     sent.Covers,
		Warnings:   slices.Clone(sent.Warnings),
		Retry:      "flyway resend " + sent.Signal.ID(),
	}
	if !r.Delivered {
		r.Advice = flyway.Advise(transport.Delivery{Signal: sent.Signal, Receipt: sent.Receipt, Err: sent.Err})
	}
	nothingLeft := sent.Receipt.Cause == transport.CauseContent || errors.Is(sent.Err, peers.ErrWithdrawn)
	if r.Advice.Verb == "resend" && !nothingLeft {
		r.Retry = r.Advice.Action // with any flag that it takes to get past the cause
	}
	if sent.Err != nil && !errors.Is(sent.Err, transport.ErrHandOver) {
		why := fmt.Sprintf("%v; to try again, run: %s", sent.Err, r.Retry)
		if r.Advice.Action != r.Retry {
			why = fmt.Sprintf("%s. Run: %s", r.Advice.Title, r.Advice.Action)
		}
		r.Warnings = append(r.Warnings, r.ID+" is signed and recorded, but not delivered: "+why)
	}
	for _, withdrawal := range sent.Withdrew {
		r.Withdrew = append(r.Withdrew, w.sendReport(withdrawal))
	}
	for _, other := range sent.Others {
		r.Others = append(r.Others, w.sendReport(other))
	}
	for _, part := range slices.Concat(r.Withdrew, r.Others) {
		r.Warnings = append(r.Warnings, part.Warnings...)
	}
	return r
}
