package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// A printer is the only way to a terminal. Whatever a peer wrote, it cannot move
// the cursor, reorder text or start a line of its own. Write errors are left to
// the writer underneath to report.
type printer struct{ w io.Writer }

func (p *printer) linef(format string, args ...any) {
	_, _ = io.WriteString(p.w, escapeIf(fmt.Sprintf(format, args...), unsafeRune)+"\n")
}

// block prints text of several lines, each after the margin.
func (p *printer) block(margin, text string) {
	for line := range strings.Lines(strings.TrimRight(text, "\r\n")) {
		p.linef("%s%s", margin, strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
	}
}

func unsafeRune(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escapeIf spells characters as JSON does, so that it also serves for JSON.
func escapeIf(s string, unsafe func(rune) bool) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, unsafe) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if unsafe(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// marshal indents by two after the margin, with no final line break.
func marshal[T any](v T, margin string) (string, error) {
	var raw bytes.Buffer
	enc := json.NewEncoder(&raw)
	enc.SetEscapeHTML(false)
	enc.SetIndent(margin, "  ")
	if err := enc.Encode(v); err != nil {
		return "", err
	}
	// encoding/json leaves DEL, C1 and bidirectional controls raw.
	return escapeIf(strings.TrimSuffix(raw.String(), "\n"), func(r rune) bool { return r > '~' && unsafeRune(r) }), nil
}

func (a *app) emit(r report) error {
	out := bufio.NewWriter(a.stdout)
	if !a.asJSON {
		r.print(&printer{w: out})
		return out.Flush()
	}
	text, err := marshal(r, "")
	if err != nil {
		return err
	}
	_, _ = out.WriteString(text + "\n")
	return out.Flush()
}

func (a *app) logger() *slog.Logger { return slog.New(slog.NewTextHandler(a.stderr, nil)) }

// A progress line shows on a terminal once work has taken a moment.
type progress struct {
	w     io.Writer // nil if there is no terminal
	next  time.Time
	shown bool
}

func (a *app) progress(delay time.Duration) *progress {
	if !isTerminal(a.stderr) {
		return &progress{}
	}
	return &progress{w: a.stderr, next: time.Now().Add(delay)}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

func (p *progress) showf(format string, args ...any) {
	if p.w != nil && !time.Now().Before(p.next) {
		_, _ = fmt.Fprintf(p.w, "\r%s\x1b[K", fmt.Sprintf(format, args...))
		p.next, p.shown = time.Now().Add(100*time.Millisecond), true
	}
}

func (p *progress) clear() {
	if p.shown {
		_, _ = io.WriteString(p.w, "\r\x1b[K")
		p.shown = false
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
