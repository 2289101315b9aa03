package hook

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/lib/wire"
)

const (
	// verdictPoll is how often a hook looks for the verdict that another is getting.
	verdictPoll = 20 * time.Millisecond
	// refusalLasts is how long the other hooks of one event have to pick up a refusal. A later event is a retry.
	refusalLasts = 3 * time.Second
)

// judgeOnce returns a tool use that may run. A host that finds the hook in several
// files runs each: the first asks the gate, and the rest repeat its answer.
func (h *Hook) judgeOnce(ctx context.Context, e *Event) (*use, error) {
	u := &use{
		Key: call.NewID(), ID: e.UseID, Parent: e.Parent, Turn: e.Turn, Tool: e.Tool, Input: inputDigest(e),
		Agent: h.Agent, Hooks: []string{h.identity()},
	}
	var earlier, command *use
	err := h.Notes.edit(ctx, e.Session, func(all *uses) {
		earlier = all.latest(func(other *use) bool { return h.repeats(e, u, other) })
		// Codex takes a patch out of a command, and shows it to the hook again.
		if e.Tool == "apply_patch" {
			command = all.commandOf(e)
		}
		if earlier != nil {
			earlier.Hooks = append(earlier.Hooks, h.identity())
		} else {
			*all = append(*all, u)
		}
	})
	switch {
	case err != nil:
		return nil, err
	case earlier != nil:
		return h.awaitVerdict(ctx, e, earlier)
	case command != nil && command.Approved && !h.hasCompany(e): // which could have put in another patch
		u.Approved, u.Call = true, command.Call
	default:
		err = h.submit(ctx, e, u)
	}
	return u, h.keepVerdict(ctx, e, u, err)
}

// identity tells this hook from the others that a host may run for the same tool use.
func (h *Hook) identity() string { return h.Settings.Name + " " + h.Server }

// repeats reports whether u is another hook's sight of an earlier use. A host with no ids
// may name one tool in two ways. A hook that sees the same use twice is seeing a retry.
func (h *Hook) repeats(e *Event, u, earlier *use) bool {
	same := earlier.ID == u.ID && earlier.Input == u.Input && (earlier.Tool == u.Tool || u.ID == "")
	switch {
	case !same || earlier.Outcome != "":
		return false
	case !slices.Contains(earlier.Hooks, h.identity()):
		return e.Host.Guest
	}
	// This hook may be in its user's settings and in the project's too.
	return u.ID != "" && len(earlier.Hooks) < len(h.survey(h.Settings.Name).Hooks())
}

func (h *Hook) awaitVerdict(ctx context.Context, e *Event, u *use) (*use, error) {
	for key := u.Key; u != nil && u.Judged.IsZero(); {
		time.Sleep(verdictPoll)
		err := h.Notes.edit(ctx, e.Session, func(all *uses) { u = all.find(key) })
		if err != nil {
			return nil, err
		}
	}
	switch {
	case u == nil:
		return nil, errors.New("the hook that was judging this call left no verdict")
	case u.Refusal != "":
		return nil, Refusal(u.Refusal)
	}
	return u, nil
}

// submit puts a tool use to the gate, and notes on u what it got. It returns nil only if the tool may run.
func (h *Hook) submit(ctx context.Context, e *Event, u *use) error {
	asked, err := h.intentOf(e)
	if err != nil {
		return err
	}
	service, err := h.Gate.Intents()
	if err != nil {
		return err
	}
	intents := []intent.Intent{asked}
	if e.Host.Name == hostdef.ClaudeCode && e.Tool == skillTool {
		intents = h.skillIntents(e, asked)
	}
	until := time.Now().Add(h.Wait)
	for _, each := range intents {
		status, err := service.Submit(ctx, each, intent.Options{Wait: max(time.Until(until), 0), Claim: true})
		if err != nil {
			return err
		}
		if status.Next != intent.StepRun {
			return Refusal(status.Message)
		}
		// A twin's stored arguments have the values of these, but for remarks, so the host's own are as good.
		u.Call, u.Approved = status.ID, status.Approved
		if !status.Deadline.IsZero() { // else it is a plain read
			u.Claims = append(u.Claims, status.ID)
		}
	}
	return nil
}

// intentOf addresses a tool use to its own host's entry in the policy. If there is
// none, it is judged as the like tool of the host in whose settings the hook is.
func (h *Hook) intentOf(e *Event) (intent.Intent, error) {
	asked := intent.Intent{
		Server: h.Server, Tool: e.Tool, Arguments: e.Input, Place: e.Dir, Roots: e.Roots, Host: e.origin(),
	}
	if e.Host.Name == h.Settings.Name {
		return asked, nil
	}
	own, err := h.Gate.Takes(e.Host.Name)
	if own || err != nil {
		asked.Server = e.Host.Name
		return asked, err
	}
	if input, err := wire.ParseObject(e.Input); err == nil { // else the gate refuses it
		asked.Tool, input = e.Host.Translate(h.Settings, e.Tool, input)
		asked.Arguments = input.Value()
	}
	return asked, nil
}

// keepVerdict notes what the gate said. It returns the cause for which the tool must not run, if there is one.
func (h *Hook) keepVerdict(ctx context.Context, e *Event, u *use, cause error) error {
	claims := u.Claims
	u.Judged = time.Now()
	if cause != nil {
		u.Refusal, u.Claims = reasonOf(cause), nil
	}
	// Others may be waiting for it, even if our own time is up.
	noting, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace/2)
	defer cancel()
	err := h.Notes.edit(noting, e.Session, func(all *uses) {
		if noted := all.find(u.Key); noted != nil {
			u.Hooks = noted.Hooks
		}
		all.forget(u.Key)
		if cause == nil || e.Host.Guest || len(u.Hooks) > 1 {
			*all = append(*all, u)
		}
	})
	if cause == nil && err == nil {
		return nil
	}
	return errors.Join(cause, err, h.report(ctx, claims, call.Failed))
}
