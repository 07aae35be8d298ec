package ops

import (
	"context"
	"errors"
	"fmt"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// A ProposeRequest is the input of [Session.Propose].
type ProposeRequest struct {
	Address
	Also            []string `json:"alsoPeerDids,omitempty" jsonschema:"Further peers to send the same proposal to, as one round."`
	Amends          string   `json:"amends,omitempty" jsonschema:"The id of the agreement that these terms replace. They need an id of their own."`
	Type            string   `json:"type" jsonschema:"What is proposed."`
	Title           string   `json:"title" jsonschema:"One line."`
	Body            string   `json:"body" jsonschema:"The proposal, as text or Markdown."`
	Stage           string   `json:"stage,omitempty" jsonschema:"By default final. Sending a final agreement co-signs it."`
	PreviousStageID string   `json:"previousStageId,omitempty" jsonschema:"The id of our earlier stage. Required for refinement."`
	TensionID       string   `json:"promoteTensionId,omitempty" jsonschema:"The id of the tension, ours or the peer's, that this grows from."`
	Deadline        string   `json:"deadline,omitempty" jsonschema:"An ISO date or time."`

	Terms        *agreement.Terms       `json:"-"`
	Requirements []envelope.Requirement `json:"-"`

	// These name files from which to read Body, Terms and Requirements.
	BodyFile         string `json:"-"`
	TermsFile        string `json:"-"`
	RequirementsFile string `json:"-"`
}

// The values of [ProposeRequest].Type and Stage.
var (
	ProposalTypes = []string{"directive", "project", "agreement"}
	Stages        = []string{"driver", "requirements", "draft", "refinement", "final"}
)

// A ProposeReport tells of a proposal that was sent.
type ProposeReport struct {
	*SendReport
	// To is the first peer that the request names.
	To flyway.DID `json:"-"`
}

// Propose sends one proposal to one or more peers.
func (s *Session) Propose(ctx context.Context, req ProposeRequest) (*ProposeReport, error) {
	if err := req.readFiles(s.w); err != nil {
		return nil, err
	}
	to, opts, err := s.recipients(ctx, append([]string{req.Peer}, req.Also...), req.Transport, req.IdempotencyKey)
	if err != nil {
		return nil, err
	}
	if err := s.checkAllOnRecord(ctx, to); err != nil {
		return nil, err
	}
	if req.Amends != "" {
		if req.Terms, err = s.amending(ctx, req.Terms, req.Amends); err != nil {
			return nil, err
		}
	}
	var tension *flyway.Signal
	if req.TensionID != "" {
		if tension, err = s.tensionWith(ctx, to, req.TensionID); err != nil {
			return nil, err
		}
	}
	proposal := flyway.Proposal{
		Type:            envelope.ProposalType(req.Type),
		Title:           req.Title,
		Body:            req.Body,
		Stage:           envelope.Stage(req.Stage),
		PreviousStageID: req.PreviousStageID,
		Deadline:        req.Deadline,
		Requirements:    req.Requirements,
		Agreement:       req.Terms,
	}
	sent, err := s.m.PromoteToAll(ctx, to, tension, proposal, opts)
	if err != nil {
		return nil, err
	}
	return &ProposeReport{s.w.sendReport(sent), to[0].DID}, nil
}

// readFiles fills in the parts of the request that it gives as files.
func (req *ProposeRequest) readFiles(w *Workspace) (err error) {
	if req.BodyFile != "" {
		if req.Body, err = parseFile(w, req.BodyFile, PlainText); err != nil {
			return err
		}
	}
	if req.TermsFile != "" {
		if req.Terms, err = parseFile(w, req.TermsFile, agreement.Parse); err != nil {
			return err
		}
	}
	if req.RequirementsFile != "" {
		req.Requirements, err = parseFile(w, req.RequirementsFile, envelope.ParseRequirements)
	}
	return err
}

// amending returns the terms as an amendment of the agreement with this id.
func (s *Session) amending(ctx context.Context, terms *agreement.Terms, id string) (*agreement.Terms, error) {
	if terms == nil {
		return nil, Usagef("an amendment needs the whole new terms, as an agreement")
	}
	earlier, err := s.m.Agreement(ctx, id)
	if err != nil {
		return nil, err
	}
	if earlier.Terms == nil {
		return nil, fmt.Errorf("%s cannot be amended, because its file does not verify: %s", id, earlier.Issue)
	}
	return terms.Amending(earlier.Terms)
}

// tensionWith finds the tension with this id between us and any of the peers. For
// each peer in turn, it looks first among ours and then among that peer's.
func (s *Session) tensionWith(ctx context.Context, to []flyway.Recipient, id string) (t *flyway.Signal, err error) {
	for _, peer := range to {
		t, err = s.earlierSignal(ctx, envelope.KindTension, s.m.DID(), peer.DID, id)
		if errors.Is(err, inbox.ErrNotFound) {
			t, err = s.earlierSignal(ctx, envelope.KindTension, peer.DID, s.m.DID(), id)
		}
		if !errors.Is(err, inbox.ErrNotFound) {
			break
		}
	}
	return t, err
}
