package evidence

import (
	"bufio"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/record/audit"
)

type column struct {
	name  string
	value func(*audit.Entry) string
}

var columns = []column{
	{"seq", func(e *audit.Entry) string { return strconv.FormatInt(e.Seq, 10) }},
	{"time", func(e *audit.Entry) string { return timeText(e.Time) }},
	{"event", func(e *audit.Entry) string { return e.Event }},
	{"call_id", func(e *audit.Entry) string { return e.ID }},
	{"run_id", func(e *audit.Entry) string { return e.RunID }},
	{"agent", func(e *audit.Entry) string { return e.Agent }},
	{"acting_for", func(e *audit.Entry) string { return e.For }},
	{"server", func(e *audit.Entry) string { return e.Server }},
	{"tool", func(e *audit.Entry) string { return e.Name() }},
	{"class", func(e *audit.Entry) string { return string(e.Class) }},
	{"effects", func(e *audit.Entry) string { return listText(e.Effects) }},
	{"mode", func(e *audit.Entry) string { return e.Mode }},
	{"verdict", func(e *audit.Entry) string { return string(e.Verdict) }},
	{"by", func(e *audit.Entry) string { return listText(e.By) }},
	{"approvers", func(e *audit.Entry) string { return listText(e.DecidedFor.Names(e.Approvers)) }},
	{"answer", (*audit.Entry).Answer},
	{"grant", func(e *audit.Entry) string { return e.Grant }},
	{"state", func(e *audit.Entry) string { return string(e.State) }},
	{"code", func(e *audit.Entry) string { return string(e.Code) }},
	{"reason", func(e *audit.Entry) string { return e.Reason }},
	{"shown", func(e *audit.Entry) string { return string(e.Shown) }},
	{"scope", func(e *audit.Entry) string { return string(e.Scope) }},
	{"requested_at", func(e *audit.Entry) string { return timeText(e.RequestedAt) }},
	{"decided_at", func(e *audit.Entry) string { return timeText(e.DecidedAt) }},
	{"policy_revision", func(e *audit.Entry) string { return e.Revision }},
	{"arguments_digest", func(e *audit.Entry) string { return e.ArgumentsDigest }},
	{"hash", func(e *audit.Entry) string { return e.Hash }},
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

func listText[T ~string](words []T) (text string) {
	for i, word := range words {
		if i > 0 {
			text += " "
		}
		text += string(word)
	}
	return text
}

// writeRow writes one line of RFC 4180.
func writeRow(out *bufio.Writer, cell func(column) string) error {
	for i, c := range columns {
		if i > 0 {
			out.WriteByte(',')
		}
		writeCell(out, cell(c))
	}
	_, err := out.WriteString("\r\n") // an earlier error stays
	return err
}

// writeCell writes text so that no spreadsheet runs it: a mark that could begin
// a formula gets an apostrophe before it. Where the semicolon separates cells,
// a spreadsheet splits there whatever the quotes say, so a cell may begin there too.
func writeCell(out *bufio.Writer, text string) {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r <= ' ' || r == '"' || r == ',' || r == ';' }) &&
		(text == "" || !beginsFormula(rune(text[0]))) {
		out.WriteString(text)
		return
	}
	out.WriteByte('"')
	atStart := true
	for _, r := range escape.Line(text) {
		if atStart && beginsFormula(r) {
			out.WriteByte('\'')
		}
		if r == '"' {
			out.WriteByte('"')
		}
		out.WriteRune(r)
		atStart = r == ';' || atStart && (r == '"' || unicode.IsSpace(r))
	}
	out.WriteByte('"')
}

func beginsFormula(r rune) bool { return strings.ContainsRune("=+-@＝＋－＠", r) }
