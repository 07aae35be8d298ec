package ops

import (
	"cmp"
	"context"
	"errors"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// A ProposeRequest is the input of [Session.Propose].
type ProposeRequest struct {
	Address
	Also            []string `json:"alsoPeerDids,omitempty" jsonschema:"Further peers to send the same proposal to, as one round."`
	Amends          string   `json:"amends,omitempty" jsonschema:"The id of the agreement that these terms replace. They need an id of their own. An amendment needs no peerDid, type, title or body."`
	Without         []string `json:"without,omitempty" jsonschema:"With amends: participants that have left or will leave. Unless agreement is given, the rest are asked to sign the same terms without them."`
	Type            string   `json:"type,omitempty" jsonschema:"What is proposed."`
	Title           string   `json:"title,omitempty" jsonschema:"One line."`
	Body            string   `json:"body,omitempty" jsonschema:"The proposal, as text or Markdown."`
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
	// AgreementID is the id in its terms, if it has any.
	AgreementID string `json:"agreementId,omitempty"`
	// Without has the parties that those terms go on without.
	Without []flyway.DID `json:"without,omitempty"`
}

// Propose sends one proposal to one or more peers. An amendment that names no peer, or that
// goes on without a party, goes to all its other participants.
func (s *Session) Propose(ctx context.Context, req ProposeRequest) (*ProposeReport, error) {
	if err := s.complete(ctx, &req); err != nil {
		return nil, err
	}
	to, opts, err := s.recipients(ctx, namedPeers(req.Peer, req.Also), req.Transport, req.IdempotencyKey)
	if err != nil {
		return nil, err
	}
	if err := s.checkAllOnRecord(ctx, to); err != nil {
		return nil, err
	}
	r := &ProposeReport{}
	var mentions []string
	if req.Terms != nil {
		r.AgreementID, r.Without = req.Terms.ID(), req.Terms.Without()
		if mentions, err = s.mentionsOfLeavers(ctx, req.Terms); err != nil {
			return nil, err
		}
	}
	if len(to) == 0 || len(r.Without) > 0 {
		if to, err = s.otherParticipants(req.Terms, to, req.Transport); err != nil {
			return nil, err
		}
	}
	sent, err := s.sendProposal(ctx, req, to, opts)
	if err != nil {
		return nil, err
	}
	r.SendReport = s.w.sendReport(sent)
	r.Warnings = append(r.Warnings, mentions...)
	return r, nil
}

// complete reads a request's files, and fills in what an amendment may leave out. It refuses
// any other proposal that lacks a part.
func (s *Session) complete(ctx context.Context, req *ProposeRequest) (err error) {
	if err := req.readFiles(s.w); err != nil {
		return err
	}
	if req.Terms, err = s.termsToPropose(ctx, *req); err != nil {
		return err
	}
	earlier := amendedBy(req.Terms)
	if earlier == "" {
		return req.checkWhole()
	}
	title, body := "Amendment of "+earlier, "These terms replace "+earlier+"."
	if without := req.Terms.Without(); len(without) > 0 {
		title = "Going on with " + earlier + " after an exit"
		body += " They go on without " + ListDIDs(without) + "."
	}
	req.Type, req.Title, req.Body = cmp.Or(req.Type, "agreement"), cmp.Or(req.Title, title), cmp.Or(req.Body, body)
	return s.refuseUnedited(ctx, req.Terms)
}

func (req *ProposeRequest) checkWhole() error {
	var missing []string
	for _, part := range [][2]string{{"peer", req.Peer}, {"type", req.Type}, {"title", req.Title}, {"body", req.Body}} {
		if part[1] == "" {
			missing = append(missing, part[0])
		}
	}
	if len(missing) > 0 {
		return Usagef("required, except for an amendment, but not given: %s", strings.Join(missing, ", "))
	}
	return nil
}

func (s *Session) sendProposal(
	ctx context.Context, req ProposeRequest, to []flyway.Recipient, opts *flyway.SendOptions,
) (_ *flyway.Sent, err error) {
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
	return s.m.PromoteToAll(ctx, to, tension, proposal, opts)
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
