package store

import (
	"errors"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store/backup"
)

// Restored is the event of a restore. Whatever the store recorded between the backup and it is lost.
const Restored = "restored"

// Voided counts what a restore ended, since it may have been spent after the backup was made.
type Voided struct {
	Waiting, Sending, Grants, Staged int
}

// forgotten are the tables that a restore empties: what could still be
// submitted or signed, open sessions, and what belonged to running processes.
var forgotten = []string{"grants", "staged", "proposals", "marks", "holds", "owners", "serving", "channels", "mail"}

const whyVoid = "the store was restored from a backup"

// void ends things on the record, so that putting a row or a signature back revives none of them.
// A change token is redeemed only while its call is sending.
func (tx *Tx) void(from backup.Header) (v Voided, err error) {
	if err := tx.Record(&audit.Record{Event: Restored, Call: call.Call{
		Reason: fmt.Sprintf("from a backup of %d records, made at %s", from.Records, from.MadeAt.UTC().Format(time.RFC3339)),
	}}); err != nil {
		return v, err
	}
	open, err := tx.OpenCalls()
	if err != nil {
		return v, err
	}
	for _, c := range open {
		switch {
		case c.State.Waiting():
			v.Waiting++
			err = tx.Move(c, call.Invalidated, call.CodeRestored, whyVoid+" in which it was still waiting")
		case c.State == call.Sending && c.Governed():
			v.Sending++
			err = tx.Move(c, call.Uncertain, call.CodeOutcomeUncertain, whyVoid+" in which it was being sent")
		case c.State == call.Sending:
			err = tx.Move(c, call.Failed, call.CodeRestored, whyVoid+" in which it was being sent")
		}
		if err != nil {
			return v, err
		}
	}
	v.Grants, err = tx.voidGrants()
	if err != nil {
		return v, err
	}
	err = tx.scan([]any{&v.Staged}, `SELECT count(*) FROM staged WHERE waits_for <> ''`)
	for _, table := range forgotten {
		err = errors.Join(err, tx.exec(`DELETE FROM `+table))
	}
	return v, err
}

func (tx *Tx) voidGrants() (int, error) {
	ids, err := tx.lines(`SELECT id FROM grants ORDER BY id`)
	if err != nil {
		return 0, err
	}
	for _, id := range ids {
		latest, err := tx.LatestRecord(string(id))
		if err == nil && latest != nil { // without a record it has no force
			record := &audit.Record{Event: audit.GrantRevoked, Used: latest.Used, Call: latest.Call}
			record.Approvers, record.Reason = nil, whyVoid
			err = tx.Record(record)
		}
		if err != nil {
			return 0, err
		}
	}
	return len(ids), nil
}
