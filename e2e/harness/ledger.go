package harness

import (
	"fmt"
	"sync"
)

// A Ledger is a Server with a tool for each kind of call.
//
//	get_balance   takes anything and answers "balance 100"
//	get_draft     takes {id} and answers with what SetDraft set
//	draft_entry   takes anything and answers "drafted"
//	post_draft    takes {draft_id} and answers "posted"
//	post_entry    takes {amount, memo, ...} and answers "posted 1", "posted 2", ...
//	send_payment  takes anything and answers "paid"
//	press_key     takes anything and answers "pressed"
type Ledger struct {
	*Server
	drafts sync.Map
}

// Ledger adds a Ledger, which policies reach as {{launch "name"}}.
func (w *World) Ledger(name string) *Ledger {
	w.T.Helper()
	l := &Ledger{Server: w.Server(name)}
	add := func(name, description, schema string, handler Handler) {
		l.AddTool(fmt.Sprintf(`{"name":%q,"description":%q,"inputSchema":%s}`, name, description, schema), handler)
	}
	const anything = `{"type":"object"}`
	add("get_balance", "Reads the balance.", anything, Text("balance 100"))
	add("get_draft", "Reads a draft.", `{"type":"object","properties":{"id":{"type":"string"}},"required":["id"]}`, l.GetDraft)
	add("draft_entry", "Prepares an entry.", anything, Text("drafted"))
	add("post_draft", "Posts a draft.", `{"type":"object","properties":{"draft_id":{"type":"string"}},"required":["draft_id"]}`, Text("posted"))
	add("post_entry", "Posts an entry.",
		`{"type":"object","properties":{"amount":{"type":"number"},"memo":{"type":"string"}},"required":["amount"]}`, l.PostEntry)
	add("send_payment", "Pays a supplier.", anything, Text("paid"))
	add("press_key", "Presses a key.", anything, Text("pressed"))
	return l
}

// SetDraft sets the JSON object that get_draft gives for an id.
func (l *Ledger) SetDraft(id, object string) { l.drafts.Store(id, object) }

// GetDraft is the usual Handler of get_draft. An unknown id is a tool error.
func (l *Ledger) GetDraft(x *Exchange) {
	if draft, ok := l.drafts.Load(TextAt(x.Arguments(), "id")); ok {
		Structured(draft.(string))(x)
	} else {
		ToolError("no such draft")(x)
	}
}

// PostEntry is the usual Handler of post_entry.
func (l *Ledger) PostEntry(x *Exchange) { Text(fmt.Sprint("posted ", len(l.Calls("post_entry"))))(x) }
