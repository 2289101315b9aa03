package approval

import (
	"errors"
	"fmt"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy/request"
	"github.com/writehold/writehold/internal/store"
)

// WhyNeedsAgent says why no gateway could send the call by itself, and is "" if one could.
func (k *Case) WhyNeedsAgent() string {
	c := k.Call
	switch {
	case c.Intent:
		return "the agent runs this call itself"
	case k.Tool.IsOfSite() && !request.IsWhole(k.Payload.Params):
		return request.WhyNotWhole(k.Payload.Params)
	case c.Undoes != "":
		return "" // its sender says what it lacks
	case k.Snapshot.File.Servers[c.Server].Credentials.UsesCallersToken(c.Class):
		return "its server takes a token that is exchanged for the agent's own, which is never stored"
	}
	return k.Payload.NeedsAgent
}

func (k *Case) needsAgent() bool { return k.WhyNeedsAgent() != "" }

// sentOnApproval reports whether the call is unattended even if no approver asks for that. No agent comes for an undo.
func (k *Case) sentOnApproval() bool {
	return k.Call.Undoes != "" || k.Decision.Send && !k.needsAgent()
}

func errNeedsAgent(why string) error {
	return fmt.Errorf("this call needs its agent, so writehold cannot send it: %s. "+
		"Approve it without sending, and the agent can come back for it", why)
}

// CheckSend returns why an approver cannot ask for the call to be sent without its agent, if they cannot.
func (v *View) CheckSend() error {
	if v.NeedsAgent {
		return errNeedsAgent(v.WhyNeedsAgent)
	}
	return nil
}

// addSending adds whether an approval sends the call, and if none can, why.
func (v *View) addSending(k *Case, tally Tally) {
	v.SendBy, v.WhyNeedsAgent = tally.SendBy, k.WhyNeedsAgent()
	v.NeedsAgent, v.Sends, v.PolicySends = v.WhyNeedsAgent != "", tally.Send, k.Decision.Send && v.Undoes == ""
}

// SendingText says what an approval does about sending, if that is not simply to leave it to the agent.
func (v *View) SendingText() string {
	const atOnce = "it is sent as soon as it has its approvals, even if the agent has gone."
	switch {
	case !v.State.Waiting(), v.State == call.Approved && v.SendNow, v.Verdict == call.Allow:
		return ""
	case v.NeedsAgent && v.PolicySends:
		return "The policy sends such calls on approval, but this one needs its agent: " + v.WhyNeedsAgent + "."
	case v.NeedsAgent:
		return ""
	case v.PolicySends:
		return "Approving sends it: by the policy, " + atOnce
	case v.SendBy != nil:
		return "As " + names(v.SendBy) + " asked, " + atOnce
	}
	return ""
}

// ErrSendUntold refuses an approval from somebody who was not shown that it would send the call at once.
var ErrSendUntold = errors.New("another approver has just asked for this call to be sent without the agent, " +
	"or the policy now does, so your approval was not taken; look at it again")

// checkNoSend is for a signer who was shown that nothing would send the call without its agent.
func (k *Case) checkNoSend(r store.Reader, answer Answer) error {
	if answer.Verdict != Approve || answer.Send {
		return nil
	}
	tally, err := k.Tally(r)
	if err == nil && tally.Send && (!tally.Met() || !k.Call.SendNow) {
		return ErrSendUntold
	}
	return err
}

// stopSending leaves an approved call to its agent, if only an earlier policy had it sent without.
func (s Service) stopSending(k *Case) error {
	if !k.Call.SendNow || k.sentOnApproval() {
		return nil
	}
	if tally, err := k.Tally(s.Store.Reader); err != nil || tally.Send || !tally.Met() {
		return err // the gate ends one that has lost its approvals
	}
	return s.Store.Update(func(tx *store.Tx) error { return tx.UnmarkSendNow(k.Call) })
}
