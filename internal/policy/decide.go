package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy/reading"
)

// Facts are what rules may know of a call. Values are as wire.Decode gives them.
type Facts struct {
	Args           map[string]any
	Preview        any // nil if there is none
	PreviewFailed  bool
	PreviewMissing bool // what the call writes does not exist yet
	Requester      call.Requester
	Groups         []string // of the person, by the requester's token
	Run            string
	Intent         bool      // the requester makes the call itself
	Confined       bool      // the requester is in the sandbox of exec
	Undoable       bool      // as far as is known before the call is sent
	PutsBack       bool      // it is an undo of files, and Args are those of the call that it takes back
	Now            time.Time // a rule that needs it fails if it is zero

	PreviewOptional bool // its failure alone does not hold the call
	Builtin         BuiltinPreview

	Guards call.Guards
	Labels func() (labels []call.Label, known bool) // of the run; nil means that it has none

	// These are called only for a rule that needs them, which fails if they are nil.
	Roots  func() (folders []string, known bool)
	Inside func(path, folder string) bool
	Seen   func(counterparty string) (seen, known bool)
	Launch func() (launch Launch, known bool)

	Place reading.Place
	// Reaches returns the protected files on the disk that a path leads to, or a pattern matches. Nil sees no disk.
	Reaches func(reading.File) []string
	Memo    *Memo // nil reads the call afresh for each question

	// What pick, missing and a probe's condition see of a read's answer.
	answer    any
	errorText string
	callID    string // for a probe
	left      any    // for an undo's check

	reversed map[string]any // what an expression sees in the place of Args; see variables.reversed
}

func (f *Facts) lacksPreview() bool { return f.PreviewFailed && !f.PreviewOptional }

// A Decision is what the rules say of one call. Its slices may be shared:
// they may be appended to, but not changed.
type Decision struct {
	Verdict call.Verdict
	Rules   []call.RuleResult // the rules that name the tool, by name, less any that an index ruled out
	By      []string          // the rules that gave the verdict, or one of the call.By constants
	Reason  string            // never holds a value from the call
	// InPerson says that only an approval of this very call answers an ask, and no grant.
	InPerson bool
	// Excepted names the matching deny rules that take exceptions, lifted or not.
	Excepted []string
	// DespiteUntrusted says that a matching allow rule holds even in a run that has read untrusted content.
	DespiteUntrusted bool

	// Who answers if the call is held, and how long everybody waits. They are
	// set whatever the verdict, since the gate may hold an allowed call.
	Demands                []config.Demand
	Wait, Expires, Collect time.Duration
	Send                   bool // once approved, it does not wait for its requester
}

// Recorded returns the results that go on the record. Of many, it leaves out
// those that did not match: the policy's revision says which they were.
func (d *Decision) Recorded() (results []call.RuleResult) {
	if len(d.Rules) < minIndexed {
		return d.Rules
	}
	for _, rule := range d.Rules {
		if rule.Result != call.NoMatch {
			results = append(results, rule)
		}
	}
	return results
}

var (
	byDefault       = []string{call.ByDefault}
	byAlwaysAsk     = []string{call.ByAlwaysAsk}
	byMethods       = []string{call.ByMethods}
	byPreviewFailed = []string{call.ByPreviewFailed}
)

// Decide gives the rules' verdict: any deny, else any ask, else any allow, else
// the default, which observe may lift. A rule that errors counts the strict way. Package check may tighten it.
func (t *Tool) Decide(facts Facts) Decision {
	var deny, ask, allow tally
	var d Decision
	var held terms
	var vars *variables
	var asked bool
	rules := t.candidates(facts)
	for i := range rules {
		r := &rules[i]
		matched, failed := true, false
		if r.when != nil {
			if vars == nil {
				vars = &variables{facts, t}
			}
			matched, failed = r.when.holds(vars)
		}
		var inDoubt bool
		if facts.PutsBack && r.when != nil && !failed {
			matched, inDoubt = r.meetsUndo(vars, matched)
		}
		if d.Rules == nil {
			d.Rules = make([]call.RuleResult, 0, len(rules))
		}
		d.Rules = append(d.Rules, r.result(matched, failed))
		excepted := r.Verdict == call.Deny && matched && r.Exceptions
		if excepted {
			d.Excepted = append(d.Excepted, r.Name)
		}
		switch {
		case excepted && slices.Contains(facts.Guards.Lifted, r.Name):
			ask.add(r, false)
			held, d.InPerson = held.and(r.terms), true
		case inDoubt:
			ask.note(r, fmt.Sprintf("Rule %q may apply to what this undo brings back.", r.Name))
			if r.Verdict == call.Ask {
				held = held.and(r.terms)
			}
		case r.Verdict == call.Deny && (matched || failed):
			deny.add(r, failed)
		case r.Verdict == call.Ask && (matched || failed):
			ask.add(r, failed)
			held, asked = held.and(r.terms), asked || matched
		case r.Verdict == call.Allow && matched:
			allow.add(r, false)
			d.DespiteUntrusted = d.DespiteUntrusted || slices.Contains(r.Despite, call.Untrusted) && r.when.bounds()
		}
	}
	// An agent can make a rule fail at will, and must not thereby swap the usual
	// approvers for that rule's. A lifted deny, too, only adds to them.
	if !asked {
		held = held.and(t.terms)
	}
	d.Demands, d.Wait, d.Expires, d.Collect = held.demands, held.wait, held.expires, held.collect
	d.Send = held.send

	switch {
	case deny.by != nil:
		d.Verdict, d.By, d.Reason = call.Deny, deny.by, deny.reason
	case ask.by != nil:
		d.Verdict, d.By, d.Reason = call.Ask, ask.by, ask.reason
	case t.AlwaysAsk:
		d.Verdict, d.By, d.Reason = call.Ask, byAlwaysAsk, "This tool always needs approval."
	case allow.by != nil:
		d.Verdict, d.By, d.Reason = call.Allow, allow.by, allow.reason
	case t.method && t.Class.Acts():
		d.Verdict, d.By = call.Allow, byMethods
	default:
		d.By = byDefault
		d.Verdict, d.Reason = defaultVerdict(t.ClassOf(facts))
		t.observe(&d, facts)
	}
	if d.Verdict == call.Allow && facts.lacksPreview() {
		d.Verdict, d.By, d.Reason = call.Ask, byPreviewFailed, "The preview of this call could not be fetched."
	}
	return d
}

// UsualDemands says who would be asked about a call of which only the tool is known.
func (t *Tool) UsualDemands() []config.Demand {
	var held terms
	for _, r := range t.rules {
		if r.Verdict == call.Ask && r.when == nil {
			held = held.and(r.terms)
		}
	}
	if held.demands == nil {
		return t.terms.demands
	}
	return held.demands
}

func defaultVerdict(class call.Class, effects call.Effects) (call.Verdict, string) {
	switch {
	case class == "":
		return call.Ask, "The policy does not say that this tool only reads, and no rule allows the call."
	case class != call.Read && class != call.Stage:
		return call.Ask, "This call changes something, and no rule allows it."
	case effects.Has(call.External):
		return call.Ask, "This call reaches an outside system, and no rule allows it."
	}
	return call.Allow, ""
}

func (r *toolRule) result(matched, failed bool) call.RuleResult {
	switch {
	case failed:
		return call.RuleResult{Name: r.Name, Result: call.RuleError}
	case matched:
		return call.RuleResult{Name: r.Name, Result: string(r.Verdict)}
	}
	return call.RuleResult{Name: r.Name, Result: call.NoMatch}
}

// A tally gathers the rules that count for one verdict.
type tally struct {
	by     []string
	reason string
}

func (t *tally) add(r *toolRule, failed bool) {
	reason := r.Reason
	if failed {
		// CEL's own message may quote an argument.
		reason = fmt.Sprintf("Rule %q could not be evaluated for this call: a field that it needs may be missing or of another type, or a path not absolute.", r.Name)
	}
	t.note(r, reason)
}

func (t *tally) note(r *toolRule, reason string) {
	if t.by == nil {
		t.by = r.by
	} else {
		t.by = append(t.by, r.Name)
	}
	if t.reason != "" && reason != "" {
		t.reason += " "
	}
	t.reason += reason
}

// terms are who answers a held call, and how long everybody waits.
type terms struct {
	demands                []config.Demand
	wait, expires, collect time.Duration
	send                   bool
}

func (p *Policy) terms(server string, own config.Approval) terms {
	a := p.File.ApprovalFor(server, own)
	return terms{
		demands: []config.Demand{a.Demand}, send: *a.Send,
		wait: time.Duration(*a.Wait), expires: time.Duration(a.Expires), collect: time.Duration(a.Collect),
	}
}

// and returns terms that meet both: every demand, the shorter of each time, and sending only if both send.
func (t terms) and(other terms) terms {
	if t.demands == nil {
		return other
	}
	for _, demand := range other.demands {
		if !slices.ContainsFunc(t.demands, demand.Equal) {
			t.demands = append(slices.Clip(t.demands), demand)
		}
	}
	t.wait, t.expires, t.collect = min(t.wait, other.wait), min(t.expires, other.expires), min(t.collect, other.collect)
	t.send = t.send && other.send
	return t
}
