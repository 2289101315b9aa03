package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/server"
	"github.com/writehold/writehold/internal/store"
)

func (a *app) undoCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	u := &undoing{signing: a.signing(command)}
	command.Flags().StringVar(&u.target.Run, "run", "",
		"undo every write of the run with this `id`, or the start of it")
	dryRun := command.Flags().Bool("dry-run", false, "only say what would be undone")
	return func(ctx context.Context, args []string) error {
		if len(args) == 1 {
			u.target.Call = args[0]
		}
		switch {
		case (u.target.Call == "") == (u.target.Run == ""):
			return usageError("give either a call's id or --run RUN; `writehold activity` lists both")
		case a.asJSON && !*dryRun && !u.yes:
			return usageError("--json shows nothing before it asks; add --dry-run to look, or --yes to go ahead")
		}
		g, stop, err := server.OpenUndo(ctx, a.undoOptions(), false)
		if err != nil {
			return err
		}
		defer stop()
		u.gate = g
		u.plan, err = g.PlanUndo(ctx, u.target)
		if err != nil {
			return u.withOtherKindOfID(err)
		}
		if !a.asJSON {
			return u.run(ctx, *dryRun)
		}
		out := a.out
		a.out = io.Discard
		err = u.run(ctx, *dryRun)
		a.out = out
		return errors.Join(err, a.printJSON(u.plan))
	}
}

// undoOptions are those of a gateway that has no agent, and only sends undos.
func (a *app) undoOptions() server.Options {
	options := server.Options{Open: a.openInForce, Warn: a.warn, Drain: defaultDrain}
	options.Config, _ = a.configPath()
	return options
}

// undoing is one run of the command.
type undoing struct {
	*signing
	target gate.UndoTarget
	gate   *gate.Gate
	plan   *gate.UndoPlan
}

// withOtherKindOfID adds what to type if a run's id was given for a call's, or a call's for a run's.
func (u *undoing) withOtherKindOfID(err error) error {
	var hint string
	switch {
	case errors.Is(err, store.ErrUnknownCall):
		if run, _, _ := u.gate.Store.CallsOfRun(u.target.Call); run != "" {
			hint = "a run has it, so use `writehold undo --run " + run + "`"
		}
	case errors.Is(err, store.ErrUnknownRun):
		if id, _ := u.gate.Store.FindID(u.target.Run); id != "" {
			hint = "a call has it, so use `writehold undo " + id + "`"
		}
	default:
		return err
	}
	return fmt.Errorf("%w; %s", err, escape.Line(cmp.Or(hint, "`writehold activity` lists calls and runs")))
}

func (u *undoing) run(ctx context.Context, dryRun bool) error {
	a := u.app
	if !dryRun {
		u.plan.By = "a command run as " + agents.OSUser() // which an agent with a shell could have run
		if err := u.gate.HoldUndo(ctx, u.plan); err != nil {
			return errors.Join(err, u.gate.DropUndo(u.plan))
		}
	}
	due := u.steps((*gate.UndoStep).Due)
	if u.plan.Run == "" && len(due) == 0 {
		return whyNotUndone(u.plan.Steps[0])
	}
	if len(due) == 0 {
		u.printExtent(due)
		a.status.Code = 1
		return nil
	}
	if dryRun {
		return u.printPlanned(due)
	}
	if err := u.decide(due); err != nil {
		return errors.Join(err, u.gate.DropUndo(u.plan))
	}
	ctx, stop := server.UntilSignal(ctx)
	defer stop()
	if err := u.gate.SendUndo(ctx, u.plan); err != nil {
		return fmt.Errorf("the undo stopped part of the way (%w); run the same command again to carry on", err)
	}
	return u.printOutcomes(due)
}

func (u *undoing) steps(picks func(*gate.UndoStep) bool) []*gate.UndoStep {
	return slices.DeleteFunc(slices.Clone(u.plan.Steps), func(s *gate.UndoStep) bool { return !picks(s) })
}

func whyNotUndone(step *gate.UndoStep) error {
	if step.Undone() {
		return fmt.Errorf("call %s has been undone already, by call %s", step.Original.ID, step.Undo.ID)
	}
	return fmt.Errorf("call %s cannot be undone, because %s", step.Original.ID, escape.Line(step.WhyNot))
}

// decide shows the undos, and asks once. It signs those that wait for whoever has a key here.
func (u *undoing) decide(due []*gate.UndoStep) error {
	var waiting []*approval.View
	var likely []string
	released := true
	for _, step := range due {
		view, err := u.app.openView(step.Undo.ID)
		if err != nil {
			return err
		}
		if err := u.printHeld(step, view); err != nil {
			return err
		}
		released = released && view.SendNow
		if view.State == call.Pending && view.Case != nil {
			waiting, u.risks = append(waiting, view), append(u.risks, view.Risks...)
			likely = append(likely, likelySigners(view, approval.Approve)...)
		}
	}
	question := "Undo this call?"
	if u.plan.Run != "" {
		u.printExtent(due)
		question = "Undo " + phrase.Count(len(due), "call") + "?"
	}
	if released {
		return nil // an earlier run of the command has asked
	}
	if waiting == nil || u.key == "" && u.as == "" && len(u.app.withKeysHere(likely)) == 0 {
		if likely != nil {
			names := strings.Join(slices.Compact(slices.Sorted(slices.Values(likely))), " or ")
			u.app.say("No key was found here for %s, so %s will wait for approval. To sign here, add --key FILE.",
				escape.Line(names), phrase.Count(len(waiting), "undo"))
		}
		u.risks = nil
		return u.confirm(question)
	}
	file := waiting[0].Case.Snapshot.File
	signer, err := u.sign(question, file, likely)
	if err != nil {
		return err
	}
	var cases []*approval.Case
	for _, view := range waiting {
		if slices.Contains(likelySigners(view, approval.Approve), signer.Approver) {
			cases = append(cases, view.Case)
		}
	}
	for some := range slices.Chunk(cases, approval.MaxTogether) {
		if err := u.app.approvals().DecideAll(some, signer, approval.Answer{Verdict: approval.Approve}, nil); err != nil {
			return err
		}
	}
	return nil
}

// printHeld shows an undo that is about to be signed or released. Of a run's it leaves out what they have in common.
func (u *undoing) printHeld(step *gate.UndoStep, v *approval.View) error {
	a := u.app
	if u.plan.Run == "" {
		err := a.printView(v, false)
		a.printObstacles(v, approval.Answer{Verdict: approval.Approve})
		return err
	}
	t := u.printStep(step)
	for _, risk := range v.Risks {
		t.field("RISK", "it "+risk.Text)
	}
	for _, caution := range slices.Concat(v.Cautions, v.Warnings(false)) {
		t.field("Caution", caution)
	}
	for _, use := range v.Limits {
		t.field("Limit", use.String())
	}
	for _, need := range v.Needs {
		if v.Verdict != call.Allow {
			t.field("Needs", need.String())
		}
	}
	err := t.end()
	a.printPayloads(v, false)
	a.say("")
	return err
}

var plannedVerdicts = map[call.Verdict]string{call.Allow: "the policy allows it", call.Ask: "it needs approval"}

// printPlanned is the whole of a dry run. It shows payloads, so it records that the originals were opened.
func (u *undoing) printPlanned(due []*gate.UndoStep) error {
	a := u.app
	for _, step := range due {
		if _, err := a.openView(step.Original.ID); err != nil {
			return err
		}
		t := u.printStep(step)
		t.field("Verdict", plannedVerdicts[step.Verdict])
		t.end()
		if step.Change != nil {
			a.printDiff("Change", change.Head(step.Change, shownLines))
		}
		if step.Change == nil || step.Change.Kind == change.KindArguments {
			a.printPayload("Arguments", step.Arguments)
		}
		a.say("")
	}
	if u.plan.Run != "" {
		u.printExtent(due)
	}
	a.say("This was a dry run, and nothing was sent.")
	return nil
}

func (u *undoing) printStep(step *gate.UndoStep) table {
	u.app.say("%s", escape.Line(stepText(step)))
	t := u.app.table()
	if step.Tool != step.Original.Tool {
		t.field("Its undo", step.Original.Server+"."+step.Tool)
	}
	t.field("Caution", step.Unchecked)
	return t
}

func stepText(step *gate.UndoStep) string {
	c := step.Original
	if step.Does == "" {
		return fmt.Sprintf("%s  %s.%s", c.ID, c.Server, c.Name())
	}
	return fmt.Sprintf("%s  %s.%s  %s", c.ID, c.Server, c.Name(), phrase.Clip(step.Does, 100))
}

// printExtent says how much of a run can be undone, just above the question.
func (u *undoing) printExtent(due []*gate.UndoStep) {
	left := u.steps(func(s *gate.UndoStep) bool { return s.WhyNot != "" })
	u.printLeftAlone("These cannot be undone, and are left alone:", left)
	writes := phrase.Count(len(u.plan.Steps), "write")
	text := fmt.Sprintf("Run %s made %s: %d can be undone", u.plan.Run, writes, len(due))
	if len(left) > 0 {
		text += fmt.Sprintf(", %d cannot", len(left))
	}
	if undone := len(u.steps((*gate.UndoStep).Undone)); undone > 0 {
		text += fmt.Sprintf(", %d undone already", undone)
	}
	u.app.say("%s.", escape.Line(text))
}

func (u *undoing) printLeftAlone(heading string, steps []*gate.UndoStep) {
	if len(steps) == 0 {
		return
	}
	u.app.say("%s", heading)
	for _, step := range steps {
		u.app.say("  %s\n    because %s", escape.Line(stepText(step)), escape.Line(step.WhyNot))
	}
	u.app.say("")
}

// printOutcomes says what has become of the steps that were due, and what is left to do.
func (u *undoing) printOutcomes(due []*gate.UndoStep) error {
	a := u.app
	var undone, waiting, left []*gate.UndoStep
	for _, step := range due {
		switch {
		case step.Undone():
			undone = append(undone, step)
		case step.Undo.State.Waiting():
			waiting = append(waiting, step)
		default:
			left = append(left, step)
		}
	}
	if len(undone) < len(due) {
		a.status.Code = 1
	}
	u.printLeftAlone("Not undone:", left)
	if u.plan.Run != "" {
		a.say("Undid %d of %s.", len(undone), phrase.Count(len(due), "call"))
	} else if undone != nil {
		a.say("Call %s was undone by call %s.", undone[0].Original.ID, undone[0].Undo.ID)
	}
	if waiting == nil {
		return nil
	}
	var pending []string
	for _, step := range waiting {
		if step.Undo.State == call.Pending {
			pending = append(pending, step.Undo.ID)
		}
	}
	first, err := a.approvals().View(waiting[0].Undo.ID)
	if err != nil {
		return err
	}
	if first.State == call.Pending {
		a.say("%s", escape.Line("Undo "+first.ID+" has not been sent."+approval.Unmet(first.Needs)))
	} else {
		a.say("%s", escape.Line(phrase.Sentence("Undo "+first.ID+" cannot be sent now: "+waiting[0].Delay)))
	}
	if len(waiting) > 1 {
		u.printBehind(waiting[1:])
	}
	if pending != nil {
		a.say("To approve: writehold approve %s", strings.Join(pending[:min(len(pending), approval.MaxTogether)], " "))
		server.Notify(u.gate)
	}
	a.say("A running gateway that has the server sends what is approved. So does this command, if you run it again.")
	return nil
}

// printBehind is about the undos that wait behind the first one that cannot be sent.
func (u *undoing) printBehind(steps []*gate.UndoStep) {
	u.app.say("Behind it, in order: %s.", phrase.Count(len(steps), "more undo"))
	ready := slices.DeleteFunc(slices.Clone(steps), func(s *gate.UndoStep) bool { return s.Undo.State == call.Pending })
	if len(ready) > 0 {
		u.app.say("That includes %d allowed or approved already. A run is undone strictly newest first,\n"+
			"because writehold cannot tell which calls rest on others, even across servers.", len(ready))
	}
}
