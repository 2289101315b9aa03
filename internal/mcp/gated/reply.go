package gated

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/secret/credential"
)

// toolReply answers a tool call.
func (x *exchange) toolReply(result gate.Result) protocol.Reply {
	c, reply := result.Call, x.serversReply(&result)
	notice := result.Notice(func(id string) string {
		return fmt.Sprintf(`Then call %s with {"id": "%s"} to get the outcome.`, WaitToolName, id)
	})
	switch {
	case notice != nil:
		// It has no structuredContent: with one, most hosts would not show the model the text.
		reply = textReply(notice.Text, true, callMeta(c, notice.Code, notice.Retry))
	case reply.Error != nil:
	case c.Seq == 0: // a plain read, which was never stored
		reply.Result = withCallMeta(reply.Result, nil)
	default:
		reply = outcomeReply(result, reply)
	}
	reply.Receipt = result.Receipt
	return reply
}

// outcomeReply adds to a tool's result which call it belongs to, and whether it is a replay.
func outcomeReply(result gate.Result, reply protocol.Reply) protocol.Reply {
	c := result.Call
	meta := callMeta(c, "", false)
	var note string
	if result.Replay {
		age := call.Now().Sub(c.ChangedAt).Round(time.Second)
		meta = append(meta, wire.Member{Name: "replay", Value: wire.Bool(true)},
			wire.Member{Name: "age_seconds", Value: wire.Int(int64(age.Seconds()))})
		note = fmt.Sprintf("writehold: this is a replay of the outcome of call %s, from %s ago. It was not sent again.", c.ID, age)
	}
	if reply.Result == nil {
		// With no structuredContent, hosts accept only an error result from a tool that has an output schema.
		return textReply(strings.TrimSpace(result.WithoutReply()+" "+note), true, meta)
	}
	if result.Replay {
		blocks, _ := wire.ParseArray(reply.Result.Get("content"))
		reply.Result = reply.Result.With("content", wire.Array(append(blocks, textBlock(note))...))
	}
	reply.Result = withCallMeta(reply.Result, meta)
	return reply
}

// methodReply answers a request that has no result in which to be refused.
func (x *exchange) methodReply(result gate.Result) protocol.Reply {
	reply := x.serversReply(&result)
	notice := result.Notice(func(string) string { return "Later, make the same request again to get the outcome." })
	if notice == nil && !result.Executed && reply.Result == nil && reply.Error == nil {
		// This can only be said as an error, which a host may answer by trying again. So the
		// outcome does not count as received, and a repeat hears the same and is not sent.
		notice = &gate.Notice{Text: result.WithoutReply()}
		result.Receipt(false)
		result.Receipt = nil
	}
	if notice != nil {
		code := wire.CodeInternal
		switch notice.Code {
		case call.CodeUnknownMethod:
			code = wire.CodeMethodNotFound
		case call.CodePolicyDenied, call.CodeInvalidArguments:
			code = wire.CodeInvalidParams
		}
		data := wire.Object{{Name: MetaKey, Value: callMeta(result.Call, notice.Code, notice.Retry).Value()}}
		reply = protocol.Reply{Error: wire.NewError(code, notice.Text, data.Value())}
	}
	reply.Receipt = result.Receipt
	return reply
}

// serversReply returns what the server answered, if anything. From that, and from the result's
// Detail, it removes what the policy names. What writehold holds went as the answer came in.
func (x *exchange) serversReply(result *gate.Result) (reply protocol.Reply) {
	if result.Executed {
		reply = x.reply
	} else if message, err := wire.Parse(result.Reply); err == nil {
		reply = protocol.Reply{Result: message.Result, Error: message.Error}
	}
	if result.Tool == nil || result.Tool.Redactor == nil {
		return reply
	}
	redact := result.Tool.Redactor
	result.Detail = redact(result.Detail)
	reply.Error = credential.EditStrings(reply.Error, redact)
	reply.Result = slices.Clone(reply.Result)
	for i, member := range reply.Result {
		reply.Result[i].Value = wire.Value(credential.EditStrings(member.Value, redact))
	}
	return reply
}

func textBlock(text string) wire.Value {
	return wire.Object{{Name: "type", Value: wire.String("text")}, {Name: "text", Value: wire.String(text)}}.Value()
}

func textReply(text string, isError bool, meta wire.Object) protocol.Reply {
	result := wire.Object{{Name: "content", Value: wire.Array(textBlock(text))}, {Name: "isError", Value: wire.Bool(isError)}}
	return protocol.Reply{Result: withCallMeta(result, meta)}
}
