package calls

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestChangeAfterApprovalInvalidatesTheRequest(t *testing.T) {
	t.Parallel()
	editTool := func(old, new string) func(*harness.World, *harness.Ledger) {
		return func(_ *harness.World, ledger *harness.Ledger) { ledger.EditTool("post_draft", old, new) }
	}
	editPolicy := func(old, new string) func(*harness.World, *harness.Ledger) {
		return func(w *harness.World, _ *harness.Ledger) {
			w.EditPolicy(old, new)
			w.As("dana", "apply").OK()
		}
	}
	for name, c := range map[string]struct {
		change func(*harness.World, *harness.Ledger)
		code   string
	}{
		"description": {editTool("Posts a draft.", "Posts every draft."), "definition_changed"},
		"schema":      {editTool(`"properties":{`, `"properties":{"all":{"type":"boolean","default":true},`), "definition_changed"},
		"draft": {func(_ *harness.World, ledger *harness.Ledger) {
			ledger.SetDraft("d1", `{"total":900,"payee":"Southwind"}`)
		}, "stale_preview"},
		"policy denies":         {editPolicy("ask: ledger.post_draft", "deny: ledger.post_draft"), "policy_changed"},
		"policy asks two":       {editPolicy("ask: ledger.post_draft", "ask: ledger.post_draft, quorum: 2"), "policy_changed"},
		"approver leaves group": {editPolicy("groups: [finance]", "groups: [sales]"), "policy_changed"},
		"trust is revoked": {func(w *harness.World, _ *harness.Ledger) {
			w.As("dana", "trust", "ledger", "--revoke").OK()
		}, "server_untrusted"},
	} {
		t.Run(name, func(t *testing.T) {
			w, ledger := Books{
				Signed:   true,
				Approval: "{wait: 0s, approvers: [finance]}",
				Rules:    []string{`{name: drafts, ask: ledger.post_draft}`},
			}.Open(t)
			host := Bookkeeper(w)
			id := host.Call("post_draft", Draft).Held()
			w.As("dana", "approve", id).OK()
			c.change(w, ledger)

			host.Wait(id).Refused(c.code)
			records := w.WantEvents(id, "pending", "decision", "approved", "invalidated")
			Want(t, "the recorded code", records[3].Code, c.code)
			ledger.WantCalls("post_draft", 0)
		})
	}
}

func TestAnnouncedChangeInvalidatesARequestThatIsStillWaiting(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 1m}"}.Open(t)
	write := Bookkeeper(w).Begin("post_entry", Entry)
	id := w.AwaitPending()
	ledger.EditTool("post_entry", "Posts an entry.", "Posts an entry twice.")
	ledger.AnnounceChange()

	write.Result().Refused("definition_changed")
	w.As("dana", "approve", id).Exits(1)
	w.WantEvents(id, "pending", "invalidated")
	ledger.WantCalls("post_entry", 0)
}

func TestApprovalDoesNotCoverAnotherAcceptedDefinition(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	ledger.EditTool("post_entry", "Posts an entry.", "Posts an entry twice.")
	Bookkeeper(w).Call("post_entry", Entry).Refused("definition_changed")
	w.As("dana", "pins", "accept", "ledger", "post_entry").OK()
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()

	ledger.EditTool("post_entry", " twice", "") // both are pinned, so this raises no alert
	host.Wait(id).Refused("definition_changed")
	ledger.WantCalls("post_entry", 0)
}

func TestPolicyEditThatAsksNoMoreKeepsAnApproval(t *testing.T) {
	w, ledger := Books{Signed: true, Rules: []string{`{name: keys, ask: ledger.press_key}`}}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()
	w.EditPolicy("ask: ledger.press_key", "deny: ledger.press_key")
	w.As("dana", "apply").OK()
	host.Wait(id).OK()
	ledger.WantCalls("post_entry", 1)
}

func TestAnotherInstanceCannotSendACall(t *testing.T) {
	w, ledger := Books{Server: `env: {BOOKS: "${env:BOOKS}"}`, Prepare: func(w *harness.World, _ *harness.Ledger) {
		w.Env = []string{"BOOKS=staging"}
	}}.Open(t)
	staging := Bookkeeper(w)
	id := staging.Call("post_entry", Entry).Held()
	staging.Close()

	w.Env = []string{"BOOKS=production"}
	production := Bookkeeper(w)
	production.Call("get_balance", `{}`).OK()
	w.As("dana", "approve", id, "--send").OK()
	Want(t, "isError of the wait", production.Wait(id).IsError, true)
	if production.Call("post_entry", Entry).Held() == id {
		t.Error("a call to another instance counts as a twin")
	}
	ledger.WantCalls("post_entry", 0)

	w.Env = []string{"BOOKS=staging"}
	harness.Contains(t, Bookkeeper(w).Wait(id).OK().Text, "posted 1")
	ledger.WantCalls("post_entry", 1)
}

func TestAnotherDirectoryIsAnotherInstance(t *testing.T) {
	w, ledger := Books{}.Open(t)
	id := Bookkeeper(w).Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()
	w.Dir = w.Home
	Want(t, "isError of the wait", Bookkeeper(w).Wait(id).IsError, true)
	ledger.WantCalls("post_entry", 0)
}
