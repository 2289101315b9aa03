package calls

import (
	"path/filepath"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// The stand-in says that every file holds "old words", and writes none.
func TestFilesAreUndoableOnlyOnTheGatewaysOwnDisk(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	FilesServer(w, "files")
	FilesServer(w, "far").UseHTTP()
	w.Env = append(w.Env, "TOKEN=token-of-claude")
	w.Signed(askingPolicy() + `
  files:
    {{launch "files"}}
    tools: &tools
      read_text_file: read
      write_file:
        class: act
        files: [path]
        undo: files
        preview: {tool: read_text_file, args: {path: args.path}, before: preview.content, after: args.content}
  far:
    {{launch "far"}}
    tools: *tools
`)
	same, other := filepath.Join(w.Dir, "same.txt"), filepath.Join(w.Dir, "other.txt")
	w.WriteFile(same, "old words\n")
	w.WriteFile(other, "our words\n")
	says := func(id, text string) { w.CLI("show", id).OK().Says(text) }

	host := w.Run("files")
	says(host.Call("write_file", Writing(other, "x")).Held(), "other.txt is not the same for the server")
	says(host.Call("write_file", Writing("same.txt", "x")).Held(), "same.txt is a relative path")
	says(w.Run("far").Call("write_file", Writing(same, "x")).Held(), "may have its files on another machine")

	id := host.Call("write_file", Writing(same, "x")).Held()
	w.As("dana", "approve", id).OK()
	host.Wait(id).OK()
	w.As("dana", "undo", id).Exits(1).Says("same.txt did not change on this machine's disk")

	event := hookEvent(w, pre, "w", "Write", `{"file_path":`+harness.Quote(same)+`,"content":"x"}`)
	w.CLIWithInput(event, "hook", "claude-code", "--url", w.Serve().URL, "--token-env", "TOKEN").Exits(2)
	for _, held := range w.Pending() {
		if held.Tool == "Write" {
			id = held.ID
		}
	}
	says(id, "under serve, writehold cannot tell")
}
