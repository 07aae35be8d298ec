package cli

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/peers"
)

// names says what to call each murmuration in text for people.
type names struct {
	lookUp func(flyway.DID) (string, error)
	known  map[flyway.DID]string
}

// newNames reads nothing until a name is wanted, so that it sees what the command has changed.
func newNames(ctx context.Context, m *flyway.Murmuration) *names {
	load := sync.OnceValues(func() (*peers.Trust, error) { return m.Peers().Load(ctx) })
	lookUp := func(id flyway.DID) (string, error) {
		trust, err := load()
		if err != nil {
			return "", err
		}
		return trust.Name(ctx, id)
	}
	return &names{lookUp, map[flyway.DID]string{}}
}

// longestName keeps a name from wrapping, which would let a peer start a line.
const longestName = 60

var oneWord = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN_.&'-]*$`)

// name returns a murmuration's name if that is unambiguous, and otherwise its DID. A name of
// more than one word is put in quotes, so that no part of it can pass for our own words.
// It is not for a suggested command, or where a person must compare identities.
func (p *printer) name(id flyway.DID) string {
	if p.names == nil {
		return id.String()
	}
	if shown, ok := p.names.known[id]; ok {
		return shown
	}
	shown, err := p.names.lookUp(id)
	switch {
	// What is being reported has happened, and a DID is always right, so an error stops nothing.
	case err != nil, shown == "", utf8.RuneCountInString(shown) > longestName:
		shown = id.String()
	case !oneWord.MatchString(shown):
		shown = `"` + shown + `"`
	}
	p.names.known[id] = shown
	return shown
}

func (p *printer) nameAll(ids []flyway.DID) string {
	all := make([]string, len(ids))
	for i, id := range ids {
		all[i] = p.name(id)
	}
	return strings.Join(all, ", ")
}
