package vectors

import (
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/wire"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/proof"
)

func TestRules(t *testing.T) {
	for _, c := range read[[]ruleCase](t, "rules.json") {
		var r people.Rule
		err := r.UnmarshalJSON([]byte(c.Rule))
		if got := stageOf(err, "invalid", "^invalid rule"); got != c.Expect || r.Digest() != c.Digest {
			t.Errorf("%s: got %s and %q, want %s and %q", c.Name, got, r.Digest(), c.Expect, c.Digest)
		}
	}
}

// parsed returns a case's rule and approvals.
func (c approvalCase) parsed(t *testing.T) (r *people.Rule, offered []people.Approval) {
	t.Helper()
	testutil.Check(t, json.Unmarshal([]byte(c.Rule), &r))
	testutil.Check(t, json.Unmarshal(testutil.Must(json.Marshal(c.Approvals)), &offered))
	return r, offered
}

func TestApprovals(t *testing.T) {
	for _, c := range read[[]approvalCase](t, "approvals.json") {
		s := people.Statement{Act: people.Act(c.Act), KeyID: c.KeyID, Digest: c.Digest}
		if got := string(s.Bytes()); got != c.Message {
			t.Errorf("%s: got the message %q, want %q", c.Name, got, c.Message)
		}
		r, offered := c.parsed(t)
		if got := r.Count(s, offered); !slices.Equal(got.Names, c.Counted) || got.Enough() != c.Enough {
			t.Errorf("%s: counted %q, enough: %t; want %q, %t", c.Name, got.Names, got.Enough(), c.Counted, c.Enough)
		}
	}
}

func TestSSHKeygenAcceptsTheApprovalsThatCount(t *testing.T) {
	program := testutil.Program(t, "ssh-keygen")
	for _, c := range read[[]approvalCase](t, "approvals.json") {
		r, offered := c.parsed(t)
		dir, signers := t.TempDir(), ""
		for _, p := range r.People() {
			for _, key := range p.Keys {
				signers += p.Name + " " + key + "\n"
			}
		}
		for _, name := range c.Counted {
			accepts := func(a people.Approval) bool {
				testutil.WriteFiles(t, dir, files{"signers": signers, "sig": a.Signature})
				cmd := exec.CommandContext(t.Context(), program,
					"-Y", "verify", "-f", "signers", "-I", name, "-n", "flyway", "-s", "sig")
				cmd.Dir, cmd.Stdin = dir, strings.NewReader(c.Message)
				return cmd.Run() == nil
			}
			if !slices.ContainsFunc(offered, accepts) {
				t.Errorf("%s: ssh-keygen accepts no approval of %s", c.Name, name)
			}
		}
	}
}

func TestCopies(t *testing.T) {
	for _, c := range read[[]copyCase](t, "copies.json") {
		if got := wire.ProposalDigest(testutil.Must(envelope.Parse([]byte(c.Signal)))); got != c.Digest {
			t.Errorf("%s: got %q, want %q", c.Name, got, c.Digest)
		}
	}
}

func TestFollowing(t *testing.T) {
	for _, c := range read[[]followCase](t, "following.json") {
		m, _ := open(t, c.Trust)
		var r *peers.Recognition
		published, err := peers.ReadIdentity(t.Context(), storeOf(t, c.Published))
		if err == nil {
			r, err = m.Recognize(t.Context(), published, &flyway.RecognizeOptions{Fingerprint: c.Fingerprint})
		}
		var got string
		switch _, doubted := errors.AsType[*peers.KeyChange](err); {
		case doubted:
			got = "needs-force"
		case errors.Is(err, peers.ErrBadIdentity):
			got = "identity"
		case errors.Is(err, peers.ErrFingerprint):
			got = "fingerprint"
		case err != nil:
		case r.Stale:
			got = "stale"
		case r.Fingerprint == published.Fingerprint():
			got = "followed"
		}
		if got != c.Expect {
			t.Errorf("%s: got %q (%v), want %s", c.Name, got, err, c.Expect)
		}
	}
}

func TestExports(t *testing.T) {
	for _, c := range read[[]exportCase](t, "approved-exports.json") {
		p, err := proof.Verify(t.Context(), []byte(c.File))
		got := stageOf(err, "refused", "unapproved")
		if err == nil && !p.Valid {
			got = "not-valid"
		}
		if got != c.Expect {
			t.Errorf("%s: got %s, want %s", c.Name, got, c.Expect)
		} else if err == nil && !slices.Equal(p.Signers[1].ApprovedBy, c.ApprovedBy) {
			t.Errorf("%s: approved by %q, want %q", c.Name, p.Signers[1].ApprovedBy, c.ApprovedBy)
		}
		for value, want := range c.Values {
			if got := confirm(t, c.File, value); got != want {
				t.Errorf("%s: with %s, got %s, want %s", c.Name, value, got, want)
			}
		}
	}
}

// confirm says what comes of checking a value as b's fingerprint.
func confirm(t *testing.T, export, value string) string {
	t.Helper()
	p := testutil.Must(proof.Verify(t.Context(), []byte(export)))
	switch err := p.CheckFingerprint(testutil.Must(did.Parse(b.did())), value); {
	case errors.Is(err, proof.ErrUnconfirmed):
		return "refused"
	case err != nil:
		return err.Error()
	case !p.Valid || !p.Signers[1].Confirmed:
		return "accepted, but not valid and confirmed"
	case p.Signers[1].ByBareKey:
		return "byBareKey"
	}
	return "confirmed"
}
