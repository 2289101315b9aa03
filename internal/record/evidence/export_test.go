package evidence

import (
	"bytes"
	"encoding/csv"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
	. "github.com/writehold/writehold/internal/record/evidence/evidencetest"
	"github.com/writehold/writehold/internal/record/receipt"
	"github.com/writehold/writehold/internal/testenv"
)

func where(pairs ...string) (f Filter) {
	for pair := range slices.Chunk(pairs, 2) {
		i := slices.IndexFunc(Fields(), func(field Field) bool { return field.Name == pair[0] })
		f.Conditions = append(f.Conditions, Condition{Fields()[i], strings.Fields(pair[1])})
	}
	return f
}

func TestFiltersPickRecords(t *testing.T) {
	w := New(t)
	w.Read(4)
	w.Answer(w.Hold(`{}`, `{}`), Person("lena"), approval.Reject)
	soon := call.Now().Add(time.Hour)
	for _, c := range []struct {
		filter Filter
		want   int
	}{
		{where("agent", "CLERK"), 7},
		{where("person", "omar", "tool", "bank.pay"), 3},
		{where("tool", "bal* pay", "event", "read decision"), 5},
		{where("approver", "lena", "call-state", "rejected"), 1},
		{where("tool", "*"), 7},
		{where("server", "other"), 0},
		{Filter{Period: Period{Until: soon}}, 10},
		{Filter{Period: Period{Since: soon}}, 0},
	} {
		var out bytes.Buffer
		w.Check(Select(w.Store, c.filter, false, &out))
		if got := strings.Count(out.String(), "\n"); got != c.want {
			t.Errorf("%+v picks %d records, want %d", c.filter, got, c.want)
		}
	}
}

func TestNoCellIsAFormula(t *testing.T) {
	w := New(t)
	for text, want := range map[string]string{
		`=HYPERLINK("x","y")`: `'=HYPERLINK("x","y")`,
		"+1":                  "'+1",
		"-2+3":                "'-2+3",
		"@SUM(A1)":            "'@SUM(A1)",
		"  =1":                "  '=1",
		"＝1":                  "'＝1",
		`a;=1;"@b`:            `a;'=1;"'@b`,
		"\t=1\r\n=2\u202e":    `\u0009=1\u000d\u000a=2\u202e`,
		"a-b, é":              "a-b, é",
	} {
		id := call.NewID()
		w.Record(&audit.Record{Event: audit.Read, Call: call.Call{ID: id, Tool: text}})
		var out bytes.Buffer
		w.Check(Select(w.Store, where("call", id), true, &out))
		rows := testenv.Must(csv.NewReader(&out).ReadAll())
		if got := rows[1][slices.Index(rows[0], "tool")]; got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func BenchmarkHundredThousandRecords(b *testing.B) {
	w := New(b)
	id := w.Hold(`{}`, `{}`)
	w.Answer(id, Person("lena"), approval.Approve)
	for range 100 {
		w.Read(1000)
	}
	testenv.Must(w.Store.Tree())
	for name, run := range map[string]func(){
		"verify":  func() { testenv.Must(Verify(w.Store, nil)) },
		"export":  func() { w.Check(Export(w.Store, 0, io.Discard)) },
		"csv":     func() { w.Check(Select(w.Store, Filter{}, true, io.Discard)) },
		"receipt": func() { testenv.Must(receipt.Issue(w.Store, receipt.Request{ID: id})) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
		})
	}
}
