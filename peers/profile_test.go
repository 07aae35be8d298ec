package peers_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

func (p *pair) wantTakes(judge *testutil.Party, id did.DID, want bool) {
	p.Helper()
	if got := testutil.Must(testutil.Must(judge.Registry.Load(p.Context())).TakesNotices(p.Context(), id)); got != want {
		p.Fatalf("at %s, whether %s takes notices is %v", judge.DID, id, got)
	}
}

// publishes has a party sign a profile by hand, and returns its file.
func (p *pair) publishes(party *testutil.Party, revision float64, address string, takes ...string) string {
	tree := jsonv.Texts("schema", "flyway-profile-v0", "did", party.DID.String(), "address", address).
		With("revision", revision).With("takes", jsonv.Strings(takes))
	keyID := p.identityOf(party).Key().ID
	file := codec.JSON(testutil.Must(keyring.Sign(p.Context(), party.Signer, keyID, "flyway-v1:profile", tree, "signature")))
	testutil.Check(p, store.Put(p.Context(), party.Store, profileFile, file))
	return string(file)
}

func (p *pair) initAgain(party *testutil.Party) error {
	return errorOf(party.Registry.Init(p.Context(), party.Signer, peers.Profile{DID: party.DID, Name: p.identityOf(party).Name()}))
}

// olderPair has a b that older software made.
func olderPair(t *testing.T) *pair {
	p := newPair(t)
	p.a, p.b = p.over(p.a, without(t, p.a.Store, layout.PeerProfile(p.b.DID))), p.over(p.b, without(t, p.b.Store, profileFile))
	return p
}

func TestOnlyARecognizedPeerTakesNotices(t *testing.T) {
	p := newPair(t)
	p.wantTakes(p.a, p.a.DID, true)
	p.wantTakes(p.a, p.b.DID, true)
	p.wantTakes(p.a, testutil.NewParty(t, "c", p.clock).DID, false)
	listed := p.read(peersFile)
	testutil.Must(p.withdraw(""))
	p.wantTakes(p.a, p.b.DID, false)
	p.write(peersFile, listed)
	p.wantTakes(p.a, p.b.DID, false)
}

func TestInitAgainPublishesTheProfileAndNothingElse(t *testing.T) {
	p := olderPair(t)
	p.rotate(p.b, "b2", peers.RotateOptions{})
	p.b.Signer = testutil.Signer("b3")
	testutil.Must(p.b.Registry.Init(t.Context(), p.b.Signer, peers.Profile{DID: p.b.DID, Name: "b", Force: true}))
	testutil.Must(p.recognize(p.identityOf(p.b), peers.RecognizeOptions{Force: true}))
	before, revision := testutil.Snapshot(t, p.b.Store), testutil.Must(p.trust().Revision(t.Context(), p.b.DID))
	wantIs(t, errorOf(p.b.Registry.Init(t.Context(), p.b.Signer, peers.Profile{DID: p.b.DID, Name: "another"})), peers.ErrInitialized)
	wantIs(t, errorOf(p.b.Registry.Init(t.Context(), p.a.Signer, peers.Profile{DID: p.b.DID, Name: "b"})), peers.ErrInitialized)
	p.wantTakes(p.b, p.b.DID, false)

	clone := p.clone(p.b)
	for _, party := range []*testutil.Party{p.b, clone, p.b} {
		wantIs(t, p.initAgain(party), peers.ErrInitialized)
	}
	before[profileFile] = testutil.Snapshot(t, clone.Store)[profileFile]
	if !maps.Equal(before, testutil.Snapshot(t, p.b.Store)) {
		t.Error("more than the profile changed, or two clones wrote different ones")
	}
	noKey := func(context.Context) (sign.Signer, error) { return nil, errors.New("no key") }
	for _, a := range []*testutil.Party{p.a, p.over(p.a, cutAfter(p.a.Store, 0))} {
		testutil.Must(a.Registry.Follow(t.Context(), noKey, a.Box, p.identityOf(p.b)))
		p.wantTakes(p.a, p.b.DID, true)
	}
	if revision == testutil.Must(p.trust().Revision(t.Context(), p.b.DID)) {
		t.Error("the revision of our trust is the same")
	}
}

func TestANewRevisionKeepsUnknownFields(t *testing.T) {
	p := newPair(t)
	p.publishes(p.b, 7, "Elm Street", "telegram")
	p.follow(p.b)
	p.wantTakes(p.a, p.b.DID, false)
	wantIs(t, p.initAgain(p.b), peers.ErrInitialized)
	p.follow(p.b)
	p.wantTakes(p.a, p.b.DID, true)
	if got := p.read(layout.PeerProfile(p.b.DID)); !strings.Contains(got, `"address":"Elm Street","revision":8,"takes":["telegram","notice"]`) {
		t.Errorf("our copy is %s", got)
	}
}

func TestTheLatestProfileWinsInAnyOrder(t *testing.T) {
	var winners []string
	for _, order := range [][]string{{"low", "x", "y"}, {"y", "x", "low"}, {"x", "low", "y"}} {
		p := newPair(t)
		for _, address := range order {
			p.publishes(p.b, map[string]float64{"low": 2, "x": 3, "y": 3}[address], address)
			p.follow(p.b)
		}
		winners = append(winners, p.read(layout.PeerProfile(p.b.DID)))
	}
	if winners[0] != winners[1] || winners[0] != winners[2] || strings.Contains(winners[0], `"low"`) {
		t.Errorf("the copies are %v", winners)
	}
}

func TestOurCopyIsVerifiedWhenUsed(t *testing.T) {
	p := newPair(t)
	name := layout.PeerProfile(p.b.DID)
	first := p.read(name)
	p.publishes(p.b, 2, "")
	p.follow(p.b)
	second, third := p.read(name), p.publishes(p.b, 3, "", "notice")
	for text, want := range map[string]bool{
		first + second: false, second + first: false, "junk\n" + first: true,
		"\ufeff" + strings.ReplaceAll(third, "\n", "\r\n"): true,
		strings.Replace(second, "[]", `["notice"]`, 1):     false,
		p.read(profileFile): false, "": false,
	} {
		p.write(name, text)
		p.wantTakes(p.a, p.b.DID, want)
		p.follow(p.b)
		p.wantTakes(p.a, p.b.DID, true)
	}
}

func TestTheProfileSurvivesEachChangeOfKeyAndACutAtEachWrite(t *testing.T) {
	t.Parallel()
	recovery := testutil.Signer("recovery")
	for _, opts := range []peers.RotateOptions{{}, {Stolen: true}, {Lost: true}, {Recovery: recovery, Stolen: true}} {
		for writes, cut := 0, true; cut; writes++ {
			p := newPair(t)
			p.commitRecovery()
			p.rotate(p.b, "b2", peers.RotateOptions{})
			opts.Next = testutil.Signer("b3")
			b := p.over(p.b, cutAfter(p.b.Store, writes))
			cut = errors.Is(errorOf(b.Registry.Rotate(t.Context(), b.Signer, b.Box, opts)), errCut)
			p.wantTakes(p.b, p.b.DID, true)
			newcomer := testutil.NewParty(t, "c", p.clock)
			newcomer.Recognize(t, p.b)
			p.wantTakes(newcomer, p.b.DID, true)
		}
	}
	for writes, cut := 0, true; cut; writes++ {
		p := newPair(t)
		next, forced := testutil.Signer("b2"), peers.Profile{DID: p.b.DID, Name: "b", Force: true}
		if cut = errors.Is(errorOf(peers.New(cutAfter(p.b.Store, writes), peers.Options{}).Init(t.Context(), next, forced)), errCut); cut {
			testutil.Must(p.b.Registry.Init(t.Context(), next, forced))
		}
		testutil.Must(p.recognize(p.identityOf(p.b), peers.RecognizeOptions{Force: true}))
		p.wantTakes(p.a, p.b.DID, true)
	}
}

func TestAThiefsRevisionEndsWithItsKey(t *testing.T) {
	for _, pulled := range []bool{false, true} {
		p := newPair(t)
		thief := p.clone(p.b)
		p.publishes(thief, 1<<31-1, "")
		p.follow(thief)
		p.wantTakes(p.a, p.b.DID, false)
		if pulled {
			p.b = p.clone(thief)
		}
		p.rotate(p.b, "b2", peers.RotateOptions{Stolen: true})
		if pulled {
			p.follow(p.b)
			wantIs(t, p.initAgain(p.b), peers.ErrInitialized)
		}
		for _, party := range []*testutil.Party{p.b, thief} {
			p.follow(party)
			p.wantTakes(p.a, p.b.DID, true)
		}
	}
}

func TestAChangeOfKeyByOlderSoftwareEndsTheProfile(t *testing.T) {
	p := newPair(t)
	older := p.over(p.b, without(t, p.b.Store, profileFile))
	p.rotate(older, "b2", peers.RotateOptions{})
	testutil.Check(t, older.Store.Create(t.Context(), profileFile, []byte(testutil.Snapshot(t, p.b.Store)[profileFile])))
	p.follow(older)
	p.wantTakes(p.a, p.b.DID, false)
	p.wantTakes(older, p.b.DID, false)
	wantIs(t, p.initAgain(older), peers.ErrInitialized)
	p.follow(older)
	p.wantTakes(p.a, p.b.DID, true)
}

func TestABadProfileOnASiteStopsNoRecognition(t *testing.T) {
	for _, answer := range []string{"the profile", "an error", "<html>", "{}", "OK", strings.Repeat(" ", 2<<20)} {
		p, site, records := newPair(t), testutil.NewSite(t), store.NewMemory()
		testutil.Must(peers.New(records, peers.Options{}).Init(t.Context(), testutil.Signer("host"), site.Profile("host")))
		files := testutil.Snapshot(t, records)
		site.Handle("/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch name := strings.TrimPrefix(r.URL.Path, "/"); {
			case files[name] == "":
				http.NotFound(w, r)
			case name != profileFile || answer == "the profile":
				fmt.Fprint(w, files[name])
			case answer == "an error":
				w.WriteHeader(http.StatusInternalServerError)
			default:
				fmt.Fprint(w, answer)
			}
		}))
		id := testutil.Must(peers.Resolve(t.Context(), site.DID, did.ResolveOptions{HTTPClient: site.Client(), AllowPrivate: true}))
		testutil.Must(p.recognize(id, peers.RecognizeOptions{}))
		p.wantTakes(p.a, site.DID, answer == "the profile")
	}
}
