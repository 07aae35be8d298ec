package ops

import (
	"context"
	"fmt"
	"iter"
	"slices"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A ResendRequest is the input of [Session.Resend].
type ResendRequest struct {
	ID        string `json:"id,omitempty" jsonschema:"The id of one signal of ours."`
	All       bool   `json:"all,omitempty" jsonschema:"In place of id: every signal that is not known to be delivered."`
	Peer      string `json:"peerDid,omitempty" jsonschema:"Only signals to this peer. A path also says where to deliver."`
	Transport string `json:"transport,omitempty" jsonschema:"By default, the way of the last attempt."`
	Abandon   bool   `json:"abandon,omitempty" jsonschema:"Give up delivering, in place of trying again."`

	// WithholdCauses leaves out why a file does not verify, since that may quote the file.
	WithholdCauses bool `json:"-"`
	// Progress, if set, hears how many signals have been tried.
	Progress func(tried int) `json:"-"`
}

// Attempts tells of signals from the outbox that an operation took up.
type Attempts struct {
	Delivered int           `json:"deliveredCount"`
	Signals   []*SendReport `json:"signals"`
	Issues    []string      `json:"issues"`
}

func newAttempts() Attempts { return Attempts{Signals: []*SendReport{}, Issues: []string{}} }

// add records the outcome for one file of the outbox.
func (a *Attempts) add(w *Workspace, d transport.Delivery, withholdCause bool) {
	if d.Signal == nil {
		issue := d.Path + " does not verify, so it is not sent"
		if !withholdCause {
			issue = fmt.Sprintf("%s: %v", issue, d.Refusal)
		}
		a.Issues = appendOnce(a.Issues, issue)
		return
	}
	a.Signals = append(a.Signals, w.deliveryReport(d))
	if d.Receipt.Delivered {
		a.Delivered++
	}
}

func (w *Workspace) deliveryReport(d transport.Delivery) *SendReport {
	return w.sendReport(&flyway.Sent{Signal: d.Signal, Receipt: d.Receipt, Err: d.Err})
}

// A ResendReport tells of the signals that were sent again, or abandoned.
type ResendReport struct {
	Attempts
	Abandoned bool `json:"-"`
}

// Resend delivers signals from the outbox again, or gives them up.
func (s *Session) Resend(ctx context.Context, req ResendRequest) (*ResendReport, error) {
	if hasID := req.ID != ""; hasID == req.All {
		return nil, Usagef("give either a signal's id or --all")
	}
	if req.Abandon && req.Transport != "" {
		return nil, Usagef("give either --abandon or a transport")
	}
	peer, err := s.optionalPeer(ctx, req.Peer)
	if err != nil {
		return nil, err
	}
	opts, err := s.w.route(req.Transport, peer.folder)
	if err != nil {
		return nil, err
	}
	r := &ResendReport{newAttempts(), req.Abandon}
	for d, err := range s.resendEach(ctx, req, peer.did, opts) {
		if err != nil {
			return nil, err
		}
		r.add(s.w, d, req.WithholdCauses)
		if req.Progress != nil {
			req.Progress(len(r.Signals))
		}
	}
	if !req.All && len(r.Signals)+len(r.Issues) == 0 {
		return nil, fmt.Errorf("%w in the outbox: %s", inbox.ErrNotFound, req.ID)
	}
	return r, nil
}

// resendEach carries a request out, and yields the outcome for each signal.
func (s *Session) resendEach(
	ctx context.Context, req ResendRequest, peer flyway.DID, opts *flyway.SendOptions,
) iter.Seq2[transport.Delivery, error] {
	if req.All && !req.Abandon {
		return s.m.ResendAll(ctx, peer, opts)
	}
	return func(yield func(transport.Delivery, error) bool) {
		for d, err := range s.m.Outbox(ctx, flyway.Filter{Peer: peer}) {
			pending := d.Receipt.State == transport.Recorded && !d.Receipt.Abandoned
			wanted := idOf(d.Path) == req.ID || req.All && pending
			switch {
			case err == nil && !wanted:
				continue
			case err != nil, d.Signal == nil: // there is nothing to send, but the caller must hear of it
			case req.Abandon:
				d.Receipt, err = s.m.Abandon(ctx, d.Signal)
			default:
				var sent *flyway.Sent
				if sent, err = s.m.Resend(ctx, d.Signal, opts); err == nil {
					d.Receipt, d.Err = sent.Receipt, sent.Err
				}
			}
			if !yield(d, err) {
				return
			}
		}
	}
}

// Failed reports whether a file does not verify, or a signal that was tried did not arrive.
func (r *ResendReport) Failed() bool {
	undelivered := !r.Abandoned && r.Delivered < len(r.Signals)
	return undelivered || len(r.Issues) > 0
}

// AllWarnings returns the issues, and the warnings of the first signal that has any.
// Those of the other signals would mostly repeat the same cause.
func (r *ResendReport) AllWarnings() []string {
	for _, s := range r.Signals {
		if len(s.Warnings) > 0 {
			return slices.Concat(r.Issues, s.Warnings)
		}
	}
	return r.Issues
}
