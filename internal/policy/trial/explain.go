package trial

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/reading"
)

// An Explanation is all that went into a verdict. It holds payloads.
type Explanation struct {
	Server         string `json:"server"`
	Tool           string `json:"tool"`
	call.Requester `json:",embed"`

	Summary string         `json:"summary"`
	Risks   []reading.Risk `json:"risks"`

	Class      call.Class          `json:"class,omitzero"`
	Effects    call.Effects        `json:"effects,omitempty"`
	ClassFrom  string              `json:"class_from"`
	Undoable   bool                `json:"undoable"`
	WhyNoUndo  string              `json:"why_no_undo,omitzero"` // of a write
	Rules      []policy.RuleTrace  `json:"rules"`
	Limits     []approval.LimitUse `json:"limits,omitempty"`
	Repeats    string              `json:"repeats,omitzero"` // the call that has its once_per key
	OncePer    []string            `json:"once_per,omitempty"`
	Labels     []call.Label        `json:"labels,omitempty"`
	Guardrails []string            `json:"guardrails,omitempty"`
	Autonomy   config.Autonomy     `json:"autonomy"`

	Verdict call.Verdict    `json:"verdict"`
	Code    call.Code       `json:"code,omitzero"`
	By      []string        `json:"by"`
	Reason  string          `json:"reason,omitzero"`
	Needs   []approval.Need `json:"needs,omitempty"` // who would be asked

	Escalations []call.Escalation `json:"escalations,omitempty"` // of those needs
	Sends       bool              `json:"policy_sends,omitzero"` // it has send: true

	ObservedUntil time.Time `json:"observed_until,omitzero"` // from when it would ask, if it is observed

	Recorded *call.Call `json:"recorded,omitzero"` // the real call, if it is one
}

func (h *history) explain(o *outcome) *Explanation {
	file := h.policy.File
	e := &Explanation{
		Server: o.Server, Tool: o.Tool, Requester: o.known.Facts.Requester, Class: o.Class, Effects: o.Effects, ClassFrom: classFrom(file, o),
		Rules: o.known.Tool.Trace(o.known.Facts), OncePer: o.known.Tool.OncePer, Repeats: o.Repeats, Guardrails: guardrails(file, o),
		Autonomy: file.AutonomyOf(o.known.Facts.Requester.Agent), Verdict: o.Verdict, Code: o.Code, By: o.By, Reason: o.Reason,
	}
	read := o.known.Tool.Read(o.known.Facts)
	e.Summary, e.Risks = read.Summary, read.Risks
	if o.Class != call.Read {
		e.Undoable, e.WhyNoUndo = o.Undoable, o.whyNoUndo
	}
	e.Labels, _ = o.known.Facts.Labels()
	for _, charge := range o.known.Needs.Charges {
		e.Limits = append(e.Limits, approval.UseOf(charge, h.budgets[charge.Budget].used(h.now)))
	}
	e.Needs = needsOf(file, o)
	if o.Verdict == call.Ask {
		e.Sends = o.result.Send
		for _, demand := range o.result.Demands {
			if demand.Escalate.Approvers != nil {
				e.Escalations = append(e.Escalations, demand.Escalate)
			}
		}
	}
	if o.Observed() {
		e.ObservedUntil = file.ObservedUntil(o.Server)
	}
	return e
}

func classFrom(file *config.File, o *outcome) string {
	_, entries := file.Servers[o.Server].Tool(o.Tool)
	tool := o.known.Tool
	switch {
	case tool.IsOfSite() && tool.Class == "":
		return "the request itself"
	case entries == nil:
		return "no entry under tools: names it, so it counts as an act"
	case (tool.Shell != "" || tool.SQL != "") && tool.Text(o.known.Facts).Understood():
		return fmt.Sprintf("writehold read the command or SQL itself; the policy sets that up for %s", entries[0])
	case tool.Shell != "" || tool.SQL != "":
		return fmt.Sprintf("the entry %s, since not all of its text is understood", entries[0])
	case o.Class != tool.Class:
		return fmt.Sprintf("the entry %s, whose read_when holds", entries[0])
	case len(entries) > 1:
		return fmt.Sprintf("the entry %s, as the strictest of %s", entries[0], strings.Join(entries, ", "))
	case tool.ReadWhen != "":
		return fmt.Sprintf("the entry %s, whose read_when does not hold", entries[0])
	}
	return "the entry " + entries[0]
}

func guardrails(file *config.File, o *outcome) (notes []string) {
	for _, found := range o.result.Credentials {
		notes = append(notes, fmt.Sprintf("%s holds what looks like %s", found.Place, found.Kind))
	}
	switch {
	case notes != nil || o.result.Verdict == call.Deny && !slices.Contains(o.By, call.ByLimit) && !slices.Contains(o.By, call.ByOncePer) || !o.Effects.Has(call.External):
	case file.Guardrails.Credentials == config.GuardrailOff:
		notes = append(notes, "the search for credentials is off")
	default:
		notes = append(notes, "nothing in the arguments looks like a credential")
	}
	if slices.Contains(o.By, call.ByUntrusted) {
		notes = append(notes, "the run's labels hold it, and no matching allow rule says despite")
	}
	switch opinion := o.known.Facts.Guards.Check; {
	case opinion.Failed:
		notes = append(notes, "the external check gave no verdict")
	case opinion.Verdict != "":
		notes = append(notes, "the external check said "+string(opinion.Verdict))
	case o.known.Tool.Checked(&o.Call):
		notes = append(notes, "the external check was not asked, and could tighten the verdict")
	}
	return notes
}
