package setup

import (
	"path/filepath"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestInitAddsDiffsAndKeepsWritesInTheWorkspace(t *testing.T) {
	t.Parallel()
	server := harness.ReferenceServer(t, "filesystem")
	w := harness.New(t)
	notes := t.TempDir()
	command := append(server, w.Dir, w.Home, notes)
	hostFile := filepath.Join(w.Dir, ".mcp.json")
	w.WriteFile(hostFile, `{"mcpServers":{"disk":{"command":`+harness.Quote(command[0])+`,"args":[`+
		harness.Quote(command[1])+`,`+harness.Quote(w.Dir)+`,`+harness.Quote(w.Home)+`,`+harness.Quote(notes)+`]}}}`)
	w.As("dana", "init", "--from", hostFile).OK().Says("outside the workspace", "preview")
	w.CLI("policy", "check").OK()

	host := w.Run(append([]string{"disk", "--"}, command...)...)
	inside, outside := filepath.Join(w.Dir, "a.txt"), filepath.Join(w.Home, ".profile")
	host.Call("write_file", Writing(outside, "x")).Refused("policy_denied")
	host.Call("move_file", `{"source":`+harness.Quote(inside)+`,"destination":`+harness.Quote(outside)+`}`).Refused("policy_denied")
	for _, path := range []string{inside, filepath.Join(notes, "b.txt")} {
		write := host.Begin("write_file", Writing(path, "hello\n"))
		w.As("dana", "approve", w.AwaitPending()).OK().Says("New file", "1 + hello")
		write.Result().OK()
	}
}

func TestInitAddsDiffsToTheMemoryServer(t *testing.T) {
	t.Parallel()
	server := harness.ReferenceServer(t, "memory")
	w := harness.New(t)
	hostFile := filepath.Join(w.Dir, ".mcp.json")
	w.WriteFile(hostFile, `{"mcpServers":{"brain":{"command":`+harness.Quote(server[0])+`,"args":[`+harness.Quote(server[1])+`]}}}`)
	w.As("dana", "init", "--from", hostFile).OK()
	harness.Contains(t, w.ReadFile(w.Config), "open_nodes: read", "tool: open_nodes")
	w.CLI("policy", "check").OK()
}
