package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// Errors of Report.
var (
	ErrOutcome      = errors.New("the outcome must be succeeded, failed or uncertain; a call that was claimed and then not made has failed")
	ErrUnreportable = errors.New("the intent takes no such report")
)

// reportable is what a requester may say of its own call. It may be lying, so none
// of these gives back a limit or a once_per key, as not_sent would.
var reportable = []call.State{call.Succeeded, call.Failed, call.Uncertain}

// Report records what the requester says became of a claimed intent. Saying the same again changes nothing.
func (in Intents) Report(_ context.Context, id string, outcome call.State) (Standing, error) {
	g := in.gate
	g.busy.RLock()
	defer g.busy.RUnlock()
	if !slices.Contains(reportable, outcome) {
		return Standing{}, ErrOutcome
	}
	c, err := in.own(g.store.Call(id))
	if err != nil {
		return Standing{}, err
	}
	snapshot, err := g.authority.Current()
	if err != nil {
		return Standing{}, err
	}
	doubted := outcome == call.Failed && c.Class != call.Read && snapshot.Policy.Tool(c.Server, c.Tool).Errors == config.ErrorsUncertain
	switch {
	case doubted:
		outcome = call.Uncertain
	case outcome == call.Uncertain && !c.Governed():
		outcome = call.Failed // a read leaves nothing in doubt
	}
	dealtWith := g.counterparties(snapshot, c)

	if err := g.store.Update(func(tx *store.Tx) (err error) {
		if c, err = tx.Call(id); err != nil {
			return err
		}
		c.Reservation = dealtWith
		return recordReport(tx, c, outcome)
	}); err != nil {
		return Standing{}, err
	}
	return Standing{ID: c.ID, State: c.State, Next: StepStop, Code: c.Code}, nil
}

func recordReport(tx *store.Tx, c *call.Call, outcome call.State) error {
	switch {
	case c.State == outcome:
		return nil
	case c.State == call.Uncertain, c.State == call.Happened, c.State == call.NotHappened:
		return noteLateReport(tx, c, outcome)
	case c.State != call.Sending:
		return fmt.Errorf("%w: it is %s", ErrUnreportable, c.State)
	case outcome == call.Uncertain:
		return tx.Move(c, outcome, call.CodeOutcomeUncertain, "its requester's report leaves open whether it took effect")
	}
	if err := tx.Move(c, outcome, "", "reported by its requester"); err != nil {
		return err
	}
	return tx.MarkReceived(c, tx.Now) // whoever reports an outcome cannot have missed it
}

// noteLateReport settles nothing: an uncertain call holds its requester back, so
// that requester's word is only evidence for whoever resolves it.
func noteLateReport(tx *store.Tx, c *call.Call, outcome call.State) error {
	record := &audit.Record{Event: audit.AnsweredLate, Call: *c}
	record.Reason = fmt.Sprintf("its requester reported the outcome late, as %s", outcome)
	lines, err := tx.Trace(c.ID)
	if err != nil {
		return err
	}
	for _, line := range lines {
		if entry, err := audit.ParseEntry(line); err != nil || entry.Event == record.Event && entry.Reason == record.Reason {
			return err
		}
	}
	tx.Wake()
	return tx.Record(record)
}

// counterparties works out again whom c deals with, since another process may have claimed it.
func (g *Gate) counterparties(snapshot *authority.Snapshot, c *call.Call) *call.Reservation {
	if !c.Reserves {
		return nil
	}
	k, err := approval.Load(g.store.Reader, snapshot, c)
	if err != nil {
		return nil // they stay unseen, which is the strict way
	}
	a := &attempt{link: &Link{gate: g}, call: *c, tool: k.Tool, facts: k.Facts}
	a.findNeeds()
	return &call.Reservation{Counterparties: a.needs.counterparties}
}
