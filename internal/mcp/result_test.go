package mcp

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// pages calls a tool until it gives no nextOffset.
func (a agent) pages(tool string, args arguments) (all []answer) {
	a.t.Helper()
	for {
		got := a.call(tool, args)
		if all, args["offset"] = append(all, got), got.NextOffset; got.NextOffset == 0 {
			return all
		}
	}
}

func (a agent) whole(args arguments) string {
	a.t.Helper()
	var text strings.Builder
	for _, p := range a.pages("read", args) {
		if text.WriteString(p.Text); p.PeerText == "" || p.Cut.Result != "" {
			a.t.Fatalf("a page has no label, or is cut: %+v", p.Cut)
		}
	}
	return text.String()
}

func TestLongTextIsCutAndCanBeReadWhole(t *testing.T) {
	t.Parallel()
	all := acquainted(t, 2)
	a, b := all[0], all[1]
	lines := 3000
	if testing.Short() {
		lines = 600 // still more than one page
	}
	long := strings.Repeat("Zoë <pays> \"€5\" 🐦\n", lines) + "The end."
	clauses := testutil.Must(json.Marshal(slices.Repeat([]string{"A clause."}, 3000)))
	args := proposal(b, "terms", 2, fmt.Sprintf(`, "smallPrint": %s, "clauses": %s, "last": "Hidden."`, encode(long), clauses))
	args["body"] = long
	sent := a.call("propose", args)
	if !sent.Delivered || len(sent.Envelope) > 2*sideFieldBytes || a.whole(arguments{"result": sent.Cut.Result, "pointer": "/envelope/body/body"}) != long {
		t.Errorf("the echo has %d bytes, and its note is %+v", len(sent.Envelope), sent.Cut)
	}
	for tool, body := range map[string]string{"check": "/signals/0/envelope/body", "threads": "/threads/0/signals/0/body"} {
		got := b.call(tool, map[string]arguments{"threads": {"id": sent.ID}}[tool])
		if want := []string{body + "/agreement/clauses", body + "/agreement/smallPrint", body + "/body"}; !slices.Equal(slices.Sorted(slices.Values(got.Cut.Parts)), want) {
			t.Errorf("%s says that it cut %v", tool, got.Cut.Parts)
		}
		if b.whole(arguments{"result": got.Cut.Result, "pointer": body + "/agreement/smallPrint"}) != long {
			t.Errorf("what %s cut does not come back whole", tool)
		}
	}
	var terms struct {
		SmallPrint, Last string
		Clauses          []string
	}
	testutil.Check(t, json.Unmarshal([]byte(b.whole(arguments{"id": sent.ID, "pointer": "/body/agreement"})), &terms))
	if terms.SmallPrint != long || len(terms.Clauses) != 3000 || terms.Last != "Hidden." {
		t.Error("the terms do not come back whole")
	}
	b.refused("read", arguments{"id": sent.ID, "pointer": "/body/body", "offset": 3}, "nextOffset")
	b.refused("read", arguments{"id": sent.ID, "pointer": "/nothing"}, "nothing at")
	b.refused("read", arguments{"result": "gone"}, "no longer kept")
	b.refused("read", nil, "give one of")

	text := b.refused("threads", arguments{"id": long}, cutMark)
	if name := regexp.MustCompile(`result (\w+)\.`).FindStringSubmatch(text)[1]; !strings.Contains(b.whole(arguments{"result": name}), "The end.") {
		t.Error("the error does not come back whole")
	}
}

func TestEveryListPagesBySizeAndLosesNothing(t *testing.T) {
	t.Parallel()
	all := acquainted(t, 3)
	a, b := all[0], all[1]
	const n = 60
	directory := "schemaVersion: 0.1.0\nentries:\n"
	for i := range n {
		a.call("tension", arguments{"peerDid": b.dir, "conditions": strings.Repeat("<Long> ", 50), "effect": "E"})
		directory += fmt.Sprintf("  - {did: %q, sourceName: N, description: %s}\n", didOf(i), strings.Repeat("x", 500+i/(n-1)*50_000))
	}
	testutil.Check(t, os.WriteFile(filepath.Join(b.dir, "all.yaml"), []byte(directory), 0o644))
	// Files that do not parse make a list beside the page, which must not crowd it out.
	const junk = 150
	folder := filepath.Dir(b.call("check", nil).Signals[0].Path)
	for i := range junk {
		testutil.Check(t, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%0100d.yaml", i)), []byte("["), 0o644))
	}
	for _, c := range []struct {
		tool string
		args arguments
		want int
	}{
		{"check", arguments{}, n + junk},
		{"threads", arguments{}, n},
		{"agenda", arguments{}, n + junk},
		{"discover", arguments{"directoryUrl": "all.yaml"}, n},
		{"status", arguments{"limit": 1}, 2},
	} {
		pages, got := b.pages(c.tool, c.args), 0
		for _, p := range pages {
			got += len(p.Signals) + len(p.Threads) + len(p.Items) + len(p.Matches) + len(p.Peers.Entries)
		}
		if got != c.want || len(pages) < 2 || len(pages) > 20 {
			t.Errorf("%s gives %d items on %d pages, want %d", c.tool, got, len(pages), c.want)
		}
	}
}

func TestAnyValueFitsAndSaysWhereItWasCut(t *testing.T) {
	t.Parallel()
	var value func(t *rapid.T, depth int) any
	text := func(t *rapid.T) string {
		return strings.Repeat(rapid.StringN(0, 4, -1).Draw(t, "text"), rapid.SampledFrom([]int{1, 1, 30, 900}).Draw(t, "times"))
	}
	value = func(t *rapid.T, depth int) any {
		switch kind := rapid.IntRange(0, 3).Draw(t, "kind"); {
		case depth == 0 || kind == 0:
			return text(t)
		case kind == 1:
			return slices.Repeat([]any{1.5, value(t, depth-1)}, rapid.IntRange(0, 6).Draw(t, "items"))
		default:
			return map[string]any{"a": value(t, depth-1), text(t): value(t, depth-1), "z": nil}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		raw, size := testutil.Must(json.Marshal(value(t, 3))), rapid.IntRange(leastBytes, reportBytes).Draw(t, "size")
		var note cutNote
		got := note.fit(raw, size, "", true)
		if !json.Valid(got) || len(got) > size || (len(note.Parts) > 0) != (len(raw) > size) {
			t.Fatalf("%d bytes become %d, for a limit of %d, with the parts %v", len(raw), len(got), size, note.Parts)
		}
	})
}
