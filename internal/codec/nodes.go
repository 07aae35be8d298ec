package codec

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// syntaxError is a complaint of yaml.v3.
type syntaxError struct {
	line    int // 0 if unknown
	problem string
}

func (e *syntaxError) Error() string {
	text := "not valid YAML: " + e.problem
	if strings.HasPrefix(e.problem, "did not find expected ','") {
		text += `: close the bracket, and inside it put quotes around text that holds ": ", " #", "?" or a bracket`
	}
	switch {
	case e.line == 0:
		return text
	case e.atStart():
		return fmt.Sprintf("line %d or below: %s", e.line, text)
	}
	return fmt.Sprintf("line %d: %s", e.line, text)
}

// atStart reports whether line is only where the faulty map or list starts.
func (e *syntaxError) atStart() bool {
	switch strings.TrimPrefix(e.problem, "did not find expected ") {
	case "key", "'-' indicator", "',' or ']'", "',' or '}'", "node content", "<document start>":
		return true
	}
	return false
}

// decode has yaml.v3 parse exactly one document of at most budget tokens, and returns
// its top node.
func decode(data []byte, budget int) (root *yaml.Node, err error) {
	input := &meter{rest: data, budget: budget}
	defer func() {
		if recover() != nil {
			root, err = nil, &syntaxError{problem: "the parser gave up on it"}
		}
		if input.err != nil {
			root, err = nil, input.err
		}
	}()
	var documents [2]yaml.Node
	decoder := yaml.NewDecoder(input)
	input.watch(decoder)
	switch err := decoder.Decode(&documents[0]); {
	case errors.Is(err, io.EOF):
		return nil, errEmpty
	case err != nil:
		return nil, explainYAML(err)
	}
	switch err := decoder.Decode(&documents[1]); {
	case errors.Is(err, io.EOF):
		return documents[0].Content[0], nil
	case err != nil:
		return nil, explainYAML(err)
	}
	return nil, &syntaxError{documents[1].Line, "a second document starts here, and a file holds only one"}
}

// explainYAML turns an error of yaml.v3 into a [syntaxError] that says how to mend the
// file. It has to parse the error's text, because yaml.v3 gives it no type.
func explainYAML(err error) error {
	e := &syntaxError{problem: strings.TrimPrefix(err.Error(), "yaml: ")}
	if rest, ok := strings.CutPrefix(e.problem, "line "); ok {
		var line string
		line, e.problem, _ = strings.Cut(rest, ": ")
		e.line, _ = strconv.Atoi(line)
		if e.atStart() {
			e.line++ // yaml.v3 counts these from zero
		}
	}
	if e.problem == "found incompatible YAML document" {
		e.problem = "the %YAML directive names a version other than 1.1 or 1.2: remove that line"
	}
	if rest, ok := strings.CutPrefix(e.problem, "unknown anchor '"); ok {
		name, _, _ := strings.Cut(rest, "'")
		e.problem = fmt.Sprintf(`the alias %s has no anchor: put quotes around text that starts with "*"`,
			excerpt(name))
	}
	if e.problem == "found character that cannot start any token" {
		e.line = max(e.line, 1) // yaml.v3 names no line for the first
		e.problem = "a tab, ` or @ starts a value: " +
			"indent with spaces, remove any Markdown fence, and put quotes around such text"
	}
	if e.problem == "mapping values are not allowed in this context" {
		e.problem = `unexpected ":": check the indentation, and put quotes around text that holds ": "`
	}
	return e
}

func eachNode(n *yaml.Node, visit func(*yaml.Node)) {
	visit(n)
	for _, child := range n.Content {
		eachNode(child, visit)
	}
}
