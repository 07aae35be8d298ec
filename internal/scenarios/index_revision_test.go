package scenarios_test

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// The stores in testdata/index were written by the release ac18074. Each has the
// agreement "one" and the proposal "two". Then an exit from the first and a withdrawal
// of the second arrived, and a user who could read neither had the index saved.
func TestAnIndexOfAnEarlierRevisionIsJudgedAgain(t *testing.T) {
	for _, kind := range []string{"catalog", "feed"} {
		t.Run(kind, func(t *testing.T) {
			var saved struct {
				Records map[string]struct {
					Data   string
					Serial int
				}
				// Cursors are those of all events so far, and Unread the two signals' ids.
				Cursors, Unread []string
			}
			testutil.Check(t, json.Unmarshal(must(os.ReadFile(testutil.Path("testdata/index/"+kind+".json"))), &saved))
			s := newFaultyStore(map[string]versionedRecord{}, 0)
			for name, rec := range saved.Records {
				s.records[name], s.serial = versionedRecord{rec.Data, rec.Serial}, max(s.serial, rec.Serial)
			}
			open := func() *flyway.Murmuration {
				return must(flyway.Open(ctx, flyway.Options{Store: storeKinds[kind](s), Now: new(testutil.Clock).Now}))
			}

			if got := must(open().Agreement(ctx, "one")).EffectiveState; got != inbox.AgreementClosed {
				t.Errorf("the agreement is %s", got)
			}
			if waiting := testutil.Collect(t, open().Waiting(ctx)); len(waiting) > 0 {
				t.Errorf("%s still waits", waiting[0].ID())
			}
			var cursors, announced []string
			for _, e := range testutil.Collect(t, open().Events(ctx, "")) {
				cursors = append(cursors, e.Cursor)
			}
			if len(cursors) < len(saved.Cursors) || !slices.Equal(cursors[:len(saved.Cursors)], saved.Cursors) {
				t.Fatalf("the journal has %q, and had %q", cursors, saved.Cursors)
			}
			for _, e := range testutil.Collect(t, open().Events(ctx, saved.Cursors[len(saved.Cursors)-1])) {
				if e.Type != flyway.EventAgreement {
					announced = append(announced, e.ID)
				}
			}
			if !slices.Equal(announced, saved.Unread) {
				t.Errorf("the new events are about %q, want %q", announced, saved.Unread)
			}
			writes := s.serial
			testutil.Collect(t, open().Events(ctx, ""))
			if s.serial != writes {
				t.Error("the index was revised a second time")
			}
		})
	}
}
