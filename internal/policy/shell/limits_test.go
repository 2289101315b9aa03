package shell

import (
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/policy/reading"
)

func TestPastALimitNothingIsUnderstood(t *testing.T) {
	for name, command := range map[string]string{
		"length":        "echo " + strings.Repeat("a", maxBytes),
		"brackets":      strings.Repeat("(", maxBytes),
		"substitutions": strings.Repeat("echo $(", 100) + strings.Repeat(")", 100),
		"wrappers":      strings.Repeat("env ", 100) + "ls",
		"commands":      strings.Repeat("ls && ", maxSteps+10) + "ls",
		"braces":        "echo " + strings.Repeat("{a,b}", 30),
		"doubling":      "a=aa" + strings.Repeat("; a=$a$a", 60),
		"loops":         strings.Repeat("for a in 1 2 3 4; do ", 20) + "b=1" + strings.Repeat("; done", 20),
		"files":         "cat {1..9999}",
	} {
		if Read(command, place).Understood() {
			t.Errorf("%s: it is understood", name)
		}
	}
}

func TestLongCommandsBelowTheLimitsAreUnderstood(t *testing.T) {
	for name, command := range map[string]string{
		"document": "cat > a <<'EOF'\n" + strings.Repeat("((((\n", maxBytes/6) + "EOF",
		"chain":    strings.Repeat("ls && ", 2000) + "ls",
		"pipeline": strings.Repeat("cat | ", 2000) + "cat",
	} {
		if script := Read(command, place); !script.Understood() {
			t.Errorf("%s: %v", name, script.Risks)
		}
	}
}

// BenchmarkLong shows whether any shape of command costs more for each byte as it grows.
func BenchmarkLong(b *testing.B) {
	for _, shape := range [][3]string{
		{"", "ls -l a; ", ""}, {"", "a=1 && ", "ls"}, {"", "a=1 || ", "ls"}, {"", "a=1 || exit && ", "ls"},
		{"", "cd a; ", "ls"}, {"", "cat | ", "cat"}, {"", "if a=1; then :; fi; ", ""}, {"export ", "a=1 ", ""},
		{"grep ", "-r ", ""}, {"grep -", "r", ""}, {"grep -r ", "a ", ""}, {"git log ", "--strange ", ""},
		{"git log ", "-x -- ", ""}, {"cp ", "a ", "b"}, {"curl ", "-d a ", ""}, {"gcloud ", "a ", ""},
		{"find ", "-name a -delete ", ""}, {"find ", `-exec ls {} \; `, ""}, {"find . -exec echo ", "{}", " +"},
		{"echo ", "a$b", ""}, {"echo ", `\a`, ""}, {"echo $((", "1+", "1))"}, {"a=(", "b ", ")"}, {"rm -r ", "a/", ""},
		{"sed '", "s/[a]/b/;", "'"}, {"awk '", "{print $1/2}", "'"}, {"python -c '", `open("a");`, "'"},
		{"psql <<'A'\n", "select 1;\n\\x\n", "A"}, {"ls ", "> a ", ""}, {"git checkout ", "a.go ", ""},
		{"hyperfine ", "ls ", ""}, {"cp ", "-r a ", ""}, {"npm run a ", "b ", ""},
		{"", "f() { :; }; ", ""}, {"gh api ", "-f a=b ", ""}, {"tar ", "v", ""},
		{"a='", "b ", "'; ls $a"}, {"[[ ", "a && ", "a ]]"}, {"a=1 ", "a=1 ", "ls"}, {"env ", "a=1 ", "ls"},
	} {
		for _, size := range []int{maxBytes / 64, maxBytes - 64} {
			command := shape[0] + strings.Repeat(shape[1], size/len(shape[1])) + shape[2]
			b.Run(shape[0]+shape[1], func(b *testing.B) {
				b.SetBytes(int64(len(command)))
				for b.Loop() {
					Read(command, place)
				}
			})
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, example := range examples() {
		f.Add(example[0])
	}
	f.Fuzz(func(t *testing.T, command string) {
		for _, script := range []*Script{Read(command, place), ReadArgv(strings.Split(command, " "), reading.Place{})} {
			if line := script.Summary; line == "" || strings.Contains(line, "\n") || len(line) > maxSummary+len("…") {
				t.Errorf("the summary is %q", line)
			}
			if slices.Contains(script.Risks, reading.Risk{Kind: reading.NotUnderstood, Text: failed}) {
				t.Error("the reader panicked")
			}
			for _, c := range script.Commands {
				if c.Changes && !script.Changes || c.External && !script.External {
					t.Errorf("%+v does more than the whole", c)
				}
			}
		}
	})
}
