package people

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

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
	roll
	// text is the rule as it was read. Its digest also covers fields that we do not know.
	text   []byte
	digest string
}

// NewRule returns the rule that requires so many of these people. Their order, and that of
// their keys, makes no difference. With no people and none required, it is the empty rule.
func NewRule(all []Person, required int) (*Rule, error) {
	if len(all) == 0 && required == 0 {
		return &Rule{}, nil
	}
	if len(all) > limits.People {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, errCrowd)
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
	err := next.readPeople(top.Key("people"))
	if err == nil {
		err = next.readRequired(top.Key("required"))
	}
	if err == nil {
		next.digest, err = sign.Digest(next.text)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	*r = next
	return nil
}

func (r *Rule) readPeople(list *record.Field) error {
	for i, item := range list.Items() {
		name, keys := item.Key("name").Text(), item.Key("keys").SomeItems()
		if err := cmp.Or(list.Err(), r.addPerson(name)); err != nil {
			return err
		}
		for _, key := range keys {
			text := key.Text()
			if err := cmp.Or(list.Err(), r.addKey(i, text)); err != nil {
				return err
			}
		}
	}
	return list.Err()
}

func (r *Rule) readRequired(field *record.Field) error {
	n, isNumber := field.Value().(float64)
	switch {
	case len(r.people) == 0:
		return errors.New("it names nobody")
	case !isNumber:
		field.Want("a number")
		return field.Err()
	case n < 1 || n > float64(len(r.people)) || n != float64(int(n)):
		return fmt.Errorf("it must require from 1 to %d approvals, one of each person at most, not %v",
			len(r.people), n)
	}
	r.required = int(n)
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
