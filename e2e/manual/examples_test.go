package manual

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// example puts an example policy in force. Only its keys and commands are
// replaced: a server is the World's own of that name, unless it is the demo ledger.
func example(w *harness.World, name string) {
	policy := w.ReadFile(filepath.Join("..", "..", "examples", name, "writehold.yaml"))
	policy = strings.Replace(policy, "command: [writehold,", `"command": [`+harness.Quote(harness.Binary(w.T))+",", 1)
	policy = regexp.MustCompile(`(\w+):\r?\n    command: .*`).ReplaceAllString(policy, "$1:\n    {{launch \"$1\"}}")
	policy = regexp.MustCompile(`(\w+): \{key: "[^"]+"`).ReplaceAllString(policy, `$1: {key: {{key "$1"}}`)
	w.TrustConfig(strings.Replace(policy, "approval: {approvers", "approval: {wait: 0s, approvers", 1))
}

func TestRepairExampleRunsUnattendedAfterReadingUntrustedLogs(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Env = append(w.Env, "REPAIR_TOKEN=made-up-for-this-test")
	github := StandIn(w, "github", "get_job_logs", "create_branch", "push_files", "create_pull_request")
	example(w, "ci-repair")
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
	example(w, "finance")
	w.WriteFile(filepath.Join(w.Dir, "keys.json"), w.CLI("token", "keys").OK().Stdout)
	host := Bookkeeper(w)
	pay := func(invoice string) harness.Result {
		drafted := host.Call("draft_payment_batch", `{"date":"2026-03-02","memo":"`+invoice+`","payments":[{"supplier_id":"S-2","amount":900}]}`).OK()
		return host.Call("release_payment_batch", `{"draft_id":`+drafted.Get("result", "structuredContent", "id")+`}`)
	}
	first := pay("INV-16").Held() // nothing has been paid to that account yet
	w.As("dana", "approve", first).OK()
	host.Wait(first).OK()

	paid := pay("INV-17").OK()
	harness.Contains(t, pay("INV-17").Refused("duplicate").Text, paid.Call.ID)
	harness.Contains(t, host.Call("search_suppliers", `{"query":"S-2"}`).OK().Text, `"owed":5400`) // of 7200
}
