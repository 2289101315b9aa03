package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// decideMany shows several calls, and signs one answer to all of them or to none. Verb begins its question.
func (s *callSource) decideMany(ctx context.Context, ids []string, verb string, answer approval.Answer) error {
	all, err := s.viewAll(ctx, ids, answer)
	if err != nil {
		return err
	}
	for _, shown := range all {
		view := shown.View
		err := approval.Takes(view.Call, answer.Verdict)
		if err == nil && view.Arguments == nil {
			err = approval.ErrErased
		}
		if err == nil && answer.Send {
			err = view.CheckSend()
		}
		if err != nil {
			return approval.NothingSigned(view.ID, err)
		}
		if answer.Verdict == approval.Approve && view.NeedsSecondStep() {
			s.risks = append(s.risks, view.Risks...)
		}
	}
	for _, shown := range all {
		if err := s.printToSign(shown.View, answer); err != nil {
			return err
		}
	}
	question := fmt.Sprintf("%s these %s?", verb, phrase.Count(len(all), "call"))
	if len(all) == 1 { // it was named more than once
		question = verb + " this call?"
	}
	if err := s.signAll(ctx, all, question, answer); err != nil {
		return err
	}
	if answer.Verdict == approval.Reject {
		s.app.say("Signed for %s. Nothing was sent.", phrase.Count(len(all), "call"))
		return nil
	}
	s.tellOutcomes(ctx, all)
	return nil
}

// viewAll returns the calls with these ids, each once, in the order asked.
func (s *callSource) viewAll(
	ctx context.Context, ids []string, answer approval.Answer,
) (all []*remote.Shown, err error) {
	if len(ids) > approval.MaxTogether {
		return nil, usageError(fmt.Sprintf("give at most %d ids at once", approval.MaxTogether))
	}
	open := s.view
	if answer.Verdict == approval.Approve {
		open = s.viewToApprove
	}
	for _, id := range ids {
		shown, err := open(ctx, id)
		if err != nil {
			return nil, approval.NothingSigned(escape.Line(id), err)
		}
		if !slices.ContainsFunc(all, func(other *remote.Shown) bool { return other.View.ID == shown.View.ID }) {
			all = append(all, shown)
		}
	}
	slices.SortStableFunc(all, func(a, b *remote.Shown) int { return call.ByOrderAsked(a.View.Call, b.View.Call) })
	return all, nil
}

func (s *callSource) signAll(ctx context.Context, all []*remote.Shown, question string, answer approval.Answer) error {
	if s.gateway != "" {
		if err := s.confirm(question); err != nil {
			return err
		}
		return s.client.DecideAll(ctx, all, answer)
	}
	var cases []*approval.Case
	likely := likelySigners(all[0].View, answer.Verdict)
	for _, shown := range all {
		cases = append(cases, shown.View.Case)
		theirs := likelySigners(shown.View, answer.Verdict)
		likely = slices.DeleteFunc(likely, func(name string) bool { return !slices.Contains(theirs, name) })
	}
	signer, err := s.sign(question, cases[0].Snapshot.File, likely)
	if err != nil {
		return err
	}
	return s.app.approvals().DecideAll(cases, signer, answer, nil)
}

// tellOutcomes follows calls that have been approved together, for --wait in all, and lists what became of them.
func (s *callSource) tellOutcomes(ctx context.Context, all []*remote.Shown) {
	a, until := s.app, time.Now().Add(s.patience)
	var views []*approval.View
	for _, shown := range all {
		s.patience = max(0, time.Until(until))
		v, err := s.follow(ctx, shown.View.ID)
		if err != nil { // the decisions stand, so this must not read as their failure
			a.warn(fmt.Sprintf("all were signed, but what became of call %s cannot be told: %v", shown.View.ID, err))
			continue
		}
		views = append(views, v)
		a.say("%s", escape.Line(fmt.Sprintf("%s  %s.%s  %s", v.ID, v.Server, v.Tool, v.Standing)))
		if v.Standing.Fate == approval.FateUnsent {
			a.status.Code = 1
		}
	}
	a.say("%s", approval.Outcomes(views))
}
