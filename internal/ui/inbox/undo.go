package inbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/store"
)

// An undoPage says what undoing a call or a run would do, before anything is asked for.
type undoPage struct {
	Call, Run string // one of them is set
	Stamp     string // names exactly what was shown

	Due        []undoRow
	Left, Done []*gate.UndoStep
	Hidden     int // how many of the run's writes are not this person's to see

	plan *gate.UndoPlan
}

type undoRow struct {
	*gate.UndoStep
	Sheet *sheet
}

var errNoSuchRun = refusal{http.StatusNotFound, "that is not the id of exactly one run with a write that you may see"}

// planUndo is the plan of `writehold undo`, as far as the person may see it and ask for it.
func (s *server) planUndo(v *visit, id, run string) (*undoPage, error) {
	target := gate.UndoTarget{Run: run, May: v.MayUndo}
	if run == "" {
		d, err := s.open(v, id)
		if err != nil {
			return nil, err
		}
		target.Call = d.ID
	}
	plan, err := s.gate.PlanUndo(v.Context(), target)
	if errors.Is(err, store.ErrUnknownRun) || errors.Is(err, store.ErrAmbiguousRun) {
		return nil, errNoSuchRun
	}
	if err != nil {
		return nil, err
	}
	p := &undoPage{Call: target.Call, Run: plan.Run, plan: plan}
	var shown []byte
	for _, step := range plan.Steps {
		switch {
		case !v.Sees(step.Original):
			p.Hidden++
		case step.Undone():
			p.Done = append(p.Done, step)
		case step.Due():
			p.Due = append(p.Due, undoRow{UndoStep: step})
			shown = fmt.Append(shown, step.Original.ID, step.Verdict)
		default:
			p.Left = append(p.Left, step)
		}
	}
	if p.Hidden == len(plan.Steps) {
		return nil, errNoSuchRun
	}
	p.Stamp = s.Store.Key.Tag("undo shown", shown)
	return p, nil
}

func (s *server) undoPage(v *visit) (string, any, error) {
	p, err := s.planUndo(v, v.PathValue("id"), v.PathValue("run"))
	if err != nil {
		return "", nil, err
	}
	for i, row := range p.Due {
		if _, err := v.View(row.Original.ID); err != nil { // which records that the person has seen its payloads
			return "", nil, err
		}
		p.Due[i].Sheet = p.layOut(row.UndoStep, v.URL.Query())
	}
	return "undo", p, nil
}

// layOut gives a run's page the start of each change. The rest is on the page for that one call.
func (p *undoPage) layOut(step *gate.UndoStep, query url.Values) *sheet {
	s := &sheet{Page: 1, Link: "/undo/call/" + step.Original.ID + "?"}
	if p.Run == "" {
		s.Page = number(query, "page", 1)
	}
	if step.Change != nil && step.Change.Kind != change.KindArguments {
		s.addChange(step.Change, nil)
	} else {
		s.addArguments(step.Arguments)
	}
	return s
}

// Asking counts the undos that will wait for people.
func (p *undoPage) Asking() (n int) {
	for _, row := range p.Due {
		if row.Verdict != call.Allow {
			n++
		}
	}
	return n
}

// undo puts to the gate what the page showed, sends what the rules allow, and leads to what waits for people.
func (s *server) undo(v *visit) (string, error) {
	p, err := s.planUndo(v, v.PostForm.Get("call"), v.PostForm.Get("run"))
	if err != nil {
		return "", err
	}
	if len(p.Due) == 0 || p.Stamp != v.PostForm.Get("stamp") {
		return "", errors.New("this has changed since the page showed it, so nothing was asked for; look at it again")
	}
	ctx := context.WithoutCancel(v.Context()) // a closed tab does not stop it half-way
	p.plan.By = v.Name
	err = s.gate.HoldUndo(ctx, p.plan)
	if err == nil {
		err = p.confirm(v)
	}
	if err != nil {
		return "", errors.Join(err, s.gate.DropUndo(p.plan))
	}
	if err := s.gate.SendUndo(ctx, p.plan); err != nil {
		return "", fmt.Errorf("the undo stopped part of the way (%w); press the button again to carry on", err)
	}
	return p.tell()
}

// confirm asks for a passkey before an undo goes that nobody will sign. The token of such a session
// lasts for hours in a browser's storage, so it is not enough to make anything be written.
func (p *undoPage) confirm(v *visit) error {
	unsigned := func(row undoRow) bool { return row.Undo != nil && row.Undo.Verdict == call.Allow }
	if v.passkey == nil || !slices.ContainsFunc(p.Due, unsigned) {
		return nil
	}
	statement := "undo in the writehold inbox " + rand.Text() // not JSON, so it can never pass for a decision
	signed, err := v.signer.Sign(statement)
	if err != nil {
		return err
	}
	return v.Snapshot.Verify(signed, statement)
}

// sendUndos sends, in the background, the undos that a decision has let go. No agent will come for them.
func (s *server) sendUndos(v *visit, decided []*approval.Case) {
	runs := map[string]bool{}
	for _, k := range decided {
		if k.Call.Undoes != "" {
			runs[k.Call.RunID] = true
		}
	}
	for run := range runs {
		go func() {
			if err := s.gate.SendDueUndos(context.WithoutCancel(v.Context()), run); err != nil {
				s.gate.Warn("the undos of run " + run + " are still waiting, because " + err.Error())
			}
		}()
	}
}

// tell says what has become of the steps that were due.
func (p *undoPage) tell() (string, error) {
	var undos, waiting []string
	var undone int
	var trouble error
	for _, row := range p.Due {
		switch {
		case row.Undone():
			undone++
		case row.Undo != nil && row.Undo.State.Waiting() && row.Delay == "":
			waiting = append(waiting, row.Undo.ID)
		case trouble == nil:
			trouble = fmt.Errorf("call %s was not undone, because %s", row.Original.ID, cmp.Or(row.WhyNot, row.Delay))
		}
		if row.Undo != nil {
			undos = append(undos, row.Undo.ID)
		}
	}
	done := fmt.Sprintf("Undid %d of %s.", undone, count(len(p.Due), "call"))
	if waiting != nil {
		undos = waiting
		done = "Asked for " + count(len(waiting), "undo") + ", not yet sent."
	}
	if waiting != nil && undone > 0 {
		done += " Undid " + count(undone, "call") + "."
	}
	switch {
	case trouble != nil:
		return done, trouble
	case len(undos) == 1:
		return done, leadTo("/calls/" + undos[0])
	}
	first := slices.Clip(undos[:min(len(undos), approval.MaxTogether)])
	return done, leadTo("/together?" + url.Values{"id": first}.Encode())
}
