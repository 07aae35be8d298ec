package scenarios_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

func TestAReplicaFollowsARotationAndSoDoesAPeerOverHTTPS(t *testing.T) {
	ctx, site := t.Context(), testutil.NewSite(t)
	first, second := testutil.Signer("k1"), testutil.Signer("k2")
	opts := flyway.Options{Store: store.NewMemory(), SignerFor: func(_ context.Context, key sign.Key) (sign.Signer, error) {
		if second.Public().Equal(key.Public) {
			return second, nil
		}
		return first, nil
	}}
	host := testutil.Must(flyway.Init(ctx, opts, site.Profile("host")))
	replica := testutil.Must(flyway.Open(ctx, opts))
	site.Handle("/", host.Handler(nil))
	peer := testutil.Must(flyway.Init(ctx, flyway.Options{Store: store.NewMemory(), Signer: testutil.Signer("p"), HTTPClient: site.Client(), AllowPrivate: true},
		flyway.Profile{DID: did.MustParse("did:web:peer.example"), Name: "peer"}))
	testutil.Must(peer.Recognize(ctx, testutil.Must(peer.Resolve(ctx, site.DID)), nil))
	testutil.Must(host.Recognize(ctx, testutil.Must(peer.Identity(ctx)), nil))

	testutil.Must(host.Rotate(ctx, &flyway.RotateOptions{Next: second}))
	testutil.Must(replica.Unrecognize(ctx, peer.DID(), "It signs with the new key."))
	testutil.Must(host.Peers().Advertise(ctx, "https://moved.example/flyway/inbox"))
	for _, want := range []int{1, 0} {
		r := testutil.Must(peer.Follow(ctx, site.DID))
		if len(r.Followed) != want || !r.Key.Public.Equal(second.Public()) || r.InboxURL != site.URL+"/flyway/inbox" {
			t.Errorf("got %+v", r)
		}
	}
	if !testutil.Must(testutil.Must(peer.Peers().Load(ctx)).TakesNotices(ctx, site.DID)) {
		t.Error("the handler did not serve the profile, or it ended with the first key")
	}
}

func TestRacingForcedInitsLeaveAnIdentityThatSigns(t *testing.T) {
	opts, p := flyway.Options{Dir: t.TempDir()}, flyway.Profile{DID: did.MustParse("did:web:a.example"), Name: "a", Force: true}
	m := testutil.Must(flyway.Init(t.Context(), opts, p))
	defer func() { testutil.Check(t, m.Close()) }()
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			if racer, err := flyway.Init(t.Context(), opts, p); err == nil {
				_ = racer.Close()
			} else if !errors.Is(err, peers.ErrRotated) && !errors.Is(err, peers.ErrWrongSigner) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if r := testutil.Must(m.Rotate(t.Context(), nil)); r.Entry.Sequence < 2 || r.Entry.EndorsedBy != "key" {
		t.Errorf("got %+v", r)
	}
}
