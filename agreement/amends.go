package agreement

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/parties"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// This file has what makes terms an amendment: the field "amends".

// A Ref names one agreement by its id and its terms digest.
type Ref struct {
	ID     string `json:"id"`
	Digest string `json:"digest"`
}

// Amends returns the agreement that these terms replace. A field "amends" of any shape
// but {id, digest} or {id, digest, without} is an ordinary term.
func (t *Terms) Amends() (Ref, bool) {
	ref, _, ok := t.readAmends()
	return ref, ok
}

// Without returns the participants of the earlier agreement that an amendment goes on
// without. It takes effect only once each of them has left that agreement.
func (t *Terms) Without() []did.DID {
	_, without, _ := t.readAmends()
	return without
}

func (t *Terms) readAmends() (ref Ref, without []did.DID, ok bool) {
	o, _ := t.tree.Value("amends").(jsonv.Object)
	ref = Ref{o.Text("id"), o.Text("digest")}
	sum, err := base64.RawURLEncoding.DecodeString(ref.Digest)
	if err != nil || len(sum) != sha256.Size || !record.ValidID(ref.ID) {
		return Ref{}, nil, false
	}
	if len(o) == 2 {
		return ref, nil, true
	}
	list, _ := o.Value("without").([]any)
	if len(o) != 3 || len(list) == 0 || len(list) > limits.Participants {
		return Ref{}, nil, false
	}
	for _, item := range list {
		text, _ := item.(string)
		party, err := did.Parse(text)
		if err != nil {
			return Ref{}, nil, false
		}
		without = append(without, party)
	}
	return ref, without, true
}

// Amending returns the terms as an amendment of earlier ones. They need an id of their own.
// They may add participants, or go on without some, but not both.
//
// Nobody is dropped by a slip: each must be in without, or in the terms' own "amends".
func (t *Terms) Amending(earlier *Terms, without ...did.DID) (*Terms, error) {
	top := record.Read(t.tree, t.source)
	want := Ref{earlier.ID(), earlier.Digest()}
	if ref, _ := t.Amends(); ref != want && top.Key("amends").Value() != nil {
		top.Key("amends").Fail("is filled in when you amend %s: remove the field", want.ID)
	}
	if SameID(t.ID(), want.ID) {
		top.Key("id").Fail("is that of the agreement that it amends: an amendment needs a new id")
	}
	if fault := parties.Misfit(t, earlier, without...); fault != "" {
		top.Key("participants").Fail("%s", fault)
	}
	if err := top.Err(); err != nil {
		return nil, invalid(err)
	}
	return t.with(t.tree.With("amends", amendsField(earlier, parties.NotIn(t.participants, earlier.participants)))), nil
}

func amendsField(earlier *Terms, without []did.DID) jsonv.Object {
	return withList(jsonv.Texts("id", earlier.ID(), "digest", earlier.Digest()), "without", without, didText)
}

func didText(p did.DID) any { return p.String() }

// Amendment returns a copy of the terms from which to start an amendment of them. It has
// the given id, goes on without the given participants, and is dated when it is proposed.
// All else is as it was, so it may need editing before it can be proposed.
func (t *Terms) Amendment(id string, without ...did.DID) (*Terms, error) {
	if strangers := parties.NotIn(t.participants, without); len(strangers) > 0 {
		return nil, invalid(fmt.Errorf("%s is no participant of %s", strangers[0], t.ID()))
	}
	rest := parties.NotIn(without, t.participants)
	if len(rest) < 2 {
		return nil, invalid(fmt.Errorf("an agreement needs two participants, and %s would have fewer", t.ID()))
	}
	tree := t.tree.Without("createdAt").Without("originTensionId").Without("signatures")
	tree = tree.With("id", id).With("state", stateProposed).With("participants", jsonv.List(rest, didText))
	tree = tree.With("amends", amendsField(t, parties.NotIn(rest, t.participants)))
	return &Terms{tree: tree, participants: rest, digest: &lazyDigest{}}, nil
}
