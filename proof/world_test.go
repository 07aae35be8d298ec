package proof_test

import (
	"crypto/ed25519"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/transport"
)

func TestMain(m *testing.M) { testutil.Main(m) }

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A group is a murmuration in a folder.
type group struct {
	*flyway.Murmuration
	t   testing.TB
	dir string
}

// groups makes did:web:NAME.example for each name. All recognize each other.
func groups(t testing.TB, names ...string) []group {
	var all []group
	for _, name := range names {
		dir := t.TempDir()
		m := must(flyway.Init(t.Context(), flyway.Options{Dir: dir}, flyway.Profile{DID: must(flyway.ParseDID("did:web:" + name + ".example")), Name: name}))
		t.Cleanup(func() { check(m.Close()) })
		all = append(all, group{m, t, dir})
	}
	for i, g := range all {
		for _, peer := range slices.Concat(all[:i], all[i+1:]) {
			g.follow(peer)
		}
	}
	return all
}

// clone copies the folder with its key, as a colleague or a thief would.
func (g group) clone() group {
	dir := g.t.TempDir()
	check(os.CopyFS(dir, os.DirFS(g.dir)))
	check(os.Chmod(filepath.Join(dir, "flyway/keys/source.key"), 0o600))
	m := must(flyway.Open(g.t.Context(), flyway.Options{Dir: dir}))
	g.t.Cleanup(func() { check(m.Close()) })
	return group{m, g.t, dir}
}

func (g group) identity() *peers.Identity { return must(g.Identity(g.t.Context())) }

func (g group) follow(peer group) {
	must(g.Recognize(g.t.Context(), peer.identity(), &flyway.RecognizeOptions{Force: true}))
}

func (g group) rotate(opts flyway.RotateOptions) { must(g.Rotate(g.t.Context(), &opts)) }

func (g group) signer() sign.Signer {
	return must(flyway.ReadKey(filepath.Join(g.dir, "flyway/keys/source.key")))
}

func recipients(all []group) (to []flyway.Recipient) {
	for _, g := range all {
		to = append(to, flyway.Recipient{DID: g.DID(), Via: transport.ToDir(g.dir)})
	}
	return to
}

func (g group) proposal(id, amends string, others ...group) flyway.Proposal {
	participants := []flyway.DID{g.DID()}
	for _, other := range others {
		participants = append(participants, other.DID())
	}
	terms := must(agreement.New(agreement.Draft{
		ID: id, Participants: participants, Purpose: "The purpose of " + id + ".",
		Driver:       agreement.Driver{Conditions: "Something is wrong.", Effect: "It hurts."},
		Expectations: []agreement.Expectation{{Participant: g.DID(), Description: "Mends it."}},
		DecisionRule: agreement.S3Consent, Review: agreement.Review{Cadence: "yearly"}, Exit: agreement.Exit{Notice: "a week"},
	}))
	if amends != "" {
		terms = must(terms.Amending(must(g.Agreement(g.t.Context(), amends)).Terms))
	}
	return flyway.Proposal{Type: envelope.TypeAgreement, Title: "On " + id, Body: "Words about " + id + ".", Agreement: terms}
}

// answer gives every signal that waits the same response.
func (g group) answer(sender group, r flyway.Response) {
	var waiting []*flyway.Signal
	for s, err := range g.Waiting(g.t.Context()) {
		waiting = append(waiting, must(s, err))
	}
	for _, s := range waiting {
		check(must(g.Respond(g.t.Context(), s, r, flyway.ViaDir(sender.dir))).Err)
	}
}

// agree has g propose an agreement, which all accept and conclude.
func (g group) agree(id, amends string, others ...group) {
	must(g.ProposeToAll(g.t.Context(), recipients(others), g.proposal(id, amends, others...), nil))
	g.finish(id, others...)
}

func (g group) finish(id string, others ...group) {
	for _, other := range others {
		other.answer(g, flyway.Response{Decision: flyway.Accept})
	}
	for _, each := range append([]group{g}, others...) {
		must(each.Conclude(g.t.Context(), id, nil, nil))
	}
}

func (g group) leave(id string, others ...group) {
	must(g.Leave(g.t.Context(), recipients(others), flyway.Exit{TargetType: envelope.TargetAgreement, Target: id}, nil))
}

func (g group) digest(id string) string { return must(g.Agreement(g.t.Context(), id)).Terms.Digest() }

func (g group) export(id string) []byte { return must(g.Export(g.t.Context(), id, nil)) }

// shows requires the state of g's exports, with and without signals, and of its own records.
func (g group) shows(id string, want proof.State) *proof.Proof {
	g.t.Helper()
	ctx := g.t.Context()
	p := must(proof.Verify(ctx, g.export(id)))
	full := must(proof.Verify(ctx, must(g.Export(ctx, id, &flyway.ExportOptions{Signals: true}))))
	if own := must(g.Agreement(ctx, id)).EffectiveState; p.EffectiveState != want || full.EffectiveState != want || string(own) != string(want) {
		g.t.Fatalf("%s at %s is %s, exported %s, and with signals %s; want %s", id, g.DID(), own, p.EffectiveState, full.EffectiveState, want)
	}
	return p
}

func signerOf(p *proof.Proof, g group) proof.Signer {
	return p.Signers[slices.IndexFunc(p.Signers, func(s proof.Signer) bool { return s.DID == g.DID() })]
}

func newSigner() sign.Signer {
	_, key, err := ed25519.GenerateKey(nil)
	return must(sign.FromCrypto(must(key, err)))
}

// A document is an export as a dishonest exporter sees it.
type document map[string]any

func open(export []byte) (d document) {
	check(json.Unmarshal(export, &d))
	return d
}

func (d document) list(key string) []any {
	list, _ := d[key].([]any)
	return list
}

func (d document) identity(g group) document {
	for _, item := range d.list("identities") {
		if id, _ := item.(map[string]any); id["did"] == g.DID().String() {
			return id
		}
	}
	panic("no such identity")
}

// signedBy signs as docs/export.md says, without the library's writer.
func (d document) signedBy(t testing.TB, signer sign.Signer, keyID string) []byte {
	delete(d, "signature")
	d["signature"] = must(sign.Sign(t.Context(), signer, keyID, "flyway-v1:export", must(json.Marshal(d))))
	return must(json.Marshal(d))
}

func (g group) resign(d document) []byte { return d.signedBy(g.t, g.signer(), g.identity().Key().ID) }
