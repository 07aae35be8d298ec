// Package rules says what may be signed next, and how it must be dated.
//
// Each rule gets plain data, mostly a [thread.Graph] of the records that bear on the
// question, and returns a draft, a plan, or an error that tells a person what to do. No
// rule reads a store, a clock or a key. Package actions fetches the data and signs.
package rules

import (
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/thread"
)

// notAllowed returns an error that matches [inbox.ErrNotAllowed].
func notAllowed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", inbox.ErrNotAllowed, fmt.Sprintf(format, args...))
}

// CheckRecipients refuses a step to nobody, to too many peers, or to one peer twice.
func CheckRecipients(to []did.DID) error {
	if len(to) == 0 || len(to) >= limits.Participants {
		return notAllowed("one step goes to 1 to %d peers, not %d", limits.Participants-1, len(to))
	}
	for i, peer := range to {
		if slices.Contains(to[:i], peer) {
			return notAllowed("%s is named twice", peer)
		}
	}
	return nil
}

// CheckTheirs refuses to answer a signal of our own.
func CheckTheirs(s *gate.Signal) error {
	if s.Ours() {
		return notAllowed("%s is our own signal, and only a peer's can be answered", s.ID)
	}
	return nil
}

// Meant returns the agreement that a person means by an id. If no final terms have the
// id, the error matches [inbox.ErrNotFound].
func Meant(g *thread.Graph, id string) (*consent.Agreement, error) {
	if a := g.Meant(id); a != nil {
		return a, nil
	}
	return nil, noAgreement{id}
}

// noAgreement matches [inbox.ErrNotFound], whose own words speak of a signal.
type noAgreement struct{ id string }

func (e noAgreement) Error() string {
	return "no agreement or final proposal on file has the id " + record.Quote(e.id)
}

func (noAgreement) Unwrap() error { return inbox.ErrNotFound }

// errOver says why something cannot be done to terms that are over. done is a past participle.
func errOver(a *consent.Agreement, done string) error {
	if a.SupersededBy != nil {
		return notAllowed("%s cannot be %s: it is superseded by %s", a.Terms.ID(), done, a.SupersededBy.Terms.ID())
	}
	return notAllowed("%s cannot be %s: %s", a.Terms.ID(), done, describeEnding(a.ClosedBy))
}

// errSuperseded sends a person on to the last amendment in the line, unless that has ended too.
func errSuperseded(a *consent.Agreement, verb string) error {
	id, next := a.Terms.ID(), a.SupersededBy
	for next.SupersededBy != nil {
		next = next.SupersededBy
	}
	if next.State == inbox.AgreementClosed {
		return notAllowed("%s is superseded by %s, which is closed, so neither is in force", id, next.Terms.ID())
	}
	return notAllowed("%s is superseded by %s; %s that instead", id, next.Terms.ID(), verb)
}

// describeEnding says what an ending did, with its sender's reason.
func describeEnding(e *gate.Signal) string {
	verb := "closed"
	if e.Env.Withdraws() != "" {
		verb = "withdrawn"
	}
	text := fmt.Sprintf("it was %s by the exit %s from %s", verb, e.ID, e.From)
	if e.Reason() != "" {
		text += ", which says " + record.Quote(e.Reason())
	}
	return text
}
