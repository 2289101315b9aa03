// Command writehold is a gateway between AI agents and their MCP servers.
package main

import (
	"os"

	"github.com/writehold/writehold/internal/cli"
	"github.com/writehold/writehold/internal/sandbox/layout"
)

func main() {
	layout.SweepIfAsked()
	os.Exit(cli.Main(os.Args[1:]))
}
