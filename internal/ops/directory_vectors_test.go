package ops

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
)

func TestDirectoriesHaveTheFingerprintsOfTheVectors(t *testing.T) {
	var cases []struct{ Name, Expect, Fingerprint, File string }
	data := testutil.Must(os.ReadFile(testutil.Path("testdata/vectors/directories.json")))
	testutil.Check(t, json.Unmarshal(data, &cases))
	if len(cases) == 0 {
		t.Fatal("no cases")
	}
	for _, c := range cases {
		if c.Expect != "valid" {
			continue
		}
		got, err := directoryFingerprint(testutil.Must(peers.ParseDirectory([]byte(c.File))))
		if err != nil || got != c.Fingerprint {
			t.Errorf("%s: got %q and %v, want %q", c.Name, got, err, c.Fingerprint)
		}
	}
}
