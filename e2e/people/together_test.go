package people

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// approveAll approves calls in one step. It names them backwards, since only the order asked may count.
func approveAll(w *harness.World, ids []string, flags ...string) harness.Output {
	w.T.Helper()
	backwards := slices.Clone(ids)
	slices.Reverse(backwards)
	return w.As("dana", slices.Concat([]string{"approve"}, backwards, flags)...)
}

// awaitWaiting returns the ids of the calls that wait, once there are n.
func awaitWaiting(w *harness.World, n int) (ids []string) {
	w.T.Helper()
	harness.Eventually(w.T, fmt.Sprint(n, " waiting calls"), func() bool { return len(w.Pending()) == n })
	for _, c := range w.Pending() {
		ids = append(ids, c.ID)
	}
	return ids
}

// wantAmounts checks that the ledger has received exactly these entries, in this order.
func wantAmounts(t *testing.T, ledger *harness.Ledger, want string) {
	t.Helper()
	var got []string
	for _, m := range ledger.Calls("post_entry") {
		got = append(got, harness.Get(m.Arguments(), "amount"))
	}
	Want(t, "the entries received", strings.Join(got, " "), want)
}

func TestFilesApprovedWithTheirFoldersComeAfterThem(t *testing.T) {
	w, host := withReadyPreviews(t, "filesystem", "read_*")
	w.EditPolicy("wait: 0s", "wait: 5m")
	harness.Eventually(t, "the new policy", func() bool { return len(RecordsOf(w, "policy_applied")) == 2 })
	var calls []harness.Open
	var files []string
	for folder := range 5 { // all at once, as a host that makes calls in parallel sends them
		dir := filepath.Join(w.Dir, fmt.Sprint("folder", folder))
		calls = append(calls, host.Begin("create_directory", `{"path":`+harness.Quote(dir)+`}`))
		for _, name := range []string{"a.txt", "b.txt"} {
			files = append(files, filepath.Join(dir, name))
			calls = append(calls, host.Begin("write_file", Writing(filepath.Join(dir, name), name)))
		}
	}
	approveAll(w, awaitWaiting(w, 15)).OK()
	var asked, sent []string
	for _, open := range calls {
		asked = append(asked, open.Result().OK().Call.ID)
	}
	for _, r := range RecordsOf(w, "sending") {
		sent = append(sent, harness.TextAt(r.Line, "call_id"))
	}
	Want(t, "the order sent", fmt.Sprint(sent), fmt.Sprint(asked))
	for _, file := range files {
		Want(t, file, w.ReadFile(file), filepath.Base(file))
	}
}

func TestCallsApprovedTogetherKeepTheirOrderAcrossGateways(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 5m}"}.Open(t)
	var atOnce atomic.Int32
	ledger.OnCall("post_entry", func(x *harness.Exchange) {
		if atOnce.Add(1) > 1 {
			t.Error("an entry was sent before the one ahead of it had its answer")
		}
		w.Pending() // takes long enough for another to arrive
		atOnce.Add(-1)
		ledger.PostEntry(x)
	})
	hosts := []*harness.Host{Bookkeeper(w), Bookkeeper(w), w.Run("ledger", "--agent", "clerk")}
	var calls []harness.Open
	for i := range 9 {
		calls = append(calls, hosts[i%3].Begin("post_entry", Amount(i+1)))
		awaitWaiting(w, i+1)
	}
	approveAll(w, awaitWaiting(w, 9)).OK()
	for _, open := range calls {
		open.Result().OK()
	}
	wantAmounts(t, ledger, "1 2 3 4 5 6 7 8 9")
}

func TestCallsSentWithoutTheirAgentKeepTheirOrder(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host, _ := Bookkeeper(w), Bookkeeper(w) // both gateways try to send each call
	var ids []string
	for i := range 8 {
		ids = append(ids, host.Call("post_entry", Amount(i+1)).Held())
	}
	approveAll(w, ids, "--send").OK()
	ledger.AwaitCalls("post_entry", 8)
	wantAmounts(t, ledger, "1 2 3 4 5 6 7 8")
}

func TestCallsApprovedDuringAFreezeKeepTheirOrder(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	host := Bookkeeper(w)
	var ids []string
	for i := range 5 {
		ids = append(ids, host.Call("post_entry", Amount(i+1)).Held())
	}
	w.CLI("freeze").OK()
	approveAll(w, ids, "--send").Says("5 are approved but cannot be sent now.")
	host.Wait(ids[4]).Refused("frozen")
	harness.Lacks(t, w.As("dana", "unfreeze").OK().Stdout, "still unsent")
	ledger.AwaitCalls("post_entry", 5)
	wantAmounts(t, ledger, "1 2 3 4 5")
}

func TestManyCallsAreDecidedThroughAGateway(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	token := AddAgent(w, "payer", "omar")
	gateway := w.Serve()
	host := gateway.Connect("/mcp/ledger", token)
	var ids []string
	for i := range 6 {
		ids = append(ids, host.Call("post_entry", Amount(i+1)).Held())
	}
	w.As("dana", "reject", ids[0], ids[1], "--reason", "no", "--gateway", gateway.URL).OK().Says("2 calls")
	approveAll(w, ids[1:], "--send", "--gateway", gateway.URL).Exits(1).Says("nothing was signed", ids[1])
	approveAll(w, ids[2:], "--send", "--gateway", gateway.URL).OK().Says("4 succeeded.")
	wantAmounts(t, ledger, "3 4 5 6")
}

func TestACallWhoseRequesterHasGoneHoldsUpNoOther(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 5m}"}.Open(t)
	dying, host := Bookkeeper(w), Bookkeeper(w)
	dying.Begin("post_entry", Amount(1))
	killed := awaitWaiting(w, 1)[0]
	cancelled := host.Begin("post_entry", Amount(2))
	awaitWaiting(w, 2)
	third, fourth := host.Begin("post_entry", Amount(3)), host.Begin("post_entry", Amount(4))
	ids := awaitWaiting(w, 4)
	dying.Kill()
	cancelled.Cancel()
	approveAll(w, ids)
	third.Result().OK()
	fourth.Result().OK()
	wantAmounts(t, ledger, "3 4")
	host.Wait(killed).OK() // its approval stands
	wantAmounts(t, ledger, "3 4 1")
}

func TestABatchIsSignedWhollyOrNotAtAll(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	first, second := host.Call("post_entry", Amount(1)).Held(), host.Call("post_entry", Amount(2)).Held()
	w.As("omar", "approve", first, second).Exits(1).Says("nothing was signed", "the agent acts for them")
	w.As("dana", "approve", first, "zzzz").Exits(1).Says("zzzz")
	w.As("dana", "approve", first, second, "--grant").Exits(2).Says("one call")
	w.Terminal("approve", first, second, "--key", w.Key("dana")).Answer("these 2 calls.*"+confirm, "n").
		Finish().Exits(1).Says(`"amount": 1`, `"amount": 2`, "nothing was signed")
	w.Terminal("approve", first, first, "--key", w.Key("dana")).Answer("Approve this call.*"+confirm, "n").
		Finish().Exits(1)

	term := w.Terminal("approve", first, second, "--key", w.Key("dana"))
	awaitQuestion(t, term, "these 2 calls")
	w.As("lena", "reject", second, "--reason", "not this one").OK()
	term.Answer(confirm, "y").Finish().Exits(1).Says("nothing was signed, because of call "+second, "rejected")
	w.WantEvents(first, "pending")
	ledger.WantCalls("post_entry", 0)
}

func TestRejectingManyAtOnceCountsAsOneRejection(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host, amount := Bookkeeper(w), 0
	for range 3 {
		args := []string{"reject", "--reason", "wrong month"}
		for range 8 {
			amount++
			args = append(args, host.Call("post_entry", Amount(amount)).Held())
		}
		w.As("dana", args...).OK().Says("8")
		harness.Contains(t, host.Wait(args[3]).Refused("rejected").Text, "wrong month")
	}
	harness.Contains(t, host.Call("post_entry", Amount(100)).Refused("limit_exceeded").Text, "3 times")
	ledger.WantCalls("post_entry", 0)
}

func TestRejectedCommandsSlowOnlyCommandsLikeThem(t *testing.T) {
	w, ledger := Books{Tool: "run: {class: act, shell: args.command}", Prepare: WithTool("run", "")}.Open(t)
	host := Bookkeeper(w)
	run := func(command string) harness.Result { return host.Call("run", `{"command":"`+command+`"}`) }
	for _, command := range []string{"git push origin a", "cd app && git push origin b", "env X=1 git push origin c"} {
		w.As("dana", "reject", run(command).Held(), "--reason", "not yet").OK()
	}
	harness.Contains(t, run("touch x; git push origin d").Refused("limit_exceeded").Text, "commands like this one")
	run("git commit -m fix").Held()
	run("npm install").Held()
	ledger.WantCalls("run", 0)
}

func TestEditsToDifferentLinesOfOneFileAllLand(t *testing.T) {
	w, host := withReadyPreviews(t, "filesystem", "read_*")
	path := filepath.Join(w.Dir, "list.txt")
	hold := func(text string, edits ...[2]string) (ids []string) {
		w.WriteFile(path, text)
		for _, edit := range edits {
			ids = append(ids, host.Call("edit_file", editing(path, edit[0], edit[1])).Held())
		}
		approveAll(w, ids).OK()
		return ids
	}
	ids := hold("one\ntwo\nthree\n", [2]string{"one", "1\n1.5"}, [2]string{"two\n", ""}, [2]string{"three", "3"})
	host.Wait(ids[0]).OK()
	host.Wait(ids[1]).OK()
	Want(t, "the repeated call", host.Call("edit_file", editing(path, "three", "3")).OK().Call.ID, ids[2])
	Want(t, "the file", w.ReadFile(path), "1\n1.5\n3\n")

	for _, spoiled := range []struct{ why, text, from, to, second, after string }{
		{"the same line", "a = b\n", "a", "x", "b", "x = b\n"},
		{"its text is gone", "c\nd\n", "c\nd", "e", "d", "e\n"},
		{"its text is there twice", "f\ng\n", "f", "g", "g", "g\ng\n"},
	} {
		ids := hold(spoiled.text, [2]string{spoiled.from, spoiled.to}, [2]string{spoiled.second, "second"})
		host.Wait(ids[0]).OK()
		host.Wait(ids[1]).Refused("stale_preview")
		Want(t, "the file, when "+spoiled.why, w.ReadFile(path), spoiled.after)
	}

	// What somebody else changes counts if the approver saw those lines.
	ids = hold("top\n1\n2\n3\n4\nmiddle\n5\n6\nend\n", [2]string{"top", "TOP"}, [2]string{"middle", "MIDDLE"})
	w.WriteFile(path, "top\n1\n2\n3\n4\nmiddle\n5\nby hand\nend\n")
	host.Wait(ids[0]).OK()
	host.Wait(ids[1]).Refused("stale_preview")
	Want(t, "the file", w.ReadFile(path), "TOP\n1\n2\n3\n4\nmiddle\n5\nby hand\nend\n")

	// A whole file would undo the edit.
	w.WriteFile(path, "h\n1\n2\n3\n4\ni\n")
	edit := host.Call("edit_file", editing(path, "h", "H")).Held()
	whole := host.Call("write_file", Writing(path, "h\n1\n2\n3\n4\nI\n")).Held()
	approveAll(w, []string{edit, whole}, "--send").Exits(1).Says("1 succeeded, 1 was not sent.")
	Want(t, "the file", w.ReadFile(path), "H\n1\n2\n3\n4\ni\n")
}

func TestAnEditIsStaleIfARuleReadsItsFileDifferently(t *testing.T) {
	w, host := withReadyPreviews(t, "filesystem", "read_*")
	w.EditPolicy("servers:", "rules: [{name: locked, deny: s.edit_file, when: 'preview.content.contains(\"LOCKED\")'}]\nservers:")
	harness.Eventually(t, "the new policy", func() bool { return len(RecordsOf(w, "policy_applied")) == 2 })
	path, text := filepath.Join(w.Dir, "list.txt"), "top\n1\n2\n3\n4\n"
	w.WriteFile(path, text)
	id := host.Call("edit_file", editing(path, "top", "TOP")).Held()
	w.As("dana", "approve", id).OK()
	w.WriteFile(path, text+"LOCKED\n")
	host.Wait(id).Refused("stale_preview")
	Want(t, "the file", w.ReadFile(path), text+"LOCKED\n")
}
