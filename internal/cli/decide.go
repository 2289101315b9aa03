package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/call"
)

func (a *app) approveCommand(command *cobra.Command) runFunc {
	calls, answer := a.callSource(command), approval.Answer{Verdict: approval.Approve}
	command.Flags().BoolVar(&answer.Send, "send", false, "have a running gateway send it now, even if the agent has gone")
	withGrant := command.Flags().Bool("grant", false, "also allow calls like it, within the bounds given or proposed")
	bounds := addGrantFlags(command)
	return func(ctx context.Context, args []string) error {
		if *withGrant && calls.gateway != "" {
			return usageError("a grant cannot be made through --gateway; approve the call alone")
		}
		if *withGrant {
			return calls.decide(ctx, args[0], "Approve this call, and sign this grant?", answer, bounds)
		}
		if givenFlag(bounds.set) != "" {
			return usageError("bounds are for a grant; add --grant")
		}
		return calls.decide(ctx, args[0], "Approve this call?", answer, nil)
	}
}

func (a *app) rejectCommand(command *cobra.Command) runFunc {
	calls, answer := a.callSource(command), approval.Answer{Verdict: approval.Reject}
	command.Flags().StringVar(&answer.Reason, "reason", "", "why: the model reads this `text`, and it goes on the record")
	return func(ctx context.Context, args []string) error {
		if strings.TrimSpace(answer.Reason) == "" {
			return usageError("say why with --reason, so that the model can change course")
		}
		return calls.decide(ctx, args[0], "Reject this call?", answer, nil)
	}
}

func (a *app) resolveCommand(command *cobra.Command) runFunc {
	calls, flags := a.callSource(command), command.Flags()
	happened := flags.Bool("happened", false, "the call took effect")
	notHappened := flags.Bool("not-happened", false, "the call did not take effect")
	reason := flags.String("reason", "", "how you know: this `text` goes on the record")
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
	shown, err := s.view(ctx, id)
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
	case s.gateway != "":
		return s.decideAtGateway(ctx, shown, question, answer)
	case answer.Send && view.Intent:
		return approval.ErrSendIntent
	}
	var draft *grant.View
	if bounds != nil {
		if draft, err = a.draftGrant(view.Case, bounds); err != nil {
			return err
		}
	}
	if err := a.printView(view, shownLines); err != nil {
		return err
	}
	a.say("")
	if draft != nil {
		a.printGrant(draft)
	}
	signer, err := s.sign(question, view.Case.Snapshot.File, likelySigners(view, answer.Verdict))
	if err != nil {
		return err
	}
	if draft != nil {
		if draft, err = a.signGrantWithApproval(view.ID, draft, signer); err != nil {
			return err
		}
		a.saySigned(draft)
	}
	c, tally, err := a.approvals().Decide(view.Case, signer, answer)
	if err != nil {
		return err
	}
	a.sayDecided(signer.Approver, approval.Summarize(c), tally)
	if c.State == call.Approved && draft == nil {
		a.hintAtGrant(view.Case)
	}
	return nil
}

func (a *app) sayDecided(approver string, c approval.Summary, tally approval.Tally) {
	switch {
	case c.State == call.Pending:
		a.say("Signed by %s. The call still waits.%s", approver, unmet("\nIt needs %s.", tally.Needs))
	case c.State != call.Approved:
		a.say("Signed by %s. The call is now %s.", approver, c.State)
	case c.Intent:
		a.say("Approved. Its agent may claim it once, within %s, and makes the call itself.", until(c.CollectBy))
	case tally.Send:
		a.say("Approved. Any running gateway that has this server sends it now.")
	case c.AgentWaiting:
		a.say("Approved. The agent is waiting, so it is sent now.")
	default:
		a.say("Approved. It is sent when the agent comes back for it, within %s.\nTo send it without the agent: writehold approve %s --send", until(c.CollectBy), c.ID)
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

// unmet puts each need that is not met into format.
func unmet(format string, needs []approval.Need) (text string) {
	for _, need := range needs {
		if !need.Met() {
			text += fmt.Sprintf(format, needText(need))
		}
	}
	return text
}
