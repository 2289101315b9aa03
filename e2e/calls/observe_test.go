package calls

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestAnObservedIntentIsNoApprovalAndEndsWithObserving(t *testing.T) {
	t.Parallel()
	w, date := harness.New(t), DaysAhead(7)
	w.Env = append(w.Env, "SUPPORT=token-of-support")
	w.Signed(`
		approvers:
		  dana: {key: {{key "dana"}}}
		agents:
		  support: {for: omar, token: "${env:SUPPORT}"}
		approval: {wait: 0s}
		observe: {until: ` + date + `}
		servers:
		  shop: {intents: true, tools: {refund: act}}
		  claude-code: {intents: true, tools: {Bash: {class: act, shell: args.command}}}`)
	h := hookUp(w)
	const force = `{"command":"git push --force"}`
	h.passes(pre, "push", "Bash", force)
	h.passes("PostToolUse", "push", "Bash", force)
	record := RecordsOf(w, "succeeded")[0].Line
	harness.Contains(t, record, `"by":["observed"]`, `"risky":true`, `"observed_until":"`+date)

	gateway := w.Serve()
	a := intentsAPI{t: t, url: gateway.URL, token: "token-of-support", described: describe(t, gateway)}
	submit := func(arguments string) string {
		body := `{"server":"shop","tool":"refund","arguments":` + arguments + `}`
		return "/" + a.expect("200 approved claim", "POST", "", body).ID
	}
	inTime, late := submit(`{"amount":1}`), submit(`{"amount":2}`)
	a.expect("200 sending run", "POST", inTime+"/claim", "")
	w.EditPolicy(date, DaysAhead(-1))
	w.As("dana", "apply").OK().Says("This ends observing")
	a.expect("409 invalidated stop policy_changed", "POST", late+"/claim", "")
	harness.Contains(t, blockedFor(t, h.fire(pre, "later", "Bash", gitPush)), "approval_pending")
}
