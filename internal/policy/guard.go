package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/secret/credential"
)

// What Decision.By holds when a label or a guardrail tightened the verdict.
const (
	ByUntrusted = "untrusted_input" // a grant answers it only if it says despite
	ByGuardrail = "guardrail"       // no grant answers it
)

// Carrying returns Facts.Labels for a run that has those labels.
func Carrying(labels ...call.Label) func() ([]call.Label, bool) {
	return func() ([]call.Label, bool) { return labels, true }
}

func (f *Facts) labels() ([]call.Label, bool) {
	if f.Labels == nil {
		return nil, true
	}
	return f.Labels()
}

// carries errs on the strict side if the labels cannot be read.
func (f *Facts) carries(label call.Label) bool {
	labels, known := f.labels()
	return !known || slices.Contains(labels, label)
}

// guard tightens a decision by what the run has read, what the arguments hold,
// and what the external check said. Bounded says that a matching allow rule has despite.
func (t *Tool) guard(d *Decision, facts Facts, bounded bool) {
	if d.Verdict == call.Deny {
		return
	}
	if t.Effects.Has(call.External) || t.Effects.Has(call.Destructive) {
		if reason := t.flowRisk(facts); reason != "" && !bounded {
			d.ask(ByUntrusted, reason)
		}
	}
	if mode := t.file.Guardrails.Credentials; t.Effects.Has(call.External) && mode != config.GuardrailOff {
		d.Findings = slices.Concat(facts.Guards.Held, credential.Find(facts.Args))
		if d.Findings != nil {
			d.tighten(call.Verdict(mode), "Its arguments hold what looks like "+d.Findings[0].Kind+", and this tool reaches outside.")
		}
	}
	switch check := facts.Guards.Check; {
	case check.Failed:
		d.tighten(call.Deny, "The external check gave no verdict.")
	case check.Verdict == call.Ask:
		d.tighten(call.Ask, "The external check wants a person to look.")
	case check.Verdict == call.Deny:
		d.tighten(call.Deny, "The external check refused it.")
	}
}

// flowRisk says why a run that may have been misled should not make this call alone.
func (t *Tool) flowRisk(facts Facts) string {
	switch class, effects := t.ClassOf(facts.Args); {
	case len(effects) == 0 || !facts.carries(call.Untrusted):
		return ""
	case class != call.Read:
		return "This run has read untrusted content, and this call reaches outside or destroys something."
	case facts.carries(call.Private):
		return "This run has read both untrusted and private content, and this call reaches outside."
	}
	return ""
}

// ListedOnly reports whether a run may read only the resources that the server
// lists. A URI of its own making is a way out, like an external read's arguments.
func (t *Tool) ListedOnly(facts Facts) bool {
	return !t.file.Servers[t.server].Resources.Local && facts.carries(call.Untrusted) && facts.carries(call.Private)
}

// ask holds a call that is not denied.
func (d *Decision) ask(cause, reason string) {
	switch d.Verdict {
	case call.Allow:
		d.Verdict, d.By, d.Reason = call.Ask, []string{cause}, reason
	case call.Ask:
		if !slices.Contains(d.By, cause) {
			d.By = append(slices.Clip(d.By), cause)
		}
		d.Reason = strings.TrimSpace(d.Reason + " " + reason)
	}
}

// tighten applies a guardrail, which asks unless it denies.
func (d *Decision) tighten(verdict call.Verdict, reason string) {
	d.InPerson = true
	if verdict == call.Deny {
		d.Verdict, d.By, d.Reason = call.Deny, []string{ByGuardrail}, reason
	} else {
		d.ask(ByGuardrail, reason)
	}
}

// Checked reports whether the external check is asked about c, a call to the tool.
func (t *Tool) Checked(c *call.Call) bool {
	check := t.file.Guardrails.Check
	if check == nil {
		return false
	}
	return check.Tools == nil && c.Governed() || slices.ContainsFunc(check.Tools, func(target string) bool {
		glob, ok := t.file.ToolGlob(target, t.server)
		return ok && config.Match(glob, t.name)
	})
}

// redactor returns the function that removes the patterns from a text, or nil for none.
func redactor(patterns []string) (redact func(string) string) {
	if patterns == nil {
		return nil
	}
	var steps []func(string) string
	for _, text := range patterns {
		step := credential.HideShapes
		if text != config.RedactCredentials {
			// The file was checked, so only another version's syntax can fail here.
			pattern, _ := regexp.Compile(text)
			pattern = cmp.Or(pattern, regexp.MustCompile(`(?s).+`))
			step = func(text string) string { return pattern.ReplaceAllLiteralString(text, credential.Hidden) }
		}
		steps = append(steps, step)
	}
	return func(text string) string {
		for _, step := range steps {
			text = step(text)
		}
		return text
	}
}
