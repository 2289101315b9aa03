package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/record/audit"
)

const (
	// lazyInterval is the least time between commits that nobody waits for.
	lazyInterval = 20 * time.Millisecond
	// gatherInterval is the longest that a write waits for others to share its sync.
	gatherInterval = time.Millisecond
	// retryInterval is how soon queued writes are tried again after a failure.
	retryInterval = 250 * time.Millisecond
	// signInterval is the longest that a record stays without a checkpoint.
	signInterval = 10 * time.Second
	// crowd is how many writes under way make a store Crowded.
	crowd = 8
	// maxQueued is how many writes may wait before Ready holds new reads back.
	maxQueued = 8192
)

// ErrUnavailable wraps every failure to write.
var ErrUnavailable = errors.New("the store cannot be written")

// A write is one function to run in a transaction.
type write struct {
	run  func(*Tx) error
	done chan error // nil if nobody waits; such a write is tried until it commits
	twin string     // the twin digest that run will look up, if it is known; see prefetch
	err  error
}

// A committer runs all of a process's writes, many to a transaction, so that
// callers share one sync to disk.
type committer struct {
	store *Store
	db    database

	mu      sync.Mutex
	queue   []write
	waiters int       // how many writes in the queue somebody waits for
	since   time.Time // when the first of those came
	closing bool

	committing sync.Mutex // see Still

	kick    chan struct{}
	stopped chan struct{}
	queued  atomic.Int64
	writers atomic.Int64          // calls under way that will soon Update
	failure atomic.Pointer[error] // of the last commit

	// The rest belongs to the loop.
	lastCommit, lastSigned time.Time
	unsigned               bool
	retry                  []write
	unsure                 unsureCommit

	checkedEnd        logEnd // what the endFile held when it was last compared with the log
	reached           logEnd // where the log stood at this process's last commit, or else when it opened
	checkedConnection int    // the last on which checkEnd passed
	wentBack          bool   // see errWentBack
}

// An unsureCommit reported failure, and may have persisted all the same.
type unsureCommit struct {
	head   audit.Head // its last record
	writes int        // how many of the writes to retry were in it
}

func newCommitter(s *Store, create bool) (*committer, error) {
	c := &committer{store: s, db: s.db, kick: make(chan struct{}, 1), stopped: make(chan struct{})}
	if err := c.migrate(create); err != nil {
		return nil, err
	}
	if s.Shared() {
		_ = os.MkdirAll(filepath.Join(s.Dir, locksFolder), 0o700) // for the endFile, which a replica may do without
	}
	if err := c.checkEndAtOpen(); err != nil {
		return nil, err
	}
	go c.loop()
	return c, nil
}

// Update runs f in a transaction and returns once that is synced to disk.
//
// If f returns an error it must not have written. After ErrUnavailable the
// caller cannot know whether the write persisted.
func (s *Store) Update(f func(*Tx) error) error { return s.UpdateCall("", f) }

// Expect says that the caller will Update once or more before it calls done.
// While many are expected, a commit waits a moment for half of them, since a
// sync costs as much as several calls. One or two callers never wait.
func (s *Store) Expect() (done func()) {
	s.writer.writers.Add(1)
	return func() { s.writer.writers.Add(-1) }
}

// Crowded reports whether so many calls share this process's commits that one which can use Later should.
// It is never true of a store that replicas share, since there a caller's next call may go to another process.
func (s *Store) Crowded() bool { return s.writer.writers.Load() >= crowd && !s.Shared() }

// Later queues f to run in a moment, before any later Update of this process,
// and again after each failure until it commits.
func (s *Store) Later(f func(*Tx) error) { s.writer.enqueue(write{run: f}) }

// Still runs f between two of this process's transactions. A process that is
// stopped inside one keeps every other from writing.
func (s *Store) Still(f func()) {
	s.writer.committing.Lock()
	defer s.writer.committing.Unlock()
	f()
}

// Ready returns an error while the store is failing, and waits while the queue
// is full. It is the check before a read, whose record is written afterwards.
func (s *Store) Ready() error {
	if err := s.writer.failure.Load(); err != nil {
		return *err
	}
	if s.writer.queued.Load() >= maxQueued {
		return s.Update(func(*Tx) error { return nil })
	}
	return nil
}

func (c *committer) enqueue(w write) {
	c.mu.Lock()
	if c.closing {
		c.mu.Unlock()
		if w.done != nil {
			w.done <- fmt.Errorf("%w: writehold is shutting down", ErrUnavailable)
		}
		return
	}
	wake := len(c.queue) == 0
	c.queue = append(c.queue, w)
	if w.done != nil {
		c.waiters++
		if c.waiters == 1 {
			c.since = time.Now()
		}
		wake = c.waiters == 1 || c.enoughWaiters()
	}
	c.queued.Add(1)
	c.mu.Unlock()
	if wake {
		c.wakeLoop()
	}
}

// enoughWaiters reports whether half of the expected writes have come; see Expect.
func (c *committer) enoughWaiters() bool { return 2*int64(c.waiters) >= c.writers.Load() }

func (c *committer) wakeLoop() {
	select {
	case c.kick <- struct{}{}:
	default:
	}
}

func (c *committer) loop() {
	defer close(c.stopped)
	timer := time.NewTimer(0)
	for {
		c.mu.Lock()
		closing := c.closing
		due, needed := c.nextCommit()
		if closing && len(c.queue)+len(c.retry) == 0 && !c.unsigned {
			needed = false // nothing is left that is worth waiting for a store that fails
		}
		var batch []write
		ready := needed && (closing || !time.Now().Before(due))
		if ready {
			batch, c.queue, c.waiters = c.queue, make([]write, 0, len(c.queue)), 0
		}
		c.mu.Unlock()

		switch {
		case ready:
			c.committing.Lock()
			c.commit(batch, closing)
			c.committing.Unlock()
		case needed:
			timer.Reset(time.Until(due))
		}
		if closing {
			return
		}
		if !ready {
			select {
			case <-c.kick:
			case <-timer.C:
			}
		}
	}
}

// nextCommit says when the next transaction is due, if there is need of one.
func (c *committer) nextCommit() (due time.Time, needed bool) {
	switch {
	case c.waiters > 0 && c.enoughWaiters():
		return time.Time{}, true
	case c.waiters > 0:
		return c.since.Add(gatherInterval), true
	case c.failure.Load() != nil:
		return c.lastCommit.Add(retryInterval), true
	case len(c.queue) > 0:
		return c.lastCommit.Add(lazyInterval), true
	}
	return c.lastSigned.Add(signInterval), c.unsigned
}

// commit runs a batch. A crash before COMMIT returns leaves all of it or none,
// and nobody has been told that it was written.
func (c *committer) commit(batch []write, closing bool) {
	began := time.Now()
	// While the store fails, each attempt signs, so that it has something to write.
	sign := closing || c.failure.Load() != nil || time.Since(c.lastSigned) >= signInterval
	tx, attempted, err := c.runBatch(batch, sign)
	c.lastCommit = time.Now()
	c.store.tellObserver(tx, c.lastCommit.Sub(began), err)
	if err != nil {
		c.fail(batch, fmt.Errorf("%w: %w", ErrUnavailable, blameDisk(c.store.Dir, err)))
		if attempted.Seq > 0 {
			c.unsure = unsureCommit{attempted, len(c.retry)}
		}
		return
	}

	c.queued.Add(-int64(len(c.retry) + len(batch)))
	c.failure.Store(nil)
	c.retry, c.unsigned = nil, !sign && (c.unsigned || tx.head.Seq > tx.start.Seq)
	if sign {
		c.lastSigned = c.lastCommit
	}
	if tx.wake {
		c.store.wake.wakeAll()
	}
	for _, w := range batch {
		if w.done != nil {
			w.done <- w.err
		}
	}
}

// runBatch is the transaction. Attempted is the last record that it tried to commit, if it got so far.
func (c *committer) runBatch(batch []write, sign bool) (tx *Tx, attempted audit.Head, err error) {
	if c.wentBack {
		return nil, attempted, errWentBack
	}
	err = c.transact(func() (wake bool, err error) {
		tx, err = c.txAtHead()
		if err != nil {
			return false, err
		}
		if err := c.checkEnd(tx); err != nil {
			return false, err
		}
		if c.store.Shared() {
			if err := tx.prefetch(batch); err != nil {
				return false, err
			}
		}
		if err := errors.Join(tx.runAll(c.retry), tx.runAll(batch)); err != nil {
			return false, err
		}
		err = tx.finish(sign)
		if err == nil && tx.head.Seq > tx.start.Seq {
			attempted = tx.head.Head
		}
		return tx.wake, err
	})
	switch {
	case err == nil:
		err = c.keepEnd(tx) // before anyone is told, and so before a claimed call leaves
	case errors.Is(err, errWentBack):
		err = c.stopAfterLoss()
	}
	return tx, attempted, err
}

func (c *committer) fail(batch []write, err error) {
	c.failure.Store(&err)
	for _, w := range batch {
		if w.done == nil {
			c.retry = append(c.retry, w)
			continue
		}
		c.queued.Add(-1)
		w.done <- err
	}
}

// txAtHead starts a Tx at the log's head. If a commit that reported failure did
// persist, its queued writes are dropped here, so that none is recorded twice.
func (c *committer) txAtHead() (*Tx, error) {
	tx := c.newTx(head{})
	start, err := tx.readHead()
	if err != nil {
		return nil, err
	}
	tx.start, tx.head, tx.Now = start, start, c.db.began()
	if c.unsure.writes > 0 {
		stored, _, err := tx.recordAt(c.unsure.head.Seq)
		if err != nil {
			return nil, err
		}
		if stored == c.unsure.head {
			c.queued.Add(-int64(c.unsure.writes))
			c.retry = c.retry[c.unsure.writes:]
		}
		c.unsure = unsureCommit{}
	}
	return tx, nil
}

func (c *committer) transact(f func() (wake bool, err error)) error {
	if err := c.db.begin(); err != nil {
		return err
	}
	wake, err := f()
	if err == nil {
		err = c.db.commit(wake)
	}
	if err != nil {
		c.db.rollback()
	}
	return err
}

func (c *committer) close() error {
	c.mu.Lock()
	c.closing = true
	c.mu.Unlock()
	c.wakeLoop()
	<-c.stopped
	if failure := c.failure.Load(); failure != nil && len(c.retry) > 0 {
		return fmt.Errorf("%d queued writes were lost: %w", len(c.retry), *failure)
	}
	return nil
}
