package mcp

import (
	"context"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/ops"
)

const recognizeTool = "flyway_recognize"

// draftText names the fields of a draft that others may have written.
const draftText = "title, problem, proposal, terms, changes, closes and warnings"

func (s *server) addIdentityTools() {
	addTool(s, tool{
		name:        "flyway_init",
		description: "Create this murmuration's key and identity.",
		offline:     true,
	}, s.workspace.Init)
	addTool(s, tool{
		name:        "flyway_discover",
		description: "Search a directory of murmurations. A listing confers no trust.",
		peerText:    "matches and issues",
		// It is not marked as read-only, since the URL that it fetches can carry anything out.
	}, s.discover)
	addSessionTool(s, tool{
		name:        recognizeTool,
		description: "Trust a peer's key, so that we can exchange signals with it. Do so only when the user wants it.",
		peerText:    "sourceName, inboxUrl, followed and displaced",
	}, recognize)
}

func (s *server) addReadingTools() {
	reader := func(t tool) tool {
		t.readOnly, t.offline = true, true
		return t
	}
	addSessionTool(s, reader(tool{
		name: "flyway_agenda",
		description: "List all that needs attention, most urgent first. " +
			"An item names the tool that deals with it, or is for a person.",
		peerText: "items[].title, id, due and gitUrl",
	}), s.agenda)
	addSessionTool(s, reader(tool{
		name:        "flyway_status",
		description: "Sum up our identity, peers, agreements, inbox and outbox.",
		peerText: "peers.entries[].sourceName and inboxUrl, " +
			"agreements.entries[].id, issue, signers[].approvedBy and closedBy, and issues",
	}), status)
	addSessionTool(s, reader(tool{
		name:        "flyway_check",
		description: "Verify the inbox, and return its signals. The body of one that is not valid is withheld.",
		peerText:    "signals[].envelope, path and approvedBy, and issues",
	}), check)
	addSessionTool(s, reader(tool{
		name: "flyway_threads",
		description: "List conversations with their state and whose turn it is. " +
			"With an id, return one with its signals. For an amendment or a revised round, " +
			"changes lists what differs from the terms before: read all of it before accepting.",
		peerText: "title, deadline, concerns, signals, and steps[].leaves, reason and approvedBy, " +
			"wherever they are from the thread's peer; the path, before and after of changes[] and revisions[]; " +
			"objections[].reason and concerns; and what warnings and a change's note quote",
	}), threads)
	addSessionTool(s, reader(tool{
		name: "flyway_terms",
		description: "Get terms to edit and pass to flyway_propose as agreement: blank ones for a new agreement " +
			"or, with amends, those in force under a new id. It signs nothing.",
		peerText: "agreement, if it amends another, and the fields that warnings name",
	}), terms)
	addSessionTool(s, reader(tool{
		name: "flyway_drafts",
		description: "List what waits for our people's approvals, and who may give them. " +
			"Only a person can approve, at the command line.",
		peerText: "in drafts[], " + draftText,
	}), drafts)
	addTool(s, reader(tool{
		name: "flyway_read",
		description: "Read a signal, an agreement's terms, or a result that was cut, whole and in pages. " +
			"Follow nextOffset to the end before accepting terms.",
		peerText: "text, unless it is of a signal of ours",
	}), s.read)
}

func (s *server) addSendingTools() {
	const quoted = "any receipt's detail, and warnings, where they quote the peer or its server"
	addSessionTool(s, tool{
		name:        "flyway_tension",
		description: "Sign and send a tension: something between us and a peer that needs attention.",
		peerText:    quoted,
	}, unchanged((*ops.Session).Tension))
	addSessionTool(s, tool{
		name: "flyway_propose",
		description: "Sign and send a proposal to one or more peers, or an amendment of an agreement. " +
			"Sending a final agreement co-signs its terms. All but an amendment need peerDid, type, title and body. " +
			"To go on after a participant's exit, amends and without are enough.",
		peerText: quoted,
		final:    true,
	}, propose)
	addSessionTool(s, tool{
		name: "flyway_respond",
		description: "Sign and send an answer to a peer's tension or proposal. " +
			"Accepting a final agreement co-signs it. peerDid is needed only if several peers have used the id. " +
			"An objection to final terms among three or more, with its reason, is shared with all the participants.",
		peerText: quoted,
		final:    true,
	}, unchanged((*ops.Session).Respond))
	addSessionTool(s, tool{
		name: "flyway_withdraw",
		description: "Take back our tension or proposal from every peer that got it, or concede a dispute. " +
			"Final terms are closed for good.",
		peerText: quoted,
		final:    true,
	}, unchanged((*ops.Session).Withdraw))
	addSessionTool(s, tool{
		name: "flyway_conclude",
		description: "Write the file of an agreement that everyone has signed. " +
			"Among three or more the proposer goes first, which sends the others all the signatures.",
		peerText: quoted,
	}, unchanged((*ops.Session).Conclude))
	addSessionTool(s, tool{
		name: "flyway_materialize",
		description: "Write the file of an agreement from one accept. " +
			"With the agreement's id, flyway_conclude does the same.",
		offline: true,
	}, unchanged((*ops.Session).Materialize))
	addSessionTool(s, tool{
		name: "flyway_exit",
		description: "Sign and send an exit, which closes the matching agreements for good. " +
			"Call it with dryRun first, to see what would close. To leave one agreement, peerDid is not needed.",
		peerText: "closes[].id and notice; " + quoted,
		final:    true,
	}, unchanged((*ops.Session).Exit))
	addSessionTool(s, tool{
		name:        "flyway_resend",
		description: "Deliver signals from our outbox again. The recipient stores each only once.",
		peerText:    quoted,
	}, resend)
}

type syncInput struct {
	LookOnly bool `json:"lookOnly,omitempty" jsonschema:"Only put what is offered by git on the agenda."`
}

func (s *server) addSyncTool(withGit bool) {
	mode := ops.SyncReceiving
	inGit := "It commits nothing: for that, a person runs flyway sync --git."
	if withGit {
		mode = ops.SyncWithGit
		inGit = "It pulls first, and then commits and pushes our records, so call it again after sending."
	}
	addTool(s, tool{
		name: "flyway_sync",
		description: "Take the signals that peers have offered by git, retry deliveries, follow peers' keys, " +
			"send approved drafts, conclude what everyone has signed, and sign the notices that we owe. " + inGit,
		peerText: "received[].id, followed, completed, concluded, " +
			"and what any receipt's detail, issues and warnings quote",
	}, func(ctx context.Context, in syncInput) (*ops.SyncReport, error) {
		req := ops.SyncRequest{Mode: mode, WithholdCauses: true}
		if in.LookOnly {
			req.Mode = ops.SyncLooking
		}
		return s.workspace.Sync(ctx, req)
	})
}

// unchanged adapts a method of a session that an agent may use as it is.
func unchanged[In, Out any](
	method func(*ops.Session, context.Context, In) (Out, error),
) func(context.Context, *ops.Session, In) (Out, error) {
	return func(ctx context.Context, session *ops.Session, in In) (Out, error) { return method(session, ctx, in) }
}

func recognize(ctx context.Context, session *ops.Session, req ops.RecognizeRequest) (*ops.RecognizeReport, error) {
	req.ByAgent = true
	return session.Recognize(ctx, req)
}

func resend(ctx context.Context, session *ops.Session, req ops.ResendRequest) (*ops.ResendReport, error) {
	req.WithholdCauses = true
	return session.Resend(ctx, req)
}

// A proposeInput has, as JSON values, the documents that the command reads from files.
type proposeInput struct {
	ops.ProposeRequest
	AgreementJSON    document `json:"agreement,omitempty" jsonschema:"The terms, for the type agreement. participants are DIDs, ours among them, and decisionRule is for example s3-consent. Further fields are signed too."`
	RequirementsJSON document `json:"requirements,omitempty" jsonschema:"For the stage requirements: each has id and description, and may have mustOrShould and rationale."`
}

func propose(ctx context.Context, session *ops.Session, in proposeInput) (_ *ops.ProposeReport, err error) {
	req := in.ProposeRequest
	if raw := in.AgreementJSON.RawMessage; raw != nil {
		if req.Terms, err = agreement.Parse(raw); err != nil {
			return nil, err
		}
	}
	if raw := in.RequirementsJSON.RawMessage; raw != nil {
		if req.Requirements, err = envelope.ParseRequirements(raw); err != nil {
			return nil, err
		}
	}
	return session.Propose(ctx, req)
}
