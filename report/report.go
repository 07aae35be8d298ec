// Package report writes a murmuration's affairs as one HTML page, for people who
// run no commands: the agenda, the agreements with their terms, who is bound to
// whom, and each conversation.
//
// The page has no script, makes no request, and suits a phone or paper. It shows
// no text that failed the gate. It does show every conversation with every peer,
// so give it only to those who may read them all.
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
	// Date is printed as the report's date: the present if zero. What is overdue goes
	// by the murmuration's own clock.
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
	t, err := template.New("page").Funcs(template.FuncMap{"day": day, "date": date, "count": count}).Parse(pageTemplate)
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
	Agenda        []task
	Agreements    []*deal
	InForce       int
	Circles       []*circle
	Conversations []*conversation
}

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
	deals := p.addAgreements(agreements)
	for _, t := range threads {
		c, err := m.Conversation(ctx, t)
		if err != nil {
			return nil, err
		}
		p.addConversation(c, deals)
	}
	p.sortConversations()
	items, err := m.Agenda(ctx, &flyway.AgendaOptions{Within: opts.Within})
	if err != nil {
		return nil, err
	}
	p.addAgenda(items, deals)
	// Only now is every party known, and so which of them could be confused.
	if err := p.Parties.name(ctx, trust); err != nil {
		return nil, err
	}
	for _, d := range p.Agreements {
		d.Dispute = p.Parties.inWords(d.Dispute)
	}
	p.drawCircles()
	return p, nil
}

// spellControls makes visible the characters that would hide or reorder text. It
// works on the finished page, so that no field is forgotten. The marks that
// right-to-left writing needs stay: their effect ends with the element that holds them.
func spellControls(html []byte) []byte {
	out := make([]byte, 0, len(html))
	for _, r := range string(html) {
		control := unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
		if control && !strings.ContainsRune("\t\r\n\u061c\u200e\u200f", r) {
			out = fmt.Appendf(out, "[%U]", r)
		} else {
			out = append(out, string(r)...)
		}
	}
	return out
}
