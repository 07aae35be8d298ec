package courier_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
)

const header = "# flyway receipt: our own note of how far a signal got. Not signed; safe to delete.\n"

func releasedReceipt(via, state, at, rest string) string {
	return fmt.Sprintf("%sschema: flyway-receipt-v0\ntransport: %s\nstate: %s\ndelivered: %v\nat: %s\n%s",
		header, via, state, state != "recorded", at, rest)
}

func lineReceipt(via, state, at string) string {
	return fmt.Sprintf(`%s{"schema":"flyway-receipt-v0","transport":%q,"state":%q,"at":%q}`+"\n", header, via, state, at)
}

func TestAMergedReceiptReadsAsTheOneThatKnowsMost(t *testing.T) {
	const early, late = "2026-09-01T00:00:00.000Z", "2026-09-02T00:00:00.000Z"
	old := func(via, state, at string) string {
		return releasedReceipt(via, state, at, "detail: |-\n  state: accepted\n\n  {"+via+"}\n")
	}
	forms := []func(via, state, at string) string{old, lineReceipt}
	p, dir := inMemory(t), t.TempDir()
	for _, c := range []struct{ better, worse [2]string }{
		{[2]string{"accepted", early}, [2]string{"recorded", late}},
		{[2]string{"declined", late}, [2]string{"offered", early}},
		{[2]string{"recorded", late}, [2]string{"recorded", early}},
	} {
		for n := range 16 {
			testutil.WriteFiles(t, dir, map[string]string{
				"0":    forms[n&1]("better", c.better[0], c.better[1]),
				"1":    forms[n>>1&1]("worse", c.worse[0], c.worse[1]),
				"base": []string{"", old("base", "recorded", "2026-08-01T00:00:00.000Z")}[n>>2&1],
			})
			ours := fmt.Sprint(n >> 3)
			testutil.Git(t, dir, "merge-file", "--union", ours, "base", fmt.Sprint(1-n>>3))
			merged := string(testutil.Must(os.ReadFile(filepath.Join(dir, ours))))
			for _, file := range []string{merged, "\ufeff" + strings.ReplaceAll(merged, "\n", "\r\n")} {
				p.putReceipt(t, file)
				if r := testutil.Must(p.courier.Receipt(ctx, p.signal)); r.Transport != "better" || string(r.State) != c.better[0] {
					t.Fatalf("%q reads as %+v", file, r)
				}
			}
		}
	}
}

func TestAReformattedReceiptStillReads(t *testing.T) {
	p := inMemory(t)
	for _, file := range []string{
		"{\n  \"schema\": \"flyway-receipt-v0\",\n  \"state\": \"accepted\",\n  \"at\": \"2026-09-01T00:00:00Z\",\n}\n",
		"---\n{ schema: flyway-receipt-v0, state: accepted, at: '2026-09-01T00:00:00Z' }",
		"\"schema\": flyway-receipt-v0\nstate: accepted\n# a note\nat: 2026-09-01T00:00:00Z",
	} {
		p.putReceipt(t, file)
		p.want(t, transport.Accepted)
	}
}

func TestAReceiptIsOneLineThatYAMLReadersRead(t *testing.T) {
	p := inMemory(t)
	attempts := 0
	rapid.Check(t, func(t *rapid.T) {
		detail := "x" + rapid.OneOf(testutil.Text(), rapid.StringN(0, 100, -1)).Filter(func(s string) bool { return len(s) < 4000 }).Draw(t, "detail")
		returned, _ := p.deliver(scripted{err: errors.New(detail)})
		attempts++
		if r := testutil.Must(p.courier.Receipt(ctx, p.signal)); r.Detail != detail || r.Attempts != attempts || !r.RetryAt.Equal(returned.RetryAt) {
			t.Fatalf("%+v reads back as %+v", returned, r)
		}
		file := testutil.Must(p.a.Store.Get(ctx, layout.Receipt(p.b.DID, p.signal.ID()), 1<<20))
		tree, err := codec.ParseYAML(file, 1<<20)
		if object, _ := tree.(jsonv.Object); object.Text("detail") != detail || strings.Count(string(file), "\n") != 2 {
			t.Fatalf("as YAML, %q is %v, %v", file, tree, err)
		}
	})
}
