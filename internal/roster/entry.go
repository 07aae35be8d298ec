package roster

import (
	"cmp"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// An Entry is all that peers.yaml says about one peer.
type Entry struct {
	DID          did.DID
	Name         string
	Mode         string
	Key          sign.Key
	Fingerprint  string
	RecognizedAt time.Time
	Note         string
	InboxURL     string
	GitURL       string
	Branch       string

	// Head names the key history that we follow. It is zero if the peer publishes none.
	Head keyring.Digest
	// FormerHistories are those that we followed before, oldest first.
	FormerHistories []FormerHistory
	// KeyChangedAt and KeyChangedBy say when and how we last pinned another key.
	KeyChangedAt time.Time
	KeyChangedBy string
	// Undoes has the digests of the records that this entry overrides: unrecognitions,
	// and archives that ended its key.
	Undoes []string

	// Signed is the entry as it was read, with its signature. It is nil for a new entry.
	Signed jsonv.Object
	// FromArchive is whether the entry comes from one of our archives, because
	// peers.yaml still has an earlier one.
	FromArchive bool
}

// The values of [Entry.KeyChangedBy].
const (
	Followed      = "followed"
	FollowedTheft = "stolen"
	Forced        = "forced"
)

// A FormerHistory is a key history of a peer that we have stopped following.
type FormerHistory struct {
	Head keyring.Digest
	// StolenFrom is the position of its first stolen key, or [keyring.NoTheft].
	StolenFrom int
}

// ReadEntry reads an entry. A mistake in it is reported by f.Err.
func ReadEntry(f *record.Field) Entry {
	tree := f.Object()
	e := Entry{
		DID:  record.Parsed(f.Key("did"), did.Parse),
		Name: tree.Text("sourceName"),
		Mode: tree.Text("mode"),
		Key: sign.Key{
			ID:     f.Key("peerVerificationKeyId").Text(),
			Public: keyring.ReadJWK(f.Key("peerPublicKey")),
		},
		Fingerprint:  tree.Text("entityStatementFingerprint"),
		RecognizedAt: f.Key("recognizedAt").Time(),
		Note:         tree.Text("note"),
		InboxURL:     tree.Text("inboxUrl"),
		GitURL:       tree.Text("gitUrl"),
		Branch:       tree.Text("branch"),
		KeyChangedBy: tree.Text("keyChangedBy"),
		Signed:       tree,
	}
	if tree.Text("keyHistory") != "" {
		e.Head = record.Parsed(f.Key("keyHistory"), keyring.ParseDigest)
	}
	if e.KeyChangedBy != "" {
		e.KeyChangedAt = f.Key("keyChangedAt").Time()
	}
	for _, item := range optionalItems(f.Key("formerHistories")) {
		former := FormerHistory{
			Head:       record.Parsed(item.Key("keyHistory"), keyring.ParseDigest),
			StolenFrom: keyring.NoTheft,
		}
		if n, ok := item.Key("stolenFrom").Value().(float64); ok {
			former.StolenFrom = int(n)
		}
		e.FormerHistories = append(e.FormerHistories, former)
	}
	for _, item := range optionalItems(f.Key("undoes")) {
		e.Undoes = append(e.Undoes, item.Text())
	}
	return e
}

func optionalItems(list *record.Field) []*record.Field {
	if !list.Present() {
		return nil
	}
	return list.Items()
}

// Tree returns the entry as the murmuration us writes it, without a signature. Empty
// fields are left out, so a simple entry is what the TypeScript implementation writes.
func (e Entry) Tree(us did.DID) jsonv.Object {
	tree := jsonv.Texts("did", e.DID.String(), "sourceName", e.Name, "mode", e.Mode).
		WithText("peerVerificationKeyId", e.Key.ID).
		With("peerPublicKey", record.JWK(e.Key.Public)).
		WithText("entityStatementFingerprint", e.Fingerprint).
		With("recognizedAt", record.FormatTime(e.RecognizedAt)).
		With("recognizedBy", us.String())
	tree = append(tree, jsonv.Texts(
		"note", e.Note,
		"inboxUrl", e.InboxURL,
		"gitUrl", e.GitURL,
		"branch", e.Branch,
		"keyHistory", e.Head.String(),
	)...)
	if e.KeyChangedBy != "" {
		tree = tree.With("keyChangedAt", record.FormatTime(e.KeyChangedAt)).With("keyChangedBy", e.KeyChangedBy)
	}
	if len(e.FormerHistories) > 0 {
		tree = tree.With("formerHistories", jsonv.List(e.FormerHistories, func(former FormerHistory) any {
			item := jsonv.Texts("keyHistory", former.Head.String())
			if former.StolenFrom != keyring.NoTheft {
				item = item.With("stolenFrom", float64(former.StolenFrom))
			}
			return item
		}))
	}
	if len(e.Undoes) > 0 {
		tree = tree.With("undoes", jsonv.Strings(e.Undoes))
	}
	return tree
}

// Undo adds digests to e.Undoes, which stays sorted and free of repeats.
func (e *Entry) Undo(digests []string) {
	e.Undoes = sortedSet(slices.Concat(e.Undoes, digests))
}

// Leave adds to e.FormerHistories, without altering any copy of the entry.
func (e *Entry) Leave(former FormerHistory) {
	e.FormerHistories = append(slices.Clip(e.FormerHistories), former)
}

// Absorb returns e with what another entry for the same peer knows apart from its
// keys: an earlier date, and all that it undoes.
func (e Entry) Absorb(other Entry) Entry {
	if other.RecognizedAt.Before(e.RecognizedAt) {
		e.RecognizedAt = other.RecognizedAt
	}
	e.Undo(other.Undoes)
	return e
}

func sortedSet(texts []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(texts)))
}

// A Joined is the outcome of [Join].
type Joined struct {
	// Entry is the one entry to list. It needs a new signature if it differs from Winner.
	Entry Entry
	// Winner is the one of the two whose key was kept.
	Winner Entry
	// Forked is whether neither key follows from the other, so that one may be a thief's.
	Forked bool
}

// Join makes one entry of the two that two clones wrote for the same peer, given the
// key history that each of them pins. The result has the earlier date, undoes all that
// either does, and keeps the key:
//  1. whose history supersedes the other's;
//  2. else, at a fork, that a person forced, because a thief can always act later;
//  3. else that was pinned later.
func Join(a, b Entry, historyA, historyB *keyring.History) Joined {
	aWins := Supersedes(historyA, historyB)
	bWins := Supersedes(historyB, historyA)
	relation := keyring.Compare(historyA, historyB).Relation
	forked := !aWins && !bWins && (relation == keyring.Forks || relation == keyring.Unrelated)
	switch {
	case aWins || bWins: // Rule 1.
	case forked && (a.KeyChangedBy == Forced) != (b.KeyChangedBy == Forced): // Rule 2.
		bWins = b.KeyChangedBy == Forced
	default: // Rule 3. A tie goes to the entry that undoes more, and then to the earlier recognition.
		bWins = cmp.Or(
			b.KeyChangedAt.Compare(a.KeyChangedAt),
			len(b.Undoes)-len(a.Undoes),
			a.RecognizedAt.Compare(b.RecognizedAt),
		) > 0
	}
	if bWins {
		a, b = b, a
		historyA, historyB = historyB, historyA
	}
	joined := a.Absorb(b)
	if move := keyring.Compare(historyB, historyA); move.Theft && !b.Head.IsZero() {
		joined.Leave(FormerHistory{Head: b.Head, StolenFrom: move.Shared})
	}
	return Joined{Entry: joined, Winner: a, Forked: forked}
}

// Supersedes reports whether one key history extends another, or displaces it.
func Supersedes(later, earlier *keyring.History) bool {
	relation := keyring.Compare(earlier, later).Relation
	return relation == keyring.Extends || relation == keyring.Displaces
}
