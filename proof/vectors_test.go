package proof_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
)

const vectorDir = "../testdata/exports"

// A vector is one entry of cases.json, which the README beside it describes.
type vector struct {
	Files     []string        `json:"files"`
	Step      int             `json:"refusedAtStep"`
	Cause     string          `json:"cause"`
	State     proof.State     `json:"effectiveState"`
	Valid     bool            `json:"valid"`
	Standings []sign.Standing `json:"standings"`
	Signals   int             `json:"signals"`
}

func TestVectors(t *testing.T) {
	t.Parallel()
	if os.Getenv("FLYWAY_NEW_EXPORT_VECTORS") != "" {
		writeVectors(t)
	}
	var vectors []vector
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(vectorDir, "cases.json"))), &vectors))
	for _, v := range vectors {
		var exports [][]byte
		for _, name := range v.Files {
			exports = append(exports, must(os.ReadFile(filepath.Join(vectorDir, name))))
		}
		p, err := proof.Verify(t.Context(), exports[0], exports[1:]...)
		if v.Step != 0 || err != nil {
			if v.Step == 0 || !errors.Is(err, proof.ErrInvalid) || !strings.Contains(err.Error(), v.Cause) {
				t.Errorf("%v: got the error %v, and want %q", v.Files, err, v.Cause)
			}
			continue
		}
		var standings []sign.Standing
		for _, s := range p.Signers {
			standings = append(standings, s.Standing)
		}
		if p.EffectiveState != v.State || p.Valid != v.Valid || !slices.Equal(standings, v.Standings) || p.Signals != v.Signals {
			t.Errorf("got %s, valid %t, %v and %d signals; want %+v", p.EffectiveState, p.Valid, standings, p.Signals, v)
		}
	}
}

// writeVectors makes the exports in sound/ and refused/ anew, under keys that it throws
// away. It leaves the answers in cases.json alone, since they follow from the rules.
func writeVectors(t *testing.T) {
	t.Helper()
	write := func(name string, export []byte) {
		check(os.MkdirAll(filepath.Join(vectorDir, filepath.Dir(name)), 0o750))
		check(os.WriteFile(filepath.Join(vectorDir, name+".json"), export, 0o600))
	}
	export, a, b := closed(t)
	write("refused/edited", []byte(strings.Replace(string(export), "signedAt: 2", "signedAt: 1", 1)))
	for _, lie := range lies(a, b) {
		d := open(export)
		lie.edit(d)
		write("refused/"+lie.name, a.resign(d))
	}

	all := groups(t, "a", "b", "c")
	a, b, c := all[0], all[1], all[2]
	a.agree("left", "", b, c)
	write("sound/before-the-exit", a.export("left"))
	stranger := c.clone()
	b.leave("left", c)
	must(c.Sync(t.Context()))
	write("sound/exit-by-notice", a.export("left"))
	a.agree("amended", "", b)
	write("sound/before-the-amendment", a.export("amended"))
	b.agree("amendment", "amended", a)
	write("sound/amendment-by-digest", b.export("amended"))
	c.rotate(flyway.RotateOptions{})
	stranger.rotate(flyway.RotateOptions{})
	write("sound/one-history", c.export("left"))
	write("sound/another-history", stranger.export("left"))
}
