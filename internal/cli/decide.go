package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
)

func (a *app) approveCommand(command *cobra.Command) runFunc {
	calls, answer := a.callSource(command), approval.Answer{Verdict: approval.Approve}
	command.Flags().BoolVar(&answer.Send, "send", false,
		"have a running gateway send the call now, even if the agent has gone")
	command.Flags().DurationVar(&calls.patience, "wait", 30*time.Second,
		"the longest `time` to wait for the outcome of the calls; 0 does not wait")
	withGrant := command.Flags().Bool("grant", false,
		"also allow similar calls, within the bounds that you give or writehold proposes")
	bounds := addGrantFlags(command)
	return func(ctx context.Context, args []string) error {
		if *withGrant && calls.gateway != "" {
			return usageError("a grant cannot be made through --gateway; approve the call alone")
		}
		if *withGrant && len(args) > 1 {
			return usageError("a grant is made from one call, and answers the like calls that wait; give one id")
		}
		if *withGrant {
			return calls.decide(ctx, args[0], "Approve this call, and sign this grant?", answer, bounds)
		}
		if givenFlag(bounds.set) != "" {
			return usageError("bounds are for a grant; add --grant")
		}
		if len(args) > 1 {
			return calls.decideMany(ctx, args, "Approve", answer)
		}
		return calls.decide(ctx, args[0], "Approve this call?", answer, nil)
	}
}

func (a *app) rejectCommand(command *cobra.Command) runFunc {
	calls, answer := a.callSource(command), approval.Answer{Verdict: approval.Reject}
	command.Flags().StringVar(&answer.Reason, "reason", "",
		"your reason; the model reads this `text`, and it is recorded")
	return func(ctx context.Context, args []string) error {
		if strings.TrimSpace(answer.Reason) == "" {
			return usageError("say why with --reason, so that the model can change course")
		}
		if len(args) > 1 {
			return calls.decideMany(ctx, args, "Reject", answer)
		}
		return calls.decide(ctx, args[0], "Reject this call?", answer, nil)
	}
}

func (a *app) resolveCommand(command *cobra.Command) runFunc {
	calls, flags := a.callSource(command), command.Flags()
	happened := flags.Bool("happened", false, "the call took effect")
	notHappened := flags.Bool("not-happened", false, "the call did not take effect")
	reason := flags.String("reason", "", "how you know; this `text` is recorded")
	return func(ctx context.Context, args []string) error {
		if *happened == *notHappened {
			return usageError("give one of --happened and --not-happened")
		}
		question, answer := "Sign that it happened?", approval.Answer{Verdict: approval.Happened, Reason: *reason}
		if *notHappened {
			question, answer.Verdict = "Sign that it did not happen?", approval.NotHappened
		}
		return calls.decide(ctx, args[0], question, answer, nil)
	}
}

// decide shows a call and signs an answer to just what it showed. With bounds it signs a grant as well.
func (s *callSource) decide(
	ctx context.Context, id, question string, answer approval.Answer, bounds *grantFlags,
) error {
	open := s.view
	if answer.Verdict == approval.Approve {
		open = s.viewToApprove
	}
	shown, err := open(ctx, id)
	if err != nil {
		return err
	}
	a, view := s.app, shown.View
	if err := approval.Takes(view.Call, answer.Verdict); err != nil {
		return err
	}
	if answer.Verdict == approval.Approve && view.NeedsSecondStep() {
		s.risks = view.Risks
	}
	switch {
	case view.Case == nil && view.Arguments == nil:
		return approval.ErrErased
	case answer.Send && view.NeedsAgent:
		return view.CheckSend()
	case s.gateway != "":
		return s.decideAtGateway(ctx, shown, question, answer)
	}
	var draft *grant.View
	if bounds != nil {
		if draft, err = a.draftGrant(view.Case, bounds); err != nil {
			return err
		}
	}
	if err := s.printToSign(view, answer); err != nil {
		return err
	}
	if draft != nil {
		a.printGrant(draft)
	}
	signer, err := s.sign(question, view.Case.Snapshot.File, likelySigners(view, answer.Verdict))
	if err != nil {
		return err
	}
	c := view.Call
	answer.Seat = view.Case.SeatOf(view.Case.Snapshot.MemberOf(signer))
	if draft == nil {
		c, _, err = a.approvals().Decide(view.Case, signer, answer)
	} else {
		err = a.grantAndApprove(draft, signer, view.Case, answer.Send)
	}
	if err != nil {
		return err
	}
	s.tellOutcome(ctx, signer.Approver, answer, view.Call, c)
	if c.State == call.Approved && draft == nil {
		a.hintAtGrant(view.Case)
	}
	return nil
}

// printObstacles warns just above the question, since the facts may be a long change further up.
func (a *app) printObstacles(v *approval.View, answer approval.Answer) {
	a.say("")
	if answer.Verdict != approval.Approve {
		return
	}
	for _, warning := range v.Warnings(answer.Send) {
		a.say("Warning: %s", escape.Line(warning))
	}
}

// tellOutcome says what has just been signed, which took a call from before to c. It follows one that was approved.
func (s *callSource) tellOutcome(ctx context.Context, who string, answer approval.Answer, before, c *call.Call) {
	a := s.app
	a.say("%s", escape.Line(phrase.Sentence(answer.Deed(who, before, c.State).String())))
	if answer.Verdict != approval.Approve {
		a.say("%s", escape.Line(approval.StandingOf(c).Text))
		return
	}
	v, err := s.follow(ctx, c.ID)
	if err != nil { // the decision stands, so this must not read as its failure
		a.warn(fmt.Sprintf("what became of the call cannot be told: %v; see `writehold show %s`", err, c.ID))
		return
	}
	a.say("%s", escape.Line(v.Standing.String()))
	a.printDrift(v)
	switch fate := v.Standing.Fate; {
	case fate == approval.FateUnsent:
		a.status.Code = 1
	case fate == approval.FateUnderway:
		a.say("To see how it ends: writehold show %s", v.ID)
	case fate == approval.FateUnknown:
		a.say("Find out, and then say which: writehold resolve %s", v.ID)
	case fate == approval.FateReady:
		a.say("The approval lasts for %s.", until(v.CollectBy))
		if !v.Standing.Blocked && !v.NeedsAgent {
			a.say("To send it without the agent: writehold approve %s --send", v.ID)
		}
	}
}

// likelySigners leaves out those who have approved already, while others are still needed.
func likelySigners(view *approval.View, verdict approval.Verdict) []string {
	deciders := view.Case.Deciders()
	if verdict != approval.Approve || view.State != call.Pending {
		return deciders
	}
	return slices.DeleteFunc(deciders, func(name string) bool {
		return slices.ContainsFunc(view.Needs, func(need approval.Need) bool { return slices.Contains(need.Signed, name) })
	})
}
