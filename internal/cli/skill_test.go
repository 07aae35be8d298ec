package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestTheSkillKeepsToTheLimitsOfItsFormat(t *testing.T) {
	t.Parallel()
	var front struct{ Name, Description string }
	parts := strings.SplitN(skillText, "---\n", 3)
	testutil.Check(t, yaml.Unmarshal([]byte(parts[1]), &front))
	if parts[0] != "" || front.Name != skillName || front.Description == "" || len(front.Description) > 1024 || strings.Count(skillText, "\n") >= 500 {
		t.Errorf("the frontmatter is %+v", front)
	}
}

func TestTheCommandsInTheSkillRun(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	ops, design := filepath.Join(root, "ops"), filepath.Join(root, "design")
	for _, name := range []string{"ops", "design"} {
		succeed(t, root, "-C", name, "init", "--did", "did:web:"+name+".example.org", "--source-name", name)
	}
	succeed(t, ops, "recognize", design)
	succeed(t, design, "recognize", ops)
	terms := testutil.Blocks(t, "skill.md", "yaml")[0]
	testutil.Check(t, os.WriteFile(filepath.Join(ops, "terms.yaml"), []byte(terms), 0o644))
	testutil.Check(t, os.WriteFile(filepath.Join(design, "terms.yaml"), []byte(strings.Replace(terms, "review-times-2", "review-times", 1)), 0o644))

	id := func(out string) string {
		return regexp.MustCompile(`(?m)^  id: +(\S+)$`).FindStringSubmatch(out)[1]
	}
	theirs := func(line string) string { return id(succeed(t, design, strings.Fields(line)...)) }
	env := []string{
		"PATH=" + os.Getenv("PATH"), "GITHUB_API_URL=" + closed, "GORACE=atexit_sleep_ms=0", "PEER=" + design, "AGREEMENT=review-times",
		"THEIR_TENSION=" + theirs("tension ../ops --conditions C --effect E"),
		"THEIR_DRAFT=" + theirs("propose ../ops --type directive --stage draft --title T --body B"),
		"THEIR_TERMS=" + theirs("propose ../ops --type agreement --title T --body B --agreement-file terms.yaml"),
	}
	for line := range strings.Lines(strings.Join(testutil.Blocks(t, "skill.md", "sh"), "")) {
		cmd := exec.CommandContext(t.Context(), testutil.Program(t, "bash"), "-euc", line)
		cmd.Dir, cmd.Env = ops, env
		out, err := cmd.CombinedOutput()
		if err != nil || strings.Contains(string(out), "warning") {
			t.Fatalf("%s%v\n%s", line, err, out)
		}
		if strings.HasPrefix(line, "flyway propose") {
			env = append(env, "OUR_PROPOSAL="+id(string(out)))
		}
	}
	out := succeed(t, design, "threads")
	for _, state := range []string{"[open", "[acknowledged", "[objected", "[withdrawn", "[closed"} {
		if !strings.Contains(out, state) {
			t.Errorf("the peer has no thread that is %s]:\n%s", state, out)
		}
	}
}
