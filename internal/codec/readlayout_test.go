package codec

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// agree fails if the quick reader takes a file that the yaml.v3 path refuses or
// reads otherwise. It reports whether the quick reader took it.
func agree(t failer, file []byte) bool {
	t.Helper()
	data, err := admit(file, limits.Record)
	if err != nil {
		return false
	}
	before := bytes.Clone(data)
	quick, ok := readLayout(data)
	if !bytes.Equal(data, before) {
		t.Fatalf("the quick reader changed %q", before)
	}
	if !ok {
		return false
	}
	if slow, err := readYAML(data, limits.Record); err != nil || !reflect.DeepEqual(quick, slow) {
		t.Fatalf("%q: the quick reader gave %s, and yaml.v3 %s, %v", file, jsonv.Marshal(quick), jsonv.Marshal(slow), err)
	}
	return true
}

// A maker draws trees, and files that are nearly in our layout.
type maker struct{ intN func(n int) int }

func (m maker) piece() string {
	pieces := []string{
		" ", " ", "  ", "\n", "\n", "\n\n", "\n  ", "a", "b", "word ", "a few ordinary words ", strings.Repeat("w", 70), "🌱🌱", "é",
		`"`, "'", `\`, ":", ": ", "#", " #", "-", "- ", "?", "? ", "---", "...", "|", ">", "+", "1", "2", "e3", "0x", "null", "<<", "~",
		"[]", "{}", ",", "&a ", "*a", "!", "%", "\t", "\r", "\r\n", "\x00", "\x1b", "\u0085", "\u00a0", "\u2028", bom,
	}
	return pieces[m.intN(len(pieces))]
}

func (m maker) text(most int) string {
	var s string
	for range m.intN(most) {
		if piece := m.piece(); ordinary(piece) || m.intN(8) == 1 {
			s += piece
		}
	}
	return s
}

// tree may repeat a key.
func (m maker) tree(depth int) any {
	switch kind := m.intN(8); {
	case kind < 2 && depth > 0:
		list := []any{}
		for range m.intN(4) {
			list = append(list, m.tree(depth-1))
		}
		return list
	case kind < 5 && depth > 0:
		object := jsonv.Object{}
		for range m.intN(4) {
			object = append(object, jsonv.Member{Key: m.text(4), Value: m.tree(depth - 1)})
		}
		return object
	case kind == 5:
		return []any{nil, true, false, 0.0, -1.5, 1e21, 1e-7}[m.intN(7)]
	}
	return m.text(24)
}

func (m maker) file() []byte {
	v := m.tree(3)
	if m.intN(4) == 1 {
		v = nested(v, m.intN(limits.Depth+2))
	}
	data := YAML(v)
	if m.intN(4) == 1 {
		data = append([]byte("#"+m.text(4)+"\n"), data...)
	}
	for range m.intN(3) {
		at := m.intN(len(data))
		data = slices.Replace(data, at, at+m.intN(2), []byte(m.piece())...)
	}
	if m.intN(4) == 1 {
		data = bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))
	}
	return data
}

func TestTheQuickReaderAgreesWithYAML(t *testing.T) {
	t.Parallel()
	const files = 30_000
	m, taken := maker{rand.New(rand.NewPCG(12, 1)).IntN}, 0
	for range files {
		if agree(t, m.file()) {
			taken++
		}
	}
	if taken < files/5 || taken > files*4/5 {
		t.Errorf("it took %d of %d files, so they test only one side of it", taken, files)
	}
}

// FuzzQuickReader tries its input as a file, and as the choices of a maker.
func FuzzQuickReader(f *testing.F) {
	for _, c := range cases(f, "layout.json")[:20] {
		f.Add([]byte(c.Text("yaml")))
	}
	f.Add([]byte("# c\r\na:\r\n  - - 1\r\n  - \"b: \": '\"'\r\n    c: |2+\r\n       d\r\n\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		agree(t, data)
		agree(t, maker{func(n int) int {
			if len(data) < 2 {
				return 0
			}
			choice := int(data[0])<<8 | int(data[1])
			data = data[2:]
			return choice % n
		}}.file())
	})
}

func TestTheQuickReaderDeclinesWhatYAMLRefuses(t *testing.T) {
	for _, file := range []string{
		"a: 1\na: 2\n",
		wide(40) + "k30: 1\n",
		string(YAML(nested("a", limits.Depth+1))),
		string(YAML(nested([]any{}, limits.Depth))),
		string(YAML(nested(jsonv.Object{}, limits.Depth))),
		strings.Repeat("- ", limits.Depth+1) + "a\n",
		"# \x1b\na: 1\n",
		"# \xff\na: 1\n",
		"# c\ra: 1\na: 2\n",
		"a: \x1b\n",
		"a: .inf\n",
		"1: a\n",
		"# nothing\n",
		"",
	} {
		if _, err := ParseYAML([]byte(file), limits.Record); err == nil || FitsLayout([]byte(file)) {
			t.Errorf("%.80q: FitsLayout is %v, and the error %v", file, FitsLayout([]byte(file)), err)
		}
	}
}

func TestTheReferencesFilesFitHoweverTheyAreSaved(t *testing.T) {
	seen := 0
	for _, repo := range []string{"dialogue", "agreement", "exit"} {
		err := fs.WalkDir(vectors(), "repos/"+repo, func(name string, _ fs.DirEntry, err error) error {
			if path.Ext(name) != ".yaml" {
				return err
			}
			seen++
			file := string(vector(t, name))
			want, _ := readYAML([]byte(file), limits.Record)
			for saved, fits := range map[string]bool{
				file:                                   true,
				bom + file:                             true,
				strings.ReplaceAll(file, "\n", "\r\n"): true,
				"%YAML 1.2\n---\n" + file:              false,
				file + "# the end\n":                   false,
				string(JSON(want)):                     false,
			} {
				got, err := ParseYAML([]byte(saved), limits.Record)
				if err != nil || !reflect.DeepEqual(got, want) || FitsLayout([]byte(saved)) != fits {
					t.Errorf("%s as %.40q: %v; it should fit: %v", name, saved, err, fits)
				}
			}
			return nil
		})
		if err != nil || seen == 0 {
			t.Errorf("%s: %d files: %v", repo, seen, err)
		}
	}
}
