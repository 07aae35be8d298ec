package main

import (
	"cmp"
	"context"
	"encoding/json"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
)

// onlyJSON is part of a report that only a tool returns.
type onlyJSON struct{}

func (onlyJSON) print(*printer) {}

// A page keeps a long list from flooding an agent.
type page struct {
	Offset uint32 `json:"offset,omitempty" jsonschema:"How many to skip: the nextOffset of the page before."`
	Limit  uint32 `json:"limit,omitempty" jsonschema:"The most to return, by default 100. A page also ends when it is full."`
}

// A pager picks a page's items as they pass.
type pager[T any] struct {
	page
	items       []T
	seen, bytes int64
	// next is the offset of the first item that did not fit, or 0.
	next int64
}

// offer takes an item if it belongs on the page. The first always does, however large.
func (p *pager[T]) offer(item T) error {
	at := p.seen
	if p.seen++; at < int64(p.Offset) || p.next > 0 {
		return nil
	}
	data, err := json.Marshal(item)
	if p.bytes += int64(len(data)) + 1; len(p.items) > 0 && (p.bytes > pageBytes || int64(len(p.items)) == int64(cmp.Or(p.Limit, 100))) {
		p.next = at
	} else {
		p.items = append(p.items, item)
	}
	return err
}

// pageOf returns one page of a list, and the offset of the next.
func pageOf[T any](which page, all []T) (_ []T, next int64, err error) {
	p := pager[T]{page: which}
	for i := 0; i < len(all) && err == nil; i++ {
		err = p.offer(all[i])
	}
	return list(p.items), p.next, err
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
	Envelope     json.Marshaler `json:"envelope"`
	BodyWithheld bool           `json:"bodyWithheld,omitempty"`
}

func (a *app) checkPage(ctx context.Context, m *flyway.Murmuration, in checkInput) (report, error) {
	p := pager[agentEntry]{page: in.page}
	counts, err := a.check(ctx, m, in.checkRequest, &progress{}, func(r inbox.Result) error {
		e := agentEntry{checkEntry: a.entryOf(r), BodyWithheld: r.Signal == nil}
		if r.Signal != nil {
			e.Envelope = r.Signal
		} else if e.Issues = []string{string(r.Refusal.Code) + ": " + r.Refusal.Code.Remedy()}; r.Unverified != nil {
			h := r.Unverified.Header()
			header, err := json.Marshal(inbox.Step{ID: h.ID, From: h.From, To: h.To, Kind: h.Kind, SentAt: h.SentAt})
			if err != nil {
				return err
			}
			e.Envelope = json.RawMessage(header)
		}
		return p.offer(e)
	})
	return checkPage{counts, list(p.items), p.next}, err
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

func (a *app) threadsPage(ctx context.Context, m *flyway.Murmuration, in threadsInput) (report, error) {
	p := pager[thread]{page: in.page}
	counts, err := a.threads(ctx, m, in.threadsRequest, p.offer)
	return threadsPage{counts, list(p.items), p.next}, err
}

type agendaInput struct {
	agendaRequest
	page
}

type agendaPage struct {
	onlyJSON
	Total      int         `json:"totalCount"`
	Items      []agentItem `json:"items"`
	NextOffset int64       `json:"nextOffset,omitempty"`
}

type agentItem struct {
	inbox.AgendaItem
	// Tool does what the action does. Without one, the item is a person's.
	Tool string `json:"tool,omitempty"`
}

func (s *toolServer) agendaPage(ctx context.Context, m *flyway.Murmuration, in agendaInput) (report, error) {
	agenda, err := s.agenda(ctx, m, in.agendaRequest)
	if err != nil {
		return nil, err
	}
	all := make([]agentItem, len(agenda.Items))
	for i, item := range agenda.Items {
		all[i].AgendaItem = item
		command := item.Verb
		// Dismissing a reminder, trusting a signer and settling a dispute are for a person to decide.
		if s.named["flyway_"+command] && command != "agenda" && command != "recognize" && item.Kind != inbox.AgendaDisputed {
			all[i].Tool = "flyway_" + command
		}
	}
	items, next, err := pageOf(in.page, all)
	return agendaPage{Total: len(all), Items: items, NextOffset: next}, err
}

type statusPage struct {
	statusReport
	NextOffset int64 `json:"nextOffset,omitempty"`
}

// statusPage pages peers and agreements side by side, so that the first page has some of each.
func (a *app) statusPage(ctx context.Context, m *flyway.Murmuration, in page) (report, error) {
	whole, err := a.status(ctx, m, false)
	if err != nil {
		return nil, err
	}
	type row struct {
		Peer      []peers.Peer
		Agreement []inbox.Agreement
	}
	r := statusPage{statusReport: whole.(statusReport)}
	all := make([]row, max(r.Peers.Count, r.Agreements.Count))
	for i := range all {
		all[i] = row{within(r.Peers.Entries, i, 1), within(r.Agreements.Entries, i, 1)}
	}
	rows, next, err := pageOf(in, all)
	start := int(min(int64(in.Offset), int64(len(all))))
	r.Peers.Entries, r.Agreements.Entries, r.NextOffset = within(r.Peers.Entries, start, len(rows)), within(r.Agreements.Entries, start, len(rows)), next
	return r, err
}

// within returns as many as there are of the n items from start.
func within[T any](all []T, start, n int) []T {
	return list(all[min(start, len(all)):min(start+n, len(all))])
}

type discoverInput struct {
	discoverRequest
	page
}

type discoverPage struct {
	onlyJSON
	Query      string          `json:"query"`
	Total      int             `json:"total"`
	MatchCount int             `json:"matchCount"`
	Matches    []peers.Listing `json:"matches"`
	Issues     []string        `json:"issues"`
	NextOffset int64           `json:"nextOffset,omitempty"`
}

func (a *app) discoverPage(ctx context.Context, in discoverInput) (report, error) {
	found, err := a.discover(ctx, in.discoverRequest)
	if err != nil {
		return nil, err
	}
	matches, next, err := pageOf(in.page, found.Matches)
	return discoverPage{Query: found.Query, Total: found.Total, MatchCount: len(found.Matches), Matches: matches, Issues: found.Issues, NextOffset: next}, err
}
