package people

import (
	"regexp"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// A workspace is a ledger behind a policy that maps dana, lena and omar to the Slack users U1, U2 and U3.
type workspace struct {
	*harness.World
	ledger *harness.Ledger
	slack  *harness.Slack
}

func openWorkspace(t *testing.T, approval string) workspace {
	t.Helper()
	t.Parallel()
	w := harness.New(t)
	s := workspace{w, w.Ledger("ledger"), w.Slack()}
	WithTool("pay", "")(w, s.ledger)
	WithTool("delete_books", "")(w, s.ledger)
	const tools = "pay: {class: act, show: [amount, memo]}\n      delete_books: {class: act, effects: destructive, show: year}"
	w.Env = append(w.Env, "BOT=xoxb-test", "APP=xapp-test")
	policy := Books{Approval: approval, Server: "allow_unsandboxed: true", Tool: tools, Top: `notify:
		  slack: {workspace: T01, bot_token: "${env:BOT}", app_token: "${env:APP}", api_url: "` + s.slack.URL + `"}
		  channels: {finance: {slack: C01}}`}.Policy()
	w.TrustConfig(strings.NewReplacer("dana: {", "dana: {slack: U1, ", "lena: {", "lena: {slack: U2, ", "omar: {", "omar: {slack: U3, ",
		"clerk:", "anonymous:").Replace(policy))
	return s
}

func (s workspace) connect() *harness.Host { return s.Serve("--anonymous").Connect("/mcp/ledger", "") }

// hold makes a call that waits, and returns its id and the blocks of its message.
func (s workspace) hold(host *harness.Host, tool, arguments string) (id, blocks string) {
	s.T.Helper()
	before := len(s.slack.Posts("/chat.postMessage"))
	id = host.Call(tool, arguments).Held()
	return id, s.slack.Await("/chat.postMessage", before+1).Form("blocks")
}

// told presses a button, and checks what only that user is then told.
func (s workspace) told(team, user, action, value, reply string) {
	s.T.Helper()
	before := len(s.slack.Posts("/chat.postEphemeral"))
	s.slack.Press(team, user, action, value)
	harness.Contains(s.T, s.slack.Await("/chat.postEphemeral", before+1).Form("blocks"), reply)
}

func (s workspace) awaitRewrite(parts ...string) {
	s.T.Helper()
	var last harness.Post
	harness.Eventually(s.T, "the message to say "+parts[0], func() bool {
		for _, last = range s.slack.Posts("/chat.update") {
		}
		return strings.Contains(last.Form("blocks"), parts[0])
	})
	harness.Contains(s.T, last.Form("ts")+last.Form("blocks"), parts...)
	harness.Lacks(s.T, last.Form("blocks"), `"approve"`, `"reject"`)
}

func button(blocks, action string) string {
	if match := regexp.MustCompile(`"action_id":"` + action + `","value":"([^"]*)"`).FindStringSubmatch(blocks); match != nil {
		return match[1]
	}
	return ""
}

func TestSlackButtonApprovesOnlyForAMappedApprover(t *testing.T) {
	s := openWorkspace(t, "{wait: 0s, approvers: [dana, operator]}")
	s.CLI("notify", "test", "finance").OK()
	host := s.connect()
	id, blocks := s.hold(host, "pay", payment)
	harness.Lacks(t, blocks, "mrkdwn", "never-shown", "https://evil", "\u202e")
	harness.Contains(t, blocks, `\\u003c!channel\\u003e`, `\\u202e`, "amount: 5")

	approve := button(blocks, "approve")
	s.told("T01", "U9", "approve", approve, "maps no approver")
	s.told("T02", "U1", "approve", approve, "maps no approver")
	s.told("T01", "U2", "approve", approve, "lena may not decide")
	s.told("T01", "U3", "approve", approve, "the agent acts for them")
	s.told("T01", "U1", "approve", id, "does not show the fields")
	s.WantState(id, "pending")
	s.ledger.WantCalls("pay", 0)

	s.slack.Disconnect()
	s.slack.Press("T01", "U1", "approve", approve)
	s.AwaitState(id, "approved")
	host.Wait(id).OK()
	s.awaitRewrite("Succeeded", "Approved by dana", "1.2")
	s.told("T01", "U1", "approve", approve, "does not wait")
	s.ledger.WantCalls("pay", 1)
	Want(t, "messages, with the test's", len(s.slack.Posts("/chat.postMessage")), 2)
	harness.Contains(t, s.WantEvents(id, "pending", "decision", "approved", "sending", "succeeded")[1].Line, "slack:T01:U1:")
	publicKey := regexp.MustCompile(`ssh-ed25519 [[:alnum:]+/]{68}`) // random, so it can hold any four letters
	harness.Lacks(t, s.Logs()+publicKey.ReplaceAllString(s.CLI("audit", "export").Stdout, "KEY"), "xoxb", "xapp")
}

func TestSlackAndKeyAreOnePersonInAQuorum(t *testing.T) {
	s := openWorkspace(t, "{wait: 0s, quorum: 2}")
	host := s.connect()
	id, blocks := s.hold(host, "pay", Entry)
	s.told("T01", "U1", "approve", button(blocks, "approve"), "It needs the approval of 2 of")
	s.As("dana", "approve", id)
	s.told("T01", "U1", "approve", button(blocks, "approve"), "count once")
	host.Wait(id).Held()
	s.ledger.WantCalls("pay", 0)

	id, blocks = s.hold(host, "pay", `{"amount":6}`)
	s.told("T01", "U1", "approve", button(blocks, "approve"), "It needs the approval of 2 of")
	s.As("lena", "approve", id).OK()
	host.Wait(id).OK()
	s.ledger.WantCalls("pay", 1)
}

func TestNobodyApprovesBlindInSlackButMayRejectWithAReason(t *testing.T) {
	s := openWorkspace(t, "")
	host := s.connect()
	for _, blind := range [][2]string{
		{"post_entry", Entry},
		{"pay", `{"account":"only"}`},
		{"pay", `{"amount":1,"memo":"` + strings.Repeat("x", 2000) + `"}`},
		{"pay", `{"amount":1,"memo":"` + strings.Repeat("<", 900) + `"}`},
	} {
		id, blocks := s.hold(host, blind[0], blind[1])
		Want(t, "the approve button", button(blocks, "approve"), "")
		s.told("T01", "U1", "approve", id, "`show` fields")
		s.WantState(id, "pending")
	}

	id, blocks := s.hold(host, "post_entry", `{"amount":7}`)
	s.slack.Press("T01", "U1", "reject", button(blocks, "reject"))
	dialog := s.slack.Await("/views.open", 1)
	harness.Contains(t, s.slack.Submit("U1", dialog, " "), "give a reason")
	harness.Contains(t, s.slack.Submit("U9", dialog, "no"), "maps no approver")
	harness.Lacks(t, s.slack.Submit("U1", dialog, "wrong customer <!here>"), "errors")
	harness.Contains(t, host.Wait(id).Refused("rejected").Text, "wrong customer")
	s.awaitRewrite("Rejected", id)
	harness.Lacks(t, s.slack.Await("/chat.update", 1).Form("blocks"), "wrong customer")
	s.ledger.WantCalls("pay", 0)
	s.ledger.WantCalls("post_entry", 0)
}

func TestSlackApprovalLapsesWithItsMapping(t *testing.T) {
	s := openWorkspace(t, "")
	host := s.connect()
	id, blocks := s.hold(host, "pay", Entry)
	s.slack.Press("T01", "U1", "approve", button(blocks, "approve"))
	s.AwaitState(id, "approved")
	s.EditPolicy("slack: U1, ", "")
	host.Wait(id).Refused("policy_changed")
	s.ledger.WantCalls("pay", 0)
}

func TestRunNeitherTakesNorHonoursSlackApprovals(t *testing.T) {
	s := openWorkspace(t, "")
	local := s.Run("ledger", "--agent", "anonymous")
	id, blocks := s.hold(local, "pay", Entry)
	Want(t, "the buttons", button(blocks, "approve")+button(blocks, "reject"), "")
	Want(t, "sockets opened", len(s.slack.Posts("/apps.connections.open")), 0)

	served := s.connect()
	s.told("T01", "U1", "approve", id, "writehold run")
	s.WantState(id, "pending")

	id, blocks = s.hold(served, "pay", `{"amount":6}`)
	s.slack.Press("T01", "U1", "approve", button(blocks, "approve"))
	s.AwaitState(id, "approved")
	local.Wait(id).Refused("policy_changed")
	s.ledger.WantCalls("pay", 0)
}

func TestWrongSlackTokenShowsInStatus(t *testing.T) {
	s := openWorkspace(t, "")
	s.Env = append(s.Env, "APP=xapp-revoked")
	s.CLI("notify", "test").Exits(1).Says("app_token: invalid_auth")
	s.connect()
	harness.Eventually(t, "the failure to show", func() bool { return strings.Contains(s.CLI("status").Stdout, "slack buttons: failing") })
}

func TestNoGatewayStartsWhereAChildCouldForgeAnAnswer(t *testing.T) {
	s := openWorkspace(t, "")
	s.EditPolicy("allow_unsandboxed: true", "")
	s.CLI("serve", "--anonymous", "--listen", "127.0.0.1:0").Exits(1).Says("forge Slack approvals", "sandbox")
	Want(t, "the starts of the server", len(s.ledger.Starts()), 0)

	const sso = `sso: {issuer: "https://login.example", client_id: inbox, approvers: finance}` + "\n"
	s.WritePolicy(sso + "servers: {ledger: {command: [ledger]}}")
	s.CLI("policy", "check").Exits(1).Says("forge sign-on approvals")
	s.WritePolicy(sso + "servers: {ledger: {command: [ledger], sandbox: {}}, remote: {url: 'https://mcp.example'}}")
	s.CLI("policy", "check").OK()
}

func TestSlackMarksARiskyCallAndAsksAgain(t *testing.T) {
	s := openWorkspace(t, "{wait: 0s}")
	host := s.connect()
	_, blocks := s.hold(host, "delete_books", `{"year":2019,"owner":"never-shown"}`)
	harness.Contains(t, blocks, "Approval needed (risky)", `"confirm":{"title"`)
	harness.Lacks(t, blocks, "never-shown", "discards")
	_, blocks = s.hold(host, "pay", payment)
	harness.Lacks(t, blocks, "risky", `"confirm"`)
}

func TestADelegatesPressSendsTheCallAndTheChannelGetsANewMessage(t *testing.T) {
	s := openWorkspace(t, "{wait: 0s, approvers: [dana], send: true}")
	id, blocks := s.hold(s.connect(), "pay", payment)
	harness.Contains(t, blocks, "Approving sends it")
	s.As("dana", "delegate", "lena", "--for", "1h").OK()
	harness.Contains(t, s.slack.Await("/chat.postMessage", 2).Form("blocks"), "lena decides for dana")
	s.slack.Press("T01", "U2", "approve", button(blocks, "approve"))
	ended := s.slack.Await("/chat.postMessage", 3).Form("blocks")
	harness.Contains(t, ended, "Succeeded: ledger.pay", id, "Approved by lena for dana.")
	wantInert(t, ended)
	s.ledger.WantCalls("pay", 1)
}
