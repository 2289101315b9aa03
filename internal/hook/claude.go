// Package hook puts the tools that are built into Claude Code before the gate, as intents.
package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// The events that the hook is for.
const (
	preToolUse         = "PreToolUse"
	postToolUse        = "PostToolUse"
	postToolUseFailure = "PostToolUseFailure"
	postToolBatch      = "PostToolBatch"
	sessionEnd         = "SessionEnd"
)

// An Event is what Claude Code writes to a hook's input.
type Event struct {
	Name           string     `json:"hook_event_name"`
	Session        string     `json:"session_id"`
	Cwd            string     `json:"cwd"`
	PermissionMode string     `json:"permission_mode"`
	Tool           string     `json:"tool_name"`
	Input          wire.Value `json:"tool_input"`
	UseID          string     `json:"tool_use_id"`
	Interrupted    bool       `json:"is_interrupt"`
	Batch          []struct {
		UseID string `json:"tool_use_id"`
	} `json:"tool_calls"`
}

// maxEvent leaves room for a tool's result beside its input.
const maxEvent = 4 * wire.MaxMessage

// ReadEvent reads one event. The gate is strict about a tool's input; a result may hold any text.
func ReadEvent(input io.Reader) (*Event, error) {
	text, err := io.ReadAll(io.LimitReader(input, maxEvent+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxEvent {
		return nil, fmt.Errorf("the event is over the limit of %d MiB", maxEvent>>20)
	}
	var e Event
	if json.Unmarshal(text, &e, jsontext.AllowInvalidUTF8(true)) != nil || e.Name == "" || e.Session == "" {
		return nil, errors.New("standard input is not a hook event of Claude Code; --settings prints how to have it run this command")
	}
	return &e, nil
}

// Reports says whether the event comes after its tools, so that there is nothing left to block.
func (e *Event) Reports() bool {
	return e != nil && (e.Name == postToolUse || e.Name == postToolUseFailure || e.Name == postToolBatch || e.Name == sessionEnd)
}

// A Hook answers one event.
type Hook struct {
	Server string        // the policy's entry for the host's tools
	Wait   time.Duration // for people, at most
	Claims Claims
	// Gated says whether a tool reaches the gate by itself.
	Gated func(tool string) bool
	// Open is called only if the event needs the gate.
	Open func() (intent.Service, error)
}

// A Refusal is the gate's answer to a tool use that may not run, in words for the model.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Handle returns nil only if writehold has nothing against the event. That is
// no permission: the host's own rules and prompts come next.
func (h *Hook) Handle(ctx context.Context, e *Event) error {
	switch {
	case e.Name == preToolUse:
		return h.ask(ctx, e)
	case e.Name == "PermissionRequest":
		return nil
	case e.Name == postToolUse:
		return h.report(ctx, h.Claims.end(e.Session, e.UseID, call.Succeeded))
	case e.Name == postToolUseFailure && e.Interrupted:
		return h.report(ctx, h.Claims.end(e.Session, e.UseID, call.Uncertain))
	case e.Name == postToolUseFailure:
		return h.report(ctx, h.Claims.end(e.Session, e.UseID, call.Failed))
	case e.Name == postToolBatch:
		// No event tells of a tool that the host refused, or that a person cancelled
		// as it ran. Both have failed, which never says that nothing changed.
		for _, use := range e.Batch {
			h.Claims.end(e.Session, use.UseID, call.Failed)
		}
		return h.report(ctx, h.Claims.ended(e.Session, ""))
	case e.Name == sessionEnd:
		return h.report(ctx, h.Claims.ended(e.Session, call.Failed))
	}
	return fmt.Errorf("this hook is not for the event %.40q; --settings prints those that it is for", e.Name)
}

func (h *Hook) ask(ctx context.Context, e *Event) error {
	switch {
	case e.Tool == "" || e.UseID == "" || e.Input == nil:
		return errors.New("the event lacks tool_name, tool_input or tool_use_id")
	case len(e.Input) > wire.MaxMessage:
		return fmt.Errorf("the tool's input is over the limit of %d MiB", wire.MaxMessage>>20)
	case h.Gated(e.Tool):
		return nil
	}
	service, err := h.Open()
	if err != nil {
		return err
	}
	status, err := service.Submit(ctx, intent.Intent{
		Server: h.Server, Tool: e.Tool, Arguments: e.Input, Place: e.Cwd,
		Host: call.Host{Name: string(hosts.ClaudeCode), Conversation: e.Session, Call: e.UseID, PermissionMode: e.PermissionMode},
	}, intent.Options{Wait: h.Wait, Claim: true})
	switch {
	case err != nil:
		return err
	case status.Next != intent.StepRun:
		return Refusal(status.Message)
	case status.Deadline.IsZero():
		return nil // a plain read
	}
	// A twin's stored arguments have the values of these, so the host's own are as good.
	if err := h.Claims.keep(e.Session, e.UseID, status.ID); err != nil {
		_, unreported := service.Report(ctx, status.ID, call.Failed)
		return errors.Join(err, unreported)
	}
	return nil
}

// report tells the gate of claims that have ended. One that cannot be reported stays for a later event.
func (h *Hook) report(ctx context.Context, claims []claim) error {
	if len(claims) == 0 {
		return nil
	}
	service, err := h.Open()
	if err != nil {
		return err
	}
	for _, c := range claims {
		_, err := service.Report(ctx, c.id, c.outcome)
		if err != nil && !errors.Is(err, gate.ErrUnreportable) && !errors.Is(err, intent.ErrNoIntent) {
			return fmt.Errorf("the outcome of call %s is not on the record yet: %w", c.id, err)
		}
		c.forget()
	}
	return nil
}

// Denial returns the output that blocks a tool for the given cause. The model
// reads the gate's refusal, or only that the gate failed: an error may say how
// to change the policy, so it goes to the user.
func Denial(cause error) []byte {
	var output wire.Object
	reason, refused := errors.AsType[Refusal](cause)
	if !refused || reason == "" {
		reason = "writehold could not check this call, so it did not run. Tell the user, and do not make the change another way."
		output = output.With("systemMessage", wire.String("writehold: "+escape.Block(cause.Error())))
	}
	return output.With("hookSpecificOutput", wire.Object{
		{Name: "hookEventName", Value: wire.String(preToolUse)},
		{Name: "permissionDecision", Value: wire.String("deny")},
		{Name: "permissionDecisionReason", Value: wire.String(string(reason))},
	}.Value()).Value()
}
