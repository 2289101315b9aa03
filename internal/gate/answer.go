package gate

import (
	"fmt"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/writer"
)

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
	call.CodeInvalidArguments:      {false, "Correct the arguments and call again."},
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
	call.CodeUnknownCall:           {false, "Check the id, or make the original call again."},
	call.CodeUnknownTool:           {false, "List the tools again, and use one of those."},
}

// whetherSent says what the model most needs to know.
func whetherSent(c *call.Call) string {
	switch {
	case c.Code == call.CodeRestored:
		return "It may have been sent after that backup was made."
	case c.State == call.Succeeded && c.Class != call.Read:
		return "The call did run, and its result is withheld. Do not repeat it."
	case c.State == call.Succeeded:
		return "The result is withheld."
	case c.State == call.Uncertain || c.State == call.Sending:
		return "It was sent once, and may or may not have taken effect."
	case c.State == call.Approved:
		return "Nothing was sent, and the approval still stands."
	case c.State == call.Failed && c.Code == call.CodeUpstreamUnavailable && c.Governed():
		return "The server turned the call away."
	case c.State.Sent():
		return "The call was sent."
	}
	return "Nothing was sent."
}

func refusalText(c *call.Call, refusal *call.Refusal) string {
	what := strings.TrimRight(refusal.Error(), ".\n ")
	return strings.TrimSpace(fmt.Sprintf("writehold (%s, call %s): %s. %s %s", refusal.Code, c.ID, what, whetherSent(c), advice[refusal.Code].text))
}

// refusalReply answers a tool call. It has no structuredContent: with one, most
// hosts would not show the model the text.
func refusalReply(c *call.Call, refusal *call.Refusal) protocol.Reply {
	return textReply(refusalText(c, refusal), true, callMeta(c, refusal.Code, advice[refusal.Code].retry))
}

// refusalError answers a request that has no result in which to be refused.
func refusalError(c *call.Call, refusal *call.Refusal) protocol.Reply {
	code := wire.CodeInternal
	switch refusal.Code {
	case call.CodeUnknownMethod:
		code = wire.CodeMethodNotFound
	case call.CodePolicyDenied, call.CodeInvalidArguments:
		code = wire.CodeInvalidParams
	}
	data := wire.Object{{Name: MetaKey, Value: callMeta(c, refusal.Code, advice[refusal.Code].retry).Value()}}
	return protocol.Reply{Error: wire.NewError(code, refusalText(c, refusal), data.Value())}
}

func pendingReply(c *call.Call) protocol.Reply {
	return textReply(fmt.Sprintf(`writehold (%s, call %s): this call is waiting for a person's decision, until %s. Nothing has been sent. `+
		`Tell the user that it is waiting, then call %s with {"id": "%s"} to get the outcome. Do not make the change another way.`,
		call.CodeApprovalPending, c.ID, c.ExpiresAt.Format(time.RFC3339), WaitToolName, c.ID), true, callMeta(c, call.CodeApprovalPending, true))
}

func textBlock(text string) wire.Value {
	return wire.Object{{Name: "type", Value: wire.String("text")}, {Name: "text", Value: wire.String(text)}}.Value()
}

func textReply(text string, isError bool, meta wire.Object) protocol.Reply {
	result := wire.Object{{Name: "content", Value: wire.Array(textBlock(text))}, {Name: "isError", Value: wire.Bool(isError)}}
	return protocol.Reply{Result: withCallMeta(result, meta)}
}

// deliverStored answers with the outcome of a call that this request did not send.
func (g *Gate) deliverStored(tool *policy.Tool, c *call.Call, arrived time.Time) protocol.Reply {
	outcome := writer.Outcome{Call: c}
	stored, err := g.store.Reply(c)
	if err != nil {
		return refusalReply(c, storeFailure(err))
	}
	if message, err := wire.Parse(stored); err == nil {
		outcome.Reply = protocol.Reply{Result: message.Result, Error: message.Error}
	}
	return g.deliver(tool, outcome, c.ChangedAt.Before(arrived))
}

// deliver answers with a call's outcome, and learns from the front whether it arrived.
func (g *Gate) deliver(tool *policy.Tool, outcome writer.Outcome, replay bool) protocol.Reply {
	redact(tool, &outcome.Reply, &outcome.Detail)
	c := outcome.Call
	reply := outcomeReply(outcome, replay && c.State.Sent())
	if c.State.Sent() && c.State != call.Uncertain {
		// A twin made after this moment was made knowing the outcome.
		handedOver := call.Now()
		reply.Receipt = func(received bool) {
			if !received {
				handedOver = time.Time{}
			}
			g.store.Later(func(tx *store.Tx) error { return tx.MarkReceived(c, handedOver) })
		}
	}
	return reply
}

func outcomeReply(outcome writer.Outcome, replay bool) protocol.Reply {
	c, reply := outcome.Call, outcome.Reply
	who := strings.Join(c.Approvers, ", ")
	switch {
	case c.State == call.Rejected:
		return refusalReply(c, &call.Refusal{Code: c.Code, Reason: "a person (" + who + ") rejected this call. Their reason", Detail: c.Reason})
	case c.State == call.Withdrawn:
		return refusalReply(c, &call.Refusal{Code: c.Code, Reason: "a person (" + who + ") withdrew this call. Their reason", Detail: c.Reason})
	case c.State == call.NotHappened:
		return textReply(fmt.Sprintf("writehold (call %s): a person (%s) found that this call did not take effect. If it is still needed, make it again.", c.ID, who),
			true, callMeta(c, "", true))
	case c.Code != "":
		return refusalReply(c, &call.Refusal{Code: c.Code, Reason: c.Reason, Detail: outcome.Detail})
	case reply.Error != nil:
		return reply
	}

	meta := callMeta(c, "", false)
	var note string
	if replay {
		age := call.Now().Sub(c.ChangedAt).Round(time.Second)
		meta = append(meta, wire.Member{Name: "replay", Value: wire.Bool(true)}, wire.Member{Name: "age_seconds", Value: wire.Int(int64(age.Seconds()))})
		note = fmt.Sprintf("writehold: this is a replay of the outcome of call %s, from %s ago. It was not sent again.", c.ID, age)
	}
	if reply.Result == nil {
		// With no structuredContent, hosts accept only an error result from a tool that has an output schema.
		what := "ended as " + string(c.State) + ", and its result is no longer kept"
		switch {
		case c.SettledBy == call.ByProbe:
			what = "did take effect, as a later read showed, although the server's answer was lost"
		case c.SettledBy == call.ByLateAnswer:
			what = "did take effect, as the server answered late, but its result cannot be given"
		case c.State == call.Happened:
			what = "did take effect, as a person (" + who + ") found, although the server's answer was lost"
		}
		return textReply(strings.TrimSpace(fmt.Sprintf("writehold: call %s %s. Do not repeat it. %s", c.ID, what, note)), true, meta)
	}
	if replay {
		blocks, _ := wire.ParseArray(reply.Result.Get("content"))
		reply.Result = reply.Result.With("content", wire.Array(append(blocks, textBlock(note))...))
	}
	reply.Result = withCallMeta(reply.Result, meta)
	return reply
}
