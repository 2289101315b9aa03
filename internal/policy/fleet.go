package policy

import (
	"cmp"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A Baseline is a company's rules and limits, as a second layer over a laptop's policy.
type Baseline struct {
	layer  *Policy // of the rules and limits alone, whose names begin with call.FleetPrefix
	person string  // whose laptop it is, by the company
	err    error   // why it cannot be applied
}

// A Launch is what a baseline's rules can know a server by, whatever its owner has called it.
type Launch struct {
	Package string // empty unless it is a program
	Host    string // empty unless it has an address
}

// NewBaseline compiles what config.Fleet.Canonical gives. One that cannot be understood denies every call.
func NewBaseline(canonical, person string) *Baseline {
	fleet, err := config.DecodeFleet(canonical)
	layer, compileErr := compileLayer(fleet)
	if err != nil || compileErr != nil {
		layer, _ = compileLayer(config.Fleet{})
		err = config.ErrNewerBaseline
	}
	return &Baseline{layer, person, err}
}

func compileLayer(fleet config.Fleet) (*Policy, error) {
	file := &config.File{Rules: slices.Clone(fleet.Rules), Limits: slices.Clone(fleet.Limits)}
	for i, r := range file.Rules {
		file.Rules[i] = config.Rule{
			Name: call.FleetPrefix + r.Name, Verdict: r.Verdict, Tools: r.Tools, When: r.When, Reason: r.Reason,
		}
	}
	for i := range file.Limits {
		file.Limits[i].Name = call.FleetPrefix + file.Limits[i].Name
	}
	return compileFor(file, fleetCondition, fleetValue)
}

// Err says why this writehold cannot apply all of the baseline. It compiles every expression.
func (b *Baseline) Err() error { return cmp.Or(b.err, understands(b.layer.rules, b.layer.limits)) }

func understands[R interface{ placed() placedExpressions }](rules []R, limits []limit) error {
	var all placedExpressions
	for _, r := range rules {
		all = append(all, r.placed()...)
	}
	for _, l := range limits {
		all = append(all, l.placed...)
	}
	if slices.ContainsFunc(all, func(e placed) bool { return e.compile() != nil }) {
		return config.ErrNewerBaseline
	}
	return nil
}

// CompileUnder is Compile for a laptop that has joined a company. The baseline may be nil.
func CompileUnder(file *config.File, baseline *Baseline) (*Policy, error) {
	p, err := Compile(file)
	if err == nil {
		p.Baseline = baseline
	}
	return p, err
}

// Causes returns the names of the baseline's rules, and of its limits, as verdicts give them. B may be nil.
func (b *Baseline) Causes() (rules, limits []string) {
	if b == nil {
		return nil, nil
	}
	for _, r := range b.layer.rules {
		rules = append(rules, r.Name)
	}
	for _, l := range b.layer.limits {
		limits = append(limits, l.Name)
	}
	return rules, limits
}

// HasBaseline reports whether a company has a say in the tool's calls.
func (t *Tool) HasBaseline() bool { return t.baseline != nil }

// DecideForFleet gives the baseline's verdict, which is the strictest over all the ways to read the call.
// It allows unless one of its rules says otherwise. The tool must have a baseline.
func (t *Tool) DecideForFleet(facts Facts) (Decision, error) {
	d := Decision{Verdict: call.Allow}
	if err := cmp.Or(t.baseline.err, understands(t.fleet.rules, t.fleet.limits)); err != nil || t.fleet.rules == nil {
		return d, err
	}
	_, d = t.strictestView(facts)
	return d, nil
}

func (t *Tool) strictestView(facts Facts) (strictest view, d Decision) {
	order := []call.Verdict{call.Allow, call.Ask, call.Deny}
	for _, v := range t.views(facts) {
		own := v.decide()
		if text := v.Text(v.facts); own.Verdict == call.Allow && text.SQL != nil && !text.Understood() {
			own = v.inDoubt(own)
		}
		if slices.Index(order, own.Verdict) > slices.Index(order, d.Verdict) {
			strictest, d = v, own
		}
	}
	return strictest, d
}

// decide leaves the default to the laptop's own policy.
func (v view) decide() Decision {
	d := v.Decide(v.facts)
	if !call.IsFleetCause(d.By[0]) {
		d.Verdict, d.By, d.Reason = call.Allow, nil, ""
	}
	return d
}

// inDoubt asks about SQL that could not be read, if a rule would stop the worst that it could be.
func (v view) inDoubt(d Decision) Decision {
	v.facts.Builtin.Risks = []reading.Risk{{Kind: reading.DropsData}, {Kind: reading.Privileged}}
	if worst := v.decide(); worst.Verdict != call.Allow {
		d.Verdict, d.By = call.Ask, worst.By
		d.Reason = "Some of its SQL could not be read, so " + call.ByText(worst.By[0]) + " may apply."
	}
	return d
}

// ActsForFleet reports whether the call is an act in any of the ways to read it. The tool must have a baseline.
func (t *Tool) ActsForFleet(facts Facts) bool {
	return slices.ContainsFunc(t.views(facts), func(v view) bool {
		class, _ := v.ClassOfText(v.facts)
		return class.Acts()
	})
}

// fleetCharges returns what a call would take from each of the baseline's limits that counts it in any view.
func (t *Tool) fleetCharges(facts Facts) (charges []Charge) {
	if t.baseline == nil || t.fleet.limits == nil {
		return nil
	}
	for _, v := range t.views(facts) {
		for _, charge := range v.Charges(v.facts) {
			if !slices.ContainsFunc(charges, func(other Charge) bool { return other.Limit == charge.Limit }) {
				charges = append(charges, charge)
			}
		}
	}
	return charges
}

func (t *Tool) fleetTrace(facts Facts) []RuleTrace {
	if t.baseline == nil {
		return nil
	}
	v, _ := t.strictestView(facts)
	return v.Trace(v.facts)
}

// checkFleet compiles the expressions of a company's own file.
func checkFleet(src *config.Source, check func(placedExpressions, ...string)) {
	layer, err := compileLayer(src.Fleet)
	if err != nil {
		return // package config has refused it
	}
	for i, r := range layer.rules {
		check(r.placed(), "fleet", "rules", src.Fleet.Rules[i].Name)
	}
	for i, l := range layer.limits {
		check(l.placed, "fleet", "limits", src.Fleet.Limits[i].Name)
	}
}
