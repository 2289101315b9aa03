package front

import (
	"context"
	"crypto/rand"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// inputCapabilities names what a host must declare before it is asked.
var inputCapabilities = map[string]string{
	"sampling/createMessage": "sampling",
	"elicitation/create":     "elicitation",
	"roots/list":             "roots",
}

// canAnswer leaves it to a legacy host to refuse a method that MCP does not define.
func canAnswer(client *protocol.Client, method string) bool {
	capability, defined := inputCapabilities[method]
	if !defined {
		return !client.IsModern()
	}
	return client.Declared().Get(capability).Kind() == '{'
}

// inputParams adds the elicitationId that 2025-11-25 requires in URL mode. The
// modern revision dropped it, but some modern hosts still insist.
func inputParams(input protocol.Input) wire.Object {
	if input.Method == "elicitation/create" && input.Params.Text("mode") == "url" {
		return withDefault(input.Params, "elicitationId", wire.String(rand.Text()))
	}
	return input.Params
}

// collect waits for one reply from each channel.
func collect(ctx context.Context, gone <-chan struct{}, answers []chan protocol.Reply) ([]protocol.Reply, error) {
	replies := make([]protocol.Reply, len(answers))
	for i, answer := range answers {
		if len(answer) > 0 { // a host may answer and then leave
			replies[i] = <-answer
			continue
		}
		select {
		case replies[i] = <-answer:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-gone:
			return nil, errHostGone
		}
	}
	return replies, nil
}
