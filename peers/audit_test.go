package peers_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

func signedBy(s *inbox.Signal, key string) peers.Signed {
	return peers.Signed{Key: sign.Key{ID: s.Envelope().KeyID(), Public: testutil.Signer(key).Public()}, Digest: s.Envelope().Digest(), Kind: string(s.Kind())}
}

// audited checks a signal's standing at a and in a's exports, and whether its key is stolen.
func (p *pair) audited(s *inbox.Signal, key string, want sign.Standing, stolen bool) {
	p.Helper()
	p.stands(p.a, s, key, want)
	signed := signedBy(s, key)
	if got := testutil.Must(p.trust().Stolen(p.Context(), p.b.DID, signed.Key)); got != stolen {
		p.Errorf("whether %s is stolen is %v", key, got)
	}
	evidence := testutil.Must(p.trust().Evidence(p.Context(), p.b.DID, []peers.Signed{signed}))
	top := record.Read(testutil.Must(codec.ParseJSON(evidence, 1<<20)), nil)
	if got, err := keyring.ReadExcerpt(top).Standing(keyring.Signed(signed)); got != want || err != nil || top.Err() != nil {
		p.Errorf("in an export, the signal by %s is %s, want %s: %v, %v", key, got, want, err, top.Err())
	}
}

// reinit changes b's key as the first release does, and has a force it.
func (p *pair) reinit(key string) {
	p.b.Signer = testutil.Signer(key)
	p.force(testutil.Must(p.b.Registry.Init(p.Context(), p.b.Signer, peers.Profile{DID: p.b.DID, Name: "b", Force: true})))
}

func TestATheftCoversEveryEarlierKeyAndNoLaterOne(t *testing.T) {
	p := newPair(t)
	unvouched := func() *inbox.Signal { return p.a.Receive(t, p.send(p.clone(p.b), p.a)) }
	honest, outside := p.a.Receive(t, p.send(p.b, p.a)), unvouched()
	p.reinit("b2")
	earlier := unvouched()
	p.rotate(p.b, "b3", peers.RotateOptions{})
	p.follow(p.b)
	p.audited(outside, "b", sign.Held, false)
	p.audited(earlier, "b2", sign.Held, false)

	p.rotate(p.b, "b4", peers.RotateOptions{Stolen: true})
	p.follow(p.b)
	later := unvouched()
	p.rotate(p.b, "b5", peers.RotateOptions{})
	p.follow(p.b)
	check := func(wantHonest sign.Standing) {
		t.Helper()
		p.audited(honest, "b", wantHonest, true)
		p.audited(outside, "b", sign.Disowned, true)
		p.audited(earlier, "b2", sign.Disowned, true)
		p.audited(later, "b4", sign.Held, false)
	}
	check(sign.Vouched)
	own := testutil.Must(p.b.Registry.Load(t.Context()))
	for key, signal := range map[string]*inbox.Signal{"b": outside, "b2": earlier, "b4": later} {
		if got := testutil.Must(own.Stolen(t.Context(), p.b.DID, signedBy(signal, key).Key)); got != (key != "b4") {
			t.Errorf("for its owner, whether %s is stolen is %v", key, got)
		}
	}

	// Forcing in keys without a history changes none of that.
	p.reinit("b6")
	afterwards := unvouched()
	p.reinit("b7")
	check(sign.Held)
	p.audited(afterwards, "b6", sign.Held, false)
}

func TestTheWorkingKeyDisownsWhatAnEarlierListVouchedFor(t *testing.T) {
	for _, onFile := range []bool{true, false} {
		p := newPair(t)
		honest, forged := p.a.Receive(t, p.send(p.b, p.a)), p.a.Receive(t, p.send(p.b, p.a))
		p.rotate(p.b, "b2", peers.RotateOptions{})
		p.follow(p.b)
		if !onFile {
			p.b = p.over(p.b, without(t, p.b.Store, "flyway/outbox/"+p.a.DID.Path()+"/"+forged.ID()))
		}
		// A theft that disowns nothing leaves the earlier lists alone.
		p.rotate(p.b, "b3", peers.RotateOptions{Stolen: true})
		p.follow(p.b)
		p.audited(forged, "b", sign.Vouched, true)

		r := p.rotate(p.b, "b4", peers.RotateOptions{Stolen: true, Disown: []string{forged.ID()}})
		if slices.Contains(r.NotOnFile, forged.ID()) == onFile || (len(r.Disowned) == 1) != onFile {
			t.Errorf("got %+v", r)
		}
		p.rotate(p.b, "b5", peers.RotateOptions{Stolen: true})
		p.follow(p.b)
		p.audited(honest, "b", sign.Vouched, true)
		p.audited(forged, "b", sign.Disowned, true)
		if onFile {
			p.stands(p.b, forged, "b", sign.Disowned)
		}
	}
}

func TestRecoveryRestoresTheListsThatAThiefVoided(t *testing.T) {
	p := newPair(t)
	recovery, honest := p.commitRecovery(), p.a.Receive(t, p.send(p.b, p.a))
	p.rotate(p.b, "b2", peers.RotateOptions{})
	thief := p.over(p.b, without(t, p.b.Store, "flyway/outbox/"))
	p.rotate(thief, "t3", peers.RotateOptions{Stolen: true, Disown: []string{"anything"}})
	p.follow(thief)
	p.stands(p.a, honest, "b", sign.Disowned)
	pulled := &pair{t, p.clock, p.b, nil}
	for name, text := range testutil.Snapshot(t, thief.Store) {
		pulled.write(name, text)
	}
	p.rotate(p.b, "b3", peers.RotateOptions{Stolen: true, Recovery: recovery})
	p.follow(p.b)
	p.stands(p.a, honest, "b", sign.Vouched)
}

// enclosing also lists some signatures of ours as if peers had sent them back to us.
type enclosing struct {
	*inbox.Box
	signed []peers.Signed
}

func (e enclosing) Signatures(ctx context.Context, t *peers.Trust, id did.DID) iter.Seq2[peers.Signature, error] {
	return func(yield func(peers.Signature, error) bool) {
		for _, s := range e.signed {
			standing, err := t.Standing(ctx, id, s)
			if !yield(peers.Signature{Digest: s.Digest, Key: s.Key, Kind: s.Kind, Standing: standing}, err) {
				return
			}
		}
		e.Box.Signatures(ctx, t, id)(yield)
	}
}

func TestOnlyWhatOurOutboxCarriesIsVouchedFor(t *testing.T) {
	for writes, cut := 0, true; cut; writes++ {
		p := newPair(t)
		ours, forged := p.exit(), (&pair{t, p.clock, p.a, p.clone(p.b)}).exit()
		auditor := enclosing{p.b.Box, []peers.Signed{signedBy(ours, "b"), signedBy(forged, "b"), signedBy(forged, "b")}}
		rotate := func(b *testutil.Party, key string, stolen bool) (*peers.Rotation, error) {
			return b.Registry.Rotate(t.Context(), p.b.Signer, auditor, peers.RotateOptions{Next: testutil.Signer(key), Stolen: stolen})
		}
		onlyForged := func(all []peers.Signature) bool { return len(all) == 1 && all[0].Digest == forged.Envelope().Digest() }
		key := "b2"
		r, err := rotate(p.over(p.b, cutAfter(p.b.Store, writes)), key, false)
		if cut = errors.Is(err, errCut); len(p.identityOf(p.b).History()) == 1 {
			key = "b3"
			r = testutil.Must(rotate(p.b, key, false))
		}
		if r != nil && (r.Signatures != 1 || !onlyForged(r.PassedOver)) {
			t.Fatalf("got %+v", r)
		}
		p.b.Signer = testutil.Signer(key)
		if v := testutil.Must(p.b.Registry.Vouch(t.Context(), p.b.Signer, auditor, peers.VouchOptions{})); len(v.Vouched) > 0 || !onlyForged(v.PassedOver) {
			t.Fatalf("got %+v", v)
		}
		p.stands(p.b, ours, "b", sign.Vouched)
		p.stands(p.b, forged, "b", sign.Held)
		if found := testutil.Must(p.b.Registry.Mend(t.Context(), p.b.Signer)); len(found) > 0 {
			t.Errorf("cut after %d writes, mend found %+v", writes, found)
		}
		if r := testutil.Must(rotate(p.b, "b4", true)); !onlyForged(r.Disowned) {
			t.Fatalf("got %+v", r)
		}
		p.stands(p.b, forged, "b", sign.Disowned)
	}
}
