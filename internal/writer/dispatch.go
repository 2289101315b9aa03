package writer

import (
	"context"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/secret/lease"
	"github.com/writehold/writehold/internal/store"
)

const (
	// prepareWithin is how long a call's own credential and process may take. Claim.renew allows for it.
	prepareWithin = time.Minute
	// timeToLeave is what a prepared call should have left of its claim.
	timeToLeave = store.SendWithin / 3
)

// dispatch makes the call's one request. If it obtained a credential, nothing that it
// started has the credential any more, and the caller must Return it. An error
// that is a *call.Refusal means that the request was not made.
func (cl *Claim) dispatch(ctx context.Context, d Dispatch) (reply protocol.Reply, cred *lease.Credential, err error) {
	if d.Credential == nil {
		reply, err = d.Conn.Do(ctx, d.Request, cl.sendBy)
		return reply, nil, err
	}
	latest := cl.sendBy
	if !cl.turn.holds { // or else it was judged on a preview or a path, which grow old
		latest = latest.Add(prepareWithin - store.SendWithin)
	}
	preparing, cancel := context.WithDeadline(ctx, latest)
	defer cancel()

	need := lease.Need{Requester: cl.call.Requester, Call: new(cl.call), Arguments: d.Request.Params.Get("arguments")}
	if cred, err = d.Credential.Obtain(preparing, need); err != nil {
		return reply, nil, err
	}
	cl.call.Credential = cred.Record
	if expiry := cred.Record.ExpiresAt; !expiry.IsZero() && expiry.Before(latest) {
		latest = expiry
	}

	conn, pass := d.Conn, cred.Pass
	switch d.Request.ChangeToken = cred.ChangeToken; {
	case cred.ChangeToken != nil: // it allows one request, and is nobody's identity
		pass = nil
	case conn.Stateful():
		// A session belongs to whoever opened it: a server would refuse another
		// identity on it, or act as the first, or keep the second for the reads that follow.
		session := conn.Beside(pass)
		defer session.Close()
		if conn, err = session.Connect(preparing); err != nil {
			return reply, cred, call.Refuse(call.CodeUpstreamUnavailable, "the server could not be reached with the call's own credential").Because(err)
		}
		if refusal := d.CheckPin(preparing, conn); refusal != nil {
			return reply, cred, refusal
		}
		pass = nil
	}
	sendBy, refusal := cl.renew(latest)
	if refusal != nil {
		return reply, cred, refusal
	}
	reply, err = conn.DoWith(ctx, pass, d.Request, sendBy)
	return reply, cred, err
}

// renew returns when a prepared call must leave by, which is no later than latest.
// If preparing has used up its claim, it gets more time only by finding that nobody
// has taken this process for dead, and that nothing has been signed or frozen since.
func (cl *Claim) renew(latest time.Time) (time.Time, *call.Refusal) {
	if !latest.After(cl.sendBy) {
		return latest, nil
	}
	if time.Until(cl.sendBy.Round(0)) > timeToLeave {
		return cl.sendBy, nil
	}
	var sendBy time.Time
	var stands bool
	err := cl.turn.writer.store.Update(func(tx *store.Tx) error {
		c, err := tx.Call(cl.call.ID)
		epoch, _ := tx.Epoch()
		sendBy, stands = tx.SendBy(), err == nil && cl.is(c) && epoch == cl.epoch
		return err
	})
	switch {
	case err != nil:
		return sendBy, call.Refuse(call.CodeStoreUnavailable, "the claim could not be renewed while the server started").Because(err)
	case !stands:
		return sendBy, call.Refuse(call.CodePolicyChanged, "what the call was judged on changed while the server started")
	case latest.Before(sendBy):
		return latest, nil
	}
	return sendBy, nil
}
