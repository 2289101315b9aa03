package hosts_test

import (
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/setup/hosts"
)

func TestACommandIsKnownByWhatItStartsWhateverTheVersion(t *testing.T) {
	for command, want := range map[string]string{
		"npx -y @acme/db-mcp@1.2.3 postgres://db":                   "@acme/db-mcp",
		"cmd /c npx.cmd --package=db-mcp@latest db":                 "db-mcp",
		"uvx --from Postgres-MCP==0.3 postgres-mcp":                 "postgres-mcp",
		"docker run -i --rm -e TOKEN -v a:b ghcr.io/acme/mcp:v1 up": "ghcr.io/acme/mcp",
		"podman run -ite A --name=x localhost:5000/mcp@sha256:00":   "localhost:5000/mcp",
		"/opt/bin/db-mcp --stdio":                                   "db-mcp",
		"":                                                          "",
	} {
		if got := hosts.PackageOf(strings.Fields(command)); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}
