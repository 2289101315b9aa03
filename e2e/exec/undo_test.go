package exec

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestAnUndoAfterExecKeepsItsServerFromTheAgentsFiles(t *testing.T) {
	t.Parallel()
	w := harness.NewUser(t)
	ledger := w.Ledger("ledger")
	w.Signed(withDana + `
		servers:
		  ledger:
		    {{launch "ledger"}}
		    tools:
		      post_entry: {class: act, undo: {tool: post_entry, args: {amount: 0 - args.amount}}}
		rules: [{name: inside, allow: "ledger.*", when: confined}]`)
	host := runInside(w, nil, "ledger").Initialize("{}")
	host.Call("post_entry", `{"amount":5}`).OK()
	host.Close()

	id := CorrelationID(ledger.Calls("post_entry")[0])
	w.As("dana", "undo", id).OK().Says("no rule allows", "Nothing shows whether it has changed since")
	Want(t, "the undo", ledger.WantCalls("post_entry", 2)[1].Arguments(), `{"amount":-5}`)
	if starts := ledger.Starts(); starts[len(starts)-1].Dir == w.Dir {
		t.Error("the server was started in the project, where it could come upon the agent's files")
	}
}
