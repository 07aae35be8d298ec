package main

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

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// A document is an input that the library parses and judges, as it would a file.
// It stays as the client wrote it, since what is signed keeps the order of its keys.
type document struct{ json.RawMessage }

// An input describes and reads the arguments of a tool.
type input[In any] struct {
	schema *jsonschema.Schema
	// enforced takes any document, whose schema is only a guide.
	enforced *jsonschema.Resolved
}

func newInput[In any]() input[In] {
	schema, err := jsonschema.For[In](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[document](): {}}})
	must(err)
	words := map[string][]string{
		"mode": modes, "transport": transports, "decision": decisions, "type": proposalTypes, "stage": stages, "targetType": targetTypes, "state": threadStates,
	}
	for name, property := range schema.Properties {
		// A slice comes as "null or array", and some clients refuse a list of types.
		if len(property.Types) > 0 {
			property.Type, property.Types = "array", nil
		}
		for _, word := range words[name] {
			property.Enum = append(property.Enum, word)
		}
	}
	if schema.Properties["targetType"] != nil { // an exit from an agreement finds its own peers
		schema.Required = slices.DeleteFunc(schema.Required, func(name string) bool { return name == "peerDid" })
	}
	enforced, err := schema.CloneSchemas().Resolve(nil)
	must(err)
	for name, guide := range documentSchemas() {
		if property := schema.Properties[name]; property != nil {
			guide.Description, schema.Properties[name] = property.Description, guide
		}
	}
	return input[In]{schema, enforced}
}

// documentSchemas names no optional term, because a client might fill it with a
// null that we would then sign.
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
	return map[string]*jsonschema.Schema{"agreement": terms, "requirements": list(texts("id", "description", "mustOrShould", "rationale"))}
}

// read returns the request, and every peer that it names.
func (i input[In]) read(raw json.RawMessage) (in In, named []string, err error) {
	if blank(raw) {
		raw = json.RawMessage("{}")
	}
	if raw = bytes.TrimSpace(raw); raw[0] != '{' {
		return in, nil, errors.New("the arguments must be a JSON object")
	}
	var given []member
	for _, m := range members(raw) {
		// An empty text that is required gets the library's own explanation.
		if blank(m.value) && (m.value[0] != '"' || !slices.Contains(i.schema.Required, m.key)) {
			continue
		}
		if m.key != "agreement" {
			m.value = tidy(m.value)
		}
		given = append(given, m)
	}
	raw = join('{', given)
	var values map[string]any
	var who struct {
		PeerDID                string
		AlsoPeerDIDs, PeerDIDs []string
	}
	if err = json.Unmarshal(raw, &values); err == nil {
		err = i.enforced.Validate(values)
	}
	if err == nil {
		err = errors.Join(json.Unmarshal(raw, &in), json.Unmarshal(raw, &who))
	}
	if err != nil {
		return in, nil, fmt.Errorf("invalid arguments: %w", err)
	}
	return in, slices.Concat([]string{who.PeerDID}, who.AlsoPeerDIDs, who.PeerDIDs), nil
}

// blank is whether a value is what clients fill an unused input with: null, empty
// text, or a list or object that holds nothing else.
func blank(raw json.RawMessage) bool {
	var v any
	return len(raw) == 0 || json.Unmarshal(raw, &v) == nil && blankValue(v)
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

// refuseGitURLs keeps an agent, which a peer's text may have steered, from aiming
// git and the user's credentials at a repository. The error repeats no URL.
func (s *toolServer) refuseGitURLs(ctx context.Context, t tool, named []string) error {
	for _, peer := range named {
		if _, err := git.ParseURL(expandHome(peer), s.dir); peer == "" || errors.Is(err, git.ErrNotURL) {
			continue
		}
		if t.name == "flyway_recognize" {
			// This form only spells a DID, and git is not run for it.
			id, _ := did.FromRepoURL(peer)
			if _, _, onGitHub := id.GitHubRepo(); onGitHub && strings.HasPrefix(peer, "https://") {
				continue
			}
		} else if s.isPeerName(ctx, peer) {
			continue
		}
		return errors.New("a peer is given by its DID, name or folder; only a person can name a git URL or a bare repository, with: flyway recognize <git URL>")
	}
	return nil
}

// isPeerName tells a name such as "ops:north" from git's host:path form.
func (s *toolServer) isPeerName(ctx context.Context, name string) bool {
	_, err := s.with(ctx, func(m *flyway.Murmuration) (report, error) {
		trust, err := m.Peers().Load(ctx)
		if err == nil {
			_, err = trust.Find(ctx, name)
		}
		return nil, err
	})
	return err == nil
}
