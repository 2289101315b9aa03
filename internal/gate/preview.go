package gate

import (
	"cmp"
	"context"
	"slices"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/store"
)

// A source fetches one call's preview. The refusal is set if a read could not be made or got no answer.
type source func(context.Context) (preview.Preview, *call.Refusal)

// previewSource returns where the call's preview comes from, or nil if it has none. It contacts nothing.
func (a *attempt) previewSource() source {
	if a.Tool.Preview != nil {
		return a.configuredPreview
	}
	if a.Call.Class == call.Read || !a.Tool.HasBuiltinPreviews() {
		return nil
	}
	_, reads := a.request.Kind.(Reader)
	if script := a.Tool.Text(a.known.Facts).SQL; script != nil && reads {
		return a.rowsSource(script)
	}
	kind, previews := a.request.Kind.(Previewer)
	if !previews {
		return nil
	}
	look := kind.Preview(&a.Subject, a.known.Facts)
	if look == nil {
		return nil
	}
	return func(ctx context.Context) (preview.Preview, *call.Refusal) {
		a.found.unanswered = nil
		p := look(ctx)
		if ctx.Err() != nil {
			return p, cancelled()
		}
		return p, a.found.unanswered
	}
}

// previewNew gathers the facts of a new call, with its preview if it has one and that is of any use.
func (a *attempt) previewNew(ctx context.Context) *call.Refusal {
	c, staged := &a.Call, a.known.Earlier
	a.found.preview, a.found.previewPutOff, c.PreviewDigest = preview.Preview{}, false, ""
	a.gatherFacts(ctx)
	a.judgeUndoable()
	from := a.expectedUndoPreview()
	if from == nil {
		from = a.previewSource()
	}
	if from == nil {
		a.known.PreviewChanged = staged != nil && staged.PreviewDigest != ""
		return nil
	}
	a.identify(call.NewID())
	if !a.previewIsDue(ctx) {
		a.found.previewPutOff = c.Class != call.Read
		return nil
	}
	if refusal := a.fetchPreview(ctx, from); refusal != nil && refusal.Code == call.CodeStoreUnavailable {
		return refusal
	}
	c.PreviewDigest = a.found.preview.Digest(a.gate.Store.Key, c.ID)
	a.gatherFacts(ctx)
	a.judgeUndoable()
	return nil
}

// previewIsDue reports whether to fetch a new call's preview. One that the call can do without
// is fetched only for a person who would be asked, or for a rule, limit or key that reads it.
func (a *attempt) previewIsDue(ctx context.Context) bool {
	r, staged := a.request, a.known.Earlier
	if staged != nil && staged.PreviewDigest != "" {
		return true
	}
	if a.Tool.NeedsPreview(a.Call.Class) || r.wantsPreview || r.staging || a.Tool.KeysReadPreview() {
		return true
	}
	a.found.preview = preview.Failure("it was not fetched") // so a rule that reads it fails
	a.gatherFacts(ctx)
	without := check.Judge(&a.known)
	a.found.preview = preview.Preview{}
	missed := slices.ContainsFunc(without.Rules, func(rule call.RuleResult) bool { return rule.Result == call.RuleError })
	if a.Call.Class == call.Read {
		return missed && without.Verdict != call.Allow
	}
	return missed || without.Verdict == call.Ask || a.Tool.ObservesByPreview(&without.Decision)
}

// goBackForPreview reports whether the call must start again, because its preview was put off and is now of use.
func (a *attempt) goBackForPreview() bool {
	a.request.wantsPreview = a.request.wantsPreview || a.found.previewPutOff
	return a.found.previewPutOff
}

// previewAgain finds out whether a held call's preview is what it was.
func (a *attempt) previewAgain(ctx context.Context) *call.Refusal {
	was := a.known.Earlier
	approvedWithout := was.PreviewDigest == "" || was.PreviewDigest == call.PreviewFailed
	if approvedWithout && !a.Tool.NeedsPreview(a.Call.Class) || a.Call.ToolDigest != was.ToolDigest {
		return nil
	}
	from := a.previewSource()
	if from == nil {
		a.known.PreviewChanged = true
		return nil
	}
	switch refusal := a.fetchPreview(ctx, from); {
	case refusal != nil && refusal.Temporary():
		return call.Refuse(call.CodeUpstreamUnavailable, "the preview could not be fetched again")
	case refusal != nil && refusal.Code == call.CodeLimitExceeded && a.known.PreviewChanged:
		return call.Refuse(call.CodeLimitExceeded, "its preview must be fetched again, and is over a limit")
	case a.known.Approval == nil && !a.known.PreviewChanged && !a.found.preview.Failed():
		a.known.Facts.Preview = a.found.preview.Value // an edit's file may have left the bounds of its grant
	}
	return nil
}

// fetchPreview reads what the call would change, and notes whether that has changed since it was staged or held.
func (a *attempt) fetchPreview(ctx context.Context, from source) (refusal *call.Refusal) {
	p, refusal := from(ctx)
	if p.Failed() {
		p = preview.Failure(a.gate.Credentials.Hide(cmp.Or(p.Failure, "it gave no reason")))
	}
	a.found.preview = p
	if earlier := a.known.Earlier; earlier != nil {
		a.known.PreviewChanged = !a.stillShows(a.gate.Store.Reader, earlier)
	}
	return refusal
}

// stillShows reports whether the preview that this attempt has fetched leaves an earlier call as it was shown.
func (a *attempt) stillShows(r store.Reader, earlier *call.Call) bool {
	if a.found.preview.Digest(r.Key, earlier.ID) == earlier.PreviewDigest {
		return true
	}
	if !earlier.State.Waiting() {
		return false
	}
	k, err := approval.Load(r, a.known.Snapshot, earlier)
	return err == nil && k.StillShows(r, a.found.preview)
}

// configuredPreview is the source of a preview that the tool's entry describes.
func (a *attempt) configuredPreview(ctx context.Context) (preview.Preview, *call.Refusal) {
	args := a.known.Facts.Args
	if a.Tool.Creates(args) {
		return preview.Preview{Missing: true}, nil
	}
	read, err := a.previewRead()
	if err != nil {
		return preview.Failure(err.Error()), nil
	}
	return a.readPreview(ctx, read, func(answer preview.Answer) (preview.Preview, error) {
		return preview.Of(a.Tool, args, answer)
	})
}

// previewRead returns the read that the tool's entry names for its preview.
func (a *attempt) previewRead() (*Request, error) {
	arguments, err := a.Tool.PreviewArguments(a.known.Facts.Args)
	if err != nil {
		return nil, err
	}
	return a.ownRead(a.Tool.Preview.Tool, arguments), nil
}

// readPreview makes a read, and turns its answer into the call's preview.
func (a *attempt) readPreview(
	ctx context.Context, read *Request, convert func(preview.Answer) (preview.Preview, error),
) (preview.Preview, *call.Refusal) {
	read.previewOf = &a.Call
	result := a.gate.attemptUntilDone(ctx, read)
	switch {
	case result.Refusal != nil:
		return preview.Failure(read.Tool + " could not be asked: " + result.Refusal.Reason), result.Refusal
	case result.Call.Code == call.CodeInvalidResult:
		return preview.Failure(read.Tool + " gave no usable answer: " + result.Call.Reason), nil
	case result.Call.Code != "":
		refusal := call.Refuse(call.CodeUpstreamUnavailable, "it did not answer")
		return preview.Failure(read.Tool + " did not answer: " + result.Call.Reason), refusal
	}
	p, err := convert(result.read)
	switch {
	case err != nil && result.read.Error != "":
		p = preview.Failure(read.Tool + " answered with an error: " + result.read.Error)
	case err != nil:
		p = preview.Failure(err.Error())
	}
	return p, nil
}
