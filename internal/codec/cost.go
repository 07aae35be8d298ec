package codec

import (
	"bytes"
	"fmt"
	"io"
	"reflect"

	"gopkg.in/yaml.v3"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// This file bounds what a stranger's file can make yaml.v3 spend. Left alone, it
//
//   - compares each %TAG directive with all those before it;
//   - copies a directive's prefix into every node that uses it;
//   - walks back over all pending comments for each level of nesting that ends,
//     and allows 10,000 levels;
//   - builds up to two nodes of 160 bytes for each token, which may be one byte.

// checkDirectives refuses many or long %TAG lines. It looks at the whole file,
// because a second document has directives too.
func checkDirectives(data []byte) error {
	found := 0
	for at := 0; ; at++ {
		i := bytes.Index(data[at:], []byte("%TAG"))
		if i < 0 {
			return nil
		}
		at += i
		if at > 0 && data[at-1] != '\n' && data[at-1] != '\r' {
			continue
		}
		line, _ := cutLine(data[at:])
		found++
		if found > limits.TagDirectives || len(line) > limits.TagDirective {
			return atLine(lineOf(data, at), fmt.Errorf(
				"%w: a file may have %d %%TAG directives of %d bytes each, and needs none: remove them",
				ErrTooLarge, limits.TagDirectives, limits.TagDirective))
		}
	}
}

// cutLine splits data after its first line, which for YAML a lone CR also ends.
func cutLine(data []byte) (line, rest []byte) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end < 0:
		return data, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return data[:end], data[end+2:]
	}
	return data[:end], data[end+1:]
}

// tokenBudget is how many tokens a file may hold, if its kind may have limit bytes.
func tokenBudget(size, limit int) int {
	if limit <= limits.Record {
		return limits.YAMLTokens
	}
	return max(limits.YAMLTokens, size/limits.YAMLTokenBytes)
}

// A meter feeds a file to yaml.v3 in small chunks, and stops once the file has proved
// to nest too deeply or to hold too many tokens.
//
// Only a YAML scanner can tell a comma in a list from a comma in text, and an attacker
// could make a second scanner disagree with the first. So the meter reads the counters
// in yaml.v3's own scanner. It uses reflection, because they are not exported. That
// module is frozen, and if the fields were ever renamed, every file would be refused.
type meter struct {
	rest   []byte
	budget int
	err    error // why it stopped

	tokens, comments, indents, flowLevel reflect.Value
}

// watch finds the counters in the decoder that reads from m.
func (m *meter) watch(decoder *yaml.Decoder) {
	scanner := reflect.ValueOf(decoder).Elem().FieldByName("parser").Elem().FieldByName("parser")
	m.tokens, m.comments = scanner.FieldByName("tokens_parsed"), scanner.FieldByName("comments")
	m.indents, m.flowLevel = scanner.FieldByName("indents"), scanner.FieldByName("flow_level")
}

func (m *meter) Read(p []byte) (int, error) {
	const chunk = 512
	switch {
	case m.indents.Len()+int(m.flowLevel.Int()) > limits.Depth:
		m.err = errTooDeep
	case int(m.tokens.Int())+limits.YAMLComment*m.comments.Len() > m.budget:
		m.err = fmt.Errorf("%w: it holds over %d keys, values, comments and marks between them, "+
			"which is the limit for a file that is not laid out as flyway writes it",
			ErrTooLarge, m.budget)
	case len(m.rest) == 0:
		return 0, io.EOF
	default:
		n := copy(p[:min(chunk, len(p))], m.rest)
		m.rest = m.rest[n:]
		return n, nil
	}
	return 0, m.err
}
