package keyring

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/sign"
)

// A Signed is a genuine signature: a key, and what it signed.
type Signed struct {
	Key sign.Key
	// Digest is a record's digest, or the terms digest of a co-signature.
	Digest string
	// Kind and SentAt matter only to an [Archive] by older software.
	Kind   string
	SentAt time.Time
}

// Mark returns what an archive lists for a signature. It names the key too,
// because the same terms can be co-signed by several.
func (s Signed) Mark() Digest {
	return sha256.Sum256(slices.Concat(s.Key.Public, []byte(s.Digest)))
}

// A Ring is all that we know of one identity's keys, which may be our own.
type Ring struct {
	// History ends in the key that we pinned last.
	History *History
	// Unrecognized is whether we have unrecognized the identity.
	Unrecognized bool
	// Left are the histories that we followed before, oldest first.
	Left []Branch
	// Archives say what was on file each time that a recognition ended, oldest first.
	Archives []Archive
	// Outside are keys of our own that no history names.
	Outside []sign.Key
	// Unlisted is whether older software replaced our last key. It makes no vouch
	// list, and so stands by all that the keys in Outside signed.
	Unlisted bool
}

// A Branch is a history that we no longer follow.
type Branch struct {
	*History
	// StolenFrom is the entry from which its keys count as stolen, or [NoTheft].
	StolenFrom int
}

// An Archive is our signed word for what was on file when we stopped trusting a key.
type Archive struct {
	Key sign.Key
	// Next is the key that we pinned in its place, if any. Where two clones followed
	// rival keys, no history that we still follow has one of them.
	Next sign.Key
	// Held has the [Signed.Mark] of each signature that no earlier archive has.
	Held List
	// Listed is whether the archive has that list. One by older software has only
	// Exits, the digests of the exits on file, or only Until, the time when it was
	// made.
	Listed bool
	Exits  []string // sorted
	Until  time.Time
}

// holdsExit reports whether the archive covers an exit. One with Until covers every
// exit that is dated no later. Any other covers those in Exits.
func (a Archive) holdsExit(digest string, sentAt time.Time) bool {
	if !a.Until.IsZero() {
		return !sentAt.After(a.Until)
	}
	_, found := slices.BinarySearch(a.Exits, digest)
	return found
}

// Lists has a reader for each of the two kinds of list.
type Lists struct{ Vouched, Held Reader }

// Keys returns each key that a signature may verify under, the last one pinned
// last. Several may share an id.
func (r *Ring) Keys() []sign.Key {
	all := slices.Clone(r.Outside)
	for _, a := range r.Archives {
		all = append(all, a.Key, a.Next)
	}
	for _, b := range r.Left {
		all = append(all, b.Keys()...)
	}
	all = append(all, r.History.Keys()...)
	seen := make(map[[2]string]bool, len(all))
	slices.Reverse(all)
	all = slices.DeleteFunc(all, func(k sign.Key) bool {
		name := [2]string{k.ID, string(k.Public)}
		again := seen[name]
		seen[name] = true
		return again || k.Public == nil
	})
	slices.Reverse(all)
	return all
}

// Standing says what a signature by one of [Ring.Keys] is worth:
//  1. While we recognize the identity, it is current if by the pinned key, and
//     vouched if on a list of the history that we follow.
//  2. Otherwise it is stray unless one of our archives holds it.
//  3. It is then disowned if its key is [Ring.Stolen], and held if not. It is also
//     held if a history that we followed after the theft vouched for it.
func (r *Ring) Standing(s Signed, read Lists) (sign.Standing, error) {
	// Rule 1.
	standing := sign.Current
	if !s.Key.Equal(r.History.Head().Key) {
		vouched, err := r.vouches(r.History, s, read.Vouched)
		if err != nil {
			return "", err
		}
		standing = ""
		if vouched {
			standing = sign.Vouched
		}
	}
	if standing.Valid() && !r.Unrecognized {
		return standing, nil
	}

	// Rule 2.
	if held, err := r.Holds(s, read.Held); !held || err != nil {
		return sign.Stray, err
	}

	// Rule 3.
	if standing.Valid() {
		return sign.Held, nil
	}
	stolen, since := r.theft(s.Key)
	if !stolen {
		return sign.Held, nil
	}
	for _, b := range since {
		if b.StolenFrom != NoTheft {
			continue // its lists may be the thief's
		}
		if vouched, err := r.vouches(b.History, s, read.Vouched); vouched || err != nil {
			return sign.Held, err
		}
	}
	return sign.Disowned, nil
}

// Stolen reports whether a key falls under a declared theft, so that what it signed
// and no list vouches for is disowned rather than held. That is so for every key
// that came before the declaration, in the history or outside it, and for the keys
// of a branch that the owner's history displaced. It is never so for the last key.
func (r *Ring) Stolen(key sign.Key) bool {
	stolen, _ := r.theft(key)
	return stolen
}

// theft is [Ring.Stolen]. If the theft is declared in a former history, it also
// returns that history and those that we followed after it. The owner made their lists
// knowing of the theft.
func (r *Ring) theft(key sign.Key) (stolen bool, since []Branch) {
	if key.Equal(r.History.Head().Key) {
		return false, nil
	}
	if r.History.stolenAmong(r.Left, key) {
		return true, nil
	}
	// A former history says nothing of the keys that came after it.
	later := r.History.Since(key) >= 0
	for i, b := range slices.Backward(r.Left) {
		on := b.Since(key) >= 0
		earlier := !later && r.lastArchive(key) < r.lastArchive(b.Head().Key)
		if b.until(key) > b.StolenFrom || (on || earlier) && b.stolenAmong(r.Left[:i], key) {
			return true, r.Left[i:]
		}
		later = later || on
	}
	return false, nil
}

// lastArchive returns the place of the last archive of a key, or -1.
func (r *Ring) lastArchive(key sign.Key) int {
	for i, a := range slices.Backward(r.Archives) {
		if a.Key.Equal(key) {
			return i
		}
	}
	return -1
}

// vouches reports whether the owner stands by a signature of an ended key, going by
// the history h.
func (r *Ring) vouches(h *History, s Signed, read Reader) (bool, error) {
	if r.Unlisted && !h.Ended(s.Key) && slices.ContainsFunc(r.Outside, s.Key.Equal) {
		return true, nil
	}
	digest, err := ParseDigest(s.Digest)
	if err != nil {
		return false, nil //nolint:nilerr // no list can hold it
	}
	return h.Vouches(s.Key, digest, read)
}

// Holds reports whether one of our archives has a signature.
func (r *Ring) Holds(s Signed, read Reader) (bool, error) {
	if held, err := r.Marked(s, read); held || err != nil {
		return held, err
	}
	// Older software listed only exits, and let every co-signature stand. A list made
	// later for the same key took over whatever was on file.
	held := false
	for _, a := range r.Archives {
		if a.Key.Equal(s.Key) {
			held = !a.Listed && (held || s.Kind == "agreement" || s.Kind == "exit" && a.holdsExit(s.Digest, s.SentAt))
		}
	}
	return held, nil
}

// Marked reports whether the list of one of our archives has a signature.
func (r *Ring) Marked(s Signed, read Reader) (bool, error) {
	mark := s.Mark()
	for _, a := range r.Archives {
		if found, err := a.Held.Has(mark, read); found || err != nil {
			return found, err
		}
	}
	return false, nil
}
