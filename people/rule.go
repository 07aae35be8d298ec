package people

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/crypto/ssh"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// ErrInvalid is wrapped by every mistake in a rule, or in a file that lists people.
var ErrInvalid = errors.New("invalid rule")

// A Person is one who may approve.
type Person struct {
	// Name is published with the rule, so it may be a handle.
	Name string `json:"name"`
	// Keys are SSH public keys, each as its type, a space and its base64.
	Keys []string `json:"keys"`
}

// A Rule names a murmuration's people, and how many must approve. It never changes. A nil
// Rule, like the zero value, names nobody and requires nothing.
type Rule struct {
	required int
	people   []Person
	// holders has each key by its bytes in the SSH wire format.
	holders map[string]holder
	// text is the rule as it was read. Its digest also covers fields that we do not know.
	text   []byte
	digest string
}

// A holder is one key of a rule, with its person's place.
type holder struct {
	person int
	key    ssh.PublicKey
}

// NewRule returns the rule that requires so many of these people. Their order, and that of
// their keys, makes no difference. With no people and none required, it is the empty rule.
func NewRule(all []Person, required int) (*Rule, error) {
	if len(all) == 0 && required == 0 {
		return &Rule{}, nil
	}
	all = clonePeople(all)
	slices.SortFunc(all, func(a, b Person) int { return strings.Compare(a.Name, b.Name) })
	if err := checkNames(all); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	list := jsonv.List(all, func(p Person) any {
		slices.Sort(p.Keys)
		return jsonv.Object{{Key: "name", Value: p.Name}, {Key: "keys", Value: jsonv.Strings(slices.Compact(p.Keys))}}
	})
	r := &Rule{}
	tree := jsonv.Object{{Key: "required", Value: float64(required)}, {Key: "people", Value: list}}
	if err := r.read(tree); err != nil {
		return nil, err
	}
	return r, nil
}

// checkNames refuses names that a reader could take for each other, or for several. It is for
// our own rule only: which names look alike changes with Unicode, and a peer's rule must not
// become invalid by that.
func checkNames(all []Person) error {
	seen := map[string]string{}
	for _, p := range all {
		if !utf8.ValidString(p.Name) || strings.ContainsFunc(p.Name, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return fmt.Errorf("the name %s has a character that cannot be shown", record.Quote(p.Name))
		}
		skeleton := record.Skeleton(p.Name)
		if other, taken := seen[skeleton]; taken && other != p.Name {
			return fmt.Errorf("the names %s and %s look alike; if they are one person, spell them the same",
				record.Quote(other), record.Quote(p.Name))
		}
		seen[skeleton] = p.Name
	}
	return nil
}

// UnmarshalJSON reads a rule as the key history holds it, into a Rule that is not in use yet.
// Its error wraps [ErrInvalid].
func (r *Rule) UnmarshalJSON(data []byte) error {
	tree, err := codec.ParseJSON(data, limits.Record)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return r.read(tree)
}

func (r *Rule) read(tree any) error {
	*r = Rule{}
	top := record.Read(tree, nil)
	if len(top.Object()) == 0 && top.Err() == nil {
		return nil
	}
	next := Rule{text: jsonv.Marshal(tree)}
	items := top.Key("people").Items()
	if len(items) > limits.People {
		return fmt.Errorf("%w: it names %d people, and the limit is %d", ErrInvalid, len(items), limits.People)
	}
	for _, item := range items {
		p := Person{Name: item.Key("name").Text()}
		for _, key := range item.Key("keys").SomeItems() {
			p.Keys = append(p.Keys, key.Text())
		}
		next.people = append(next.people, p)
	}
	required, _ := top.Key("required").Value().(float64)
	err := cmp.Or(top.Err(), next.indexKeys(), next.require(required))
	if err == nil {
		next.digest, err = sign.Digest(next.text)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	*r = next
	return nil
}

func (r *Rule) require(n float64) error {
	switch {
	case len(r.people) == 0:
		return errors.New("it names nobody")
	case n < 1 || n > float64(len(r.people)) || n != float64(int(n)):
		return fmt.Errorf("it must require from 1 to %d approvals, one of each person at most, not %v", len(r.people), n)
	}
	r.required = int(n)
	return nil
}

// indexKeys checks each person, and notes who holds each key.
func (r *Rule) indexKeys() error {
	r.holders = map[string]holder{}
	names, owners := map[string]bool{}, map[string]int{}
	for i, p := range r.people {
		name := record.Quote(p.Name)
		switch {
		case len(p.Name) > limits.PersonName:
			return fmt.Errorf("the name %s is over %d bytes", name, limits.PersonName)
		case strings.Contains(p.Name, ","):
			return fmt.Errorf("the name %s has a comma, and so would read as two", name)
		case names[p.Name]:
			return fmt.Errorf("it names %s twice", name)
		case len(p.Keys) > limits.PersonKeys:
			return fmt.Errorf("%s has %d keys, and the limit is %d", name, len(p.Keys), limits.PersonKeys)
		}
		names[p.Name] = true
		for _, text := range p.Keys {
			key, secret, err := parseKey(text)
			if err != nil {
				return fmt.Errorf("a key of %s: %w", name, err)
			}
			if other, taken := owners[secret]; taken && other != i {
				return fmt.Errorf("%s and %s have the same key, so one person would count twice",
					record.Quote(r.people[other].Name), name)
			}
			owners[secret] = i
			r.holders[string(key.Marshal())] = holder{i, key}
		}
	}
	return nil
}

// MarshalJSON returns the rule as the key history holds it.
func (r *Rule) MarshalJSON() ([]byte, error) {
	if r.Required() == 0 {
		return []byte("{}"), nil
	}
	return slices.Clone(r.text), nil
}

// Required returns how many people must approve. It is zero exactly if the rule is empty.
func (r *Rule) Required() int { return cmp.Or(r, &Rule{}).required }

// People returns those who may approve.
func (r *Rule) People() []Person { return clonePeople(cmp.Or(r, &Rule{}).people) }

// Digest identifies the rule, and is "" for the empty one. The entity statement holds it.
func (r *Rule) Digest() string { return cmp.Or(r, &Rule{}).digest }

func clonePeople(all []Person) []Person {
	all = slices.Clone(all)
	for i := range all {
		all[i].Keys = slices.Clone(all[i].Keys)
	}
	return all
}
