package relay

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// The reference filesystem server and the official TypeScript client, with a
// signed store and the default wait.
func TestRealClientWritesAFileOnceAfterApproval(t *testing.T) {
	t.Parallel()
	for name, target := range map[string]func(*harness.World) []string{
		"run":   func(w *harness.World) []string { return w.Argv("run", "files") },
		"serve": func(w *harness.World) []string { return []string{w.Serve("--anonymous").URL + "/mcp/files"} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := harness.ReferenceServer(t, "filesystem")
			w := harness.New(t)
			w.Signed(People + `
				servers:
				  files:
				    command: [` + harness.Quote(server[0]) + `, ` + harness.Quote(server[1]) + `, ` + harness.Quote(w.Dir) + `]
				    tools:
				      read_*: read
				      write_file: act`)
			w.As("dana", "trust", "files").OK()
			notes, report := filepath.Join(w.Dir, "notes.txt"), filepath.Join(w.Dir, "report.txt")
			w.WriteFile(notes, "first draft")

			client := w.TypeScriptClient(target(w)...)
			harness.Contains(t, client.Tools()["write_file"], "outputSchema")
			Want(t, "the text read", client.Call("read_text_file", `{"path":`+harness.Quote(notes)+`}`).OK().Text, "first draft")

			arguments := `{"path":` + harness.Quote(report) + `,"content":"final"}`
			write := client.Begin("write_file", arguments)
			id := w.AwaitPending()
			if _, err := os.Stat(report); err == nil {
				t.Fatal("the file was written before approval")
			}
			w.As("dana", "approve", id).OK()
			Want(t, "the result's state", write.Result().OK().Call.State, "succeeded")
			Want(t, "the file", w.ReadFile(report), "final")

			// A second write would undo this edit.
			w.WriteFile(report, "edited by hand")
			client.Wait(id)
			again := client.Begin("write_file", arguments)
			w.As("dana", "reject", w.AwaitPending(), "--reason", "already written").OK()
			again.Result().Refused("rejected")
			Want(t, "the file", w.ReadFile(report), "edited by hand")
			Want(t, "the number of sends", len(RecordsOf(w, "sending")), 1)
			w.CLI("audit", "verify").OK()
		})
	}
}
