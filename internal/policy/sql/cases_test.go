package sql

import (
	"os"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/testenv"
)

// A readCase is a line of testdata/statements.txt, in one dialect.
type readCase struct {
	dialect                Dialect
	verdict, text, summary string
}

func readCases(t testing.TB) (cases []readCase) {
	var dialects []string
	for line := range strings.Lines(string(testenv.Must(os.ReadFile("testdata/statements.txt")))) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if line[0] == '[' {
			dialects = strings.Fields(strings.Trim(line, "[]"))
			continue
		}
		verdict, rest, _ := strings.Cut(line, " ")
		text, summary, _ := strings.Cut(strings.TrimSpace(rest), "  => ")
		for _, dialect := range dialects {
			cases = append(cases, readCase{Dialect(dialect), verdict, strings.ReplaceAll(text, "⏎", "\n"), summary})
		}
	}
	if len(cases) == 0 {
		t.Fatal("no cases")
	}
	return cases
}
