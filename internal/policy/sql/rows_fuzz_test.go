package sql

import (
	"fmt"
	"strings"
	"testing"
)

func FuzzRows(f *testing.F) {
	f.Add([]byte(`{"count":1,"distinct":1,"digest":"d","columns":[{"name":"a","place":1}],` +
		`"rows":[{"place":1,"before":{"id":1,"a":2},"after":{"a":3}}]}`))
	f.Add([]byte(`{"count":2,"distinct":2,"rows":[null,{"place":2,"before":[1],"after":[2]}]}`))
	var queries []*RowsQuery
	for _, dialect := range dialects {
		for _, text := range []string{"UPDATE t SET a = 3 WHERE id = 1", "DELETE FROM t"} {
			if query, err := Read(text, dialect).RowsQuery(); err == nil {
				queries = append(queries, query)
			}
		}
	}
	f.Fuzz(func(t *testing.T, cell []byte) {
		for _, query := range queries {
			marker := strings.Join(query.plan.Marker(), "")
			query.Parse(append([]byte(marker), cell...))
			rows, err := query.Parse(fmt.Appendf(nil, "| %s%xx |", marker, cell))
			if err != nil {
				continue
			}
			if rows.Count < 0 || rows.Digest == "" {
				t.Errorf("it is read as %+v", rows)
			}
			query.Wider(rows)
		}
	})
}
