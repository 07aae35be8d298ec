package envelope

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/custom"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// ProposalType is what a proposal asks for.
type ProposalType string

// The types of proposal.
const (
	TypeDirective ProposalType = "directive" // one thing to be done
	TypeProject   ProposalType = "project"   // joint work
	TypeAgreement ProposalType = "agreement" // terms to co-sign
)

// Stage is how far a proposal has been worked out.
type Stage string

// The stages, in order.
const (
	StageDriver       Stage = "driver"
	StageRequirements Stage = "requirements"
	StageDraft        Stage = "draft"
	StageRefinement   Stage = "refinement"
	StageFinal        Stage = "final"
)

// Next returns the stages that may follow s. Nothing follows [StageFinal].
func (s Stage) Next() []Stage {
	switch s {
	case StageDriver:
		return []Stage{StageDriver, StageRequirements, StageDraft, StageFinal}
	case StageRequirements:
		return []Stage{StageRequirements, StageDraft, StageRefinement, StageFinal}
	case StageDraft:
		return []Stage{StageDraft, StageRefinement, StageFinal}
	case StageRefinement:
		return []Stage{StageRefinement, StageFinal}
	default:
		return nil
	}
}

// A Proposal asks for a peer's consent.
type Proposal struct {
	Type  ProposalType
	Title string
	Body  string
	// Stage is StageFinal if empty.
	Stage Stage
	// PreviousStageID names an earlier proposal of the sender's to the same peer.
	// StageRefinement requires it.
	PreviousStageID string
	// Deadline is an ISO date or time, or empty. A peer's may be any text.
	Deadline string
	// Requirements are given exactly at StageRequirements.
	Requirements []Requirement
	// Agreement is given exactly for TypeAgreement. At StageFinal, sending the
	// proposal co-signs it.
	Agreement *agreement.Terms
	// Round is shared by the copies of a proposal that went to several peers. It is
	// filled in when they are sent; set it only to add copies to such a round.
	Round string
	// Custom has your application's own fields, if any. They are not part of any terms, which
	// have their own.
	Custom custom.Fields
}

// A Requirement is something that any solution has to do.
type Requirement struct {
	ID           string
	Description  string
	MustOrShould string // "must", "should" or empty
	Rationale    string // optional

	unknown jsonv.Object // further fields of a file, so that none is dropped
}

// Kind returns [KindProposal].
func (Proposal) Kind() Kind { return KindProposal }

// FinalTerms returns the terms that accepting this body would co-sign, or nil
// if it is not the final proposal of an agreement.
func FinalTerms(body Body) *agreement.Terms {
	if p, ok := body.(Proposal); ok && p.stage() == StageFinal {
		return p.Agreement
	}
	return nil
}

func (p Proposal) stage() Stage { return cmp.Or(p.Stage, StageFinal) }

func (p Proposal) tree() (jsonv.Object, error) {
	tree := jsonv.Texts("type", string(p.Type), "title", p.Title, "body", p.Body, "stage", string(p.stage()),
		"previousStageId", p.PreviousStageID, "deadline", p.Deadline, "roundId", p.Round)
	if len(p.Requirements) > 0 {
		tree = tree.With("requirements", jsonv.List(p.Requirements, func(r Requirement) any {
			known := jsonv.Texts("id", r.ID, "description", r.Description,
				"mustOrShould", r.MustOrShould, "rationale", r.Rationale)
			return append(known, r.unknown...)
		}))
	}
	tree = carried.WithCustom(tree, p.Custom)
	if p.Agreement == nil {
		return tree, nil
	}
	termsJSON, err := p.Agreement.MarshalJSON()
	if err != nil {
		return nil, err
	}
	terms, err := codec.ParseJSON(termsJSON, limits.Record)
	if err != nil {
		return nil, fmt.Errorf("%w: agreement: %w", ErrTooLarge, err)
	}
	return tree.With("agreement", terms), nil
}

func (r bodyReader) proposal() Proposal {
	b := Proposal{
		Type:            record.OneOf(r.Key("type"), TypeDirective, TypeProject, TypeAgreement),
		Title:           r.text(r.Key("title")),
		Body:            r.text(r.Key("body")),
		Stage:           StageFinal,
		PreviousStageID: r.optional(r.Key("previousStageId")),
		Deadline:        r.optional(r.Key("deadline")),
		Custom:          r.custom(),
	}
	// Older software ignores roundId, so a bad one from a peer is ignored here too.
	if round := r.Object().Text("roundId"); record.ValidID(round) {
		b.Round = round
	} else if r.ours && round != "" {
		r.Key("roundId").ID()
	}
	if stage := r.Key("stage"); stage.Present() {
		b.Stage = record.OneOf(stage, StageDriver, StageRequirements, StageDraft, StageRefinement, StageFinal)
	}
	if b.Stage == StageRefinement && record.Blank(b.PreviousStageID) {
		r.Key("previousStageId").Fail("is required at the stage refinement")
	}
	if r.ours && b.Deadline != "" {
		r.Key("deadline").Date()
	}
	list := r.Key("requirements")
	if b.Stage == StageRequirements {
		b.Requirements = r.requirements(list)
	} else if list.Present() {
		list.Fail("are only for the stage requirements")
	}
	terms := r.Key("agreement")
	if b.Type == TypeAgreement {
		b.Agreement = r.terms(terms)
	} else if terms.Present() {
		terms.Fail("is only for the type agreement")
	}
	return b
}

// terms reads a proposal's agreement, in which its sender and its recipient must both
// take part.
func (r bodyReader) terms(f *record.Field) *agreement.Terms {
	terms, err := agreement.Received(jsonv.Marshal(f.Object()))
	if err == nil {
		err = terms.Require(r.header.From, r.header.To)
	}
	if err != nil {
		f.Fail("is refused: %v", err)
	}
	return terms
}

func (r bodyReader) requirements(list *record.Field) []Requirement {
	var all []Requirement
	seen := map[string]bool{}
	for _, item := range list.SomeItems() {
		optional := func(key string) string {
			if f := item.Key(key); f.Value() != nil {
				return r.optional(f.Spelled())
			}
			return ""
		}
		req := Requirement{
			ID:           r.text(item.Key("id").Spelled()),
			Description:  r.text(item.Key("description").Spelled()),
			MustOrShould: optional("mustOrShould"),
			Rationale:    optional("rationale"),
		}
		if !record.Blank(req.MustOrShould) {
			record.OneOf(item.Key("mustOrShould"), "must", "should")
		}
		if r.ours && seen[req.ID] {
			item.Key("id").Fail("repeats %s", record.Quote(req.ID))
		}
		seen[req.ID] = true
		for _, m := range item.Object() {
			if !slices.Contains([]string{"id", "description", "mustOrShould", "rationale"}, m.Key) {
				if r.ours {
					item.Key(m.Key).Signable()
				}
				req.unknown = append(req.unknown, m)
			}
		}
		all = append(all, req)
	}
	return all
}

// ParseRequirements reads a YAML or JSON file that a person typed: a list of
// requirements, or a map that has only such a list, under "requirements". A
// mistake wraps [ErrInvalidBody] and names its field and line.
func ParseRequirements(data []byte) ([]Requirement, error) {
	document, source, err := codec.ParseTyped(data, limits.Record)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidBody, err)
	}
	list := record.Read(document, source)
	if wrapper, ok := document.(jsonv.Object); ok && len(wrapper) == 1 {
		list = list.Key("requirements")
	}
	all := bodyReader{Field: list, ours: true}.requirements(list)
	if err := list.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidBody, err)
	}
	return all, nil
}
