package ops

import (
	"context"
	"errors"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// A ReceivedSignal tells of a signal that passed the gate.
type ReceivedSignal struct {
	ID   string `json:"id"`
	Path string `json:"path"`
	// Stored is false if it was on file already.
	Stored   bool           `json:"stored"`
	Envelope *flyway.Signal `json:"envelope"`
}

// Failed implements [Verdict].
func (*ReceivedSignal) Failed() bool { return false }

// A ReceivedAgreement tells of an agreement's file that was taken in.
type ReceivedAgreement struct{ *inbox.Materialized }

// Failed implements [Verdict].
func (*ReceivedAgreement) Failed() bool { return false }

// Receive verifies and stores a file that was handed over. The report is a
// [*ReceivedSignal] or a [*ReceivedAgreement]. If the file is refused, it is the
// report of [Workspace.Verify], which says why.
func (s *Session) Receive(ctx context.Context, file string) (Verdict, error) {
	data, err := s.w.ReadFile(file)
	if err != nil {
		return nil, err
	}
	signal, stored, err := s.m.Inbox().Receive(ctx, data)
	if err == nil {
		return &ReceivedSignal{signal.ID(), s.w.Path(signal.Path()), stored, signal}, nil
	}
	if _, refused := errors.AsType[*inbox.Refusal](err); !refused {
		return nil, err
	}
	if errors.Is(err, inbox.ErrMalformed) {
		received, err := s.m.ReceiveAgreement(ctx, data)
		if err == nil {
			received.Path = s.w.Path(received.Path)
			return &ReceivedAgreement{received}, nil
		}
		if !errors.Is(err, agreement.ErrNotAgreement) {
			return nil, err
		}
	}
	return s.verifyRecord(ctx, file, data)
}
