package scenarios_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// withEachLimitedSigner runs a test for a signer that gives its limit, and for one that only fails.
func withEachLimitedSigner(t *testing.T, test func(t *testing.T, says bool)) {
	for name, says := range map[string]bool{"it says": true, "it only fails": false} {
		t.Run(name, func(t *testing.T) { test(t, says) })
	}
}

// inKMS returns the party with all its keys, present and future, behind signers of 4,096 bytes.
func (p party) inKMS(says bool) party {
	first := p
	p.Signer, p.SignerFor = nil, func(_ context.Context, key sign.Key) (sign.Signer, error) {
		var n int
		_, err := fmt.Sscanf(key.ID, first.DID().String()+"#key-%d", &n)
		return testutil.Limited(first.nthKey(n), says), err
	}
	p.Murmuration = must(flyway.Open(ctx, p.Options))
	return p
}

// acquainted returns parties that recognize each other.
func acquainted(t *testing.T, n int) []party {
	all := strangers(t, n).parties
	var members []member
	for _, p := range all {
		members = append(members, p.member)
	}
	acquaint(t, members...)
	return all
}

// forgetsProfileOf makes a peer look like one on older software.
func (p party) forgetsProfileOf(peer party) {
	testutil.Check(p.t, store.Put(ctx, p.Store, layout.PeerProfile(peer.DID()), []byte("\n")))
}

// findsTooLong shows that a step is refused for its length, and that nobody's records change.
func (p party) findsTooLong(says bool, field string, step func() error) error {
	p.t.Helper()
	records := func() (all []map[string]string) {
		for _, each := range append([]party{p}, p.net.parties...) {
			files := testutil.Snapshot(p.t, each.Store)
			maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasPrefix(name, ".flyway-index/") })
			all = append(all, files)
		}
		return all
	}
	before := records()
	err := step()
	e, ok := errors.AsType[*sign.TooLongError](err)
	if !ok || e.Size <= testutil.KMSLimit || (e.Limit == testutil.KMSLimit) != says || e.Field != field {
		p.t.Fatalf("got %v, want a refusal for the length of %s", err, field)
	}
	if !strings.Contains(err.Error(), fmt.Sprint(e.Size, " bytes")) {
		p.t.Fatalf("%q does not give the size", err)
	}
	if !slices.EqualFunc(before, records(), maps.Equal) {
		p.t.Fatalf("the refused step changed a record: %v", err)
	}
	return err
}

func errOf[T any](_ T, err error) error { return err }

func TestAGroupsWholeLifeWithASignerOf4096Bytes(t *testing.T) {
	withEachLimitedSigner(t, func(t *testing.T, says bool) {
		all := acquainted(t, 12)
		for i := range all {
			all[i] = all[i].inKMS(says)
		}
		a, b := all[0], all[1]
		converse(t, a.member, b.member)

		// Twelve conclude, and each has the same file.
		a.agrees(charter("twelve", "All of us.", all...), all[1:]...)
		wantState(inbox.AgreementAgreed, "twelve", all...)
		sent := a.sentCount()
		again := must(a.Conclude(ctx, "twelve", nil, nil))
		if len(again.Sent) != 11 || again.Sent[0].Signal.Kind() != envelope.KindNotice {
			t.Fatalf("concluding again gave %+v", again.Sent)
		}
		if synced := must(a.Sync(ctx)); len(synced.Concluded) > 0 || a.sentCount() != sent || len(a.titles()) > 0 {
			t.Fatalf("more is to be done: %+v, %q", synced, a.titles())
		}

		// A peer with a long name and a long document is recognized, robbed and unrecognized.
		long := create(t, flyway.Profile{DID: profile("long").DID, Name: strings.Repeat("n", 4000)},
			flyway.Options{Signer: testutil.Signer("long"), Now: a.Now})
		var document map[string]any
		testutil.Check(t, json.Unmarshal(must(long.Store.Get(ctx, layout.Document, 1<<20)), &document))
		document["note"] = strings.Repeat("Long. ", 2000)
		testutil.Check(t, store.Put(ctx, long.Store, layout.Document, must(json.Marshal(document))))
		acquaint(t, a.member, long)
		stolen := delivered(long.Tension(ctx, a.DID(), overrun, a.direct()))
		must(long.Rotate(ctx, &flyway.RotateOptions{Next: testutil.Signer("long/2"), Stolen: true, Disown: []string{stolen.ID()}}))
		must(a.Recognize(ctx, must(long.Identity(ctx)), nil))
		if status := must(a.Status(ctx)); status.Disowned != 1 {
			t.Fatalf("the theft was not followed: %+v", status)
		}

		// We move, get a recovery key, and rotate many times.
		must(a.Move(ctx, "https://git.example/"+strings.Repeat("a", 1900)+".git"))
		recovery := testutil.Limited(testutil.Signer("recovery"), says)
		must(a.CommitRecovery(ctx, recovery.Public(), nil))
		rotations := testutil.Size(40, 200)
		for n := 2; n <= rotations; n++ {
			must(a.Rotate(ctx, &flyway.RotateOptions{Next: testutil.Limited(a.nthKey(n), says)}))
		}
		must(a.Rotate(ctx, &flyway.RotateOptions{Next: testutil.Limited(a.nextKey(), says), Stolen: true, Recovery: recovery}))
		a.isFollowedBy(all[1:]...)
		must(a.Unrecognize(ctx, long.DID(), strings.Repeat("Why. ", 2000)))

		// An amendment among two, an exit, and proof of both.
		a.agrees(charter("pair", "Two.", a, b), b)
		a.agrees(a.amending("pair", charter("pair-2", "Two, again.", a, b)), b)
		must(b.Leave(ctx, nil, flyway.Exit{TargetType: envelope.TargetAgreement, Target: "twelve"}, nil))
		for id, want := range map[string]proof.State{"twelve": proof.Closed, "pair": proof.Superseded, "pair-2": proof.Agreed} {
			export := must(a.Export(ctx, id, &flyway.ExportOptions{Signals: true}))
			if p := must(proof.Verify(ctx, export)); !p.Valid || p.EffectiveState != want {
				t.Errorf("the export of %s shows %+v", id, p)
			}
			if _, err := proof.Verify(ctx, bytes.Replace(export, []byte(`"exportedAt": "2`), []byte(`"exportedAt": "3`), 1)); err == nil {
				t.Errorf("an edited export of %s passes", id)
			}
		}

		// A replica that starts now, with no key, finds all of it in order.
		fresh := a.keyless()
		if status := must(fresh.Status(ctx)); len(status.Issues) > 0 || status.Disowned != 1 {
			t.Errorf("the status is %+v", status)
		}
		wantState(inbox.AgreementAgreed, "pair-2", fresh, b)
	})
}

func TestAConclusionThatAnOlderPeerNeedsWholeIsRefusedUpFront(t *testing.T) {
	withEachLimitedSigner(t, func(t *testing.T, says bool) {
		all := acquainted(t, 12)
		a, old := all[0].inKMS(says), all[11]
		a.forgetsProfileOf(old)
		warnings := must(a.ProposeToAll(ctx, to(all[1:]...), charter("x", "All of us.", all...), nil)).Warnings
		if len(warnings) != 1 || !strings.Contains(warnings[0], old.DID().String()+" takes no notices") {
			t.Errorf("the proposer is warned of %q", warnings)
		}
		for _, p := range all[1:] {
			p.answers(flyway.Accept)
		}
		if err := a.findsTooLong(says, "body.signatures", a.concluding("x")); !strings.Contains(err.Error(), old.DID().String()) {
			t.Errorf("%q does not name the peer", err)
		}
		old.isFollowedBy(a) // which takes its profile, as the error advises
		a.net.down[old.DID()] = true
		must(a.Conclude(ctx, "x", nil, nil))
		wantState(inbox.AgreementIncomplete, "x", old)
		a.net.down[old.DID()] = false
		a.net.clock.Advance(time.Hour)
		must(a.Sync(ctx))
		wantState(inbox.AgreementAgreed, "x", all...)
	})
}

func TestNoPartOfAStepIsSentIfALaterSignalIsTooLong(t *testing.T) {
	withEachLimitedSigner(t, func(t *testing.T, says bool) {
		a, b, _, _ := four(t)
		// Whatever goes to this peer is some 200 bytes longer.
		far := flyway.Profile{DID: did.MustParse("did:web:github.com:test:" + strings.Repeat("f", 200)), Name: "far"}
		c := party{create(t, far, flyway.Options{Transport: a.net, Now: a.Now}), t, a.net}
		a.net.parties = append(a.net.parties, c)
		acquaint(t, a.member, b.member, c.member)
		a.agrees(charter("x", "Three.", a, b, c), b, c)
		round := must(a.ProposeToAll(ctx, to(b, c), directive, nil)).Signal.ID()
		a = a.inKMS(says)

		for field, step := range map[string]func(p party, text string) error{
			"body.body": func(p party, text string) error {
				return p.proposing(flyway.Proposal{Type: "project", Title: "T", Body: text}, b, c)()
			},
			"body.agreement": func(p party, text string) error {
				// The terms alone fit, so it is the proposal around them that does not.
				return p.proposing(charter("y", text[1000:], a, b, c), b, c)()
			},
			"body.reason": func(p party, text string) error {
				return errOf(p.Withdraw(ctx, round, text, nil, nil))
			},
			"body.reason ": func(p party, text string) error {
				return errOf(p.Leave(ctx, nil, flyway.Exit{TargetType: envelope.TargetAgreement, Target: "x", Reason: text}, nil))
			},
			"body.reason  ": func(p party, text string) error {
				return errOf(p.Leave(ctx, to(b, c), flyway.Exit{TargetType: envelope.TargetPeer, Reason: text}, nil))
			},
		} {
			// The lengths go down in steps of less than the difference between the two copies.
			for length := 4000; ; length -= 90 {
				twin, text := a.clone(), strings.Repeat("a", length)
				twin.net = &federation{}
				before, err := twin.sentCount(), step(twin, text)
				if err == nil {
					break
				}
				if _ = twin.findsTooLong(says, strings.TrimSpace(field), func() error { return step(twin, text) }); twin.sentCount() != before {
					t.Fatalf("%s of %d bytes was sent in part: %v", field, length, err)
				}
			}
		}
	})
}

func TestADryRunRefusesWhatTheSignerSaysItCannotTake(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.inKMS(true)
	exit := flyway.Exit{TargetType: envelope.TargetPeer, Reason: strings.Repeat("a", 4000)}
	_ = a.findsTooLong(true, "body.reason", func() error { return errOf(a.WouldClose(ctx, to(b), exit)) })

	named := party{create(t, flyway.Profile{DID: profile("n").DID, Name: strings.Repeat("n", 4000)}, flyway.Options{}), t, a.net}
	for _, dryRun := range []bool{true, false} {
		_ = named.findsTooLong(true, "sourceName", func() error {
			return errOf(named.Rotate(ctx, &flyway.RotateOptions{Next: testutil.Limited(testutil.Signer("n/2"), true), DryRun: dryRun}))
		})
	}
}

func TestPeopleAreAskedToApproveOnlyWhatCanBeSigned(t *testing.T) {
	withEachLimitedSigner(t, func(t *testing.T, says bool) {
		a, b, c, _ := four(t)
		a = a.ruled(b, c).inKMS(says)
		exit := flyway.Exit{TargetType: envelope.TargetPeer, Reason: strings.Repeat("a", 4000)}
		_ = a.findsTooLong(says, "body.reason", func() error { return errOf(a.Exit(ctx, b.DID(), exit, nil)) })

		// The longest directive that is drafted can be sent, even if more approve than need to.
		long := directive
		for length := 3400; ; length -= 20 {
			long.Body = strings.Repeat("a", length)
			if errors.Is(errOf(a.clone().ProposeToAll(ctx, to(b, c), long, nil)), flyway.ErrNeedsApproval) {
				break
			}
			_ = a.findsTooLong(says, "body.body", a.proposing(long, b, c))
		}
		d, board := drafted(a.ProposeToAll(ctx, to(b, c), long, nil)), a.keyless()
		board.approves(d, ann, bo, cy)
		a.pulls(board)
		if done := must(a.Sync(ctx)).Completed; len(done) != 1 || len(c.next(t).ApprovedBy()) != 2 {
			t.Fatalf("completed %+v", done)
		}
	})
}

func TestADraftFromACloneWithoutTheKeyShowsThatItIsTooLong(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b).inKMS(true)
	long, board := directive, a.keyless()
	long.Body = strings.Repeat("a", 3500)
	d := drafted(board.Propose(ctx, b.DID(), long, nil))
	a.pulls(board)
	a.wantProblem(d, "the signer takes at most 4096")
}

func TestALongRuleIsSignedByItsDigestOnlyIfEveryPeerHasUpgraded(t *testing.T) {
	withEachLimitedSigner(t, func(t *testing.T, says bool) {
		a, b, _, _ := four(t)
		a = a.inKMS(says)
		var persons []*testutil.Person
		for i := range 45 {
			persons = append(persons, testutil.NewPerson(fmt.Sprint("person-", i)))
		}
		recovery := testutil.Limited(testutil.Signer("recovery"), says)
		must(a.CommitRecovery(ctx, recovery.Public(), nil))
		opts := &flyway.RotateOptions{Next: testutil.Limited(a.nextKey(), says), People: testutil.RuleOf(2, persons...), Recovery: recovery}

		a.forgetsProfileOf(b)
		_ = a.findsTooLong(says, "approvers", func() error { return errOf(a.Rotate(ctx, opts)) })
		if dry := *opts; says {
			dry.DryRun = true
			_ = a.findsTooLong(says, "approvers", func() error { return errOf(a.Rotate(ctx, &dry)) })
		}
		b.isFollowedBy(a)
		a.approves(drafted(a.Rotate(ctx, opts)), persons[:2]...)
		a.isFollowedBy(b)
		if got := len(must(b.People(ctx, a.DID())).People()); got != len(persons) {
			t.Errorf("the peer knows of %d people", got)
		}
	})
}

func TestMendPutsTogetherEntriesThatAreSignedByTheirDigest(t *testing.T) {
	f := strangers(t, 3)
	a := f.parties[0].inKMS(true)
	must(a.Recognize(ctx, must(f.parties[1].Identity(ctx)), &flyway.RecognizeOptions{Note: strings.Repeat("n", 5000)}))
	must(a.Recognize(ctx, must(f.parties[2].Identity(ctx)), nil))
	// Repeating a line, as a merge may, leaves a file that has to be put together from its lines.
	line := []byte("    recognizedBy: " + a.DID().String() + "\n")
	roster := must(a.Store.Get(ctx, layout.Roster, 1<<20))
	testutil.Check(t, store.Put(ctx, a.Store, layout.Roster, bytes.ReplaceAll(roster, line, bytes.Repeat(line, 2))))
	if _, err := a.Tension(ctx, f.parties[1].DID(), overrun, nil); err == nil {
		t.Fatal("the file is not broken")
	}
	must(a.Mend(ctx, nil))
	for _, peer := range f.parties[1:] {
		must(a.Tension(ctx, peer.DID(), overrun, nil))
	}
}

// A sayingAgentSigner is the signer that the manual shows.
type sayingAgentSigner struct{ agentSigner }

func (sayingAgentSigner) MaxMessage() int { return 255 << 10 }

func TestARealSSHAgentIsNeverGivenSoMuchThatItHangsUp(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	process := exec.CommandContext(t.Context(), testutil.Program(t, "ssh-agent"), "-D", "-a", socket)
	testutil.Check(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() })
	var conn net.Conn
	eventually(t, func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", socket)
		return err
	})
	defer func() { _ = conn.Close() }()
	client := agent.NewClient(conn)
	testutil.Check(t, client.Add(agent.AddedKey{PrivateKey: testutil.Key("p0")}))
	silent := agentSigner{client, must(ssh.ParsePublicKey(must(client.List())[0].Blob))}
	saying := sayingAgentSigner{silent}

	a, b, _, _ := four(t)
	a.agrees(charter("x", strings.Repeat("Long. ", 50_000), a, b), b)
	for _, signer := range []sign.Signer{silent, saying} {
		a.Signer = signer
		a.Murmuration = must(flyway.Open(ctx, a.Options))
		must(proof.Verify(ctx, must(a.Export(ctx, "x", nil))))
	}
	_, err := a.Tension(ctx, b.DID(), flyway.Tension{Conditions: strings.Repeat("a", 256<<10), Effect: "e"}, nil)
	if e, ok := errors.AsType[*sign.TooLongError](err); !ok || e.Limit != saying.MaxMessage() {
		t.Errorf("got %v", err)
	}

	must(silent.Sign(ctx, make([]byte, saying.MaxMessage())))
	if errOf(silent.Sign(ctx, make([]byte, 256<<10))) == nil || errOf(silent.Sign(ctx, nil)) == nil {
		t.Error("the agent takes 256 KiB, or stays on the line after refusing it")
	}
}

func TestAnExitThatClosesTooManyGoesOnceSomeAreLeftOneByOne(t *testing.T) {
	a, b, _, _ := four(t)
	for i := range 85 {
		must(a.Propose(ctx, b.DID(), charter(fmt.Sprint("x", i), "Two.", a, b), byHand()))
	}
	a = a.inKMS(true)
	leave := func() error { return errOf(a.Exit(ctx, b.DID(), flyway.Exit{TargetType: envelope.TargetPeer}, nil)) }
	_ = a.findsTooLong(true, "body.closes", leave)
	for i := range 10 {
		must(a.Leave(ctx, nil, flyway.Exit{TargetType: envelope.TargetAgreement, Target: fmt.Sprint("x", i)}, nil))
	}
	testutil.Check(t, leave())
}
