package flyway_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

func squeezed(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestTheGoInTheDocsIsCompiled(t *testing.T) {
	var code string
	for _, name := range slices.Concat(must(filepath.Glob("*.go")), must(filepath.Glob("examples/*/*.go")), must(filepath.Glob("internal/scenarios/*.go"))) {
		code += squeezed(string(must(os.ReadFile(name))))
	}
	for _, page := range []string{"README.md", "docs/embedding.md", "docs/serving.md"} {
		for _, block := range testutil.Blocks(t, page, "go") {
			if !strings.Contains(code, squeezed(block)) {
				t.Errorf("%s shows Go that is in no file:\n%s", page, block)
			}
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	for _, page := range testutil.Pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if heading := `(?mi)^#+ ` + strings.ReplaceAll(link[2], "-", ".") + `$`; link[2] != "" && !regexp.MustCompile(heading).Match(must(os.ReadFile(target))) {
				t.Errorf("%s links to #%s, which %s lacks", page, link[2], target)
			}
		}
	}
}

// shell runs the one block of a page that holds the text, in dir.
func shell(t *testing.T, page, holding, dir string, env ...string) string {
	t.Helper()
	return script(t, block(t, page, holding), dir, env...)
}

func block(t *testing.T, page, holding string) string {
	t.Helper()
	blocks := slices.DeleteFunc(testutil.Blocks(t, page, "sh"), func(b string) bool { return !strings.Contains(b, holding) })
	if len(blocks) != 1 {
		t.Fatalf("%s has %d blocks with %q", page, len(blocks), holding)
	}
	return blocks[0]
}

func script(t *testing.T, text, dir string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testutil.Program(t, "bash"), "-euo", "pipefail", "-c", text)
	cmd.Dir = dir
	cmd.Env = slices.Concat(cmd.Environ(), []string{"GOPROXY=off", "GOSUMDB=off", "GOWORK=off"}, env)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v\n%s", text, err, out)
	}
	return string(out)
}

func TestTheCommandInstallsFromAGitURLAndRunsAsTheDocsShow(t *testing.T) {
	testutil.Program(t, "git")
	// The origin has the files as they are now, committed or not.
	origin, bin := t.TempDir(), t.TempDir()
	script(t, `git init --quiet --bare "$GIT_DIR"
		GIT_WORK_TREE=. git add -- . ':!testdata'
		GIT_WORK_TREE=. git -c user.name=Test -c user.email=test@example.org commit --quiet -m Release`,
		".", "GIT_DIR="+origin, "GIT_CONFIG_GLOBAL="+os.DevNull)
	shell(t, "docs/command.md", "FLYWAY_URL", t.TempDir(), "FLYWAY_URL=file://"+filepath.ToSlash(origin), "GOBIN="+bin)

	path := "PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH")
	if out := shell(t, "README.md", "flyway -C ops init", t.TempDir(), path); !strings.Contains(out, "1 thread (1 waiting for us)") {
		t.Errorf("the README's commands print:\n%s", out)
	}
	if out := shell(t, "docs/command.md", "sent_id", t.TempDir(), path); !strings.Contains(out, "5 records alike, 0 differences") {
		t.Errorf("the conversation prints:\n%s", out)
	}
}

func TestAnotherModuleImportsTheLibraryAsTheREADMEShows(t *testing.T) {
	dir := t.TempDir()
	example := strings.NewReplacer("package flyway_test", "package main", "func Example()", "func main()").Replace(string(must(os.ReadFile("example_test.go"))))
	testutil.Check(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(example), 0o644))
	script(t, "go mod init example.org/user", dir)
	steps := block(t, "README.md", "go mod edit")
	// Tidying needs our dependencies' own test dependencies, which `go test` does not
	// download. Our pinned versions stand in for it, unless the cache is known to be whole.
	cache := "GOPROXY=file://" + filepath.ToSlash(strings.TrimSpace(script(t, "go env GOMODCACHE", dir))) + "/cache/download"
	if os.Getenv("FLYWAY_TEST_TIDY") == "" {
		steps = strings.Replace(steps, "go mod tidy", `sed -n '/^require (/,/^)/p' "$FLYWAY/go.mod" >>go.mod; cp "$FLYWAY/go.sum" .`, 1)
	}
	script(t, steps, dir, "FLYWAY="+must(os.Getwd()), cache, "GOFLAGS=-e")
	if out := script(t, "go run -buildvcs=false .", dir); !strings.Contains(out, "delivered: true") {
		t.Errorf("the example prints:\n%s", out)
	}
}
