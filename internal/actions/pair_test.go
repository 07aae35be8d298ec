package actions_test

import (
	"context"
	"errors"
	"iter"
	"strings"
	"sync/atomic"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/actions"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A side is one of two parties that recognize each other. Its methods that
// send also deliver, and return the signal as the recipient holds it.
type side struct {
	*testutil.Party
	t     testutil.TB
	ctx   context.Context
	key   string
	clock *testutil.Clock // shared with the peer
	peer  *side
}

func newPair(t testutil.TB) (a, b *side) {
	clock := &testutil.Clock{}
	a = &side{testutil.NewParty(t, "a", clock), t, context.Background(), "a", clock, nil}
	b = &side{testutil.NewParty(t, "b", clock), t, context.Background(), "b", clock, a}
	a.peer = b
	testutil.Acquaint(t, a.Party, b.Party)
	return a, b
}

var (
	aTension  = envelope.Tension{Conditions: "Reviews overrun.\nOften.", Effect: "Retrospectives get skipped."}
	leavePeer = envelope.Exit{TargetType: envelope.TargetPeer}
)

func answerOf(d envelope.Decision, concerns ...string) envelope.Response {
	r := envelope.Response{Decision: d, Reason: "We talked it over.", Concerns: concerns}
	if d == envelope.Transfer {
		r.TransferTo = "the facilitator"
	}
	return r
}

func stageOf(stage envelope.Stage, previous string) envelope.Proposal {
	p := envelope.Proposal{Type: envelope.TypeProject, Title: "At " + string(stage), Body: "Shorter reviews.", Stage: stage, PreviousStageID: previous}
	if stage == envelope.StageRequirements {
		p.Requirements = []envelope.Requirement{{ID: "r1", Description: "Ends on time."}}
	}
	return p
}

func wantError(t testutil.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

// final returns the final proposal of an agreement with the peer.
func (s *side) final(id string, changes ...func(*agreement.Draft)) envelope.Proposal {
	d := testutil.Draft(id, s.DID, s.peer.DID)
	for _, change := range changes {
		change(&d)
	}
	return envelope.Proposal{Type: envelope.TypeAgreement, Title: "Terms", Body: "As discussed.", Agreement: testutil.Must(agreement.New(d))}
}

func (s *side) deliver(sent *inbox.Signal, err error) *inbox.Signal {
	s.t.Helper()
	testutil.Check(s.t, err)
	return s.peer.Receive(s.t, sent)
}

func (s *side) raise() *inbox.Signal {
	s.t.Helper()
	return s.deliver(s.Box.Tension(s.ctx, s.Signer, s.peer.DID, aTension))
}

func (s *side) propose(p envelope.Proposal) *inbox.Signal {
	s.t.Helper()
	return s.deliver(s.Propose(s.ctx, s.Signer, s.peer.DID, p))
}

func (s *side) promote(tension *inbox.Signal, p envelope.Proposal) *inbox.Signal {
	s.t.Helper()
	return s.deliver(s.Promote(s.ctx, s.Signer, s.own(tension), p))
}

func (s *side) followUp(response *inbox.Signal) *inbox.Signal {
	s.t.Helper()
	return s.deliver(s.FollowUp(s.ctx, s.Signer, response, aTension))
}

func (s *side) tryAnswer(subject *inbox.Signal, d envelope.Decision, concerns ...string) (*inbox.Signal, error) {
	return s.Respond(s.ctx, s.Signer, subject, answerOf(d, concerns...), false)
}

func (s *side) answer(subject *inbox.Signal, d envelope.Decision, concerns ...string) *inbox.Signal {
	s.t.Helper()
	return s.deliver(s.tryAnswer(subject, d, concerns...))
}

func (s *side) force(subject *inbox.Signal, d envelope.Decision) *inbox.Signal {
	s.t.Helper()
	return s.deliver(s.Respond(s.ctx, s.Signer, subject, answerOf(d), true))
}

func (s *side) tryExit(e envelope.Exit) (*inbox.Signal, error) {
	return s.Exit(s.ctx, s.Signer, s.peer.DID, e)
}

func (s *side) exit(e envelope.Exit) *inbox.Signal {
	s.t.Helper()
	return s.deliver(s.tryExit(e))
}

// own returns this side's copy of a signal.
func (s *side) own(signal *inbox.Signal) *inbox.Signal {
	return testutil.Must(s.Box.Get(s.ctx, signal.From(), signal.To(), signal.ID()))
}

func (s *side) materialize(accept *inbox.Signal) *inbox.Materialized {
	s.t.Helper()
	m, err := actions.Materialize(s.ctx, s.Records(), ledger.Gated(s.own(accept)))
	testutil.Check(s.t, err)
	return m
}

// agree has the peer accept a proposal, and both sides write the file.
func (s *side) agree(p envelope.Proposal) (accept *inbox.Signal) {
	s.t.Helper()
	accept = s.peer.answer(s.propose(p), envelope.Accept)
	if ours, theirs := s.materialize(accept), s.peer.materialize(accept); ours.SHA256 != theirs.SHA256 {
		s.t.Fatalf("the two sides wrote different files: %+v, %+v", ours, theirs)
	}
	return accept
}

// wantStates takes the effective state of each agreement, in the order of their ids.
func (s *side) wantStates(want string) {
	s.t.Helper()
	all, err := ledger.Agreements(s.ctx, s.Records(), inbox.AgreementFilter{})
	testutil.Check(s.t, err)
	var got []string
	for _, a := range all {
		got = append(got, string(a.EffectiveState))
	}
	if strings.Join(got, " ") != want {
		s.t.Fatalf("%s has %v, want %s: %+v", s.key, got, want, all)
	}
}

func (s *side) threads(f inbox.ThreadFilter) []inbox.Thread {
	s.t.Helper()
	return testutil.Collect(s.t, ledger.Threads(s.ctx, s.Records(), f))
}

func (s *side) sentCount() int {
	return len(testutil.Collect(s.t, ledger.Outbox(s.ctx, s.Records(), inbox.Filter{})))
}

func (s *side) read(name string) string {
	return string(testutil.Must(s.Store.Get(s.ctx, name, 4*envelope.MaxSize)))
}

func (s *side) put(name, text string) {
	s.t.Helper()
	testutil.Check(s.t, store.Put(s.ctx, s.Store, name, []byte(text)))
}

func (s *side) edit(name, old, replacement string) {
	s.t.Helper()
	if !strings.Contains(s.read(name), old) {
		s.t.Fatalf("%s does not hold %q", name, old)
	}
	s.put(name, strings.ReplaceAll(s.read(name), old, replacement))
}

// over returns the same side as another process would open it.
func (s *side) over(st store.Store) *side {
	other := *s
	other.Party = testutil.Over(s.t, st, s.key, s.clock)
	return &other
}

// without returns a copy of the side less the records under the prefixes.
func (s *side) without(prefixes ...string) *side {
	st := store.NewMemory()
	for name, text := range testutil.Snapshot(s.t, s.Store) {
		keep := true
		for _, prefix := range prefixes {
			keep = keep && !strings.HasPrefix(name, prefix)
		}
		if keep {
			testutil.Check(s.t, st.Create(s.ctx, name, []byte(text)))
		}
	}
	return s.over(st)
}

func (s *side) lose(prefixes ...string) { *s = *s.without(prefixes...) }

func (s *side) unrecognize() {
	testutil.Must(s.Registry.Unrecognize(s.ctx, s.Signer, s.Box, s.peer.DID, ""))
}

// rekey gives the side a new key, which the peer accepts.
func (s *side) rekey() {
	s.key += "2"
	s.Signer = testutil.Signer(s.key)
	id := testutil.Must(s.Registry.Init(s.ctx, s.Signer, peers.Profile{DID: s.DID, Name: s.key, Force: true}))
	testutil.Must(s.peer.Registry.Recognize(s.ctx, s.peer.Signer, s.peer.Box, id, peers.RecognizeOptions{Force: true}))
}

type countingSigner struct {
	sign.Signer
	calls int
}

func (s *countingSigner) Sign(ctx context.Context, message []byte) ([]byte, error) {
	s.calls++
	return s.Signer.Sign(ctx, message)
}

// refuses shows that a call fails without asking the key or changing a record.
func (s *side) refuses(want error, call func(sign.Signer) (*inbox.Signal, error)) {
	s.t.Helper()
	signer, before := &countingSigner{Signer: s.Signer}, testutil.Snapshot(s.t, s.Store)
	_, err := call(signer)
	wantError(s.t, err, want)
	if signer.calls > 0 {
		s.t.Fatalf("signed %d times before refusing: %v", signer.calls, err)
	}
	s.wantRecords(before)
}

func (s *side) wantRecords(want map[string]string) {
	s.t.Helper()
	for name, text := range testutil.Snapshot(s.t, s.Store) {
		if want[name] != text {
			s.t.Fatalf("%s changed", name)
		}
	}
}

func (s *side) refusesProposal(want error, p envelope.Proposal) {
	s.t.Helper()
	s.refuses(want, func(k sign.Signer) (*inbox.Signal, error) { return s.Propose(s.ctx, k, s.peer.DID, p) })
}

func (s *side) refusesAnswer(want error, subject *inbox.Signal, d envelope.Decision) {
	s.t.Helper()
	s.refuses(want, func(k sign.Signer) (*inbox.Signal, error) {
		return s.Respond(s.ctx, k, subject, answerOf(d), false)
	})
}

// A hookedStore counts the records read, and passes each write through a hook.
type hookedStore struct {
	store.Store
	reads atomic.Int64
	write func(name string, do func() error) error
}

func (s *hookedStore) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	s.reads.Add(1)
	return s.Store.Get(ctx, name, limit)
}

func (s *hookedStore) List(ctx context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		s.Store.List(ctx, dir, limit)(func(rec store.Record, err error) bool {
			s.reads.Add(1)
			return yield(rec, err)
		})
	}
}

func (s *hookedStore) hooked(name string, do func() error) error {
	if s.write == nil {
		return do()
	}
	return s.write(name, do)
}

func (s *hookedStore) Create(ctx context.Context, name string, data []byte) error {
	return s.hooked(name, func() error { return s.Store.Create(ctx, name, data) })
}

func (s *hookedStore) Swap(ctx context.Context, name string, old, data []byte) error {
	return s.hooked(name, func() error { return s.Store.Swap(ctx, name, old, data) })
}

// exitTo leaves one peer, and returns the signal to it.
func exitTo(
	ctx context.Context, p *testutil.Party, signer sign.Signer, to did.DID, e envelope.Exit,
) (exit *inbox.Signal, closed []string, err error) {
	exit, err = p.Act(ctx, signer, "", func(s *outbox.Sender) (actions.Signed, error) {
		signed, err := actions.Leave(ctx, s, []did.DID{to}, e)
		closed = signed.Closed
		return signed, err
	})
	return exit, closed, err
}
