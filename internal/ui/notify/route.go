package notify

import (
	"errors"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/store"
)

// The events that routing and testing add to the store's.
const (
	eventReminder  = "call.reminder"
	eventEscalated = "call.escalated"
	eventAdded     = "call.approvers_added"
	eventMoved     = "call.moved" // rewrites a message
	eventTest      = "test"
)

// ofOpenCall are the events that tell of a call. The store drops their notices as soon as it moves on.
var ofOpenCall = []string{store.NoticeWaiting, eventReminder, eventEscalated, eventAdded, store.NoticeUncertain}

// routeBatch keeps a burst from holding the store's writer for long.
const routeBatch = 100

// route replaces each new notice by one for every channel and time.
func (n *notifier) route(settings config.Notify) error {
	if due, err := n.store.NextNotice(""); err != nil || due.IsZero() || due.After(call.Now()) {
		return err
	}
	return n.store.Update(func(tx *store.Tx) error {
		notices, err := tx.DueNotices("", routeBatch)
		for _, notice := range notices {
			err = errors.Join(err, tx.DropNotice(notice.ID))
			c := &call.Call{Served: n.Serving}
			if notice.Event == store.NoticeWaiting {
				// A call that cannot be read must not hold up the notices behind it.
				c, _ = tx.Call(notice.Subject)
				if c == nil {
					continue
				}
			}
			escalated, toldErr := toEscalations(tx, settings, notice)
			err = errors.Join(err, toldErr)
			for _, routed := range append(plan(settings, notice, c), escalated...) {
				routed.ID = call.NewID()
				err = errors.Join(err, tx.PutNotice(routed))
			}
		}
		tx.Wake()
		return err
	})
}

// toEscalations passes the news that a call is uncertain on to the escalations that have heard of that call.
func toEscalations(tx *store.Tx, settings config.Notify, notice store.Notice) (planned []store.Notice, err error) {
	for name, entry := range settings.Channels {
		if entry.Escalate == 0 || notice.Event != store.NoticeUncertain {
			continue
		}
		told, err := tx.AwaitsEnd(name, notice.Subject)
		if err != nil {
			return nil, err
		}
		if told {
			notice.Channel = name
			planned = append(planned, notice)
		}
	}
	return planned, nil
}

// plan says who hears of a notice and when. Nothing here has a say in who may approve.
func plan(settings config.Notify, notice store.Notice, c *call.Call) (planned []store.Notice) {
	waits := notice.Event == store.NoticeWaiting
	if waits {
		notice.Expires = c.ExpiresAt
	}
	add := func(channel, event string, after time.Duration) {
		routed := notice
		routed.Channel, routed.Event, routed.Due = channel, event, notice.Due.Add(after)
		if routed.Due.Before(notice.Expires) {
			planned = append(planned, routed)
		}
	}
	life := notice.Expires.Sub(notice.Due)
	remind := life / 2
	if settings.Remind != nil {
		remind = time.Duration(*settings.Remind)
	}
	tell := func(channel string) {
		add(channel, notice.Event, 0)
		if waits && remind > 0 {
			add(channel, eventReminder, remind)
		}
		for _, at := range escalations(c) {
			add(channel, eventAdded, max(0, at.Sub(notice.Due)))
		}
	}

	if desktopIsOn(settings, c.Served) {
		tell(config.DesktopChannel) // even if this process has no desktop, another may
	}
	for name, entry := range settings.Channels {
		if entry.Escalate == 0 {
			tell(name)
		} else if waits {
			add(name, eventEscalated, max(0, life-time.Duration(entry.Escalate)))
		}
	}
	return planned
}

// escalations returns the moments at which a waiting call gains approvers.
func escalations(c *call.Call) (moments []time.Time) {
	for _, d := range c.Demands {
		at := c.RequestedAt.Add(time.Duration(d.Escalate.After))
		if d.Escalate.Approvers != nil && !slices.ContainsFunc(moments, at.Equal) {
			moments = append(moments, at)
		}
	}
	return moments
}

func desktopIsOn(settings config.Notify, serving bool) bool {
	if settings.Desktop == nil {
		return !serving
	}
	return *settings.Desktop
}
