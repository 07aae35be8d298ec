// Command flyway runs a murmuration from a terminal, a workflow or an MCP client.
// See docs/command.md.
//
// Its code is in three packages, which use only the library's public API:
// internal/ops has the operations, internal/cli the flags and the output, and
// internal/mcp the MCP server.
package main

import (
	"os"

	"github.com/murmurations-ai/flyway-go/internal/cli"
)

func main() { os.Exit(cli.Main()) }
