package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/murmurations-ai/flyway-go/internal/ops"
)

// present takes what an operation returned, and ends the command with it. It prints
// the report and its warnings, and returns errReported if the report tells of a failure.
// A draft takes the place of the report, and is no failure.
func present[R any](a *app, printText func(*printer, R), report R, err error) error {
	if drafted := ops.Drafted(err); drafted != nil {
		return emit(a, printDrafted, drafted)
	}
	if err != nil {
		return err
	}
	if err := emit(a, printText, report); err != nil {
		return err
	}
	if warner, ok := any(report).(ops.Warner); ok {
		for _, text := range warner.AllWarnings() {
			(&printer{w: a.stderr}).linef("warning: %s", text)
		}
	}
	if verdict, ok := any(report).(ops.Verdict); ok && verdict.Failed() {
		return errReported
	}
	return nil
}

// emit writes a report to standard output, as text or as JSON.
func emit[R any](a *app, printText func(*printer, R), report R) error {
	out := bufio.NewWriter(a.stdout)
	if !a.asJSON {
		printText(&printer{w: out, names: a.names}, report)
		return out.Flush()
	}
	text, err := marshal(report, "")
	if err != nil {
		return err
	}
	_, _ = out.WriteString(text + "\n") // Flush reports any failure
	return out.Flush()
}

// A printer is the only way for text to reach a terminal. Whatever a peer wrote, it
// cannot move the cursor, reorder text or start a line of its own. The writer
// underneath must report write errors.
type printer struct {
	w     io.Writer
	names *names
}

func (p *printer) linef(format string, args ...any) {
	_, _ = io.WriteString(p.w, escapeUnsafe(fmt.Sprintf(format, args...))+"\n")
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

// escapeUnsafe spells the unsafe characters as JSON does.
func escapeUnsafe(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, unsafeRune) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if unsafeRune(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// defuse alters a file's name or text so that it cannot spell the label that scripts
// look for, or the workflow command that a CI runner obeys anywhere in a line.
func defuse(text string) string {
	return strings.NewReplacer("sig valid", "sig-valid", "##[", "# #[").Replace(text)
}

// marshal returns JSON that is safe on a terminal. It indents by two after the
// margin, and has no final line break.
func marshal[T any](v T, margin string) (string, error) {
	var raw bytes.Buffer
	enc := json.NewEncoder(&raw)
	enc.SetEscapeHTML(false)
	enc.SetIndent(margin, "  ")
	if err := enc.Encode(v); err != nil {
		return "", err
	}
	return string(ops.EscapeUnseen(bytes.TrimSuffix(raw.Bytes(), []byte("\n")))), nil
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// A progress is a line that is written over and over while work goes on.
type progress struct {
	w     io.Writer // nil if there is no terminal
	next  time.Time
	shown bool
}

// progress returns a line that shows only on a terminal, and only after the delay.
func (a *app) progress(delay time.Duration) *progress {
	if !isTerminal(a.stderr) {
		return &progress{}
	}
	return &progress{w: a.stderr, next: time.Now().Add(delay)}
}

func (p *progress) showf(format string, args ...any) {
	if p.w != nil && !time.Now().Before(p.next) {
		_, _ = fmt.Fprintf(p.w, "\r%s\x1b[K", fmt.Sprintf(format, args...))
		p.next = time.Now().Add(100 * time.Millisecond)
		p.shown = true
	}
}

func (p *progress) clear() {
	if p.shown {
		_, _ = io.WriteString(p.w, "\r\x1b[K")
		p.shown = false
	}
}

// indexProgress returns a function that tells a terminal how far a rebuild of the index
// has got. Nothing says when the rebuild ends, so its lines cannot be cleared, and stay.
func (a *app) indexProgress() func(records int) {
	next := time.Now().Add(time.Second)
	return func(records int) {
		if isTerminal(a.stderr) && time.Now().After(next) {
			next = time.Now().Add(2 * time.Second)
			(&printer{w: a.stderr}).linef("Indexing: %d records so far", records)
		}
	}
}

// showAndAsk shows what is about to be done. If there is someone to answer, it also asks a
// question, and reports whether the answer is yes. Otherwise the command line was the answer.
func (a *app) showAndAsk(show func(*printer), question string) bool {
	p := &printer{w: a.stdout, names: a.names}
	// Whoever is asked has to see it, wherever the report goes.
	if a.asJSON || a.asks && !isTerminal(a.stdout) {
		p.w = a.stderr
	}
	show(p)
	p.linef("")
	if !a.asks {
		return true
	}
	fmt.Fprint(p.w, question+" [y/N] ")
	answer := bufio.NewScanner(a.stdin)
	return answer.Scan() && slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer.Text())))
}
