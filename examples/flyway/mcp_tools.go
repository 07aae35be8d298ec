package main

import (
	"context"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
)

func (s *toolServer) addTools() {
	addTool(s, tool{name: "flyway_init", description: "Create this murmuration's key and identity.", offline: true}, s.init)
	addTool(s, tool{
		name: "flyway_discover", description: "Search a directory of murmurations. A listing confers no trust.", readOnly: true,
		peerText: "matches and issues",
	}, s.discoverPage)
	addOpened(s, tool{
		name: "flyway_recognize", description: "Trust a peer's key, so that we can exchange signals with it. Do so only when the user wants it.",
		peerText: "sourceName, inboxUrl, followed and displaced",
	}, func(ctx context.Context, m *flyway.Murmuration, in recognizeRequest) (report, error) {
		in.keepWithdrawn = true
		return s.recognize(ctx, m, in)
	})
	s.addReaders()
	s.addSenders()
}

func (s *toolServer) addReaders() {
	reader := func(name, description, peerText string) tool {
		return tool{name: name, description: description, peerText: peerText, readOnly: true, offline: true}
	}
	addOpened(s, reader("flyway_agenda", "List all that needs attention, most urgent first. An item names the tool that deals with it, or is for a person.",
		"items[].title, id and due"), s.agendaPage)
	addOpened(s, reader("flyway_status", "Sum up our identity, peers, agreements, inbox and outbox.",
		"peers.entries[].sourceName and inboxUrl, agreements.entries[].id, issue and closedBy, and issues"), s.statusPage)
	addOpened(s, reader("flyway_check", "Verify the inbox, and return its signals. The body of one that is not valid is withheld.",
		"signals[].envelope, signals[].path and issues"), s.checkPage)
	addOpened(s, reader("flyway_threads", "List conversations with their state and whose turn it is. With an id, return one with its signals.",
		"title, deadline, concerns, signals, and steps[].leaves and reason, wherever they are from the thread's peer"), s.threadsPage)
	addTool(s, reader("flyway_read", "Read a signal, an agreement's terms, or a result that was cut, whole and in pages. Follow nextOffset to the end before accepting terms.",
		"text, unless it is of a signal of ours"), s.read)
}

func (s *toolServer) addSenders() {
	sender := func(name, description string, final bool) tool {
		return tool{name: name, description: description, final: final, peerText: "any receipt's detail, and warnings, where they quote the peer or its server"}
	}
	addOpened(s, sender("flyway_tension", "Sign and send a tension: something between us and a peer that needs attention.", false), s.tension)
	addOpened(s, sender("flyway_propose", "Sign and send a proposal to one or more peers, or an amendment of an agreement. Sending a final agreement co-signs its terms.", true), s.proposeInline)
	addOpened(s, sender("flyway_respond", "Sign and send an answer to a peer's tension or proposal. Accepting a final agreement co-signs it.", true), s.respond)
	addOpened(s, sender("flyway_withdraw", "Take back our tension or proposal from every peer that got it, or concede a dispute. Final terms are closed for good.", true), s.withdraw)
	addOpened(s, sender("flyway_conclude", "Write the file of an agreement that everyone has signed. Among three or more the proposer goes first, which sends the others all the signatures.", false), s.conclude)
	addOpened(s, tool{name: "flyway_materialize", description: "Write the file of an agreement from one accept. With the agreement's id, flyway_conclude does the same.", offline: true}, s.materialize)
	addOpened(s, sender("flyway_exit", "Sign and send an exit, which closes the matching agreements for good. To leave one agreement, peerDid is not needed.", true), s.exit)
	addOpened(s, sender("flyway_resend", "Deliver signals from our outbox again. The recipient never gets one twice.", false), s.resendWithheld)
}

type proposeInput struct {
	proposeRequest
	Agreement    document `json:"agreement,omitempty" jsonschema:"The terms, for the type agreement. participants are DIDs, ours among them, and decisionRule is for example s3-consent. Further fields are signed too."`
	Requirements document `json:"requirements,omitempty" jsonschema:"For the stage requirements: each has id and description, and may have mustOrShould and rationale."`
}

func (a *app) proposeInline(ctx context.Context, m *flyway.Murmuration, in proposeInput) (_ report, err error) {
	if in.Agreement.RawMessage != nil {
		in.terms, err = agreement.Parse(in.Agreement.RawMessage)
	}
	if err == nil && in.Requirements.RawMessage != nil {
		in.requirements, err = envelope.ParseRequirements(in.Requirements.RawMessage)
	}
	if err != nil {
		return nil, err
	}
	return a.propose(ctx, m, in.proposeRequest)
}

// resendWithheld is resend without the gate's detail, which may quote a file that failed.
func (a *app) resendWithheld(ctx context.Context, m *flyway.Murmuration, in resendRequest) (report, error) {
	r, err := a.resend(ctx, m, in)
	if resent, ok := r.(*resendReport); ok {
		for i, issue := range resent.Issues {
			resent.Issues[i], _, _ = strings.Cut(issue, ": ")
		}
	}
	return r, err
}
