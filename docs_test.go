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
	for _, pattern := range []string{"*.go", "examples/*/*.go", "internal/scenarios/*.go"} {
		for _, name := range must(filepath.Glob(pattern)) {
			code += squeezed(string(must(os.ReadFile(name))))
		}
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

// shell runs the one block of a page that contains the text, in dir.
func shell(t *testing.T, page, text, dir string, env ...string) string {
	t.Helper()
	return script(t, block(t, page, text), dir, env...)
}

func block(t *testing.T, page, text string) string {
	t.Helper()
	blocks := slices.DeleteFunc(testutil.Blocks(t, page, "sh"), func(b string) bool { return !strings.Contains(b, text) })
	if len(blocks) != 1 {
		t.Fatalf("%s has %d blocks with %q", page, len(blocks), text)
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
	env := []string{"FLYWAY_URL=file://" + filepath.ToSlash(origin), "GOBIN=" + bin}
	// Go compiles everything again in a clone. So the quick run only has it plan that
	// build, with -n, and installs from this checkout, which is compiled already.
	if compilesClone := testutil.Size(false, true); compilesClone {
		shell(t, "docs/command.md", "FLYWAY_URL", t.TempDir(), env...)
	} else {
		shell(t, "docs/command.md", "FLYWAY_URL", t.TempDir(), append(env, "GOFLAGS=-n")...)
		script(t, "go install -ldflags=-w ./examples/flyway", ".", env...)
	}

	path := "PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH")
	if out := shell(t, "README.md", "flyway -C ops init", t.TempDir(), path); !strings.Contains(out, "1 thread (1 waiting for us)") {
		t.Errorf("the README's commands print:\n%s", out)
	}
	if out := shell(t, "docs/command.md", "sent_id", t.TempDir(), path); !strings.Contains(out, "5 records alike, 0 differences") {
		t.Errorf("the conversation prints:\n%s", out)
	}
}

// Tidying needs our dependencies' own test dependencies, which go test does not
// download. So here our pinned versions stand in for it.
func TestAnotherModuleImportsTheLibraryAsTheREADMEShows(t *testing.T) {
	const pin = `sed -n '/^require (/,/^)/p' "$FLYWAY/go.mod" >>go.mod; cp "$FLYWAY/go.sum" .`
	runExampleInNewModule(t, strings.Replace(block(t, "README.md", "go mod edit"), "go mod tidy", pin, 1))
}

// FLYWAY_TEST_TIDY says that go mod tidy has filled the module cache.
func TestAnotherModuleTidiesAsTheREADMEShows(t *testing.T) {
	testutil.Setting(t, "FLYWAY_TEST_TIDY")
	runExampleInNewModule(t, block(t, "README.md", "go mod edit"))
}

// runExampleInNewModule makes the Example a program of another module, which gets the
// library by the given shell commands.
func runExampleInNewModule(t *testing.T, commands string) {
	t.Helper()
	dir := t.TempDir()
	asProgram := strings.NewReplacer("package flyway_test", "package main", "func Example()", "func main()")
	example := asProgram.Replace(string(must(os.ReadFile("example_test.go"))))
	testutil.WriteFiles(t, dir, map[string]string{"main.go": example})
	script(t, "go mod init example.org/user", dir)
	cache := filepath.ToSlash(strings.TrimSpace(script(t, "go env GOMODCACHE", dir)))
	script(t, commands, dir, "FLYWAY="+must(os.Getwd()), "GOPROXY=file://"+cache+"/cache/download", "GOFLAGS=-e")
	if out := script(t, "go run -buildvcs=false .", dir); !strings.Contains(out, "delivered: true") {
		t.Errorf("the example prints:\n%s", out)
	}
}
