package peers_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

func (p *pair) wantKey(name string, doubts int) {
	p.Helper()
	peer, err := p.peer()
	if err != nil || !peer.Key.Public.Equal(testutil.Signer(name).Public()) {
		p.Fatalf("the key is %s, not that of %s: %v", peer.Key, name, err)
	}
	if got := testutil.Must(p.trust().Doubts(p.Context())); len(got) != doubts {
		p.Fatalf("the doubts are %v, want %d", got, doubts)
	}
}

func (p *pair) force(id *peers.Identity) {
	testutil.Must(p.recognize(id, peers.RecognizeOptions{Force: true}))
}

// ageArchives signs a's archives again, less the fields that an older release lacks.
func (p *pair) ageArchives(fields ...string) {
	for _, rec := range testutil.Collect(p, p.a.Store.List(p.Context(), layout.Recognitions, 1<<20)) {
		tree := testutil.Must(codec.ParseYAML(rec.Data, 1<<20)).(jsonv.Object).Without("signature")
		for _, field := range fields {
			tree = tree.Without(field)
		}
		tree = testutil.Must(keyring.Sign(p.Context(), p.a.Signer, p.trust().Self().Key().ID, sign.Archive, tree, "signature"))
		p.write(rec.Name, string(codec.YAML(tree)))
	}
}

func TestAMergeCannotBringBackAKeyThatWeLeft(t *testing.T) {
	for name, remedy := range map[string]func(*pair){
		"mend":      func(p *pair) { testutil.Must(p.a.Registry.Mend(p.Context(), p.a.Signer)) },
		"recognize": func(p *pair) { p.follow(p.b) },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			thief, restored := p.clone(p.b), []string{p.read(peersFile)}
			honest, forged := p.a.Receive(t, p.send(p.b, p.a)), p.a.Receive(t, p.send(thief, p.a))
			p.rotate(p.b, "b2", peers.RotateOptions{})
			p.follow(p.b)
			restored = append(restored, p.read(peersFile))
			p.rotate(p.b, "b3", peers.RotateOptions{Stolen: true})
			p.follow(p.b)
			later := p.a.Receive(t, p.send(p.b, p.a))
			p.rotate(p.a, "a2", peers.RotateOptions{})
			p.wantKey("b3", 0)
			for _, text := range restored {
				p.write(peersFile, text)
				testutil.Must(p.a.Registry.Vouch(t.Context(), p.a.Signer, p.a.Box, peers.VouchOptions{}))
				p.wantKey("b3", 1)
				wantIs(t, p.verdict(p.send(thief, p.a)), inbox.ErrBadSignature)
				p.stands(p.a, honest, "b", sign.Vouched)
				p.stands(p.a, forged, "b", sign.Disowned)
				p.stands(p.a, later, "b3", sign.Current)
				p.wantTakes(p.a, p.b.DID, true)
				remedy(p)
				p.wantKey("b3", 0)
			}
		})
	}
}

func TestAKeyThatWePassedByDoesNotCountEither(t *testing.T) {
	p := newPair(t)
	p.rotate(p.b, "b2", peers.RotateOptions{})
	colleague := &pair{t, p.clock, p.clone(p.a), p.b}
	colleague.follow(p.b)
	p.rotate(p.b, "b3", peers.RotateOptions{Stolen: true})
	p.follow(p.b)
	for name, text := range testutil.Snapshot(t, colleague.a.Store) {
		p.write(name, text)
	}
	p.wantKey("b3", 1)
}

func TestAnEntryThatOlderSoftwareEndedCountsForNothing(t *testing.T) {
	for _, lacks := range [][]string{{"next"}, {"next", "held"}} {
		p := newPair(t)
		thief, before := p.clone(p.b), testutil.Snapshot(t, p.a.Store)
		exit := p.a.Receive(t, p.exit())
		p.rotate(p.b, "b2", peers.RotateOptions{Stolen: true})
		p.follow(p.b)
		p.ageArchives(lacks...)
		p.wantKey("b2", 0)
		for name, text := range before {
			p.write(name, text)
		}
		wantCause(t, errorOf(p.peer()), "flyway recognize")
		wantIs(t, p.verdict(p.send(thief, p.a)), inbox.ErrBadRecognition)
		p.stands(p.a, exit, "b", sign.Held)
		if left := testutil.Must(p.a.Registry.Mend(t.Context(), p.a.Signer)); len(left) != 1 || !strings.Contains(left[0].Text, "flyway recognize") {
			t.Errorf("mend found %+v", left)
		}
		wantCause(t, p.refusedRecognition(p.identityOf(thief), peers.RecognizeOptions{}), "may be stolen")
		wantIs(t, p.refusedRecognition(p.identityOf(p.b), peers.RecognizeOptions{FollowOnly: true}), peers.ErrBadRecognition)
		p.follow(p.b)
		p.wantKey("b2", 0)
		p.stands(p.a, exit, "b", sign.Vouched)
	}
}

func TestAPersonCanGoBackToAKey(t *testing.T) {
	p := newPair(t)
	p.force(stranger(p.b.DID.String(), "b", "x"))
	theirs := p.read(peersFile)
	p.force(p.identityOf(p.b))
	p.wantKey("b", 0)
	p.write(peersFile, theirs)
	p.wantKey("b", 1)
	testutil.Must(p.withdraw(""))
	p.write(peersFile, theirs)
	wantIs(t, errorOf(p.peer()), peers.ErrWithdrawn)
	p.follow(p.b)
	p.wantKey("b", 0)
	// The archives get other digests, so the entry no longer names them.
	p.ageArchives("next")
	p.wantKey("b", 0)
}

func TestAFollowThatIsCutOffIsFinishedByRepeating(t *testing.T) {
	for writes, cut := 0, true; cut; writes++ {
		p := newPair(t)
		unvouched := p.a.Receive(t, p.send(p.clone(p.b), p.a))
		p.rotate(p.b, "b2", peers.RotateOptions{})
		cut = errors.Is(p.followOver(cutAfter(p.a.Store, writes)), errCut)
		testutil.Must(p.peer())
		testutil.Check(t, p.followOver(p.a.Store))
		p.wantKey("b2", 0)
		p.stands(p.a, unvouched, "b", sign.Held)
	}
}

func TestAFollowThatLosesARaceStillReportsTheChange(t *testing.T) {
	p := newPair(t)
	p.rotate(p.b, "b2", peers.RotateOptions{})
	raced := false
	slow := &pair{t, p.clock, p.over(p.a, hooked{p.a.Store, func(name string) error {
		if name == peersFile && !raced {
			raced = true
			p.force(stranger("did:web:c.example", "c", "c"))
		}
		return nil
	}}), p.b}
	if r := slow.follow(p.b); r.Again || len(r.Followed) != 1 {
		t.Errorf("got %+v", r)
	}
	p.wantKey("b2", 0)
}
