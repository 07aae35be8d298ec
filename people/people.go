// Package people says whose approval a murmuration needs before its key can bind it, and
// counts approvals. It does no I/O. Only a murmuration that names its people needs it.
//
// A [Rule] names people by their SSH keys, and says how many must approve. It is part of the
// key history, so each key has one rule for life. A person approves by signing a [Statement]
// with OpenSSH's SSHSIG, as an [Approver] does. [Rule.Count] is the only judge of approvals:
//
//  1. The signature is over exactly this statement, in the namespace "flyway".
//  2. Its key is one that the rule gives to a person.
//  3. A person counts once, whichever of their keys signed.
//
// docs/people.md has the steps for a murmuration, and docs/protocol.md the formats.
package people

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// An Act is the kind of thing that people approve.
type Act string

// The acts. Each comment says what the statement's digest is of.
const (
	CoSign  Act = "cosign"  // final terms, which we propose or accept
	Propose Act = "propose" // the copies of a final directive or project
	Accept  Act = "accept"  // a peer's final directive or project
	Entry   Act = "entry"   // an entry of the key history, without its signatures
	End     Act = "end"     // what an exit or a withdrawal leaves and closes; only its sender checks it
)

// A Statement is what a person signs in order to approve.
type Statement struct {
	Act Act `json:"act"`
	// KeyID names the murmuration's key that may act. It starts with the murmuration's DID,
	// so an approval serves no other murmuration, and no later key.
	KeyID  string `json:"verificationKeyId"`
	Digest string `json:"digest"`
}

// Bytes returns the four lines that are signed.
func (s Statement) Bytes() []byte {
	return []byte("flyway-approval-v1\n" + string(s.Act) + "\n" + s.KeyID + "\n" + s.Digest + "\n")
}

// An Approval claims to be one person's signature over a statement. Only [Rule.Count] says
// whether it is.
type Approval struct {
	Statement
	// Signature is an SSHSIG signature, as ssh-keygen writes it to a file.
	Signature string `json:"signature"`
}

// An Approver signs for one person. [Key] is one, and flyway.SSHKeygen returns another.
type Approver interface {
	// Approve returns an SSHSIG signature over the message in the [Namespace], in the form that
	// "ssh-keygen -Y sign" writes. It may wait for the person.
	Approve(ctx context.Context, message []byte) (signature []byte, err error)
}

// A Tally is the approvals of one statement that count under one rule.
type Tally struct {
	Required int
	// Names has who has approved, in the rule's order, and Approvals has one approval of each.
	Names     []string
	Approvals []Approval
}

// Enough reports whether as many people have approved as the rule requires.
func (t Tally) Enough() bool { return len(t.Names) >= t.Required }

// Count finds who has approved a statement. It passes over each approval that does not count.
// Without a rule, none is required.
func (r *Rule) Count(s Statement, offered []Approval) Tally {
	t := Tally{Required: r.Required()}
	if t.Required == 0 {
		return t
	}
	found := make([]Approval, len(r.people)) // by the person's place in the rule
	tries := 0
	for _, a := range offered {
		if a.Statement != s {
			continue
		}
		sig, holder, err := r.holderOf(a.Signature)
		if err != nil || found[holder.person].Signature != "" { // Rules 2 and 3.
			continue
		}
		tries++
		if tries > limits.ApprovalTries {
			break
		}
		if sig.verify(holder.key, s.Bytes()) == nil { // Rule 1.
			found[holder.person] = Approval{s, sig.armored()}
		}
	}
	for i, a := range found {
		if a.Signature != "" {
			t.Names = append(t.Names, r.people[i].Name)
			t.Approvals = append(t.Approvals, a)
		}
	}
	return t
}

// ErrStranger means that a signature is by a key that the rule gives to nobody.
var ErrStranger = errors.New("the rule gives this key to nobody")

// Verify returns the name of the person who gave an approval, or why it does not count.
func (r *Rule) Verify(a Approval) (name string, _ error) {
	sig, holder, err := r.holderOf(a.Signature)
	if err == nil {
		err = sig.verify(holder.key, a.Bytes())
	}
	if err != nil {
		return "", err
	}
	return r.people[holder.person].Name, nil
}

// holderOf parses a signature, and finds whose key it claims to be by. It verifies nothing.
func (r *Rule) holderOf(armored string) (signature, holder, error) {
	sig, err := parseSignature(armored)
	if err != nil {
		return sig, holder{}, err
	}
	if r != nil {
		if h, known := r.holders[string(sig.PublicKey)]; known {
			return sig, h, nil
		}
	}
	return sig, holder{}, fmt.Errorf("%w: %s", ErrStranger, fingerprint(sig.PublicKey))
}
