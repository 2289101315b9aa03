package setup

import (
	"encoding/json"
	"maps"
	"os"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// The command is killed at one sync after another, of the store, of a file or of a folder, until it has nothing to do.
func TestACrashInTheUndoOfARunRepeatsNothing(t *testing.T) {
	d := newEditingDesk(t)
	d.NeedsSQLite()
	d.setUp()
	tools := hostTools{d}
	stages := []map[string]string{d.files()}
	for i, text := range []string{"one\n", "broken\n", "one\n", "two\n", "three\n", "four\n"} { // the first comes back
		tools.write([]string{"f0.go", "new/f.go"}[i/4], text)
		stages = append(stages, d.files())
	}
	undo := []string{"undo", "--run", d.askAboutWrites(), "--key", d.Key("dana"), "--yes"}

	// undos returns how often the undo of each call was claimed, and those that have no outcome.
	undos := func() (claims map[string]int, open string) {
		claims = map[string]int{}
		for _, record := range d.Records() {
			var r struct{ Undoes string }
			json.Unmarshal([]byte(record.Line), &r)
			switch {
			case r.Undoes == "":
			case record.Event == "sending":
				claims[r.Undoes]++
				open = record.CallID
			case record.Event == "not_happened":
				claims[r.Undoes]--
				open = ""
			case record.Event == "succeeded", record.Event == "happened":
				open = ""
			}
		}
		return claims, open
	}
	doubts := map[string]int{}
	for nth := 1; ; nth++ {
		mortal := d.MortalCLI(harness.Fault{Harm: harness.Kill, At: harness.Step{Op: harness.Sync, Nth: nth}}, undo...)
		mortal.Finish()
		claims, open := undos()
		files := d.files()
		maps.DeleteFunc(files, func(name, _ string) bool {
			return strings.Contains(name, ".writehold-undo") && os.Remove(d.path(name)) == nil
		})
		left := len(stages) - 1 - len(claims)
		for _, count := range claims {
			left += 1 - count
			if count > 1 {
				t.Fatalf("an undo was repeated: %v", claims)
			}
		}
		if open != "" {
			d.AwaitState(open, "uncertain")
			d.CLI("undo", "--run", undo[2], "--dry-run").Says("may or may not have happened, and is not repeated")
			outcome := "happened"
			if maps.Equal(files, stages[left+1]) {
				outcome, left = "not-happened", left+1
			}
			doubts[outcome]++
			d.As("dana", "resolve", open, "--"+outcome).OK()
		}
		d.wantFiles(stages[left])
		if !mortal.Hit() || t.Failed() {
			Want(t, "the calls that are left", left, 0)
			break
		}
	}
	if len(doubts) < 2 {
		t.Errorf("no crash came both before and after a file was replaced: %v", doubts)
	}
}
