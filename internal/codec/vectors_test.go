package codec

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"reflect"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

func vectors() fs.FS { return os.DirFS("../../testdata/vectors") }

func vector(t testing.TB, name string) []byte {
	t.Helper()
	data, err := fs.ReadFile(vectors(), name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func fromJSON(t testing.TB, text string) any {
	t.Helper()
	v, err := ParseJSON([]byte(text), limits.Peers)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func cases(t testing.TB, name string) []jsonv.Object {
	t.Helper()
	var objects []jsonv.Object
	for _, v := range fromJSON(t, string(vector(t, name))).([]any) {
		objects = append(objects, v.(jsonv.Object))
	}
	return objects
}

func TestLayoutVectors(t *testing.T) {
	all := cases(t, "layout.json")
	if len(all) != 200 {
		t.Fatalf("%d cases", len(all))
	}
	for i, c := range all {
		if got := string(YAML(c.Value("value"))); got != c.Text("yaml") {
			t.Errorf("case %d: got\n%s\nwant\n%s", i, got, c.Text("yaml"))
		}
		roundTrip(t, c.Value("value"))
	}
}

func TestReferenceFilesAreWrittenAgainAlike(t *testing.T) {
	for _, repo := range []string{"dialogue", "agreement", "exit"} {
		seen := map[string]int{}
		err := fs.WalkDir(vectors(), "repos/"+repo, func(name string, _ fs.DirEntry, err error) error {
			parse, write := ParseYAML, YAML
			switch {
			case path.Base(name) == "did.json", path.Base(name) == "entity-statement.json":
				parse, write = ParseJSON, JSON
			case path.Ext(name) != ".yaml":
				return err
			}
			seen[path.Ext(name)]++
			data := vector(t, name)
			v, err := parse(data, limits.Record)
			for bytes.HasPrefix(data, []byte("#")) {
				_, data, _ = bytes.Cut(data, []byte("\n"))
			}
			if got := write(v); err != nil || !bytes.Equal(got, data) {
				t.Errorf("%s: %v: got\n%s\nwant\n%s", name, err, got, data)
			}
			return nil
		})
		if err != nil || seen[".yaml"] == 0 || seen[".json"] == 0 {
			t.Errorf("%s: saw %v: %v", repo, seen, err)
		}
	}
}

func holds(v any, text string) bool {
	o, _ := v.(jsonv.Object)
	for _, m := range o {
		if s, ok := m.Value.(string); ok && s == text || holds(m.Value, text) {
			return true
		}
	}
	return false
}

func TestTextVectors(t *testing.T) {
	all := cases(t, "repos/text/strings.json")
	if len(all) == 0 {
		t.Fatal("no cases")
	}
	for _, c := range all {
		name, text := c.Text("inbox"), c.Text("text")
		data := string(vector(t, "repos/text/"+name))
		v, err := ParseYAML([]byte(data), limits.Record)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		// Where npm damaged the text as it wrote, the file no longer holds it.
		if intact := c.Value("roundTrips") == true; holds(v.(jsonv.Object).Value("body"), text) != intact {
			t.Errorf("%s: intact is %v, but for %q read %s", name, intact, text, jsonv.Marshal(v))
		}
		windows, err := ParseYAML([]byte(bom+strings.ReplaceAll(data, "\n", "\r\n")), limits.Record)
		if err != nil || !reflect.DeepEqual(windows, v) {
			t.Errorf("%s with CRLF and BOM: %v: %s", name, err, jsonv.Marshal(windows))
		}
		roundTrip(t, everywhere(text))
	}
}

func BenchmarkSignal(b *testing.B) {
	data := vector(b, "repos/text/"+cases(b, "repos/text/strings.json")[0].Text("inbox"))
	v, err := ParseYAML(data, limits.Record)
	if err != nil {
		b.Fatal(err)
	}
	text := JSON(v)
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"NodesOnly", func() { _, _ = decode(data, limits.YAMLTokens) }},
		{"ParseYAML", func() { _, _ = ParseYAML(data, limits.Record) }},
		{"ParseJSON", func() { _, _ = ParseJSON(text, limits.Record) }},
		{"YAML", func() { YAML(v) }},
		{"Marshal", func() { jsonv.Marshal(v) }},
	} {
		b.Run(step.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				step.run()
			}
		})
	}
}
