package gated

import (
	"errors"
	"fmt"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream"
)

// codeTimeout is what proxies built on the TypeScript SDK answer when the real server is silent.
const codeTimeout = -32001

// outcomeOf says what a server's reply, or the lack of one, means for a call. Pinned is nil for a method.
func outcomeOf(reply protocol.Reply, err error, pinned *catalog.Tool) call.Outcome {
	o := call.Outcome{State: call.Succeeded, Answered: true}
	switch {
	case err != nil:
		return outcomeOfFailure(err)
	case reply.Error != nil:
		return outcomeOfError(reply.Error)
	case reply.Result.True("isError"):
		o.State = call.Failed
	case pinned != nil:
		if err := pinned.CheckResult(reply.Result); err != nil {
			o.Refusal = *call.Refuse(call.CodeInvalidResult, "the result does not match the tool's output schema").Because(err)
		}
	}
	return o
}

func outcomeOfError(rpcError wire.Value) call.Outcome {
	code := wire.ErrorCode(rpcError)
	reason := fmt.Sprintf("the server answered with JSON-RPC error %d", code)
	answer, _ := wire.ParseObject(rpcError)
	if code == changetoken.CodeRefused && changetoken.Refusal(answer.Object("data").Text("reason")) == changetoken.ErrSpent {
		// A proxy has repeated the request, or a thief was quicker. Either may have made this very write.
		reason = "the server says that another request came first with this call's token"
	} else if code != wire.CodeInternal && code != codeTimeout && code != 0 {
		return call.Outcome{State: call.Failed, Answered: true, Refusal: call.Refusal{Reason: reason}}
	}
	why := call.Refusal{Code: call.CodeOutcomeUncertain, Reason: reason, Detail: answer.Text("message")}
	return call.Outcome{State: call.Uncertain, Answered: true, Refusal: why}
}

func outcomeOfFailure(err error) call.Outcome {
	o := call.Outcome{State: call.Uncertain, Refusal: *call.Refuse(call.CodeOutcomeUncertain, "the server gave no usable answer").Because(err)}
	if refusal, ok := err.(*call.Refusal); ok {
		return call.Outcome{State: call.NotSent, Refusal: *refusal}
	}
	if full, ok := errors.AsType[budget.Overload](err); ok && errors.Is(full, budget.ErrMemory) {
		reason := "the server's answer was dropped, since " + full.Error() // only a read's ever is
		return call.Outcome{State: call.Failed, Refusal: *call.Refuse(call.CodeOverloaded, reason)}
	}
	failure, ok := errors.AsType[*upstream.Error](err)
	if !ok {
		return o
	}
	o.Reason = failure.Summary()
	switch failure.Delivery {
	case upstream.NotSent:
		o.State, o.Code = call.NotSent, call.CodeUpstreamUnavailable
		if refusal, ok := errors.AsType[*call.Refusal](err); ok {
			o.Refusal = *refusal
		}
	case upstream.Refused:
		o.State, o.Code = call.Failed, call.CodeUpstreamUnavailable
	}
	return o
}

// ReadAnswer returns what a tool's reply holds for a preview or a probe: its structured
// content, else its one text (as JSON if it is an object or a list), else all its content.
func ReadAnswer(reply protocol.Reply) preview.Answer {
	content := reply.Result.Get("content")
	blocks, _ := wire.ParseArray(content)
	var first wire.Object
	if len(blocks) > 0 {
		first, _ = wire.ParseObject(blocks[0])
	}
	switch structured := reply.Result.Get("structuredContent"); {
	case reply.Error != nil:
		failure, _ := wire.ParseObject(reply.Error)
		return preview.Answer{Error: failure.Text("message")}
	case reply.Result.True("isError"):
		return preview.Answer{Error: first.Text("text")}
	case structured != nil && structured.Kind() != 'n':
		content = structured
	case len(blocks) == 1 && first.Text("type") == "text":
		content = first.Get("text")
		if text := wire.Value(first.Text("text")); text.Kind() == '{' || text.Kind() == '[' {
			if p, err := preview.Parse(wire.Mend(text)); err == nil {
				return preview.Answer{Preview: p}
			}
		}
	}
	p, _ := preview.Parse(wire.Mend(content)) // what is not strict JSON is no answer
	return preview.Answer{Preview: p}
}
