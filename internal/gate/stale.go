package gate

import (
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/store"
)

// ParamsOf returns what was stored of a call's request. Nothing has checked it against the call's digest.
func (g *Gate) ParamsOf(c *call.Call) (wire.Object, error) {
	stored, err := g.Store.Request(c)
	if err != nil {
		return nil, err
	}
	payload, err := call.DecodePayload(stored)
	if err != nil {
		return nil, err
	}
	return payload.Params, nil
}

// EndStale ends the waiting calls that a Kind knows can no longer do what they show, so that nobody is asked
// about them. Only the arguments of a suspect are read. It is a courtesy: each is previewed again before it is sent.
func (g *Gate) EndStale(suspect func(*call.Call) bool, isStale func(args map[string]any) bool) {
	calls, _ := g.Store.WaitingCalls()
	for _, c := range calls {
		if !suspect(c) {
			continue
		}
		params, _ := g.ParamsOf(c)
		if args, err := wire.DecodeObject(params.Get("arguments")); err == nil && isStale(args) {
			why := call.Refuse(call.CodeStalePreview, "what it would change has changed since its preview")
			g.approvals.Invalidate(c, why, store.Detail{})
		}
	}
}
