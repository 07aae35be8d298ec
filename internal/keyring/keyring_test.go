package keyring_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/sign"
)

func add(t testing.TB, h *keyring.History, key string, c keyring.Change) (*keyring.History, error) {
	c.Signer, c.KeyID, c.Reason = testutil.Signer(key), "#"+key, cmp.Or(c.Reason, keyring.Rotation)
	return h.Append(t.Context(), c)
}

// sample has the keys a and b, and the recovery key r.
func sample(t testing.TB) *keyring.History {
	h := keyring.Start(did.MustParse("did:web:example.org"), sign.Key{ID: "#a", Public: testutil.Signer("a").Public()})
	return testutil.Must(add(t, h, "b", keyring.Change{Endorser: testutil.Signer("a"), Commit: testutil.Signer("r").Public()}))
}

func TestEntriesThatBreakARuleAreRefused(t *testing.T) {
	b := testutil.Signer("b")
	for cause, c := range map[string]struct {
		key string
		keyring.Change
	}{
		"used before":            {"a", keyring.Change{Endorser: b}},
		"not the one":            {"c", keyring.Change{Endorser: testutil.Signer("a")}},
		"changes the recovery":   {"c", keyring.Change{Endorser: b, Commit: testutil.Signer("x").Public()}},
		"may not be the working": {"r", keyring.Change{Endorser: b}},
		"its own key stolen":     {"b", keyring.Change{Endorser: b, StolenSince: "#b"}},
		"takes the recovery key": {"c", keyring.Change{Endorser: b, StolenSince: "#a"}},
		"stolenSince is missing": {"c", keyring.Change{Endorser: b, Reason: keyring.Stolen}},
	} {
		if _, err := add(t, sample(t), c.key, c.Change); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "entry 2") {
			t.Errorf("got %v, want entry 2 and %q", err, cause)
		}
	}
}

// The forger holds the new key, and so can sign whatever it likes around the endorsement.
func TestAForgedEndorsementIsRefused(t *testing.T) {
	file := record.Read(testutil.Must(codec.ParseJSON(testutil.Must(sample(t).File(keyring.Pending{})), 1<<20)), nil)
	c := testutil.Signer("c")
	entry := file.Key("entries").Items()[0].Object().Without("signature").With("key", keyring.KeyTree(sign.Key{ID: "#c", Public: c.Public()}))
	entry = testutil.Must(keyring.Sign(t.Context(), c, "#c", "flyway-v1:key-entry", entry, "signature"))
	if _, err := keyring.Parse(codec.JSON(file.Object().With("entries", []any{entry}))); err == nil || !strings.Contains(err.Error(), "its endorsement") {
		t.Errorf("got %v", err)
	}
}

func TestCompare(t *testing.T) {
	h, b := sample(t), testutil.Signer("b")
	thief := testutil.Must(add(t, h, "t", keyring.Change{Endorser: b}))
	owner := testutil.Must(add(t, h, "o", keyring.Change{Endorser: testutil.Signer("r")}))
	for name, c := range map[string]struct {
		ours, offered *keyring.History
		want          keyring.Relation
		doubt         bool
	}{
		"endorsed":       {h, thief, keyring.Extends, false},
		"unendorsed":     {h, testutil.Must(add(t, h, "c", keyring.Change{})), keyring.Extends, true},
		"unknown reason": {h, testutil.Must(add(t, h, "c", keyring.Change{Endorser: b, Reason: "novel"})), keyring.Extends, true},
		"shorter":        {thief, h, keyring.Stale, false},
		"working keys":   {thief, testutil.Must(add(t, h, "c", keyring.Change{Endorser: b})), keyring.Forks, true},
		"recovery":       {thief, owner, keyring.Displaces, false},
		"thief returns":  {owner, thief, keyring.Forks, true},
		"two recoveries": {owner, testutil.Must(add(t, h, "c", keyring.Change{Endorser: testutil.Signer("r")})), keyring.Forks, true},
	} {
		if got := keyring.Compare(c.ours, c.offered); got.Relation != c.want || (got.Doubt != "") != c.doubt {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	whole := sample(f)
	f.Add(testutil.Must(whole.File(keyring.Pending{})))
	f.Fuzz(func(t *testing.T, data []byte) {
		if h, _ := keyring.Parse(data); h != nil && h.Head().Digest != whole.Head().Digest {
			t.Errorf("a history that nobody signed verifies:\n%s", data)
		}
	})
}

func FuzzPart(f *testing.F) {
	digests := []keyring.Digest{{1}, {2}, {3}}
	list := testutil.Must(keyring.NewList(digests, func(_ keyring.Part, data []byte) error { f.Add(data); return nil }))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := list[0].Parse(data); err == nil && !slices.Equal(got, digests) {
			t.Errorf("%q reads as %v", data, got)
		}
	})
}

// signedAgain returns the history with its last entry's signature in other bytes,
// as whoever holds that entry's key can make it.
func signedAgain(t *testing.T, h *keyring.History, key string) *keyring.History {
	file := testutil.Must(codec.ParseJSON(testutil.Must(h.File(keyring.Pending{})), 1<<20)).(jsonv.Object)
	entries := file.Value("entries").([]any)
	last := entries[len(entries)-1].(jsonv.Object).Without("signature")
	signer := testutil.NonceSigner(key)
	entries[len(entries)-1] = testutil.Must(keyring.Sign(t.Context(), signer, "#"+key, "flyway-v1:key-entry", last, "signature"))
	return testutil.Must(keyring.Parse(codec.JSON(file)))
}

func TestAThiefCannotPutTheRecoveryKeyOnItsSideOfAFork(t *testing.T) {
	r := testutil.Signer("r")
	recovered := testutil.Must(add(t, sample(t), "c", keyring.Change{Endorser: r}))
	thief := testutil.Must(add(t, signedAgain(t, recovered, "c"), "t", keyring.Change{Endorser: testutil.Signer("c")}))
	owner := testutil.Must(add(t, recovered, "d", keyring.Change{Endorser: r, StolenSince: "#c"}))
	if got := keyring.Compare(thief, owner); got.Relation != keyring.Displaces || got.Shared != 2 || got.Doubt != "" {
		t.Errorf("the owner's return gave %+v", got)
	}
	if got := keyring.Compare(owner, thief); got.Relation != keyring.Forks {
		t.Errorf("the thief's return gave %+v", got)
	}
}

func TestAListInManySmallPartsIsRefused(t *testing.T) {
	list := keyring.List{{Digest: keyring.Digest{1}, First: keyring.Digest{1}, Count: 1}, {Digest: keyring.Digest{2}, First: keyring.Digest{2}, Count: 1}}
	_, err := add(t, sample(t), "c", keyring.Change{Endorser: testutil.Signer("b"), Vouches: list})
	if err == nil || !strings.Contains(err.Error(), "entry 2") || !strings.Contains(err.Error(), "not full") {
		t.Errorf("got %v", err)
	}
}
