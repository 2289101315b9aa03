package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

// A database can lose commits and still be sound: its write-ahead log is
// damaged, an older copy is put back, or a failover drops the last moments. An
// approval that was spent is then there to spend again. So the log is compared
// with a logEnd that was kept outside, and one that falls short is treated as a
// restored backup.

// LostEnd is the event of finding that the store no longer has its latest records.
const LostEnd = "lost_end"

// errWentBack ends a process's writing for good, since what it remembers of calls and of the policy may be lost.
var errWentBack = errors.New("it has lost its end since this process started; " +
	"restart writehold, and see `writehold status`")

// refuseEmptied keeps a new store from taking the place of one whose database has been emptied or deleted.
func (s *Store) refuseEmptied() error {
	remains := s.end.path()
	if !s.Shared() {
		remains += " and any " + databaseFile + " beside it"
	}
	return fmt.Errorf("its database is empty or gone, and a new one would forget what has been sent; "+
		"put a backup into a new state folder or an empty database with `writehold restore`, "+
		"or to start afresh delete %s", remains)
}

// emptied is asked before SQLite opens the file, since it deletes the write-ahead log of an empty one.
func (s *Store) emptied() bool {
	used := s.end.written() // first, since another process may be making the store
	info, err := os.Stat(filepath.Join(s.Dir, databaseFile))
	if err != nil {
		return used && errors.Is(err, os.ErrNotExist)
	}
	return info.Size() == 0
}

// reaches reports whether the log, whose head is h, has the record at which end stands.
func (r Reader) reaches(h head, end logEnd) (bool, error) {
	if end.Seq >= h.Seq {
		return end.Head == h.Head, nil
	}
	stored, found, err := r.recordAt(end.Seq)
	return !found || stored == end.Head, err // one that is not found has been archived, or is for Verify to report
}

// lost reports whether the log falls short of end, and nothing has been done about that since.
func (r Reader) lost(h head, end logEnd) (bool, error) {
	reached, err := r.reaches(h, end)
	if reached || err != nil {
		return false, err
	}
	losses, err := r.Losses()
	for _, loss := range losses {
		if micros(loss.Time) > end.at {
			return false, nil
		}
	}
	return err == nil, err
}

// Losses returns the record of each restore and each lost end, oldest first.
func (r Reader) Losses() (losses []*audit.Entry, err error) {
	lines, err := r.lines(`SELECT line FROM records WHERE call_id = '' AND (line LIKE ? OR line LIKE ?) ORDER BY seq`,
		`%"event":"`+Restored+`"%`, `%"event":"`+LostEnd+`"%`)
	for _, line := range lines {
		if entry, err := audit.ParseEntry(line); err == nil {
			losses = append(losses, entry)
		}
	}
	return losses, err
}

// keptEnd reads the endFile. A replica need not have a state folder that it can use.
func (s *Store) keptEnd() (logEnd, error) {
	end, err := s.end.read(s.Key)
	if s.Shared() {
		return end, nil
	}
	return end, err
}

// keepEnd follows a commit. One without records may not have synced the head that it found, so it does not count.
func (c *committer) keepEnd(tx *Tx) error {
	c.reached = tx.head.endAt(tx.Now)
	if tx.head.Seq == tx.start.Seq {
		return nil
	}
	err := c.store.end.advance(c.store.Key, c.reached, c.checkedEnd)
	if c.store.Shared() {
		return nil
	}
	return err
}

// checkEndAtOpen freezes a store that has lost its end. Otherwise it only reads.
func (c *committer) checkEndAtOpen() (err error) {
	s := c.store
	c.checkedEnd, err = s.keptEnd() // before the head, which is then at least as late
	if err != nil {
		return err
	}
	h, err := s.readHead()
	if errors.Is(err, ErrHeadForged) {
		return nil // whoever verifies or writes reports it
	}
	if err != nil {
		return err
	}
	lost, err := s.lost(h, c.checkedEnd)
	if !lost {
		c.reached = h.endAt(call.Now())
		return err
	}
	tx, err := c.freezeIfLost(c.checkedEnd)
	if err != nil {
		return err
	}
	return c.keepEnd(tx)
}

// checkEnd returns errWentBack if the log no longer has all that this process
// knows of. It asks only on a new connection, or if the log has got shorter.
func (c *committer) checkEnd(tx *Tx) error {
	connection := c.db.connections()
	if connection == c.checkedConnection && tx.start.Seq >= c.reached.Seq {
		return nil
	}
	for _, end := range c.seenEnds() {
		reached, err := tx.reaches(tx.start, end)
		if err != nil {
			return err
		}
		if !reached {
			return errWentBack
		}
	}
	kept, err := c.store.keptEnd() // another process on this machine may have got further
	if err != nil {
		return err
	}
	c.checkedEnd = kept
	switch lost, err := tx.lost(tx.start, kept); {
	case err != nil:
		return err
	case lost:
		return errWentBack
	}
	c.checkedConnection = connection
	return nil
}

// An epochSeen is the highest epoch that a process has read, and where the log
// stood then. If that is lost, another statement may come to have its number.
type epochSeen struct {
	mu    sync.Mutex
	epoch int64
	end   logEnd
}

func (e *epochSeen) note(h head) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if h.epoch > e.epoch {
		e.epoch, e.end = h.epoch, h.endAt(call.Now())
	}
}

func (c *committer) seenEnds() []logEnd {
	seen := &c.store.epochSeen
	seen.mu.Lock()
	defer seen.mu.Unlock()
	return []logEnd{c.reached, seen.end}
}

// stopAfterLoss follows errWentBack. Until the store is frozen, each later commit comes here again.
func (c *committer) stopAfterLoss() error {
	if _, err := c.freezeIfLost(append(c.seenEnds(), c.checkedEnd)...); err != nil {
		return err
	}
	c.wentBack = true
	c.store.wake.wakeAll()
	return errWentBack
}

// freezeIfLost voids and freezes as a restore does, in a transaction of its own, unless another process has.
func (c *committer) freezeIfLost(ends ...logEnd) (tx *Tx, err error) {
	err = c.transact(func() (wake bool, err error) {
		tx, err = c.txAtHead()
		if err != nil {
			return false, err
		}
		for _, end := range ends {
			lost, err := tx.lost(tx.start, end)
			if err != nil {
				return false, err
			}
			if lost {
				return true, tx.voidAfterLoss(end)
			}
		}
		return false, nil
	})
	if err != nil {
		return nil, fmt.Errorf("it has lost its end, and could not be frozen (%w); if that lasts, "+
			"put a backup into a new state folder or database with `writehold restore`", err)
	}
	return tx, nil
}

func (tx *Tx) voidAfterLoss(end logEnd) error {
	const cause = "the store has lost its end"
	detail := fmt.Sprintf("%s: it no longer has record %d, of %s, so it may have forgotten calls that ran",
		cause, end.Seq, fromMicros(end.at).Format(time.RFC3339))
	_, err := tx.void(rewind{
		event:        LostEnd,
		detail:       detail,
		cause:        cause,
		freezeReason: detail,
		rotations:    end.rotations,
	})
	return err
}
