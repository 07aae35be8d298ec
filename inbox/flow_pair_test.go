package inbox_test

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
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A flowSide is one of two parties that recognize each other. Its methods that
// send also deliver, and return the signal as the recipient holds it.
type flowSide struct {
	*testutil.Party
	t     testutil.TB
	ctx   context.Context
	key   string
	clock *testutil.Clock // shared with the peer
	peer  *flowSide
}

func flowPair(t testutil.TB) (a, b *flowSide) {
	clock := &testutil.Clock{}
	a = &flowSide{testutil.NewParty(t, "a", clock), t, context.Background(), "a", clock, nil}
	b = &flowSide{testutil.NewParty(t, "b", clock), t, context.Background(), "b", clock, a}
	a.peer = b
	testutil.Acquaint(t, a.Party, b.Party)
	return a, b
}

var (
	flowTension = envelope.Tension{Conditions: "Reviews overrun.\nOften.", Effect: "Retrospectives get skipped."}
	flowLeave   = envelope.Exit{TargetType: envelope.TargetPeer}
)

func flowAnswer(d envelope.Decision, concerns ...string) envelope.Response {
	r := envelope.Response{Decision: d, Reason: "We talked it over.", Concerns: concerns}
	if d == envelope.Transfer {
		r.TransferTo = "the facilitator"
	}
	return r
}

func flowStage(stage envelope.Stage, previous string) envelope.Proposal {
	p := envelope.Proposal{Type: envelope.TypeProject, Title: "At " + string(stage), Body: "Shorter reviews.", Stage: stage, PreviousStageID: previous}
	if stage == envelope.StageRequirements {
		p.Requirements = []envelope.Requirement{{ID: "r1", Description: "Ends on time."}}
	}
	return p
}

func flowWant(t testutil.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

// final returns the final proposal of an agreement with the peer.
func (s *flowSide) final(id string, changes ...func(*agreement.Draft)) envelope.Proposal {
	d := testutil.Draft(id, s.DID, s.peer.DID)
	for _, change := range changes {
		change(&d)
	}
	return envelope.Proposal{Type: envelope.TypeAgreement, Title: "Terms", Body: "As discussed.", Agreement: testutil.Must(agreement.New(d))}
}

func (s *flowSide) deliver(sent *inbox.Signal, err error) *inbox.Signal {
	s.t.Helper()
	testutil.Check(s.t, err)
	return s.peer.Receive(s.t, sent)
}

func (s *flowSide) raise() *inbox.Signal {
	s.t.Helper()
	return s.deliver(s.Box.Tension(s.ctx, s.Signer, s.peer.DID, flowTension))
}

func (s *flowSide) propose(p envelope.Proposal) *inbox.Signal {
	s.t.Helper()
	return s.deliver(s.Box.Propose(s.ctx, s.Signer, s.peer.DID, p))
}

func (s *flowSide) promote(tension *inbox.Signal, p envelope.Proposal) *inbox.Signal {
	s.t.Helper()
	return s.deliver(s.Box.Promote(s.ctx, s.Signer, s.own(tension), p))
}

func (s *flowSide) followUp(response *inbox.Signal) *inbox.Signal {
	s.t.Helper()
	return s.deliver(s.Box.FollowUp(s.ctx, s.Signer, response, flowTension))
}

func (s *flowSide) tryAnswer(subject *inbox.Signal, d envelope.Decision, concerns ...string) (*inbox.Signal, error) {
	return s.Box.Respond(s.ctx, s.Signer, subject, flowAnswer(d, concerns...), inbox.RespondOptions{})
}

func (s *flowSide) answer(subject *inbox.Signal, d envelope.Decision, concerns ...string) *inbox.Signal {
	s.t.Helper()
	return s.deliver(s.tryAnswer(subject, d, concerns...))
}

func (s *flowSide) force(subject *inbox.Signal, d envelope.Decision) *inbox.Signal {
	s.t.Helper()
	return s.deliver(s.Box.Respond(s.ctx, s.Signer, subject, flowAnswer(d), inbox.RespondOptions{Force: true}))
}

func (s *flowSide) tryExit(e envelope.Exit) (*inbox.Signal, error) {
	signal, _, err := exitTo(s.ctx, s.Box, s.Signer, s.peer.DID, e)
	return signal, err
}

func (s *flowSide) exit(e envelope.Exit) *inbox.Signal {
	s.t.Helper()
	return s.deliver(s.tryExit(e))
}

// own returns this side's copy of a signal.
func (s *flowSide) own(signal *inbox.Signal) *inbox.Signal {
	return testutil.Must(s.Box.Get(s.ctx, signal.From(), signal.To(), signal.ID()))
}

func (s *flowSide) materialize(accept *inbox.Signal) *inbox.Materialized {
	s.t.Helper()
	m, err := s.Box.Materialize(s.ctx, s.own(accept))
	testutil.Check(s.t, err)
	return m
}

// agree has the peer accept a proposal, and both sides write the file.
func (s *flowSide) agree(p envelope.Proposal) (accept *inbox.Signal) {
	s.t.Helper()
	accept = s.peer.answer(s.propose(p), envelope.Accept)
	if ours, theirs := s.materialize(accept), s.peer.materialize(accept); ours.SHA256 != theirs.SHA256 {
		s.t.Fatalf("the two sides wrote different files: %+v, %+v", ours, theirs)
	}
	return accept
}

// wantStates takes the effective state of each agreement, in the order of their ids.
func (s *flowSide) wantStates(want string) {
	s.t.Helper()
	all, err := s.Box.Agreements(s.ctx)
	testutil.Check(s.t, err)
	var got []string
	for _, a := range all {
		got = append(got, string(a.EffectiveState))
	}
	if strings.Join(got, " ") != want {
		s.t.Fatalf("%s has %v, want %s: %+v", s.key, got, want, all)
	}
}

func (s *flowSide) threads(f inbox.ThreadFilter) []inbox.Thread {
	s.t.Helper()
	return testutil.Collect(s.t, s.Box.Threads(s.ctx, f))
}

func (s *flowSide) sentCount() int {
	return len(testutil.Collect(s.t, s.Box.Outbox(s.ctx, inbox.Filter{})))
}

func (s *flowSide) read(name string) string {
	return string(testutil.Must(s.Store.Get(s.ctx, name, 4*envelope.MaxSize)))
}

func (s *flowSide) put(name, text string) {
	s.t.Helper()
	testutil.Check(s.t, store.Put(s.ctx, s.Store, name, []byte(text)))
}

func (s *flowSide) edit(name, old, replacement string) {
	s.t.Helper()
	if !strings.Contains(s.read(name), old) {
		s.t.Fatalf("%s does not hold %q", name, old)
	}
	s.put(name, strings.ReplaceAll(s.read(name), old, replacement))
}

// over returns the same side as another process would open it.
func (s *flowSide) over(st store.Store) *flowSide {
	other := *s
	other.Party = testutil.Over(s.t, st, s.key, s.clock)
	return &other
}

// without returns a copy of the side less the records under the prefixes.
func (s *flowSide) without(prefixes ...string) *flowSide {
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

func (s *flowSide) lose(prefixes ...string) { *s = *s.without(prefixes...) }

func (s *flowSide) unrecognize() {
	testutil.Must(s.Registry.Unrecognize(s.ctx, s.Signer, s.Box, s.peer.DID, ""))
}

// rekey gives the side a new key, which the peer accepts.
func (s *flowSide) rekey() {
	s.key += "2"
	s.Signer = testutil.Signer(s.key)
	id := testutil.Must(s.Registry.Init(s.ctx, s.Signer, peers.Profile{DID: s.DID, Name: s.key, Force: true}))
	testutil.Must(s.peer.Registry.Recognize(s.ctx, s.peer.Signer, s.peer.Box, id, peers.RecognizeOptions{Force: true}))
}

type flowSigner struct {
	sign.Signer
	calls int
}

func (s *flowSigner) Sign(ctx context.Context, message []byte) ([]byte, error) {
	s.calls++
	return s.Signer.Sign(ctx, message)
}

// refuses shows that a call fails without asking the key or changing a record.
func (s *flowSide) refuses(want error, call func(sign.Signer) (*inbox.Signal, error)) {
	s.t.Helper()
	signer, before := &flowSigner{Signer: s.Signer}, testutil.Snapshot(s.t, s.Store)
	_, err := call(signer)
	flowWant(s.t, err, want)
	if signer.calls > 0 {
		s.t.Fatalf("signed %d times before refusing: %v", signer.calls, err)
	}
	s.wantRecords(before)
}

func (s *flowSide) wantRecords(want map[string]string) {
	s.t.Helper()
	for name, text := range testutil.Snapshot(s.t, s.Store) {
		if want[name] != text {
			s.t.Fatalf("%s changed", name)
		}
	}
}

func (s *flowSide) refusesProposal(want error, p envelope.Proposal) {
	s.t.Helper()
	s.refuses(want, func(k sign.Signer) (*inbox.Signal, error) { return s.Box.Propose(s.ctx, k, s.peer.DID, p) })
}

func (s *flowSide) refusesAnswer(want error, subject *inbox.Signal, d envelope.Decision) {
	s.t.Helper()
	s.refuses(want, func(k sign.Signer) (*inbox.Signal, error) {
		return s.Box.Respond(s.ctx, k, subject, flowAnswer(d), inbox.RespondOptions{})
	})
}

// A flowStore counts the records read, and passes each write through a hook.
type flowStore struct {
	store.Store
	reads atomic.Int64
	write func(name string, do func() error) error
}

func (s *flowStore) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	s.reads.Add(1)
	return s.Store.Get(ctx, name, limit)
}

func (s *flowStore) List(ctx context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		s.Store.List(ctx, dir, limit)(func(rec store.Record, err error) bool {
			s.reads.Add(1)
			return yield(rec, err)
		})
	}
}

func (s *flowStore) hooked(name string, do func() error) error {
	if s.write == nil {
		return do()
	}
	return s.write(name, do)
}

func (s *flowStore) Create(ctx context.Context, name string, data []byte) error {
	return s.hooked(name, func() error { return s.Store.Create(ctx, name, data) })
}

func (s *flowStore) Swap(ctx context.Context, name string, old, data []byte) error {
	return s.hooked(name, func() error { return s.Store.Swap(ctx, name, old, data) })
}

// exitTo leaves one peer, and returns the signal to it.
func exitTo(ctx context.Context, b *inbox.Box, signer sign.Signer, to did.DID, e envelope.Exit) (*inbox.Signal, []string, error) {
	signals, covered, err := b.Leave(ctx, signer, []did.DID{to}, e)
	if err != nil {
		return nil, nil, err
	}
	return signals[0], covered, nil
}
