// Package report writes a murmuration's affairs as one HTML page, for people who
// run no commands: the agenda, the agreements with their terms, who is bound to
// whom, and each conversation. Most users need only the root package; use this one
// to make the page that `flyway report` writes.
//
// The page has no script, makes no request, and suits a phone or paper. It shows
// no text that failed the gate, and none of a withdrawn tension. It does show every
// conversation with every peer, so give it only to those who may read them all.
package report

import (
	"bytes"
	"cmp"
	"context"
	_ "embed" // for the page and its style
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"
	"unicode"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	style string
)

// Options are the choices in writing a report.
type Options struct {
	// Date is printed as the report's date, and next reviews are those after it: the present if
	// zero. It does not decide what is overdue or expired; the murmuration's own clock does.
	Date time.Time
	// Within is as in [flyway.AgendaOptions].
	Within time.Duration
}

// Write verifies what is on file, and writes the page to w. It needs no key and no
// network. If the records cannot be read, it writes nothing. opts may be nil.
func Write(ctx context.Context, w io.Writer, m *flyway.Murmuration, opts *Options) error {
	p, err := gather(ctx, m, *cmp.Or(opts, &Options{}))
	if err != nil {
		return err
	}
	funcs := template.FuncMap{"day": day, "date": date, "count": count}
	t, err := template.New("page").Funcs(funcs).Parse(pageTemplate)
	if err != nil {
		return err
	}
	var html bytes.Buffer
	if err := t.Execute(&html, p); err != nil {
		return err
	}
	_, err = w.Write(spellControls(html.Bytes()))
	return err
}

// A page is all that the template shows.
type page struct {
	Style         template.CSS
	Date          time.Time
	Parties       *parties
	Agenda        []agendaEntry
	Agreements    []*agreementCard
	InForce       int // how many of the agreements
	Lines         []*line
	Branches      []*branch
	Conversations []*conversation
}

// gather reads the records, and builds the page from them.
func gather(ctx context.Context, m *flyway.Murmuration, opts Options) (*page, error) {
	p := &page{Style: template.CSS(style), Date: cmp.Or(opts.Date, time.Now())}
	trust, err := m.Peers().Load(ctx)
	if err != nil {
		return nil, err
	}
	p.Parties = newParties(trust)
	var threads []inbox.Thread
	for t, err := range m.Threads(ctx, flyway.ThreadFilter{Exits: true}) {
		if err != nil {
			return nil, err
		}
		threads = append(threads, t)
	}
	agreements, err := allAgreements(ctx, m, threads)
	if err != nil {
		return nil, err
	}
	cards := p.addAgreements(agreements)
	for _, t := range threads {
		c, err := m.Conversation(ctx, t)
		if err != nil {
			return nil, err
		}
		if err := p.examineOffers(ctx, m, p.addConversation(c, cards), t); err != nil {
			return nil, err
		}
	}
	p.sortConversations()
	items, err := m.Agenda(ctx, &flyway.AgendaOptions{Within: opts.Within})
	if err != nil {
		return nil, err
	}
	p.addAgenda(items, cards)
	// Names come last, because we must know every party to see which could be confused.
	if err := p.Parties.assignNames(ctx, trust); err != nil {
		return nil, err
	}
	p.drawLines()
	p.drawBranches()
	return p, nil
}

// spellControls replaces each character that could hide or reorder text with its code,
// such as [U+202E]. It works on the finished page, so that no field is forgotten.
func spellControls(html []byte) []byte {
	out := make([]byte, 0, len(html))
	for _, r := range string(html) {
		if isControl(r) && !strings.ContainsRune(harmlessControls, r) {
			out = fmt.Appendf(out, "[%U]", r)
		} else {
			out = append(out, string(r)...)
		}
	}
	return out
}

// harmlessControls are white space, and the three marks that right-to-left writing
// needs. The effect of such a mark ends with the element that holds it.
const harmlessControls = "\t\r\n\u061c\u200e\u200f"

// isControl reports whether r is a control character, sets the direction of text, or
// separates lines or paragraphs.
func isControl(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
