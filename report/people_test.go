package report_test

import (
	"errors"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
)

func TestADraftIsOnTheAgendaAndItsApproversAreNamedAsText(t *testing.T) {
	w := newWorld(t)
	ana, ben := testutil.NewPerson("ana"), testutil.NewPerson("<b>ben")
	// draftOf returns the id of the draft that a call has made.
	draftOf := func(err error) string {
		drafted, ok := errors.AsType[*flyway.DraftError](err)
		if !ok {
			t.Fatalf("there is no draft: %v", err)
		}
		return drafted.Draft.ID
	}
	rotation := &flyway.RotateOptions{
		Next: testutil.Signer("next"), People: testutil.RuleOf(2, ana, ben, testutil.NewPerson("cy")),
	}
	_, err := w.us.Rotate(t.Context(), rotation)
	says(t, part(w.page(), "agenda"), "Decide whether to approve", "0 of 2 have approved: Require 2 of 3 people")
	testutil.Must(w.us.Approve(t.Context(), draftOf(err), ana))
	testutil.Must(w.us.Approve(t.Context(), draftOf(err), ben))
	says(t, part(w.page(), "agenda"), "Send what we have approved")
	testutil.Must(w.us.Rotate(t.Context(), rotation))
	w.us = testutil.Must(flyway.Open(t.Context(), flyway.Options{
		Store: w.records, Signer: rotation.Next, Transport: transport.None(),
	}))

	farm := w.peer("farm", "Hill Farm")
	_, err = w.us.Propose(t.Context(), farm.DID(), offer(w.terms("van", "Share a van", nil, farm)), nil)
	testutil.Must(w.us.Approve(t.Context(), draftOf(err), ana))
	says(t, part(w.page(), "agenda"), "Decide whether to approve", "1 of 2 have approved", "Share a van", "Hill Farm")
	sent := testutil.Must(w.us.Approve(t.Context(), draftOf(err), ben)).Completed.Sent
	w.answer(farm, w.carry(sent, nil), envelope.Accept, "")

	page := w.page()
	says(t, page, "Signatures", "approved by <b>ben, ana", "Conversations", "Approved by <b>ben, ana")
	omits(t, page, "<b>ben", "Decide whether to approve", "flyway approve")
}
