package sql

import (
	"slices"
	"strings"
	"testing"
)

func FuzzRead(f *testing.F) {
	for _, c := range readCases(f) {
		f.Add(c.text, uint8(slices.Index(dialects, c.dialect)))
	}
	f.Add(`WITH c AS (SELECT 1) UPDATE t x SET (a, b) = (SELECT 1, 2), d[1] = DEFAULT FROM c WHERE e`, uint8(0))
	f.Fuzz(func(t *testing.T, text string, dialect uint8) {
		script := Read(text, dialects[int(dialect)%len(dialects)])
		switch {
		case strings.Contains(script.Summary, "the parser failed"):
			t.Error(script.Summary)
		case script.Summary == "" || strings.ContainsAny(script.Summary, "\r\n"):
			t.Errorf("the summary is %q", script.Summary)
		}
		if query, err := script.RowsQuery(); err == nil && !strings.HasPrefix(query.SQL, "SELECT ") {
			t.Errorf("the query is %s", query.SQL)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for _, size := range []struct{ name, text string }{
		{"query", `SELECT c.name, count(*), sum(o.total) FROM orders o JOIN customers c ON c.id = o.customer
			WHERE o.state IN ('paid', 'sent') AND lower(c.email) LIKE '%@example.com'
			GROUP BY 1 ORDER BY 2 DESC LIMIT 10`},
		{"largest", "INSERT INTO t VALUES (0, '')" + strings.Repeat(", (1234, 'name')", maxBytes/16-2)},
	} {
		for _, dialect := range dialects {
			b.Run(size.name+"/"+string(dialect), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if !Read(size.text, dialect).Understood() {
						b.Fatal("not understood")
					}
				}
			})
		}
	}
}
