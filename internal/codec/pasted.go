package codec

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

// This file finds what a word processor or a web page puts in place of YAML's own marks.
// YAML takes such characters for text, so they either break a file or change what it says.

// Classes of characters, for the patterns below.
const (
	oddSpace   = `[\x{a0}\x{2000}-\x{200a}\x{202f}]`
	bullet     = `[‐‑‒–—―−•◦▪‣⁃·●\x{f0b7}]`
	curlyQuote = `[“”„‘’‚«»]`
)

// A standIn is a character that looks like one of YAML's marks, and is none.
type standIn struct {
	// inText matches unquoted text that has it, and inFile matches it in a file that does not parse.
	inText, inFile *regexp.Regexp
	// startsLine says that it stands for a mark only at the start of a line.
	startsLine bool
	cause      string
}

var standIns = []standIn{{
	inText: regexp.MustCompile(`^[\w-]+:` + oddSpace),
	inFile: regexp.MustCompile(`:` + oddSpace),
	cause:  `a no-break space after ":", where a key needs an ordinary one`,
}, {
	inText: regexp.MustCompile(`^-?` + oddSpace + `|` + oddSpace + `$`),
	inFile: regexp.MustCompile(`(?m)^[ -]*` + oddSpace),
	cause:  "a no-break space, where YAML needs an ordinary one or none",
}, {
	inText:     regexp.MustCompile(`^` + bullet + `(\s|` + oddSpace + `)`),
	inFile:     regexp.MustCompile(`(?m)^[ \t]*` + bullet),
	startsLine: true,
	cause:      `a bullet or a long dash, where a list needs "- "`,
}, {
	inText: regexp.MustCompile(`^([“”„][^“”„]*[“”]|[‘‚][^‘‚]*[‘’]|«[^«»]*»)$`),
	inFile: regexp.MustCompile(`(?m)(^|[:-] ) *` + curlyQuote),
	cause:  "curly quotes, where YAML needs straight ones",
}}

// standInOf returns the stand-in that text would have if it were not in quotes, or nil.
func standInOf(text string, startsLine bool) *standIn {
	if printableASCII(text) {
		return nil
	}
	for i, s := range standIns {
		if (startsLine || !s.startsLine) && s.inText.MatchString(text) {
			return &standIns[i]
		}
	}
	return nil
}

// pasted reports a stand-in in the unquoted text at the cursor.
func (p *proofreader) pasted(n *yaml.Node) {
	before := strings.TrimRight(p.file.text[:p.file.at], " \t")
	startsLine := before == "" || strings.ContainsAny(before[len(before)-1:], "\r\n")
	if s := standInOf(n.Value, startsLine); s != nil {
		const cure = ": type it again, or to keep it, put straight quotes around the whole text"
		p.note(n, "%s has "+s.cause+cure, n.Value)
	}
}

// withStandIn adds to a syntax error the first stand-in in the file, which is its likely cause.
func withStandIn(err error, data []byte) error {
	earliest, cause := len(data), ""
	for _, s := range standIns {
		if at := s.inFile.FindIndex(data); at != nil && at[0] < earliest {
			earliest, cause = at[0], s.cause
		}
	}
	if cause == "" {
		return err
	}
	return fmt.Errorf("%w; line %d has %s", err, lineOf(data, earliest), cause)
}

var errDocument = errors.New("the file is a word processor's document: save it as plain text, in UTF-8")

// isDocument reports whether a file starts as RTF, .docx and .odt, .doc or PDF do.
func isDocument(data []byte) bool {
	for _, start := range []string{`{\rtf`, "PK\x03\x04", "\xd0\xcf\x11\xe0", "%PDF-"} {
		if bytes.HasPrefix(data, []byte(start)) {
			return true
		}
	}
	return false
}
