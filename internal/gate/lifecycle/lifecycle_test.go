// Package lifecycle takes the real gate and store, and a model of them, through
// the same random steps, and compares the two after each.
package lifecycle

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

func TestMain(m *testing.M) {
	// The command line still overrides these.
	for name, value := range map[string]string{"seed": "1", "checks": "8", "steps": "100", "nofailfile": "true"} {
		flag.Set("rapid."+name, value)
	}
	m.Run()
}

var rules = []rule{{call.Ask, 1}, {call.Allow, 0}, {call.Ask, 2}, {call.Deny, 0}}

func TestGateAgreesWithTheModel(t *testing.T) {
	reached := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		first := rapid.SampledFrom(rules[:3]).Draw(t, "rule")
		p := &pair{&model{rule: first, accepted: map[int]bool{0: true}}, newSystem(t, first), reached, map[*entry]bool{}}
		// Steps that move calls along come most often, or few calls would get far.
		approve, reject := p.on(p.approve, call.Pending), p.on(p.reject, call.Pending, call.Approved)
		wait, resolve := p.on(p.wait, call.Approved), p.on(p.resolve, call.Uncertain)
		steps := slices.Concat(
			slices.Repeat([]func(*rapid.T){p.call, approve, approve, wait, resolve, p.mend}, 4),
			[]func(*rapid.T){reject, p.jump, p.jump, p.apply, p.apply, p.freeze, p.drift, p.restart})
		t.Repeat(map[string]func(*rapid.T){"": p.compare, "step": func(t *rapid.T) { steps[evenly(t, len(steps))](t) }})
		clear(p.ended)
		p.compare(t)
		_, err := p.system.Store.Verify(nil)
		must(t, err)
	})
	t.Log("reached:", reached)
	for _, what := range strings.Fields(`pending approved rejected withdrawn expired invalidated succeeded failed uncertain
		happened not_happened policy_denied policy_changed definition_changed frozen`) {
		if reached[what] == 0 && !t.Failed() {
			t.Errorf("no sequence reached %s", what)
		}
	}
}

// evenly draws a number below n. Rapid's own integers favour the small ones.
func evenly(t *rapid.T, n int) int {
	return rapid.Custom(func(t *rapid.T) (drawn int) {
		for _, bit := range rapid.SliceOfN(rapid.Bool(), 8, 8).Draw(t, "bits") {
			if drawn *= 2; bit {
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
	ended   map[*entry]bool // seen in an end state, and not read again until the last step
}

// on makes a step of what is done to a call. It mostly draws one in a fitting state, and makes one if there is none.
func (p *pair) on(do func(*rapid.T, *entry), fitting ...call.State) func(*rapid.T) {
	return func(t *rapid.T) {
		entries := slices.Clone(p.model.entries)
		if evenly(t, 8) < 7 {
			entries = slices.DeleteFunc(entries, func(e *entry) bool { return !slices.Contains(fitting, e.state) })
		}
		if len(entries) == 0 {
			p.call(t)
		} else {
			do(t, entries[evenly(t, len(entries))])
		}
	}
}

func (p *pair) call(t *rapid.T) {
	r := request{rapid.SampledFrom([]string{"post", "pay"}).Draw(t, "tool"), rapid.IntRange(1, 2).Draw(t, "amount")}
	spelling := rapid.SampledFrom([]string{`{"amount":%d,"to":"x"}`, `{ "to": "x", "amount": %d }`}).Draw(t, "spelling")
	p.prepare(t)
	p.hear(t, p.model.call(r), p.system.link.Call(t.Context(), agent, r.tool, toolCall(r.tool, fmt.Sprintf(spelling, r.amount))))
}

func (p *pair) wait(t *rapid.T, e *entry) {
	t.Logf("wait for %s", e.id)
	p.prepare(t)
	link := func(string) *gate.Link { return p.system.link }
	p.hear(t, p.model.follow(e), p.system.gate.Wait(t.Context(), agent, toolCall(gate.WaitToolName, `{"id":"`+e.id+`"}`), link))
}

// prepare chooses how the server will answer.
func (p *pair) prepare(t *rapid.T) {
	p.model.outcome = []call.State{call.Succeeded, call.Succeeded, call.Uncertain, call.Failed}[evenly(t, 4)]
	p.system.server.locked(func() { p.system.server.outcome = p.model.outcome })
	if !p.model.accepted[p.model.definition] {
		must(t, p.system.Store.Sweep()) // or the alert and the gate's own sweep would race to end an overdue call
	}
}

// hear compares the answers, and has the agent receive its answer or miss it.
func (p *pair) hear(t *rapid.T, want answer, reply protocol.Reply) {
	meta := reply.Result.Object("_meta").Object(gate.MetaKey)
	id, state, code := meta.Text("id"), call.State(meta.Text("state")), call.Code(meta.Text("code"))
	t.Logf("the agent is told %s", meta.Value())
	p.reached[string(code)]++
	received := evenly(t, 4) < 3
	if reply.Receipt != nil {
		reply.Receipt(received)
	}
	if code != want.code {
		t.Fatalf("the code is %q, want %q: %s", code, want.code, reply.Result.Value())
	}
	if want.entry == nil {
		return
	}
	if want.id == "" && p.model.latest(func(e *entry) bool { return e.id == id }) == nil {
		want.id = id
	}
	if id != want.id || state != want.state {
		t.Fatalf("call %s is %s, want call %q, %s", id, state, want.id, want.state)
	}
	if received {
		p.model.receive(want.entry)
	}
}

func person(t *rapid.T) string { return people[evenly(t, 5)%len(people)] }

func (p *pair) decide(t *rapid.T, e *entry, who string, verdict approval.Verdict, taken bool) {
	err := p.system.decide(t, e.id, who, verdict)
	if t.Logf("%s says %s of %s: %v", who, verdict, e.id, err); taken != (err == nil) {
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
	if t.Logf("the clock jumps by %s", by); by < 0 {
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
	p.model.rule = r
	if p.system.apply(t, r); evenly(t, 4) == 3 {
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
}

// compare only reads, so that the next step meets overdue calls as it would in life.
func (p *pair) compare(t *rapid.T) {
	sent := map[string]int{}
	for _, e := range p.model.entries {
		if e.sent > 0 {
			sent[e.id] = 1
		}
		if p.ended[e] {
			continue
		}
		stored, err := p.system.Store.Call(e.id)
		must(t, err)
		if stored.Overdue(call.Now()) {
			stored.State, stored.Code = call.Expired, call.CodeExpired
		}
		if stored.State != e.state || stored.Code != e.code {
			t.Fatalf("call %s is %s (%s), want %s (%s)", e.id, stored.State, stored.Code, e.state, e.code)
		}
		p.reached[string(e.state)]++
		p.ended[e] = e.state.Ended()
	}
	var received map[string]int
	p.system.server.locked(func() { received = maps.Clone(p.system.server.received) })
	if !maps.Equal(received, sent) {
		t.Fatalf("the server received %v, want %v", received, sent)
	}
}
