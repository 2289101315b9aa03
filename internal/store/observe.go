package store

import (
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

// An Observer hears of what this process has written. It is called by the one
// writer, so it must neither wait nor use the store.
type Observer struct {
	// Moved is told of each call that has entered a state, which it did at ChangedAt.
	Moved func(*call.Call)
	// Reads has Moved told of plain reads too.
	Reads bool
	// Joins has Moved told too of a call that a later request has joined.
	Joins bool
	// Committed is told of each transaction, and why it failed if it did.
	Committed func(took time.Duration, err error)
}

// Observe sets the store's one Observer.
func (s *Store) Observe(o Observer) { s.observer.Store(&o) }

// noted returns what the Observer is to hear of a record, or nil.
func (s *Store) noted(r *audit.Record) *call.Call {
	o := s.observer.Load()
	if o == nil || r.Event != string(r.State) && (r.Event != audit.Read || !o.Reads) && (r.Event != audit.Joined || !o.Joins) {
		return nil
	}
	c := r.Call
	c.ChangedAt = call.Now()
	return &c
}

func (tx *Tx) note(c *call.Call) {
	if c != nil {
		tx.moved = append(tx.moved, c)
	}
}

func (s *Store) tellObserver(tx *Tx, took time.Duration, err error) {
	o := s.observer.Load()
	if o == nil {
		return
	}
	o.Committed(took, err)
	if err == nil {
		for _, c := range tx.moved {
			o.Moved(c)
		}
	}
}
