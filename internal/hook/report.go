package hook

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// after reports a tool that is over, and checks that it ran with the input that was judged.
func (h *Hook) after(ctx context.Context, e *Event) (answer Answer, err error) {
	input := inputDigest(e)
	var over uses
	var replaced *use
	err = h.Notes.edit(ctx, e.Session, func(all *uses) {
		u := all.endedBy(e, input, h.identity())
		if u == nil {
			return
		}
		u.Outcome, over = e.Outcome, uses{u}
		if u.Input != input && e.Input != nil && !slices.Contains(e.Host.Interactive, e.Tool) {
			u.Outcome, replaced = call.Failed, u
		}
		// Codex tells only of the patch that it took out of a command.
		if command := all.commandOf(e); command != nil {
			command.Outcome, over = u.Outcome, append(over, command)
		}
		all.dropUnclaimed()
	})
	if replaced != nil && err == nil {
		answer.Notice = fmt.Sprintf("%s did not run the call that writehold judged (%s). "+
			"Its input was changed afterwards, by another hook or at %[1]s's own prompt, "+
			"and %[3]s ran unjudged with %s",
			e.Host.Title, replaced.Call, e.Tool, phrase.Clip(string(e.Input), maxShown))
		err = h.reportReplaced(ctx, e, replaced)
	}
	if err != nil {
		return answer, err
	}
	return answer, h.deliver(ctx, e, over)
}

// maxShown is how many bytes of an input a notice has.
const maxShown = 300

// endedBy returns the use that an event tells of, if the named hook judged it.
func (all uses) endedBy(e *Event, input, hook string) *use {
	for _, matches := range []func(*use) bool{
		func(u *use) bool { return u.ID == e.UseID && u.Tool == e.Tool && u.Input == input },
		func(u *use) bool { return u.ID == "" && u.Input == input },
		// The input has been changed, or the event has none.
		func(u *use) bool { return u.ID == e.UseID && (u.Tool == e.Tool || e.Tool == "") },
	} {
		u := all.latest(func(u *use) bool { return u.running() && u.Hooks[0] == hook && matches(u) })
		if u != nil {
			return u
		}
	}
	return nil
}

// dropUnclaimed forgets the uses that are over and need no report.
func (all *uses) dropUnclaimed() {
	*all = slices.DeleteFunc(*all, func(u *use) bool { return u.Outcome != "" && len(u.Claims) == 0 })
}

func (h *Hook) reportReplaced(ctx context.Context, e *Event, judged *use) error {
	ran, err := h.intentOf(e)
	if err != nil {
		return err
	}
	service, err := h.Gate.Intents()
	if err == nil {
		_, err = service.Replace(ctx, judged.Call, ran)
	}
	if err != nil {
		return fmt.Errorf("another input ran in the place of call %s, which is not on the record: %w",
			judged.Call, err)
	}
	return nil
}

// sweep ends the uses that an event shows to be over, and delivers the reports that did not get through before.
// No event tells of a tool that the host refused, or that a person cancelled as it ran.
// Both have failed, which never says that nothing changed.
func (h *Hook) sweep(ctx context.Context, e *Event) error {
	var over uses
	err := h.Notes.edit(ctx, e.Session, func(all *uses) {
		for _, u := range *all {
			if u.Agent != h.Agent {
				continue
			}
			listed := slices.Contains(e.Batch, u.ID) || u.ID == "" && slices.Contains(e.Batch, u.Parent)
			ended := listed || e.Stage == hostdef.SessionEnd || e.Stage == hostdef.TurnEnd && u.Turn == e.Turn
			if ended && u.Outcome == "" {
				u.Outcome = call.Failed
			}
			if u.Outcome != "" {
				over = append(over, u)
			}
		}
		all.dropUnclaimed()
	})
	if err != nil {
		return err
	}
	if e.Stage != hostdef.BatchEnd {
		h.Notes.tidy()
	}
	return h.deliver(ctx, e, over)
}

// deliver reports uses that are over. One that cannot be reported stays for a later event.
func (h *Hook) deliver(ctx context.Context, e *Event, over uses) error {
	for _, u := range over {
		if len(u.Claims) == 0 {
			continue
		}
		if err := h.report(ctx, u.Claims, u.Outcome); err != nil {
			return err
		}
		if err := h.Notes.edit(ctx, e.Session, func(all *uses) { all.forget(u.Key) }); err != nil {
			return err
		}
	}
	return nil
}

func (h *Hook) report(ctx context.Context, claims []string, outcome call.State) error {
	for _, id := range claims {
		service, err := h.Gate.Intents()
		if err == nil {
			_, err = service.Report(ctx, id, outcome)
		}
		if err != nil && !errors.Is(err, gate.ErrUnreportable) && !errors.Is(err, intent.ErrNoIntent) {
			return fmt.Errorf("the outcome of call %s is not on the record yet: %w", id, err)
		}
	}
	return nil
}
