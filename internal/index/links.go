package index

import (
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A Key is something that records are filed under.
type Key string

const keyLetters = 8

// ID is the key of an id or a terms digest. Equal ids share a key whatever their kind,
// letter case or peer, because finding too many records does no harm.
func ID(id string) Key { return Key(hash(strings.ToLower(id), keyLetters)) }

// Exits is the key of the exits, to or from a peer, that leave it, a project or a syndicate.
func Exits(peer did.DID) Key { return ID("exits " + peer.String()) }

// Terms is the key of the final proposals and files that have this participant.
// With the zero DID it is that of them all, and of any other file among the agreements.
func Terms(participant did.DID) Key { return ID("terms " + participant.String()) }

// A link is one of these letters and a key.
const (
	needs = ">" // the records under the key bear on this one
	filed = "<" // this one is under the key
	both  = "=" // needs and filed
	// shared is like both, for a key that records with other peers may also have.
	shared = "+"
)

// links are what a record claims. They are read without verifying it, because
// validity changes with trust while the record does not.
type links struct {
	all []string
	// parties are those whose keys decide what it is worth.
	parties []did.DID
}

func (l *links) add(how string, key Key) { l.all = append(l.all, how+string(key)) }

func (l *links) ids(how string, ids ...string) {
	for _, id := range ids {
		if id != "" {
			l.add(how, ID(id))
		}
	}
}

// linksOf parses a signal or an agreement file, and returns its links. A file that
// does not parse still gets the link for the id in its name.
func linksOf(name string, data []byte) links {
	var l links
	l.ids(both, layout.ID(name))
	document, _ := codec.ParseYAML(data, limits.Record)
	tree, _ := document.(jsonv.Object)
	switch {
	case under(name, layout.Agreements):
		l.add(filed, Terms(did.DID{}))
		l.terms(tree)
	case under(name, string(layout.Inbox)):
		l.signal(tree, tree.Text("from"))
	default:
		l.signal(tree, tree.Text("to"))
	}
	return l
}

func (l *links) signal(tree jsonv.Object, peerText string) {
	peer, err := did.Parse(peerText)
	if err != nil {
		return
	}
	l.parties = append(l.parties, peer)
	refs, _ := tree.Value("refs").(jsonv.Object)
	body, _ := tree.Value("body").(jsonv.Object)
	l.ids(both, refs.Text("tensionId"), refs.Text("proposalId"), refs.Text("inReplyTo"))
	// A signal needs its peer's exits, but is not filed with them. Otherwise a single
	// exit would tie all of a peer's threads together.
	l.add(needs, Exits(peer))
	switch envelope.Kind(tree.Text("kind")) {
	case envelope.KindProposal:
		terms, _ := body.Value("agreement").(jsonv.Object)
		l.ids(both, body.Text("previousStageId"))
		l.ids(shared, body.Text("roundId"), terms.Text("id"))
		if terms != nil {
			l.terms(terms)
		}
	case envelope.KindNotice:
		l.ids(shared, body.Text("termsDigest"))
	case envelope.KindRespond:
		l.closes(shared, body)
	case envelope.KindExit:
		e := envelope.Exit{TargetType: envelope.TargetType(body.Text("targetType")), Target: body.Text("target")}
		withdrawal := envelope.Withdrawal(refs.Text("inReplyTo"), "")
		withdraws := refs.Text("inReplyTo") != "" &&
			e.TargetType == withdrawal.TargetType && e.Target == withdrawal.Target
		l.ids(shared, e.AgreementID())
		if e.AgreementID() != "" || withdraws {
			l.closes(shared, body)
			return
		}
		// Every later signal with the peer needs this exit. If it needed the terms that it closes,
		// each of those signals would bring all of them along.
		l.add(filed, Exits(peer))
		l.closes(filed, body)
	default:
	}
}

func (l *links) closes(how string, body jsonv.Object) {
	closes, _ := body.Value("closes").([]any)
	for _, item := range closes {
		digest, _ := item.(string)
		l.ids(how, digest)
	}
}

func (l *links) terms(tree jsonv.Object) {
	terms, err := agreement.Received(jsonv.Marshal(tree))
	if err != nil {
		return
	}
	amended, _ := terms.Amends()
	// If the project's id has the form "agreement:x", an exit from the agreement x
	// also covers these terms.
	covering := envelope.Exit{TargetType: envelope.TargetProject, Target: terms.ProjectID()}
	l.ids(shared, terms.ID(), terms.Digest(), amended.ID, amended.Digest, covering.AgreementID())
	l.add(filed, Terms(did.DID{}))
	for _, p := range terms.Participants() {
		l.parties = append(l.parties, p)
		l.add(needs, Exits(p))
		l.add(filed, Terms(p))
	}
}

// text returns the links as they are stored, together with the record's earlier ones.
// Those are kept, so that whatever an edited or deleted record used to bear on is
// judged again.
func (l *links) text(earlier string) string {
	for how, key := range eachLink(earlier) {
		l.add(how, key)
	}
	slices.Sort(l.all)
	return strings.Join(slices.Compact(l.all), "")
}

// eachLink yields the links in what [links.text] returned.
func eachLink(text string) func(yield func(how string, key Key) bool) {
	return func(yield func(string, Key) bool) {
		for rest := text; len(rest) > keyLetters && yield(rest[:1], Key(rest[1:1+keyLetters])); {
			rest = rest[1+keyLetters:]
		}
	}
}

// under reports whether name is dir, or is inside it.
func under(name, dir string) bool {
	return strings.HasPrefix(name, dir) && (len(name) == len(dir) || name[len(dir)] == '/')
}
