package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

// BenchmarkJudging times allowed calls through `run`, each beside the same call with nothing to read and no rule on risks.
func BenchmarkJudging(b *testing.B) {
	repeat := func(format string, n int) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	for _, c := range []struct{ name, tool, class, argument, value string }{
		{"file read", "load", "read", "path", "src/main.go"},
		{"command that looks", "run", "read", "command", "git diff --stat | tail -5"},
		{"command that builds", "run", "act", "command", "go build ./... && git commit -am fix"},
		{"script of 1000 lines", "run", "act", "command", repeat("sed -i s/a/b/ src/f%d.go\n", 1000)},
		{"query", "query", "read", "sql", "SELECT c.name, sum(o.total) FROM orders o JOIN customers c USING (id) GROUP BY 1"},
		{"query of 5000 values", "query", "read", "sql", "SELECT * FROM t WHERE id IN (" + repeat("%d, ", 5000) + "0)"},
		{"upload of 1 MiB", "upload", "act", "content", strings.Repeat("x", 1<<20)},
	} {
		time := func(b *testing.B, host *harness.Host) {
			for i := 0; b.Loop(); i++ {
				host.Call(c.tool, fmt.Sprintf(`{%q:%s,"n":%d}`, c.argument, harness.Quote(c.value), i)).OK()
				host.Forget()
			}
		}
		b.Run(c.name+"/judged", func(b *testing.B) { time(b, newWorkshop(b).host) })
		b.Run(c.name+"/plain", func(b *testing.B) {
			s := newWorkshop(b)
			s.WritePolicy(`servers: {work: { {{launch "work"}}, tools: {"*": ` + c.class + `}}}
				rules: [{name: all, allow: work.*}]`)
			time(b, s.host)
		})
	}
}
