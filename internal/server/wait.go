package server

import (
	"context"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/store"
)

// A Decision is what became of a call that waited for people.
type Decision struct {
	Approved bool
	Text     string // says what to do next
}

// AwaitDecision returns once a call no longer waits for people. It sends nothing.
func AwaitDecision(ctx context.Context, s *store.Store, id string) (Decision, error) {
	s.Watch()
	for {
		changed := s.Changed()
		c, err := approval.Service{Store: s}.Current(id)
		if err != nil {
			return Decision{}, err
		}
		if c.State != call.Pending {
			return decisionOn(c), nil
		}
		select {
		case <-changed:
		case <-time.After(min(gate.ProgressInterval, time.Until(c.Deadline()))):
		case <-ctx.Done():
			return Decision{}, context.Cause(ctx)
		}
	}
}

func decisionOn(c *call.Call) Decision {
	switch {
	case c.State == call.Approved && c.SendNow:
		return Decision{true, fmt.Sprintf("Call %s is approved, and waits for a gateway to send it. "+
			"Repeat the same command to get its outcome.", c.ID)}
	case c.State == call.Approved:
		where := ""
		if c.Sandbox != (call.Sandbox{}) {
			where = " under `writehold exec`" // outside, it would go round the gate
		}
		return Decision{true, fmt.Sprintf("Call %s is approved, and has not been sent. "+
			"Repeat the same command%s before %s to send it.", c.ID, where, c.CollectBy.Format(time.RFC3339))}
	case c.State == call.Forwarded:
		return Decision{true, fmt.Sprintf("Call %s was allowed here. %s", c.ID, approval.StandingOf(c).Text)}
	case c.State.Sent():
		return Decision{true, fmt.Sprintf("Call %s was allowed, and has been sent already (%s).", c.ID, c.TrueState())}
	case approval.FateOf(c) == approval.FateUnknown:
		return Decision{false, fmt.Sprintf("Call %s has ended. %s", c.ID, approval.StandingOf(c).Text)}
	}
	text := fmt.Sprintf("Call %s was not sent (%s).", c.ID, c.State)
	if c.Reason != "" {
		text += " The reason: " + c.Reason
	}
	return Decision{false, text}
}
