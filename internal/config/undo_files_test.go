package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestUndoOfFiles(t *testing.T) {
	for entry, want := range map[string]string{
		"files: [path], undo: files":                 "",
		"patch: args.text, undo: {files: true}":      "",
		"undo: files":                                "needs to know which files",
		"shell: args.command, undo: files":           "a shell command can change more",
		"files: [path], undo: file":                  "files",
		"files: [path], undo: {}":                    "has no tool",
		"files: [path], undo: {files: on, tool: rm}": "write only undo: files",
	} {
		path := filepath.Join(t.TempDir(), "writehold.yaml")
		text := "servers: {host: {intents: true, tools: {put: {class: act, " + entry + "}}}}"
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load(path)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}
