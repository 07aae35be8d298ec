package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestMCPServesOnStandardInputAndReportsTheVersion(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil)
	session := testutil.Must(client.Connect(t.Context(), &sdk.CommandTransport{Command: command(t, dir, "mcp")}, nil))
	defer func() { testutil.Check(t, session.Close()) }()
	got := session.InitializeResult().ServerInfo.Version
	if printed := succeed(t, dir, "--version"); printed != "flyway version "+got+"\n" {
		t.Errorf("the server has the version %q, and the command prints %q", got, printed)
	}
	for _, call := range []struct{ tool, arguments, want string }{
		{"flyway_discover", `{"directoryUrl": "-"}`, "standard input is in use"},
		{"flyway_init", `{"did": "did:web:a.example", "sourceName": "A"}`, filepath.Base(dir) + `"}`},
	} {
		params := &sdk.CallToolParams{Name: call.tool, Arguments: json.RawMessage(call.arguments)}
		text := testutil.Must(session.CallTool(t.Context(), params)).Content[0].(*sdk.TextContent).Text
		if !strings.Contains(text, call.want) {
			t.Errorf("%s gives %s", call.tool, text)
		}
	}
}

func TestMCPWithReadOnlyOffersNoToolThatWrites(t *testing.T) {
	t.Parallel()
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil)
	transport := &sdk.CommandTransport{Command: command(t, t.TempDir(), "mcp", "--read-only")}
	session := testutil.Must(client.Connect(t.Context(), transport, nil))
	defer func() { testutil.Check(t, session.Close()) }()
	tools := testutil.Collect(t, session.Tools(t.Context(), nil))
	if len(tools) == 0 {
		t.Error("it offers nothing")
	}
	for _, tool := range tools {
		if !tool.Annotations.ReadOnlyHint {
			t.Errorf("it offers %s", tool.Name)
		}
	}
	if out, status := inProcess(t.Context(), t.TempDir(), "mcp", "--read-only", "--git"); status != exitUsage {
		t.Errorf("with --git, the status is %d: %s", status, out)
	}
}

func TestAPathThatNoShellExpandedMakesNoFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, path := range []string{"~/ops", "~bob/ops", "$HOME/ops", "${workspaceFolder}", "/home/$USER/ops", `%USERPROFILE%\ops`, " ~/ops", `"/srv/ops"`, "$(pwd)"} {
		for _, flag := range []string{"-C", "--key-file"} {
			// There is no HOME, so even the first cannot be expanded.
			if out, err := command(t, dir, "mcp", flag, path).CombinedOutput(); err == nil || !strings.Contains(string(out), "write the path in full") {
				t.Errorf("%s %s gives %v: %s", flag, path, err, out)
			}
		}
	}
	testutil.Check(t, os.Mkdir(filepath.Join(dir, "$pecial"), 0o777))
	testutil.Check(t, command(t, dir, "mcp", "-C", "$pecial").Run())
	testutil.Check(t, command(t, dir, "mcp", "-C", "not yet~1").Run())
}
