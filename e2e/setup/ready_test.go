package setup

import (
	"path/filepath"
	"strings"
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
	w.As("dana", "init", "--from", hostFile).OK().Says("outside the workspace", "waits   write_file")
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

func TestInitAddsDiffsAndUndoToTheMemoryServer(t *testing.T) {
	t.Parallel()
	server := harness.ReferenceServer(t, "memory")
	w := harness.New(t)
	hostFile, graph := filepath.Join(w.Dir, ".mcp.json"), filepath.Join(w.Dir, "graph.jsonl")
	before := []string{
		`{"type":"entity","name":"Ada","entityType":"person","observations":["counts","writes"]}`,
		`{"type":"entity","name":"Bob","entityType":"person","observations":[]}`,
		`{"type":"entity","name":"Cy","entityType":"cat","observations":["naps"]}`,
		`{"type":"relation","from":"Ada","to":"Bob","relationType":"knows"}`,
	}
	w.WriteFile(graph, strings.Join(before, "\n"))
	command := append([]string{"env", "MEMORY_FILE_PATH=" + graph}, server...)
	w.WriteFile(hostFile, `{"mcpServers":{`+Local("brain", command...)+`}}`)
	w.As("dana", "init", "--from", hostFile).OK().Says("can be undone")
	harness.Contains(t, w.ReadFile(w.Config), "open_nodes: read", "tool: open_nodes")
	w.CLI("policy", "check").OK()

	host := w.Run(append([]string{"brain", "--"}, command...)...)
	var id string
	for _, c := range [][2]string{
		{"create_entities", `{"entities":[{"name":"Di","entityType":"dog","observations":["digs","barks"]},` +
			`{"name":"Ada","entityType":"other","observations":[]}]}`},
		{"add_observations", `{"observations":[{"entityName":"Ada","contents":["counts","sings"]}]}`},
		{"create_relations", `{"relations":[{"from":"Di","to":"Ada","relationType":"likes"}]}`},
		{"delete_observations", `{"deletions":[{"entityName":"Di","observations":["digs"]}]}`},
		{"delete_relations", `{"relations":[{"from":"Ada","to":"Bob","relationType":"knows"}]}`},
		{"delete_entities", `{"entityNames":["Cy"]}`},
	} {
		write := host.Begin(c[0], c[1])
		id = w.AwaitPending()
		w.As("dana", "approve", id).OK().Says("It can be undone")
		write.Result().OK()
	}
	host.Begin("delete_entities", `{"entityNames":["Ada"]}`)
	w.As("dana", "reject", w.AwaitPending(), "--reason", "no").OK().Says("cannot be undone, because it may also delete relations")
	host.Close()

	w.Dir = t.TempDir() // the command finds the server from any folder
	run := harness.TextAt(w.CLI("show", id, "--json", "--config", w.Config).OK().Stdout, "run_id")
	w.As("dana", "undo", "--run", run, "--config", w.Config).OK().Says("Undid 6 of 6")
	Want(t, "the graph", w.ReadFile(graph), strings.Join(before, "\n"))
}
