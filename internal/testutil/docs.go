package testutil

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

// Pages returns the paths of the project's manual.
func Pages(t testing.TB) []string {
	t.Helper()
	return slices.Concat(Must(filepath.Glob(Path("*.md"))), Must(filepath.Glob(Path("docs/*.md"))))
}

// Blocks returns a page's fenced blocks in one language.
func Blocks(t testing.TB, page, language string) []string {
	t.Helper()
	text, err := os.ReadFile(page)
	Check(t, err)
	var blocks []string
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(match[1]))
	}
	return blocks
}
