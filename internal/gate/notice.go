package gate

import (
	"fmt"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
)

// A Notice is what writehold tells a model in place of a server's reply.
type Notice struct {
	Code  call.Code // may be empty
	Text  string
	Retry bool // the same call can fare better
}

// Notice returns what to tell the model, or nil if the server's reply says it all.
// Again tells it how to come back for a call that is waiting.
func (r Result) Notice(again func(id string) string) *Notice {
	c := r.Call
	switch {
	case r.Refusal != nil:
		return refused(c, r.Refusal)
	case c.Behind != "" && (c.State == call.Forwarded || c.Code == call.CodeApprovalPending):
		return heldBehind(c, r.Detail, again(c.ID))
	case c.Behind != "" && c.Code != "" && r.Detail != "" && c.State != call.Uncertain:
		return &Notice{c.Code, saidBehind(c, r.Detail), advice[c.Code].retry}
	case c.State.Waiting():
		return &Notice{call.CodeApprovalPending, fmt.Sprintf("writehold (%s, call %s): this call is waiting for a person's decision, until %s. "+
			"Nothing has been sent. Tell the user that it is waiting. %s Do not make the change another way.",
			call.CodeApprovalPending, c.ID, c.ExpiresAt.Format(time.RFC3339), again(c.ID)), true}
	case c.State == call.Sending && !r.Executed:
		return &Notice{call.CodeDuplicate, fmt.Sprintf("writehold (%s, call %s): this call has been started already, "+
			"and may be running. Do not repeat it.", call.CodeDuplicate, c.ID), false}
	case c.State == call.Rejected, c.State == call.Withdrawn:
		did := map[call.State]string{call.Rejected: "rejected", call.Withdrawn: "withdrew"}[c.State]
		return refused(c, &call.Refusal{Code: c.Code, Reason: person(c) + " " + did + " this call. Their reason", Detail: c.Reason})
	case c.TrueState() == call.NotHappened:
		return &Notice{"", fmt.Sprintf("writehold (call %s): %s found that this call did not take effect. If it is still needed, make it again.", c.ID, person(c)), true}
	case c.Code != "":
		return refused(c, &call.Refusal{Code: c.Code, Reason: c.Reason, Detail: r.Detail})
	}
	return nil
}

// WithoutReply says what became of a call that was made, when there is no reply to pass on.
func (r Result) WithoutReply() string {
	c := r.Call
	what := "ended as " + string(c.State) + ", and its result is no longer kept"
	switch {
	case c.Disproved:
		what = "did take effect, although a person had found that it did not"
	case c.SettledBy == call.FromProbe:
		what = "did take effect, as a later read showed, although the server's answer was lost"
	case c.SettledBy == call.FromLateAnswer:
		what = "did take effect, as the server answered late, but its result cannot be given"
	case c.State == call.Happened:
		what = "did take effect, as " + person(c) + " found, although the server's answer was lost"
	case c.Intent:
		what = "has been made already, and ended as " + string(c.State)
	}
	return fmt.Sprintf("writehold: call %s %s. Do not repeat it.", c.ID, what)
}

func person(c *call.Call) string {
	return "a person (" + strings.Join(c.DecidedFor.Names(c.Approvers), ", ") + ")"
}

func refused(c *call.Call, refusal *call.Refusal) *Notice {
	what, next := strings.TrimRight(refusal.Error(), ".\n "), advice[refusal.Code]
	text := fmt.Sprintf("writehold (%s, call %s): %s. %s %s", refusal.Code, c.ID, what, whetherSent(c), next.text)
	return &Notice{refusal.Code, strings.TrimSpace(text), next.retry}
}

// advice tells the model what to do next, and whether the same call can fare
// better. It never says how a call is approved or a policy changed.
var advice = map[call.Code]struct {
	retry bool
	text  string
}{
	call.CodeRejected:              {false, "Do not retry it or reach the same end another way. Tell the user, and change course as the reason says."},
	call.CodeWithdrawn:             {false, "Do not retry it. Tell the user."},
	call.CodeExpired:               {true, "If it is still needed, tell the user and make the call again."},
	call.CodePolicyDenied:          {false, "Do not retry it or reach the same end another way. Tell the user."},
	call.CodePolicyChanged:         {true, "If it is still needed, make the call again, and it will be judged afresh."},
	call.CodeInvalidArguments:      {false, "Correct the arguments and call again. If the fault is in nothing that you wrote, tell the user."},
	call.CodeInvalidResult:         {false, "Tell the user that the server's answer was malformed."},
	call.CodeDefinitionChanged:     {false, "The tool cannot be used until a person has reviewed it. Tell the user."},
	call.CodeServerUntrusted:       {false, "The server cannot be used until a person has reviewed it. Tell the user."},
	call.CodeStalePreview:          {true, "Read the present state, and make the call again only if it is still right."},
	call.CodeLimitExceeded:         {true, "Tell the user, and wait before making more such calls."},
	call.CodeDuplicate:             {false, "Do not retry it. Tell the user."},
	call.CodeAutonomyExceeded:      {false, "Do not retry it or reach the same end another way. Tell the user."},
	call.CodeFrozen:                {true, "Do not reach the same end another way. Tell the user, and make no further changes until they say so."},
	call.CodeRestored:              {false, "Do not retry it. Tell the user: a person has to find out whether it ran."},
	call.CodeGuardrail:             {false, "Do not reword or encode it to get it through. Tell the user."},
	call.CodeOutcomeUncertain:      {false, "Do not retry it or make the same change another way. Tell the user: a person has to find out what happened."},
	call.CodeUpstreamUnavailable:   {true, "Try again in a moment, and tell the user if it goes on."},
	call.CodeCredentialUnavailable: {true, "Do not look for a credential or reach the same end another way. Tell the user."},
	call.CodeStoreUnavailable:      {true, "Try again in a moment, and tell the user if it goes on."},
	call.CodeOverloaded:            {true, "Try again in a moment, with fewer calls at once."},
	call.CodeUnknownCall:           {false, "Check the id, or make the original call again."},
	call.CodeUnknownTool:           {false, "List the tools again, and use one of those."},
}

// whetherSent says what the model most needs to know.
func whetherSent(c *call.Call) string {
	switch {
	case c.Code == call.CodeRestored:
		return "It may have been sent in the time that the store has forgotten."
	case c.Code == call.CodeUnknownCall:
		return "This request sent nothing."
	case c.State == call.Succeeded && c.Class != call.Read:
		return "The call did run, and its result is withheld. Do not repeat it."
	case c.State == call.Succeeded:
		return "The result is withheld."
	case c.State == call.Uncertain || c.State == call.Sending:
		return "It was sent once, and may or may not have taken effect."
	case c.State == call.Forwarded:
		return "The gateway behind this one has it as call " + c.Behind + ", and its outcome is not known here yet."
	case c.State == call.Approved:
		return "Nothing was sent, and the approval still stands."
	case c.State == call.Failed && c.Code == call.CodeUpstreamUnavailable && c.Governed():
		return "The server turned the call away."
	case c.State.Sent():
		return "The call was sent."
	}
	return "Nothing was sent."
}
