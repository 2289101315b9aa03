package record

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
)

func TestApprovalsWrittenIntoTheDatabaseSendNothing(t *testing.T) {
	t.Parallel()
	for name, decisions := range map[string]string{
		"state alone": "",
		"a made-up signature": `INSERT INTO decisions (call_id, approver, statement, signature)
			SELECT ?1, approver, replace(statement, call_id, ?1), 'made up' FROM decisions`,
		"another call's decision": `INSERT INTO decisions (call_id, approver, statement, signature)
			SELECT ?1, approver, statement, signature FROM decisions`,
		"another call's signature": `INSERT INTO decisions (call_id, approver, statement, signature)
			SELECT ?1, approver, replace(statement, call_id, ?1), signature FROM decisions`,
	} {
		t.Run(name, func(t *testing.T) {
			w, ledger := Books{Signed: true}.Open(t)
			host := Bookkeeper(w)
			w.As("dana", "approve", host.Call("post_entry", `{"amount":1}`).Held()).OK()
			id := host.Call("post_entry", Entry).Held()

			if decisions != "" {
				w.SQL(decisions, id)
			}
			// The row and the record are made to look like those of the approved call.
			w.SQL(`UPDATE calls SET state = 'approved' WHERE id = ?`, id)
			w.SQL(`UPDATE records SET line = json_set(line, '$.state', 'approved', '$.collect_by', line ->> 'expires_at') WHERE call_id = ?`, id)
			Want(t, "isError of the wait", host.Wait(id).IsError, true)
			Want(t, "isError of a twin", host.Call("post_entry", Entry).IsError, true)
			ledger.WantCalls("post_entry", 0)
		})
	}
}

func TestSpentApprovalCannotBeRevivedInTheDatabase(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()
	w.SQL(`CREATE TABLE saved AS SELECT * FROM calls`)
	host.Wait(id).OK()
	host.Close()

	w.SQL(`DELETE FROM calls; INSERT INTO calls SELECT * FROM saved`)
	host = Bookkeeper(w)
	host.Wait(id)
	host.Call("post_entry", Entry)
	ledger.WantCalls("post_entry", 1)
}

// setBackToApproved points a call's row at the record of its approval.
const setBackToApproved = `UPDATE calls SET state = 'approved',
	last_seq = (SELECT seq FROM records WHERE call_id = calls.id AND line LIKE '%"event":"approved"%') WHERE id = ?`

func TestWithdrawnApprovalCannotBeRevivedInTheDatabase(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()
	w.As("lena", "reject", id, "--reason", "no").OK()
	w.SQL(`DELETE FROM decisions WHERE approver = 'lena'`)
	w.SQL(setBackToApproved, id)
	host.Wait(id).Refused("duplicate")
	ledger.WantCalls("post_entry", 0)
}

func TestApprovalDoesNotCoverArgumentsSwappedInTheDatabase(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	small, large := host.Call("post_entry", `{"amount":1}`).Held(), host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", small).OK()
	w.SQL(`UPDATE details SET sealed = (SELECT sealed FROM details JOIN calls USING (seq) WHERE id = ?)`, large)
	Want(t, "isError", host.Wait(small).IsError, true)
	ledger.WantCalls("post_entry", 0)
}

func TestApprovedCallIsSentOnlyWithItsSignature(t *testing.T) {
	t.Parallel()
	for name, statement := range map[string]string{
		"removed":          `DELETE FROM decisions WHERE call_id = ?`,
		"another call's":   `UPDATE decisions SET signature = (SELECT signature FROM decisions WHERE call_id != ?1) WHERE call_id = ?1`,
		"another person's": `UPDATE decisions SET approver = 'lena' WHERE call_id = ?`,
	} {
		t.Run(name, func(t *testing.T) {
			w, ledger := Books{}.Open(t)
			host := Bookkeeper(w)
			w.As("dana", "approve", host.Call("post_entry", `{"amount":1}`).Held()).OK()
			id := host.Call("post_entry", Entry).Held()
			w.As("dana", "approve", id).OK()
			w.SQL(statement, id)
			Want(t, "isError", host.Wait(id).IsError, true)
			ledger.WantCalls("post_entry", 0)
		})
	}
}
