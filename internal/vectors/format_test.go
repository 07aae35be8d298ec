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
	Name       string   `json:"name"`
	Expect     string   `json:"expect"`
	Entry      int      `json:"entry,omitempty"`
	Digests    []string `json:"digests,omitempty"`
	Unapproved []int    `json:"unapproved,omitempty"`
	File       string   `json:"file"`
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

type ruleCase struct {
	Name   string `json:"name"`
	Expect string `json:"expect"`
	Digest string `json:"digest,omitempty"`
	Rule   string `json:"rule"`
}

// A claim is what the protocol calls an approval's act, key id and digest.
type claim struct {
	Act    string `json:"act"`
	KeyID  string `json:"verificationKeyId"`
	Digest string `json:"digest"`
}

type approvalCase struct {
	Name string `json:"name"`
	claim
	Message   string   `json:"message"`
	Counted   []string `json:"counted"`
	Enough    bool     `json:"enough"`
	Rule      string   `json:"rule"`
	Approvals []object `json:"approvals"`
}

type copyCase struct {
	Name   string `json:"name"`
	Digest string `json:"digest,omitempty"`
	Signal string `json:"signal"`
}

type followCase struct {
	Name        string `json:"name"`
	Expect      string `json:"expect"`
	Fingerprint string `json:"fingerprint,omitempty"`
	Trust       files  `json:"trust,omitempty"`
	Published   files  `json:"published"`
}

type exportCase struct {
	Name       string   `json:"name"`
	Expect     string   `json:"expect"`
	ApprovedBy []string `json:"approvedBy,omitempty"`
	// Values has what comes of checking each value as b's fingerprint.
	Values map[string]string `json:"values,omitempty"`
	File   string            `json:"file"`
}

type directoryCase struct {
	Name        string   `json:"name"`
	Expect      string   `json:"expect"`
	DIDs        []string `json:"dids,omitempty"`
	Fingerprint string   `json:"fingerprint,omitempty"`
	File        string   `json:"file"`
}

type listingCase struct {
	Name      string `json:"name"`
	Expect    string `json:"expect"`
	Directory string `json:"directory"`
	Published files  `json:"published"`
}

type moveCase struct {
	Name    string `json:"name"`
	Address string `json:"address,omitempty"`
	Trust   files  `json:"trust,omitempty"`
	Records files  `json:"records"`
}

type commit struct {
	Hash   string `json:"hash"`
	Object string `json:"object"`
	Files  files  `json:"files"`
}

type sealCase struct {
	Name   string `json:"name"`
	Expect string `json:"expect"`
	// Branch is the default branch, oldest first.
	Branch []commit `json:"branch"`
	Sealed commit   `json:"sealed"`
}

func pathOf(name string) string { return testutil.Path("testdata/vectors/" + name) }

func read[T any](t *testing.T, name string) (v T) {
	t.Helper()
	testutil.Check(t, json.Unmarshal(testutil.Must(os.ReadFile(pathOf(name))), &v))
	return v
}

func readAll[T any](t *testing.T, names ...string) (all []T) {
	t.Helper()
	for _, name := range names {
		all = append(all, read[[]T](t, name)...)
	}
	return all
}

func TestTheFilesAreWhatTheGeneratorMakes(t *testing.T) {
	for name, content := range map[string]any{
		"reader.json": reader(), "profiles.json": profileCases(), "key-histories.json": historyCases(), "vouch-lists.json": listCases(),
		"agreement-files.json": agreementCases(), "standings.json": standingScenes(), "notices.json": noticeScenes(), "states.json": stateScenes(),
		"rules.json": ruleCases(), "approvals.json": approvalCases(), "copies.json": copyCases(),
		"approved-histories.json": approvedHistoryCases(), "following.json": followCases(),
		"approved-signals.json": approvalScenes(), "approved-files.json": approvedFileCases(),
		"approved-exports.json": exportCases(), "directories.json": directoryCases(), "listings.json": listingCases(),
		"moves.json": moveCases(), "seals.json": sealCases(), "digests.json": digestCases(),
	} {
		want := append(testutil.Must(json.MarshalIndent(content, "", " ")), '\n')
		if os.Getenv("FLYWAY_UPDATE") != "" {
			testutil.Check(t, os.WriteFile(pathOf(name), want, 0o644))
		} else if !bytes.Equal(testutil.Must(os.ReadFile(pathOf(name))), want) {
			t.Errorf("%s is out of date; run with FLYWAY_UPDATE=1", name)
		}
	}
}
