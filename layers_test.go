package flyway_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/murmurations-ai/flyway-go"

// goList returns the fields of each line that go list prints.
func goList(t *testing.T, args ...string) [][]string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatalf("go list %v: %v", args, err)
	}
	var rows [][]string
	for line := range strings.Lines(string(out)) {
		if fields := strings.Fields(line); len(fields) > 0 {
			rows = append(rows, fields)
		}
	}
	return rows
}

func under(pkg, prefix string) bool { return pkg == prefix || strings.HasPrefix(pkg, prefix+"/") }

// layer returns a package's place in the map in CONTRIBUTING.md.
func layer(t *testing.T, pkg string) int {
	t.Helper()
	rooms := []string{
		"internal", "did", "internal/layout", "sign", "internal/keyring", "agreement", "envelope", "internal/gate", "internal/consent", "internal/thread",
		"store", "internal/strict", "internal/fence", "internal/claim", "internal/index", "peers", "proof", "inbox", "transport", ".", "report", "flywaytest", "examples", "internal/testutil",
	}
	for i, room := range slices.Backward(rooms) {
		if under(pkg, module+"/"+room) || room == "." && pkg == module {
			return i
		}
	}
	t.Fatalf("%s has no place in the package map", pkg)
	return 0
}

func TestPackagesImportOnlyThoseAboveThem(t *testing.T) {
	for _, row := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		pkg := row[0]
		for _, imported := range row[1:] {
			if under(imported, module) && layer(t, imported) > layer(t, pkg) {
				t.Errorf("%s imports %s", pkg, imported)
			}
			if imported == "gopkg.in/yaml.v3" && pkg != module+"/internal/codec" {
				t.Errorf("%s imports yaml.v3, which only the codec may", pkg)
			}
			if under(pkg, module+"/examples") && under(imported, module+"/internal") {
				t.Errorf("%s imports %s, which a user could not", pkg, imported)
			}
		}
	}
}

// libraryPackages are those that users import.
func libraryPackages(t *testing.T) []string {
	t.Helper()
	var all []string
	for _, row := range goList(t, "./...") {
		if !under(row[0], module+"/internal") && !under(row[0], module+"/examples") {
			all = append(all, row[0])
		}
	}
	return all
}

func TestTheLibraryCompilesNoDriverCobraOrMCP(t *testing.T) {
	allowed := []string{module, "gopkg.in/yaml.v3", "github.com/go-jose/go-jose/v4", "github.com/gowebpki/jcs", "golang.org/x"}
	args := append([]string{"-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}"}, libraryPackages(t)...)
	for _, row := range goList(t, args...) {
		if !slices.ContainsFunc(allowed, func(prefix string) bool { return under(row[0], prefix) }) {
			t.Errorf("the library compiles %s", row[0])
		}
	}
}
