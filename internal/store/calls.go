package store

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

// ErrMoved reports a call that somebody else has moved since it was read.
var ErrMoved = errors.New("the call's state has changed")

// Move puts a call that has not been claimed into a new state, and records that. Finish does the
// rest. No call is stored and no state changes in any other way, so neither can happen off the record.
func (tx *Tx) Move(c *call.Call, state call.State, code call.Code, reason string) error {
	if !c.CanBecome(state) || c.State.Sent() {
		return fmt.Errorf("%w: it is %s", ErrMoved, c.State)
	}
	record := audit.Record{Event: string(state), Call: *c}
	record.State, record.Code, record.Reason = state, code, reason
	wasStored := c.Seq != 0
	if err := tx.move(c, &record); err != nil || !wasStored || state != call.Sending {
		return err
	}
	return tx.count(c, c.Seq) // its request is no longer among those of calls that may come to nothing
}

// move makes record the latest of c, and c what the record says.
func (tx *Tx) move(c *call.Call, record *audit.Record) error {
	moved := &record.Call
	state := moved.State
	moved.LastSeq, moved.ChangedAt, moved.ReceivedAt = tx.head.Seq+1, tx.Now, time.Time{}
	moved.Reserves = c.Reserves || c.Reservation != nil && state != call.Denied
	if c.Intent || c.Own() && state != call.Sending || state != call.Sending && state != call.Succeeded && state != call.Failed {
		moved.Owner = "" // there is nothing to send, and no answer to hand over
	}
	var err error
	if c.Seq == 0 {
		moved.Seq = moved.LastSeq
		err = tx.insertCall(moved)
	} else {
		err = tx.updateCall(moved, c.LastSeq)
	}
	if err == nil {
		err = errors.Join(tx.noticeMove(c, filedAs(moved)), tx.moveReservation(moved))
	}
	if err != nil {
		return err
	}
	tx.append(c.ID, record.Body())
	tx.note(tx.store.noted(record))
	inDoubt := c.NeedsResolving() || moved.NeedsResolving()
	if inDoubt {
		clear(tx.doubtful)
	}
	// Only a held call has others asleep on it; those who join another one poll.
	// An inbox also sleeps until there is something for a person.
	tx.wake = tx.wake || c.WasHeld() || inDoubt || c.Undoes != "" // the next undo of its run waits for it
	*c = *moved
	return nil
}

// unjudged is what a call's row has for a state if no rule ever saw the call.
const unjudged call.State = "unjudged"

// RecordUnjudged appends the one record of a write that ended before any rule saw it.
// It also gets a row, which is how lists find it among the many reads.
func (tx *Tx) RecordUnjudged(record *audit.Record, request Detail) error {
	row := record.Call
	row.State, row.Tracking = unjudged, call.Tracking{Seq: tx.head.Seq + 1, LastSeq: tx.head.Seq + 1}
	return errors.Join(tx.insertCall(&row), tx.Record(record), tx.Keep(&row, request))
}

// filedAs returns the state under which c's row is found. A call whose resolution
// proved wrong is filed with the uncertain ones, so that every queue shows it.
func filedAs(c *call.Call) call.State {
	if c.NeedsResolving() {
		return call.Uncertain
	}
	return c.State
}

func (tx *Tx) insertCall(c *call.Call) error {
	delete(tx.newTwins, c.Twin)
	return tx.exec(`INSERT INTO calls (seq, id, last_seq, state, agent, instance, tool, twin, owner, deadline, waiting_until)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		c.Seq, c.ID, c.LastSeq, string(c.State), c.Agent, c.Instance, c.Tool, c.Twin, c.Owner, micros(c.Deadline()), micros(c.WaitingUntil))
}

func (tx *Tx) updateCall(c *call.Call, lastSeq int64) error {
	const update = `UPDATE calls SET last_seq = ?, state = ?, owner = ?, deadline = ?, received_at = 0 WHERE seq = ? AND last_seq = ?`
	args := []any{c.LastSeq, string(filedAs(c)), c.Owner, micros(c.Deadline()), c.Seq, lastSeq}
	if sure, err := tx.stillSending(c.Seq, lastSeq); err != nil {
		return err
	} else if sure {
		return tx.exec(update, args...)
	}
	rows, err := tx.change(update, args...)
	if err == nil && rows == 0 {
		return ErrMoved
	}
	return err
}

// MarkReceived notes that c's outcome reached its requester at the given time,
// or with a zero time that it did not, and ends its owner's part in it.
func (tx *Tx) MarkReceived(c *call.Call, at time.Time) error {
	return tx.exec(`UPDATE calls SET owner = '', received_at = CASE WHEN received_at = 0 THEN ? ELSE received_at END WHERE seq = ? AND state = ?`,
		micros(at), c.Seq, string(filedAs(c)))
}

// MarkWaiting notes that c's requester is there until the given time.
func (tx *Tx) MarkWaiting(c *call.Call, until time.Time) error {
	return tx.exec(`UPDATE calls SET waiting_until = ? WHERE seq = ? AND waiting_until < ?`, micros(until), c.Seq, micros(until))
}

// MarkGone takes back a MarkWaiting, unless a later one has replaced it.
func (tx *Tx) MarkGone(c *call.Call, until time.Time) error {
	return tx.exec(`UPDATE calls SET waiting_until = 0 WHERE seq = ? AND waiting_until = ?`, c.Seq, micros(until))
}

// MarkSendNow asks any process that has c's instance to send it once it is approved.
func (tx *Tx) MarkSendNow(c *call.Call) error {
	tx.Wake()
	return tx.exec(`UPDATE calls SET send_now = 1 WHERE seq = ?`, c.Seq)
}

// UnmarkSendNow leaves an approved call to wait for its requester after all.
func (tx *Tx) UnmarkSendNow(c *call.Call) error {
	tx.Wake()
	return tx.exec(`UPDATE calls SET send_now = 0 WHERE seq = ? AND state = 'approved'`, c.Seq)
}

const selectCalls = `SELECT c.seq, c.last_seq, c.twin, c.owner, c.received_at, c.waiting_until, c.send_now = 1, r.line
	FROM calls c LEFT JOIN records r ON r.seq = c.last_seq WHERE `

// The states are spelt out in each query so that the partial indexes apply.
const (
	isWaiting = `(c.state = 'pending' OR c.state = 'approved')`
	isOpen    = `(c.state = 'pending' OR c.state = 'approved' OR c.state = 'sending' OR c.state = 'uncertain')`

	isForwarded = `c.state = 'forwarded'`
)

func (r Reader) calls(where string, args ...any) (calls []*call.Call, err error) {
	err = r.each(func(row scanner) error {
		c, err := r.scanCall(row)
		calls = append(calls, c)
		return err
	}, selectCalls+where, args...)
	return calls, err
}

func (r Reader) scanCall(row scanner) (*call.Call, error) {
	var t call.Tracking
	var line []byte
	if err := row.Scan(&t.Seq, &t.LastSeq, &t.Twin, &t.Owner, timeColumn{&t.ReceivedAt}, timeColumn{&t.WaitingUntil}, &t.SendNow, &line); err != nil {
		return nil, err
	}
	if line == nil && r.tx != nil {
		line = r.tx.bufferedLine(t.LastSeq)
	}
	entry, err := audit.ParseEntry(line)
	if err != nil {
		return nil, fmt.Errorf("record %d cannot be read; run `writehold audit verify`", t.LastSeq)
	}
	t.ChangedAt = entry.Time
	entry.Tracking = t
	return &entry.Call, nil
}

func (tx *Tx) bufferedLine(seq int64) []byte {
	if i := int64(len(tx.buffered)) - 1 - (tx.head.Seq - seq); i >= 0 && i < int64(len(tx.buffered)) {
		return []byte(tx.buffered[i].line)
	}
	return nil
}

func (r Reader) firstCall(where string, args ...any) (*call.Call, error) {
	calls, err := r.calls(where, args...)
	if err != nil || len(calls) == 0 {
		return nil, err
	}
	return calls[0], nil
}

// Call returns the stored call with the given id. A plain read that passed or was
// refused before it was judged, and a write that ran unjudged, have only their record.
func (r Reader) Call(id string) (*call.Call, error) {
	if err := r.flushed(); err != nil {
		return nil, err
	}
	c, err := r.firstCall(`c.seq IN (SELECT seq FROM records WHERE call_id = ?)`, id)
	if err == nil && (c == nil || c.ID != id || c.State == "") {
		return nil, ErrUnknownCall
	}
	return c, err
}

// LatestTwin returns the newest call with the given twin digest, on any instance, or nil.
func (r Reader) LatestTwin(twin string) (*call.Call, error) {
	if r.tx != nil && r.tx.newTwins[twin] {
		return nil, nil
	}
	return r.firstCall(`c.twin = ? ORDER BY c.seq DESC LIMIT 1`, twin)
}

// LatestTwinOn is LatestTwin on c's own instance.
func (r Reader) LatestTwinOn(c *call.Call) (*call.Call, error) {
	return r.firstCall(`c.twin = ? AND c.instance = ? ORDER BY c.seq DESC LIMIT 1`, c.Twin, c.Instance)
}

const sentStates = `('sending', 'forwarded', 'succeeded', 'failed', 'uncertain', 'happened', 'not_happened')`

// LatestSentTwin is LatestTwinOn among the calls that left.
func (r Reader) LatestSentTwin(c *call.Call) (*call.Call, error) {
	return r.firstCall(`c.twin = ? AND c.instance = ? AND c.state IN `+sentStates+` ORDER BY c.seq DESC LIMIT 1`, c.Twin, c.Instance)
}

// UnheardElsewhere returns the calls like c that other instances have sent since
// its own last did, and whose outcome has not reached their requester.
func (r Reader) UnheardElsewhere(c *call.Call) ([]*call.Call, error) {
	return r.likeSinceSent(c, `c.received_at = 0 AND c.state IN ('sending', 'forwarded', 'succeeded', 'failed', 'happened')`)
}

// VoidedByRestore reports whether a restore has ended a call like c, on any instance
// of its server, since c's own last sent one. That call may have run after the backup.
func (r Reader) VoidedByRestore(c *call.Call) (bool, error) {
	ended, err := r.likeSinceSent(c, `c.state = 'invalidated'`)
	return slices.ContainsFunc(ended, func(other *call.Call) bool { return other.Code == call.CodeRestored && other.Server == c.Server }), err
}

func (r Reader) likeSinceSent(c *call.Call, where string) ([]*call.Call, error) {
	return r.calls(`c.twin = ? AND `+where+`
		AND c.seq > (SELECT coalesce(max(seq), 0) FROM calls WHERE twin = ? AND instance = ? AND state IN `+sentStates+`)`,
		c.Twin, c.Twin, c.Instance)
}

// OpenCalls returns the calls that have not ended, oldest first.
func (r Reader) OpenCalls() ([]*call.Call, error) { return r.calls(isOpen + ` ORDER BY +c.seq`) }

// WaitingCalls returns the calls that are held and may yet be sent.
func (r Reader) WaitingCalls() ([]*call.Call, error) { return r.calls(isWaiting) }

// ForwardedCalls returns those that a gateway behind this one holds. They are in no queue here.
func (r Reader) ForwardedCalls() ([]*call.Call, error) { return r.calls(isForwarded) }

// CallsToCollect returns the forwarded calls that need not wait for their requester.
func (r Reader) CallsToCollect() ([]*call.Call, error) {
	return r.calls(isForwarded + ` AND c.send_now = 1`)
}

// CallsToSend returns the ids of the approved calls that need not wait for their requester.
func (r Reader) CallsToSend() ([]string, error) {
	const query = `SELECT c.id FROM calls c WHERE c.state = 'approved' AND c.send_now = 1`
	return list(r, func(id *string) []any { return []any{id} }, query)
}

// PendingCount returns how many of an agent's calls wait for a decision.
func (r Reader) PendingCount(agent string) (int, error) {
	return value[int](r, `SELECT count(*) FROM calls WHERE state = 'pending' AND agent = ?`, agent)
}

// Rejections returns the latest rejected calls of c's agent to c's tool, newest first.
func (r Reader) Rejections(c *call.Call, limit int) ([]*call.Call, error) {
	return r.calls(`c.state = 'rejected' AND c.agent = ? AND c.instance = ? AND c.tool = ? ORDER BY c.seq DESC LIMIT ?`,
		c.Agent, c.Instance, c.Tool, limit)
}

// Doubts returns the calls to a tool that need resolving, or will be found to
// because their sender has died or their report is overdue.
func (tx *Tx) Doubts(tool string) ([]*call.Call, error) {
	if doubts, known := tx.doubtful[tool]; known {
		return doubts, nil
	}
	var seqs []int64
	err := tx.each(func(row scanner) error {
		var seq int64
		var owner string
		err := row.Scan(&seq, &owner)
		if !tx.store.Alive(owner) {
			seqs = append(seqs, seq)
		}
		return err
	}, `SELECT seq, '' FROM calls WHERE state = 'uncertain' AND tool = ?
		UNION ALL SELECT seq, owner FROM calls WHERE state = 'sending' AND tool = ? AND owner <> ? AND deadline <= ?`,
		tool, tool, tx.store.self, micros(tx.Now))
	if err != nil {
		return nil, err
	}
	var doubts []*call.Call
	for _, seq := range seqs {
		c, err := tx.firstCall(`c.seq = ?`, seq)
		if err != nil {
			return nil, err
		}
		doubts = append(doubts, c)
	}
	tx.doubtful[tool] = doubts
	return doubts, nil
}

// OpenCounts returns how many calls have not ended, by state.
func (r Reader) OpenCounts() (map[string]int, error) {
	counts := map[string]int{}
	err := r.each(func(row scanner) error {
		var state string
		var n int
		err := row.Scan(&state, &n)
		counts[state] = n
		return err
	}, `SELECT c.state, count(*) FROM calls c WHERE `+isOpen+` GROUP BY c.state`)
	return counts, err
}
