package codec_test

import (
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/codec"
)

func TestAPastedFenceOrTabIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string][2]string{
		"```yaml\nid: a\n```\n":   {"line 1: ", "Markdown fence"},
		"driver:\n\teffect: a\n":  {"line 2: ", "indent with spaces"},
		"id: a\nowner: @design\n": {"line 2: ", "put quotes"},
		"id:\u00a0a\nowner: b\n":  {"line 2: ", "line 1 has a no-break space"},
	} {
		_, err := codec.ParseYAML([]byte(text), 1<<20)
		if err == nil || !strings.HasPrefix(err.Error(), want[0]) || !strings.Contains(err.Error(), want[1]) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
