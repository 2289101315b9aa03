package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/lib/budget"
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

	asidesSeen time.Time // its snapshot has every freeze that was beside the store by then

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
	previewPutOff bool          // it has a built-in preview, for which there has been no use so far

	whyNoUndo   string       // if its Undoer has said
	before      []byte       // what its Undoer has kept
	keptForUndo store.Detail // that, sealed

	awaitsLaterUndos bool // a planned undo cannot be checked before its turn
}

// Call takes a new call through the gate. Every way out leaves a record.
func (g *Gate) Call(ctx context.Context, r *Request) Result {
	g.busy.RLock()
	defer g.busy.RUnlock()
	if err := g.Resume(r.From); err != nil {
		return g.begin(r).refuse(StoreFailure(err))
	}
	return g.pass(ctx, r)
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

// pass makes attempts until one is done. One that is not has recorded and sent
// nothing, because something that it was judged on had moved.
func (g *Gate) pass(ctx context.Context, r *Request) Result {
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
		a.verdict.Refusal = refusal // what became of its twin matters more than a server that is down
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

// collect is the path of a stored call that may be sent. What leaves is what was stored,
// and it meets every check again. It is not done if the call has moved on, or has just been ended.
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

// route finds where the call goes, and what the policy says of its tool.
func (a *attempt) route() (refusal *call.Refusal) {
	g, c := a.gate, &a.Call
	look := g.Authority.Current
	if a.Held { // a stale snapshot would end the call before any transaction could notice
		look = g.Authority.Refresh
	}
	a.asidesSeen = g.Authority.RefreshedAt()
	snapshot, refusal := g.inForce(look)
	if refusal != nil {
		return refusal
	}
	c.ModeCause = call.CauseNoWriteCredential // unless the kind knows better
	a.launch, refusal = a.request.Kind.Route(snapshot, c)
	if refusal == Superseded {
		return a.route()
	}
	if refusal != nil {
		return refusal
	}
	c.Revision, c.Mode = snapshot.Revision, c.ModeCause.Mode()
	a.Tool, a.Labels, a.attempt = snapshot.Policy.For(c), a.runLabels, a
	a.known.Call, a.known.Tool, a.known.Snapshot = c, a.Tool, snapshot
	return nil
}

// admit runs what comes before any rule: is the server trusted, and is the call well formed?
func (a *attempt) admit(ctx context.Context) *call.Refusal {
	c := &a.Call
	if len(c.Tool) > maxText {
		return call.Refuse(call.CodeUnknownTool, fmt.Sprintf("the tool's name is over the limit of %d bytes", maxText))
	}
	if refusal := a.route(); refusal != nil {
		return refusal
	}
	c.Class, c.Effects = a.Tool.Class, a.Tool.Effects
	if refusal := check.ReadsFrozen(a.known.Snapshot, c.Requester, c.Server); refusal != nil {
		return refusal
	}
	args, refusal := a.decodeArguments()
	if refusal != nil {
		return refusal
	}
	if a.Tool.CallID != "" {
		delete(args, a.Tool.CallID) // nothing that judges the call sees its id: no rule, twin, grant or limit
	}
	a.locate()
	a.known.Facts = check.NewFacts(c, a.Tool, args, preview.Preview{}, &a.found.paths, c.RequestedAt)
	c.Class, c.Effects = a.Tool.ClassOfText(a.known.Facts)
	a.Args, a.LeastClass = args, c.Class
	if refusal := a.refuseMisfit(); refusal != nil {
		return refusal
	}
	if c.Governed() {
		c.Twin = a.twinDigest()
	}
	if refusal := cmp.Or(a.admitUndo(), a.fillCallID()); refusal != nil {
		return refusal
	}
	if refusal := a.request.Kind.Admit(ctx, &a.Subject); refusal != nil {
		return refusal
	}
	return a.refuseMisfit()
}

// decodeArguments takes half a character for a Misfit, since parsers differ on what they make of one.
func (a *attempt) decodeArguments() (map[string]any, *call.Refusal) {
	args, err := wire.DecodeObject(a.arguments())
	if err == nil {
		return args, nil
	}
	args, otherErr := wire.DecodeObject(wire.Mend(a.arguments()))
	if otherErr != nil {
		return nil, call.Refuse(call.CodeInvalidArguments, "the arguments are not one strict JSON object").Because(otherErr)
	}
	const half = "the arguments hold half of a character, such as an emoji that was cut in two"
	a.Misfit = call.Refuse(call.CodeInvalidArguments, half).Because(err)
	return args, nil
}

// refuseMisfit lets arguments that miss their schema go on only if nothing will be decided on them.
// A preview's or a probe's answer is decided on, so the server must read those as they are meant.
func (a *attempt) refuseMisfit() *call.Refusal {
	c := &a.Call
	if a.Misfit == nil {
		return nil
	}
	c.Schema = call.SchemaMissed
	if c.Own() || c.Intent || a.request.staging || a.Tool.LooksInto(c, a.known.Facts.Args) {
		return a.Misfit
	}
	return nil
}

// fillCallID puts the call's id into the argument that the policy names, over anything that the model wrote there.
func (a *attempt) fillCallID() *call.Refusal {
	name := a.Tool.CallID
	if name == "" {
		return nil
	}
	for other := range a.Args {
		if wire.Fold(other) == wire.Fold(name) {
			return call.Refuse(call.CodeInvalidArguments, "an argument differs only by case from the one that writehold fills in")
		}
	}
	id := call.NewID()
	if !a.request.staging { // a staged change gets the id of the call that submits it
		a.Params = a.Params.With("arguments", wire.Splice(a.arguments(), name, wire.String(id)))
	}
	a.identify(id)
	a.Args = maps.Clone(a.Args)
	a.Args[name] = id
	return nil
}

// reopen is admit and judge for a held call, on what was stored with it. It takes
// nothing from the store on trust, and contacts no server.
func (a *attempt) reopen(ctx context.Context) *call.Refusal {
	g, stored := a.gate, a.Call
	// Under run the agent can read the store's key, so nothing that it attests counts, whatever the record says.
	stored.Served = stored.Served && g.Serving
	if caller := bearer.From(ctx); caller != nil && caller.Requester == stored.Requester {
		stored.Groups = caller.Groups // the person may have left a group since they asked
	}
	if refusal := a.route(); refusal != nil {
		return refusal
	}
	k, err := approval.Open(g.Store.Reader, a.known.Snapshot, &stored)
	if errors.Is(err, approval.ErrAltered) || errors.Is(err, approval.ErrErased) {
		return call.Refuse(call.CodeInvalidArguments, err.Error())
	}
	if err != nil {
		return StoreFailure(err)
	}
	if err := budget.From(ctx).Fit(ctx, len(k.Payload.Params.Get("arguments"))); err != nil {
		return call.Refuse(call.CodeOverloaded, err.Error())
	}
	a.known, a.Params, a.Args = k.Checked(), k.Payload.Params, k.Facts.Args
	a.Call.Class, a.Call.Effects, a.Call.Groups = a.known.Call.Class, a.known.Call.Effects, stored.Groups
	if a.Undo == nil {
		a.Call.Sandbox = g.Sandbox
	}
	a.known.Call, a.LeastClass = &a.Call, a.Call.Class.Least(stored.Class)

	a.known.Approval, err = a.approvalOf(k)
	if err != nil {
		return StoreFailure(err)
	}
	refusal := cmp.Or(a.decide(ctx), a.verdict.Refusal)
	a.found.paths = k.Payload.Paths // a grant's folder is looked at as a rule's is
	if refusal == nil || refusal.Temporary() {
		return cmp.Or(k.Objection(), refusal)
	}
	return refusal
}

// approvalOf returns the signatures that a held call rests on, or nil if it rests on a rule or a grant.
func (a *attempt) approvalOf(k *approval.Case) (*check.Approval, error) {
	c := k.Call
	unattended := a.request.unattended && (!a.request.forPipeline || k.WhyNeedsAgent() != "")
	if (c.Intent || c.Undoes != "") && c.Verdict == call.Allow { // only these are stored without anybody being asked
		return nil, nil
	}
	tally, err := k.Tally(a.gate.Store.Reader)
	if err != nil || c.Grant != "" && !tally.Met() && !unattended {
		return nil, err
	}
	return &check.Approval{
		Met: tally.Met(), Approvers: tally.Approvers, Latest: tally.Latest, DecidedFor: tally.DecidedFor,
		Unattended: unattended && !tally.Send,
		Suspended:  tally.Frozen != nil,
	}, nil
}

// lookAgain finds out whether a held call's definition, paths and preview are what they were.
func (a *attempt) lookAgain(ctx context.Context) *call.Refusal {
	if refusal := a.request.Kind.Admit(ctx, &a.Subject); refusal != nil {
		return refusal
	}
	a.known.PathsChanged = check.PathsChanged(a.found.paths)
	look := a.previewAgain
	if a.Undo != nil {
		look = a.lookAgainAtUndo
	}
	if refusal := look(ctx); refusal != nil {
		return refusal
	}
	return cmp.Or(a.decide(ctx), a.verdict.Refusal)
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
