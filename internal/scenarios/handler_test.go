package scenarios_test

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// noteStrangers and admitStranger are shown in docs/serving.md.
func noteStrangers(m *flyway.Murmuration) (http.Handler, <-chan flyway.Knock) {
	knocks := make(chan flyway.Knock, 100)
	handler := m.HandlerWith(flyway.HandlerOptions{
		OnRefusal: func(_ context.Context, knock flyway.Knock) {
			if knock.Code == inbox.ErrUnrecognizedSender {
				select {
				case knocks <- knock:
				default: // anyone can knock, so never wait for room
				}
			}
		},
	})
	return handler, knocks
}

func admitStranger(ctx context.Context, m *flyway.Murmuration, knock flyway.Knock) error {
	peer, err := m.Resolve(ctx, knock.Unverified.From)
	if err != nil {
		return err
	}
	_, err = m.Recognize(ctx, peer, &flyway.RecognizeOptions{Since: knock.Unverified.SentAt, KeepWithdrawn: true})
	return err
}

func TestAStrangerWhoKnockedIsRecognizedAndItsResendPasses(t *testing.T) {
	ours, theirs := testutil.NewSite(t), testutil.NewSite(t)
	opts := flyway.Options{HTTPClient: ours.Client(), AllowPrivate: true, Now: new(testutil.Clock).Now}
	us, stranger := create(t, ours.Profile("a"), opts), create(t, theirs.Profile("b"), opts)
	handler, knocks := noteStrangers(us.Murmuration)
	ours.Handle("/", handler)
	theirs.Handle("/", stranger.Handler(nil))

	must(stranger.Recognize(ctx, must(stranger.Resolve(ctx, us.DID())), nil))
	sent := must(stranger.Tension(ctx, us.DID(), overrun, nil))
	wantError(t, sent.Err, inbox.ErrUnrecognizedSender)
	testutil.Check(t, admitStranger(ctx, us.Murmuration, <-knocks))
	delivered(stranger.Resend(ctx, sent.Signal, nil))
	if got := us.next(t); got.ID() != sent.Signal.ID() || len(knocks) > 0 {
		t.Errorf("%s waits, after %d more knocks", got.ID(), len(knocks))
	}
}

// The log's allowance is the part of a budget that shows most easily.
func TestWhichHandlersShareABudget(t *testing.T) {
	for budget, want := range map[*flyway.Budget]int{nil: 20, new(flyway.Budget): 10} {
		var log bytes.Buffer
		for _, name := range []string{"a", "b"} {
			m := create(t, profile(name), flyway.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
			for range 30 {
				junk := httptest.NewRequestWithContext(ctx, http.MethodPost, "/flyway/inbox", strings.NewReader("junk"))
				m.HandlerWith(flyway.HandlerOptions{Budget: budget}).ServeHTTP(httptest.NewRecorder(), junk)
			}
		}
		if got := strings.Count(log.String(), "signal refused"); got != want {
			t.Errorf("%d refusals were logged, want %d", got, want)
		}
	}
}
