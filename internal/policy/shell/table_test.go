package shell

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/testenv"
)

// TestTable checks every line of the table against the words and roles that the manual describes.
func TestTable(t *testing.T) {
	manual := string(testenv.Must(os.ReadFile("../../../docs/reference/shell.md")))
	_, manual, _ = strings.Cut(manual, "## Adding a program")
	described := func(word string) bool { return strings.Contains(manual, "`"+word+"`") }
	seen := map[string]bool{}
	for _, text := range entryTexts() {
		depth := -1
		for line := range strings.Lines(text) {
			content := strings.TrimSpace(line)
			if content == "" || content[0] == '#' {
				continue
			}
			indent := len(line) - len(strings.TrimLeft(line, " "))
			if indent%2 != 0 || indent/2 > depth+1 {
				t.Errorf("%s: indent it by two spaces more than the line that it belongs to", content)
			}
			depth = indent / 2
			r := parseRow(content)
			for _, problem := range problemsOf(r, described, depth > 0 && strings.HasPrefix(text, "@inline-")) {
				t.Errorf("%s: %s", content, problem)
			}
			for _, name := range r.names {
				if depth == 0 && seen[name] {
					t.Errorf("%s has two entries", name)
				}
				seen[name] = seen[name] || depth == 0
			}
		}
	}
}

func problemsOf(r *row, described func(string) bool, isCode bool) (problems []string) {
	for _, word := range r.words {
		if !described(word) && !isRisk(word) && !isCode && (word[0] != '@' || find(word) == nil) {
			problems = append(problems, word+" is not one of the table's words")
		}
	}
	for _, role := range slices.Concat(r.values, r.operands, []role{r.input}) {
		if role.name != "" && !described("<"+role.name+">") && !described(role.name) && !isRisk(role.name) {
			problems = append(problems, role.name+" is not a role")
		}
	}
	isFlag := func(name string) bool { return name[0] == '-' }
	if !r.with && slices.ContainsFunc(r.names, func(name string) bool { return isFlag(name) != r.isFlag() }) {
		problems = append(problems, "flags and other names share a line")
	}
	if r.isName() && len(r.values) > 0 {
		problems = append(problems, "a colon must come before the operands")
	}
	return problems
}

func TestMatches(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"a", "a"}: true, {"a", "ab"}: false, {"a*", "a"}: true, {"*.go", "x/y.go"}: true, {"a*a", "a"}: false,
		{"*a*b", "xaxbxb"}: true, {"*a*b", "ba"}: false, {"*", ""}: true,
	} {
		if matches(pair[0], pair[1]) != want {
			t.Errorf("%q: want %v", pair, want)
		}
	}
}
