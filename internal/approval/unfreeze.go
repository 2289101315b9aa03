package approval

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/store"
)

// AfterUnfreezing counts the approvals of people who are no longer frozen. It then says
// which approved calls were frozen before, are no longer, and still have nothing to send them.
// It is "" if there are none. How gives the way to send calls without their agent, to follow "an approver can".
func (s Service) AfterUnfreezing(before *authority.Snapshot, how func(ids []string) string) string {
	recountErr := s.recount(before)
	left, sendable, err := s.leftByFreeze(before)
	err = errors.Join(recountErr, err)
	if err != nil { // the freeze is lifted, so this must not read as a failure of that
		return phrase.Sentence("whether approved calls are still unsent cannot be told: " + err.Error())
	}
	text := "1 approved call is still unsent, and expires unless it is sent. Tell its agent to go on."
	switch {
	case left == 0:
		return ""
	case left > 1:
		const several = "%d approved calls are still unsent, and expire unless they are sent. Tell their agents to go on."
		text = fmt.Sprintf(several, left)
	}
	if len(sendable) == 0 {
		return text
	}
	if len(sendable) < left {
		return fmt.Sprintf("%s For %d of them, an approver can instead %s", text, len(sendable), how(sendable))
	}
	return strings.TrimSuffix(text, ".") + ", or an approver can " + how(sendable)
}

// leftByFreeze counts those calls, and lists the ones that can go without their agent.
func (s Service) leftByFreeze(before *authority.Snapshot) (left int, sendable []string, err error) {
	now, err := s.Authority.Refresh()
	if err != nil {
		return 0, nil, err
	}
	open, err := s.Store.OpenSummaries()
	if err != nil {
		return 0, nil, err
	}
	for _, g := range open {
		if g.State != call.Approved {
			continue
		}
		c, err := s.Store.Call(g.ID)
		if err != nil {
			return 0, nil, err
		}
		if c.State != call.Approved || c.SendNow || Summarize(c).AgentWaiting || c.Overdue(call.Now()) {
			continue
		}
		k, err := Load(s.Store.Reader, now, c)
		if err != nil {
			return 0, nil, err
		}
		wasFrozen, beforeErr := s.heldByFreeze(before, c)
		isFrozen, nowErr := s.heldByFreeze(now, c)
		if err := errors.Join(beforeErr, nowErr); err != nil {
			return 0, nil, err
		}
		if !wasFrozen || isFrozen {
			continue
		}
		left++
		if !k.needsAgent() {
			sendable = append(sendable, c.ID)
		}
	}
	return left, sendable, nil
}

// heldByFreeze reports whether a freeze under snapshot stops c, or an approval that it needs.
func (s Service) heldByFreeze(snapshot *authority.Snapshot, c *call.Call) (bool, error) {
	k, err := Load(s.Store.Reader, snapshot, c)
	if err != nil {
		return false, err
	}
	suspended, err := s.suspendedApprovals(k)
	return suspended != nil || check.Frozen(new(k.Checked())), err
}

// recount approves the pending calls that lacked only the approval of somebody who was frozen before.
func (s Service) recount(before *authority.Snapshot) error {
	if !slices.ContainsFunc(before.Freezes(), authority.Freeze.OfWholePerson) {
		return nil
	}
	now, err := s.Authority.Refresh()
	if err != nil {
		return err
	}
	waiting, err := s.Store.WaitingCalls()
	for _, c := range waiting {
		if decisions, _ := s.Store.Decisions(c.ID); c.State != call.Pending || len(decisions) == 0 {
			continue
		}
		err = errors.Join(err, s.Store.Update(func(tx *store.Tx) error {
			k, err := reopen(tx, now, c.ID)
			if err == nil && k.Call.State == call.Pending {
				_, err = k.approve(tx)
			}
			return err
		}))
	}
	return err
}
