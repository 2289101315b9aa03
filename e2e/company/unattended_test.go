package company

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// An overnight is a ledger that CI jobs of Omar's call, and two channels that hear of it.
type overnight struct {
	*harness.World
	ledger *harness.Ledger
	ci     *harness.CI
	hooks  *harness.Receiver
}

func openOvernight(w *harness.World, kind, approval string) overnight {
	o := overnight{w, w.Ledger("ledger"), w.CI(), w.Receiver()}
	w.Env = append(w.Env, "HOOK="+base64.StdEncoding.EncodeToString([]byte(HookKey)))
	owner := map[string]string{"github": "repository_owner_id", "gitlab": "namespace_id"}[kind]
	w.TrustConfig(`
		approvers:
		  dana: {key: {{key "dana"}}, oidc: "ci:1"}
		  lena: {key: {{key "lena"}}, oidc: "ci:2"}
		  kim:  {key: {{key "kim"}}, oidc: "ci:3"}
		  raj:  {key: {{key "raj"}}, oidc: "ci:4"}
		  omar: {key: {{key "omar"}}, oidc: "ci:7"}
		issuers: [{name: ci, kind: ` + kind + `, ` + o.ci.Entry() + `, require: {` + owner + `: "4711"}}]
		notify:
		  channels:
		    team: {webhook: "` + o.hooks.URL + `/team", secret: "${env:HOOK}"}
		    boss: {webhook: "` + o.hooks.URL + `/boss", secret: "${env:HOOK}", escalate: 1d}
		approval: ` + approval + `
		rules: [{name: in-a-hurry, ask: ledger.post_entry, when: args.amount == 6, collect: 1ms}]
		servers:
		  ledger:
		    {{launch "ledger"}}
		    tools: {"get_*": read, post_entry: {class: act, show: amount}}`)
	return o
}

// heard returns the bodies of the events of a type that a channel has had about a call.
func (o overnight) heard(channel, event, id string) (bodies []string) {
	for _, post := range o.hooks.Posts(channel) {
		if harness.TextAt(post.Body, "type") == event && harness.TextAt(post.Body, "data", "id") == id {
			bodies = append(bodies, post.Body)
		}
	}
	return bodies
}

func (o overnight) awaitEvent(channel, event, id string) string {
	o.T.Helper()
	harness.Eventually(o.T, event+" at "+channel, func() bool { return o.heard(channel, event, id) != nil })
	return o.heard(channel, event, id)[0]
}

// hold has a job ask for an entry and end, and returns once both channels have heard of it.
func (o overnight) hold(gateway *harness.Gateway, amount int) string {
	o.T.Helper()
	job := gateway.Connect("/mcp/ledger", o.ci.GitHubJob(nil))
	id := job.Call("post_entry", Amount(amount)).Held()
	job.Close()
	o.awaitEvent("/team", "call.waiting", id)
	o.awaitEvent("/boss", "call.escalated", id)
	return id
}

func TestApprovalSendsOnceAcrossReplicasAndEveryChannelHearsTheEnd(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.OnPostgres()
	o := openOvernight(w, "github", "{approvers: [dana], wait: 0s, send: true}")
	first := w.Serve()
	sent, fails, lost := o.hold(first, 1), o.hold(first, 2), o.hold(first, 3)
	rejected, stale, late := o.hold(first, 4), o.hold(first, 5), o.hold(first, 6)
	first.Signal(syscall.SIGTERM)
	first.ExitCode()

	t.Log("It is approved while no gateway runs, and two start.")
	w.As("dana", "approve", sent).OK().Says("Approving sends it", "No running gateway")
	w.As("dana", "approve", late).Says("Approved by dana.")
	w.Replicas(2)
	w.AwaitState(sent, "succeeded")
	o.ledger.OnCall("post_entry", harness.ToolError("never-shown"))
	w.As("dana", "approve", fails).OK().Says("It was sent, and failed")
	o.ledger.OnCall("post_entry", harness.Fail(-32603, "never-shown"))
	w.As("dana", "approve", lost).OK().Says("may or may not")
	w.As("dana", "reject", rejected, "--reason", "never-shown").OK()
	for _, channel := range []string{"/team", "/boss"} {
		o.awaitEvent(channel, "call.uncertain", lost)
	}
	w.As("dana", "resolve", lost, "--happened").OK()
	w.EditPolicy("approvers: [dana], wait: 0s", "approvers: [lena], wait: 0s")

	ends := map[string]string{
		sent: "succeeded", fails: "failed", lost: "happened", rejected: "rejected", stale: "invalidated", late: "expired",
	}
	for _, channel := range []string{"/team", "/boss"} {
		for id, state := range ends {
			body := o.awaitEvent(channel, "call.ended", id)
			Want(t, "the state", harness.TextAt(body, "data", "state"), state)
			harness.Lacks(t, body, "never-shown", "rent")
		}
		for id := range ends {
			Want(t, "how often "+channel+" heard the end", len(o.heard(channel, "call.ended", id)), 1)
		}
	}
	harness.Contains(t, o.awaitEvent("/team", "call.ended", late), "no gateway could send it in time")
	o.ledger.WantCalls("post_entry", 3)
}

func TestOnlyJobsOfTheSamePipelineCollectItsCalls(t *testing.T) {
	t.Parallel()
	for kind, strangers := range map[string][]harness.Claims{
		"github": {
			{"repository": "acme/blog", "repository_id": "75"},
			{"repository_id": "76"}, // a new repository with the old one's name
			{"ref": "refs/heads/dev"},
			{"workflow_ref": "acme/shop/.github/workflows/other.yml@refs/heads/main"},
			{"environment": "staging"},
			{"event_name": "pull_request_target", "actor_id": "99"}, // a fork's, which runs as of main
		},
		"gitlab": {
			{"project_path": "acme/blog", "project_id": "75"},
			{"ref_type": "tag", "ref_path": "refs/tags/main"},
			{"ci_config_ref_uri": nil},
			{"environment": "staging"},
			{"pipeline_source": "merge_request_event", "user_id": "99"}, // from a fork's own main
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			o := openOvernight(harness.New(t), kind, "{approvers: [dana], wait: 0s}")
			gateway, token := o.Serve(), o.ci.GitHubJob
			if kind == "gitlab" {
				token = o.ci.GitLabJob
			}
			job := func(claims harness.Claims) *harness.Host { return gateway.Connect("/mcp/ledger", token(claims)) }
			id := job(nil).Call("post_entry", Entry).Held()
			o.As("dana", "approve", id).OK().Says("It is sent when the agent comes back")
			for _, claims := range strangers {
				stranger := job(claims)
				stranger.Wait(id).Refused("unknown_call")
				if stranger.Call("post_entry", Entry).Held() == id {
					t.Errorf("a job with %v joined the call", claims)
				}
			}
			frozen := job(harness.Claims{"actor_id": "4", "user_id": "4"})
			o.CLI("freeze", "--person", "raj").OK()
			frozen.Wait(id).Refused("frozen")
			frozen.Call("post_entry", Entry).Refused("frozen")
			o.ledger.WantCalls("post_entry", 0)

			colleague := harness.Claims{"actor_id": "3", "user_id": "3", "event_name": "push", "pipeline_source": "web"}
			Want(t, "the call that it collects", job(colleague).Call("post_entry", Entry).OK().Call.ID, id)
			job(nil).Wait(id).OK()
			o.CLI("freeze", "--person", "raj", "--reads").OK()
			harness.Eventually(t, "the result to be kept from raj's job", func() bool {
				return frozen.Wait(id).Call.Code == "frozen"
			})
			job(strangers[1]).Wait(id).Refused("unknown_call")
			o.ledger.WantCalls("post_entry", 1)
		})
	}
}

func TestDelegatesAndEscalationsLowerNoQuorum(t *testing.T) {
	t.Parallel()
	o := openOvernight(harness.New(t), "github", "{approvers: [dana, lena, omar], quorum: 2, wait: 0s, send: true}")
	gateway := o.Serve()
	delegate := func(from, to string) string {
		said := o.As(from, "delegate", to, "--for", "1h").OK().Stdout
		return strings.TrimSuffix(strings.Fields(said)[1], ":")
	}
	o.As("dana", "delegate", "kin", "--for", "1h").Exits(1).Says("not an approver", "kim")
	o.As("dana", "delegate", "kim", "--for", "31d").Exits(1).Says("up to 30d")
	o.As("dana", "delegate", "dana", "--for", "1h").Exits(1).Says("themselves")

	t.Log("The requester's own delegate gains nothing, and nor does the requester as a delegate.")
	id := o.hold(gateway, 1)
	delegate("omar", "kim")
	delegate("dana", "omar")
	o.As("kim", "approve", id).Exits(1).Says("kim may not decide")
	o.As("omar", "approve", id).Exits(1).Says("the agent acts for them")

	t.Log("The delegate of two is one vote, and the same vote as its giver's.")
	danas, lenas := delegate("dana", "kim"), delegate("lena", "kim")
	delegate("kim", "raj")
	o.As("raj", "approve", id).Exits(1).Says("raj may not decide") // it does not chain
	o.As("kim", "approve", id).OK().Says("Approved by kim for dana.", "It needs the approval of 2 of")
	o.As("kim", "approve", id).OK().Says("It needs the approval of 2 of")
	o.CLI("delegate", "revoke", lenas, "--gateway", gateway.URL, "--key", o.Key("lena")).OK()
	o.As("dana", "approve", id).OK().Says("It needs the approval of 2 of")
	o.As("kim", "approve", id).OK().Says("It needs the approval of 2 of")
	o.ledger.WantCalls("post_entry", 0)
	o.As("lena", "approve", id).OK().Says("It was sent, and succeeded.")

	t.Log("Revoking takes back what was signed under it.")
	id = o.hold(gateway, 2)
	o.As("kim", "approve", id).OK()
	o.CLI("delegate", "list").OK().Says(danas, "in force")
	o.CLI("delegate", "revoke", danas).OK()
	o.As("lena", "approve", id).OK().Says("It needs the approval of 2 of")
	o.CLI("show", id, "--gateway", gateway.URL, "--key", o.Key("kim")).Exits(1).Says("that you may see")
	Want(t, "the revocations on the record", len(RecordsOf(o.World, "delegation_revoked")), 2)

	t.Log("An escalation adds its approvers at its time, and the channel is told.")
	o.EditPolicy("quorum: 2,", "quorum: 2, escalate: {after: 59m, approvers: [kim]},")
	o.As("kim", "approve", id).Exits(1).Says("kim may not decide", "also kim")
	o.EditPolicy("after: 59m", "after: 1ms")
	o.As("kim", "approve", id).OK().Says("It was sent, and succeeded.")
	id = o.hold(gateway, 3)
	harness.Contains(t, o.awaitEvent("/team", "call.approvers_added", id), "escalated to kim")
	o.As("kim", "approve", id).OK().Says("It needs the approval of 2 of")
	o.ledger.WantCalls("post_entry", 2)

	t.Log("A delegation counts only while both are in the policy, and no restore brings one back.")
	o.EditPolicy("raj:  {", "roy:  {")
	o.CLI("delegate", "list").OK().Says(`does not count: "raj" is not an approver`)
	o.NeedsSQLite()
	backup, restored := filepath.Join(o.Dir, "backup"), filepath.Join(o.Dir, "restored")
	o.CLI("backup", backup).OK()
	o.Flags = append(o.Flags, "--state-key", filepath.Join(o.State, "key"))
	o.State = restored
	o.CLI("restore", backup).OK()
	o.CLI("delegate", "list").OK().Says("There is no delegation.")
}

func TestTheRecordNamesWhoApprovedInAFrozenPersonsPlace(t *testing.T) {
	t.Parallel()
	o := openOvernight(harness.New(t), "github", "{approvers: [dana, lena], wait: 0s}")
	job := o.Serve().Connect("/mcp/ledger", o.ci.GitHubJob(nil))
	id := job.Call("post_entry", Entry).Held()
	o.As("dana", "approve", id).OK()
	o.CLI("freeze", "--person", "dana").OK()
	o.As("lena", "approve", id).OK()
	job.Wait(id).OK()
	var shown struct {
		Approvers []string `json:"approvers"`
	}
	o.CLI("show", id, "--json").OK().JSON(&shown)
	Want(t, "who approved it", strings.Join(shown.Approvers, ", "), "lena")
}

func TestACallThatNeedsItsAgentSaysSo(t *testing.T) {
	t.Parallel()
	o := openOvernight(harness.New(t), "github", "{approvers: [dana], wait: 0s, expires: 1h, send: true}")
	gateway := o.Serve()
	host := gateway.Dial("/mcp/ledger", o.ci.GitHubJob(nil)).Initialize(`{"roots":{}}`)
	o.ledger.OnCall("get_draft", func(x *harness.Exchange) {
		o.ledger.Ask(x, "roots/list", "{}")
		x.Reply(`{"content":[]}`)
	})
	read := host.Begin("get_draft", `{"id":"d1"}`)
	host.Answer(host.AwaitMethod("roots/list"), `{"roots":[{"uri":"file:///work"}]}`)
	read.Result().OK()
	id := host.Call("post_entry", Entry).Held()
	o.CLI("show", id).OK().Says("it needs its agent", "folders that it works in")
	o.As("dana", "approve", id, "--send").Exits(1).Says("needs its agent")
	o.As("dana", "approve", id).OK().Says("but this one needs its agent", "It is sent when the agent comes back")
	o.ledger.WantCalls("post_entry", 0)
	host.Wait(id).OK()

	t.Log("So does a call that was approved under a policy that no longer sends.")
	other := gateway.Connect("/mcp/ledger", o.ci.GitHubJob(harness.Claims{"actor_id": "3"}))
	id = other.Call("post_entry", Amount(1)).Held()
	o.CLI("freeze").OK()
	o.As("dana", "approve", id).OK().Says("It goes without the agent if an admin lifts the freeze")
	o.EditPolicy("send: true", "send: false")
	o.As("dana", "unfreeze").OK()
	harness.Eventually(t, "the call to wait for its agent", func() bool {
		return strings.Contains(o.CLI("show", id).Stdout, "It is sent when the agent comes back")
	})
	o.ledger.WantCalls("post_entry", 1)

	o.EditPolicy("servers:", "servers:\n  deploys: {intents: true, approval: {send: true}}")
	o.CLI("policy", "check").Exits(1).Says(`send: true cannot work for the server "deploys"`)
}

// BenchmarkApprovalToSend reports the time from the record of an approval to that of its call's outcome.
func BenchmarkApprovalToSend(b *testing.B) {
	for _, waiting := range []int{1, 1000} {
		b.Run(fmt.Sprint(waiting, " waiting"), func(b *testing.B) {
			o := openOvernight(harness.New(b), "github", "{approvers: [dana], wait: 0s, send: true}")
			gateway := o.Serve()
			var job *harness.Host
			for i := range waiting - 1 {
				if i%10 == 0 { // one agent may have only so many waiting
					job = gateway.Connect("/mcp/ledger", o.ci.GitHubJob(harness.Claims{"repository": fmt.Sprint("acme/r", i)}))
				}
				job.Call("post_entry", Amount(i)).Held()
			}
			job = gateway.Connect("/mcp/ledger", o.ci.GitHubJob(nil))
			var times []time.Duration
			for b.Loop() {
				id := job.Call("post_entry", Amount(100+len(times))).Held()
				o.As("dana", "approve", id).OK().Says("succeeded")
				var records []struct {
					Event string    `json:"event"`
					Time  time.Time `json:"time"`
				}
				o.CLI("trace", id, "--json").OK().JSON(&records)
				at := map[string]time.Time{}
				for _, r := range records {
					at[r.Event] = r.Time
				}
				times = append(times, at["succeeded"].Sub(at["approved"]))
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "ms-median")
		})
	}
}
