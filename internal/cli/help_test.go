package cli

import (
	"io"
	"strings"
	"testing"
)

func TestEverySectionOfTheHelpIsShownByItsCommand(t *testing.T) {
	text := strings.NewReplacer("\r\n", "\n", "hook HOST", "hook codex").Replace(helpText)
	for _, section := range strings.Split(text, "\n## ")[1:] {
		name, body, _ := strings.Cut(section, "\n")
		var shown strings.Builder
		root := (&app{out: io.Discard, errOut: io.Discard}).rootCommand()
		root.SetOut(&shown)
		root.SetArgs(append(strings.Fields(name), "--help"))
		if err := root.Execute(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for line := range strings.Lines(body) {
			if !strings.Contains(shown.String(), strings.TrimPrefix(line, "$ ")) {
				t.Errorf("writehold %s --help lacks %q", name, line)
			}
		}
	}
}
