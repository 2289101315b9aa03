package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/ui/tui"
)

// confirmed returns an action that needs nothing but a yes.
func confirmed(key, label, question string, do func(signature.Signer) (string, error)) tui.Action {
	return tui.Action{Key: key, Label: label, Prepare: func([]string) (tui.Step, error) { return tui.Step{Question: question, Do: do}, nil }}
}

func (a *app) callPage(id string, width int) (page tui.Page, err error) {
	v, err := a.openView(id)
	if err == nil {
		v, err = a.approvals().ViewAfterLook(context.Background(), v, approval.PageLookPatience)
	}
	if err != nil {
		return page, err
	}
	page.Text = a.printed(width, func(p *app) { err = p.printView(v, true) })
	if v.Case == nil {
		return page, err
	}
	name := fmt.Sprintf("%s.%s (%s)", v.Server, v.Tool, v.ID[:6])
	sendQuestion := "Approve " + name + ", and send it even if the agent has gone?"
	send := []tui.Action{a.approving(v, true, "s", "approve and send now", sendQuestion)}
	if v.NeedsAgent || v.PolicySends && v.State == call.Pending {
		send = nil
	}
	switch {
	case v.State == call.Pending:
		page.Actions = []tui.Action{a.approving(v, false, "a", "approve", "Approve "+name+"?")}
		if proposal, err := a.grants().Propose(v.Case); err == nil {
			page.Actions = append(page.Actions, a.grantAction(v, name, proposal))
		}
		page.Actions = append(page.Actions, a.reasoned(v, approval.Reject, "r", "reject", "Reject "+name+"?"))
		page.Actions = append(page.Actions, send...)
		for i, action := range page.Actions {
			if v.NeedsSecondStep() && action.Key != "r" {
				page.Actions[i] = withSecondStep(action, v.Risks)
			}
		}
	case v.State == call.Approved:
		page.Actions = append(send, a.reasoned(v, approval.Reject, "r", "take back", "Take back the approval of "+name+"?"))
	case v.NeedsResolving():
		page.Actions = []tui.Action{a.reasoned(v, approval.Happened, "h", "it happened", "Sign that "+name+" happened?")}
		if !v.Disproved {
			page.Actions = append(page.Actions, a.reasoned(v, approval.NotHappened, "x", "it did not happen", "Sign that "+name+" did not happen?"))
		}
	}
	return page, err
}

// withSecondStep adds a last field to an action that approves.
func withSecondStep(action tui.Action, risks []reading.Risk) tui.Action {
	prepare, last := action.Prepare, len(action.Fields)
	accept := tui.Field{Label: `It is risky. To go ahead, type "` + acceptingWord + `"`}
	action.Fields = append(slices.Clip(action.Fields), accept)
	action.Prepare = func(values []string) (tui.Step, error) {
		if !acceptsRisks(values[last]) {
			return tui.Step{}, errors.New(secondStep(risks))
		}
		return prepare(values[:last])
	}
	return action
}

// answering returns the signing of one answer to just the call that v shows.
func (a *app) answering(v *approval.View, answer approval.Answer) func(signature.Signer) (string, error) {
	return func(signer signature.Signer) (string, error) {
		answer.Seat = v.Case.SeatOf(v.Case.Snapshot.MemberOf(signer))
		c, _, err := a.approvals().Decide(v.Case, signer, answer)
		if err != nil {
			return "", err
		}
		said := fmt.Sprintf("Call %s: %s.", c.ID[:6], answer.Deed(signer.Approver, v.Call, c.State))
		if c.State.Waiting() {
			return said, nil // following tells the rest
		}
		return said + " " + approval.StandingOf(c).Text, nil
	}
}

// approving returns an action whose question begins with the warnings, and which follows the call to its end.
func (a *app) approving(v *approval.View, send bool, key, label, question string) tui.Action {
	step := tui.Step{
		Question: strings.Join(append(v.Warnings(send), question), " "),
		Do:       a.answering(v, approval.Answer{Verdict: approval.Approve, Send: send}),
		Follow:   a.following(v.ID),
	}
	return tui.Action{Key: key, Label: label, Prepare: func([]string) (tui.Step, error) { return step, nil }}
}

// inboxPatience is how long the terminal inbox follows a call, which holds nothing else up.
const inboxPatience = time.Hour

func (a *app) following(id string) func(context.Context) tui.Result {
	return func(ctx context.Context) tui.Result {
		v, err := a.approvals().Follow(ctx, id, inboxPatience)
		if err != nil {
			return tui.Result{Text: fmt.Sprintf("What became of call %s cannot be told: %v", id[:6], err), Bad: true}
		}
		return tui.Result{Text: fmt.Sprintf("Call %s: %s. %s", id[:6], v.Deeds, v.Standing), Bad: !v.Standing.Fine()}
	}
}

func (a *app) reasoned(v *approval.View, verdict approval.Verdict, key, label, question string) tui.Action {
	field := tui.Field{Label: "How you know (optional)"}
	if verdict == approval.Reject {
		field.Label = "Reason, for the model"
	}
	return tui.Action{Key: key, Label: label, Fields: []tui.Field{field}, Prepare: func(values []string) (tui.Step, error) {
		reason := strings.TrimSpace(values[0])
		if reason == "" && verdict == approval.Reject {
			return tui.Step{}, errors.New("say why, so that the model can change course")
		}
		return tui.Step{Question: question, Do: a.answering(v, approval.Answer{Verdict: verdict, Reason: reason})}, nil
	}}
}

func (a *app) grantAction(v *approval.View, name string, proposal grant.Request) tui.Action {
	var maxima []string
	for _, field := range slices.Sorted(maps.Keys(proposal.Max)) {
		maxima = append(maxima, field+"="+proposal.Max[field])
	}
	fields := []tui.Field{
		{Label: "Within the folder", Value: proposal.Within},
		{Label: "At most (ARG=N, …)", Value: join(maxima)},
		{Label: "The same (ARG, …)", Value: join(proposal.Same)},
		{Label: "Uses", Value: strconv.Itoa(proposal.Uses)},
		{Label: "For", Value: config.Duration(proposal.For).String()},
	}
	if proposal.Sites != nil {
		fields = append(fields, tui.Field{Label: "On the same site (FIELD, …)", Value: join(proposal.Sites)})
	}
	return tui.Action{Key: "g", Label: "approve with a grant", Fields: fields, Prepare: func(values []string) (tui.Step, error) {
		request, err := typedRequest(values)
		if err != nil {
			return tui.Step{}, err
		}
		// The terms that are shown before the signature say so.
		request.DespiteUntrusted = slices.Contains(v.Case.Decision.By, call.ByUntrusted)
		draft, err := a.grants().Draft(v.Case, request)
		if err != nil {
			return tui.Step{}, err
		}
		text := a.printed(0, func(p *app) { p.printGrant(draft) })
		question := strings.Join(append(v.Warnings(false), "Approve "+name+", and sign this grant?"), " ")
		var granted string
		follow := func(ctx context.Context) tui.Result {
			result := a.following(v.ID)(ctx)
			result.Text += " " + granted
			return result
		}
		do := func(signer signature.Signer) (string, error) {
			signed, err := a.grants().SignAndApprove(draft, signer, v.Case, false)
			if err != nil {
				return "", err
			}
			granted = signed.AfterSigning()
			return fmt.Sprintf("Call %s: approved by %s. %s", v.ID[:6], signer.Approver, granted), nil
		}
		return tui.Step{Question: question, Text: text, Do: do, Follow: follow}, nil
	}}
}

// typedRequest reads the fields of grantAction.
func typedRequest(values []string) (r grant.Request, err error) {
	r.Within, r.Same = strings.TrimSpace(values[0]), typedItems(values[2])
	if len(values) > 5 {
		r.Sites = typedItems(values[5])
	}
	r.Max, err = parseMaxima(typedItems(values[1]))
	if err != nil {
		return r, err
	}
	r.Uses, err = strconv.Atoi(strings.TrimSpace(values[3]))
	if err != nil {
		return r, errors.New("the uses must be a whole number")
	}
	var lasts config.Duration
	err = lasts.UnmarshalText([]byte(strings.TrimSpace(values[4])))
	r.For = time.Duration(lasts)
	return r, err
}

func (a *app) grantPage(g *grant.View) tui.Page {
	return tui.Page{Text: a.printed(0, func(p *app) { p.printGrant(g) }), Actions: []tui.Action{
		confirmed("a", "sign", "Sign grant "+g.ID[:6]+"?", func(signer signature.Signer) (string, error) {
			after, err := a.grants().Sign(g, signer)
			if err != nil {
				return "", err
			}
			return after.AfterSigning(), nil
		}),
		confirmed("r", "revoke", "Revoke grant "+g.ID[:6]+"?", func(signer signature.Signer) (string, error) {
			if err := a.grants().Revoke(g.ID, signer.Approver); err != nil {
				return "", err
			}
			return "Revoked. " + a.grants().AfterRevoking(g), nil
		}),
	}}
}
