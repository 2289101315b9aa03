package activity

import (
	"fmt"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/record/evidence/evidencetest"
	"github.com/writehold/writehold/internal/record/history"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/testenv"
)

// read records n reads of a run, a second apart, each with a note that has its number.
func read(w *evidencetest.World, run string, n int, from time.Time, retain func(i int) time.Duration) {
	w.Check(w.Store.Update(func(tx *store.Tx) error {
		for i := range n {
			tx.Now = from.Add(time.Duration(i) * time.Second)
			c := call.Call{ID: call.NewReadID(tx.Now), Server: "notes", Tool: "get", Class: call.Read}
			c.RunID, c.State, c.RequestedAt = run, call.Succeeded, tx.Now
			w.Check(tx.Record(&audit.Record{Event: audit.Read, Call: c}))
			w.Check(tx.KeepNote(c.ID, fmt.Appendf(nil, `{"arguments":{"n":%d}}`, i), retain(i)))
		}
		return nil
	}))
}

func TestLimitsSayWhatTheyLeaveOutAndEachReadKeepsItsOwnNote(t *testing.T) {
	w := evidencetest.New(t)
	of := func(q Query) *Activity { return testenv.Must(Of(w.Service, w.Snapshot(), q)) }
	const many = history.MaxLines + 10
	start, long := call.Now().Add(time.Hour), func(int) time.Duration { return 1000 * time.Hour }
	read(w, "mixed", 4, start, func(i int) time.Duration { return time.Duration(1-i%2*2) * long(i) })
	read(w, "long", many, start.Add(time.Minute), long)
	w.Check(w.Store.Sweep())

	latest := of(Query{Limit: 1000})
	if !latest.Cut || latest.Digest.Calls != 1000 || !latest.Since.Equal(latest.Runs[0].First) {
		t.Errorf("the latest are %d since %v, and cut is %v", latest.Digest.Calls, latest.Since, latest.Cut)
	}
	for i, line := range latest.Lines() {
		if want := fmt.Sprint("n ", many-1000+i); line.Gist != want {
			t.Fatalf("the read of %q says %q", want, line.Gist)
		}
	}
	if paused := of(Query{Run: "mix", Pages: 1}); !paused.Cut || paused.Runs != nil {
		t.Errorf("a search that stopped early says %+v", paused)
	}

	mixed := of(Query{Run: "mix", Limit: 4})
	var gists []string
	for _, line := range mixed.Lines() {
		gists = append(gists, line.Gist)
	}
	if got := fmt.Sprintf("%q", gists); got != `["n 0" "" "n 2" ""]` || mixed.Cut || mixed.Digest.Unread != 2 {
		t.Errorf("with every other note erased, the run has %s and %+v", got, mixed)
	}
}

func TestSearchForAnUnknownRunEndsAndSaysWhere(t *testing.T) {
	w := evidencetest.New(t)
	read(w, "long", history.MaxLines+10, call.Now().Add(time.Hour), func(int) time.Duration { return time.Hour })
	defer func(pages int) { searchedPages = pages }(searchedPages)
	searchedPages = 1
	if a := testenv.Must(Of(w.Service, w.Snapshot(), Query{Run: "unknown"})); a.Since.IsZero() || a.Runs != nil {
		t.Errorf("it went back to %v, and found %d runs", a.Since, len(a.Runs))
	}
}

func TestArchiveTakesOnlyTheNotesOfItsOwnReads(t *testing.T) {
	w := evidencetest.New(t)
	read(w, "run", 3, call.Now(), func(int) time.Duration { return time.Hour })
	lines := testenv.Must(Of(w.Service, w.Snapshot(), Query{})).Lines()
	testenv.Must(w.Store.Prune(lines[1].Seq, call.Now()))
	for i, line := range lines {
		if note := testenv.Must(w.Store.Notes().Of(line.Call)); (note != nil) != (i == 2) {
			t.Errorf("read %d has the note %q", i, note)
		}
	}
}

func TestTableWhosePreviewCountedNoRowSaysSo(t *testing.T) {
	line := Line{Fate: approval.FateDone}
	line.Call, line.Touched.Tables = &call.Call{Class: call.Act}, []reading.Table{{Name: "orders", Rows: new(0)}}
	if got := digestOf([]Line{line}).Sections()[0].Entries[0].Text; got != "orders (0 rows)" {
		t.Error(got)
	}
}

func TestUndosDoNotReadAsTheAgentsDoing(t *testing.T) {
	undo := func(state call.State) Line {
		c := &call.Call{Class: call.Act, State: state, Undoes: "original", UndoAskedBy: "dana"}
		row := history.Row{Summary: approval.Summarize(c)}
		row.Does, row.Risks = "deletes a", []reading.Risk{{Kind: reading.LosesWork, Text: "deletes a"}}
		return lineOf(row)
	}
	d := digestOf([]Line{undo(call.Withdrawn), undo(call.Succeeded)})
	if d.Refused != nil || d.Risky[0].Name != "undo by dana: deletes a" {
		t.Errorf("%d are refused, and the risk is %q", len(d.Refused), d.Risky[0].Name)
	}
}
