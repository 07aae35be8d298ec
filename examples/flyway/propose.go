package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
)

type proposeRequest struct {
	address
	Also            []string `json:"alsoPeerDids,omitempty" jsonschema:"Further peers to send the same proposal to, as one round."`
	Amends          string   `json:"amends,omitempty" jsonschema:"The id of the agreement that these terms replace. They need an id of their own."`
	Type            string   `json:"type" jsonschema:"What is proposed."`
	Title           string   `json:"title" jsonschema:"One line."`
	Body            string   `json:"body" jsonschema:"The proposal, as text or Markdown."`
	Stage           string   `json:"stage,omitempty" jsonschema:"By default final. Sending a final agreement co-signs it."`
	PreviousStageID string   `json:"previousStageId,omitempty" jsonschema:"The id of our earlier stage. Required for refinement."`
	TensionID       string   `json:"promoteTensionId,omitempty" jsonschema:"The id of the tension, ours or the peer's, that this grows from."`
	Deadline        string   `json:"deadline,omitempty" jsonschema:"An ISO date or time."`

	terms        *agreement.Terms
	requirements []envelope.Requirement
}

var (
	proposalTypes = []string{"directive", "project", "agreement"}
	stages        = []string{"driver", "requirements", "draft", "refinement", "final"}
)

func (a *app) proposeCommand() *cobra.Command {
	var req proposeRequest
	var bodyFile, termsFile, requirementsFile string
	cmd := a.senderToAll(&cobra.Command{
		Use:   "propose <peer>...",
		Args:  atLeastOne("the peer"),
		Short: "Ask peers for their consent to a directive, project or agreement",
		Long:  "Sign a proposal. Its stage is final unless you say otherwise, and sending a final\nagreement co-signs its terms. Several peers get the same proposal, as one round;\nif one cannot be reached, run the command again.",
		Example: `  flyway propose ../design --type directive --title "Cap reviews" --body "Sixty minutes." --stage draft
  flyway propose Design --type agreement --title "Review times" --body-file why.md --agreement-file terms.yaml
  flyway propose Design Legal --type agreement --amends charter --title "New charter" --body-file why.md --agreement-file charter-2.yaml`,
	}, &req.address, &req.Also, func(ctx context.Context, m *flyway.Murmuration) (_ report, err error) {
		if bodyFile != "" {
			req.Body, err = parseFile(a, bodyFile, bodyText)
		}
		if err == nil && termsFile != "" {
			req.terms, err = parseFile(a, termsFile, agreement.Parse)
		}
		if err == nil && requirementsFile != "" {
			req.requirements, err = parseFile(a, requirementsFile, envelope.ParseRequirements)
		}
		if err != nil {
			return nil, err
		}
		return a.propose(ctx, m, req)
	})
	f := cmd.Flags()
	f.StringVar(&req.Type, "type", "", "directive, project or agreement")
	f.StringVar(&req.Title, "title", "", "one line")
	f.StringVar(&req.Body, "body", "", "the proposal, as text or Markdown")
	f.StringVar(&bodyFile, "body-file", "", "read the body from this UTF-8 `FILE`")
	f.StringVar(&req.Stage, "stage", "", "driver, requirements, draft, refinement or final (default final)")
	f.StringVar(&req.PreviousStageID, "previous-stage-id", "", "the `ID` of your earlier stage")
	f.StringVar(&req.TensionID, "promote-tension-id", "", "the `ID` of the tension that this grows from")
	f.StringVar(&req.Deadline, "deadline", "", "an ISO date or time")
	f.StringVar(&termsFile, "agreement-file", "", "the terms, as a YAML or JSON `FILE`; for the type agreement")
	f.StringVar(&requirementsFile, "requirements-file", "", "a YAML or JSON `FILE`; for the stage requirements")
	f.StringVar(&req.Amends, "amends", "", "the `ID` of the agreement that these terms replace")
	required(cmd, "type", "title")
	cmd.MarkFlagsOneRequired("body", "body-file")
	cmd.MarkFlagsMutuallyExclusive("body", "body-file")
	choices(cmd, "type", proposalTypes...)
	choices(cmd, "stage", stages...)
	return cmd
}

// bodyText drops what an editor adds unasked, so that the same text is signed
// wherever the file was saved.
func bodyText(data []byte) (string, error) {
	if len(data) > envelope.MaxSize {
		return "", fmt.Errorf("the file is over the limit of %d bytes", envelope.MaxSize)
	}
	text := strings.TrimPrefix(string(data), "\ufeff")
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the file is empty")
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", errors.New("the file is not UTF-8 text: save it as UTF-8")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
}

func (a *app) propose(ctx context.Context, m *flyway.Murmuration, req proposeRequest) (report, error) {
	to, opts, err := a.recipients(ctx, m, append([]string{req.Peer}, req.Also...), req.Transport, req.IdempotencyKey)
	if err == nil && req.Amends != "" {
		req.terms, err = amending(ctx, m, req.terms, req.Amends)
	}
	if err != nil {
		return nil, err
	}
	var tension *flyway.Signal
	for i := 0; req.TensionID != "" && tension == nil; i++ {
		tension, err = earlier(ctx, m, to[i].DID, envelope.KindTension, req.TensionID, m.DID(), to[i].DID)
		if err != nil && (i == len(to)-1 || !errors.Is(err, inbox.ErrNotFound)) {
			return nil, err
		}
	}
	sent, err := m.PromoteToAll(ctx, to, tension, flyway.Proposal{
		Type: envelope.ProposalType(req.Type), Title: req.Title, Body: req.Body, Stage: envelope.Stage(req.Stage),
		PreviousStageID: req.PreviousStageID, Deadline: req.Deadline, Requirements: req.requirements, Agreement: req.terms,
	}, opts)
	if err != nil {
		return nil, err
	}
	signed, _ := sent.Signal.Body().(flyway.Proposal)
	r := a.sent(sent, fmt.Sprintf("Proposed %s to %s", signed.Type, to[0].DID), "  stage:    "+string(signed.Stage))
	if terms := envelope.FinalTerms(signed); terms != nil && terms.AmongMany() {
		r.next = "Once everyone has accepted, run: flyway conclude " + terms.ID()
	}
	return r, nil
}

func amending(ctx context.Context, m *flyway.Murmuration, terms *agreement.Terms, id string) (*agreement.Terms, error) {
	if terms == nil {
		return nil, usagef("an amendment needs the whole new terms, as an agreement")
	}
	earlier, err := m.Agreement(ctx, id)
	if err != nil {
		return nil, err
	}
	if earlier.Terms == nil {
		return nil, fmt.Errorf("%s cannot be amended, because its file does not verify: %s", id, earlier.Issue)
	}
	return terms.Amending(earlier.Terms)
}
