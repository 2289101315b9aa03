package gate

import (
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/writer"
)

// lateAnswer returns what takes the server's answer to a call that has become
// uncertain for want of one. Recorded is closed once that is on its way to the store.
func (a *attempt) lateAnswer(id string, recorded <-chan struct{}) func(protocol.Reply) {
	// It may be held for minutes, so it refers to nothing of the request.
	g, pinned, retain := a.link.gate, a.pinned, time.Duration(a.tool.Retain)
	return func(reply protocol.Reply) {
		<-recorded
		end := writer.Judge(reply, nil, pinned.CheckResult)
		var kept store.Detail
		if end.Code != call.CodeInvalidResult {
			kept = g.store.SealReply(&call.Call{ID: id}, wire.Message{Result: reply.Result, Error: reply.Error}.Append(nil), retain)
		}
		var contradicts bool
		err := g.store.Update(func(tx *store.Tx) error {
			c, err := tx.Call(id)
			if err != nil {
				return err
			}
			contradicts = c.State == call.NotHappened && end.State == call.Succeeded
			return settleLate(tx, c, end.State == call.Succeeded, kept)
		})
		if err != nil {
			g.options.Warn(fmt.Sprintf("the late answer to call %s could not be recorded: %v", id, err))
		} else if contradicts {
			g.options.Warn(fmt.Sprintf("call %s was resolved as not_happened, but its server has now answered that it succeeded", id))
		}
	}
}

// settleLate takes a success as proof. An error proves nothing: it may only say
// that the write was cancelled halfway, so it is kept for whoever resolves the call.
func settleLate(tx *store.Tx, c *call.Call, succeeded bool, reply store.Detail) error {
	if succeeded && c.State == call.Uncertain {
		c.SettledBy = call.ByLateAnswer
		if err := tx.Move(c, call.Happened, "", "the server answered late that it succeeded"); err != nil {
			return err
		}
		return tx.Keep(c, reply)
	}
	record := &audit.Record{Event: audit.AnsweredLate, Call: *c}
	record.Reason = "the server answered late with an error, which does not say that nothing changed"
	if succeeded {
		record.Reason = "the server answered that it succeeded, after the call had been settled"
	}
	tx.Wake()
	if err := tx.Record(record); err != nil || c.State == call.NotHappened || c.State == call.Happened && !succeeded {
		return err // a twin must not be given a reply that the call's state denies
	}
	return tx.Keep(c, reply)
}
