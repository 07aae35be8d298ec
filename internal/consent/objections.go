package consent

import (
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/wire"
)

// This file keeps the objections that participants share with each other, so that those who
// have accepted know what holds up a round. A shared objection is only shown: it changes no
// state, and blocks nothing that its copy to the proposer does not.

// addObjection keeps each participant's latest objection to these terms. s may be nil.
func (a *Agreement) addObjection(s *gate.Signal) {
	if !s.Counts() || wire.ObjectsTo(s.Env) != a.Terms.Digest() || !a.Names(s.From) {
		return
	}
	if a.objections == nil {
		a.objections = map[did.DID]*gate.Signal{}
	}
	if old := a.objections[s.From]; old == nil || gate.ByDate(old, s) < 0 {
		a.objections[s.From] = s
	}
}

// AddSharedObjection takes an objection that a notice encloses. Only its own sender may share one.
func (a *Agreement) AddSharedObjection(notice, objection *gate.Signal) {
	if notice.From != objection.From {
		return
	}
	a.addObjection(objection)
	if notice.Ours() {
		a.share(notice.To, fact{objection: objection.ID})
	}
}

// Objections returns the shared objections of the participants who have not signed since.
func (a *Agreement) Objections() (all []*gate.Signal) {
	for _, p := range a.participants {
		if s := a.objections[p]; s != nil && !a.SignedBy(p) {
			all = append(all, s)
		}
	}
	return all
}

// Shareable reports whether an objection is meant for all the participants, and fits in a notice.
func Shareable(objection *gate.Signal) bool {
	return wire.ObjectsTo(objection.Env) != "" && len(objection.Env.InboxFile()) <= limits.Enclosed
}

// objectionNotices returns the notices of our own objection that we owe. Nobody else may
// pass it on, so it goes to every participant that we can reach.
func (a *Agreement) objectionNotices(reaches func(did.DID) (bool, error)) (owed []Notice, _ error) {
	ours := a.objections[a.book.us]
	if ours == nil || a.Signed() || a.Over() || !Shareable(ours) {
		return nil, nil
	}
	body := envelope.Notice{TermsDigest: a.Terms.Digest(), Signals: []string{string(ours.Env.InboxFile())}}
	for _, peer := range a.Others() {
		if peer == ours.To || a.shared[peer][fact{objection: ours.ID}] {
			continue
		}
		if ok, err := reaches(peer); err != nil {
			return nil, err
		} else if ok {
			owed = append(owed, Notice{peer, body})
		}
	}
	return owed, nil
}
