package people_test

import (
	"context"
	"crypto"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/people"
)

func TestAStatementIsFourLines(t *testing.T) {
	if got := string(statement.Bytes()); got != "flyway-approval-v1\ncosign\ndid:web:a.example#key-1\nthe-terms\n" {
		t.Errorf("got %q", got)
	}
}

func TestApprovalsCountInTheRulesOrder(t *testing.T) {
	rule := testutil.RuleOf(2, ann, bob, cy)
	if tally := rule.Count(statement, []people.Approval{cy.Sign(statement)}); tally.Enough() || len(tally.Names) != 1 {
		t.Errorf("with one of two, got %v", tally)
	}
	var offered []people.Approval
	sent := must(json.Marshal([]people.Approval{cy.Sign(statement), {}, ann.Sign(statement)}))
	testutil.Check(t, json.Unmarshal(sent, &offered))
	want := people.Tally{
		Required: 2, Names: []string{"ann", "cy"}, Approvals: []people.Approval{offered[2], offered[0]},
	}
	if tally := rule.Count(statement, offered); !tally.Enough() || !reflect.DeepEqual(tally, want) {
		t.Errorf("got %v, want %v", tally, want)
	}
	if name := must(rule.Verify(offered[0])); name != "cy" {
		t.Errorf("got %q", name)
	}
}

func TestAPersonCountsOnce(t *testing.T) {
	laptop := testutil.NewPerson("ann's laptop")
	rule := must(people.NewRule([]people.Person{person("ann", keyOf("ann"), keyOf(laptop.Name)), bob.Entry()}, 2))
	for _, offered := range [][]people.Approval{
		{laptop.Sign(statement)},
		{ann.Sign(statement), ann.Sign(statement)},
		{ann.Sign(statement), laptop.Sign(statement)},
	} {
		if tally := rule.Count(statement, offered); tally.Enough() || !slices.Equal(tally.Names, []string{"ann"}) {
			t.Errorf("got %v", tally.Names)
		}
	}
}

func TestAnApprovalServesOneStatement(t *testing.T) {
	rule := testutil.RuleOf(1, ann)
	for _, other := range []people.Statement{
		{Act: people.Accept, KeyID: statement.KeyID, Digest: statement.Digest},
		{Act: statement.Act, KeyID: "did:web:a.example#key-2", Digest: statement.Digest},
		{Act: statement.Act, KeyID: "did:web:b.example#key-1", Digest: statement.Digest},
		{Act: statement.Act, KeyID: statement.KeyID, Digest: "other-terms"},
	} {
		honest := ann.Sign(other)
		relabeled := people.Approval{Statement: statement, Signature: honest.Signature}
		if rule.Count(statement, []people.Approval{honest, relabeled}).Enough() {
			t.Errorf("an approval of %v counted", other)
		}
		if _, err := rule.Verify(relabeled); err == nil {
			t.Errorf("an approval of %v verified under another label", other)
		}
	}
}

func TestTheseSignaturesDoNotCount(t *testing.T) {
	ed, sha1 := devices()["ed25519"], software(rsaKey(), ssh.KeyAlgoRSA)
	untouched, untouchedECDSA := hardwareEd25519("idle", "ssh:", verified), hardwareECDSA("ssh:", 0)
	rule := must(people.NewRule([]people.Person{ann.Entry(), person("bob",
		spell(ed.public), spell(sha1.public), spell(untouched.public), spell(untouchedECDSA.public),
		spell(devices()["sk-ed25519"].public),
	)}, 1))
	edited := func(d device, edit func(*testutil.SSHSIG)) string {
		s := d.signature("sha512")
		edit(&s)
		return testutil.Armor(s.Blob())
	}
	asItIs := func(*testutil.SSHSIG) {}
	extend := func(s *testutil.SSHSIG) { s.Signature = append(s.Signature, 0) }
	addTouch := func(s *testutil.SSHSIG) { s.Signature[len(s.Signature)-5] |= touched }
	good, blob := edited(ed, asItIs), ed.signature("sha512").Blob()
	const malformed = "not a signature"
	for _, c := range []struct{ name, signature, cause string }{
		{"a stranger", cy.Sign(statement).Signature, "gives this key to nobody: SHA256:"},
		{"git's namespace", ann.SignIn("git", statement.Bytes()), `namespace "git"`},
		{"a namespace in capitals", ann.SignIn("Flyway", statement.Bytes()), `namespace "Flyway"`},
		{"SHA-1", edited(sha1, asItIs), "SHA-1"},
		{"no touch", edited(untouched, asItIs), "without being touched"},
		{"no touch with ECDSA", edited(untouchedECDSA, asItIs), "without being touched"},
		{"a touch added", edited(untouched, addTouch), "not over"},
		{"another's key", edited(ed, func(s *testutil.SSHSIG) { s.PublicKey = untouched.public }), "not over"},
		{"version 2", edited(ed, func(s *testutil.SSHSIG) { s.Version = 2 }), "later version"},
		{"the reserved field", edited(ed, func(s *testutil.SSHSIG) { s.Reserved = "x" }), "later version"},
		{"a weak hash", edited(ed, func(s *testutil.SSHSIG) { s.Hash = "sha1" }), `hash is "sha1"`},
		{"no inner signature", edited(ed, func(s *testutil.SSHSIG) { s.Signature = nil }), "damaged"},
		{"a byte after the inner signature", edited(ed, extend), "after its end"},
		{"a byte after the counter", edited(devices()["sk-ed25519"], extend), "not over"},
		{"a byte after the fields", testutil.Armor(slices.Concat(blob, []byte{0})), malformed},
		{"cut short", testutil.Armor(blob[:len(blob)-1]), malformed},
		{"text after", good + "x", malformed},
		{"text before", "x\n" + good, malformed},
		{"two in one", good + good, malformed},
		{"nothing", "", malformed},
	} {
		a := people.Approval{Statement: statement, Signature: c.signature}
		if _, err := rule.Verify(a); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.cause)
		}
		if rule.Count(statement, []people.Approval{a}).Enough() {
			t.Errorf("%s: it counted", c.name)
		}
		tally := rule.Count(statement, []people.Approval{a, approval(blob)})
		if !slices.Equal(tally.Names, []string{"bob"}) {
			t.Errorf("%s: a good approval after it gave %v", c.name, tally.Names)
		}
	}
}

func TestCountingVerifiesOnlySoManySignatures(t *testing.T) {
	rule := testutil.RuleOf(1, ann)
	forged := people.Approval{Statement: statement, Signature: ann.SignIn("flyway", nil)}
	countsAfter := func(n int, a people.Approval) bool {
		return rule.Count(statement, append(slices.Repeat([]people.Approval{a}, n), ann.Sign(statement))).Enough()
	}
	if !countsAfter(limits.ApprovalTries-1, forged) || countsAfter(limits.ApprovalTries, forged) {
		t.Error("the limit is not where it should be")
	}
	if !countsAfter(2*limits.ApprovalTries, cy.Sign(statement)) {
		t.Error("a stranger's signatures, which need no verifying, used up the tries")
	}
}

func TestAKeyInThisProcess(t *testing.T) {
	key := must(people.NewKey(testutil.Key("a")))
	if strings.Contains(fmt.Sprint(*key), fmt.Sprintf("%v", any(testutil.Key("a")))) {
		t.Error("printing it shows the private key")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := key.Approve(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	for _, unfit := range []crypto.Signer{nil, ecdsaKey(elliptic.P224()), must(rsa.GenerateKey(rand.Reader, 1024))} {
		if _, err := people.NewKey(unfit); err == nil {
			t.Errorf("a %T was taken", unfit)
		}
	}
}

func FuzzSignature(f *testing.F) {
	// The workers are other processes, so only keys that follow from a name are the same there.
	keys := []device{devices()["ed25519"], devices()["sk-ed25519"]}
	rule := must(people.NewRule([]people.Person{person("ann", spell(keys[0].public), spell(keys[1].public))}, 1))
	var genuine []string
	for _, d := range keys {
		for _, hash := range []string{"sha256", "sha512"} {
			blob := d.signature(hash).Blob()
			genuine = append(genuine, testutil.Armor(blob))
			f.Add(blob)
			f.Add([]byte(testutil.Armor(blob)))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, a := range []people.Approval{approval(data), {Statement: statement, Signature: string(data)}} {
			_, err := rule.Verify(a)
			tally := rule.Count(statement, []people.Approval{a})
			if tally.Enough() != (err == nil) {
				t.Fatalf("Count gave %v, and Verify %v", tally, err)
			}
			if err == nil && !slices.Contains(genuine, tally.Approvals[0].Signature) {
				t.Fatalf("a signature that nobody made counted: %q", a.Signature)
			}
		}
	})
}
