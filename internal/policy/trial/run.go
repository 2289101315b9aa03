package trial

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
)

// unsaid is the setting where nothing says otherwise. Its time, noon on a
// Wednesday, is fixed so that a case does not pass by day and fail by night.
var unsaid = config.Setting{Agent: "agent", Time: time.Date(2030, time.January, 2, 12, 0, 0, 0, time.UTC), Roots: []string{}}

// inherit fills in what inner leaves out.
func inherit(inner, outer config.Setting) config.Setting {
	inner.Agent, inner.For, inner.Time = cmp.Or(inner.Agent, outer.Agent), cmp.Or(inner.For, outer.For), cmp.Or(inner.Time, outer.Time)
	inner.Confined = cmp.Or(inner.Confined, outer.Confined)
	if inner.Groups == nil {
		inner.Groups = outer.Groups
	}
	if inner.Labels == nil {
		inner.Labels = outer.Labels
	}
	if inner.Seen == nil {
		inner.Seen = outer.Seen
	}
	if inner.Roots == nil {
		inner.Roots = outer.Roots
	}
	return inner
}

// A run is a sequence of made-up calls.
type run struct {
	*history
	setting config.Setting
	labels  []call.Label    // that its calls have brought
	seen    map[string]bool // the counterparties of its calls
	calls   int
}

func newRun(p *policy.Policy, setting config.Setting) *run {
	return &run{history: newHistory(p), setting: inherit(setting, unsaid), seen: map[string]bool{}}
}

// Explain judges one made-up call, as the first that there has ever been.
func Explain(p *policy.Policy, step config.Step) (*Explanation, error) {
	r := newRun(p, step.Setting)
	o, err := r.try(step)
	if err != nil {
		return nil, err
	}
	return r.explain(o), nil
}

// try judges a step. An error is a mistake in how it was written.
func (r *run) try(step config.Step) (*outcome, error) {
	file, setting := r.policy.File, inherit(step.Setting, r.setting)
	step.Unlisted = step.Unlisted || r.policy.Baseline != nil && file.Servers == nil // any laptop's
	server, name, err := findTool(file, step)
	if err != nil {
		return nil, err
	}
	agents := slices.Collect(maps.Keys(file.Agents))
	if near := config.Suggest(setting.Agent, agents); near != "" && setting.Agent != unsaid.Agent && !slices.Contains(agents, setting.Agent) {
		return nil, fmt.Errorf("the policy has no agent %q; did you mean %q?", setting.Agent, near)
	}
	now := cmp.Or(step.Time, r.now, setting.Time).Add(time.Duration(step.After))
	if now.Before(r.now) {
		return nil, errors.New("this step's time is before that of the step above; put the steps in order")
	}
	if step.Args == nil {
		step.Args = wire.Value("{}")
	}
	args, err := wire.DecodeObject(step.Args)
	if err != nil {
		return nil, fmt.Errorf("the arguments are not one strict JSON object: %w", err)
	}
	tool := r.policy.Tool(server, name)
	class, _ := tool.ClassOfText(policy.Facts{Args: args})
	shown, err := previewOf(tool, class, args, step)
	if err != nil {
		return nil, err
	}
	r.calls++
	c := &call.Call{ID: fmt.Sprint(r.calls), Server: server, Tool: name, Class: class}
	c.Agent, c.For = setting.Agent, cmp.Or(setting.For, file.Agents[setting.Agent].For, "user")
	c.Groups, c.RunID, c.Intent = setting.Groups, "run", file.Servers[server].Intents
	if setting.Confined != nil && *setting.Confined {
		c.Sandbox = call.Sandbox{Project: madeUpProject, Terms: file.Exec.String()}
	}
	for _, label := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(setting.Labels, r.labels)))) {
		c.Labels = append(c.Labels, call.RunLabel{Label: label})
	}
	c.Twin = string(wire.AppendCanonical(fmt.Appendf(nil, "%q %q", c.Requester, step.Tool), tool.WithoutRemarks(args)))
	facts := check.NewFacts(c, tool, args, shown, pathsOf(tool, setting.Roots), now.UTC())
	facts.Seen = func(counterparty string) (bool, bool) {
		return slices.Contains(setting.Seen, counterparty) || r.seen[r.CounterpartyID(c, counterparty)], true
	}
	if step.Package != "" || step.Host != "" {
		facts.Launch = func() (policy.Launch, bool) { return policy.Launch{Package: step.Package, Host: step.Host}, true }
	}
	whyNot, err := whyNoUndo(tool, facts, step.Undoable)
	if err != nil {
		return nil, err
	}
	return r.judge(c, facts, whyNot), nil
}

// madeUpProject is where a command runs if its case names no roots.
const madeUpProject = "/project"

// pathsOf puts a made-up call in the first of its roots.
func pathsOf(tool *policy.Tool, roots []string) *call.Paths {
	if len(roots) == 0 && tool.NamesFiles() {
		roots = []string{madeUpProject}
	}
	paths := &call.Paths{Roots: roots}
	paths.Home, _ = os.UserHomeDir()
	if len(roots) > 0 {
		paths.Dir = roots[0]
	}
	return paths
}

// carryOut lets a judged step have its effect on those that follow.
func (r *run) carryOut(o *outcome, approved bool) {
	switch {
	case o.Verdict == call.Ask && !approved:
		r.hold(o, r.now.Add(o.result.Expires))
	case o.Verdict != call.Deny:
		r.send(o, call.Succeeded)
		r.labels = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.labels, o.known.Tool.LabelsOf(&o.Call),
			o.known.Tool.LabelsOfRequest(o.known.Facts)))))
		for _, id := range o.known.Needs.Counterparties {
			r.seen[id] = true
		}
	}
}

func previewOf(tool *policy.Tool, class call.Class, args map[string]any, step config.Step) (preview.Preview, error) {
	var p preview.Preview
	var err error
	given := len(slices.DeleteFunc([]bool{step.Preview != nil, step.PreviewMissing, step.PreviewFailed}, func(set bool) bool { return !set }))
	switch {
	case given > 1:
		err = errors.New("a preview is either given, missing or failed; keep one")
	case tool.Preview == nil && !tool.HasBuiltinPreviews() && given > 0:
		err = fmt.Errorf("the policy gives %s no preview, so no rule would see this one; remove it, or add preview: to the tool's entry", step.Tool)
	case given == 0 && !tool.NeedsPreview(class):
	case tool.Creates(args), step.PreviewMissing:
		p.Missing = true
	case given == 0:
		err = fmt.Errorf("%s has a preview; give what %s would answer as the preview, or say that it is missing or failed", step.Tool, tool.Preview.Tool)
	case step.PreviewFailed:
		p = preview.Failure("the case says so")
	case step.Preview != nil:
		return preview.Parse(step.Preview)
	}
	return p, err
}

// findTool refuses a tool that the policy does not know: a misspelt one would
// ask by default, and so pass for a tool that is guarded.
func findTool(file *config.File, step config.Step) (server, name string, err error) {
	server, name = file.Split(step.Tool)
	if server == "" || name == "" || config.IsGlob(step.Tool) {
		return "", "", fmt.Errorf("%q is not one tool; write server.tool", step.Tool)
	}
	entry, _ := file.Server(server)
	if _, entries := entry.Tool(name); entries != nil || step.Unlisted || entry.IsSite() && entry.MayName(name) {
		return server, name, nil
	}
	var known []string
	for _, rule := range file.Rules {
		known = append(known, rule.Tools...)
	}
	for server, entry := range file.Servers {
		for name := range entry.Tools {
			known = append(known, server+"."+name)
		}
	}
	known = slices.DeleteFunc(known, config.IsGlob)
	if slices.Contains(known, step.Tool) {
		return server, name, nil
	}
	return "", "", fmt.Errorf("the policy does not know the tool %q; %s", step.Tool,
		config.DidYouMean(step.Tool, known, "check the name, or say that it is unlisted"))
}
