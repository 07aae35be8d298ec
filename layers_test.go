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

// layers is the map in ARCHITECTURE.md. A package imports only those before it.
var layers = strings.Fields(`
	internal/limits internal/seqdiff internal/jsonv internal/codec internal/record internal/fetch internal/disk
	internal/keyfile internal/gitrun internal/signing
	did internal/parties internal/layout internal/remedy sign people custom internal/carried agreement internal/wire envelope store
	internal/strict internal/dryrun internal/fence internal/index internal/approvals
	internal/keyring internal/roster internal/gate
	internal/seal
	peers
	internal/records internal/drafts internal/outbox
	inbox
	internal/consent internal/thread internal/rules transport internal/receipt internal/diagnose
	internal/exports proof
	internal/ledger internal/consumer
	internal/actions internal/courier transport/webhook
	.
	report flywaytest internal/clone internal/cards internal/ops internal/mcp internal/cli
	examples
	internal/testutil internal/scenarios internal/simulator internal/vectors`)

// pure has the packages that import no store or network.
var pure = []string{
	"people", "internal/keyring", "internal/roster", "internal/consent", "internal/thread", "internal/rules",
}

// layer returns the entry of layers that a package belongs to.
func layer(t *testing.T, pkg string) string {
	t.Helper()
	for _, name := range slices.Backward(layers) { // a package that is named comes after the one above it
		if under(pkg, module+"/"+name) || name == "." && pkg == module {
			return name
		}
	}
	t.Fatalf("%s has no place in the package map", pkg)
	return ""
}

func TestPackagesImportOnlyThoseBeforeThem(t *testing.T) {
	programs := []string{"internal/ops", "internal/mcp", "internal/cli", "examples"}
	readers := []string{"store", "peers", "internal/records", "internal/outbox", "internal/index", "internal/disk"}
	for _, row := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		pkg, from := row[0], layer(t, row[0])
		for _, imported := range row[1:] {
			if imported == "gopkg.in/yaml.v3" && from != "internal/codec" {
				t.Errorf("%s imports yaml.v3, which only the codec may", pkg)
			}
			if slices.Contains(pure, from) && (imported == "os" || under(imported, "net/http")) {
				t.Errorf("%s imports %s, but does no I/O", pkg, imported)
			}
			if !under(imported, module) {
				continue
			}
			switch to := layer(t, imported); {
			case slices.Index(layers, to) > slices.Index(layers, from):
				t.Errorf("%s imports %s, which comes after it", pkg, imported)
			case slices.Contains(pure, from) && slices.Contains(readers, to):
				t.Errorf("%s imports %s, but does no I/O", pkg, imported)
			case (to == "internal/clone" || to == "internal/cards") && from == "internal/ops":
				// These are the command's own use of git and of a directory's file, which no user of the library needs.
			case slices.Contains(programs, from) && under(to, "internal") && !slices.Contains(programs, to):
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
