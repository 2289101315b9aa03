package gate

import (
	"cmp"
	"context"
	"time"

	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/store"
)

// maxText bounds each text on a record that a host or model chose.
const maxText = 256

// An attempt is one pass of a call down the path, under one snapshot.
type attempt struct {
	Subject
	gate    *Gate
	request *Request
	first   bool // it is the request's first

	asidesSeen time.Time // its snapshot has every freeze file that lay beside the store at this time

	launch  string       // where the call goes, in words
	known   check.Case   // its Earlier is the held call, or the staged change that is being submitted
	found   findings     // what was looked up for the checks
	verdict check.Result // of check.Judge
}

// findings are what an attempt has learned from outside.
type findings struct {
	preview    preview.Preview
	paths      call.Paths
	askedRoots bool
	readLabels bool // Call.Labels has been read, or labelsErr says why not
	labelsErr  error
	opinionOn  string         // the preview that the external check was asked about
	exceptions []*grant.Valid // that lift its denies
	grants     []*grant.Valid // that cover it, if the rules ask
	baseline   string         // set if its probe's condition was false before it was claimed

	unanswered    *call.Refusal // why a read for its built-in preview got no answer, if that may pass
	previewPutOff bool          // it has a built-in preview, which nothing has needed so far

	whyNoUndo   string       // if its Undoer has said
	before      []byte       // what its Undoer has kept
	keptForUndo store.Detail // the same, encrypted for the store

	awaitsLaterUndos bool // a planned undo cannot be checked before its turn
}

// Call takes a new call through the gate. Every way out leaves a record.
func (g *Gate) Call(ctx context.Context, r *Request) Result {
	g.busy.RLock()
	defer g.busy.RUnlock()
	if err := g.Resume(r.From); err != nil {
		return g.begin(r).refuse(StoreFailure(err))
	}
	return g.attemptUntilDone(ctx, r)
}

// Refuse records a call that its kind will not even put to the gate.
func (g *Gate) Refuse(r *Request, refusal *call.Refusal) Result {
	g.busy.RLock()
	defer g.busy.RUnlock()
	return g.begin(r).refuse(refusal)
}

// begin returns the first attempt at a new call.
func (g *Gate) begin(r *Request) *attempt {
	a := &attempt{gate: g, request: r, first: true}
	a.Call = call.Call{
		Origin: r.From, Server: phrase.Clip(r.Server, maxText), Tool: r.Tool, Intent: r.Intent,
		RequestedAt: cmp.Or(r.AskedAt, call.Now()), Sandbox: g.Sandbox,
	}
	if r.undo != nil {
		a.Undo = r.undo
		a.Call.Undoes, a.Call.UndoAskedBy, a.Call.Sandbox = a.Undo.Original.ID, r.undoneBy, call.Sandbox{}
		a.known.UndoInDoubt = a.Undo.inDoubt
	}
	if r.Method {
		a.Call.Method = r.Tool
	}
	a.Call.Staged, a.Call.PreviewOf, a.Call.ProbeOf = idOf(r.submits), idOf(r.previewOf), idOf(r.probeOf)
	a.known.Earlier, a.found.paths.Roots = r.submits, r.roots
	if h := &a.Call.Host; *h != (call.Host{}) {
		for _, text := range []*string{&h.Name, &h.Version, &h.Conversation, &h.Call, &h.ParentRun, &h.PermissionMode} {
			*text = phrase.Clip(*text, maxText)
		}
		h.SelfDeclared = true
	}
	a.Params = r.Params
	if raw := a.Params.Get("arguments"); raw == nil || raw.Kind() == 'n' {
		a.Params = a.Params.With("arguments", wire.Value("{}"))
	}
	if a.Params.Text("name") != r.Tool {
		a.Params = a.Params.With("name", wire.String(r.Tool))
	}
	return a
}

func idOf(c *call.Call) string {
	if c == nil {
		return ""
	}
	return c.ID
}

// attemptUntilDone tries a new call until an attempt is done. An attempt is not done if something
// that it was judged on has changed meanwhile, and it has then recorded and sent nothing.
func (g *Gate) attemptUntilDone(ctx context.Context, r *Request) Result {
	var pause backoff.Poll
	var since time.Time // the first attempt does not count, since it may have waited for its server to start
	a := g.begin(r)
	for {
		if result, done := a.enter(ctx); done {
			return result
		}
		if g.Draining() {
			return a.refuse(call.Refuse(call.CodeUpstreamUnavailable, "this gateway is shutting down"))
		}
		since = cmp.Or(since, call.Now())
		if call.Now().Sub(since) > turnPatience || !pause.Wait(ctx) {
			return a.refuse(r.busy())
		}
		requested := a.Call.RequestedAt
		r.roots = a.found.paths.Roots
		a = g.begin(r)
		a.first, a.Call.RequestedAt = false, requested
	}
}

// enter is the path of a new call.
func (a *attempt) enter(ctx context.Context) (result Result, done bool) {
	refusal := a.admit(ctx)
	if refusal == nil {
		refusal = a.judge(ctx)
	}
	switch {
	case refusal != nil && refusal.Unreachable() && a.Call.Twin != "":
		a.verdict.Refusal = refusal // the server is down, but a twin in the store may have the answer
		return a.commit(ctx, nil)
	case refusal != nil:
		return a.refuse(refusal), true
	case a.passesAsRead():
		return a.read(ctx)
	case a.request.OnlyRead != nil, a.Misfit != nil:
		return a.refuse(cmp.Or(a.verdict.Refusal, a.request.OnlyRead, a.Misfit)), true
	case !a.mayPass() || a.Call.Own() || a.Undo != nil:
		return a.commit(ctx, nil)
	}

	// A write that is allowed on a preview or a path is judged again while conflicting writes wait.
	turn, refusal := a.takeTurn(ctx)
	if refusal != nil {
		return a.refuse(refusal), true
	}
	defer turn.end()
	if turn.holds {
		if refusal := a.judge(ctx); refusal != nil {
			return a.refuse(refusal), true
		}
	}
	return a.commit(ctx, turn)
}

// collect is the path of a stored call that may be sent. It runs every check again, and sends the stored bytes.
// It is not done if the call has changed state meanwhile, or if a check has just ended it.
func (g *Gate) collect(ctx context.Context, r *Request, stored *call.Call) (result Result, done bool) {
	a := &attempt{gate: g, request: r, Subject: Subject{Call: *stored, Held: true, Undo: r.undo}}
	var turn *turn
	refusal := a.reopen(ctx)
	if refusal == nil {
		var leave func()
		leave, refusal = a.waitInLine(ctx)
		defer leave()
	}
	if refusal == nil {
		turn, refusal = a.takeTurn(ctx)
	}
	if refusal == nil {
		defer turn.end()
		refusal = a.lookAgain(ctx)
	}
	if refusal == nil {
		result, done, refusal = a.commitHeld(ctx, turn)
	}
	switch {
	case refusal == nil:
		return result, done
	case refusal.Temporary():
		return Result{Call: stored, Refusal: refusal}, true // the approval stands until its deadline
	}
	if err := g.approvals.Invalidate(stored, refusal, a.sealDrift()); err != nil {
		return Result{Call: stored, Refusal: StoreFailure(err)}, true
	}
	return result, false
}

// mayPass reports whether the call may be sent without waiting for a person.
func (a *attempt) mayPass() bool {
	return a.verdict.Refusal == nil && (a.verdict.Verdict == call.Allow || len(a.found.grants) > 0)
}

// arguments returns the bytes that the call's digest covers.
func (a *attempt) arguments() wire.Value { return a.Params.Get("arguments") }

// identify gives the call its id, if it has none, and so its salt and digest.
func (a *attempt) identify(id string) {
	if c := &a.Call; c.ID == "" {
		c.ID, c.ArgumentsDigest = id, a.gate.Store.Key.Digest(id, a.arguments())
	}
}
