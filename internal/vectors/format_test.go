package vectors

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// testdata/vectors/README.md describes these types for other implementations.

// files has the text of each file by its path.
type files map[string]string

type readerFile struct {
	DID   string `json:"did"`
	Files files  `json:"files"`
}

type profileCase struct {
	Name     string   `json:"name"`
	History  string   `json:"history"`
	Profiles []string `json:"profiles"`
	Expect   []string `json:"expect"`
	Latest   string   `json:"latest,omitempty"`
}

type historyCase struct {
	Name    string   `json:"name"`
	Expect  string   `json:"expect"`
	Entry   int      `json:"entry,omitempty"`
	Digests []string `json:"digests,omitempty"`
	File    string   `json:"file"`
}

type part struct {
	Digest string `json:"digest"`
	First  string `json:"first"`
	Count  int    `json:"count"`
}

type listCase struct {
	Name   string `json:"name"`
	Expect string `json:"expect"`
	Part   part   `json:"part"`
	File   string `json:"file"`
}

type agreementCase struct {
	Name     string   `json:"name"`
	Expect   string   `json:"expect"`
	Digest   string   `json:"digest,omitempty"`
	Unsigned []string `json:"unsigned,omitempty"`
	Trust    files    `json:"trust,omitempty"`
	File     string   `json:"file"`
}

// A scene is what the reader has on file, and what it must make of that.
type scene struct {
	Name      string            `json:"name"`
	Standings map[string]string `json:"standings,omitempty"`
	Refused   map[string]string `json:"refused,omitempty"`
	States    []state           `json:"states,omitempty"`
	Trust     files             `json:"trust,omitempty"`
	Records   files             `json:"records"`
}

type state struct {
	ID     string `json:"id"`
	Digest string `json:"digest"`
	State  string `json:"state"`
}

func pathOf(name string) string { return testutil.Path("testdata/vectors/" + name) }

func read[T any](t *testing.T, name string) (v T) {
	t.Helper()
	testutil.Check(t, json.Unmarshal(testutil.Must(os.ReadFile(pathOf(name))), &v))
	return v
}

func TestTheFilesAreWhatTheGeneratorMakes(t *testing.T) {
	for name, content := range map[string]any{
		"reader.json": reader(), "profiles.json": profileCases(), "key-histories.json": historyCases(), "vouch-lists.json": listCases(),
		"agreement-files.json": agreementCases(), "standings.json": standingScenes(), "notices.json": noticeScenes(), "states.json": stateScenes(),
	} {
		want := append(testutil.Must(json.MarshalIndent(content, "", " ")), '\n')
		if os.Getenv("FLYWAY_UPDATE") != "" {
			testutil.Check(t, os.WriteFile(pathOf(name), want, 0o644))
		} else if !bytes.Equal(testutil.Must(os.ReadFile(pathOf(name))), want) {
			t.Errorf("%s is out of date; run with FLYWAY_UPDATE=1", name)
		}
	}
}
