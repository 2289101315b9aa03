package approval

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
)

const (
	// glanceInterval covers what wakes nobody, such as an agent that leaves or a sender that dies.
	glanceInterval = 200 * time.Millisecond
	// takePatience is how long an approved call may stay untaken before it is no longer thought to be on its way.
	takePatience = 10 * time.Second
)

// PageLookPatience is how long an inbox waits for Look before it draws a call.
const PageLookPatience = time.Second

// Follow returns the view of a call that has just been decided, once it has its outcome. It returns
// at once if nothing is about to send the call, and otherwise when patience or ctx ends at the latest.
// The caller must have recorded that the person opened the call.
func (s Service) Follow(ctx context.Context, id string, patience time.Duration) (*View, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	began, asked := time.Now(), false
	err := s.await(ctx, id, func(c *call.Call) (settled bool, err error) {
		if c.State != call.Approved {
			return c.State != call.Sending || c.Intent, nil // an agent reports when it likes
		}
		// A gateway that lacks the server says so only if it is asked. A waiting agent's gateway may have died.
		if !asked && !c.Intent && (c.SendNow || time.Since(began) > time.Second) {
			asked = true
			if err := s.askForLook(c); err != nil {
				return false, err
			}
		}
		standing, err := s.Outlook(c)
		return standing.Fate != FateUnderway || time.Since(began) > takePatience, err
	})
	if err != nil {
		return nil, err
	}
	return s.View(id)
}

// Outlook returns the standing of an approved call, without the cost of a View.
func (s Service) Outlook(c *call.Call) (Standing, error) {
	obstacles, err := s.ObstaclesOf(c)
	return outlook(s.summarizeNow(c), obstacles), err
}

// Look has the gateways look at waiting calls again, since a person is about to decide on them.
// What they find shows in each call's next View, also if it comes after patience has ended.
func (s Service) Look(ctx context.Context, patience time.Duration, calls ...*call.Call) error {
	calls = slices.DeleteFunc(slices.Clone(calls), func(c *call.Call) bool { return c.Intent || !c.State.Waiting() })
	if err := s.askForLook(calls...); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, c := range calls {
		err := s.await(ctx, c.ID, func(c *call.Call) (bool, error) {
			found, err := s.looks(c)
			return found.answered || !c.State.Waiting(), err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ViewAfterLook is Look for one call, and returns its view afresh.
func (s Service) ViewAfterLook(ctx context.Context, v *View, patience time.Duration) (*View, error) {
	if v.Intent || !v.State.Waiting() {
		return v, nil
	}
	if err := s.Look(ctx, patience, v.Call); err != nil {
		return nil, err
	}
	return s.View(v.ID)
}

func (s Service) askForLook(calls ...*call.Call) error {
	if len(calls) == 0 {
		return nil
	}
	if gateways, err := s.Store.Gateways(); err != nil || gateways == 0 {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) (err error) {
		for _, c := range calls {
			err = errors.Join(err, tx.AskForLook(c.ID))
		}
		return err
	})
}

// await keeps a call up to date until settled says so. The end of ctx is no error.
func (s Service) await(ctx context.Context, id string, settled func(*call.Call) (bool, error)) error {
	for watching := false; ; watching = true {
		changed := s.Store.Changed()
		c, err := s.Current(id)
		if err != nil {
			return err
		}
		if done, err := settled(c); done || err != nil {
			return err
		}
		if !watching { // most calls are settled at the first look, and are spared the watch
			s.Store.Watch()
			continue
		}
		select {
		case <-changed:
		case <-time.After(glanceInterval):
		case <-ctx.Done():
			return nil
		}
	}
}

// Current returns a call, having ended it if its time or its sender has gone.
func (s Service) Current(id string) (c *call.Call, err error) {
	c, err = s.Store.Call(id)
	if err != nil || !s.Store.Stale(c, call.Now()) {
		return c, err
	}
	err = s.Store.Update(func(tx *store.Tx) (err error) {
		c, err = tx.CurrentCall(id)
		return err
	})
	return c, err
}

// summarizeNow is Summarize, but does not believe that an agent is waiting when no gateway runs.
func (s Service) summarizeNow(c *call.Call) Summary {
	summary := Summarize(c)
	if summary.AgentWaiting {
		gateways, err := s.Store.Gateways()
		summary.AgentWaiting = err != nil || gateways > 0
	}
	return summary
}
