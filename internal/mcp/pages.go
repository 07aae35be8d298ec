package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/peers"
)

// A page asks for part of a long list, so that the list does not flood an agent.
type page struct {
	Offset uint32 `json:"offset,omitempty" jsonschema:"How many to skip: the nextOffset of the page before."`
	Limit  uint32 `json:"limit,omitempty" jsonschema:"The most to return, by default 100. A page also ends when it is full."`
}

const defaultLimit = 100

// A pager picks the items of one page from a list, as they pass.
type pager[T any] struct {
	page
	items []T
	seen  int64
	bytes int64
	// next is the offset of the first item that did not fit, or 0.
	next int64
}

// offer takes an item if it belongs on the page. The first always fits, however large.
func (p *pager[T]) offer(item T) error {
	offset := p.seen
	p.seen++
	if offset < int64(p.Offset) || p.next > 0 {
		return nil
	}
	data, err := marshal(item)
	if err != nil {
		return err
	}
	p.bytes += int64(len(data) + len(","))
	full := p.bytes > pageBytes || int64(len(p.items)) == int64(cmp.Or(p.Limit, defaultLimit))
	if full && len(p.items) > 0 {
		p.next = offset
	} else {
		p.items = append(p.items, item)
	}
	return nil
}

// pageOf returns one page of a list, and the offset of the next.
func pageOf[T any](which page, all []T) (items []T, next int64, err error) {
	p := pager[T]{page: which}
	for _, item := range all {
		if err := p.offer(item); err != nil {
			return nil, 0, err
		}
	}
	return ops.List(p.items), p.next, nil
}

type checkInput struct {
	ops.CheckRequest
	page
}

type checkPage struct {
	*ops.CheckReport
	Signals    []checkedSignal `json:"signals"`
	NextOffset int64           `json:"nextOffset,omitempty"`
}

// A checkedSignal is a verdict as an agent may see it. Its Envelope hides that of the report.
type checkedSignal struct {
	ops.SignalReport
	Envelope     json.Marshaler `json:"envelope"`
	BodyWithheld bool           `json:"bodyWithheld,omitempty"`
}

// withholdUnverified keeps nothing of a failed signal but its header, if that is well
// formed. It also replaces the gate's detail, which may quote the signal.
func withholdUnverified(r *ops.SignalReport) (checkedSignal, error) {
	if r.Valid {
		return checkedSignal{SignalReport: *r, Envelope: r.Result.Signal}, nil
	}
	checked := checkedSignal{SignalReport: *r, BodyWithheld: true}
	checked.Issues = []string{string(r.Code) + ": " + r.Code.Remedy()}
	if r.Envelope == nil {
		return checked, nil
	}
	h := r.Envelope.Header()
	header, err := json.Marshal(inbox.Step{ID: h.ID, From: h.From, To: h.To, Kind: h.Kind, SentAt: h.SentAt})
	checked.Envelope = json.RawMessage(header)
	return checked, err
}

func check(ctx context.Context, session *ops.Session, in checkInput) (*checkPage, error) {
	p := pager[checkedSignal]{page: in.page}
	counts, err := session.Check(ctx, in.CheckRequest, func(r *ops.SignalReport) error {
		checked, err := withholdUnverified(r)
		if err != nil {
			return err
		}
		return p.offer(checked)
	})
	return &checkPage{counts, ops.List(p.items), p.next}, err
}

type threadsInput struct {
	ops.ThreadsRequest
	page
}

type threadsPage struct {
	*ops.ThreadsReport
	Threads    []inbox.Conversation `json:"threads"`
	NextOffset int64                `json:"nextOffset,omitempty"`
}

func threads(ctx context.Context, session *ops.Session, in threadsInput) (*threadsPage, error) {
	p := pager[inbox.Conversation]{page: in.page}
	counts, err := session.Threads(ctx, in.ThreadsRequest, p.offer)
	return &threadsPage{counts, ops.List(p.items), p.next}, err
}

type agendaInput struct {
	ops.AgendaRequest
	page
}

type agendaPage struct {
	Total      int          `json:"totalCount"`
	Items      []agendaItem `json:"items"`
	NextOffset int64        `json:"nextOffset,omitempty"`
}

type agendaItem struct {
	inbox.AgendaItem
	// Tool does what the item's action does. Without one, the item is for a person.
	Tool string `json:"tool,omitempty"`
}

func (s *server) agenda(ctx context.Context, session *ops.Session, in agendaInput) (*agendaPage, error) {
	agenda, err := session.Agenda(ctx, in.AgendaRequest)
	if err != nil {
		return nil, err
	}
	all := make([]agendaItem, len(agenda.Items))
	for i, item := range agenda.Items {
		all[i].AgendaItem = item
		// Dismissing a reminder, dropping a draft, trusting a signer and settling a doubt are for a person.
		inDoubt := item.Kind == inbox.AgendaDisputed || item.Kind == inbox.AgendaUnvouched
		if !inDoubt && !slices.Contains([]string{"agenda", "drafts", "recognize", "reconcile"}, item.Verb) {
			all[i].Tool = s.toolFor(item.Verb)
		}
	}
	items, next, err := pageOf(in.page, all)
	return &agendaPage{Total: len(all), Items: items, NextOffset: next}, err
}

type draftsInput struct {
	ops.DraftsRequest
	page
}

type draftsPage struct {
	Total      int            `json:"totalCount"`
	Drafts     []*inbox.Draft `json:"drafts"`
	NextOffset int64          `json:"nextOffset,omitempty"`
}

func drafts(ctx context.Context, session *ops.Session, in draftsInput) (*draftsPage, error) {
	all, err := session.Drafts(ctx, in.DraftsRequest)
	if err != nil {
		return nil, err
	}
	items, next, err := pageOf(in.page, all.Drafts)
	return &draftsPage{Total: len(all.Drafts), Drafts: items, NextOffset: next}, err
}

type statusPage struct {
	*ops.StatusReport
	NextOffset int64 `json:"nextOffset,omitempty"`
}

// status pages peers and agreements side by side, so that the first page has some of each.
func status(ctx context.Context, session *ops.Session, in page) (*statusPage, error) {
	r, err := session.Status(ctx, ops.StatusRequest{})
	if err != nil {
		return nil, err
	}
	// A row has the nth peer and the nth agreement, if there are so many. It serves to measure a page.
	type row struct {
		Peer      []peers.Peer
		Agreement []inbox.Agreement
	}
	all := make([]row, max(r.Peers.Count, r.Agreements.Count))
	for i := range all {
		all[i] = row{window(r.Peers.Entries, i, 1), window(r.Agreements.Entries, i, 1)}
	}
	rows, next, err := pageOf(in, all)
	start := int(min(int64(in.Offset), int64(len(all))))
	r.Peers.Entries = window(r.Peers.Entries, start, len(rows))
	r.Agreements.Entries = window(r.Agreements.Entries, start, len(rows))
	return &statusPage{r, next}, err
}

// window returns n items from start, or as many of them as there are.
func window[T any](all []T, start, n int) []T {
	return ops.List(all[min(start, len(all)):min(start+n, len(all))])
}

type discoverInput struct {
	ops.DiscoverRequest
	page
}

type discoverPage struct {
	Query      string          `json:"query"`
	Total      int             `json:"total"`
	MatchCount int             `json:"matchCount"`
	Matches    []peers.Listing `json:"matches"`
	Issues     []string        `json:"issues"`
	NextOffset int64           `json:"nextOffset,omitempty"`
}

func (s *server) discover(ctx context.Context, in discoverInput) (*discoverPage, error) {
	found, err := s.workspace.Discover(ctx, in.DiscoverRequest)
	if err != nil {
		return nil, err
	}
	matches, next, err := pageOf(in.page, found.Matches)
	return &discoverPage{
		Query:      found.Query,
		Total:      found.Total,
		MatchCount: len(found.Matches),
		Matches:    matches,
		Issues:     found.Issues,
		NextOffset: next,
	}, err
}
