package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// MaxStaged is how many changes of one agent may wait to be submitted.
const MaxStaged = 200

// How much of a diff the agent is given.
const diffLines, diffWidth = 400, 400

// Stage checks a call and keeps it for later, and says what it would change. It sends nothing
// but the preview's read, and earns the call nothing: submitting it starts at the top of the path.
func (g *Gate) Stage(ctx context.Context, r *Request) (_ Result, diff string) {
	g.busy.RLock()
	defer g.busy.RUnlock()
	r.staging = true
	a := g.begin(r)
	c, refusal := &a.Call, a.admit(ctx)
	if refusal == nil {
		refusal = a.judge(ctx)
	}
	if refusal == nil && a.verdict.Verdict == call.Deny {
		refusal = a.verdict.Refusal // it would only be denied later
	}
	if refusal == nil {
		refusal = a.keepStaged()
	}
	if refusal != nil {
		return a.refuse(refusal), ""
	}
	staged := &call.Call{ID: c.ID, Tool: c.Tool, State: audit.Staged, ExpiresAt: c.ExpiresAt}
	diff, labels := a.diff(ctx)
	if refusal := g.label(&c.Origin, labels); refusal != nil {
		return Result{Call: staged, Refusal: refusal}, ""
	}
	return Result{Call: staged}, diff
}

func (a *attempt) keepStaged() (refusal *call.Refusal) {
	s, c := a.gate.Store, &a.Call
	a.identify(call.NewID())
	c.Verdict, c.By, c.Staged = "", nil, c.ID
	c.ExpiresAt = call.Now().Add(time.Duration(a.known.Snapshot.File.ApprovalFor(c.Server, config.Approval{}).Expires))
	arguments := s.SealStaged(c, a.arguments())
	if err := s.Update(func(tx *store.Tx) error {
		waiting, err := tx.StagedCount(c.Agent)
		if err != nil {
			return err
		}
		if waiting >= MaxStaged {
			reason := fmt.Sprintf("this agent has reached the limit of %d staged changes that are not submitted", MaxStaged)
			refusal = call.Refuse(call.CodeLimitExceeded, reason)
			return nil
		}
		bytes, err := tx.StagedBytes(c.Agent)
		if err != nil {
			return err
		}
		if bytes >= check.MaxWaitingBytes {
			const reason = "this agent has reached the limit of %d MiB in staged changes"
			refusal = call.Refuse(call.CodeLimitExceeded, fmt.Sprintf(reason, check.MaxWaitingBytes>>20))
			return nil
		}
		return errors.Join(tx.PutStaged(c, arguments), tx.Record(&audit.Record{Event: audit.Staged, Call: *c}))
	}); err != nil {
		return StoreFailure(err)
	}
	return refusal
}

// diff says what the call would change, to an agent that could have read as much
// itself, and returns the labels that the read would have brought.
func (a *attempt) diff(ctx context.Context) (string, call.Labels) {
	if a.Tool.Preview == nil && a.Call.PreviewDigest != "" {
		return "The diff is shown only to approvers.", nil
	}
	if a.Tool.Preview == nil {
		return "This tool has no preview, so there is no diff.", nil
	}
	read := a.known.Snapshot.Policy.Tool(a.Call.Server, a.Tool.Preview.Tool)
	request, _ := a.previewRead()
	if read.Redactor != nil || !a.Tool.Creates(a.known.Facts.Args) && !a.gate.agentMayRead(ctx, request) {
		return "The diff is not shown, because this agent may not read what it is made from.", nil
	}
	shown := a.found.preview
	shown.Failure = "" // that is for approvers
	lines := change.Head(change.Of(a.Tool, a.arguments(), shown), diffLines)
	return change.Text(lines, diffWidth), labelsFrom(read, &a.Call)
}

// agentMayRead reports whether the agent could have made a preview's read itself, without
// asking anybody, and counts it against the agent's limits. The read may be nil.
func (g *Gate) agentMayRead(ctx context.Context, read *Request) bool {
	if read == nil {
		return false
	}
	a := g.begin(read)
	if a.admit(ctx) != nil {
		return false
	}
	a.gatherFacts(ctx)
	if a.Call.Governed() { // the external check and the limits have met the preview itself
		return check.Judge(&a.known).Verdict == call.Allow
	}
	return a.decide(ctx) == nil && a.passesAsRead()
}

// FindStaged returns a requester's staged change, or nil, and the call that it became, unless that came to nothing.
func (g *Gate) FindStaged(from call.Origin, id string) (staged, became *call.Call, err error) {
	staged, became, err = findStaged(g.Store.Reader, id)
	if staged == nil || staged.Requester != from.Requester || !from.MayCollect(staged.Origin) {
		return nil, nil, err
	}
	return staged, became, err
}

func findStaged(r store.Reader, id string) (staged, became *call.Call, err error) {
	latest, err := r.LatestRecord(id)
	if err != nil || latest == nil || latest.Event != audit.Staged && latest.Event != audit.Submitted {
		return nil, nil, err
	}
	if latest.ForCall == "" {
		return &latest.Call, nil, nil
	}
	became, err = r.Call(latest.ForCall)
	if err == nil && (became.TrueState() == call.NotHappened || !became.State.Sent() && !became.State.Waiting()) {
		became = nil
	}
	return &latest.Call, became, err
}

// Submit makes the call that a staged change describes.
// The Request's own tool and arguments are only for the record of a refusal.
func (g *Gate) Submit(ctx context.Context, r *Request, staged *call.Call) Result {
	g.busy.RLock()
	defer g.busy.RUnlock()
	arguments, err := g.Store.Staged(staged)
	if err != nil {
		return g.begin(r).refuse(StoreFailure(err))
	}
	if arguments == nil || !call.Now().Before(staged.ExpiresAt) {
		return g.begin(r).refuse(call.Refuse(call.CodeExpired, "the staged change has expired, and has to be staged again"))
	}
	r.Server, r.Tool, r.Params, r.submits = staged.Server, staged.Tool, r.Params.With("arguments", arguments), staged
	return g.attemptUntilDone(ctx, r)
}

// noteSubmitted records which call a staged change has become, if the attempt submits one.
func (a *attempt) noteSubmitted(tx *store.Tx, became *call.Call) error {
	if a.Held || a.Call.Staged == "" {
		return nil
	}
	if _, earlier, err := findStaged(tx.Reader, a.Call.Staged); err != nil || earlier != nil {
		return err
	}
	record := &audit.Record{Event: audit.Submitted, Call: *a.known.Earlier, ForCall: became.ID}
	return errors.Join(tx.MarkSubmitted(a.Call.Staged), tx.Record(record))
}
