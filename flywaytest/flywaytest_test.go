package flywaytest_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
)

var overrun = flyway.Tension{Conditions: "Reviews overrun.", Effect: "No retrospective."}

func TestSignalsPassTheRealGate(t *testing.T) {
	net := flywaytest.New(t)
	ops, design := net.Add("ops"), net.Add("design")
	ops.Meet(design.DID())
	sent := testutil.Must(ops.Tension(t.Context(), design.DID(), overrun, nil))
	if failure, _ := errors.AsType[*transport.Error](sent.Err); failure == nil || failure.Status != http.StatusForbidden || failure.Code != inbox.ErrUnrecognizedSender {
		t.Fatalf("a stranger's signal got %#v", sent.Err)
	}

	design.Meet(ops.DID())
	design.OnSignal(func(ctx context.Context, s *flyway.Signal) error {
		_, err := design.Respond(ctx, s, flyway.Response{Decision: flyway.Acknowledge}, nil)
		return err
	})
	testutil.Check(t, testutil.Must(ops.Tension(t.Context(), design.DID(), overrun, nil)).Err)
	if len(design.Received()) != 1 || len(ops.Received()) != 1 {
		t.Errorf("design received %d signals and ops %d, want one each", len(design.Received()), len(ops.Received()))
	}
}

func TestOnlyHostsThatAreUpCanBeReached(t *testing.T) {
	net := flywaytest.New(t)
	ops, design := net.Add("ops"), net.Add("design")
	design.Down()
	for _, id := range []flyway.DID{design.DID(), did.MustParse("did:web:nobody.test")} {
		if _, err := ops.Resolve(t.Context(), id); err == nil {
			t.Errorf("%s was resolved", id)
		}
	}
	design.Up()
	ops.Meet(design.DID())
}

func TestMembersShareTheClock(t *testing.T) {
	net := flywaytest.New(t)
	ops, design := net.Add("ops"), net.Add("design")
	net.Acquaint(ops, design)
	net.Advance(48 * time.Hour)
	sent := testutil.Must(ops.Tension(t.Context(), design.DID(), overrun, nil))
	if ahead := time.Until(sent.Signal.SentAt()).Round(time.Hour); ahead != 48*time.Hour || sent.Err != nil {
		t.Errorf("the signal is %s ahead, with the error %v", ahead, sent.Err)
	}
}
