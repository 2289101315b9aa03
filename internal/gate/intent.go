package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/writer"
)

// An Intent is a call that its requester will make itself, if it may. It takes
// the path of any other call; intent_path.go has the few steps that differ.
type Intent struct {
	Server    string     `json:"server"`
	Tool      string     `json:"tool"`
	Arguments wire.Value `json:"arguments,omitzero"`
	// Place is where the requester says that it will run, such as a working
	// directory. Each place is an instance of its own.
	Place string    `json:"place,omitzero"`
	Host  call.Host `json:"host,omitzero"`
}

// A Stay is what one request does about an intent.
type Stay struct {
	Wait  time.Duration // for people to decide
	Claim bool          // as soon as it may be claimed
}

// A Step is what the requester of an intent does next.
type Step string

// The steps. Of all the answers about one intent, at most one says StepRun.
const (
	StepWait  Step = "wait"
	StepClaim Step = "claim"
	StepRun   Step = "run"
	StepStop  Step = "stop"
)

// A Standing is what a requester is told of an intent.
type Standing struct {
	ID        string     `json:"id"`
	State     call.State `json:"state"`
	Next      Step       `json:"next"`
	Code      call.Code  `json:"code,omitzero"`
	Retry     bool       `json:"retry,omitzero"`
	Message   string     `json:"message,omitzero"`   // for a model
	Arguments wire.Value `json:"arguments,omitzero"` // as stored; only with StepRun
	Deadline  time.Time  `json:"deadline,omitzero"`  // for the decision, the claim or the report; a plain read has none
}

// ErrNoIntent does not tell another requester's intent from one that does not exist.
var ErrNoIntent = errors.New("this requester has no intent with that id")

// Intents is the gate for one requester's intents.
type Intents struct {
	gate *Gate
	from call.Origin
}

// Intents returns the gate for the intents that come from an origin.
func (g *Gate) Intents(from call.Origin) Intents { return Intents{g, from} }

// Submit takes an intent through the gate. It waits no longer than the policy would for any call.
func (in Intents) Submit(ctx context.Context, intent Intent, stay Stay) (Standing, error) {
	g := in.gate
	g.busy.RLock()
	defer g.busy.RUnlock()
	in.from.Host = intent.Host
	v := &visit{Stay: stay, place: intent.Place, instance: g.store.Key.Tag("intents", []byte(intent.Server), []byte(intent.Place))}
	l := v.link(g, phrase.Clip(intent.Server, maxText))
	c := l.newCall(in.from, intent.Tool)
	c.Intent = true
	request := &protocol.Request{Method: toolsCall, Client: unattended}
	if intent.Arguments != nil {
		request.Params = wire.Object{{Name: "arguments", Value: intent.Arguments}}
	}
	return v.answer(l.pass(ctx, c, request, nil)), nil
}

// Follow comes back to an intent.
func (in Intents) Follow(ctx context.Context, id string, stay Stay) (Standing, error) {
	g := in.gate
	g.busy.RLock()
	defer g.busy.RUnlock()
	c, err := in.own(g.current(id))
	if err != nil {
		return Standing{}, err
	}
	v, now := &visit{Stay: stay, instance: c.Instance}, call.Now()
	w := &waiter{link: v.link(g, c.Server), from: in.from, request: &protocol.Request{Client: unattended}, arrived: now, until: now.Add(stay.Wait)}
	return v.answer(w.follow(ctx, c)), nil
}

func (in Intents) own(c *call.Call, err error) (*call.Call, error) {
	if errors.Is(err, store.ErrUnknownCall) || err == nil && (!c.Intent || c.Requester != in.from.Requester) {
		return nil, ErrNoIntent
	}
	return c, err
}

// A visit is one request about an intent. It stands in a Link where a server would.
type visit struct {
	Stay
	place, instance string
	standing        *Standing // nil if the reply is a refusal like any other call's
}

func (v *visit) link(g *Gate, server string) *Link {
	return &Link{gate: g, options: LinkOptions{Server: server}, visit: v}
}

// tell ends the path with a standing in place of a reply.
func (v *visit) tell(standing Standing) protocol.Reply {
	v.standing = &standing
	return protocol.Reply{}
}

func (v *visit) answer(reply protocol.Reply) Standing {
	if v.standing != nil {
		return *v.standing
	}
	return refusedStanding(reply)
}

func refusedStanding(reply protocol.Reply) Standing {
	meta := reply.Result.Object("_meta").Object(MetaKey)
	s := Standing{ID: meta.Text("id"), State: call.State(meta.Text("state")), Next: StepStop, Code: call.Code(meta.Text("code")), Retry: meta.True("retry")}
	if blocks, _ := wire.ParseArray(reply.Result.Get("content")); len(blocks) > 0 {
		block, _ := wire.ParseObject(blocks[0])
		s.Message = block.Text("text")
	}
	return s
}

// standingOf describes an intent that this request has not claimed.
func standingOf(c *call.Call) Standing {
	s := Standing{ID: c.ID, State: c.State, Next: StepStop, Code: c.Code, Deadline: c.Deadline()}
	switch {
	case c.State == call.Pending:
		s.Next, s.Retry = StepWait, true
		s.Message = fmt.Sprintf("writehold (%s, call %s): this call is waiting for a person's decision, until %s. It has not run. "+
			"Tell the user that it is waiting. Later, make the same call again, with exactly the same input, to get the outcome. "+
			"Do not make the change another way.", c.Code, c.ID, c.ExpiresAt.Format(time.RFC3339))
	case c.State == call.Approved:
		s.Next = StepClaim
	case c.State == call.Sending:
		s.Code = call.CodeDuplicate
		s.Message = fmt.Sprintf("writehold (%s, call %s): this call has been claimed already, and may be running. Do not repeat it.", s.Code, c.ID)
	case c.Code != "":
		return refusedStanding(outcomeReply(writer.Outcome{Call: c}, false))
	case c.State == call.NotHappened:
		s.Retry, s.Message = true, fmt.Sprintf("writehold (call %s): this call did not take effect. If it is still needed, make it again.", c.ID)
	default:
		s.Message = fmt.Sprintf("writehold (call %s): this call has been made already, and ended as %s. It was not made again.", c.ID, c.State)
	}
	return s
}
