// Package relay tests what passes between hosts and servers: MCP's revisions,
// rounds of input, bounds on messages, and servers that exit.
package relay

import (
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
