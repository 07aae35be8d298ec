package mcp

import (
	"context"
	"encoding/json"
	"fmt"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/ops"
)

// A termsResult has terms as the JSON value that flyway_propose takes.
type termsResult struct {
	Agreement json.RawMessage `json:"agreement"`
	// Guide is the commented template, which explains each field of new terms.
	Guide    string   `json:"guide,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

func terms(ctx context.Context, session *ops.Session, req ops.TermsRequest) (*termsResult, error) {
	r, err := session.Terms(ctx, req)
	if err != nil {
		return nil, err
	}
	if r.Amendment == nil {
		return &termsResult{Agreement: blankTerms(r.Participants), Guide: r.Text}, nil
	}
	amendment, err := r.Amendment.MarshalJSON()
	return &termsResult{Agreement: amendment, Warnings: r.Warnings}, err
}

// blankTerms has each required field. The library refuses the terms while any is left empty.
func blankTerms(participants []flyway.DID) json.RawMessage {
	var ids []string
	var expectations []member
	for _, p := range participants {
		ids = append(ids, p.String())
		duty := fmt.Appendf(nil, `{"participant":%s,"description":""}`, encode(p.String()))
		expectations = append(expectations, member{value: duty})
	}
	const format = `{"id":"","participants":%s,"driver":{"conditions":"","effect":""},"purpose":"",` +
		`"expectations":%s,"decisionRule":"","review":{"cadence":""},"exit":{"notice":""}}`
	return fmt.Appendf(nil, format, encode(ids), join('[', expectations))
}
