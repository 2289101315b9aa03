package operations

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	jobs "github.com/writehold/writehold/internal/lib/job"
	"github.com/writehold/writehold/internal/testenv"
)

// suspendInCommit returns a gateway that has got a signal while it synced the store, and what resumes it.
func suspendInCommit(w *harness.World, signal harness.Harm) (m *harness.Mortal, resume func() harness.Result) {
	fault := harness.Fault{Harm: signal, At: harness.Step{Op: harness.Sync, Nth: 1}}
	m = w.MortalRun(fault, "ledger", "--agent", "clerk")
	answer := make(chan harness.Result, 1)
	go func() {
		result, _ := m.Call("post_entry", Amount(1))
		answer <- result
	}()
	harness.Eventually(w.T, "it to be suspended", func() bool { return jobs.Suspended(m.PID()) })
	return m, func() harness.Result {
		m.Signal(syscall.SIGCONT)
		return <-answer
	}
}

func TestCtrlZWaitsForTheCommit(t *testing.T) {
	w, ledger := Books{Rules: []string{AllowEverything}, Signed: true}.Open(t)
	w.NeedsSQLite()
	_, resume := suspendInCommit(w, harness.CtrlZ)
	Bookkeeper(w).Call("post_entry", Amount(2)).OK()
	resume().OK()
	ledger.WantCalls("post_entry", 2)
}

func TestSuspendedProcessIsNamedAndCannotOutrunAFreeze(t *testing.T) {
	testenv.Slow(t)
	w, ledger := Books{Rules: []string{AllowEverything}, Signed: true}.Open(t)
	w.NeedsSQLite()
	other := Bookkeeper(w)
	other.Tools()
	m, resume := suspendInCommit(w, harness.Stop)
	holder := fmt.Sprintf("process %d (", m.PID())

	waiting := other.Begin("post_entry", Amount(2))
	w.CLI("doctor", "--no-start", "--json").Exits(1).Says("store_unwritable", holder, "which is suspended")
	w.CLI("freeze", "--agent", "clerk", "--reason", "odd").OK().Says("Frozen", "not on the record yet", holder)
	if refusal := waiting.Result().Refused("store_unavailable"); !strings.Contains(refusal.Text, holder) {
		t.Errorf("the refusal does not name %s: %s", holder, refusal.Text)
	}
	w.CLI("status").OK().Says("Stopped", holder, "the acts of clerk", "not on the record yet")

	resume().Refused("frozen")
	harness.Eventually(t, "the freeze's record", func() bool { return len(RecordsOf(w, "frozen")) > 0 })
	ledger.WantCalls("post_entry", 0)
	other.Call("post_entry", Amount(3)).OK()
	w.As("dana", "unfreeze").OK().Says("odd")
	result, _ := m.Call("post_entry", Amount(4))
	result.OK()
	Want(t, "the number of freezes on the record", len(RecordsOf(w, "frozen")), 1)
}

func TestFreezeTakesHoldOnAFullDisk(t *testing.T) {
	w, ledger := Books{Rules: []string{AllowEverything}, Signed: true}.Open(t)
	w.NeedsSQLite()
	testenv.Need(t, "user namespaces", exec.Command("unshare", "-Urm", "true").Run())
	// The store moves to a small disk of its own, which fills, and afterwards comes back.
	script := exec.Command("unshare", append([]string{"-Urm", "sh", "-c", `
		cp -a "$STATE" whole && mount -t tmpfs -o size=4m tmpfs "$STATE" && cp -a whole/. "$STATE" || exit
		cat /dev/zero > "$STATE/filler"
		"$@" doctor --no-start
		"$@" freeze --server ledger || exit
		rm "$STATE/filler" && cp -a "$STATE" after && umount "$STATE" && cp -a after/. "$STATE"`, "sh"}, w.Argv()...)...)
	script.Dir, script.Env = w.Dir, []string{"HOME=" + w.Home, "STATE=" + w.State, "PATH=/usr/bin:/bin"}
	out, err := script.CombinedOutput()
	if err != nil || strings.Count(string(out), "the disk that has "+w.State+" is full") != 2 {
		t.Fatalf("doctor and freeze should both name the disk: %v\n%s", err, out)
	}

	host := Bookkeeper(w)
	host.Call("post_entry", Entry).Refused("frozen")
	w.As("dana", "unfreeze").OK()
	Want(t, "the frozen server", RecordsOf(w, "frozen")[0].Server, "ledger")
	ledger.WantCalls("post_entry", 0)
}

func TestFreezeSaysWhomItReachedWhileTheDatabaseIsDown(t *testing.T) {
	testenv.Slow(t)
	onPostgres := func(w *harness.World, _ *harness.Ledger) { w.OnPostgres() }
	w, ledger := Books{Rules: []string{AllowEverything}, Signed: true, Prepare: onPostgres}.Open(t)
	host := Bookkeeper(w)
	host.Call("post_entry", Amount(1)).OK()

	up := w.Env
	w.Env = append(w.Env, "WRITEHOLD_STORE="+w.Postgres.URL+"&options_of_no_server=1") // it refuses the connection
	w.CLI("freeze").Exits(1).Says("Frozen", "ONLY the gateways that use that folder", "may not have reached")
	w.Env = up
	host.Call("post_entry", Amount(2)).Refused("frozen")
	harness.Eventually(t, "the freeze's record", func() bool { return len(RecordsOf(w, "frozen")) == 1 })
	ledger.WantCalls("post_entry", 1)
}
