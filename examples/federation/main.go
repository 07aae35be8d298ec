// Command federation has four groups sign a charter, amend it, survive a stolen key, and
// go on when one of them leaves. It puts their folders, a report for a board and an export
// for an auditor in a new temporary folder, and prints where.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/report"
	"github.com/murmurations-ai/flyway-go/transport"
)

var ctx = context.Background()

// A group is one murmuration, and the folder that stands for its repository.
type group struct {
	*flyway.Murmuration
	name, dir string
}

func main() {
	top := must(os.MkdirTemp("", "flyway-federation-"))

	fmt.Println("1. Four groups create identities and recognize each other.")
	var all []group
	for _, name := range []string{"Bakery", "Couriers", "Farm", "Kitchen"} {
		g := create(top, name)
		defer func() { check(g.Close()) }()
		all = append(all, g)
	}
	bakery, couriers, farm, kitchen := all[0], all[1], all[2], all[3]
	for _, g := range all {
		g.beRecognized(all)
	}

	fmt.Println("\n2. The Bakery proposes a charter, and all sign it.")
	bakery.agree(charter("charter", "Pays 100 EUR a month for the cold store.", all), all)

	fmt.Println("\n3. The Farm proposes an amendment, which replaces it.")
	amendment := charter("charter-2", "Pays 120 EUR a month for the cold store.", all)
	farm.agree(must(amendment.Amending(must(farm.Agreement(ctx, "charter")).Terms)), all)

	fmt.Println("\n4. A thief copies the Couriers' key, and writes to the Kitchen in their name.")
	impersonate(couriers, kitchen)
	kitchen.showRecords()

	fmt.Println("\n5. The Couriers declare the key stolen, and vouch for what they really signed.")
	must(couriers.Rotate(ctx, &flyway.RotateOptions{Stolen: true}))
	couriers.beRecognized(all)
	kitchen.showRecords()

	fmt.Println("\n6. The Farm gives notice. The rest sign the charter without it, to take effect when it leaves.")
	rest := farm.others(all)
	amendment = charter("charter-3", "Pays 160 EUR a month for the cold store.", rest)
	bakery.agree(must(amendment.Amending(must(bakery.Agreement(ctx, "charter-2")).Terms, farm.DID())), rest)
	kitchen.showRecords()

	fmt.Println("\n7. The Farm leaves.")
	exit := flyway.Exit{TargetType: envelope.TargetAgreement, Target: "charter-2", Reason: "We have built our own."}
	check(must(farm.Leave(ctx, recipients(rest), exit, nil)).Err)
	for _, g := range rest {
		g.showRecords()
	}

	fmt.Println("\n8. An auditor verifies the Kitchen's export, with a fingerprint from each group.")
	export := must(kitchen.Export(ctx, "charter-3", nil))
	p := must(proof.Verify(ctx, export))
	for _, g := range all {
		check(p.CheckFingerprint(g.DID(), must(g.Identity(ctx)).Fingerprint()))
	}
	fmt.Printf("   %s is %s\n", p.ID, p.EffectiveState)
	for _, s := range p.Signers {
		fmt.Printf("   %-9s %s  %s\n", s.Name, s.Fingerprint, s.Standing)
	}

	var page bytes.Buffer
	check(report.Write(ctx, &page, kitchen.Murmuration, nil))
	fmt.Println("\nOpen the report in a browser:", save(top, "report.html", page.Bytes()))
	fmt.Println("Check the export with: flyway verify", save(top, "charter-3.json", export))
}

func create(top, name string) group {
	dir := filepath.Join(top, name)
	profile := flyway.Profile{DID: must(flyway.ParseDID("did:web:example.org:" + name)), Name: name}
	return group{must(flyway.Init(ctx, flyway.Options{Dir: dir}, profile)), name, dir}
}

func (g group) others(all []group) []group {
	return slices.DeleteFunc(slices.Clone(all), func(other group) bool { return other == g })
}

// beRecognized has the others pin g's key, or follow it to a new one.
func (g group) beRecognized(all []group) {
	for _, other := range g.others(all) {
		must(other.Recognize(ctx, must(g.Identity(ctx)), nil))
	}
}

// charter makes terms that give every group the same duty.
func charter(id, duty string, all []group) *agreement.Terms {
	draft := agreement.Draft{
		ID: id,
		Driver: agreement.Driver{
			Conditions: "Each of us rents a fridge.",
			Effect:     "We pay for space that stands empty.",
		},
		Purpose:      "Share one cold store.",
		DecisionRule: agreement.S3Consent,
		Review:       agreement.Review{Cadence: "yearly"},
		Exit:         agreement.Exit{Notice: "three months"},
	}
	for _, g := range all {
		draft.Participants = append(draft.Participants, g.DID())
		draft.Expectations = append(draft.Expectations, agreement.Expectation{Participant: g.DID(), Description: duty})
	}
	return must(agreement.New(draft))
}

// recipients says how to reach each of the groups: through its folder.
func recipients(groups []group) (to []flyway.Recipient) {
	for _, g := range groups {
		to = append(to, flyway.Recipient{DID: g.DID(), Via: transport.ToDir(g.dir)})
	}
	return to
}

// agree has g propose terms, the others accept them, and everyone conclude.
func (g group) agree(terms *agreement.Terms, all []group) {
	proposal := flyway.Proposal{
		Type:      envelope.TypeAgreement,
		Title:     "Our charter",
		Body:      "As we discussed.",
		Agreement: terms,
	}
	check(must(g.ProposeToAll(ctx, recipients(g.others(all)), proposal, nil)).Err)
	accept := flyway.Response{Decision: flyway.Accept}
	for _, other := range g.others(all) {
		check(must(other.Respond(ctx, other.waiting()[0], accept, flyway.ViaDir(g.dir))).Err)
	}
	// The proposer goes first, because it alone has every signature.
	for _, each := range append([]group{g}, g.others(all)...) {
		file := must(each.Conclude(ctx, terms.ID(), nil, nil))
		fmt.Printf("   %-9s %s  sha256 %.16s\n", each.name, file.Path, file.SHA256)
	}
}

// impersonate signs with the victim's key, from a copy of its folder.
func impersonate(victim, target group) {
	dir := must(os.MkdirTemp("", "flyway-thief-"))
	defer func() { check(os.RemoveAll(dir)) }()
	check(os.CopyFS(dir, os.DirFS(victim.dir)))
	key := must(flyway.ReadKey(filepath.Join(victim.dir, "flyway", "keys", "source.key")))
	thief := must(flyway.Open(ctx, flyway.Options{Dir: dir, Signer: key}))
	defer func() { check(thief.Close()) }()
	demand := flyway.Proposal{Type: envelope.TypeDirective, Title: "Pay into our new account", Body: "Today, please."}
	check(must(thief.Propose(ctx, target.DID(), demand, flyway.ViaDir(target.dir))).Err)
}

func (g group) waiting() (signals []*flyway.Signal) {
	for signal, err := range g.Waiting(ctx) {
		signals = append(signals, must(signal, err))
	}
	return signals
}

func (g group) showRecords() {
	status := must(g.Status(ctx))
	fmt.Printf("   %s: %d waiting, %d disowned", g.name, len(g.waiting()), status.Disowned)
	for _, a := range status.Agreements {
		fmt.Printf("; %s is %s", a.ID, a.EffectiveState)
	}
	fmt.Println()
}

func save(dir, name string, data []byte) string {
	path := filepath.Join(dir, name)
	check(os.WriteFile(path, data, 0o644))
	return path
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
