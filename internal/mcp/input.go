package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// A document is an input that the library parses and judges, as it would a file.
// It stays as the client wrote it, since what is signed keeps the order of its keys.
type document struct{ json.RawMessage }

// An input describes and reads the arguments of a tool.
type input[In any] struct {
	// schema is what the client is shown.
	schema *jsonschema.Schema
	// enforced is the same, except that a document may be anything. The library judges those.
	enforced *jsonschema.Resolved
}

// allowedWords has the values of each argument that takes one of a few words.
var allowedWords = map[string][]string{
	"mode":       ops.Modes,
	"transport":  ops.Transports,
	"decision":   ops.Decisions,
	"type":       ops.ProposalTypes,
	"stage":      ops.Stages,
	"targetType": ops.TargetTypes,
	"state":      ops.ThreadStates,
}

// newInput derives a tool's schema from its request type. It panics if that type has
// no schema, which no input can cause.
func newInput[In any]() input[In] {
	anyDocument := map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[document](): {}}
	schema, err := jsonschema.For[In](&jsonschema.ForOptions{TypeSchemas: anyDocument})
	if err != nil {
		panic(err)
	}
	for name, property := range schema.Properties {
		// A slice comes as "null or array", and some clients refuse a list of types.
		if len(property.Types) > 0 {
			property.Type, property.Types = "array", nil
		}
		for _, word := range allowedWords[name] {
			property.Enum = append(property.Enum, word)
		}
	}
	// An exit from an agreement, a response and an amendment find their own peers.
	has := func(name string) bool { return schema.Properties[name] != nil }
	if has("targetType") || has("subjectId") || has("amends") {
		schema.Required = slices.DeleteFunc(schema.Required, func(name string) bool { return name == "peerDid" })
	}
	enforced, err := schema.CloneSchemas().Resolve(nil)
	if err != nil {
		panic(err)
	}
	for name, guide := range documentSchemas() {
		if property := schema.Properties[name]; property != nil {
			guide.Description = property.Description
			schema.Properties[name] = guide
		}
	}
	return input[In]{schema, enforced}
}

// documentSchemas returns the schemas that guide a client in writing documents. They
// name no optional term, because a client might fill it with a null that we would then sign.
func documentSchemas() map[string]*jsonschema.Schema {
	list := func(of *jsonschema.Schema) *jsonschema.Schema { return &jsonschema.Schema{Type: "array", Items: of} }
	texts := func(names ...string) *jsonschema.Schema {
		s := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, PropertyOrder: names}
		for _, name := range names {
			s.Properties[name] = &jsonschema.Schema{Type: "string"}
		}
		return s
	}
	terms := texts("id", "participants", "driver", "purpose", "expectations", "decisionRule", "review", "exit")
	terms.Properties["participants"] = list(&jsonschema.Schema{Type: "string"})
	terms.Properties["driver"] = texts("conditions", "effect")
	terms.Properties["expectations"] = list(texts("participant", "description"))
	terms.Properties["review"] = texts("cadence")
	terms.Properties["exit"] = texts("notice")
	return map[string]*jsonschema.Schema{
		"agreement":    terms,
		"requirements": list(texts("id", "description", "mustOrShould", "rationale")),
	}
}

// read returns the request in a tool's arguments, and every peer that it names.
func (i input[In]) read(arguments json.RawMessage) (in In, namedPeers []string, err error) {
	if blank(arguments) {
		arguments = json.RawMessage("{}")
	}
	arguments = bytes.TrimSpace(arguments)
	if arguments[0] != '{' {
		return in, nil, errors.New("the arguments must be a JSON object")
	}
	arguments = i.withoutBlanks(arguments)
	if err := refuseRepeats(arguments); err != nil {
		return in, nil, err
	}
	var values map[string]any
	var named struct {
		PeerDID                         string
		AlsoPeerDIDs, PeerDIDs, Without []string
	}
	err = json.Unmarshal(arguments, &values)
	if err == nil {
		err = i.enforced.Validate(values)
	}
	if err == nil {
		err = errors.Join(json.Unmarshal(arguments, &in), json.Unmarshal(arguments, &named))
	}
	if err != nil {
		return in, nil, fmt.Errorf("invalid arguments: %w", err)
	}
	return in, slices.Concat([]string{named.PeerDID}, named.AlsoPeerDIDs, named.PeerDIDs, named.Without), nil
}

// refuseRepeats refuses an argument with two values, of which a JSON decoder would drop one.
func refuseRepeats(arguments json.RawMessage) error {
	given := map[string]json.RawMessage{}
	for _, m := range members(arguments) {
		if earlier, repeated := given[m.key]; repeated && !bytes.Equal(earlier, m.value) {
			return fmt.Errorf("invalid arguments: %q is given twice, with different values", m.key)
		}
		given[m.key] = m.value
	}
	return nil
}

// withoutBlanks drops the arguments that a client only filled in because they exist.
func (i input[In]) withoutBlanks(arguments json.RawMessage) json.RawMessage {
	var given []member
	for _, m := range members(arguments) {
		// A required text stays even if it is empty, so that the library can explain the mistake.
		requiredText := m.value[0] == '"' && slices.Contains(i.schema.Required, m.key)
		if blank(m.value) && !requiredText {
			continue
		}
		// Terms are signed exactly as they were written.
		if m.key != "agreement" {
			m.value = tidy(m.value)
		}
		given = append(given, m)
	}
	return join('{', given)
}

// blank reports whether a value is what clients fill an unused input with: null,
// empty text, or a list or object that holds nothing else.
func blank(raw json.RawMessage) bool {
	if len(raw) == 0 {
		return true
	}
	var v any
	return json.Unmarshal(raw, &v) == nil && blankValue(v)
}

func blankValue(v any) bool {
	switch v := v.(type) {
	case string:
		return strings.TrimSpace(v) == ""
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !blankValue(item) })
	case map[string]any:
		for _, item := range v {
			if !blankValue(item) {
				return false
			}
		}
		return true
	default:
		return v == nil
	}
}

// tidy drops a list's blank items, and a requirement's unused fields. It writes 5.0 as 5.
func tidy(raw json.RawMessage) json.RawMessage {
	var number float64
	if json.Unmarshal(raw, &number) == nil {
		return encode(number)
	}
	if raw[0] != '[' {
		return raw
	}
	items := slices.DeleteFunc(members(raw), func(m member) bool { return blank(m.value) })
	for i, item := range items {
		if item.value[0] == '{' {
			items[i].value = join('{', slices.DeleteFunc(members(item.value), func(m member) bool {
				return (m.key == "mustOrShould" || m.key == "rationale") && blank(m.value)
			}))
		}
	}
	return join('[', items)
}

// refuseGitURLs returns an error if an agent names a peer by a git URL. A peer's text
// may have steered the agent, and git would send the user's credentials to that URL.
// The error does not repeat the URL, which may hold credentials too.
func (s *server) refuseGitURLs(ctx context.Context, t tool, namedPeers []string) error {
	for _, peer := range namedPeers {
		_, err := git.ParseURL(ops.ExpandHome(peer), s.workspace.Dir)
		if peer == "" || errors.Is(err, git.ErrNotURL) {
			continue
		}
		if _, spellsDID := ops.GitHubDID(peer); spellsDID && t.name == recognizeTool || s.isPeerName(ctx, peer) {
			continue
		}
		return errors.New("a peer is given by its DID, name or folder; " +
			"only a person can name a git URL or a bare repository, with: flyway recognize <git URL>")
	}
	return nil
}

// isPeerName tells a peer's name such as "ops:north" from git's host:path form.
func (s *server) isPeerName(ctx context.Context, name string) bool {
	session, err := s.workspace.Open(ctx)
	if err != nil {
		return false
	}
	defer session.Close()
	return session.IsPeerName(ctx, name)
}
