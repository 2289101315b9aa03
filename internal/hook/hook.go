// Package hook puts the tools that are built into an agent host before the gate, as intents.
// What differs between hosts is described in hostdef.
package hook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// A Hook answers one event.
type Hook struct {
	Settings *hostdef.Host // the host in whose settings it is
	Server   string        // the policy's entry for that host's tools
	Agent    string        // that the gate takes this process for
	Wait     time.Duration // for people, at most
	Notes    Notes
	Machine  hosts.Machine // its Dir is the project's folder
	Gateways Gateways
	Gate     Gate

	surveys map[string]*hosts.HookSurvey
}

// A Gate is opened only if an event needs it.
type Gate interface {
	Intents() (intent.Service, error)
	// Takes reports whether the policy is known to have a server of that name for intents.
	Takes(server string) (bool, error)
	// Resume gives the host's run the labels of a conversation.
	Resume(call.Host) error
}

// A Refusal is the gate's answer to a tool use that may not run, in words for the model.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Handle returns an error if the event's tool must not run, or if a report did not get through.
func (h *Hook) Handle(ctx context.Context, e *Event) (Answer, error) {
	switch e.Stage {
	case hostdef.Before:
		return h.before(ctx, e)
	case hostdef.Permission:
		return h.permission(ctx, e)
	case hostdef.After, hostdef.Failure:
		answer, err := h.after(ctx, e)
		return answer, errors.Join(err, h.reportEarlierClaims(ctx, e))
	case hostdef.BatchEnd, hostdef.TurnEnd, hostdef.SessionEnd:
		return Answer{}, errors.Join(h.sweep(ctx, e), h.reportEarlierClaims(ctx, e))
	}
	return Answer{}, fmt.Errorf("this hook is not for the event %.40q; --settings prints those that it is for", e.Name)
}

func (h *Hook) before(ctx context.Context, e *Event) (Answer, error) {
	switch {
	case e.Tool == "" || e.Input == nil:
		return Answer{}, errors.New("the event lacks the tool's name or its input")
	case len(e.Input) > wire.MaxMessage:
		return Answer{}, fmt.Errorf("the tool's input is over the limit of %d MiB", wire.MaxMessage>>20)
	case h.judgedElsewhere(e):
		return Answer{}, h.Gate.Resume(e.origin())
	}
	u, err := h.judgeOnce(ctx, e)
	if err != nil {
		return Answer{}, err
	}
	answer := Answer{Allow: u.Approved && e.Host.TakesAllow}
	// Hooks run side by side, and the last to rewrite the input wins. Our permission would then be for its input.
	if (answer.Allow || e.Host.TakesInput) && !slices.Contains(e.Host.Interactive, e.Tool) && h.hasCompany(e) {
		answer.Allow = false
		if e.Host.TakesInput {
			answer.Input = e.Input
		}
	}
	return answer, nil
}

// permission answers the host's own question, if a person has answered it here.
func (h *Hook) permission(ctx context.Context, e *Event) (Answer, error) {
	if e.Host.Guest {
		return Answer{}, nil // it has had its answer before the tool
	}
	// Codex adds the model's reason for asking.
	inputs := []string{inputDigest(e), inputDigest(e, "description")}
	if e.Host.Name != hostdef.Codex {
		inputs = inputs[:1]
	}
	var same, other *use
	err := h.Notes.edit(ctx, e.Session, func(all *uses) {
		other = all.latest(func(u *use) bool { return u.running() && u.Tool == e.Tool })
		same = all.latest(func(u *use) bool {
			if e.UseID != "" {
				return u.running() && u.ID == e.UseID
			}
			return u.running() && u.Tool == e.Tool && slices.Contains(inputs, u.Input)
		})
	})
	if err != nil || slices.Contains(e.Host.Interactive, e.Tool) {
		return Answer{}, err
	}
	// Claude Code asks about the input that will run. If that is not what was judged, it is judged now.
	if same == nil && other != nil && e.Host.Name == hostdef.ClaudeCode {
		rewritten := *e
		rewritten.Parent = other.ID
		same, err = h.judgeOnce(ctx, &rewritten)
	}
	return Answer{Allow: err == nil && same != nil && same.Approved}, err
}

func (e *Event) origin() call.Host {
	return call.Host{Name: e.Host.Name, Conversation: e.Session, Call: e.UseID, PermissionMode: e.PermissionMode}
}
