// Package writer sends a governed call: one claim, one credential, one dispatch, one outcome.
package writer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream"
	"github.com/writehold/writehold/internal/secret/lease"
	"github.com/writehold/writehold/internal/store"
)

// A Writer claims calls in one process's name.
type Writer struct {
	store   *store.Store
	self    string
	queues  sync.Map // instance -> *semaphore.Weighted
	stopped atomic.Bool
}

// New enlists this process with the store.
func New(s *store.Store) (*Writer, error) {
	self, err := s.Enlist()
	return &Writer{store: s, self: self}, err
}

// Name returns the name under which this process is enlisted.
func (w *Writer) Name() string { return w.self }

// StopClaiming makes every later Claim do nothing. Claims that have been made are still sent.
func (w *Writer) StopClaiming() { w.stopped.Store(true) }

// A Claim is the right to send one call, once. Only Turn.Claim makes one.
type Claim struct {
	turn   *Turn
	call   call.Call
	sendBy time.Time
	epoch  int64 // under which it was made
}

// Claim moves c to sending and records that. It returns nil, having done
// nothing, if another process holds the instance or has taken this one for dead,
// or if this one is shutting down.
//
// If the transaction commits the caller must Send, and if not, Abandon. A crash
// in between leaves a claim without a live owner, which anyone finds uncertain.
func (t *Turn) Claim(tx *store.Tx, c *call.Call) (*Claim, error) {
	if t.writer.stopped.Load() {
		return nil, nil
	}
	holder, err := tx.Holder(t.instance)
	if err != nil || holder != t.writer.self && (holder != "" || t.holds) {
		return nil, err
	}
	c.Owner = t.writer.self
	if err := tx.Move(c, call.Sending, "", ""); err != nil {
		return nil, err
	}
	epoch, err := tx.Epoch()
	return &Claim{turn: t, call: *c, sendBy: tx.SendBy(), epoch: epoch}, err
}

// is reports whether a stored call is still as this claim left it.
func (cl *Claim) is(c *call.Call) bool {
	return c.State == call.Sending && c.Owner == cl.call.Owner && c.ChangedAt.Equal(cl.call.ChangedAt)
}

// Abandon gives up a claim whose commit reported failure. It may have persisted
// all the same, and then the record must say that nothing was sent.
func (cl *Claim) Abandon() {
	if cl == nil {
		return
	}
	cl.turn.writer.store.Later(func(tx *store.Tx) error {
		c, err := tx.Call(cl.call.ID)
		if err != nil || !cl.is(c) {
			return err
		}
		return tx.Move(c, call.NotSent, call.CodeStoreUnavailable, "the store reported a failure while the call was being claimed")
	})
}

// A Dispatch is what a claim sends, and where.
type Dispatch struct {
	Conn        *upstream.Conn
	Request     *protocol.Request
	CheckResult func(wire.Object) error
	Retain      time.Duration // how long the reply is kept
	// DoubtErrors says that the tool's error answer may hide a write.
	DoubtErrors bool

	// Credential gives the call a credential of its own. Nil sends it with Conn's.
	Credential *lease.Source
	// CheckPin must pass any other connection than Conn before the call is sent on it.
	CheckPin func(context.Context, *upstream.Conn) *call.Refusal
}

// An Outcome is how a call ended.
type Outcome struct {
	Call   *call.Call
	Reply  protocol.Reply // the server's own; empty if there is none
	Detail string         // more about a failure, for the requester alone
}

// Send dispatches the call and records its outcome. There is no path back to
// the dispatch: whatever goes wrong, the call is not sent again.
func (cl *Claim) Send(ctx context.Context, d Dispatch) Outcome {
	turn, s := cl.turn, cl.turn.writer.store
	if !turn.holds {
		turn.End() // the claim itself now keeps a write that needs the instance alone waiting
	}

	reply, cred, err := cl.dispatch(ctx, d)
	defer cred.Release() // last, so that no other write waits for the revocation
	defer turn.End()
	end := Judge(reply, err, d.CheckResult)
	if d.DoubtErrors && end.State == call.Failed && err == nil && cl.call.Class != call.Read {
		end = End{call.Uncertain, *call.Refuse(call.CodeOutcomeUncertain, "the server answered with an error, and this tool's errors may hide a write")}
	}
	if end.State == call.Uncertain && !cl.call.Governed() {
		end.State, end.Code = call.Failed, call.CodeUpstreamUnavailable // a read leaves nothing in doubt
	}

	var kept store.Detail
	if err == nil {
		kept = s.SealReply(&cl.call, wire.Message{Result: reply.Result, Error: reply.Error}.Append(nil), d.Retain)
	}
	record := func(tx *store.Tx, c *call.Call) error {
		if err := tx.Move(c, end.State, end.Code, end.Reason); err != nil {
			return err
		}
		return tx.Keep(c, kept)
	}
	ended, holds := cl.call, turn.holds
	if err := s.Update(func(tx *store.Tx) error {
		if err := record(tx, &ended); err != nil || !holds {
			return err
		}
		return turn.release(tx)
	}); err == nil {
		turn.holds = false
		return Outcome{&ended, reply, end.Detail}
	}
	// The requester is told the truth now, and the record catches up when it can.
	// Until then twins wait; if this process dies first, the call is uncertain.
	s.Later(func(tx *store.Tx) error { return record(tx, new(cl.call)) })
	ended.State, ended.Code, ended.Reason = end.State, end.Code, end.Reason
	return Outcome{&ended, reply, end.Detail}
}

// An End is the state that a server's answer, or the lack of one, leaves a call in.
type End struct {
	State call.State
	call.Refusal
}

// codeTimeout is what proxies built on the TypeScript SDK answer when the real server is silent.
const codeTimeout = -32001

// Judge says how a dispatch ended.
func Judge(reply protocol.Reply, err error, checkResult func(wire.Object) error) End {
	if err != nil {
		return judgeFailure(err)
	}
	if reply.Error != nil {
		code := wire.ErrorCode(reply.Error)
		reason := fmt.Sprintf("the server answered with JSON-RPC error %d", code)
		answer, _ := wire.ParseObject(reply.Error)
		data, _ := wire.ParseObject(answer.Get("data"))
		if code == changetoken.CodeRefused && changetoken.Refusal(data.Text("reason")) == changetoken.ErrSpent {
			// A proxy has repeated the request, or a thief was quicker. Either may have made this very write.
			reason = "the server says that another request came first with this call's token"
		} else if code != wire.CodeInternal && code != codeTimeout && code != 0 {
			return End{call.Failed, call.Refusal{Reason: reason}}
		}
		return End{call.Uncertain, call.Refusal{Code: call.CodeOutcomeUncertain, Reason: reason, Detail: answer.Text("message")}}
	}
	if reply.Result.True("isError") {
		return End{State: call.Failed}
	}
	if err := checkResult(reply.Result); err != nil {
		return End{call.Succeeded, *call.Refuse(call.CodeInvalidResult, "the result does not match the tool's output schema").Because(err)}
	}
	return End{State: call.Succeeded}
}

func judgeFailure(err error) End {
	if refusal, ok := errors.AsType[*call.Refusal](err); ok {
		return End{call.NotSent, *refusal}
	}
	end := End{call.Uncertain, call.Refusal{Code: call.CodeOutcomeUncertain, Reason: "the server gave no usable answer", Detail: err.Error()}}
	if failure, ok := errors.AsType[*upstream.Error](err); ok {
		end.Reason = failure.Summary()
		switch failure.Delivery {
		case upstream.NotSent:
			end.State, end.Code = call.NotSent, call.CodeUpstreamUnavailable
		case upstream.Refused:
			end.State, end.Code = call.Failed, call.CodeUpstreamUnavailable
		}
	}
	return end
}
