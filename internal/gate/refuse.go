package gate

import (
	"errors"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/writer"
)

// refuse records a call that ends before it is entered, and answers it.
func (a *attempt) refuse(refusal *call.Refusal) protocol.Reply {
	a.identify(call.NewID())
	return a.link.gate.refuse(new(a.record("")), refusal)
}

// refuse records a refusal that leaves nothing to keep track of, and answers it.
func (g *Gate) refuse(record *audit.Record, refusal *call.Refusal) protocol.Reply {
	record.Event, record.State, record.Verdict = string(call.Denied), call.Denied, call.Deny
	record.Code, record.Reason = refusal.Code, refusal.Reason
	record.Tool = phrase.Clip(record.Tool, maxText)
	if g.store.Ready() != nil || g.store.Update(func(tx *store.Tx) error { return tx.Record(record) }) != nil {
		g.store.RecordIfRoom(record)
	}
	return refusalReply(&record.Call, refusal)
}

func storeFailure(err error) *call.Refusal {
	return call.Refuse(call.CodeStoreUnavailable, "writehold cannot keep its record").Because(err)
}

func busy() *call.Refusal { return call.Refuse(call.CodeUpstreamUnavailable, writer.ErrBusy.Error()) }

func turnFailure(err error) *call.Refusal {
	if errors.Is(err, writer.ErrBusy) || errors.Is(err, writer.ErrCancelled) {
		return call.Refuse(call.CodeUpstreamUnavailable, err.Error())
	}
	return storeFailure(err)
}

func shuttingDown() *call.Refusal {
	return call.Refuse(call.CodeUpstreamUnavailable, "this gateway is shutting down")
}

// unlinked begins the record of a call to a tool that is no server's.
func unlinked(from call.Origin, tool string) *audit.Record {
	record := &audit.Record{Call: newCall(from, tool)}
	record.ID = call.NewID()
	return record
}
