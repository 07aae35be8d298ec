package people

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/crypto/ssh"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// A roll is a list of people, which checks each name and key as it is added. A rule and an
// allowed_signers file are both read into one.
type roll struct {
	people []Person
	// holders has each key by its bytes in the SSH wire format.
	holders map[string]holder
	// owners has each person's place, by what [parseKey] returns as a key's secret.
	owners map[string]int
}

// A holder is one key of a rule, with its person's place.
type holder struct {
	person int
	key    ssh.PublicKey
}

var errCrowd = fmt.Errorf("it names more than %d people", limits.People)

// placeOf returns -1 if nobody has the name.
func (r *roll) placeOf(name string) int {
	return slices.IndexFunc(r.people, func(p Person) bool { return p.Name == name })
}

func (r *roll) addPerson(name string) error {
	switch {
	case len(r.people) == limits.People:
		return errCrowd
	case len(name) > limits.PersonName:
		return fmt.Errorf("the name %s is over %d bytes", record.Quote(name), limits.PersonName)
	case strings.Contains(name, ","):
		return fmt.Errorf("the name %s has a comma, and so would read as two", record.Quote(name))
	case r.placeOf(name) >= 0:
		return fmt.Errorf("it names %s twice", record.Quote(name))
	}
	r.people = append(r.people, Person{Name: name})
	return nil
}

func (r *roll) addKey(person int, text string) error {
	p := &r.people[person]
	if len(p.Keys) == limits.PersonKeys {
		return fmt.Errorf("%s has more than %d keys", record.Quote(p.Name), limits.PersonKeys)
	}
	key, secret, err := parseKey(text)
	if err != nil {
		return fmt.Errorf("a key of %s: %w", record.Quote(p.Name), err)
	}
	if other, taken := r.owners[secret]; taken && other != person {
		return fmt.Errorf("%s and %s have the same key, so one person would count twice",
			record.Quote(r.people[other].Name), record.Quote(p.Name))
	}
	if r.holders == nil {
		r.holders, r.owners = map[string]holder{}, map[string]int{}
	}
	r.holders[string(key.Marshal())], r.owners[secret] = holder{person, key}, person
	p.Keys = append(p.Keys, text)
	return nil
}

// checkNames refuses names that a reader could take for each other, or could not see. It is for
// our own rule only: which names look alike changes with Unicode, and a peer's rule must not
// become invalid by that.
func checkNames(all []Person) error {
	seen := map[string]string{}
	for _, p := range all {
		if !utf8.ValidString(p.Name) || strings.ContainsFunc(p.Name, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return fmt.Errorf("the name %s has a character that cannot be shown", record.Quote(p.Name))
		}
		if strings.TrimFunc(p.Name, record.Invisible) == "" {
			return errors.New("a name is blank")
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
