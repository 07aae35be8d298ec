package clone

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/dryrun"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// HasOrigin reports whether dir is the top of a git clone that has a remote named origin.
func HasOrigin(ctx context.Context, dir string) (bool, error) {
	_, err := find(ctx, dir, nil)
	if errors.Is(err, ErrNoOrigin) || errors.Is(err, exec.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Look is [git.Client.ReceiveBranches], but stores nothing. The offers' Stored are the
// signals that it would store.
func Look(ctx context.Context, client *git.Client, dir string) ([]git.Offer, error) {
	records, err := store.OpenDir(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = records.Close() }()
	inMemory := dryrun.Over(records)
	return client.ReceiveBranches(ctx, inbox.New(inMemory, peers.New(inMemory, peers.Options{}), inbox.Options{}), dir)
}

// A notedItem is an item for the agenda that only the origin could tell of.
type notedItem struct {
	Item inbox.AgendaItem `json:"item"`
	Verb string           `json:"verb"`
	// Until names the record whose existence clears the item.
	Until string `json:"until"`
}

// NoteOffers notes what waits at the origin, in place of what was noted before, for [Agenda].
// taken is whether the offers' signals have been stored.
func NoteOffers(ctx context.Context, dir string, offers []git.Offer, taken bool) error {
	noted := []notedItem{}
	for _, o := range offers {
		if !o.Valid {
			item := refusedItem(o)
			noted = append(noted, notedItem{item, item.Verb, layout.Dismissed(item.Key)})
		}
		for _, signal := range o.Stored {
			if !taken {
				item := offeredItem(signal)
				noted = append(noted, notedItem{item, item.Verb, signal.Path()})
			}
		}
	}
	s, err := store.OpenDir(dir)
	if err != nil {
		return err
	}
	defer func() { _ = s.Close() }()
	if exists, err := records.Exists(ctx, s, layout.Offers); len(noted) == 0 && !exists {
		return err
	}
	data, err := json.Marshal(noted[:min(len(noted), limits.NotedOffers)])
	if err != nil {
		return err
	}
	return store.Put(ctx, s, layout.Offers, data)
}

// Agenda returns the items for what waited at the origin when we last looked, apart from
// the signals that are on file by now, and the branches that a person has dismissed.
func Agenda(ctx context.Context, dir string) (items []inbox.AgendaItem, _ error) {
	s, err := store.OpenDir(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = s.Close() }()
	data, err := s.Get(ctx, layout.Offers, limits.Peers)
	if err != nil && !errors.Is(err, store.ErrNotFound) && !store.Unusable(err) {
		return nil, err
	}
	var noted []notedItem
	_ = json.Unmarshal(data, &noted) // the next sync replaces a note that is damaged
	for _, n := range noted {
		cleared, err := records.Exists(ctx, s, n.Until)
		if err != nil {
			return nil, err
		}
		if !cleared {
			n.Item.Verb = n.Verb
			items = append(items, n.Item)
		}
	}
	return items, nil
}

func offeredItem(s *inbox.Signal) inbox.AgendaItem {
	title := fmt.Sprintf("Its %s waits at the origin", s.Kind())
	switch body := s.Body().(type) {
	case envelope.Tension:
		title += ": " + body.Conditions
	case envelope.Proposal:
		title += ": " + body.Title
	}
	item := inbox.AgendaItem{Kind: inbox.AgendaOffered, ID: s.ID(), Peer: s.From(), Title: thread.Title(title)}
	return ledger.Suggest(item, remedy.SyncGit())
}

// refusedItem makes the one item for a refused branch, from the first of its faults. It holds
// none of the sender's text but the branch's name.
func refusedItem(o git.Offer) inbox.AgendaItem {
	item := inbox.AgendaItem{
		Kind: inbox.AgendaRefused,
		ID:   thread.Title(strings.TrimPrefix(o.Ref, "refs/heads/")),
		Key:  ledger.ReminderKey(string(inbox.AgendaRefused), o.Head),
	}
	var fault git.FileResult
	if i := slices.IndexFunc(o.Files, func(f git.FileResult) bool { return !f.Valid }); i >= 0 {
		fault = o.Files[i]
	} else {
		fault.Code = o.Problems[0].Code
	}
	if fault.Refusal != nil && fault.Refusal.Code == inbox.ErrUnknownSubject {
		// The gate gives that code only after it has checked the sender's signature.
		item.Kind, item.Peer = inbox.AgendaReconcile, fault.Refusal.Claimed.Header().From
	}
	advice, command := adviceFor(fault)
	item.Title = fmt.Sprintf("Not taken (%s). %s", fault.Code, advice)
	return ledger.Suggest(item, *cmp.Or(command, new(remedy.Dismiss(item.Key))))
}

const askToResend = "Delete the branch, and ask its sender to run: flyway resend <ID>"

// adviceFor says what the recipient can do about a refused file, and with which command, if there is one.
func adviceFor(f git.FileResult) (advice string, command *remedy.Command) {
	if f.Refusal == nil || f.Refusal.Claimed == nil {
		if f.Code == "conflict" {
			return "We have another signal under its id, so ask its sender to send a new one", nil
		}
		return "It is not just a valid signal's file. " + askToResend, nil
	}
	claimed := f.Refusal.Claimed.Header()
	sentAt := record.FormatTime(claimed.SentAt)
	switch f.Refusal.Code {
	case inbox.ErrUnrecognizedSender:
		// Nothing has vouched for this file, so its date is not put in the command.
		return fmt.Sprintf("It says that it is from %s, and was sent at %s. "+
				"If you trust them, recognize them and sync again", claimed.From, sentAt),
			new(remedy.RecognizeAt("<URL>").With("--since", "<TIME>", "--fingerprint", "<THEIRS>"))
	case inbox.ErrBeforeRecognition:
		return "It is older than our recognition of its sender. If you expected it, allow that and sync again",
			new(remedy.Recognize(claimed.From).With("--since", sentAt))
	case inbox.ErrBadSignature:
		if claimed.Kind == envelope.KindNotice {
			return fmt.Sprintf("%s may have changed its key and moved. Ask for its git URL, recognize it there, "+
				"and sync again", claimed.From), new(remedy.RecognizeAt("<URL>"))
		}
		return "If its sender has changed its key, recognize it, at its new git URL if it has moved, and sync again",
			new(remedy.Recognize(claimed.From))
	case inbox.ErrBadRecognition:
		return "Our record of its sender is damaged, so mend that and sync again", new(remedy.Mend())
	case inbox.ErrUnknownSubject:
		return "It answers a signal that this clone lacks. Run flyway sync --git in the clone that sent that. " +
			"If you were restored from a backup, answer nothing, and take back what you lost", new(remedy.Fetch(claimed.From))
	case inbox.ErrMisplaced:
		return "Its file has the wrong name. " + askToResend, nil
	default:
		return f.Refusal.Code.Remedy(), nil
	}
}
