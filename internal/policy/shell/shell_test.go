package shell

import (
	"os"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/testenv"
)

var place = reading.Place{Dir: "/project", Home: "/home/me"}

// classOf describes a script as the headings of testdata/commands.txt do.
func classOf(script *Script) string {
	words := []string{"read"}
	if script.Changes {
		words[0] = "act"
	}
	if script.External {
		words = append(words, "external")
	}
	for _, kind := range reading.Kinds {
		if script.Has(kind) {
			words = append(words, string(kind))
		}
	}
	return strings.Join(words, " ")
}

// examples returns each command of testdata/commands.txt with its heading.
func examples() (list [][2]string) {
	heading := ""
	for line := range strings.Lines(string(testenv.Must(os.ReadFile("testdata/commands.txt")))) {
		line = strings.TrimRight(line, "\r\n")
		if next, found := strings.CutPrefix(line, "== "); found {
			heading = next
		} else if line != "" && line[0] != '#' {
			list = append(list, [2]string{strings.ReplaceAll(line, "⏎", "\n"), heading})
		}
	}
	return list
}

func TestClasses(t *testing.T) {
	for _, example := range examples() {
		script := Read(example[0], place)
		if got := classOf(script); got != example[1] {
			t.Errorf("%q is %s, want %s %v", example[0], got, example[1], script.Risks)
		}
	}
}
