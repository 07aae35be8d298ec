package layout

import (
	"crypto/sha256"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

func TestWhichSegmentsANewDIDMayHave(t *testing.T) {
	usable := func(text string) bool {
		id, err := did.Parse("did:web:" + text)
		return err == nil && CheckNewDID(id) == nil
	}
	refused := append(strings.Fields(`con PRN Aux nul com1 COM9 lpt0 LPT9 aux.example.org nul.tar.gz con.
		CONIN$ conout$ ops. ... .git .GIT .git. .git.. git~1 .gitmodules .GitModules .gitmodules. gitmod~1 gi7eba~1
		.gitattributes gi7d29~1 .gitignore gi250a~1`), "ops ", ".g\u200cit")
	allowed := strings.Fields(`console aux-2 null com com0 com10 lpt example.aux x.con .github .gitlab git ops.git
		gitmodules .gitmodules2 a..b ops.lock`)
	for want, segments := range map[bool][]string{false: refused, true: allowed} {
		for _, s := range segments {
			for _, text := range []string{s, s + ":x", "example.org:" + s, "example.org:" + s + ":x"} {
				if usable(text) != want {
					t.Errorf("%q is usable: %v", text, !want)
				}
			}
		}
	}
}

func TestWhichFoldersAreInTheWayOfFiles(t *testing.T) {
	for text, want := range map[string]bool{
		"example.org:ops:did.json":                true,
		"example.org:OPS:DID.json:x":              true,
		"example.org:ops:entity-statement.json":   true,
		"example.org:ops:1790000000000-0a0b.yaml": true,
		"example.org:ops:team":                    false,
		"example.org:ops:team:did.json":           false,
		"example.org:ops2:did.json":               false,
		"example.org:ops":                         false,
	} {
		if InTheWay(did.MustParse("did:web:"+text), did.MustParse("did:web:example.org:ops")) != want {
			t.Errorf("%s is in the way: %v", text, !want)
		}
	}
}

func TestTheLongestPathIsAsTheDocsSay(t *testing.T) {
	peer := did.MustParse("did:web:" + strings.Repeat("x", limits.DID-len("did:web:")))
	id := strings.Repeat("x", 128)
	var hash [sha256.Size]byte
	longest := 0
	for _, name := range []string{
		Inbox.Signal(peer, id), Outbox.Signal(peer, id), Receipt(peer, id), PrivateMark(peer, id),
		PullRequestMark(peer, id), AnswerClaim(peer, id), ConclusionClaim(peer, id), PeerHistory(peer, hash),
		Ended(peer, 1, hash), Unrecognition(peer, hash), LatestUnrecognition(peer),
	} {
		longest = max(longest, len(name))
	}
	if longest != 388 {
		t.Errorf("it has %d bytes", longest)
	}
}
