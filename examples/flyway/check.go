package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

type checkRequest struct {
	Peer  string `json:"peerDid,omitempty" jsonschema:"Only signals from this peer."`
	Since string `json:"since,omitempty" jsonschema:"Only signals sent from this date or time."`
}

func (a *app) checkCommand() *cobra.Command {
	var req checkRequest
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Verify every signal in the inbox",
		Long:    "Run the gate on every file in the inbox, offline and without the key.\nThe exit status is 1 if any cannot be read or is not valid, apart from held and disowned ones, which are history.",
		Example: "  flyway check\n  flyway check --peer Design --since 2026-07-01 --json",
		Args:    cobra.NoArgs,
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, _ []string) (report, error) {
			// Little is live, so by default the collector would run hundreds of times a second.
			debug.SetGCPercent(300)
			out := a.stream("signals")
			n, err := a.check(ctx, m, req, a.streamProgress(), func(r inbox.Result) error { return out.add(a.entryOf(r)) })
			if err == nil {
				err = out.finish(n)
			}
			if err == nil && n.flagged() > 0 {
				err = errReported
			}
			return nil, err
		}),
	}
	a.peerFlag(cmd, &req.Peer, "only signals from this `PEER`")
	cmd.Flags().StringVar(&req.Since, "since", "", "only signals sent from this `TIME`")
	return cmd
}

type checkCounts struct {
	Cwd      string `json:"cwd"`
	Total    int    `json:"totalCount"`
	Valid    int    `json:"validCount"`
	Held     int    `json:"heldCount,omitempty"`
	Disowned int    `json:"disownedCount,omitempty"`
	// Issues names the files that do not parse.
	Issues []string `json:"issues"`
	// Unreadable has the cause for each file or folder that got no verdict.
	Unreadable []string `json:"unreadable,omitempty"`

	remedy string // for those
}

// noteUnreadable takes in the error with which Check ends when it could not read
// some files, and reports whether err is that one.
func (n *checkCounts) noteUnreadable(err error) bool {
	joined, several := err.(interface{ Unwrap() []error })
	unread, ok := errors.AsType[*store.ReadError](err)
	if !several || !ok {
		return false
	}
	for _, cause := range joined.Unwrap() {
		n.Unreadable = append(n.Unreadable, cause.Error())
	}
	n.Total, n.remedy = n.Total+len(n.Unreadable), unread.Remedy()
	return true
}

func (n checkCounts) flagged() int { return n.Total - n.Valid - n.Held - n.Disowned }

func (n checkCounts) print(p *printer) {
	rest := ""
	for i, count := range []int{n.Held, n.Disowned, n.flagged()} {
		if count > 0 {
			rest += fmt.Sprintf(", %d %s", count, []string{"held", "disowned", "flagged"}[i])
		}
	}
	p.linef("Inbox: %s (%d verified%s)", count(n.Total, "signal"), n.Valid, rest)
	for _, cause := range n.Unreadable {
		p.linef("  - %s  [unreadable]", inert(cause))
		p.linef("      %s", n.remedy)
	}
}

// check hands over each verdict as it comes, so that no inbox is too long.
func (a *app) check(ctx context.Context, m *flyway.Murmuration, req checkRequest, bar *progress, each func(inbox.Result) error) (checkCounts, error) {
	defer bar.clear()
	n := checkCounts{Cwd: a.path("."), Issues: []string{}}
	since, err := parseSince(req.Since)
	if err != nil {
		return n, err
	}
	peer, err := a.peerFilter(ctx, m, req.Peer)
	if err != nil {
		return n, err
	}
	for r, err := range m.Check(ctx, flyway.Filter{Peer: peer.did, Since: since}) {
		if err == nil {
			err = each(r)
		} else if ctx.Err() == nil && n.noteUnreadable(err) {
			break
		}
		if err != nil {
			return n, err
		}
		switch n.Total++; {
		case r.Signal != nil:
			n.Valid++
		case r.Unverified == nil:
			n.Issues = append(n.Issues, r.Path+": "+string(r.Refusal.Code))
		case r.Faulty():
		case r.Standing == sign.Held:
			n.Held++
		default:
			n.Disowned++
		}
		bar.showf("Checked %d signals", n.Total)
	}
	return n, nil
}

// inert keeps a file's name or text from spelling the label that scripts look
// for, or the workflow command that a runner obeys anywhere in a line.
func inert(text string) string {
	return strings.NewReplacer("sig valid", "sig-valid", "##[", "# #[").Replace(text)
}

func (e checkEntry) failed() bool { return !e.Valid }

func (e checkEntry) print(p *printer) {
	r := e.result
	label := "sig valid"
	if r.Faulty() {
		label = string(r.Refusal.Code)
	} else if r.Signal == nil {
		label = string(r.Standing)
	}
	if r.Unverified == nil {
		p.linef("  - %s  [%s]", inert(r.Path), label)
	} else {
		h := r.Unverified.Header()
		p.linef("  - %s  %s  from %s  [%s]", h.Kind, h.ID, h.From, label)
	}
	if r.Faulty() {
		p.linef("      %s", inert(r.Path+": "+r.Refusal.Detail))
		p.linef("      %s", remedyFor(r))
	}
}

// A checkEntry is one verdict, as JSON.
type checkEntry struct {
	Envelope       *envelope.Envelope `json:"envelope"`
	Path           string             `json:"path"`
	Kind           *envelope.Kind     `json:"kind"`
	InPlace        bool               `json:"fromPathMatchesEnvelope"`
	Recognized     bool               `json:"fromRecognized"`
	SignatureValid bool               `json:"signatureValid"`
	Issues         []string           `json:"issues"`
	Valid          bool               `json:"valid"`
	Code           inbox.Code         `json:"code,omitempty"`
	Standing       sign.Standing      `json:"standing,omitempty"`

	result inbox.Result
}

func (a *app) entryOf(r inbox.Result) checkEntry {
	e := checkEntry{
		Envelope: r.Unverified, Path: a.path(r.Path), Recognized: r.Listed,
		SignatureValid: r.Signal != nil || r.Refusal.Code.AfterSignature(), Issues: []string{}, Valid: r.Signal != nil, Standing: r.Standing, result: r,
	}
	if r.Unverified != nil {
		h := r.Unverified.Header()
		e.Kind, e.InPlace = &h.Kind, r.Path == inbox.Path(h.From, h.ID)
	}
	if r.Refusal != nil {
		e.Code, e.Issues = r.Refusal.Code, []string{r.Refusal.Error()}
	}
	return e
}

func idOf(name string) string { return strings.TrimSuffix(path.Base(name), ".yaml") }
