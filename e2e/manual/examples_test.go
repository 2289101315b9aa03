package manual

import (
	"path/filepath"
	"testing"
	"time"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestRepairExampleRunsUnattendedAfterReadingUntrustedLogs(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Env = append(w.Env, "REPAIR_TOKEN=made-up-for-this-test")
	github := StandIn(w, "github", "get_job_logs", "create_branch", "push_files", "create_pull_request")
	w.TrustConfig(Example(w, "ci-repair"))
	host := w.Run("github")
	const here, change = `{"owner":"example","repo":"shop",`, `"message":"Fix","files":[{"path":"cart.js","content":"fixed"}]}`
	host.Call("get_job_logs", here+`"job_id":7}`).OK()
	host.Call("create_branch", here+`"branch":"repair/7"}`).OK()
	host.Call("push_files", here+`"branch":"repair/7",`+change).OK()
	host.Call("create_pull_request", here+`"head":"repair/7","base":"main","title":"Fix","draft":true}`).OK()
	Want(t, "the number of calls that asked", len(w.Pending()), 0)
	w.CLI("show", host.Call("push_files", here+`"branch":"main",`+change).Held()).OK().Says("untrusted", "get_job_logs")
	github.WantCalls("push_files", 1)
}

func TestFinanceExamplePaysOneInvoiceUnderTwoDraftsOnce(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.TrustConfig(Example(w, "finance"))
	w.WriteFile(filepath.Join(w.Dir, "keys.json"), w.CLI("token", "keys").OK().Stdout)
	host := Bookkeeper(w)
	first := PayInvoice(host, "INV-16").Held() // nothing has been paid to that account yet
	w.As("dana", "approve", first).OK()
	host.Wait(first).OK()

	paid := PayInvoice(host, "INV-17").OK()
	harness.Contains(t, PayInvoice(host, "INV-17").Refused("duplicate").Text, paid.Call.ID)
	harness.Contains(t, host.Call("search_suppliers", `{"query":"S-2"}`).OK().Text, `"owed":5400`) // of 7200

	t.Log("Seven years on, a receipt still shows what the approver saw.")
	host.Close()
	w.SQL(`UPDATE details SET erase_at = erase_at - ?`, (7 * 366 * 24 * time.Hour).Microseconds())
	receipt := w.CLI("audit", "receipt", first, "--view").OK().Stdout
	w.CLIWithInput(receipt, "audit", "verify", "-").OK().Says("dana: approve", "pay_to", "INV-16")
}
