package gate

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// A world is a real gate and store in front of a system that speaks no protocol.
type world struct {
	*Gate
	t    *testing.T
	file string

	mu      sync.Mutex
	made    []string               // what the system has been sent, as "tool arguments"
	execute func(*Dispatch) Answer // for a claimed call of an agent; nil succeeds
	draft   string                 // what its reads answer
}

var (
	key   = signature.RecoveryKey("dana")
	dana  = signature.Signer{Approver: "dana", Key: key}
	agent = call.Origin{Requester: call.Requester{Agent: "agent", For: "omar"}, RunID: "run"}
)

const tools = `
approval: {wait: 0s}
servers:
  s:
    url: http://localhost
    tools:
      get: read
      search: {class: read, effects: [external]}
      post: act
      pay: {class: act, once_per: [args.invoice]}
      send: {class: act, preview: {tool: get, args: {id: args.id}}}
      mail: {class: act, preview: {tool: search, args: {id: args.id}}}
`

func newWorld(t *testing.T, rules string) *world {
	t.Parallel()
	w := &world{t: t, file: filepath.Join(t.TempDir(), "writehold.yaml"), draft: `{"total":1}`}
	w.setRules(rules)
	s, err := store.OpenOrCreate(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(func() { s.Close() })
	inForce, err := authority.Open(s, authority.Options{TrustedFile: w.file})
	must(t, err)
	w.Gate, err = New(Options{Store: s, Authority: inForce, Secrets: func(*config.File) []string { return nil }, Warn: func(string) {}})
	must(t, err)
	w.Start()
	t.Cleanup(w.Close)
	return w
}

func (w *world) setRules(rules string) { w.setPolicy(tools + rules) }

func (w *world) setPolicy(rest string) {
	text := "approvers: {dana: {key: \"" + key.Public() + "\"}}" + rest
	must(w.t, errors.Join(os.WriteFile(w.file+".new", []byte(text), 0o600), os.Rename(w.file+".new", w.file)))
}

// fake is a whole kind of call.
type fake struct{ *world }

func (fake) Route(_ *authority.Snapshot, c *call.Call) (string, *call.Refusal) {
	c.Instance = "the one"
	return "a fake", nil
}

func (fake) Admit(context.Context, *Subject) *call.Refusal { return nil }
func (f fake) Read() Kind                                  { return f }

func (f fake) Execute(_ context.Context, d *Dispatch) Answer {
	f.mu.Lock()
	f.made = append(f.made, d.Call.Tool+" "+string(d.Params.Get("arguments")))
	execute, draft := f.execute, f.draft
	f.mu.Unlock()
	if execute != nil && d.Claimed() && !d.Call.Own() {
		return execute(d)
	}
	answer := ending(call.Succeeded)
	answer.Read.Preview, _ = preview.Parse(wire.Value(draft))
	return answer
}

func ending(state call.State) Answer {
	return Answer{Outcome: call.Outcome{State: state}, Reply: []byte("the reply")}
}

func (w *world) call(tool, arguments string) Result {
	request := &Request{Kind: fake{w}, From: agent, Server: "s", Tool: tool, Params: wire.Object{{Name: "arguments", Value: wire.Value(arguments)}}}
	return w.Call(w.t.Context(), request)
}

func (w *world) decide(c *call.Call, verdict approval.Verdict) {
	w.t.Helper()
	view, err := w.approvals.View(c.ID)
	must(w.t, err)
	_, _, err = w.approvals.Decide(view.Case, dana, approval.Answer{Verdict: verdict})
	must(w.t, err)
}

func (w *world) wantMade(calls ...string) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if got, want := strings.Join(w.made, "; "), strings.Join(calls, "; "); got != want {
		w.t.Errorf("the system was sent %q, want %q", got, want)
	}
}

func (w *world) wantEvents(id, want string) {
	w.t.Helper()
	must(w.t, w.Store.Update(func(*store.Tx) error { return nil })) // which writes those that are queued
	lines, err := w.Store.Trace(id)
	must(w.t, err)
	var events []string
	for _, line := range lines {
		events = append(events, string(audit.EventOf(line)))
	}
	if got := strings.Join(events, " "); got != want {
		w.t.Errorf("the records are %q, want %q", got, want)
	}
}

// want checks a result's state, and after it the code that its requester is told, if any.
func (w *world) want(r Result, want string) *call.Call {
	w.t.Helper()
	got := string(r.Call.State)
	if notice := r.Notice(func(string) string { return "" }); notice != nil && notice.Code != "" {
		got += " " + string(notice.Code)
	}
	if got != want {
		w.t.Fatalf("the call is %q (%s, %v), want %q", got, r.Call.Reason, r.Refusal, want)
	}
	return r.Call
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const (
	allowAll = `rules: [{name: all, allow: "s.*"}]`
	held     = "pending approval_pending"
)

func TestOnlyAPlainReadPassesWithoutAClaim(t *testing.T) {
	w := newWorld(t, allowAll)
	w.execute = func(d *Dispatch) Answer {
		w.wantEvents(d.Call.ID, "sending") // on disk before it leaves
		return ending(call.Succeeded)
	}
	read := w.want(w.call("get", `{}`), "succeeded")
	w.wantEvents(read.ID, "read")
	if read.Mode != call.Advisory {
		t.Errorf("a kind that says nothing of its mode is %s", read.Mode)
	}
	for _, tool := range []string{"search", "post"} {
		w.wantEvents(w.want(w.call(tool, `{}`), "succeeded").ID, "sending succeeded")
	}
}

func TestTwinsThatRaceAreSentOnce(t *testing.T) {
	w := newWorld(t, "")
	w.decide(w.want(w.call("post", `{"a": 1, "b": 2}`), held), approval.Approve)
	var racing sync.WaitGroup
	for range 8 {
		racing.Go(func() {
			result := w.call("post", `{"b":2,"a":1}`)
			if result.Call.State != call.Succeeded || !result.Executed && string(result.Reply) != "the reply" {
				t.Errorf("a twin got %+v", result)
			}
			result.Receipt(false)
		})
	}
	racing.Wait()
	w.wantMade(`post {"a": 1, "b": 2}`)
}

func TestHeldCallMeetsTheChecksAgain(t *testing.T) {
	for want, change := range map[string]func(*world){
		"succeeded":                  func(*world) {},
		"approved frozen":            func(w *world) { must(w.t, w.Authority.Freeze(authority.Freeze{})) },
		"invalidated policy_changed": func(w *world) { w.setRules(`rules: [{name: no, deny: s.send}]`) },
		"invalidated stale_preview":  func(w *world) { w.draft = `{"total":2}` },
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, "")
			c := w.want(w.call("send", `{"id":1}`), held)
			w.decide(c, approval.Approve)
			change(w)
			w.want(w.Follow(t.Context(), &Request{Kind: fake{w}, From: agent}, c), want)
			if sent := strings.Contains(strings.Join(w.made, " "), "send"); sent != (want == "succeeded") {
				t.Errorf("the system was sent %v", w.made)
			}
		})
	}
}

func TestExternalPreviewIsClaimedAndNeedsARule(t *testing.T) {
	w := newWorld(t, `rules: [{name: some, allow: [s.search, s.mail], when: args.id == 1}]`)
	w.want(w.call("mail", `{"id":2}`), held)
	w.wantMade()
	w.want(w.call("mail", `{"id":1}`), "succeeded")
	w.wantMade(`search {"id":1}`, `search {"id":1}`, `mail {"id":1}`)
	counts, err := w.Store.OpenCounts()
	if err != nil || len(counts) != 1 || counts["pending"] != 1 {
		t.Errorf("the open calls are %v, %v", counts, err)
	}
}

func TestUncertainCallStopsItsTwinAndHoldsTheRest(t *testing.T) {
	w := newWorld(t, allowAll)
	w.execute = func(*Dispatch) Answer { return ending(call.Uncertain) }
	first := w.want(w.call("post", `{"n":1}`), "uncertain")
	if twin := w.call("post", `{"n":1}`); twin.Call.ID != first.ID {
		t.Errorf("the twin became %+v", twin.Call)
	}
	w.want(w.call("post", `{"n":2}`), held)
	w.wantMade(`post {"n":1}`)
}

func TestLateAnswerSettlesOrDisproves(t *testing.T) {
	for _, c := range []struct {
		resolved      approval.Verdict
		late          call.State
		events, again string
	}{
		{"", call.Succeeded, "happened", "denied duplicate"},
		{"", call.Failed, "answered_late", "denied duplicate"},
		{approval.NotHappened, call.Succeeded, "decision not_happened answered_late", "denied duplicate"},
		{approval.NotHappened, call.Failed, "decision not_happened answered_late", "succeeded"},
		{approval.Happened, call.Failed, "decision happened answered_late", "denied duplicate"},
	} {
		t.Run(string(c.resolved)+" "+string(c.late), func(t *testing.T) {
			w := newWorld(t, allowAll)
			first, late := w.givenUp("pay", `{"invoice":7}`)
			if c.resolved != "" {
				w.decide(first, c.resolved)
			}
			late(ending(c.late))
			w.wantEvents(first.ID, "sending uncertain "+c.events)
			w.want(w.call("pay", `{"invoice":7,"memo":"again"}`), c.again)
		})
	}
}

func TestCallUnderWayMayNotProceedOnceItWouldBeRefused(t *testing.T) {
	w := newWorld(t, allowAll)
	w.execute = func(d *Dispatch) Answer {
		proceed := d.Proceed()
		w.setRules("") // asking about later calls does not stop this one
		if refusal := proceed(); refusal != nil {
			t.Errorf("it was stopped: %v", refusal)
		}
		must(t, w.Authority.Freeze(authority.Freeze{}))
		if refusal := proceed(); refusal == nil || refusal.Code != call.CodeFrozen {
			t.Errorf("under a freeze it got %v", refusal)
		}
		return ending(call.Failed)
	}
	if c := w.want(w.call("post", `{}`), "failed frozen"); !strings.Contains(c.Reason, "frozen") {
		t.Errorf("the record says %q", c.Reason)
	}
}

func TestClaimIsRenewedOnlyWhileItStands(t *testing.T) {
	w := newWorld(t, allowAll)
	w.execute = func(d *Dispatch) Answer {
		began := time.Now()
		d.claim.sendBy = began.Add(-time.Minute)
		far, past := began.Add(time.Hour), began.Add(-time.Second)
		if sendBy, refusal := d.Prepared(far); refusal != nil || !sendBy.After(began) || time.Until(sendBy) > store.SendWithin {
			t.Errorf("renewed until %v: %v", sendBy, refusal)
		}
		if sendBy, _ := d.Prepared(past); !sendBy.Equal(past) {
			t.Errorf("renewed past its limit, until %v", sendBy)
		}
		d.claim.epoch--
		if _, refusal := d.Prepared(far); refusal == nil {
			t.Error("renewed after a new statement")
		}
		d.claim.epoch++
		lost := call.Outcome{State: call.Uncertain, Witness: call.FromNobody}
		must(t, w.Store.Update(func(tx *store.Tx) error { return tx.Finish(new(d.Call), lost, store.Detail{}) }))
		if _, refusal := d.Prepared(far); refusal == nil {
			t.Error("renewed after its sender was taken for dead")
		}
		return ending(call.NotSent)
	}
	w.wantEvents(w.want(w.call("post", `{}`), "not_sent").ID, "sending uncertain not_sent")
}

func TestStagedDiffIsShownOnlyToAnAgentThatMayReadIt(t *testing.T) {
	w := newWorld(t, `rules: [{name: secret, deny: s.get, when: args.id == 2}, {name: careful, ask: s.get, when: args.id == 3}]`)
	for id, shown := range map[string]bool{"1": true, "2": false, "3": false} {
		params := wire.Object{{Name: "arguments", Value: wire.Value(`{"id":` + id + `}`)}}
		result, diff := w.Stage(t.Context(), &Request{Kind: fake{w}, From: agent, Server: "s", Tool: "send", Params: params})
		if result.Refusal != nil || strings.Contains(diff, "total") != shown {
			t.Errorf("for %s the diff is %q, %v", id, diff, result.Refusal)
		}
	}
}

// overtaken is a kind whose first Route meets a change of policy.
type overtaken struct {
	fake
	change sync.Once
}

func (o *overtaken) Route(snapshot *authority.Snapshot, c *call.Call) (string, *call.Refusal) {
	o.change.Do(func() {
		o.setRules("rules: [{name: no, deny: s.get}]")
		_, err := o.Authority.Refresh()
		must(o.t, err)
	})
	if o.Authority.Superseded(snapshot) {
		return "", Superseded
	}
	return o.fake.Route(snapshot, c)
}

func TestACallWhoseSnapshotIsSupersededIsJudgedUnderTheNewOne(t *testing.T) {
	w := newWorld(t, "")
	result := w.Call(t.Context(), &Request{Kind: &overtaken{fake: fake{w}}, From: agent, Server: "s", Tool: "get"})
	if result.Call.Code != call.CodePolicyDenied {
		t.Errorf("the call ended with %q, want the new policy's denial", result.Call.Code)
	}
	w.wantMade()
}
