// Command dialogue plays a conversation in temporary folders. Two murmurations go
// from a tension, through an objection, to a co-signed agreement, then amend it to
// take in a third. Last, a tampered signal is refused.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/transport"
)

var ctx = context.Background()

// A side is one murmuration, and the folder that stands for its repository.
type side struct {
	*flyway.Murmuration
	name, dir string
}

func main() {
	top := must(os.MkdirTemp("", "flyway-dialogue-"))
	defer func() { check(os.RemoveAll(top)) }()

	fmt.Println("1. Three murmurations create identities and recognize each other.")
	ops, design, legal := create(top, "Ops", "ops"), create(top, "Design", "design"), create(top, "Legal", "legal")
	defer func() { check(errors.Join(ops.Close(), design.Close(), legal.Close())) }()
	all := []side{ops, design, legal}
	for i, s := range all {
		for _, peer := range slices.Concat(all[:i], all[i+1:]) {
			must(s.Recognize(ctx, must(peer.Identity(ctx)), nil))
		}
	}
	toOps, toDesign := flyway.ViaDir(ops.dir), flyway.ViaDir(design.dir)

	fmt.Println("\n2. Ops raises a tension, and Design acknowledges it.")
	tension := ops.sent(ops.Tension(ctx, design.DID(), flyway.Tension{
		Conditions: "Our joint reviews run 90 minutes over.",
		Effect:     "The retrospective gets skipped.",
	}, toDesign))
	design.sent(design.Respond(ctx, design.next(), flyway.Response{Decision: flyway.Acknowledge}, toOps))

	fmt.Println("\n3. Ops drafts an agreement, and Design objects.")
	draft := proposal("review-times", envelope.StageDraft, 30, ops, design)
	first := ops.sent(ops.Promote(ctx, tension, draft, toDesign))
	objection := flyway.Response{Decision: flyway.Object, Reason: "A demo alone takes 30 minutes."}
	design.sent(design.Respond(ctx, design.next(), objection, toOps))

	fmt.Println("\n4. Ops refines it, then signs the final terms. Design consents, and so co-signs.")
	refined := proposal("review-times", envelope.StageRefinement, 60, ops, design)
	refined.PreviousStageID = first.ID()
	second := ops.sent(ops.Propose(ctx, design.DID(), refined, toDesign))
	design.sent(design.Respond(ctx, design.next(), flyway.Response{Decision: flyway.Accept}, toOps))
	final := proposal("review-times", envelope.StageFinal, 60, ops, design)
	final.PreviousStageID = second.ID()
	ops.sent(ops.Propose(ctx, design.DID(), final, toDesign))
	consent := flyway.Response{Decision: flyway.Accept, Concerns: []string{"Launch weeks may need longer."}}
	design.sent(design.Respond(ctx, design.next(), consent, toOps))

	fmt.Println("\n5. Each side writes the agreement from its own records, and gets the same bytes.")
	conclude("review-times", ops, design)

	fmt.Println("\n6. Ops proposes an amendment that takes Legal in. Both consent, and all three conclude it.")
	amendment := proposal("review-times-2", envelope.StageFinal, 75, ops, design, legal)
	amendment.Agreement = must(amendment.Agreement.Amending(must(ops.Agreement(ctx, "review-times")).Terms))
	ops.sent(ops.ProposeToAll(ctx, []flyway.Recipient{design.recipient(), legal.recipient()}, amendment, nil))
	for _, s := range []side{design, legal} {
		s.sent(s.Respond(ctx, s.next(), flyway.Response{Decision: flyway.Accept}, toOps))
	}
	conclude("review-times-2", all...)

	fmt.Println("\n7. Each verifies its own records, offline.")
	for _, s := range all {
		s.showRecords()
	}

	fmt.Println("\n8. Someone edits the tension in Design's inbox, and the gate refuses it.")
	path := filepath.Join(design.dir, inbox.Path(ops.DID(), tension.ID()))
	edited := bytes.Replace(must(os.ReadFile(path)), []byte("90 minutes"), []byte("9 minutes"), 1)
	check(os.WriteFile(path, edited, 0o644))
	for r, err := range design.Check(ctx, flyway.Filter{}) {
		check(err)
		if r.Refusal != nil {
			fmt.Printf("   refused %s\n   %v\n", r.Path, r.Refusal)
		}
	}
}

func create(top, name, repo string) side {
	dir := filepath.Join(top, repo)
	profile := flyway.Profile{DID: must(flyway.ParseDID("did:web:github.com:example:" + repo)), Name: name}
	s := side{must(flyway.Init(ctx, flyway.Options{Dir: dir}, profile)), name, dir}
	fmt.Printf("   %-7s %s\n", name, s.DID())
	return s
}

func (s side) recipient() flyway.Recipient {
	return flyway.Recipient{DID: s.DID(), Via: transport.ToDir(s.dir)}
}

// proposal makes terms under which the second of the parties ends reviews on time.
func proposal(id string, stage envelope.Stage, minutes int, parties ...side) flyway.Proposal {
	var participants []flyway.DID
	for _, s := range parties {
		participants = append(participants, s.DID())
	}
	title := fmt.Sprintf("End reviews after %d minutes", minutes)
	terms := must(agreement.New(agreement.Draft{
		ID:           id,
		Participants: participants,
		Driver:       agreement.Driver{Conditions: "Joint reviews overrun.", Effect: "The retrospective gets skipped."},
		Purpose:      "Keep time for the retrospective.",
		Expectations: []agreement.Expectation{{Participant: participants[1], Description: title}},
		DecisionRule: agreement.S3Consent,
		Review:       agreement.Review{Cadence: "quarterly"},
		Exit:         agreement.Exit{Notice: "two weeks"},
	}))
	return flyway.Proposal{
		Type:      envelope.TypeAgreement,
		Stage:     stage,
		Title:     title,
		Body:      "Design chairs, and keeps the time.",
		Agreement: terms,
	}
}

// conclude starts with the proposer, which passes the signatures on to the others.
func conclude(id string, parties ...side) {
	for _, s := range parties {
		file := must(s.Conclude(ctx, id, nil, nil))
		fmt.Printf("   %-7s %s  sha256 %.16s\n", s.name, file.Path, file.SHA256)
	}
}

// sent prints what a side has just sent.
func (s side) sent(sent *flyway.Sent, err error) *flyway.Signal {
	check(err)
	check(sent.Err)
	var text string
	switch body := sent.Signal.Body().(type) {
	case flyway.Tension:
		text = "tension: " + body.Conditions
	case flyway.Proposal:
		text = fmt.Sprintf("proposal (%s): %s", body.Stage, body.Title)
	case flyway.Response:
		text = string(body.Decision)
		if body.Reason != "" {
			text += ": " + body.Reason
		}
	}
	fmt.Printf("   %-7s %s\n", s.name, text)
	return sent.Signal
}

// next returns the first signal that waits for this side's answer.
func (s side) next() *flyway.Signal {
	for signal, err := range s.Waiting(ctx) {
		return must(signal, err)
	}
	panic("nothing waits for " + s.name)
}

func (s side) showRecords() {
	status := must(s.Status(ctx))
	fmt.Printf("   %s: %d received and verified, %d flagged", s.name, status.Verified, status.Flagged)
	for _, a := range status.Agreements {
		fmt.Printf("; %s is %s", a.ID, a.EffectiveState)
	}
	fmt.Println()
}

// A demo has nothing better to do with an error than to stop.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
