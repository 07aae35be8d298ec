package inbox_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestASignalNamedAfterADeviceIsRefusedUnlessItIsOnFile(t *testing.T) {
	d := newTrio(t)
	sent := d.tension(d.b, d.a, "Reviews overrun.")
	for _, id := range []string{"con", "NUL", "Com1", "lpt9"} {
		data := testutil.ForgeryOf(sent).Set("id", id).SignedBy(d.b)
		eachWayIn := func() []error {
			_, verified := d.a.Box.Verify(d.ctx, data)
			_, offered := d.a.Box.VerifyAt(d.ctx, inbox.Path(d.b.DID, id), data)
			_, _, received := d.a.Box.Receive(d.ctx, data)
			return []error{verified, offered, received}
		}
		for _, err := range eachWayIn() {
			if !errors.Is(err, inbox.ErrInvalidBody) || !strings.Contains(err.Error(), "device") {
				t.Errorf("%s is new, and got %v", id, err)
			}
		}
		if _, err := d.a.Box.Get(d.ctx, d.b.DID, d.a.DID, id); !errors.Is(err, inbox.ErrNotFound) {
			t.Errorf("%s was refused, and looking it up gives %v", id, err)
		}

		testutil.Must(testutil.Drop(d.ctx, d.a.Store, data))
		_, err := d.a.Box.Get(d.ctx, d.b.DID, d.a.DID, id)
		testutil.Check(t, errors.Join(append(eachWayIn(), err)...))
	}
}
