package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/store"
)

const (
	sendTimeout = 10 * time.Second
	// turnLength is when another process takes over from one that lives but is stopped.
	turnLength = 3 * sendTimeout
	// A failing channel rests, so that a backlog does not hammer it. A failing
	// notice waits longer, so that it does not keep others from a working channel.
	maxChannelRest = time.Minute
	maxNoticeWait  = 5 * time.Minute
	maxRetryAfter  = 15 * time.Minute
	// maxDigest is how many notices one message of a paced channel may stand for.
	maxDigest = 2000
)

// A turn is one process's right to deliver some notices to a channel.
type turn struct {
	*notifier
	channel channel
	state   store.ChannelState
	notices []store.Notice
}

// takeTurn returns a turn with no notices if another process was quicker.
func (n *notifier) takeTurn(ch channel) (*turn, error) {
	t, limit := &turn{notifier: n, channel: ch}, 1
	if ch.pace > 0 {
		limit = maxDigest
	}
	return t, n.store.Update(func(tx *store.Tx) (err error) {
		t.state, err = n.store.ChannelState(tx.Reader, ch.name)
		if err != nil || t.state.Until.After(tx.Now) {
			return err
		}
		t.notices, err = tx.DueNotices(ch.name, limit)
		if err != nil || len(t.notices) == 0 {
			return err
		}
		// This comes before the message leaves, so that no crash can keep a channel that was told from hearing the end.
		for _, notice := range t.notices {
			if slices.Contains(ofOpenCall, notice.Event) {
				err = errors.Join(err, tx.NoticeEnd(ch.name, notice.Subject))
			}
		}
		if err != nil {
			return err
		}
		t.state.Owner, t.state.Until = n.store.Self(), tx.Now.Add(turnLength)
		return tx.PutChannelState(ch.name, t.state)
	})
}

// deliver sends one message and ends the turn. A crash in between leaves the
// notices in the outbox, so a message may arrive twice but is never lost.
func (t *turn) deliver(sending context.Context) {
	ctx, cancel := context.WithTimeout(sending, sendTimeout)
	defer cancel()
	var posted string
	m, err := t.compose(t.notices, t.channel)
	if m != nil && err == nil {
		posted, err = t.channel.send(ctx, m)
	}
	if err != nil && sending.Err() != nil {
		return // the turn ends with this process, and the channel is not to blame
	}
	err = withoutURL(err)
	if err != nil && err.Error() != t.state.Problem {
		t.Warn(fmt.Sprintf("cannot notify %s, and will try again: %v", t.channel.name, err))
	}
	t.store.Later(func(tx *store.Tx) error {
		tx.Wake()
		if err != nil {
			return t.failed(tx, err)
		}
		return t.delivered(tx, m, posted)
	})
}

func (t *turn) failed(tx *store.Tx, cause error) error {
	err := tx.PutChannelState(t.channel.name, AfterFailure(t.state, cause, tx.Now))
	for _, notice := range t.notices {
		due := tx.Now.Add(backoff.Doubled(time.Second, notice.Attempts, maxNoticeWait))
		err = errors.Join(err, tx.PostponeNotice(notice.ID, due))
	}
	return err
}

// AfterFailure returns the state of a receiver that has just failed. It rests longer after each failure in a row.
func AfterFailure(state store.ChannelState, cause error, now time.Time) store.ChannelState {
	rest := max(backoff.Doubled(time.Second, state.Failures, maxChannelRest), min(retryAfter(cause), maxRetryAfter))
	return store.ChannelState{Until: now.Add(rest), Failures: state.Failures + 1, Problem: cause.Error(), TriedAt: now}
}

// delivered clears the notices away. With no message they had ceased to be true.
func (t *turn) delivered(tx *store.Tx, m *message, posted string) error {
	state := t.state
	state.Owner, state.Until = "", time.Time{}
	if m != nil {
		state = store.ChannelState{Until: tx.Now.Add(t.channel.pace), TriedAt: tx.Now}
	}
	err := tx.PutChannelState(t.channel.name, state)
	for _, notice := range t.notices {
		err = errors.Join(err, tx.DropNotice(notice.ID))
	}
	if err != nil || posted == "" || m.call == nil || m.call.State.Ended() {
		return err
	}
	rewrite := store.Notice{
		ID: call.NewID(), Channel: t.channel.name, Event: eventMoved, Subject: m.call.ID, Posted: posted,
		Expires: tx.Now.Add(max(0, m.call.ExpiresAt.Sub(tx.Now))).Add(store.NoticeLife),
	}
	if now, err := tx.Call(m.call.ID); err == nil && now.LastSeq != m.call.LastSeq {
		rewrite.Due = tx.Now // it moved while the message was on its way
	}
	return tx.PutNotice(rewrite)
}
