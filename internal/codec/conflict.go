package codec

import (
	"bytes"
	"errors"
	"regexp"
)

// ConflictMarker matches a line with which git marks a conflict in a merge.
var ConflictMarker = regexp.MustCompile(`^(<{7}|\|{7}|={7}|>{7})`)

// Sides splits a file that has git conflict markers into two: one with every conflict
// resolved our way, and one with every conflict resolved theirs.
func Sides(data []byte) (ours, theirs []byte) {
	section := byte('>') // the first byte of the last marker; '>' is outside any conflict
	for line := range bytes.Lines(data) {
		// Outside a conflict, a line such as "=======" is ordinary text.
		if ConflictMarker.Match(line) && (section != '>' || line[0] == '<') {
			section = line[0]
			continue
		}
		if section == '>' || section == '<' {
			ours = append(ours, line...)
		}
		if section == '>' || section == '=' {
			theirs = append(theirs, line...)
		}
	}
	return ours, theirs
}

// conflict returns an error if the file holds a git conflict marker. That is the
// likeliest reason for a file in a repository not to parse.
func conflict(data []byte) error {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if bytes.HasPrefix(line, []byte("<<<<<<< ")) {
			return atLine(number, errors.New("the file holds a Git conflict marker: resolve the merge"))
		}
	}
	return nil
}
