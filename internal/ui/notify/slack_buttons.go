package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
)

const (
	actionApprove = "approve"
	actionReject  = "reject"
	inputReason   = "reason"
)

// buttons holds the value of each button that a message has.
type buttons struct {
	approve, reject string
	risky           bool  // the approve button asks again
	withheld        error // why there is no approve button
}

// buttonsFor ties the approve button to the very fields that are shown beside it.
func (n *notifier) buttonsFor(k *approval.Case) (b buttons) {
	c, shown := k.Call, k.Shown()
	if k.Attestable(approval.Reject) == nil {
		b.reject = c.ID
	}
	b.risky, b.withheld = len(k.Description().Risks) > 0, k.Attestable(approval.Approve)
	if b.withheld == nil && !fitsSlack(fields(shown)) {
		b.withheld = errors.New("its `show` fields are too long for Slack")
	}
	purpose := "slack button"
	if tally, err := k.Tally(n.store.Reader); err != nil || tally.Send {
		purpose += " that sends" // the message then says that it is sent at once
	}
	if b.withheld == nil {
		b.approve = c.ID + " " + n.store.Key.Tag(purpose, []byte(c.ID), []byte(c.Server), []byte(c.Tool), shown.Value())
	}
	return b
}

// A press is something that a Slack user did.
type press struct {
	*notifier
	api *slack.Client
	slack.InteractionCallback
	ack func(answer any)
}

func (p press) handle(ctx context.Context) error {
	if p.Type == slack.InteractionTypeViewSubmission && p.View.CallbackID == actionReject {
		if err := p.reject(); err != nil {
			p.ack(slack.NewErrorsViewSubmissionResponse(map[string]string{inputReason: plain(err.Error())}))
			return nil
		}
	}
	p.ack(nil)
	if p.Type != slack.InteractionTypeBlockActions || len(p.ActionCallback.BlockActions) != 1 {
		return nil
	}
	var reply string
	var err error
	switch action := p.ActionCallback.BlockActions[0]; action.ActionID {
	case actionApprove:
		reply, err = p.approve(action.Value)
	case actionReject:
		err = p.askForReason(ctx, action.Value)
	}
	if err != nil {
		reply = "Nothing was decided: " + withoutURL(err).Error()
	}
	if reply == "" {
		return nil
	}
	_, err = p.api.PostEphemeralContext(ctx, p.Channel.ID, p.User.ID, slack.MsgOptionBlocks(section(plain(reply))), slack.MsgOptionText("writehold", false))
	return err
}

// open returns a call's case and a signer for the user, if they may give it the verdict.
func (p press) open(id string, verdict approval.Verdict) (k *approval.Case, signer signature.Signer, err error) {
	snapshot, err := p.Approvals.Authority.Refresh()
	if err != nil {
		return nil, signer, err
	}
	// A shared channel has users of other workspaces, so it is the user's own that counts.
	approver, mapped := snapshot.File.SlackApprover(p.User.TeamID, p.User.ID)
	if !mapped || p.Team.ID != p.User.TeamID {
		return nil, signer, fmt.Errorf("the policy in force maps no approver to Slack user %s of workspace %s", p.User.ID, p.User.TeamID)
	}
	c, err := p.store.Call(id)
	if err != nil {
		return nil, signer, err
	}
	if err := approval.Takes(c, verdict); err != nil {
		return nil, signer, fmt.Errorf("this call does not wait for a decision: it is %s", c.State) // without the reason, which is no `show` field
	}
	k, err = approval.Open(p.store.Reader, snapshot, c)
	if err != nil {
		return nil, signer, err
	}
	signer = signature.Signer{Approver: approver, Key: authority.SlackAttester{Key: p.store.Key, Workspace: p.User.TeamID, User: p.User.ID}}
	return k, signer, k.PermitsAttested(approver, verdict)
}

// approve returns what to tell the user, unless the rewritten message will say it.
func (p press) approve(button string) (reply string, err error) {
	id, _, _ := strings.Cut(button, " ")
	k, signer, err := p.open(id, approval.Approve)
	if err != nil {
		return "", err
	}
	before, err := k.Tally(p.store.Reader)
	if err != nil || slices.Contains(before.Approvers, signer.Approver) {
		// A press must not replace what they have signed with their own key.
		return "You have approved this call already, and count once.", err
	}
	switch b := p.buttonsFor(k); {
	case button == b.approve:
	case b.withheld == nil && before.Send:
		return "", approval.ErrSendUntold
	default:
		return "", cmp.Or(b.withheld, errOtherFields)
	}
	k.UntoldOfSend = !before.Send
	_, tally, err := p.Approvals.Decide(k, signer, approval.Answer{Verdict: approval.Approve})
	if err != nil || tally.Met() {
		return "", err
	}
	return "Your approval is recorded." + approval.Unmet(tally.Needs), nil
}

var errOtherFields = errors.New("that message does not show the fields that the policy now names; " +
	"approve it in the inbox or a terminal")

func (p press) askForReason(ctx context.Context, id string) error {
	k, _, err := p.open(id, approval.Reject)
	if err != nil {
		return err
	}
	const mostBytesPerCharacter = 4
	input := slack.NewPlainTextInputBlockElement(nil, inputReason).WithMultiline(true).WithMaxLength(approval.MaxReason / mostBytesPerCharacter)
	_, err = p.api.OpenViewContext(ctx, p.TriggerID, slack.ModalViewRequest{
		Type: slack.VTModal, CallbackID: actionReject, PrivateMetadata: id,
		Title: plainText("Reject this call"), Submit: plainText("Reject"), Close: plainText("Cancel"),
		Blocks: slack.Blocks{BlockSet: []slack.Block{
			section(fmt.Sprintf("%s.%s, call %s", name(k.Call.Server), name(k.Call.Tool), id)),
			slack.NewInputBlock(inputReason, plainText("Reason"), plainText("The agent is told this, and it goes on the record."), input),
		}},
	})
	return err
}

func (p press) reject() error {
	var reason string
	if p.View.State != nil {
		reason = strings.TrimSpace(p.View.State.Values[inputReason][inputReason].Value)
	}
	if reason == "" {
		return errors.New("give a reason, so that the agent can do better")
	}
	k, signer, err := p.open(p.View.PrivateMetadata, approval.Reject)
	if err == nil {
		_, _, err = p.Approvals.Decide(k, signer, approval.Answer{Verdict: approval.Reject, Reason: reason})
	}
	return err
}
