package scenarios_test

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/approvals"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/wire"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A liar has a party's keys and a copy of its records. It signs whatever it likes, with none of
// our commands, and has only the approvals that a test gives it.
type liar struct {
	party
	signed int
}

func (l *liar) keyID(n int) string { return fmt.Sprintf("%s#key-%d", l.DID(), n) }

// seal signs a draft with the party's nth key.
func (l *liar) seal(n int, d envelope.Draft) *envelope.Envelope {
	l.signed++
	d.ID, d.From, d.SentAt = fmt.Sprint("lie-", l.signed), l.DID(), l.net.clock.Now()
	return must(envelope.Seal(ctx, l.nthKey(n), l.keyID(n), d))
}

func acceptOf(offer *flyway.Signal, with ...people.Approval) envelope.Draft {
	return wire.Approved(envelope.Draft{
		To: offer.From(), Body: flyway.Response{Decision: flyway.Accept}, Accepts: envelope.FinalTerms(offer.Body()),
		Refs: envelope.Refs{ProposalID: offer.ID(), InReplyTo: offer.ID(), SubjectDigest: offer.Envelope().Digest()},
	}, with)
}

// refusedBy shows that a peer's gate refuses a signal, and leaves the file in its inbox all the same.
func refusedBy(peer party, want error, env *envelope.Envelope) {
	peer.t.Helper()
	if _, err := peer.Inbox().Verify(ctx, env.InboxFile()); !errors.Is(err, want) {
		peer.t.Fatalf("the gate gave %v, want %v", err, want)
	}
	must(testutil.Drop(ctx, peer.Store, env.InboxFile()))
}

func both(s people.Statement) []people.Approval { return []people.Approval{ann.Sign(s), bo.Sign(s)} }

// relabelled returns approvals of one statement that claim to be of another.
func relabelled(as, of people.Statement) []people.Approval {
	all := both(of)
	all[0].Statement, all[1].Statement = as, as
	return all
}

func TestWhatDoesNotCountAsApproval(t *testing.T) {
	a, b, c, _ := four(t)
	a = a.ruled(b)
	annsLaptop, dee := testutil.NewPerson("ann's laptop"), testutil.NewPerson("dee")
	twoKeys := people.Person{Name: "ann", Keys: append(ann.Entry().Keys, annsLaptop.Entry().Keys...)}
	withoutCy := must(people.NewRule([]people.Person{twoKeys, bo.Entry(), dee.Entry()}, 2))
	a.approves(drafted(a.Rotate(ctx, &flyway.RotateOptions{Next: a.nextKey(), People: withoutCy})), ann, bo)
	a.isFollowedBy(b)
	l := &liar{party: a}

	offer := delivered(b.Propose(ctx, a.DID(), charter("pact", "Keep time.", a, b), nil))
	terms := envelope.FinalTerms(offer.Body())
	right := gate.CoSigning(l.keyID(3), terms)
	other := func(change func(*people.Statement)) []people.Approval {
		s := right
		change(&s)
		return append(both(s), relabelled(right, s)...)
	}
	inGit := func(p *testutil.Person) people.Approval {
		return people.Approval{Statement: right, Signature: p.SignIn("git", right.Bytes())}
	}
	for name, with := range map[string][]people.Approval{
		"none":              nil,
		"one":               {ann.Sign(right)},
		"a stranger":        {ann.Sign(right), testutil.NewPerson("eve").Sign(right)},
		"one person twice":  {ann.Sign(right), ann.Sign(right)},
		"two keys":          {ann.Sign(right), annsLaptop.Sign(right)},
		"a removed person":  {ann.Sign(right), cy.Sign(right)},
		"another namespace": {inGit(ann), inGit(bo)},
		"other terms":       other(func(s *people.Statement) { s.Digest = charter("x", "Other.", a, b).Agreement.Digest() }),
		"another act":       other(func(s *people.Statement) { s.Act = people.End }),
		"another group":     other(func(s *people.Statement) { s.KeyID = c.DID().String() + "#key-3" }),
		"an earlier key":    other(func(s *people.Statement) { s.KeyID = l.keyID(2) }),
	} {
		t.Run(name, func(t *testing.T) {
			b := b.clone()
			b.t = t
			lie := l.seal(3, acceptOf(offer, with...))
			refusedBy(b, inbox.ErrUnapproved, lie)
			proposal := envelope.Draft{To: b.DID(), Body: offer.Body()}.KeepingTerms()
			refusedBy(b, inbox.ErrUnapproved, l.seal(3, wire.Approved(proposal, with)))

			// Nor does the co-signature count in a conclusion, or in a file.
			theirs, _ := offer.Envelope().CoSignature()
			ours, _ := lie.CoSignature()
			list := []agreement.Signature{ours, theirs}
			must(testutil.Drop(ctx, b.Store, l.seal(3, wire.Approved(proposal.Concluding(list), with)).InboxFile()))
			testutil.Check(t, approvals.Keep(ctx, b.Store, with...))
			_, err := b.ReceiveAgreement(ctx, must(agreement.Encode(terms, list)))
			wantError(t, err, inbox.ErrUnapproved)
			wantState(inbox.AgreementIncomplete, "pact", b)
		})
	}

	// The keys from before bind nobody, with or without approvals.
	refusedBy(b, inbox.ErrBadSignature, l.seal(1, acceptOf(offer)))
	refusedBy(b, inbox.ErrBadSignature, l.seal(2, acceptOf(offer, both(gate.CoSigning(l.keyID(2), terms))...)))
	wantState(inbox.AgreementIncomplete, "pact", b)

	must(testutil.Drop(ctx, b.Store, l.seal(3, acceptOf(offer, annsLaptop.Sign(right), dee.Sign(right))).InboxFile()))
	wantState(inbox.AgreementAgreed, "pact", b)
}

func TestTheKeyAloneSendsAndAcceptsNoDirective(t *testing.T) {
	a, b, c, _ := four(t)
	a = a.ruled(b, c)
	l := &liar{party: a}
	refusedBy(b, inbox.ErrUnapproved, l.seal(2, envelope.Draft{To: b.DID(), Body: directive}))
	refusedBy(b, inbox.ErrUnapproved, l.seal(2, acceptOf(delivered(b.Propose(ctx, a.DID(), directive, nil)))))

	// Approvals for one copy serve for no other text, and for no other peer.
	approved := envelope.Draft{From: a.DID(), To: b.DID(), Body: directive}
	copies := []string{wire.CopyDigest(l.seal(2, approved))}
	digest := wire.DigestOfCopies(copies)
	with := both(people.Statement{Act: people.Propose, KeyID: l.keyID(2), Digest: digest})
	must(b.Inbox().Verify(ctx, l.seal(2, wire.Approved(wire.AmongCopies(approved, copies), with)).InboxFile()))
	changed := directive
	changed.Body = "Six hundred minutes."
	refusedBy(b, inbox.ErrUnapproved, l.seal(2, wire.Approved(wire.AmongCopies(envelope.Draft{To: b.DID(), Body: changed}, copies), with)))
	refusedBy(c, inbox.ErrUnapproved, l.seal(2, wire.Approved(wire.AmongCopies(envelope.Draft{To: c.DID(), Body: directive}, copies), with)))
}

func (l *liar) history() *keyring.History {
	return must(keyring.Parse(must(l.Store.Get(ctx, layout.KeyHistory, 1<<20))))
}

// publishes returns an identity with the last key of a history, which is the party's nth. If the
// history is nil, it hides that.
func (l *liar) publishes(n int, h *keyring.History, rule *people.Rule) store.Store {
	s := store.NewMemory()
	document := must(did.NewDocument(l.DID(), l.keyID(n), l.nthKey(n).Public()))
	testutil.Check(l.t, s.Create(ctx, layout.Document, document.Bytes()))
	_, statement := must(l.Identity(ctx)).Files()
	tree, _ := must(codec.ParseJSON(statement, 1<<20)).(jsonv.Object)
	tree = keyring.WithRule(tree.Without("signature").With("verificationKeyId", l.keyID(n)), rule)
	tree = must(keyring.Sign(ctx, l.nthKey(n), l.keyID(n), sign.EntityStatement, tree, "signature"))
	testutil.Check(l.t, s.Create(ctx, layout.Statement, codec.JSON(tree)))
	if h != nil {
		testutil.Check(l.t, s.Create(ctx, layout.KeyHistory, must(h.File(keyring.Pending{}))))
	}
	for rec, err := range l.Store.List(ctx, layout.VouchLists, 1<<20) {
		testutil.Check(l.t, cmp.Or(err, s.Create(ctx, rec.Name, rec.Data)))
	}
	return s
}

func TestTheKeyAloneAddsNoEntry(t *testing.T) {
	eve := testutil.NewPerson("eve")
	for name, change := range map[string]keyring.Change{
		"a rotation":     {Reason: keyring.Rotation},
		"a theft":        {Reason: keyring.Stolen},
		"no rule":        {Reason: keyring.Rotation, Rule: &people.Rule{}},
		"its own rule":   {Reason: keyring.Rotation, Rule: testutil.RuleOf(1, eve)},
		"a vouch":        {Reason: keyring.Vouch, Vouches: keyring.DescribeList([]keyring.Digest{{1}})},
		"a recovery key": {Reason: keyring.Recovery, Commit: ed25519.PublicKey(testutil.Key("thief")[32:])},
	} {
		t.Run(name, func(t *testing.T) {
			f := strangers(t, 3)
			a, b, stranger := f.parties[0], f.parties[1], f.parties[2]
			acquaint(t, a.member, b.member)
			l, n := &liar{party: a.ruled(b)}, 3
			switch change.Reason {
			case keyring.Vouch, keyring.Recovery:
				n = 2
			case keyring.Stolen:
				change.StolenSince = l.keyID(2)
			}
			change.At, change.Signer, change.KeyID, change.Endorser = f.clock.Now(), l.nthKey(n), l.keyID(n), l.nthKey(2)
			statement := must(l.history().NeedsFor(change)).Statement
			change.Approvals = []people.Approval{ann.Sign(statement), eve.Sign(statement)}
			h := must(l.history().Append(ctx, change))
			published := l.publishes(n, h, h.Head().Rule)
			if change.Vouches != nil {
				part := keyring.PartFile([]keyring.Digest{{1}})
				testutil.Check(t, published.Create(ctx, layout.Part(layout.VouchLists, change.Vouches[0].Digest), part))
			}
			for _, peer := range []party{b, stranger} {
				_, err := peer.Recognize(ctx, must(peers.ReadIdentity(ctx, published)), nil)
				if _, refused := errors.AsType[*peers.KeyChange](err); !refused || !strings.Contains(err.Error(), "approvals") {
					t.Fatalf("recognizing gave %v", err)
				}
			}
		})
	}
}

func TestHidingTheHistoryDoesNotHideTheRule(t *testing.T) {
	f := strangers(t, 3)
	a, b, stranger := f.parties[0], f.parties[1], f.parties[2]
	acquaint(t, a.member, b.member)
	l := &liar{party: a.ruled(b)}
	genuine := must(l.Identity(ctx))

	_, err := peers.ReadIdentity(ctx, l.publishes(2, nil, twoOfThree))
	wantError(t, err, peers.ErrBadIdentity)
	_, err = peers.ReadIdentity(ctx, l.publishes(2, l.history(), nil))
	wantError(t, err, peers.ErrBadIdentity)

	// With a statement of its own making it has another fingerprint, and a peer keeps the rule.
	hidden := must(peers.ReadIdentity(ctx, l.publishes(2, nil, nil)))
	_, err = stranger.Recognize(ctx, hidden, &flyway.RecognizeOptions{Fingerprint: genuine.Fingerprint()})
	wantError(t, err, peers.ErrFingerprint)
	for _, older := range []*peers.Identity{hidden, must(peers.ReadIdentity(ctx, l.publishes(1, nil, nil)))} {
		_, _ = b.Recognize(ctx, older, nil) // whether it is refused or stale, it must change nothing
		if must(b.People(ctx, a.DID())).Digest() != twoOfThree.Digest() {
			t.Fatal("the peer has dropped the rule")
		}
	}

	// A peer that is taken in, or that colludes, convinces no auditor who checks.
	must(stranger.Recognize(ctx, hidden, nil))
	offer := must(stranger.Propose(ctx, a.DID(), charter("pact", "Pay up.", a, stranger), nil)).Signal
	must(testutil.Drop(ctx, stranger.Store, l.seal(2, acceptOf(offer)).InboxFile()))
	p := must(proof.Verify(ctx, must(stranger.Export(ctx, "pact", nil))))
	wantError(t, p.CheckFingerprint(a.DID(), genuine.Fingerprint()), proof.ErrUnconfirmed)
	wantError(t, p.CheckIdentity(ctx, genuine), proof.ErrUnconfirmed)
	history := genuine.History()
	wantError(t, p.CheckFingerprint(a.DID(), history[0].PublicKey), proof.ErrUnconfirmed)
	if err := p.CheckFingerprint(a.DID(), history[1].PublicKey); err != nil || !p.Signers[0].ByBareKey {
		t.Fatalf("a bare key gave %v and %+v", err, p.Signers[0])
	}
}

func TestAnExportWithoutApprovalsIsRefused(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	must(b.Propose(ctx, a.DID(), charter("pact", "Keep time.", a, b), nil))
	a.acceptsWith(ann, bo)
	export := must(b.Export(ctx, "pact", nil))
	bareKey := must(a.Identity(ctx)).History()[1].PublicKey
	wantError(t, must(proof.Verify(ctx, export)).CheckFingerprint(a.DID(), bareKey), proof.ErrUnconfirmed)

	tree, _ := must(codec.ParseJSON(export, proof.MaxSize)).(jsonv.Object)
	given, _ := tree.Value("approvals").([]any)
	tree = tree.Without("signature").With("approvals", []any{given[0], given[0]})
	block := must(sign.Sign(ctx, b.nthKey(1), b.DID().String()+"#key-1", "flyway-v1:export", jsonv.MarshalSorted(tree)))
	_, err := proof.Verify(ctx, codec.JSON(tree.With("signature", record.Block(block).Object())))
	wantError(t, err, inbox.ErrUnapproved)
}

// A list holds terms digests, whichever key signed them. So if an unapproved co-signature in the
// outbox got on one, the key from before the rule could sign the same terms.
func TestNoListVouchesForWhatIsPlantedInTheOutbox(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	l := &liar{party: a}
	offer := delivered(b.Propose(ctx, a.DID(), charter("pact", "Pay up.", a, b), nil))
	theirs, _ := offer.Envelope().CoSignature()
	proposal := envelope.Draft{To: b.DID(), Body: offer.Body()}.KeepingTerms()
	for _, d := range []envelope.Draft{acceptOf(offer), proposal, proposal.Concluding([]agreement.Signature{theirs})} {
		env := l.seal(2, d)
		testutil.Check(t, a.Store.Create(ctx, layout.Outbox.Signal(b.DID(), env.Header().ID), env.OutboxFile()))
	}
	rotation := drafted(a.Rotate(ctx, &flyway.RotateOptions{Next: a.nextKey()}))
	for _, s := range rotation.Entry.Vouched {
		if s.AgreementID != "" {
			t.Fatalf("the list has %+v", s)
		}
	}
	a.approves(rotation, ann, bo)
	a.isFollowedBy(b)
	refusedBy(b, inbox.ErrBadSignature, l.seal(1, acceptOf(offer)))
	wantState(inbox.AgreementIncomplete, "pact", a, b)
}

func TestNoListVouchesForASignalThatIsAlsoTerms(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	l := &liar{party: a}

	// One record is both a tension, which needs no approval, and terms.
	tension := l.seal(2, envelope.Draft{To: b.DID(), Body: overrun})
	tree, _ := must(codec.ParseJSON(must(tension.MarshalJSON()), 1<<20)).(jsonv.Object)
	target := must(charter(tension.Header().ID, "Pay up.", a, b).Agreement.Dated(a.net.clock.Now())).Target()
	fields, _ := must(codec.ParseJSON(target, 1<<20)).(jsonv.Object)
	for _, field := range fields {
		tree = tree.With(field.Key, field.Value)
	}
	tree = must(keyring.Sign(ctx, l.nthKey(2), l.keyID(2), sign.Tension, tree.Without("signature"), "signature"))
	terms := must(agreement.Received(jsonv.Marshal(tree)))
	if terms.Digest() != must(envelope.Parse(codec.YAML(tree))).Digest() {
		t.Fatal("the two digests differ, so this tests nothing")
	}
	testutil.Check(t, a.Store.Create(ctx, layout.Outbox.Signal(b.DID(), terms.ID()), codec.YAML(tree)))
	a.approves(drafted(a.Rotate(ctx, &flyway.RotateOptions{Next: a.nextKey()})), ann, bo)
	a.isFollowedBy(b)

	block := must(sign.Sign(ctx, l.nthKey(1), l.keyID(1), sign.Agreement, terms.Target()))
	coSignature := agreement.Signature{
		Participant: a.DID(), SignedAt: record.FormatTime(a.net.clock.Now()), Signature: block.Signature, KeyID: block.KeyID,
	}
	_, err := b.VerifyAgreement(ctx, must(agreement.Encode(terms, []agreement.Signature{coSignature})))
	wantError(t, err, sign.ErrInvalid)
}
