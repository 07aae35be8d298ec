package ops

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// A UsageError is a request that makes no sense, whatever is on file.
type UsageError struct{ error }

// Usagef returns a [UsageError].
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// An outsideError is about something outside our records: a file that the user named, or
// another's repository or host. Whatever it wraps, no command that works on our records helps.
type outsideError struct{ error }

func (e outsideError) Unwrap() error { return e.error }

// A Remedy says what to do about an error. The zero Remedy says nothing.
type Remedy struct {
	// NeedsPerson marks a remedy that overrides a safeguard, which no agent may do.
	NeedsPerson bool

	// evidence is what a person needs to see before following it, a line each.
	evidence  []string
	sentences []sentence
	// steps gives each sentence a line, so that each command can be copied whole.
	steps bool
}

// A sentence is some text, which may lead up to a command.
type sentence struct {
	text    string
	command Command
}

// A Command is a use of flyway that a remedy advises.
type Command struct {
	// Name is the first word after "flyway".
	Name string
	// Args is the rest of the line, with <WORDS> for the reader to fill in.
	Args string
}

// String words the command for a terminal, as in "run: flyway mend".
func (c Command) String() string { return strings.TrimSpace("run: flyway " + c.Name + " " + c.Args) }

// String words the remedy for a terminal.
func (r Remedy) String() string { return r.Text(Command.String) }

// Text words the remedy, and leaves the wording of each command to phrase.
func (r Remedy) Text(phrase func(Command) string) string { return strings.Join(r.Lines(phrase), "\n") }

// Lines is Text a line at a time, for a printer that escapes line breaks. The zero Remedy has none.
func (r Remedy) Lines(phrase func(Command) string) []string {
	if len(r.sentences) == 0 {
		return nil
	}
	var all []string
	for _, s := range r.sentences {
		switch {
		case s.command.Name == "":
			all = append(all, s.text)
		case s.text == "":
			words := phrase(s.command)
			all = append(all, strings.ToUpper(words[:1])+words[1:])
		default:
			all = append(all, s.text+" "+phrase(s.command))
		}
	}
	if !r.steps {
		all = []string{strings.Join(all, ". ")}
	}
	return slices.Concat(r.evidence, all)
}

// say makes a remedy of text alone.
func say(text string) Remedy { return Remedy{sentences: []sentence{{text: text}}} }

// advise makes a remedy of text that leads up to a command.
func advise(text, name, args string) Remedy { return Remedy{}.thenAdvise(text, name, args) }

func (r Remedy) thenAdvise(text, name, args string) Remedy {
	r.sentences = append(r.sentences, sentence{text, Command{name, args}})
	return r
}

func (r Remedy) forPerson() Remedy {
	r.NeedsPerson = true
	return r
}

// FetchTheKey is the advice for a clone that lacks the signing key.
const FetchTheKey = "Fetch it from whoever holds it, into flyway/keys/source.key, or name it with --key-file."

// RemedyFor is [RemedyFor] with regard to the workspace's settings. If the user named the
// key file, a missing or wrong key is first of all a matter of that name.
func (w *Workspace) RemedyFor(err error) Remedy {
	missingOrWrong := errors.Is(err, flyway.ErrNoKey) || errors.Is(err, peers.ErrWrongSigner)
	if missingOrWrong && w.KeyFile != "" {
		return say("Check that --key-file, or FLYWAY_KEY_FILE, names this murmuration's current key. " +
			"If a colleague changed the key, pull their work and fetch the new key.")
	}
	return RemedyFor(err)
}

// RemedyFor returns what to do about an error. The first case that matches wins.
func RemedyFor(err error) Remedy {
	if shared, ok := errors.AsType[*SharedIDError](err); ok {
		r := say("Run the line for the peer that you mean, with any other flags that you gave.")
		r.evidence = shared.commands()
		return r
	}
	if edit, ok := errors.AsType[*editNeededError](err); ok {
		return edit.remedy()
	}
	if change, ok := errors.AsType[*peers.KeyChange](err); ok {
		r := advise("Confirm the new key with the peer, then",
			"recognize", "<git URL, path or DID> --force --fingerprint <THEIRS>")
		r.evidence = bothHistories(change)
		return r.forPerson()
	}
	if errors.Is(err, did.ErrPrivateAddress) {
		const text = "If you trust that host, add --allow-private-host (for discover, --allow-private-directory)."
		return say(text).forPerson()
	}
	if about, ok := errors.AsType[draftError](err); ok {
		return about.remedy
	}
	if _, ok := errors.AsType[outsideError](err); ok {
		return Remedy{}
	}
	if refusal, ok := errors.AsType[*inbox.Refusal](err); ok {
		return advise(refusal.Code.Remedy()+" For details,", "check", "")
	}
	if unread, ok := errors.AsType[*store.ReadError](err); ok {
		return say(unread.Remedy())
	}
	switch {
	case errors.Is(err, peers.ErrNoIdentity):
		return advise("This must be the top of the murmuration's repository. If it has lost a file,", "mend", "").
			thenAdvise("To create one here,", "init", "--repo-url <URL> --source-name <NAME>")
	case errors.Is(err, peers.ErrBadIdentity):
		return advise("To restore the file, or learn how to,", "mend", "")
	case errors.Is(err, flyway.ErrNoKey):
		return say(FetchTheKey + " If it is lost everywhere, see: flyway key rotate --help")
	case errors.Is(err, peers.ErrInitialized):
		return advise("To change the key,", "key", "rotate")
	case errors.Is(err, peers.ErrWrongSigner):
		return say("If a colleague changed the key, pull their work and fetch the new key. " +
			"If nobody did, someone has replaced your identity: restore .well-known/did.json, " +
			"flyway/entity-statement.json and flyway/key-history.json as they were in version control.")
	case errors.Is(err, peers.ErrRotated):
		return advise("To see the key that won,", "key", "list")
	case errors.Is(err, peers.ErrRecoveryKey):
		return advise("Name it with --recovery-key <FILE>. To see which one is in force,", "key", "list")
	case errors.Is(err, peers.ErrWithdrawn):
		return advise("Only if you mean to undo that withdrawal,", "recognize", "<git URL, path or DID>")
	case errors.Is(err, peers.ErrUnrecognized):
		return advise("", "recognize", "<git URL, path or DID>")
	case errors.Is(err, peers.ErrBadRecognition):
		return advise("To restore it, or learn how to,", "mend", "")
	case errors.Is(err, inbox.ErrConflict):
		return advise("If the file that is there does not verify, remove it and try again. "+
			"If it does, ask its sender for a new signal. To find out,", "check", "")
	case errors.Is(err, inbox.ErrAnswered):
		return say("To answer again, add --force.")
	case errors.Is(err, inbox.ErrNotFound):
		return advise("To see what is on file,", "threads", "")
	}
	return Remedy{}
}

// bothHistories lists the key history that we follow and the one on offer, for a person to judge.
func bothHistories(change *peers.KeyChange) (lines []string) {
	for _, e := range change.Ours {
		lines = append(lines, "  we follow: "+DescribeKey(e))
	}
	for _, e := range change.Theirs {
		lines = append(lines, "  it offers: "+DescribeKey(e))
	}
	return lines
}
