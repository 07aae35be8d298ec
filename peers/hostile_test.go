package peers_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

func TestAHistoryWithAMissingListLeavesNoPartBehind(t *testing.T) {
	p, site := newPair(t), testutil.NewSite(t)
	records := store.NewMemory()
	testutil.Must(peers.New(records, peers.Options{}).Init(t.Context(), testutil.Signer("host"), site.Profile("host")))
	host := testutil.Over(t, records, "host", p.clock)
	testutil.Acquaint(t, p.a, host)
	p.rotate(host, "h2", peers.RotateOptions{})
	earlier := testutil.Snapshot(t, host.Store)
	p.rotate(host, "h3", peers.RotateOptions{})
	files := testutil.Snapshot(t, host.Store)
	site.Handle("/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name := strings.TrimPrefix(r.URL.Path, "/"); earlier[name] == "" {
			http.NotFound(w, r)
		} else {
			fmt.Fprint(w, files[name])
		}
	}))
	id := testutil.Must(peers.Resolve(t.Context(), site.DID, did.ResolveOptions{HTTPClient: site.Client(), AllowPrivate: true}))
	wantCause(t, p.refusedRecognition(id, peers.RecognizeOptions{}), "entry 2: its vouch list")
}

func TestAPeerCannotDisplaceItsHistoryWithoutEnd(t *testing.T) {
	p := newPair(t)
	recovery := p.commitRecovery()
	for n := range limits.FormerHistories + 1 {
		branch := p.clone(p.b)
		p.rotate(branch, fmt.Sprint("branch", n), peers.RotateOptions{})
		p.follow(branch)
		p.rotate(p.b, fmt.Sprint("trunk", n), peers.RotateOptions{Recovery: recovery})
		if n < limits.FormerHistories {
			p.follow(p.b)
		}
	}
	if _, ok := errors.AsType[*peers.KeyChange](p.refusedRecognition(p.identityOf(p.b), peers.RecognizeOptions{})); !ok {
		t.Error("the refusal is not one that a person can overrule")
	}
	testutil.Must(p.recognize(p.identityOf(p.b), peers.RecognizeOptions{Force: true}))
}

func TestDisplacedKeysCountAsStolenThoughNobodySaysSo(t *testing.T) {
	p := newPair(t)
	recovery, thief := p.commitRecovery(), p.clone(p.b)
	p.rotate(thief, "t2", peers.RotateOptions{})
	p.follow(thief)
	forged := p.a.Receive(t, p.send(thief, p.a))
	p.rotate(p.b, "b2", peers.RotateOptions{Recovery: recovery})
	p.follow(p.b)
	p.stands(p.a, forged, "t2", sign.Disowned)
}
