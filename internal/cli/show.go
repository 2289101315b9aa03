package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
)

func (a *app) showCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	calls := a.readOnlySource(command)
	full := command.Flags().Bool("full", false, "show all of a long change")
	raw := command.Flags().Bool("raw", false, "show the arguments and preview as JSON, in place of the change")
	command.MarkFlagsMutuallyExclusive("full", "raw")
	disclose := command.Flags().Bool("salt", false,
		"also print the salt, with which others can check this call's digests in the record")
	return func(ctx context.Context, args []string) error {
		shown, err := calls.view(ctx, args[0])
		if err != nil {
			return err
		}
		view := shown.View
		if view.Grant == view.ID {
			return fmt.Errorf("%s is a grant, not a call; see `writehold grant list` or `writehold trace %[1]s`", view.ID)
		}
		if *disclose {
			view.Salt = shown.Salt
		}
		if a.asJSON {
			return a.printJSON(view)
		}
		if *raw {
			view.Change = nil
		}
		return a.printView(view, *full)
	}
}

// openView returns a call's view, and records that this OS user opened it. They can
// read the store anyway, so a store that cannot be written does not keep it from them.
func (a *app) openView(prefix string) (*approval.View, error) {
	service := a.approvals()
	view, err := service.View(prefix)
	if err != nil {
		return nil, err
	}
	if err := service.NoteOpened(view, audit.Viewer{Name: agents.OSUser(), Via: approval.ViaOSUser}); err != nil {
		a.warn("cannot record that this call was opened: " + err.Error())
	}
	return view, nil
}

// shownLines is how much of a change is printed unless all of it is asked for.
const shownLines = 400

// printView shows a call, for every command and the terminal inbox: what it does, what it would change, and then
// why it is asked about. Unless full is set, it shortens a long change and leaves out what identifies the call.
func (a *app) printView(v *approval.View, full bool) error {
	name := strings.Trim(v.Server+"."+v.Tool, ".")
	a.say("%s", escape.Line(name+"  "+v.ID+"  "+stateText(v.Call)))
	a.printLead(v)
	a.printPayloads(v, full)
	a.say("")
	t := a.table()
	t.grounds(v)
	t.prospects(v)
	if full {
		t.particulars(v)
	}
	t.field("Salt", v.Salt)
	err := t.end()
	switch {
	case full:
	case v.Change != nil:
		a.say("\nTo see more: writehold show %s --full, or --raw for the JSON", v.ID)
	default:
		a.say("\nTo see more: writehold show %s --full", v.ID)
	}
	return err
}

// printLead says what a call does or what became of it, and makes whatever is wrong with it stand out.
func (a *app) printLead(v *approval.View) {
	var lines []string
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, "  "+label+escape.Line(text))
		}
	}
	add("It ", v.Does)
	for _, risk := range v.Risks {
		add("RISK: it ", risk.Text)
		if _, colored := a.screen(); colored {
			lines[len(lines)-1] = "\x1b[1;31m" + lines[len(lines)-1] + "\x1b[0m"
		}
	}
	add("Purpose: ", v.Purpose)
	if v.State == call.Pending {
		add("", whyHeld(v.Call))
	} else {
		add("Outcome: ", v.Standing.String())
	}
	for _, warning := range v.Warnings(false) {
		if !strings.Contains(v.Standing.Text, warning) {
			add("Warning: ", warning)
		}
	}
	for _, caution := range v.Cautions {
		add("Caution: ", caution)
	}
	if lines != nil {
		fmt.Fprint(a.out, "\n", strings.Join(lines, "\n"), "\n") // say would spell out the colour
	}
}

// screen returns the width of the output, and whether it takes colour.
func (a *app) screen() (width int, colored bool) {
	switch out := a.out.(type) {
	case *pane:
		return out.width, true // the inbox drops colours where they are not wanted
	case *os.File:
		if columns, _, err := term.GetSize(int(out.Fd())); err == nil && columns > 0 {
			return columns, colorful()
		}
	}
	return 100, false
}

func stateText(c *call.Call) string {
	if c.Disproved {
		return string(c.State) + ", but it did take effect"
	}
	return string(c.State)
}

func whyHeld(c *call.Call) string {
	if c.Verdict != call.Ask || c.Reason != "" && approval.CausesText(c) == call.ByDefault {
		return c.Reason
	}
	return strings.TrimSpace("It is held by " + approval.CausesText(c) + ". " + c.Reason)
}

var verdictLabels = map[call.Verdict]string{call.Allow: "Allowed by", call.Ask: "Held by", call.Deny: "Denied by"}

// grounds are what a decision rests on, beside the change itself.
func (t table) grounds(v *approval.View) {
	if !v.HasOriginalsArguments() {
		t.field("Scope", approval.ScopeText(v.Scope))
	}
	if v.Arguments == nil {
		t.field("Shown", string(v.Shown))
		switch {
		case v.Cut != "":
			t.field("Arguments", "cut: "+v.Cut)
		case v.Does != "":
			t.field("Arguments", "kept only as a note")
		default:
			t.field("Arguments", "not kept")
		}
	}
	t.field("Class", classText(v.Class, v.Effects))
	if v.WayBack != nil {
		t.field("Undo", v.WayBack.Text)
	}
	t.field("Asked by", fmt.Sprintf("%s, for %s, at %s", v.Agent, v.For, phrase.Time(v.RequestedAt)))
	t.field("Pipeline", v.Pipeline.String())
	t.field("Server", v.Launch)  // which tells staging from production
	if v.State != call.Pending { // or the lead has said it
		if label := verdictLabels[v.Verdict]; label != "" && (v.Instance != "" || v.Intent) {
			t.field(label, approval.CausesText(v.Call))
		}
		if !strings.Contains(v.Standing.Text, v.Reason) {
			t.field("Reason", v.Reason)
		}
	}
	t.field("Code", strings.TrimPrefix(string(v.Code), string(call.CodeApprovalPending)))
	if e := v.Evidence; e != nil {
		t.field("Probe", fmt.Sprintf("at %s, %s %s", phrase.Time(e.At), e.Tool, e.Finding))
	}
	for _, use := range v.Limits {
		t.field("Limit", use.String())
	}
	for _, l := range v.Labels {
		t.field("Run has read", labelText(l))
	}
	t.field("Exception", join(v.Exceptions))
	t.field("Grant", v.Grant)
	t.field("Decisions", v.Deeds.String())
}

// prospects say what a waiting call waits for.
func (t table) prospects(v *approval.View) {
	if !v.State.Waiting() {
		return
	}
	if v.State == call.Pending {
		t.field("Status", v.Standing.String())
	}
	for _, obstacle := range v.Obstacles {
		if !slices.Contains(v.Warnings(false), obstacle.Text) && !strings.Contains(v.Standing.Text, obstacle.Text) {
			t.field("In its way", obstacle.Text)
		}
	}
	t.field("Expires", fmt.Sprintf("in %s, at %s", until(v.Deadline()), phrase.Time(v.Deadline())))
	if v.Undoes != "" {
		return
	}
	t.field("Agent", map[bool]string{true: "is waiting", false: "is not waiting now"}[v.AgentWaiting])
	switch {
	case v.Intent: // the row for its server says that the agent runs it
	case v.NeedsAgent:
		t.field("Sending", "it needs its agent: "+v.WhyNeedsAgent)
	case v.Sends && (v.State == call.Pending || v.SendNow):
		t.field("Sending", "on approval, without the agent")
	}
}

// particulars identify a call, for whoever looks into it afterwards.
func (t table) particulars(v *approval.View) {
	for _, need := range v.Needs {
		t.field("Needs", need.String())
	}
	t.field("Title", v.Title)
	t.field("Staged as", v.Staged)
	t.field("Run", v.RunID)
	t.field("Sandbox", v.Sandbox.Terms)
	t.field("Host says", hostText(v.Host))
	if v.Fingerprint != "" {
		t.field("Fingerprint", phrase.Short(v.Fingerprint)+", instance "+phrase.Short(v.Instance))
	}
	if v.Instance != "" && !v.Intent {
		t.field("Mode", strings.TrimSuffix(v.Mode+", because "+v.ModeReason(), ", because "))
		t.field("Credential", v.Credential.String())
	}
	if v.Revision != "" {
		t.field("Policy", "revision "+phrase.Short(v.Revision))
	}
}

func (a *app) printPayloads(v *approval.View, full bool) {
	if v.Change != nil {
		a.printChange(v, full)
	}
	if v.Change == nil || v.Change.Kind == change.KindArguments {
		a.printPayload("Arguments", v.Arguments)
	}
	if v.Change == nil || v.Change.Kind == change.KindArguments && len(v.Preview) <= maxPlainPreview {
		a.printPayload("Preview", v.Preview)
	}
	a.printDrift(v)
	a.printPayload("Reply", v.Reply)
	a.printPayload("Evidence", v.EvidenceJSON())
}

// maxPlainPreview is the longest preview that is printed in place of a diff. A
// longer one would push the arguments off the screen.
const maxPlainPreview = 2000

func (a *app) printChange(v *approval.View, full bool) {
	c := v.Change
	if !full {
		c = change.Head(c, shownLines)
	}
	if c.Summary == "It "+v.Does { // which the view began with
		unsummed := *c
		unsummed.Summary, c = "", &unsummed
	}
	a.printDiff("Change", c)
	if c.Omitted != "" {
		a.say("  To see all of it: writehold show %s --full", v.ID)
	}
}

func (a *app) printDrift(v *approval.View) {
	if v.Drift != nil {
		a.printDiff("What changed after it was held", change.Head(v.Drift, shownLines))
	}
}

func (a *app) printDiff(heading string, c *change.Change) {
	text := change.Text
	width, colored := a.screen()
	if colored {
		text = change.ColorText
	}
	fmt.Fprint(a.out, "\n", heading, "\n", text(c, width)) // it is inert already, and say would spell out its colours
}

// printPayload prints JSON whole, with its digits and key order, indented so
// that none of it can pass for a line of ours.
func (a *app) printPayload(heading string, payload wire.Value) {
	if payload == nil {
		return
	}
	indented, err := jsontext.AppendFormat(nil, payload, jsontext.WithIndentPrefix("  "), jsontext.WithIndent("  "),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		indented = []byte(escape.Line(string(payload)))
	}
	a.say("\n%s\n  %s", heading, indented)
}

func classText(class call.Class, effects call.Effects) string {
	text := cmp.Or(string(class), "no class")
	if len(effects) > 0 {
		text += " (" + join(effects) + ")"
	}
	return text
}

func hostText(h call.Host) string {
	parts := []string{strings.TrimSpace(h.Name + " " + h.Version)}
	for _, part := range [][2]string{{"conversation", h.Conversation}, {"call", h.Call}, {"parent run", h.ParentRun}, {"permission mode", h.PermissionMode}} {
		if part[1] != "" {
			parts = append(parts, part[0]+" "+part[1])
		}
	}
	return strings.TrimPrefix(join(parts), ", ")
}
