package gitrun

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Git reports most failures only in words, among which it and the host repeat names that
// people chose. This file keeps those names from being taken for the words.

var (
	// quoted matches a name in quotes. An apostrophe within a word opens none.
	quoted = regexp.MustCompile(`(?m)\B'.*?'\B|\B".*?"\B`)
	// word matches a word, a mark or a line break. A URL, path, ref or DID is one word.
	word = regexp.MustCompile(`[\pL\pN_/]+(?:[.:@%+~-]+[\pL\pN_/]+)*|\S|\n`)
)

// words returns text in lower case, with a space on each side of every word and mark, and
// with nothing between quotes.
func words(text string) string {
	text = quoted.ReplaceAllString(strings.ToLower(text), "''")
	return " " + strings.Join(word.FindAllString(text, -1), " ") + " "
}

// Says reports whether err is a failure with any of these phrases, as whole words. It does
// not look into what git quoted, for which a phrase may have an empty pair of single quotes.
//
// A host, a branch or an id can be any one word, so a phrase must be more than that.
func Says(err error, phrases ...string) bool {
	f, ok := errors.AsType[*Failure](err)
	return ok && slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(f.words, words(p)) })
}
