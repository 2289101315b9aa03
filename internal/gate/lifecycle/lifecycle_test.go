// Package lifecycle takes the real gate and store, and a model of them, through
// the same random steps, and compares the two after each.
package lifecycle

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/gated"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/testenv"
)

func TestMain(m *testing.M) {
	// The command line still overrides these.
	for name, value := range map[string]string{"seed": "2", "checks": "12", "steps": "100", "nofailfile": "true"} {
		flag.Set("rapid."+name, value)
	}
	m.Run()
}

var rules = []rule{{call.Ask, 1}, {call.Allow, 0}, {call.Ask, 2}, {call.Deny, 0}}

func TestGateAgreesWithTheModel(t *testing.T) {
	testenv.Slow(t)
	reached := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		first := rapid.SampledFrom(rules[:3]).Draw(t, "rule")
		p := &pair{
			model: &model{rule: first, accepted: map[int]bool{0: true}}, system: newSystem(t, first),
			reached: reached, ended: map[*entry]bool{}, late: map[*entry]chan call.State{}, handedOver: map[request]int{},
		}
		// Steps that move calls along come most often, or few calls would get far.
		approve, reject := p.on(p.approve, in(call.Pending)), p.on(p.reject, in(call.Pending, call.Approved))
		wait := p.on(p.wait, in(call.Approved))
		resolve := p.on(p.resolve, func(e *entry) bool { return e.state == call.Uncertain || e.disproved })
		report := p.on(p.report, func(e *entry) bool { return e.tool == refund && e.sent > 0 && !in(call.Succeeded, call.Failed)(e) })
		late := p.on(p.answerLate, func(e *entry) bool { return e.listening })
		grant := p.on(p.grant, func(e *entry) bool { return e.tool == post })
		steps := slices.Concat(
			slices.Repeat([]func(*rapid.T){p.call, p.call, approve, approve, wait, wait, resolve, report, p.mend}, 3),
			[]func(*rapid.T){late, late, grant, grant, reject, reject, p.jump, p.apply, p.apply, p.freeze, p.drift, p.editDraft, p.restart})
		t.Repeat(map[string]func(*rapid.T){"": p.compare, "step": func(t *rapid.T) { steps[evenly(t, len(steps))](t) }})
		clear(p.ended)
		p.compare(t)
		_, err := p.system.Store.Verify(nil)
		must(t, err)
	})
	t.Log("reached:", reached)
	for _, what := range strings.Fields(`pending approved rejected withdrawn expired invalidated succeeded failed uncertain
		happened not_happened policy_denied policy_changed definition_changed frozen
		duplicate stale_preview over_limit granted answered_by_grant disproved asked_at_claim settled_late uncertain_method`) {
		if reached[what] == 0 && !t.Failed() {
			t.Errorf("no sequence reached %s", what)
		}
	}
}

// evenly draws a number below n. Rapid's own integers favour the small ones.
func evenly(t *rapid.T, n int) int {
	return rapid.Custom(func(t *rapid.T) (drawn int) {
		for _, bit := range rapid.SliceOfN(rapid.Bool(), 8, 8).Draw(t, "bits") {
			drawn *= 2
			if bit {
				drawn++
			}
		}
		return drawn % n
	}).Draw(t, "choice")
}

// A pair takes each step in the model and in the system.
type pair struct {
	model   *model
	system  *system
	reached map[string]int  // how often each state and code was met
	ended   map[*entry]bool // seen in a state that never changes, and not read again until the last step

	invoice    int                        // the latest
	late       map[*entry]chan call.State // takes the server's answer to a silent call
	handedOver map[request]int            // the intents that the agent was told to run
}

func in(states ...call.State) func(*entry) bool {
	return func(e *entry) bool { return slices.Contains(states, e.state) }
}

// on makes a step of what is done to a call. It mostly draws one that fits, and makes one if there is none.
func (p *pair) on(do func(*rapid.T, *entry), fits func(*entry) bool) func(*rapid.T) {
	return func(t *rapid.T) {
		entries := slices.Clone(p.model.entries)
		if evenly(t, 8) < 7 {
			entries = slices.DeleteFunc(entries, func(e *entry) bool { return !fits(e) })
		}
		if len(entries) == 0 {
			p.call(t)
		} else {
			do(t, entries[evenly(t, len(entries))])
		}
	}
}

func (p *pair) call(t *rapid.T) {
	r := request{tool: []string{post, post, pay, pay, pay, refund, refund, method}[evenly(t, 8)], amount: 1 + evenly(t, 3)/2}
	if r.keyed() {
		p.invoice += evenly(t, 2)
		r.invoice = 2 + p.invoice - evenly(t, 4)/3
	}
	p.make(t, r)
}

func (p *pair) make(t *rapid.T, r request) {
	spelling := []string{`{"amount":%d,"invoice":%d}`, `{ "invoice": %[2]d, "amount": %[1]d }`}[evenly(t, 2)]
	arguments := fmt.Sprintf(spelling, r.amount, r.invoice)
	t.Logf("call %s %s", r.tool, arguments)
	ctx, grantsLeft := p.prepare(t), p.model.grant.left
	switch r.tool {
	case refund:
		claim := evenly(t, 3) == 0
		status, err := p.system.intents().Submit(ctx, intent.Intent{Server: "shop", Tool: refund, Arguments: wire.Value(arguments)}, intent.Options{Claim: claim})
		must(t, err)
		p.hearOfIntent(t, p.model.call(r, claim), status)
	case method:
		request := &protocol.Request{Method: method, Client: client}
		request.Params, _ = wire.ParseObject([]byte(arguments))
		p.hear(t, p.model.call(r, true), p.system.link.Forward(ctx, agent, request))
	default:
		p.hear(t, p.model.call(r, true), p.system.link.Call(ctx, agent, r.tool, toolCall(r.tool, arguments)))
	}
	p.reached["granted"] += grantsLeft - p.model.grant.left
}

func (p *pair) wait(t *rapid.T, e *entry) {
	if e.tool == method { // which is collected only by making it again
		p.make(t, e.request)
		return
	}
	t.Logf("wait for %s", e.id)
	ctx, unasked := p.prepare(t), e.state == call.Approved && e.quorum == 0
	if e.tool != refund {
		link := func(string) *gated.Link { return p.system.link }
		p.hear(t, p.model.follow(e, true), p.system.servers.Wait(ctx, agent, toolCall(gated.WaitToolName, `{"id":"`+e.id+`"}`), link))
		return
	}
	status, err := p.system.intents().Follow(ctx, e.id, intent.Options{Claim: true})
	must(t, err)
	p.hearOfIntent(t, p.model.follow(e, true), status)
	if unasked && e.state == call.Pending {
		p.reached["asked_at_claim"]++
	}
}

// prepare chooses how the server will answer, and returns the context of the agent's request.
func (p *pair) prepare(t *rapid.T) context.Context {
	m, server := p.model, p.system.server
	m.outcome = []call.State{call.Succeeded, call.Succeeded, call.Succeeded, call.Uncertain, call.Failed, call.Succeeded, silent, silent}[evenly(t, 8)]
	ctx, cancel := context.WithCancel(t.Context())
	server.locked(func() { server.outcome, server.giveUp, server.late = m.outcome, cancel, make(chan call.State, 1) })
	// Or the gate's own sweep would decide whether an overdue call still counts against the limit, and what ends it.
	if !m.accepted[m.definition] || m.latest(func(e *entry) bool { return e.tool == pay && e.state == call.Expired }) != nil {
		must(t, p.system.Store.Sweep())
	}
	return ctx
}

// hear compares the answers, and has the agent receive its answer or miss it.
func (p *pair) hear(t *rapid.T, want answer, reply protocol.Reply) {
	received := evenly(t, 4) < 3
	if reply.Receipt != nil {
		reply.Receipt(received)
	}
	rpcError, _ := wire.ParseObject(reply.Error)
	meta := reply.Result.Object("_meta").Object(gated.MetaKey)
	if reply.Error != nil {
		meta = rpcError.Object("data").Object(gated.MetaKey)
	}
	told := intent.Status{ID: meta.Text("id"), State: call.State(meta.Text("state")), Code: call.Code(meta.Text("code"))}
	told.Message = rpcError.Text("message")
	if want.entry != nil && want.tool == method && told.Code == "" && reply.Error != nil && want.trueState() != call.NotHappened {
		received = false // an error is all that can be said of it
	}
	if meta == nil { // a method's own result says nothing of the call
		must(t, p.system.Store.Update(func(*store.Tx) error { return nil }))
		told.ID, told.State = cmp.Or(want.id, p.newestCall(t)), want.state
	}
	p.compareAnswer(t, want, told, received)
	if want.entry != nil && want.listening && p.late[want.entry] == nil {
		p.system.server.locked(func() { p.late[want.entry] = p.system.server.late })
	}
}

func (p *pair) newestCall(t *rapid.T) (id string) {
	must(t, p.system.Store.VisitRecords(math.MaxInt64, math.MaxInt, func(_ int64, line []byte) bool {
		entry, err := audit.ParseEntry(line)
		must(t, err)
		id = entry.ID
		return entry.Event != string(call.Sending)
	}))
	return id
}

func (p *pair) hearOfIntent(t *rapid.T, want answer, status intent.Status) {
	if status.Next == intent.StepRun {
		arguments, _ := wire.ParseObject(status.Arguments)
		p.handedOver[requestOf(refund, arguments)]++
	}
	p.compareAnswer(t, want, status, true)
}

func (p *pair) compareAnswer(t *rapid.T, want answer, told intent.Status, received bool) {
	t.Logf("the agent is told %s %s %s", told.ID, told.State, told.Code)
	p.reached[string(told.Code)]++
	if told.Code != want.code {
		t.Fatalf("the agent is told %+v, want the code %q", told, want.code)
	}
	if want.entry == nil {
		return
	}
	if want.id == "" && p.model.latest(func(e *entry) bool { return e.id == told.ID }) == nil {
		want.id = told.ID
	}
	if told.ID != want.id || told.State != want.state {
		t.Fatalf("call %s is %s, want call %q, %s", told.ID, told.State, want.id, want.state)
	}
	if received {
		p.model.receive(want.entry)
	}
}

func (p *pair) report(t *rapid.T, e *entry) {
	if e.tool != refund {
		return
	}
	outcome := []call.State{call.Succeeded, call.Succeeded, call.Failed, call.Uncertain, call.Uncertain}[evenly(t, 5)]
	_, err := p.system.intents().Report(t.Context(), e.id, outcome)
	t.Logf("the agent reports %s as %s: %v", e.id, outcome, err)
	if taken := p.model.report(e, outcome); taken != (err == nil) {
		t.Fatalf("the model says that the report is taken: %t", taken)
	}
}

// answerLate has the server answer a call that its agent gave up on. Half the time a person has just said that it did not happen.
func (p *pair) answerLate(t *rapid.T, e *entry) {
	if !e.listening {
		return
	}
	if e.state == call.Uncertain && evenly(t, 2) == 0 {
		p.decide(t, e, "dana", approval.NotHappened, p.model.resolve(e, "dana", call.NotHappened))
	}
	outcome, was, records := []call.State{call.Succeeded, call.Succeeded, call.Failed}[evenly(t, 3)], e.state, p.system.records(t, e.id)
	t.Logf("the server answers %s late, as %s", e.id, outcome)
	p.model.hearLate(e, outcome)
	p.late[e] <- outcome
	for deadline := time.Now().Add(time.Minute); p.system.records(t, e.id) == records; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the late answer was not recorded")
		}
	}
	if e.state != was {
		p.reached["settled_late"]++
	}
}

func (p *pair) grant(t *rapid.T, e *entry) {
	m := p.model
	if e.tool != post || m.rule.verdict != call.Ask || m.grant.left > 0 {
		return
	}
	for range evenly(t, 4) { // for the grant to answer
		p.invoice++
		p.make(t, request{post, 1, p.invoice})
	}
	t.Logf("grant from %s", e.id)
	p.system.grant(t, e.id, people[:m.rule.quorum])
	p.reached["answered_by_grant"] += m.makeGrant(e)
	for _, other := range m.entries {
		if other.tool == post && other.state == call.Uncertain { // which would keep the grant from being used
			p.resolve(t, other)
		}
	}
	for range evenly(t, 5) {
		p.invoice++
		p.make(t, request{post, 1, p.invoice})
	}
}

func (p *pair) editDraft(t *rapid.T) {
	p.model.draft++
	t.Log("the draft changes")
	p.system.server.locked(func() { p.system.server.draft = p.model.draft })
}

func person(t *rapid.T) string { return people[evenly(t, 5)%len(people)] }

func (p *pair) decide(t *rapid.T, e *entry, who string, verdict approval.Verdict, taken bool) {
	err := p.system.decide(t, e.id, who, verdict)
	t.Logf("%s says %s of %s: %v", who, verdict, e.id, err)
	if taken != (err == nil) {
		t.Fatalf("the model says that the decision is taken: %t", taken)
	}
}

func (p *pair) approve(t *rapid.T, e *entry) {
	who := person(t)
	if at, signed := e.signed[who]; signed && at > p.model.now {
		return // a signature that replaces a later one shortens the approval, which the model leaves out
	}
	p.decide(t, e, who, approval.Approve, p.model.approve(e, who))
}

func (p *pair) reject(t *rapid.T, e *entry) {
	who := person(t)
	others := slices.DeleteFunc(slices.Clone(p.model.entries), func(o *entry) bool { return o.tool != e.tool || o.state != call.Rejected })
	if len(others) == 2 {
		return // a third rejection slows the agent down for some seconds of real time
	}
	p.decide(t, e, who, approval.Reject, p.model.reject(e, who))
}

func (p *pair) resolve(t *rapid.T, e *entry) {
	who := person(t)
	verdict := rapid.SampledFrom([]approval.Verdict{approval.Happened, approval.NotHappened}).Draw(t, "verdict")
	p.decide(t, e, who, verdict, p.model.resolve(e, who, call.State(verdict)))
}

func (p *pair) jump(t *rapid.T) {
	by := time.Duration([]int{1, 2, 3, -1}[evenly(t, 4)]) * time.Hour
	if p.model.now+by > 100*time.Hour {
		return // payloads would soon be erased
	}
	t.Logf("the clock jumps by %s", by)
	if by < 0 {
		if p.model.grant.until <= p.model.now {
			p.model.grant.left = 0 // the sweep erases it
		}
		must(t, p.system.Store.Sweep()) // or an overdue call would come back to life unless the gate's own sweep was quicker
	}
	p.model.jump(by)
	setClock(p.model.now)
}

// apply may leave out the review, as a command that dies would. The gate must then notice by itself.
func (p *pair) apply(t *rapid.T) {
	r := rules[evenly(t, len(rules))]
	if r == p.model.rule {
		return
	}
	t.Logf("the rule becomes %v", r)
	p.model.rule, p.model.grant = r, standingGrant{}
	p.system.apply(t, r)
	if evenly(t, 4) == 3 {
		must(t, p.system.Review())
		for _, e := range p.model.entries {
			p.model.review(e)
		}
	}
}

func (p *pair) freeze(t *rapid.T) {
	t.Log("freeze")
	p.model.frozen = true
	must(t, p.system.Authority.Freeze(authority.Freeze{Since: call.Now()}))
}

func (p *pair) drift(t *rapid.T) {
	p.model.definition = (p.model.definition + 1 + evenly(t, 2)) % 3
	t.Logf("the server offers definition %d", p.model.definition)
	p.system.server.locked(func() { p.system.server.definition = p.model.definition })
}

// mend has an admin undo what stops every call, if anything does.
func (p *pair) mend(t *rapid.T) {
	switch m := p.model; {
	case m.frozen:
		t.Log("unfreeze")
		m.frozen = false
		must(t, p.system.Authority.Unfreeze(signer("dana"), p.system.snapshot(t).Freezes()))
	case !m.accepted[m.definition]:
		t.Log("accept the definition")
		m.accepted[m.definition] = true
		must(t, p.system.Authority.Accept(signer("dana"), "ledger", definitions(t, m.definition)))
	case m.rule.verdict == call.Deny:
		p.apply(t)
	default:
		p.call(t)
	}
}

func (p *pair) restart(t *rapid.T) {
	t.Log("restart")
	must(t, p.system.stop())
	p.system.start(t)
	for _, e := range p.model.entries {
		e.listening = false
	}
}

// compare only reads, so that the next step meets overdue calls as it would in life.
func (p *pair) compare(t *rapid.T) {
	sent := map[request]int{}
	for _, e := range p.model.entries {
		if e.sent > 1 {
			t.Fatalf("the model sent %s twice", e.id)
		} else if e.sent == 1 {
			sent[e.request]++
		}
		if p.ended[e] {
			continue
		}
		stored, err := p.system.Store.Call(e.id)
		must(t, err)
		if stored.Overdue(call.Now()) && stored.State == call.Sending {
			stored.State, stored.Code = call.Uncertain, call.CodeOutcomeUncertain
		} else if stored.Overdue(call.Now()) {
			stored.State, stored.Code = call.Expired, call.CodeExpired
		}
		if stored.State != e.state || stored.Code != e.code || stored.Disproved != e.disproved {
			t.Fatalf("call %s is %s (%s, disproved %t), want %s (%s, %t)", e.id, stored.State, stored.Code, stored.Disproved, e.state, e.code, e.disproved)
		}
		for what, met := range map[string]bool{
			string(e.state): true, "over_limit": e.overLimit, "disproved": e.disproved, "uncertain_method": e.tool == method && e.state == call.Uncertain,
		} {
			if met {
				p.reached[what]++
			}
		}
		p.ended[e] = e.state.Ended() && e.state != call.NotHappened
	}
	received := maps.Clone(p.handedOver)
	p.system.server.locked(func() { maps.Copy(received, p.system.server.received) })
	if !maps.Equal(received, sent) {
		t.Fatalf("the server received %v, want %v", received, sent)
	}
}
