package main

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
)

func (a *app) addTools(s *mcp.Server) {
	const receiptText = "receipt.detail and warnings, where they quote the peer's server"
	addTool(s, tool{name: "flyway_init", description: "Create this murmuration's key and identity.", offline: true},
		func(ctx context.Context, in initRequest, _ json.RawMessage) (report, error) {
			return a.init(ctx, in)
		})
	addTool(s, tool{name: "flyway_discover", description: "Search a directory of murmurations. A listing confers no trust.", readOnly: true, peerText: "matches and issues"},
		func(ctx context.Context, in discoverRequest, _ json.RawMessage) (report, error) {
			return a.discover(ctx, in)
		})
	addOpened(a, s, tool{name: "flyway_recognize", description: "Trust a peer's key, so that we can exchange signals with it. Do so only when the user wants it.", peerText: "sourceName and inboxUrl"},
		func(ctx context.Context, m *flyway.Murmuration, in recognizeRequest) (report, error) {
			in.keepWithdrawn = true
			return a.recognize(ctx, m, in)
		})
	addOpened(a, s, tool{
		name: "flyway_status", description: "Sum up our identity, peers, agreements, inbox and outbox.", readOnly: true, offline: true,
		peerText: "peers.entries[].sourceName and inboxUrl, and agreements.entries[].issue",
	}, func(ctx context.Context, m *flyway.Murmuration, _ struct{}) (report, error) {
		return a.status(ctx, m, false)
	})
	addOpened(a, s, tool{
		name: "flyway_check", description: "Verify the inbox, and return its signals. The body of one that is not valid is withheld.", readOnly: true, offline: true,
		peerText: "signals[].envelope, signals[].path and issues",
	}, a.checkPage)
	addOpened(a, s, tool{
		name: "flyway_threads", description: "List conversations with their state and whose turn it is. With an id, return one in full.", readOnly: true, offline: true,
		peerText: "title, deadline, concerns and signals, wherever they are from the thread's peer",
	}, a.threadsPage)
	addOpened(a, s, tool{name: "flyway_tension", description: "Sign and send a tension: something between us and a peer that needs attention.", peerText: receiptText}, a.tension)
	addTool(s, tool{name: "flyway_propose", description: "Sign and send a proposal. Sending a final agreement co-signs its terms.", final: true, peerText: receiptText}, a.proposeInline)
	addOpened(a, s, tool{name: "flyway_respond", description: "Sign and send an answer to a peer's tension or proposal. Accepting a final agreement co-signs it.", final: true, peerText: receiptText}, a.respond)
	addOpened(a, s, tool{name: "flyway_materialize", description: "Write the file of an agreement that both sides have signed.", offline: true}, a.materialize)
	addOpened(a, s, tool{name: "flyway_exit", description: "Sign and send an exit, which closes the matching agreements with a peer for good.", final: true, peerText: receiptText}, a.exit)
	addOpened(a, s, tool{name: "flyway_resend", description: "Deliver signals from our outbox again. The recipient never gets one twice.", peerText: receiptText}, a.resend)
}

type proposeInput struct {
	proposeRequest
	Agreement    map[string]any   `json:"agreement,omitempty" jsonschema:"The terms, for the type agreement: id, participants (DIDs, ours among them), driver {conditions, effect}, purpose, expectations [{participant, description}], decisionRule (such as s3-consent), review {cadence} and exit {notice}."`
	Requirements []map[string]any `json:"requirements,omitempty" jsonschema:"For the stage requirements: each has id and description, and may have mustOrShould and rationale."`
}

func (a *app) proposeInline(ctx context.Context, in proposeInput, raw json.RawMessage) (report, error) {
	// The maps have lost the order of their keys, which an agreement's file keeps.
	var typed struct{ Agreement, Requirements json.RawMessage }
	err := json.Unmarshal(raw, &typed)
	if err == nil && in.Agreement != nil {
		in.terms, err = agreement.Parse(typed.Agreement)
	}
	if err == nil && in.Requirements != nil {
		in.requirements, err = envelope.ParseRequirements(typed.Requirements)
	}
	if err != nil {
		return nil, err
	}
	return a.with(ctx, func(m *flyway.Murmuration) (report, error) { return a.propose(ctx, m, in.proposeRequest) })
}

// A page keeps a long history from flooding an agent.
type page struct {
	Offset uint32 `json:"offset,omitempty" jsonschema:"How many to skip."`
	Limit  uint32 `json:"limit,omitempty" jsonschema:"How many to return. By default 100."`
}

func (p page) end() int64 { return int64(p.Offset) + int64(cmp.Or(p.Limit, 100)) }

func (p page) holds(i int) bool { return int64(i) >= int64(p.Offset) && int64(i) < p.end() }

// next returns the offset of the page after this one, or 0 if there is none.
func (p page) next(total int) int64 {
	if p.end() < int64(total) {
		return p.end()
	}
	return 0
}

type checkInput struct {
	checkRequest
	page
}

type checkPage struct {
	checkCounts
	Signals    []agentEntry `json:"signals"`
	NextOffset int64        `json:"nextOffset,omitempty"`
}

// An agentEntry holds nothing of a failed signal but its well-formed header.
type agentEntry struct {
	checkEntry
	Envelope     json.RawMessage `json:"envelope"`
	BodyWithheld bool            `json:"bodyWithheld,omitempty"`
}

func (a *app) checkPage(ctx context.Context, m *flyway.Murmuration, in checkInput) (_ report, err error) {
	result, seen := checkPage{Signals: []agentEntry{}}, 0
	result.checkCounts, err = a.check(ctx, m, in.checkRequest, &progress{}, func(r inbox.Result) (err error) {
		if seen++; !in.holds(seen - 1) {
			return nil
		}
		e := agentEntry{checkEntry: a.entryOf(r), BodyWithheld: r.Signal == nil}
		if r.Signal != nil {
			e.Envelope, err = r.Signal.MarshalJSON()
		} else if e.Issues = []string{string(r.Refusal.Code) + ": " + r.Refusal.Code.Remedy()}; r.Unverified != nil {
			h := r.Unverified.Header()
			e.Envelope, err = json.Marshal(inbox.Step{ID: h.ID, From: h.From, To: h.To, Kind: h.Kind, SentAt: h.SentAt})
		}
		result.Signals = append(result.Signals, e)
		return err
	})
	result.NextOffset = in.next(result.Total)
	return result, err
}

type threadsInput struct {
	threadsRequest
	page
}

type threadsPage struct {
	threadCounts
	Threads    []thread `json:"threads"`
	NextOffset int64    `json:"nextOffset,omitempty"`
}

func (a *app) threadsPage(ctx context.Context, m *flyway.Murmuration, in threadsInput) (_ report, err error) {
	result, seen := threadsPage{Threads: []thread{}}, 0
	result.threadCounts, err = a.threads(ctx, m, in.threadsRequest, func(t thread) error {
		if seen++; in.holds(seen - 1) {
			result.Threads = append(result.Threads, t)
		}
		return nil
	})
	result.NextOffset = in.next(result.Total)
	return result, err
}
