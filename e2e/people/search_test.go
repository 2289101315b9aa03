package people

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestPendingTellsCallsApartAndSearchesThem(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	StandIn(w, "work", "run", "query", "move_file", "rename_note", "move_card", "create_issue")
	w.Ledger("ledger").SetDraft("d1", `{"total":900,"payee":"M\u00fcller Bau"}`)
	w.Signed(People + `
		approval: {wait: 0s, approvers: [dana]}
		servers:
		  ledger:
		    {{launch "ledger"}}
		    tools:
		      get_draft: read
		      post_draft: {class: act, show: [draft_id], preview: {tool: get_draft, args: {id: args.draft_id}}}
		  work:
		    {{launch "work"}}
		    tools:
		      run: {class: act, shell: args.command}
		      query: {class: act, sql: args.sql, dialect: postgres}
		      move_file: {class: act, files: [source, destination], scope: [source, destination]}
		      move_card: {class: act, show: [source_list, destination_list]}
		      create_issue: {class: act, scope: repo}`)
	work := w.Run("work", "--agent", "clerk")
	at := func(name string) string { return harness.Quote(filepath.Join(w.Dir, name)) }
	tag := work.Call("run", `{"command":"git tag v1.2"}`).Held()
	drop := work.Call("query", `{"sql":"drop\n  table customers_2019"}`).Held()
	move := work.Call("move_file", `{"destination":`+at("after.txt")+`,"source":`+at("before.txt")+`}`).Held()
	work.Call("rename_note", `{"new_name":"Plan","old_name":"Draft"}`).Held()
	work.Call("move_card", `{"card":7,"destination_list":"Done","source_list":"Doing"}`).Held()
	work.Call("create_issue", `{"repo":"shop","title":"The cart is empty","to":[{"team":"web"}]}`).Held()
	payment := Bookkeeper(w).Call("post_draft", Draft).Held()

	listed := w.CLI("pending").OK().Says("git tag v1.2", "customers_2019", "renames Draft to Plan",
		`repo "shop"; title "The cart is empty", to (team "web")`).Stdout
	for _, ends := range [][2]string{{"before.txt to ", "after.txt"}, {"Doing", "Done"}} {
		if from := strings.Index(listed, ends[0]); from < 0 || from > strings.Index(listed, ends[1]) {
			t.Errorf("a move does not read from %q to %q:\n%s", ends[0], ends[1], listed)
		}
	}

	gateway := w.Serve()
	searches := map[string]string{"DROP TABLE": drop, "MÜLLER": payment, "moves before": move, "clerk v1.2": tag}
	for words, id := range searches {
		for _, where := range [][]string{nil, {"--gateway", gateway.URL, "--key", w.Key("dana")}} {
			var found []struct{ ID string }
			w.CLI(append([]string{"pending", "--json", "--search", words}, where...)...).JSON(&found)
			if len(found) != 1 || found[0].ID != id {
				t.Errorf("%q %v finds %v, want only %s", words, where, found, id)
			}
		}
	}
	w.CLI("pending", "--search", "müller", "--gateway", gateway.URL, "--key", w.Key("lena")).OK().Says("No waiting call")
	harness.Lacks(t, w.CLI("audit", "export").OK().Stdout, "customers_2019", "ller Bau", "cart is empty")
}
