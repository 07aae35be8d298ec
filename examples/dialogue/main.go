// Command dialogue plays a conversation between two murmurations in temporary
// folders: a tension, an objection, a refinement and a co-signed agreement. It
// then shows both sides' records, and a tampered signal being refused.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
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

	fmt.Println("1. Two murmurations create identities and recognize each other.")
	ops, design := create(top, "Ops", "ops"), create(top, "Design", "design")
	defer func() { check(errors.Join(ops.Close(), design.Close())) }()
	must(ops.Recognize(ctx, must(design.Identity(ctx)), nil))
	must(design.Recognize(ctx, must(ops.Identity(ctx)), nil))
	toOps, toDesign := flyway.ViaDir(ops.dir), flyway.ViaDir(design.dir)

	fmt.Println("\n2. Ops raises a tension, and Design acknowledges it.")
	tension := ops.sent(ops.Tension(ctx, design.DID(), flyway.Tension{
		Conditions: "Our joint reviews run 90 minutes over.",
		Effect:     "The retrospective gets skipped.",
	}, toDesign))
	design.sent(design.Respond(ctx, design.next(), flyway.Response{Decision: flyway.Acknowledge}, toOps))

	fmt.Println("\n3. Ops drafts an agreement, and Design objects.")
	draft := proposal(ops, design, envelope.StageDraft, 30)
	first := ops.sent(ops.Promote(ctx, tension, draft, toDesign))
	design.sent(design.Respond(ctx, design.next(), flyway.Response{Decision: flyway.Object, Reason: "A demo alone takes 30 minutes."}, toOps))

	fmt.Println("\n4. Ops refines it, then signs the final terms. Design consents, and so co-signs.")
	refined := proposal(ops, design, envelope.StageRefinement, 60)
	refined.PreviousStageID = first.ID()
	second := ops.sent(ops.Propose(ctx, design.DID(), refined, toDesign))
	design.sent(design.Respond(ctx, design.next(), flyway.Response{Decision: flyway.Accept}, toOps))
	final := proposal(ops, design, envelope.StageFinal, 60)
	final.PreviousStageID = second.ID()
	ops.sent(ops.Propose(ctx, design.DID(), final, toDesign))
	accept := design.sent(design.Respond(ctx, design.next(), flyway.Response{Decision: flyway.Accept, Concerns: []string{"Launch weeks may need longer."}}, toOps))

	fmt.Println("\n5. Each side writes the agreement from its own records, and gets the same bytes.")
	for _, s := range []side{ops, design} {
		file := must(s.Materialize(ctx, must(s.Inbox().Get(ctx, design.DID(), ops.DID(), accept.ID()))))
		fmt.Printf("   %-7s %s  sha256 %.16s\n", s.name, file.Path, file.SHA256)
	}

	fmt.Println("\n6. Each side holds the whole conversation, and verifies it offline.")
	ops.showRecords()
	design.showRecords()

	fmt.Println("\n7. Someone edits the tension in Design's inbox, and the gate refuses it.")
	path := filepath.Join(design.dir, inbox.Path(ops.DID(), tension.ID()))
	check(os.WriteFile(path, bytes.Replace(must(os.ReadFile(path)), []byte("90 minutes"), []byte("9 minutes"), 1), 0o644))
	for r, err := range design.Check(ctx, flyway.Filter{}) {
		if check(err); r.Refusal != nil {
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

func proposal(ops, design side, stage envelope.Stage, minutes int) flyway.Proposal {
	title := fmt.Sprintf("End reviews after %d minutes", minutes)
	terms := must(agreement.New(agreement.Draft{
		ID:           "review-times",
		Participants: []flyway.DID{ops.DID(), design.DID()},
		Driver:       agreement.Driver{Conditions: "Joint reviews overrun.", Effect: "The retrospective gets skipped."},
		Purpose:      "Keep time for the retrospective.",
		Expectations: []agreement.Expectation{{Participant: design.DID(), Description: title}},
		DecisionRule: agreement.S3Consent,
		Review:       agreement.Review{Cadence: "quarterly"},
		Exit:         agreement.Exit{Notice: "two weeks"},
	}))
	return flyway.Proposal{Type: envelope.TypeAgreement, Stage: stage, Title: title, Body: "Design chairs, and keeps the time.", Agreement: terms}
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
		if text = string(body.Decision); body.Reason != "" {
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
	fmt.Printf("   %s: %d received and verified, %d flagged; %s is %s\n",
		s.name, status.Verified, status.Flagged, status.Agreements[0].ID, status.Agreements[0].EffectiveState)
	for _, pattern := range []string{"flyway/*box/*/*/*/*.yaml", "flyway/agreements/*.yaml"} {
		for _, name := range must(fs.Glob(os.DirFS(s.dir), pattern)) {
			fmt.Println("     " + name)
		}
	}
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
