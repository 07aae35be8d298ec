package codec

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// parseNodes is decode with workarounds for the valid YAML that yaml.v3 would change
// or refuse: a %YAML 1.2 directive, certain characters, and a block whose text starts
// with a tab.
func parseNodes(data []byte, budget int) (*yaml.Node, error) {
	if err := checkDirectives(data); err != nil {
		return nil, err
	}
	data = asVersion11(data)
	found, err := prescan(data)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return decodeWithTabs(data, budget)
	}
	// Each awkward character is swapped for one that the file does not use, and
	// swapped back after parsing.
	masks, err := unusedRunes(data, len(found))
	if err != nil {
		return nil, err
	}
	root, err := decodeWithTabs(bytes.Map(translate(found, masks), data), budget)
	if err != nil {
		return nil, err
	}
	unmask := translate(masks, found)
	eachNode(root, func(n *yaml.Node) { n.Value = strings.Map(unmask, n.Value) })
	return root, nil
}

// asVersion11 respells a "%YAML 1.2" directive as 1.1, the only version that
// yaml.v3 lets by. It does nothing else with it, and we type scalars by 1.2.
func asVersion11(data []byte) []byte {
	for rest := data; len(rest) > 0; {
		start := len(data) - len(rest)
		var line []byte
		line, rest = cutLine(rest)
		version, ok := bytes.CutPrefix(line, []byte("%YAML"))
		if ok && bytes.HasPrefix(bytes.TrimLeft(version, " \t"), []byte("1.2")) {
			data = bytes.Clone(data)
			data[start+bytes.IndexByte(line, '2')] = '1'
			break
		}
		if text := bytes.TrimLeft(line, " \t"); len(text) > 0 && text[0] != '#' && line[0] != '%' {
			break // the document has begun
		}
	}
	return data
}

// awkward reports whether yaml.v3 refuses r, or takes it for a line break.
func awkward(r rune) bool {
	return 0x7F <= r && r <= 0x9F || r == 0x2028 || r == 0x2029 || r == 0xFEFF || r == 0xFFFE || r == 0xFFFF
}

// prescan lists the distinct awkward characters, and refuses control characters
// here because yaml.v3 would not say where they are.
func prescan(data []byte) (found []rune, err error) {
	for i := 0; i < len(data); i++ {
		c := data[i]
		if c-' ' < 0x7F-' ' || c == '\n' || c == '\r' || c == '\t' {
			continue
		}
		if c < ' ' {
			return nil, atLine(lineOf(data, i), fmt.Errorf("the control character %U is not allowed", c))
		}
		r, size := utf8.DecodeRune(data[i:])
		if awkward(r) && !slices.Contains(found, r) {
			found = append(found, r)
		}
		i += size - 1
	}
	return found, nil
}

// translate returns a function that maps each character of from to the one at the same
// place in to.
func translate(from, to []rune) func(rune) rune {
	return func(r rune) rune {
		if r >= 0x7F {
			if i := slices.Index(from, r); i >= 0 {
				return to[i]
			}
		}
		return r
	}
}

// unusedRunes returns n characters that data holds neither raw nor escaped. It
// starts with the private-use planes, but a file can use those up.
func unusedRunes(data []byte, n int) ([]rune, error) {
	const lowest, escape = 0x10000, len(`\U0010FFFF`)
	used := map[rune]bool{}
	for i, c := range data {
		if c >= 0xF0 {
			r, _ := utf8.DecodeRune(data[i:])
			used[r] = true
		} else if c == '\\' && i+escape <= len(data) && data[i+1] == 'U' {
			if r, err := strconv.ParseInt(string(data[i+2:i+escape]), 16, 32); err == nil {
				used[rune(r)] = true
			}
		}
	}
	var unused []rune
	for r := unicode.MaxRune; r >= lowest; r-- {
		if !used[r] {
			unused = append(unused, r)
			if len(unused) == n {
				return unused, nil
			}
		}
	}
	return nil, fmt.Errorf("%w: over a million different characters", ErrTooLarge)
}

// tabBlock is what may be a block scalar whose text starts with a tab.
type tabBlock struct {
	offset int // of the line after the header
	indent []byte
}

// decodeWithTabs gets past yaml.v3's refusal of such a block by giving it a
// first line that is taken out again.
func decodeWithTabs(data []byte, budget int) (*yaml.Node, error) {
	root, err := decode(data, budget)
	if syntax, ok := errors.AsType[*syntaxError](err); !ok || !strings.Contains(syntax.problem, "tab character") {
		return root, err
	}
	var blocks []tabBlock
	header := regexp.MustCompile(`[|>][-+]?\r?\n()(?: *\r?\n)*( +)\t`)
	for _, m := range header.FindAllSubmatchIndex(data, -1) {
		blocks = append(blocks, tabBlock{m[2], data[m[4]:m[5]]})
	}
	if len(blocks) == 0 {
		return nil, err
	}
	mark, err := unusedRunes(data, 1)
	if err != nil {
		return nil, err
	}
	// Only the parser can tell a header from text that looks like one. If any
	// line landed in text, parse again without those.
	for range 2 {
		root, confirmed, err := decodeMarked(data, blocks, string(mark), budget)
		if err != nil || len(confirmed) == len(blocks) {
			return root, err
		}
		blocks = confirmed
	}
	return nil, &syntaxError{problem: "found a tab character where indentation is expected"}
}

// decodeMarked parses data with a numbered line at the start of each block, and
// returns the blocks whose line did begin a block scalar.
func decodeMarked(data []byte, blocks []tabBlock, mark string, budget int) (*yaml.Node, []tabBlock, error) {
	var marked []byte
	added := make([]int, len(blocks)) // line numbers in marked
	done, line := 0, 0
	for i, b := range blocks {
		before := data[done:b.offset]
		marked = fmt.Appendf(append(marked, before...), "%s%s%d\n", b.indent, mark, i)
		line += lineOf(before, len(before))
		added[i] = line
		done = b.offset
	}
	original := func(line int) int {
		above, _ := slices.BinarySearch(added, line)
		return line - above
	}
	root, err := decode(append(marked, data[done:]...), budget)
	if err != nil {
		if syntax, ok := errors.AsType[*syntaxError](err); ok {
			syntax.line = original(syntax.line)
		}
		return nil, nil, err
	}
	var confirmed []tabBlock
	eachNode(root, func(n *yaml.Node) {
		n.Line = original(n.Line)
		if rest, ok := strings.CutPrefix(n.Value, mark); ok && n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			number, text, _ := strings.Cut(rest, "\n")
			if i, err := strconv.Atoi(number); err == nil && i < len(blocks) {
				confirmed = append(confirmed, blocks[i])
				n.Value = text
			}
		}
	})
	return root, confirmed, nil
}
