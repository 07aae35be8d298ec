package codec

import (
	"errors"
	"fmt"

	"gopkg.in/yaml.v3"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// ParseYAML reads one YAML document of at most limit bytes by the 1.2 core
// schema, restricted to JSON values.
func ParseYAML(data []byte, limit int) (any, error) {
	data, err := admit(data, limit)
	if err != nil {
		return nil, err
	}
	if v, ok := readLayout(data); ok {
		return v, nil
	}
	return readYAML(data, limit)
}

// readYAML is the yaml.v3 path, which is the authority on what a file means.
func readYAML(data []byte, limit int) (any, error) {
	root, err := readNodes(data, limit)
	if err != nil {
		return nil, err
	}
	return readTree(root, limit, nil)
}

// readNodes parses a file with yaml.v3. To a syntax error it adds the likely cause, if
// it sees one.
func readNodes(data []byte, limit int) (*yaml.Node, error) {
	root, err := parseNodes(data, tokenBudget(len(data), limit))
	if err != nil && !errors.Is(err, ErrTooLarge) {
		if marker := conflict(data); marker != nil {
			return nil, marker
		}
		return nil, withStandIn(err, data)
	}
	return root, err
}

// readTree turns nodes into a tree. It fills in source, unless that is nil.
func readTree(root *yaml.Node, limit int, source *Source) (any, error) {
	r := yamlReader{budget: int64(limit) * limits.Expansion}
	return r.value(root, 1, source)
}

// punctuation is about what JSON adds to a value: quotes or brackets, and a comma.
const punctuation = 3

// yamlReader turns nodes into a tree.
type yamlReader struct {
	budget  int64
	size    int64 // about the length of the tree so far as compact JSON
	copies  int64 // values that aliases have added
	values  int64 // all values, with those
	deepest int
	anchors map[*yaml.Node]anchor // only those read to their end
}

// anchor is a value that aliases share, so that expanding one costs nothing.
type anchor struct {
	value  any
	size   int64
	values int64
	height int
	source *Source
}

// grow accounts for size more bytes that reach down to depth.
func (r *yamlReader) grow(n *yaml.Node, size int64, depth int) error {
	r.size += size
	r.deepest = max(r.deepest, depth)
	switch {
	case depth > limits.Depth:
		return atLine(n.Line, errTooDeep)
	case r.size > r.budget:
		return atLine(n.Line, fmt.Errorf("%w: over %d bytes once aliases are expanded", ErrTooLarge, r.budget))
	}
	return nil
}

// value reads n. If n is a map or list, it is the depth'th from the top.
func (r *yamlReader) value(n *yaml.Node, depth int, source *Source) (any, error) {
	if n.Kind == yaml.AliasNode {
		return r.alias(n, depth, source)
	}
	if n.Anchor == "" {
		return r.content(n, depth, source)
	}
	size, values, deepest := r.size, r.values, r.deepest
	r.deepest = 0
	v, err := r.content(n, depth, source)
	if r.anchors == nil {
		r.anchors = map[*yaml.Node]anchor{}
	}
	r.anchors[n] = anchor{
		value: v, size: r.size - size, values: r.values - values, height: r.deepest - depth, source: source,
	}
	r.deepest = max(r.deepest, deepest)
	return v, err
}

// alias returns the value that an alias stands for, and counts it against the limits
// as if it were written out.
func (r *yamlReader) alias(n *yaml.Node, depth int, source *Source) (any, error) {
	a, ok := r.anchors[n.Alias]
	if !ok {
		return nil, atLine(n.Line, fmt.Errorf("%w: the alias %s is inside the value it stands for",
			ErrTooLarge, excerpt(n.Value)))
	}
	if source != nil {
		if a.source != nil {
			*source = *a.source
		}
		source.line = n.Line
	}
	// Sharing costs us nothing, but whoever reads the tree pays for each copy.
	r.values += a.values
	r.copies += a.values
	if r.copies > limits.AliasValues {
		return nil, atLine(n.Line, fmt.Errorf("%w: aliases repeat over %d values", ErrTooLarge, limits.AliasValues))
	}
	return a.value, r.grow(n, a.size, depth+a.height)
}

// content reads a node that is not an alias.
func (r *yamlReader) content(n *yaml.Node, depth int, source *Source) (any, error) {
	source.note(n.Line, n.Value)
	r.values++
	if n.Kind == yaml.ScalarNode {
		v, err := scalar(n)
		if err != nil {
			return nil, atLine(n.Line, err)
		}
		if _, isNumber := v.(float64); isNumber && source != nil {
			source.bareNumber = n.Style == 0
		}
		return v, r.grow(n, int64(len(n.Value)+punctuation), depth-1)
	}
	if err := r.grow(n, punctuation, depth); err != nil {
		return nil, err
	}
	switch {
	case n.Kind == yaml.SequenceNode && n.Tag == "!!seq":
		return r.list(n, depth, source)
	case n.Kind == yaml.MappingNode && n.Tag == "!!map":
		return r.object(n, depth, source)
	}
	return nil, atLine(n.Line, badTag(n.Tag))
}

// scalar returns a scalar's value. It ignores the tags that yaml.v3 infers, because
// those follow YAML 1.1.
func scalar(n *yaml.Node) (any, error) {
	switch {
	case n.Style == 0:
		return typePlain(n.Value)
	case n.Style&yaml.TaggedStyle != 0:
		return typeTagged(kind(n.Tag), n.Value)
	}
	return n.Value, nil
}

func (r *yamlReader) list(n *yaml.Node, depth int, source *Source) (any, error) {
	list := make([]any, len(n.Content))
	for i, item := range n.Content {
		var err error
		if list[i], err = r.value(item, depth+1, source.addItem()); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (r *yamlReader) object(n *yaml.Node, depth int, source *Source) (any, error) {
	object := make(jsonv.Object, 0, len(n.Content)/2)
	var keys keySet
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, err := r.key(n.Content[i], depth+1)
		if err != nil {
			return nil, err
		}
		if err := keys.add(object, key); err != nil {
			return nil, atLine(n.Content[i].Line, err)
		}
		member := source.addMember(key)
		v, err := r.value(n.Content[i+1], depth+1, member)
		if err != nil {
			return nil, err
		}
		if member != nil {
			member.keyLine = n.Content[i].Line
		}
		object = append(object, jsonv.Member{Key: key, Value: v})
	}
	return object, nil
}

func (r *yamlReader) key(n *yaml.Node, depth int) (string, error) {
	// The usual key is spared the allocation of passing through an interface.
	if n.Kind == yaml.ScalarNode && n.Style == 0 && n.Anchor == "" && kindOf(n.Value) == kindText {
		return n.Value, r.grow(n, int64(len(n.Value)+punctuation), 0)
	}
	v, err := r.value(n, depth, nil)
	if err != nil {
		return "", err
	}
	key, ok := v.(string)
	if !ok {
		return "", atLine(n.Line, errors.New("a key is not text: put quotes around it"))
	}
	return key, nil
}
