package ops

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/peers"
)

// This file finds where an amendment still speaks of a party that it goes on without.

// mentionsOfLeavers returns a warning for each such party whose DID or name is in the terms.
func (s *Session) mentionsOfLeavers(ctx context.Context, terms *agreement.Terms) (warnings []string, _ error) {
	if len(terms.Without()) == 0 {
		return nil, nil
	}
	trust, err := s.m.Peers().Load(ctx)
	if err != nil {
		return nil, err
	}
	fields := terms.Map()
	delete(fields, "id")
	delete(fields, "amends")
	for _, leaver := range terms.Without() {
		isMention := mentionOf(leaver, lastName(ctx, trust, leaver))
		var places []string
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if hasText(fields[key], isMention) {
				places = append(places, agreement.Change{Path: "/" + key}.Place())
			}
		}
		if len(places) > 0 {
			const format = "the terms go on without %s, but still mention it in: %s"
			warnings = append(warnings, fmt.Sprintf(format, leaver, strings.Join(places, ", ")))
		}
	}
	return warnings, nil
}

// lastName returns the name under which we recognize a party, or last did, or "". Unlike
// [peers.Trust.Name], it may be ambiguous.
func lastName(ctx context.Context, trust *peers.Trust, id flyway.DID) string {
	if peer, err := trust.Peer(ctx, id); err == nil {
		return peer.Name
	}
	// Without a name, the DID is still looked for.
	if former, _ := trust.Former(ctx, id); len(former) > 0 {
		return former[len(former)-1].Name
	}
	return ""
}

// mentionOf returns a test of whether a text holds a DID or a name, and not just as part of a longer one.
func mentionOf(id flyway.DID, name string) func(string) bool {
	pattern := regexp.QuoteMeta(id.String()) + `[.:]*($|[^\w%.:-])`
	if words := strings.Fields(regexp.QuoteMeta(name)); len(words) > 0 {
		// Scripts that have no capitals may have no spaces either, so their letters end a word too.
		const edge = `[^\p{Lu}\p{Ll}\pN]`
		pattern += `|(^|` + edge + `)` + strings.Join(words, `[\s\pZ]+`) + `($|` + edge + `)`
	}
	mention := regexp.MustCompile("(?i)" + strings.ToValidUTF8(pattern, ""))
	return func(text string) bool {
		// Another participant's DID may well contain the name.
		if other, err := did.Parse(text); err == nil {
			return other == id
		}
		return mention.MatchString(text)
	}
}

// hasText reports whether any key or text in a JSON value passes a test.
func hasText(value any, test func(string) bool) bool {
	switch value := value.(type) {
	case string:
		return test(value)
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return hasText(item, test) })
	case map[string]any:
		for key, item := range value {
			if test(key) || hasText(item, test) {
				return true
			}
		}
	}
	return false
}
