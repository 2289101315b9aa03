package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/trial"
	"github.com/writehold/writehold/internal/store"
)

func (a *app) policyExplainCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	var described describedCall
	flags := described.flags()
	command.Flags().AddFlagSet(flags)
	tried := a.triedPolicy(command)
	return func(ctx context.Context, args []string) error {
		p, err := tried(ctx)
		if err != nil {
			return err
		}
		var e *trial.Explanation
		if strings.Contains(args[0], ".") {
			e, err = described.explain(p, args[0])
		} else if flag := givenFlag(flags); flag != "" {
			return usageError(fmt.Sprintf("--%s describes a call to SERVER.TOOL; "+
				"%q is taken for the id of a call, which has its own", flag, args[0]))
		} else {
			e, err = a.explainRetained(ctx, p, args[0])
		}
		if err != nil {
			return err
		}
		return printAs(a, e, a.printExplanation)
	}
}

// A describedCall is what explain's flags say of a call.
type describedCall struct {
	config.Step
	args, preview, time string
	labels              []string
}

func (d *describedCall) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(&d.args, "args", "{}", "the call's arguments, as `JSON`")
	flags.StringVar(&d.preview, "preview", "", "the result of the tool's preview, as `JSON`")
	flags.BoolVar(&d.PreviewMissing, "preview-missing", false, "suppose that what the call writes does not exist yet")
	flags.BoolVar(&d.PreviewFailed, "preview-failed", false, "suppose that the preview could not be fetched")
	flags.BoolFunc("undoable", "suppose that the call can be undone, if its tool does not say", func(text string) error {
		undoable, err := strconv.ParseBool(text)
		d.Undoable = &undoable
		return err
	})
	flags.StringVar(&d.Agent, "agent", "", "the agent's `name`")
	flags.StringVar(&d.For, "for", "", "the `person` for whom the agent acts")
	flags.StringSliceVar(&d.Groups, "groups", nil, "the `groups` in that person's token")
	flags.StringVar(&d.time, "time", "", "the `time` of the call, in RFC 3339 form (default: now)")
	flags.StringSliceVar(&d.labels, "labels", nil, "the run's `labels`: untrusted, private or both")
	flags.StringArrayVar(&d.Seen, "seen", nil,
		"suppose that a call to this `counterparty` has succeeded before (repeatable)")
	flags.StringArrayVar(&d.Roots, "roots", nil, "a `folder` that the host works in (repeatable)")
	flags.StringVar(&d.Package, "package", "", "the server's `package`, which fleet rules see as launch.package")
	flags.StringVar(&d.Host, "host", "", "the `host` in the server's URL, which fleet rules see as launch.host")
	d.Confined = flags.Bool("confined", false, "suppose that the agent runs under writehold exec")
	flags.BoolVar(&d.Unlisted, "unlisted", false, "accept a tool that the policy does not list")
	return flags
}

func (d *describedCall) explain(p *policy.Policy, tool string) (_ *trial.Explanation, err error) {
	d.Tool, d.Args, d.Time = tool, wire.Value(d.args), call.Now()
	if d.preview != "" {
		d.Preview = wire.Value(d.preview)
	}
	if d.time != "" {
		var ok bool
		d.Time, ok = phrase.ParseTime(d.time, nil)
		if !ok {
			return nil, usageError("write --time like 2030-01-02T15:04:05Z")
		}
	}
	for _, word := range d.labels {
		label := call.Label(strings.ToLower(strings.TrimSpace(word)))
		if !slices.Contains([]call.Label{call.Untrusted, call.Private}, label) {
			return nil, usageError(fmt.Sprintf("there is no label %q; the labels are untrusted and private", word))
		}
		d.Labels = append(d.Labels, label)
	}
	if d.For == "" && p.File.Agents[d.Agent].For == "" {
		d.For = agents.OSUser()
	}
	if d.Roots == nil && p.Tool(p.File.Split(tool)).NamesFiles() {
		d.Roots = gate.WorkingRoots()
	}
	e, err := trial.Explain(p, d.Step)
	if err != nil {
		return nil, usageError(err.Error())
	}
	return e, nil
}

func (a *app) explainRetained(ctx context.Context, p *policy.Policy, prefix string) (*trial.Explanation, error) {
	inForce, err := a.inForce(ctx)
	if err != nil {
		return nil, err
	}
	id, err := a.store.FindID(prefix)
	if err != nil {
		return nil, fmt.Errorf("%w; give a call's id, or SERVER.TOOL", err)
	}
	var e *trial.Explanation
	c, err := a.store.Call(id)
	if err == nil {
		e, err = trial.ExplainRetained(ctx, a.store.Reader, inForce, p, c)
	}
	if _, cut := errors.AsType[*approval.CutError](err); cut {
		return nil, err
	}
	if errors.Is(err, store.ErrUnknownCall) || errors.Is(err, approval.ErrErased) {
		return nil, fmt.Errorf("the arguments of %s were never kept or have been erased; `writehold show %[1]s` has its record", id)
	}
	return e, err
}

func (a *app) printExplanation(e *trial.Explanation) error {
	t := a.table()
	t.field("Call", fmt.Sprintf("%s.%s, by %s for %s", e.Server, e.Tool, e.Agent, e.For))
	t.field("Summary", e.Summary)
	for _, risk := range e.Risks {
		t.field("Risk", fmt.Sprintf("%s (%s)", risk.Text, risk.Kind))
	}
	t.field("Class", classText(e.Class, e.Effects)+": "+e.ClassFrom)
	if e.Undoable {
		t.field("Undoable", "yes")
	} else if e.WhyNoUndo != "" {
		t.field("Undoable", "no, because "+e.WhyNoUndo)
	}
	if e.Rules == nil {
		t.field("Rules", "none names this tool")
	}
	for _, rule := range e.Rules {
		t.field("Rule", ruleText(rule))
	}
	for _, use := range e.Limits {
		t.field("Limit", use.String())
	}
	if e.Repeats != "" {
		t.field("Once per", join(e.OncePer)+": call "+e.Repeats+" has this key")
	} else {
		t.field("Once per", join(e.OncePer))
	}
	t.field("Labels", join(e.Labels))
	for _, note := range e.Guardrails {
		t.field("Guardrail", note)
	}
	t.field("Autonomy", string(e.Autonomy)+": "+e.Autonomy.Meaning())
	causes := approval.CausesText(&call.Call{Verdict: e.Verdict, Code: e.Code, By: e.By})
	t.field("Verdict", fmt.Sprintf("%s by %s", e.Verdict, causes))
	if !e.ObservedUntil.IsZero() {
		t.field("Observed", "until "+phrase.Time(e.ObservedUntil)+"; from then on it asks by default")
	}
	t.field("Code", string(e.Code))
	t.field("Reason", e.Reason)
	for _, need := range e.Needs {
		t.field("Needs", need.String())
	}
	for _, later := range e.Escalations {
		t.field("Escalates", fmt.Sprintf("after %s, also to %s", later.After, join(later.Approvers)))
	}
	if e.Sends {
		t.field("Sending", "on approval, unless the call needs its agent")
	}
	if c := e.Recorded; c != nil {
		t.field("Recorded", fmt.Sprintf("%s by %s, under revision %s; now %s", c.Verdict, approval.CausesText(c), phrase.Short(c.Revision), c.State))
	}
	return t.end()
}

func ruleText(rule policy.RuleTrace) string {
	result := "matches"
	switch rule.Result {
	case call.NoMatch:
		result = "does not match"
	case call.RuleError:
		result = "error: " + rule.Error
	}
	if rule.When == "" {
		return fmt.Sprintf("%s (%s): %s", rule.Name, rule.Verdict, result)
	}
	return fmt.Sprintf("%s (%s when %s): %s", rule.Name, rule.Verdict, phrase.OneLine(rule.When), result)
}
