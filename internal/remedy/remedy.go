// Package remedy spells the command lines that errors and the agenda suggest.
//
// A person may paste them into a shell, so they hold only ids and DIDs, which have no
// special characters, and <WORDS> where the person has to decide. Never put a peer's
// text or a file's name in one; a git URL is the one exception, and goes through [SpellURL].
package remedy

import (
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
)

// A Command is a use of the flyway command.
type Command struct {
	Verb string
	args []string
}

func command(verb string, args ...string) Command { return Command{Verb: verb, args: args} }

// String returns the command line.
func (c Command) String() string {
	return strings.Join(append([]string{"flyway", c.Verb}, c.args...), " ")
}

// With returns the command with further flags and their values.
func (c Command) With(flags ...string) Command {
	return command(c.Verb, slices.Concat(c.args, flags)...)
}

// operand keeps an id that starts with a dash from being read as a flag.
func operand(id string) string {
	if strings.HasPrefix(id, "-") {
		return "-- " + id
	}
	return id
}

// flag keeps a value that starts with a dash, as an id or a digest may, from being read as another flag.
func flag(name, value string) string {
	if strings.HasPrefix(value, "-") {
		return name + "=" + value
	}
	return name + " " + value
}

// Approve adds a person's approval to a draft.
func Approve(draftID string) Command { return command("approve", draftID, "--key", "<FILE>") }

// Discard drops a draft.
func Discard(draftID string) Command { return command("drafts", "--discard", draftID) }

// Conclude writes an agreement's file.
func Conclude(agreementID string) Command { return command("conclude", operand(agreementID)) }

// Dismiss takes a reminder off the agenda.
func Dismiss(key string) Command { return command("agenda", "--dismiss", key) }

// Exit leaves one agreement.
func Exit(target string) Command {
	return command("exit", "--target-type", "agreement", flag("--target", target))
}

// GoOnWithout proposes an agreement's terms anew, among those who have not left it.
func GoOnWithout(agreementID string, leavers []did.DID) Command {
	c := command("propose", flag("--amends", agreementID))
	for _, leaver := range leavers {
		c = c.With("--without", leaver.String())
	}
	return c
}

// Mend repairs or names damaged files.
func Mend() Command { return command("mend") }

// ProposeNextStage sends the stage that follows an accepted proposal.
func ProposeNextStage(to []did.DID, acceptedID string) Command {
	c := command("propose")
	for _, peer := range to {
		c.args = append(c.args, peer.String())
	}
	return c.With(flag("--previous-stage-id", acceptedID),
		"--stage", "<STAGE>", "--type", "<TYPE>", "--title", "<TITLE>", "--body", "<TEXT>")
}

// Recognize pins a peer's key.
func Recognize(peer did.DID) Command { return command("recognize", peer.String()) }

// Fetch takes what a peer sent us and we have lost. It only lists our own signals, since a thief may have signed them.
func Fetch(peer did.DID) Command { return command("reconcile", peer.String(), "--fetch") }

// Resend delivers a signal of ours again.
func Resend(id string) Command { return command("resend", id) }

// Respond answers a tension or proposal. The command finds the peer by the id.
func Respond(subjectID, decision string, flags ...string) Command {
	return command("respond", slices.Concat(flags, []string{operand(subjectID), decision})...)
}

// RespondTo is Respond for an id that several peers have used.
func RespondTo(peer did.DID, subjectID, decision string, flags ...string) Command {
	return command("respond", peer.String(), flag("--subject-id", subjectID), "--decision", decision).With(flags...)
}

// Sync does what needs no person.
func Sync() Command { return command("sync") }

// SyncGit makes the whole round in a clone.
func SyncGit() Command { return command("sync", "--git") }

// Vouch vouches for a signal that an ended key of ours signed.
func Vouch(id string) Command { return command("key", "vouch", operand(id)) }

// Withdraw takes back a tension or a proposal of ours.
func Withdraw(id string) Command { return command("withdraw", operand(id)) }

// RecognizeAt recognizes a peer at an address that only a person can give. word stands for it.
func RecognizeAt(word string) Command { return command("recognize", word) }
