package policy

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// untrusted applies a policy whose ledger nobody has trusted yet.
func untrusted(t *testing.T, launch string) (*harness.World, *harness.Ledger) {
	t.Parallel()
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	w.WritePolicy(People + `
		servers:
		  ledger:
		    ` + launch + `
		    tools: {get_*: read}`)
	w.As("dana", "apply").OK()
	return w, ledger
}

func TestUntrustedServerIsNotStartedAndTheHostIsToldWhy(t *testing.T) {
	w, ledger := untrusted(t, `{{launch "ledger"}}`)
	host := Bookkeeper(w)
	harness.Contains(t, host.Greeting.Get("result", "instructions"), "ledger", "trust")
	Want(t, "the tool's definition", host.Tools()["get_balance"], "")
	host.Call("get_balance", `{}`).Refused("server_untrusted")
	w.CLI("trust", "ledger", "--yes").Exits(1)
	w.As("stranger", "trust", "ledger").Exits(1)
	Want(t, "the number of starts", len(ledger.Starts()), 0)

	w.As("dana", "trust", "ledger").OK()
	host.AwaitMethod("notifications/tools/list_changed")
	host.Call("get_balance", `{}`).OK()
	ledger.WantCalls("get_balance", 1)
}

func TestRevokingTrustStopsAServerInUse(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	host := Bookkeeper(w)
	host.Tools()
	host.Call("get_balance", `{}`).OK()
	w.As("dana", "trust", "ledger", "--revoke").OK()
	host.Call("draft_entry", `{}`).Refused("server_untrusted")
	host.AwaitMethod("notifications/tools/list_changed")
	host.Call("get_balance", `{}`).Refused("server_untrusted")

	starts := len(ledger.Starts())
	Bookkeeper(w).Call("get_balance", `{}`).Refused("server_untrusted")
	Want(t, "the number of starts", len(ledger.Starts()), starts)
	Want(t, "the number of calls sent", len(ledger.Requests("tools/call")), 1)
}

func TestTrustCoversOneLaunchInOneFolderTree(t *testing.T) {
	w, ledger := untrusted(t, "")
	read := func(extra ...string) harness.Result {
		return w.Run(slices.Concat([]string{"ledger", "--"}, ledger.Command, extra)...).Call("get_balance", `{}`)
	}
	project := w.Dir
	w.As("dana", slices.Concat([]string{"trust", "ledger", "--in", project, "--"}, ledger.Command)...).OK()
	read().OK()
	read("--unsafe").Refused("server_untrusted")

	w.Dir = filepath.Join(project, "worktree")
	os.Mkdir(w.Dir, 0o700)
	read().OK()
	w.Dir = project + "-next-door"
	os.Mkdir(w.Dir, 0o700)
	read().Refused("server_untrusted")

	ledger.WantCalls("get_balance", 2)
	for _, start := range ledger.Starts() {
		if len(start.Args) > 0 || start.Dir == w.Dir {
			t.Errorf("an untrusted launch was started in %s with %v", start.Dir, start.Args)
		}
	}
}

func TestTrustInOneURLDoesNotCoverAnother(t *testing.T) {
	w, ledger := untrusted(t, "")
	other := w.Ledger("other")
	w.As("dana", "trust", "ledger", "--url", ledger.URL).OK()
	w.Run("ledger", "--url", ledger.URL).Call("get_balance", `{}`).OK()
	w.Run("ledger", "--url", other.URL).Call("get_balance", `{}`).Refused("server_untrusted")
	Want(t, "what the other server received", other.Transcript(), "")
}
