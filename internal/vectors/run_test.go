package vectors

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

// stageOf names the stage that an error comes from. The library has no codes for these,
// so each is told by its words: the first pair of a stage and a pattern that matches.
func stageOf(err error, stages ...string) string {
	if err == nil {
		return "valid"
	}
	for pair := range slices.Chunk(stages, 2) {
		if regexp.MustCompile(pair[1]).MatchString(err.Error()) {
			return pair[0]
		}
	}
	return err.Error()
}

func TestProfiles(t *testing.T) {
	for _, c := range read[[]profileCase](t, "profiles.json") {
		h := testutil.Must(keyring.Parse([]byte(c.History)))
		var texts [][]byte
		for i, text := range c.Profiles {
			texts = append(texts, []byte(text))
			got := "counts"
			if p, err := keyring.ParseProfile([]byte(text)); err != nil {
				got = "malformed"
			} else if !h.Counts(p) {
				got = "does-not-count"
			}
			if got != c.Expect[i] {
				t.Errorf("%s: profile %d: got %s, want %s", c.Name, i, got, c.Expect[i])
			}
		}
		for range 2 {
			slices.Reverse(texts)
			got := ""
			if latest := h.LatestProfile(texts...); latest != nil {
				got = latest.Digest.String()
			}
			if got != c.Latest {
				t.Errorf("%s: the latest is %q, want %q", c.Name, got, c.Latest)
			}
		}
	}
}

func TestKeyHistories(t *testing.T) {
	for _, c := range readAll[historyCase](t, "key-histories.json", "approved-histories.json") {
		h, err := keyring.Parse([]byte(c.File))
		got := stageOf(err, "rule", "it sets a rule|under a rule", "endorsement", "its endorsement|its recovery key", "key", "used before|the working key",
			"recovery", "changes the recovery key", "theft", "it declares", "signature", "signature", "fields", `^entry \d`, "file", "")
		if got != c.Expect || c.Entry > 0 && stageOf(err, "there", fmt.Sprintf("^entry %d:", c.Entry)) != "there" {
			t.Errorf("%s: got %s (%v), want %s at entry %d", c.Name, got, err, c.Expect, c.Entry)
		}
		var digests []string
		var unapproved []int
		for i := 1; h != nil && i < len(h.Entries); i++ {
			digests = append(digests, h.Entries[i].Digest.String())
			if h.Entries[i].Unapproved {
				unapproved = append(unapproved, i)
			}
		}
		if !slices.Equal(unapproved, c.Unapproved) {
			t.Errorf("%s: the entries %v are unapproved, want %v", c.Name, unapproved, c.Unapproved)
		}
		if !slices.Equal(digests, c.Digests) {
			t.Errorf("%s: got the digests %q, want %q", c.Name, digests, c.Digests)
		}
	}
}

func TestVouchLists(t *testing.T) {
	for _, c := range read[[]listCase](t, "vouch-lists.json") {
		p := keyring.Part{Digest: testutil.Must(keyring.ParseDigest(c.Part.Digest)), First: testutil.Must(keyring.ParseDigest(c.Part.First)), Count: c.Part.Count}
		_, err := p.Parse([]byte(c.File))
		if got := stageOf(err, "order", "out of order", "line", "^line", "mismatch", "that were signed"); got != c.Expect {
			t.Errorf("%s: got %s, want %s", c.Name, got, c.Expect)
		}
	}
}

// open returns the reader and its store, with the files in trust written over its own.
func open(t *testing.T, trust files) (*flyway.Murmuration, store.Store) {
	t.Helper()
	s := storeOf(t, read[readerFile](t, "reader.json").Files.and(trust))
	opts := flyway.Options{Store: s, Signer: testutil.Signer(a.seed), Now: new(testutil.Clock).Now}
	m, err := flyway.Open(t.Context(), opts)
	testutil.Check(t, err)
	return m, s
}

func storeOf(t *testing.T, all files) store.Store {
	t.Helper()
	s := store.NewMemory()
	for name, text := range all {
		testutil.Check(t, s.Create(t.Context(), name, []byte(text)))
	}
	return s
}

func TestAgreementFiles(t *testing.T) {
	for _, c := range readAll[agreementCase](t, "agreement-files.json", "approved-files.json") {
		m, _ := open(t, c.Trust)
		a, err := m.VerifyAgreement(t.Context(), []byte(c.File))
		got := stageOf(err, "unapproved", "unapproved",
			"stray", "the ended key", "signature", "signed by", "shared-key", "with one key", "unknown-signer", "no key for a signer", "format", "")
		if got != c.Expect || err != nil && !errors.Is(err, agreement.ErrInvalid) {
			t.Errorf("%s: got %s (%v), want %s", c.Name, got, err, c.Expect)
		} else if err == nil && (a.Terms.Digest() != c.Digest || fmt.Sprint(a.Unsigned) != fmt.Sprint(c.Unsigned)) {
			t.Errorf("%s: got %s, unsigned by %v; want %s and %v", c.Name, a.Terms.Digest(), a.Unsigned, c.Digest, c.Unsigned)
		}
	}
}

func TestScenes(t *testing.T) {
	for _, file := range []string{"standings.json", "notices.json", "states.json", "approved-signals.json"} {
		for _, c := range read[[]scene](t, file) {
			t.Run(file+"/"+c.Name, func(t *testing.T) {
				order := slices.Sorted(maps.Keys(c.Records))
				play(t, c, order)
				slices.Reverse(order)
				play(t, c, order)
				rand.New(rand.NewPCG(1, 2)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
				play(t, c, order)
			})
		}
	}
}

// play stores a scene's records in one order, and checks what the reader makes of them.
// It asks for the states after each record, so that the index and the caches are built
// up in this order. A single reading at the end would always go by path.
func play(t *testing.T, c scene, order []string) {
	t.Helper()
	m, s := open(t, c.Trust)
	var got []state
	for _, name := range order {
		testutil.Check(t, s.Create(t.Context(), name, []byte(c.Records[name])))
		got = nil
		for _, want := range c.States {
			got = append(got, state{want.ID, want.Digest, stateOf(t, m, want)})
		}
	}
	if !slices.Equal(got, c.States) {
		t.Errorf("in the order %q:\n got %v\nwant %v", order, got, c.States)
	}
	standings, refused := map[string]string{}, map[string]string{}
	note := func(path string, signal *inbox.Signal, refusal *inbox.Refusal) {
		if refusal == nil {
			standings[path] = string(signal.Standing())
			return
		}
		standings[path] = cmp.Or(string(refusal.Standing), "none")
		refused[path] = string(refusal.Code)
	}
	for _, r := range testutil.Collect(t, m.Check(t.Context(), inbox.Filter{})) {
		note(r.Path, r.Signal, r.Refusal)
	}
	for _, d := range testutil.Collect(t, m.Outbox(t.Context(), inbox.Filter{})) {
		note(d.Path, d.Signal, d.Refusal)
	}
	if c.Standings != nil && !maps.Equal(standings, c.Standings) {
		t.Errorf("got the standings %v, want %v", standings, c.Standings)
	}
	if c.Standings == nil && !maps.Equal(refused, c.Refused) {
		t.Errorf("got the refusals %v, want %v", refused, c.Refused)
	}
}

// stateOf also asks the listing, since several sets of terms may share an id.
func stateOf(t *testing.T, m *flyway.Murmuration, terms state) string {
	t.Helper()
	named, err := m.Agreement(t.Context(), terms.ID)
	if !errors.Is(err, inbox.ErrNotFound) {
		testutil.Check(t, err)
	}
	for _, a := range append([]inbox.Agreement{named}, testutil.Must(m.Agreements(t.Context(), inbox.AgreementFilter{}))...) {
		if a.Terms != nil && a.Terms.Digest() == terms.Digest {
			return string(a.EffectiveState)
		}
	}
	return "absent"
}
