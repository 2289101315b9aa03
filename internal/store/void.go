package store

import (
	"errors"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

// Restored is the event of a restore. Whatever the store recorded between the backup and it is lost.
const Restored = "restored"

// Voided counts what a restore ended, since it may have been spent after the backup was made.
type Voided struct {
	Waiting, Sending, Grants, Staged int
}

// emptiedTables are the tables that void empties: what could still be
// submitted or signed, open sessions, and what belonged to running processes.
var emptiedTables = []string{
	"grants", "delegations", "staged", "proposals", "marks", "holds", "turns", "owners", "serving", "channels", "mail",
}

// A rewind is how a store came to be at an earlier state: by a restore, or by losing its end.
type rewind struct {
	event, detail string // of its record
	cause         string // why each call and grant ends
	freezeReason  string
	rotations     int // how many of the key's may have been forgotten
}

// void completes a transaction that ends whatever may have been spent since, and freezes every act.
func (tx *Tx) void(why rewind) (v Voided, err error) {
	freeze := tx.store.location.Freeze
	if freeze == nil {
		return v, errors.New("this program cannot freeze a store")
	}
	if err := tx.Record(&audit.Record{Event: why.event, Call: call.Call{Reason: why.detail}}); err != nil {
		return v, err
	}
	v, err = tx.endUnspent(why.cause)
	if err != nil {
		return v, err
	}
	if err := tx.repeatRotations(why.rotations); err != nil {
		return v, err
	}
	if err := freeze(tx, why.freezeReason); err != nil {
		return v, err
	}
	return v, tx.finish(true)
}

// endUnspent ends things on the record, so that putting a row or a signature back revives none of them.
// A change token is redeemed only while its call is sending.
func (tx *Tx) endUnspent(cause string) (v Voided, err error) {
	open, err := tx.OpenCalls()
	if err != nil {
		return v, err
	}
	wasWaiting := cause + ", and is back at a time when this call was waiting"
	wasSending := cause + ", and is back at a time when this call was being sent"
	for _, c := range open {
		switch {
		case c.State.Waiting():
			v.Waiting++
			err = tx.Move(c, call.Invalidated, call.CodeRestored, wasWaiting)
		case c.State == call.Sending:
			lost := call.Outcome{State: call.Failed, Witness: call.FromNobody, Refusal: call.Refusal{Code: call.CodeRestored, Reason: wasSending}}
			if c.Governed() && !c.Own() {
				v.Sending++
				lost.State, lost.Code = call.Uncertain, call.CodeOutcomeUncertain
			}
			err = tx.Finish(c, lost, Detail{})
		}
		if err != nil {
			return v, err
		}
	}
	v.Grants, err = tx.voidGrants(cause)
	if err == nil {
		err = tx.voidDelegations(cause)
	}
	if err != nil {
		return v, err
	}
	err = tx.scan([]any{&v.Staged}, `SELECT count(*) FROM staged WHERE waits_for <> '' AND waits_for NOT LIKE ' %'`)
	for _, table := range emptiedTables {
		err = errors.Join(err, tx.exec(`DELETE FROM `+table))
	}
	return v, err
}

func (tx *Tx) voidGrants(cause string) (int, error) {
	ids, err := tx.lines(`SELECT id FROM grants ORDER BY id`)
	if err != nil {
		return 0, err
	}
	for _, id := range ids {
		latest, err := tx.LatestRecord(string(id))
		if err == nil && latest != nil { // without a record it has no force
			record := &audit.Record{Event: audit.GrantRevoked, Used: latest.Used, Call: latest.Call}
			record.Approvers, record.Reason = nil, cause
			err = tx.Record(record)
		}
		if err != nil {
			return 0, err
		}
	}
	return len(ids), nil
}
