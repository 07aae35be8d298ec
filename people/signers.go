package people

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// This file reads the format that ssh-keygen's manual describes under ALLOWED SIGNERS. Each line
// has a name, options if any, a key's type, its base64, and a comment if any.

// ParseAllowedSigners returns the people in a file of OpenSSH's allowed_signers format, in the
// order of their first lines. Lines with the same name are one person. A file that is empty, or
// has only comments, names nobody.
//
// It refuses whatever a rule could not keep to, such as a pattern for a name, or a date on which
// a key expires. Its error wraps [ErrInvalid], and names the line.
func ParseAllowedSigners(data []byte) ([]Person, error) {
	if len(data) > limits.AllowedSigners {
		return nil, fmt.Errorf("%w: the file is over %d bytes", ErrInvalid, limits.AllowedSigners)
	}
	if slices.Contains(data, 0) {
		return nil, fmt.Errorf("%w: the file is in UTF-16, or is not text: save it as UTF-8", ErrInvalid)
	}
	var all roll
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))) {
		number++
		// Files that were joined have a byte order mark where each began.
		line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
		if line == "" || line[0] == '#' {
			continue
		}
		if err := all.addLine(line); err != nil {
			return nil, fmt.Errorf("%w: line %d: %w", ErrInvalid, number, err)
		}
	}
	return all.people, nil
}

func (r *roll) addLine(line string) error {
	name, key, err := parseLine(line)
	if err != nil {
		return err
	}
	if r.placeOf(name) < 0 {
		if err := r.addPerson(name); err != nil {
			return err
		}
		if err := checkNames(r.people); err != nil {
			return err
		}
	}
	person := r.placeOf(name)
	if slices.Contains(r.people[person].Keys, key) {
		return nil
	}
	return r.addKey(person, key)
}

// parseLine quotes nothing from a line that has no public key, since it may be part of a private one.
func parseLine(line string) (name, key string, _ error) {
	if strings.Contains(line, "PRIVATE KEY--") || strings.HasPrefix(line, "PuTTY-User-Key-File") {
		return "", "", errors.New("this is a private key, which must stay secret: list a name and the .pub file's line")
	}
	words := splitOutsideQuotes(line, unicode.IsSpace)
	at := findKey(words)
	switch {
	case at < 0 && strings.Count(line, `"`)%2 == 1:
		return "", "", errors.New("a double quote is not closed")
	case at < 0:
		return "", "", errors.New("it has no public key: write a name, then a .pub file's line (ssh-ed25519 AAAA...)")
	case at == 0:
		return "", "", errors.New("the key has no name: put the person's name and a space before it")
	case findKey(strings.Fields(strings.Join(words[at+2:], " "))) >= 0:
		return "", "", errors.New("it has two keys: give each its own line")
	}
	name, err := parseName(words[0])
	if err != nil {
		return "", "", err
	}
	for _, option := range splitOutsideQuotes(strings.Join(words[1:at], ","), func(r rune) bool { return r == ',' }) {
		if err := checkOption(option); err != nil {
			return "", "", err
		}
	}
	return name, words[at] + " " + words[at+1], nil
}

// findKey returns the place of the first type that a key follows, or -1. A key starts with the
// length of its type in four bytes, so its base64 starts with AAAA.
func findKey(words []string) int {
	for i := range len(words) - 1 {
		if looksLikeKeyType(words[i]) && strings.HasPrefix(words[i+1], "AAAA") {
			return i
		}
	}
	return -1
}

func splitOutsideQuotes(text string, isSeparator func(rune) bool) []string {
	var parts []string
	start, quoted := 0, false
	for i, r := range text {
		if r == '"' {
			quoted = !quoted
		} else if !quoted && isSeparator(r) {
			parts = append(parts, text[start:i])
			start = i + utf8.RuneLen(r)
		}
	}
	return slices.DeleteFunc(append(parts, text[start:]), func(part string) bool { return part == "" })
}

func unquote(word string) (_ string, wasQuoted bool) {
	if len(word) >= 2 && word[0] == '"' && word[len(word)-1] == '"' {
		return word[1 : len(word)-1], true
	}
	return word, false
}

// bareOption matches the options without a value that can start a line of authorized_keys.
var bareOption = regexp.MustCompile(`(?i)^(restrict|cert-authority|no-touch-required|verify-required|` +
	`(no-)?(pty|user-rc|(agent|port|x11)-forwarding))(,|$)`)

func parseName(word string) (string, error) {
	name, _ := unquote(word)
	switch {
	case !utf8.ValidString(name):
		return "", errors.New("the name is not in UTF-8: save the file as UTF-8")
	case strings.Contains(name, `="`) || bareOption.MatchString(word):
		return "", errors.New("it starts with options, as in authorized_keys, and has no name: start it with one")
	case strings.Contains(name, ","):
		return "", fmt.Errorf("%s is several names, and no key belongs to two people: keep one", record.Quote(name))
	case strings.ContainsAny(name, "*?") || strings.HasPrefix(name, "!"):
		return "", fmt.Errorf("%s is a pattern: name one person", record.Quote(name))
	case strings.Contains(name, `"`):
		return "", fmt.Errorf("the name %s has a double quote inside it", record.Quote(name))
	}
	return name, nil
}

func checkOption(option string) error {
	keyword, value, _ := strings.Cut(option, "=")
	switch keyword = strings.ToLower(keyword); keyword {
	case "namespaces":
		list, wasQuoted := unquote(value)
		if !wasQuoted {
			return fmt.Errorf(`the option namespaces needs double quotes, as in namespaces=%q`, Namespace)
		}
		if !admitsNamespace(list) {
			return fmt.Errorf("the option namespaces=%s does not let the key sign for %s: add %[2]s to it, "+
				"with a comma and no space, or remove the option", record.Quote(list), Namespace)
		}
		return nil
	case "cert-authority":
		return errors.New("flyway does not enforce the option cert-authority: list each person's own key")
	case "valid-after", "valid-before":
		return fmt.Errorf("flyway does not enforce the option %s, since a rule has no dates: remove it", keyword)
	}
	return fmt.Errorf("%s is not a known option: remove it, or put double quotes around a name with spaces",
		record.Quote(option))
}

// admitsNamespace matches a list as ssh_config's manual says under PATTERNS: one pattern must
// match, and none that starts with "!" may.
func admitsNamespace(list string) bool {
	admitted := false
	for pattern := range strings.SplitSeq(list, ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		// OpenSSH takes these two characters as they are, and our namespace has neither.
		if matches, _ := path.Match(pattern, Namespace); !matches || strings.ContainsAny(pattern, `[\`) {
			continue
		}
		if negated {
			return false
		}
		admitted = true
	}
	return admitted
}
