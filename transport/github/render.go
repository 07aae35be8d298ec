package github

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// marker starts every comment that holds a verdict.
const marker = "<!-- flyway verify-pr -->\n"

// render returns a verdict as Markdown. Whatever the sender chose is quoted,
// inside one code block, where GitHub makes no links, mentions or markup.
func render(v *Verdict) string {
	var b strings.Builder
	b.WriteString(marker)
	if v.Valid && len(v.Files) == 0 {
		fmt.Fprintf(&b, "### flyway: valid\n\nAt commit %s, this pull request holds only our own records, "+
			"sealed by our key. The verdict holds for no other commit.\n", v.Head)
		return b.String()
	}
	if v.Valid {
		fmt.Fprintf(&b, "### flyway: valid\n\n"+
			"At commit %s, this pull request only adds valid signals from recognized peers.", v.Head)
	} else {
		fmt.Fprintf(&b, "### flyway: not valid\n\n"+
			"At commit %s, this pull request is not a valid delivery of signals. Do not merge it as one.", v.Head)
	}
	b.WriteString(" The verdict holds for no other commit.\n\n```text\n")

	items := findings(v)
	const ending = "```\n\n%d more are left out. Run `flyway verify-pr` to see them all.\n"
	for i, item := range items {
		if b.Len()+len(item)+2*len(ending) > limits.GitHubComment {
			fmt.Fprintf(&b, ending, len(items)-i)
			return b.String()
		}
		b.WriteString(item)
	}
	return b.String() + "```\n"
}

// findings returns a few lines of text for each problem and each file. Valid files come
// last, so that they are the first to be left out of a comment that is too long.
func findings(v *Verdict) []string {
	var faults, valid []string
	for _, p := range v.Problems {
		faults = append(faults, fmt.Sprintf("problem  %s: %s\n", quote(p.Code), quote(p.Detail)))
	}
	for _, f := range v.Files {
		if f.Valid {
			item := fmt.Sprintf("valid    %s\n", quote(f.Path))
			if f.Kind != "" {
				item += fmt.Sprintf("         %s from %s\n", quote(f.Kind), quote(f.From))
			}
			valid = append(valid, item)
			continue
		}
		item := fmt.Sprintf("refused  %s\n         %s: %s\n", quote(f.Path), quote(f.Code), quote(f.Detail))
		if remedy := inbox.Code(f.Code).Remedy(); remedy != "" {
			item += "         " + remedy + "\n"
		}
		faults = append(faults, item)
	}
	return append(faults, valid...)
}

// quote turns text that someone else wrote into one short, quoted line. The result cannot
// end a code block. Nor can it hold a command to GitHub Actions, which is a line that
// starts with "::" or has "##[" anywhere.
func quote(s string) string {
	n := 0
	for i := range s {
		n++
		if n > limits.GitHubQuote {
			s = s[:i] + "…"
			break
		}
	}
	return strings.NewReplacer("`", `\x60`, "##[", `##\x5b`).Replace(strconv.Quote(s))
}
