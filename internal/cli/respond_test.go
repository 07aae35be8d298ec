package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestRespondFindsThePeerButNeverGuesses(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	us := filepath.Join(root, "us")
	succeed(t, root, "-C", "us", "init", "--did", "did:web:us.example", "--source-name", "Ours")
	// raise has a new peer hand us tensions with ids of its own choice.
	raise := func(name string, ids ...string) {
		from := did.MustParse("did:web:" + name + ".example")
		succeed(t, root, "-C", name, "init", "--did", from.String(), "--source-name", name)
		succeed(t, us, "recognize", "../"+name)
		key := testutil.Must(flyway.ReadKey(filepath.Join(root, name, "flyway/keys/source.key")))
		for _, id := range ids {
			sealed := testutil.Must(envelope.Seal(t.Context(), key, from.String()+"#key-1", envelope.Draft{
				ID: id, From: from, To: did.MustParse("did:web:us.example"), SentAt: time.Now(),
				Body: envelope.Tension{Conditions: "C", Effect: "E"},
			}))
			testutil.Check(t, os.WriteFile(filepath.Join(root, "signal"), sealed.InboxFile(), 0o644))
			succeed(t, us, "receive", "../signal")
		}
	}
	raise("farm", "-own", "-shared")
	raise("mill", "-shared")

	for id, hint := range map[string]string{
		"-own":    "flyway respond -- -own <DECISION>\n",
		"-shared": "flyway respond did:web:farm.example --subject-id=-shared --decision <DECISION>\n",
	} {
		if out := succeed(t, us, "show", "--peer", "farm", "--", id); !strings.HasSuffix(out, hint) {
			t.Errorf("show prints:\n%s", out)
		}
	}
	out := succeed(t, us, "respond", "--", "-own", "acknowledge")
	if !strings.HasPrefix(out, "Responded to tension -own from farm\n") {
		t.Errorf("respond prints:\n%s", out)
	}
	out, status := inProcess(t.Context(), us, "respond", "--", "-shared", "acknowledge")
	advised := regexp.MustCompile(`(?m)^  flyway (.*)$`).FindAllStringSubmatch(out, -1)
	if status != exitFailed || len(advised) != 2 {
		t.Fatalf("status %d\n%s", status, out)
	}
	for i, name := range []string{"farm", "mill"} {
		out := succeed(t, us, strings.Fields(advised[i][1])...)
		if !strings.HasPrefix(out, "Responded to tension -shared from "+name+"\n") {
			t.Errorf("%s prints:\n%s", advised[i][0], out)
		}
	}
}
