package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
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
		if *full {
			return a.printView(view, math.MaxInt)
		}
		return a.printView(view, shownLines)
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

func (a *app) printView(v *approval.View, lines int) error {
	a.say("%s  %s  %s", escape.Line(strings.Trim(v.Server+"."+v.Tool, ".")), escape.Line(v.ID), escape.Line(stateText(v.Call)))
	a.printDescription(v.Description)
	err := a.printFacts(v)
	a.printPayloads(v, lines)
	return err
}

// printDescription says what a call does, and makes its risks stand out.
func (a *app) printDescription(d approval.Description) {
	if d.Does == "" {
		return
	}
	a.say("\n  It %s", escape.Line(d.Does))
	for _, risk := range d.Risks {
		line := "  RISK: it " + escape.Line(risk.Text)
		if _, colored := a.screen(); colored {
			line = "\x1b[1;31m" + line + "\x1b[0m"
		}
		fmt.Fprintln(a.out, line) // say would spell out the colour
	}
	a.say("")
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

func (a *app) printFacts(v *approval.View) error {
	t := a.table()
	t.field("Outcome", v.Standing.String())
	t.field("Decisions", v.Deeds.String())
	if v.WayBack != nil {
		t.field("Undo", v.WayBack.Text)
	}
	t.field("Title", v.Title)
	t.field("Purpose", v.Purpose)
	if !v.HasOriginalsArguments() {
		t.field("Scope", approval.ScopeText(v.Scope))
	}
	t.field("Class", classText(v.Class, v.Effects))
	t.field("Asked by", fmt.Sprintf("%s, for %s, at %s", v.Agent, v.For, phrase.Time(v.RequestedAt)))
	t.field("Pipeline", v.Pipeline.String())
	t.field("Run", v.RunID)
	t.field("Sandbox", v.Sandbox.Terms)
	t.field("Host says", hostText(v.Host))
	t.field("Launch", v.Launch)
	if v.Fingerprint != "" {
		t.field("Server", fmt.Sprintf("fingerprint %s, instance %s, %s", phrase.Short(v.Fingerprint), phrase.Short(v.Instance), v.Mode))
		t.field("Because", v.ModeReason())
		t.field("Credential", v.Credential.String())
	} else if v.Instance != "" && !v.Intent { // a site
		t.field("Server", v.Mode)
		t.field("Because", v.ModeReason())
		t.field("Credential", v.Credential.String())
	}
	if v.Instance != "" || v.Intent {
		t.field("Verdict", fmt.Sprintf("%s by %s, under revision %s", v.Verdict, approval.CausesText(v.Call), phrase.Short(v.Revision)))
	}
	t.field("Code", strings.TrimPrefix(string(v.Code), string(call.CodeApprovalPending)))
	t.field("Reason", v.Reason)
	if e := v.Evidence; e != nil {
		t.field("Probe", fmt.Sprintf("at %s, %s %s", phrase.Time(e.At), e.Tool, e.Finding))
	}
	for _, use := range v.Limits {
		t.field("Limit", use.String())
	}
	for _, caution := range v.Cautions {
		t.field("Caution", caution)
	}
	for _, l := range v.Labels {
		t.field("Run has read", labelText(l))
	}
	t.field("Exception", join(v.Exceptions))
	t.field("Grant", v.Grant)
	t.field("Staged as", v.Staged)
	for _, obstacle := range v.Obstacles {
		t.field("In its way", obstacle.Text)
	}
	for _, need := range v.Needs {
		t.field("Needs", need.String())
	}
	if v.State.Waiting() {
		t.field("Expires", fmt.Sprintf("in %s, at %s", until(v.Deadline()), phrase.Time(v.Deadline())))
	}
	if v.State.Waiting() && v.Undoes == "" {
		t.field("Agent", map[bool]string{true: "is waiting", false: "is not waiting now"}[v.AgentWaiting])
		if v.NeedsAgent {
			t.field("Sending", "it needs its agent: "+v.WhyNeedsAgent)
		} else if v.Sends && (v.State == call.Pending || v.SendNow) {
			t.field("Sending", "on approval, without the agent")
		}
	}
	if v.Cut != "" {
		t.field("Shown", string(v.Shown))
		t.field("Arguments", "cut: "+v.Cut)
	} else if v.Arguments == nil {
		t.field("Shown", string(v.Shown))
		t.field("Arguments", map[bool]string{true: "not kept", false: "kept only as a note"}[v.Does == ""])
	}
	t.field("Salt", v.Salt)
	return t.end()
}

func (a *app) printPayloads(v *approval.View, lines int) {
	if v.Change != nil {
		a.printChange(v, lines)
	}
	if v.Change == nil || v.Change.Kind == change.KindArguments {
		a.printPayload("Arguments", v.Arguments)
	}
	if v.Change == nil || v.Change.Kind == change.KindArguments && len(v.Preview) <= maxPlainPreview {
		a.printPayload("Preview", v.Preview)
	}
	if v.Change != nil {
		a.say("\nThe arguments and preview as JSON: writehold show %s --raw", v.ID)
	}
	a.printDrift(v)
	a.printPayload("Reply", v.Reply)
	a.printPayload("Evidence", v.EvidenceJSON())
}

// maxPlainPreview is the longest preview that is printed in place of a diff. A
// longer one would push the arguments off the screen.
const maxPlainPreview = 2000

func (a *app) printChange(v *approval.View, lines int) {
	c := v.Change
	if lines < math.MaxInt {
		c = change.Head(c, lines)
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
