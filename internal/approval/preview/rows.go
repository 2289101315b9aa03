package preview

import (
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/policy/sql"
)

// KindRows is the built-in preview of an UPDATE or DELETE. Its value is a sql.Rows.
const KindRows = "rows"

// OfRows returns the preview of a statement, with the number of rows put into its summary and risks.
func OfRows(rows sql.Rows, risks []reading.Risk) Preview {
	verb, counted := "updates ", phrase.Count(rows.Count, "row")
	if rows.Deletes {
		verb = "deletes "
	}
	about := policy.BuiltinPreview{Kind: KindRows, Summary: verb + counted + " of " + rows.Table}
	for _, risk := range risks {
		table, isAll := strings.CutPrefix(risk.Text, verb+"every row of ")
		if isAll && rows.Count > 1 {
			risk.Text = verb + "all " + counted + " of " + table
			about.Summary = risk.Text
		}
		about.Risks = append(about.Risks, risk)
	}
	return Builtin(about, rows)
}
