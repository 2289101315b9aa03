package trial

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy"
)

// A Report is the result of a file of cases.
type Report struct {
	File      string    `json:"file"`
	Passed    int       `json:"passed"`
	Failures  []Failure `json:"failures"`
	Unmatched []string  `json:"unmatched_rules"` // whose condition held for no call

	Observing config.Observations `json:"observing,omitempty"` // today, which cases with no time do not show
}

// A Failure is the first call of a case that did not go as expected.
type Failure struct {
	Case     string       `json:"case"`
	Step     int          `json:"step"` // from 1
	Line     int          `json:"line"`
	Expected string       `json:"expected"`
	Instead  string       `json:"instead"` // what it got, in the same words
	Got      *Explanation `json:"got"`
}

// Test runs the cases. Its error is config.Problems: mistakes in the cases themselves.
func Test(p *policy.Policy, cases *config.Cases) (*Report, error) {
	report, matched, causes := &Report{File: cases.Path}, map[string]bool{}, causesOf(p.File)
	fleetRules, fleetLimits := p.Baseline.Causes()
	causes = slices.Concat(causes, fleetRules, fleetLimits)
	report.Observing = p.File.Observing(call.Now())
	unobserved, err := policy.CompileUnder(p.File.WithoutObserve(), p.Baseline)
	if err != nil {
		return nil, err
	}
	var problems config.Problems
	for _, c := range cases.Cases {
		setting, judge := inherit(c.Setting, cases.Defaults), unobserved
		if !setting.Time.IsZero() || slices.ContainsFunc(c.Steps, func(s config.Step) bool { return !s.Time.IsZero() }) {
			judge = p
		}
		r := newRun(judge, setting)
		var failure *Failure
		for i, step := range c.Steps {
			o, err := r.try(step)
			if err == nil {
				err = cmp.Or(checkStep(step, o, causes), checkNeeds(p.File, step.Expect.Needs))
			}
			if err != nil {
				message, fix, _ := strings.Cut(err.Error(), "; ")
				problems = append(problems, config.Problem{File: cases.Path, Line: step.Line, Message: message, Fix: fix})
				continue
			}
			if failure == nil && !(meets(o, step.Expect) && needsExactly(p.File, o, step.Expect.Needs)) {
				failure = &Failure{Case: c.Name, Step: i + 1, Line: step.Line, Got: r.explain(o)}
				failure.Expected, failure.Instead = describe(step.Expect), describeGot(failure.Got, step.Expect)
			}
			for _, rule := range o.result.Rules {
				matched[rule.Name] = matched[rule.Name] || rule.Result != call.NoMatch && rule.Result != call.RuleError
			}
			r.carryOut(o, step.Approved)
		}
		if failure == nil {
			report.Passed++
		} else {
			report.Failures = append(report.Failures, *failure)
		}
	}
	if problems != nil {
		return nil, problems.Sorted()
	}
	for _, rule := range p.File.Rules {
		if !matched[rule.Name] {
			report.Unmatched = append(report.Unmatched, rule.Name)
		}
	}
	if p.File.Servers == nil { // the baseline is what is being tested
		report.Unmatched = append(report.Unmatched, slices.DeleteFunc(fleetRules, func(name string) bool { return matched[name] })...)
	}
	return report, nil
}

// causesOf returns all that can be behind a verdict.
func causesOf(file *config.File) []string {
	causes := call.BuiltInCauses()
	for _, rule := range file.Rules {
		causes = append(causes, rule.Name)
	}
	for _, limit := range file.Limits {
		causes = append(causes, limit.Name)
	}
	return causes
}

func checkStep(step config.Step, o *outcome, causes []string) error {
	for _, name := range step.Expect.Rules {
		if !slices.Contains(causes, name) {
			return fmt.Errorf("the policy has no rule or limit %q; %s", name, config.DidYouMean(name, causes, "check the name"))
		}
	}
	if step.Approved && o.joins != nil {
		return errors.New("this call joins the same call above, which still waits; put approved: on that one")
	}
	return nil
}

func meets(o *outcome, want config.Expectation) bool {
	absent := func(name string) bool { return !slices.Contains(o.By, name) && !slices.Contains(o.OverLimits, name) }
	return (want.Verdict == "" || want.Verdict == o.Verdict) && (want.Code == "" || want.Code == o.Code) && !slices.ContainsFunc(want.Rules, absent)
}

func describe(want config.Expectation) string {
	words := []string{string(want.Verdict), string(want.Code)}
	if want.Rules != nil {
		words = append(words, "by "+strings.Join(want.Rules, ", "))
	}
	words = append(words, needing(want.Needs, demandText))
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

func describeGot(got *Explanation, want config.Expectation) string {
	if want.Needs == nil || got.Needs == nil {
		return string(got.Verdict)
	}
	return string(got.Verdict) + " " + needing(got.Needs, approval.Need.String)
}
