package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAServerOfIntentsRefusesWhatNeedsAnUpstream(t *testing.T) {
	for setting, key := range map[string]string{
		"timeout: 1h, tools: {a: {class: act, once_per: [args.id]}}": "",
		"command: [server]":                     "command",
		"url: https://example.com":              "url",
		"tools: {a: {class: act, stage: true}}": "stage",
		"tools: {a: {redact: [credentials]}}":   "redact",
	} {
		path := filepath.Join(t.TempDir(), "writehold.yaml")
		if err := os.WriteFile(path, []byte("servers:\n  shop: {intents: true, "+setting+"}\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); key == "" && err != nil || key != "" && !strings.Contains(fmt.Sprint(err), key+" does nothing with intents") {
			t.Errorf("%s: %v", setting, err)
		}
	}
}

func TestAPreviewOfAHostsToolSaysOnlyWhatItLeavesInAFile(t *testing.T) {
	for server, problem := range map[string]string{
		"intents: true, tools: {a: {class: act, files: [path], preview: {after: args.text}}}": "",
		"intents: true, tools: {a: {class: act, preview: {after: args.text}}}":                "does not know which file",
		"intents: true, tools: {b: read, a: {preview: {tool: b}}}":                            "takes only after or edits",
		"command: [server], tools: {a: {class: act, preview: {after: args.text}}}":            "names no tool",
	} {
		path := filepath.Join(t.TempDir(), "writehold.yaml")
		if err := os.WriteFile(path, []byte("servers:\n  shop: {"+server+"}\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); (err == nil) != (problem == "") || !strings.Contains(fmt.Sprint(err), problem) {
			t.Errorf("%s: %v", server, err)
		}
	}
}
