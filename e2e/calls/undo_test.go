package calls

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// notes is a server of titled notes, which a person can also change behind the gate.
type notes struct {
	*harness.Server
	titles sync.Map
}

func newNotes(w *harness.World) *notes {
	n := &notes{Server: w.Server("notes")}
	n.AddPlainTool("get_note", func(x *harness.Exchange) {
		if title, ok := n.titles.Load(harness.TextAt(x.Arguments(), "id")); ok {
			harness.Structured(`{"title":` + harness.Quote(title.(string)) + `}`)(x)
		} else {
			harness.ToolError("no such note")(x)
		}
	})
	n.AddPlainTool("update_note", n.update)
	n.AddPlainTool("restore_note", n.update)
	n.AddPlainTool("add_note", func(x *harness.Exchange) {
		id := fmt.Sprint("new", len(n.Calls("add_note")))
		n.titles.Store(id, harness.TextAt(x.Arguments(), "title"))
		harness.Structured(`{"id":"` + id + `"}`)(x)
	})
	n.AddPlainTool("delete_note", func(x *harness.Exchange) {
		n.titles.Delete(harness.TextAt(x.Arguments(), "id"))
		harness.Text("deleted")(x)
	})
	n.AddPlainTool("mail_note", harness.Text("mailed"))
	for _, id := range []string{"a", "b", "c"} {
		n.titles.Store(id, "first "+id)
	}
	return n
}

func (n *notes) update(x *harness.Exchange) {
	n.titles.Store(harness.TextAt(x.Arguments(), "id"), harness.TextAt(x.Arguments(), "title"))
	harness.Text("updated")(x)
}

func (n *notes) want(t *testing.T, id string, title any) {
	t.Helper()
	got, _ := n.titles.Load(id)
	Want(t, "note "+id, got, title)
}

// openNotes lets the agent's writes pass, but for those that rules name.
func openNotes(t *testing.T, rules ...string) (*harness.World, *notes) {
	t.Parallel()
	w := harness.New(t)
	n := newNotes(w)
	w.Signed(People + `
		approval: {wait: 0s}
		servers:
		  notes:
		    {{launch "notes"}}
		    tools:
		      get_note: read
		      mail_note: act
		      update_note:
		        class: act
		        preview: {tool: get_note, args: {id: args.id}}
		        undo: {tool: update_note, args: {id: args.id}, restore: [title]}
		      add_note:
		        class: act
		        undo: {tool: delete_note, args: {id: result.id}}
		      delete_note:
		        class: act
		        preview: {tool: get_note, args: {id: args.id}, after: "null", missing: error != ""}
		        undo: {tool: restore_note, args: {id: args.id, title: preview.title}}
		      restore_note: act
		rules:
		  - {name: notes, allow: "notes.*"}
		  ` + strings.Join(rules, "\n\t\t  "))
	return w, n
}

// askToRevert holds the undos of these tests, and none of their originals.
const askToRevert = `- {name: reverts, ask: notes.update_note, when: '!args.title.startsWith("agent")'}`

func retitle(host *harness.Host, n *notes, id, title string) (call string) {
	host.Call("update_note", fmt.Sprintf(`{"id":%q,"title":%q}`, id, title)).OK()
	return lastCall(n, "update_note")
}

func lastCall(n *notes, tool string) string {
	sent := n.Calls(tool)
	return CorrelationID(sent[len(sent)-1])
}

func runOf(w *harness.World, id string) string {
	return harness.TextAt(w.CLI("show", id, "--json").OK().Stdout, "run_id")
}

func TestAnUndoIsAnOrdinaryCallThatRunsOnceAfterItsAgentHasGone(t *testing.T) {
	w, n := openNotes(t, askToRevert, `- {name: keep, deny: notes.delete_note, when: 'preview.title == "keep"'}`)
	host := w.Run("notes", "--agent", "bookkeeper")
	edit, changed := retitle(host, n, "a", "agent's a"), retitle(host, n, "b", "agent's b")
	host.Call("add_note", `{"title":"scratch"}`).OK()
	added := lastCall(n, "add_note")
	host.Call("add_note", `{"title":"keep"}`).OK()
	host.Close()

	w.CLI("undo", edit, "--dry-run").OK().Says("first a", "it needs approval", "nothing was sent")
	w.CLI("show", edit).OK().Says("It can be undone: writehold undo " + edit)

	// Whoever has no key, such as an agent with a shell, can only ask. The agent's own person may not approve.
	w.CLI("undo", edit, "--yes").Exits(1).Says("has not been sent", "writehold approve")
	w.As("omar", "undo", edit).Exits(1).Says("has not been sent")
	Want(t, "waiting calls", len(w.Pending()), 1)
	undo := w.Pending()[0].ID
	w.CLI("show", undo).OK().Says("It is the undo of call "+edit, "agent's a", "first a")
	n.WantCalls("update_note", 2)

	w.As("dana", "undo", edit).OK().Says("Call " + edit + " was undone by call " + undo)
	n.want(t, "a", "first a")
	w.CLI("show", edit).OK().Says("It was undone by call " + undo)
	Want(t, "the record's undoes", harness.TextAt(w.CLI("show", undo, "--json").Stdout, "undoes"), edit)
	n.titles.Store("a", "agent's a") // so that only its having been undone stands in the way
	w.As("dana", "undo", edit).Exits(1).Says("has been undone already")
	w.As("dana", "undo", undo).Exits(1).Says("it is itself an undo")

	n.titles.Store("b", "a person's b")
	w.As("dana", "undo", changed).Exits(1).Says("has changed since")
	n.WantCalls("update_note", 3)

	w.As("dana", "undo", lastCall(n, "add_note")).Exits(1).Says("the policy denies it (keep)")
	w.CLI("undo", added, "--yes").OK() // a rule allows such a write
	Want(t, "what was deleted", n.WantCalls("delete_note", 1)[0].Arguments(), `{"id":"new1"}`)
	w.CLI("audit", "verify").OK()
}

func TestARunIsUndoneNewestFirstInOneStep(t *testing.T) {
	w, n := openNotes(t, askToRevert)
	host := w.Run("notes", "--agent", "bookkeeper")
	first := retitle(host, n, "a", "agent 1")
	olderOfB := retitle(host, n, "b", "agent 1")
	retitle(host, n, "a", "agent 2")
	newerOfB := retitle(host, n, "b", "agent 2")
	host.Call("add_note", `{"title":"scratch"}`).OK()
	retitle(host, n, "new1", "agent 1")
	retitle(host, n, "a", "agent 3")
	host.Call("mail_note", `{"id":"a"}`).OK()
	host.Close()
	n.titles.Store("b", "a person's b")
	run := runOf(w, first)

	var plan struct {
		Steps []struct {
			WhyNot string `json:"why_not"`
		}
	}
	w.CLI("undo", "--run", run[:8], "--dry-run", "--json").JSON(&plan)
	Want(t, "steps", len(plan.Steps), 8)
	Want(t, "the newest", plan.Steps[0].WhyNot, "the policy gives no undo for mail_note")
	w.Terminal("undo", "--run", run, "--key", w.Key("dana")).Answer(`Undo 5 calls`, "n").Finish().Exits(1)
	Want(t, "waiting calls", len(w.Pending()), 0)

	said := w.As("dana", "undo", "--run", run).OK().Says("8 writes: 5 can be undone, 3 cannot", "Undid 5 of 5").Stdout
	w.CLI("activity", "--run", run).OK().Says("\n  Undone ", "undo of call "+first, "; undone by call ")
	_, leftAlone, _ := strings.Cut(said, "left alone")
	harness.Contains(t, leftAlone, newerOfB, olderOfB, "has changed since")
	n.want(t, "a", "first a")
	n.want(t, "b", "a person's b")
	n.want(t, "new1", nil)
	w.As("dana", "undo", "--run", run).Exits(1).Says("5 undone already")
	w.CLI("undo", "--run", run, "--dry-run").Exits(1).Says("0 can be undone")
	n.WantCalls("update_note", 6+4)
	n.WantCalls("delete_note", 1)
}

func TestTheUndoCommandSaysWhatToDoNext(t *testing.T) {
	w, n := openNotes(t, askToRevert, `- {name: mail, ask: notes.mail_note}`)
	host := w.Run("notes", "--agent", "bookkeeper")
	host.Call("add_note", `{"title":"scratch"}`).OK()
	edit := retitle(host, n, "a", "agent 1")
	held := host.Call("mail_note", `{"id":"a"}`).Held()
	host.Close()
	run := runOf(w, edit)

	w.CLI("undo", run).Exits(1).Says("writehold undo --run " + run)
	w.CLI("undo", "--run", edit).Exits(1).Says("writehold undo " + edit)
	w.CLI("undo", held).Exits(1).Says("it has not been sent", "writehold reject "+held)

	w.CLI("undo", "--run", run, "--yes").Exits(1).
		Says("1 undo will wait for approval", "--key FILE", "Undid 0 of 2", "1 allowed or approved already", "newest first")
	n.WantCalls("delete_note", 0)
	w.As("dana", "undo", "--run", run).OK().Says("Undid 2 of 2")
	n.WantCalls("delete_note", 1)
}

func TestAnUndoIsRefusedIfTheThingChangesAfterItsApproval(t *testing.T) {
	w, n := openNotes(t, askToRevert)
	host := w.Run("notes", "--agent", "bookkeeper")
	edit := retitle(host, n, "a", "agent 1")
	w.CLI("undo", edit, "--yes").Exits(1)
	undo := w.AwaitPending()
	host.Wait(undo).Refused("unknown_call") // it is not the agent's to collect

	n.titles.Store("a", "a person's a")
	w.As("dana", "approve", undo).Exits(1).Says("no longer as call " + edit + " left it") // the agent's gateway takes it
	n.WantCalls("update_note", 1)
}

func TestAnUndoNeedsItsQuorumAndWatchesThroughTheOriginalsPreview(t *testing.T) {
	w, n := openNotes(t, `- {name: two, ask: notes.restore_note, approvers: [finance], quorum: 2}`)
	host := w.Run("notes", "--agent", "bookkeeper")
	host.Call("delete_note", `{"id":"a"}`).OK()
	host.Call("delete_note", `{"id":"b"}`).OK()
	host.Close()
	run := runOf(w, lastCall(n, "delete_note"))

	w.As("dana", "undo", "--run", run).Exits(1).Says("Undid 0 of 2", "lena")
	w.CLI("freeze", "--reason", "a look").OK()
	w.CLI("log").OK().Says("on every server: a look")
	w.CLI("doctor", "--no-start").Says("A freeze stops")
	w.As("lena", "undo", "--run", run).Exits(1).Says("frozen")
	Want(t, "the undos that keep their first signature", len(w.Pending()), 2)
	w.As("dana", "unfreeze").OK()
	n.titles.Store("b", "a person's b")
	w.As("lena", "undo", "--run", run).OK().Says("has changed since", "Undid 1 of 1")
	Want(t, "what was restored", n.WantCalls("restore_note", 1)[0].Arguments(), `{"id":"a","title":"first a"}`)
	Want(t, "waiting calls", len(w.Pending()), 0)
}

func TestACrashInTheUndoOfARunRepeatsNothing(t *testing.T) {
	w, n := openNotes(t, askToRevert)
	host := w.Run("notes", "--agent", "bookkeeper")
	first := retitle(host, n, "a", "agent 1")
	inDoubt := retitle(host, n, "b", "agent 1")
	retitle(host, n, "c", "agent 1")
	host.Close()
	run := runOf(w, first)

	n.OnCall("update_note", func(x *harness.Exchange) {
		if harness.TextAt(x.Arguments(), "id") == "b" {
			harness.Hang(x)
		} else {
			n.update(x)
		}
	})
	command := w.Start("undo", "--run", run, "--yes", "--key", w.Key("dana"))
	n.AwaitCalls("update_note", 3+2)
	command.Kill()

	w.CLI("undo", "--run", run).OK().Says("Undid 1 of 1") // with no key
	w.CLI("undo", inDoubt, "--yes").Exits(1).Says("may or may not have happened, and is not repeated")
	n.want(t, "a", "first a")
	n.want(t, "c", "first c")
	n.WantCalls("update_note", 3+3)
}

func TestTwoCommandsAtOnceSendOneUndo(t *testing.T) {
	w, n := openNotes(t, `- {name: deletes, ask: notes.delete_note}`)
	host := w.Run("notes", "--agent", "bookkeeper")
	host.Call("add_note", `{"title":"scratch"}`).OK()
	host.Close()

	// The second is held at its plan's read until the first is done. The note is then as the original left it again.
	paused, resume := harness.Paused(harness.Structured(`{"title":"scratch"}`))
	var reading atomic.Bool
	n.OnCall("get_note", func(x *harness.Exchange) {
		reading.Store(true)
		paused(x)
	})
	second := w.Start("undo", lastCall(n, "add_note"), "--yes", "--key", w.Key("dana"))
	harness.Eventually(t, "the second's read", reading.Load)
	n.OnCall("get_note", harness.Structured(`{"title":"scratch"}`))
	w.As("dana", "undo", lastCall(n, "add_note")).OK()
	resume()

	Want(t, "the second's exit code", second.ExitCode(), 1)
	harness.Contains(t, second.Stderr(), "has undone the same call")
	n.WantCalls("delete_note", 1)
}

func TestUnderServeTheGatewaySendsTheUndo(t *testing.T) {
	w, n := openNotes(t, askToRevert)
	token := AddAgent(w, "remote", "omar")
	host := w.Serve().Connect("/mcp/notes", token)
	first := retitle(host, n, "a", "agent 1")
	retitle(host, n, "a", "agent 2")
	host.Close()

	w.As("dana", "undo", "--run", runOf(w, first)).OK().Says("The gateway that sends it will look", "Undid 2 of 2")
	n.want(t, "a", "first a")
	n.WantCalls("update_note", 4)
}

func TestNoUndoIsOfferedThatWouldBePartial(t *testing.T) {
	w, n := openNotes(t, `- {name: one-way, ask: "notes.*", when: 'class != "read" && !undoable'}`)
	host := w.Run("notes", "--agent", "bookkeeper")
	n.titles.Store("b", "caf\uFFFD")
	n.titles.Store("c", "the key is [hidden]")
	var held string
	for why, arguments := range map[string]string{
		"its undo would not take back the argument colour": `{"id":"a","title":"x","colour":"red"}`,
		"the server's answer has lost bytes":               `{"id":"b","title":"x"}`,
		"a credential was hidden":                          `{"id":"c","title":"x"}`,
		"its preview could not be fetched":                 `{"id":"none","title":"x"}`,
	} {
		held = host.Call("update_note", arguments).Held()
		w.CLI("show", held).OK().Says("It cannot be undone, because "+why, "one-way")
	}
	w.CLI("show", host.Call("mail_note", `{}`).Held()).OK().Says("the policy gives no undo for mail_note")
	w.CLI("policy", "explain", "notes.update_note", "--args", `{"id":"a","title":"x"}`, "--preview", `{}`).OK().
		Says("no, because its preview does not say what title was", "ask by rule one-way")
	w.WriteFile(filepath.Join(filepath.Dir(w.Config), "writehold.test.yaml"), `cases:
  - {name: a field, tool: notes.update_note, args: {id: a, title: x}, preview: {title: y}, expect: allow}
  - {name: mail, tool: notes.mail_note, expect: {rule: one-way}}
  - {name: as if, tool: notes.mail_note, undoable: true, expect: allow}`)
	w.CLI("policy", "test").OK().Says("3 ")

	edit := retitle(host, n, "a", "agent 1")
	w.SQL(`DELETE FROM details`)
	w.As("dana", "undo", edit).Exits(1).Says("its details have been erased")
	w.CLI("show", held).Says("cannot be undone, because its details have been erased") // which held the reason
	n.WantCalls("update_note", 1)
}

func TestAnUndoThatARestoreMayHaveForgottenIsNotRepeatedUnasked(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.NeedsSQLite()
	ledger := w.Ledger("ledger")
	w.Signed(People + `
		servers:
		  ledger:
		    {{launch "ledger"}}
		    tools:
		      post_entry: {class: act, undo: {tool: post_entry, args: {amount: 0 - args.amount}}}
		rules: [{name: entries, allow: ledger.post_entry}]`)
	host := w.Run("ledger", "--agent", "bookkeeper")
	host.Call("post_entry", `{"amount":5}`).OK()
	host.Close()
	posted, backup := CorrelationID(ledger.Calls("post_entry")[0]), filepath.Join(w.Dir, "backup")
	w.CLI("backup", backup).OK()

	w.CLI("freeze", "--reason", "a look").OK()
	w.CLI("undo", posted, "--yes").Exits(1).Says("frozen")
	w.As("dana", "unfreeze").OK()
	w.CLI("undo", posted, "--yes").OK().Says("which a command run as ") // and not "which dana asked for"

	w.Flags = append(w.Flags, "--state-key", filepath.Join(w.State, "key"))
	w.State = filepath.Join(w.Home, "restored")
	w.CLI("restore", backup).OK()
	w.As("dana", "unfreeze").OK()
	w.CLI("undo", posted, "--yes").Exits(1).Says("may have forgotten an earlier undo", "has not been sent")
	ledger.WantCalls("post_entry", 2)
}

func TestAnUndoThatIsSaidToBeLeftAloneIsNotSent(t *testing.T) {
	w, n := openNotes(t)
	host := w.Run("notes", "--agent", "bookkeeper")
	retitle(host, n, "a", "agent 1")
	run := runOf(w, retitle(host, n, "b", "agent 1"))
	host.Close()
	killed := w.Terminal("undo", "--run", run) // at its question, which leaves both undos held
	harness.Eventually(t, "both undos", func() bool { return len(RecordsOf(w, "approved")) == 2 })
	killed.Kill()

	var failed sync.Once
	n.OnCall("get_note", func(x *harness.Exchange) {
		answer := harness.Structured(`{"title":"agent 1"}`)
		if harness.TextAt(x.Arguments(), "id") == "a" {
			failed.Do(func() { answer = harness.ToolError("busy") })
		}
		answer(x)
	})
	w.CLI("undo", "--run", run, "--yes").OK().Says("1 can be undone, 1 cannot", "Undid 1 of 1")
	n.want(t, "a", "agent 1")
}
