package store

import (
	"errors"
	"math"
	"time"

	"github.com/writehold/writehold/internal/call"
)

// The events that the store itself queues notices of.
const (
	NoticeWaiting    = "call.waiting"
	NoticeUncertain  = "call.uncertain"
	NoticeEnded      = "call.ended"
	NoticeDefinition = "definition.changed"
)

// NoticeLife is how long a notice that has no deadline of its own is kept.
const NoticeLife = 7 * 24 * time.Hour

// A Notice is a row of the outbox. It holds no text: that is made as it is sent.
type Notice struct {
	ID       string
	Channel  string // empty until it has been copied to each channel
	Event    string
	Subject  string    // a call's id, or a server's name
	Posted   string    // the message that it rewrites, if it rewrites one
	Due      time.Time // zero until its call next moves
	Expires  time.Time
	Attempts int
}

// queueNotice adds a notice in the transaction that makes it true, unless the same one is still unrouted.
func (tx *Tx) queueNotice(event, subject string) error {
	return tx.PutNotice(Notice{ID: event + " " + subject, Event: event, Subject: subject, Due: tx.Now, Expires: tx.Now.Add(NoticeLife)})
}

// noticeMove updates the outbox when a call changes state: it drops notices that
// are out of date, and queues one if the call now needs a person or has ended.
func (tx *Tx) noticeMove(c *call.Call, to call.State) (err error) {
	if c.NeedsResolving() || c.State != "" && c.WasHeld() {
		dropErr := tx.exec(`DELETE FROM outbox WHERE subject = ? AND posted = '' AND due_at <> ?`, c.ID, untilEnded)
		err = errors.Join(dropErr, tx.RewriteMessages(c.ID))
		if err == nil && to.Ended() {
			return tx.exec(`UPDATE outbox SET due_at = ?, expires_at = ? WHERE subject = ? AND due_at = ?`,
				micros(tx.Now), micros(tx.Now.Add(NoticeLife)), c.ID, untilEnded)
		}
	}
	switch {
	case err == nil && to == call.Pending:
		return tx.queueNotice(NoticeWaiting, c.ID)
	case err == nil && to == call.Uncertain:
		return tx.queueNotice(NoticeUncertain, c.ID)
	}
	return err
}

// untilEnded is the due time of a NoticeEnded whose call is still open. It has no end of its own until then.
const untilEnded int64 = -1

// NoticeEnd has a channel told, once, how an open call ends.
func (tx *Tx) NoticeEnd(channel, id string) error {
	if awaits, err := tx.AwaitsEnd(channel, id); awaits || err != nil {
		return err
	}
	return tx.exec(`INSERT INTO outbox (id, channel, event, subject, posted, due_at, expires_at)
		VALUES (?, ?, ?, ?, '', ?, ?)`, call.NewID(), channel, NoticeEnded, id, untilEnded, int64(math.MaxInt64))
}

// AwaitsEnd reports whether a channel has been told of a call that is still open.
func (r Reader) AwaitsEnd(channel, id string) (bool, error) {
	// The || keeps the database from reading all of the channel's rows by their index.
	const query = `SELECT count(*) FROM outbox WHERE subject = ? AND channel || '' = ? AND due_at = ?`
	n, err := value[int](r, query, id, channel, untilEnded)
	return n > 0, err
}

// RewriteMessages brings the messages that have been posted about a call up to date.
func (tx *Tx) RewriteMessages(id string) error {
	return tx.exec(`UPDATE outbox SET due_at = ? WHERE subject = ? AND due_at = 0`, micros(tx.Now), id)
}

// PutNotice adds a notice, unless there is one with its id.
func (tx *Tx) PutNotice(n Notice) error {
	tx.Wake()
	return tx.exec(`INSERT INTO outbox (id, channel, event, subject, posted, due_at, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING`,
		n.ID, n.Channel, n.Event, n.Subject, n.Posted, micros(n.Due), micros(n.Expires))
}

// PostponeNotice counts a failed attempt, and sets the time of the next.
func (tx *Tx) PostponeNotice(id string, due time.Time) error {
	return tx.exec(`UPDATE outbox SET attempts = attempts + 1, due_at = ? WHERE id = ?`, micros(due), id)
}

// DropNotice removes a notice.
func (tx *Tx) DropNotice(id string) error { return tx.exec(`DELETE FROM outbox WHERE id = ?`, id) }

// DueNotices returns up to limit of a channel's notices whose time has come, oldest first.
func (tx *Tx) DueNotices(channel string, limit int) ([]Notice, error) {
	return list(tx.Reader, func(n *Notice) []any {
		return []any{&n.ID, &n.Channel, &n.Event, &n.Subject, &n.Posted, timeColumn{&n.Due}, timeColumn{&n.Expires}, &n.Attempts}
	}, `SELECT id, channel, event, subject, posted, due_at, expires_at, attempts FROM outbox
		WHERE channel = ? AND due_at BETWEEN 1 AND ? ORDER BY due_at LIMIT ?`, channel, micros(tx.Now), limit)
}

// NextNotice returns when a channel's next notice is due, or zero if it has none.
func (r Reader) NextNotice(channel string) (time.Time, error) {
	due, err := value[int64](r, `SELECT due_at FROM outbox WHERE channel = ? AND due_at > 0 ORDER BY due_at LIMIT 1`, channel)
	return fromMicros(due), err
}

// Undelivered returns how many of a channel's notices should have arrived by now.
func (r Reader) Undelivered(channel string, now time.Time) (int, error) {
	return value[int](r, `SELECT count(*) FROM outbox WHERE channel = ? AND (due_at BETWEEN 1 AND ? OR attempts > 0)`, channel, micros(now))
}

// A ChannelState is what the processes that deliver to a channel share.
type ChannelState struct {
	Owner    string    // the process that is delivering to it
	Until    time.Time // when that process's turn, or else the channel's rest, ends
	Failures int       // in a row
	Problem  string    // of the last of them
	TriedAt  time.Time
}

// ChannelState returns a channel's state, in which the turn of a dead process has ended.
func (s *Store) ChannelState(r Reader, name string) (c ChannelState, err error) {
	err = r.scan([]any{&c.Owner, timeColumn{&c.Until}, &c.Failures, &c.Problem, timeColumn{&c.TriedAt}},
		`SELECT owner, until_at, failures, problem, tried_at FROM channels WHERE name = ?`, name)
	if c.Owner != "" && !s.Alive(c.Owner) {
		c.Owner, c.Until = "", time.Time{}
	}
	return c, err
}

// PutChannelState replaces a channel's state.
func (tx *Tx) PutChannelState(name string, c ChannelState) error {
	return tx.exec(`INSERT INTO channels (name, owner, until_at, failures, problem, tried_at) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET owner = excluded.owner, until_at = excluded.until_at,
			failures = excluded.failures, problem = excluded.problem, tried_at = excluded.tried_at`,
		name, c.Owner, micros(c.Until), c.Failures, c.Problem, micros(c.TriedAt))
}
