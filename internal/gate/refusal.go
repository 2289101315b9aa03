package gate

import (
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// refuse records a new call that ends before the rules have judged it.
func (a *attempt) refuse(refusal *call.Refusal) Result {
	a.identify(call.NewID())
	s, record := a.gate.Store, &audit.Record{Event: string(call.Denied), Call: a.Call}
	record.State, record.Verdict, record.Code, record.Reason = call.Denied, call.Deny, refusal.Code, refusal.Reason
	record.Tool, record.Method = phrase.Clip(record.Tool, maxText), phrase.Clip(record.Method, maxText)
	if !a.recordsRefusal(&a.Call, refusal.Code) {
		return Result{Call: &record.Call, Refusal: refusal}
	}
	write := func(tx *store.Tx) error { return tx.Record(record) }
	if a.Call.Governed() && !a.Call.Own() {
		request := a.sealRefused(refusal.Code)
		write = func(tx *store.Tx) error { return tx.RecordUnjudged(record, request) }
	}
	if s.Ready() != nil || s.Update(write) != nil {
		s.RecordIfRoom(record)
	}
	return Result{Call: &record.Call, Refusal: refusal}
}

// sealRefused keeps the arguments of a write that did not fit its tool, since they show what the agent tried.
func (a *attempt) sealRefused(code call.Code) store.Detail {
	misfit := code == call.CodeInvalidArguments || code == call.CodeDefinitionChanged || code == call.CodeUnknownTool
	if !misfit || a.Args == nil {
		return store.Detail{}
	}
	return a.sealRequest(true).Detail
}

// A sealedRequest is what is kept of a new call.
type sealedRequest struct {
	store.Detail
	cut func() store.Detail // set if that is too large to keep should the transaction refuse the call
}

// seal encrypts a payload. A large one that is refused is cut, unless a person could still make an exception from it.
func (a *attempt) seal(payload call.Payload, refused bool) sealedRequest {
	seal := func(text []byte) store.Detail {
		return a.gate.Store.SealRequest(&a.Call, text, time.Duration(a.Tool.Retain))
	}
	text := payload.Encode()
	size := len(text)
	cut := func() store.Detail { return seal(payload.Cut(size).Encode()) }
	liftable := a.verdict.Refusal != nil && a.verdict.Refusal.Code == call.CodePolicyDenied && a.verdict.Excepted != nil
	switch {
	case size <= call.MaxRefusedPayload || liftable:
		return sealedRequest{Detail: seal(text)}
	case refused:
		return sealedRequest{Detail: cut()}
	}
	return sealedRequest{seal(text), cut}
}

// keepCut stores the beginning of a large request that its transaction has refused.
// Cutting reads all of it, which is too slow for the store's one writer.
func (a *attempt) keepCut(c *call.Call, request sealedRequest) {
	if request.cut == nil || c.Seq == 0 {
		return
	}
	cut := request.cut()
	_ = a.gate.Store.Update(func(tx *store.Tx) error { return tx.Keep(c, cut) }) // the refusal stands without it
}
