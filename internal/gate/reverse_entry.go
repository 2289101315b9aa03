package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/approval/reversal"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
)

// A Returner is a Kind whose tools' entries may have an undo.
type Returner interface {
	Reader
	// WayBack returns the Sender and Data of a Reversal, by which the call's instance is found again.
	WayBack() (sender string, data []byte)
}

// entryUndoer is the Undoer of a tool whose entry says how.
type entryUndoer struct{ kind Returner }

func (entryUndoer) WhyNoUndo(s *Subject, facts policy.Facts) string { return s.Tool.WhyNoUndo(facts) }

// Keep keeps nothing, since the preview is still at hand when the call has ended.
func (entryUndoer) Keep(_ context.Context, s *Subject, _ policy.Facts) ([]byte, error) {
	if why := s.Tool.WhyNoUndo(s.attempt.latestFacts()); why != "" {
		return nil, errors.New(why)
	}
	return nil, nil
}

// latestFacts has the preview that was fetched last, since a held edit is sent even if its file has changed elsewhere.
func (a *attempt) latestFacts() policy.Facts {
	facts := a.known.Facts
	if p := a.found.preview; !p.Failed() {
		facts.Preview, facts.PreviewMissing, facts.PreviewFailed = p.Value, p.Missing, false
	}
	return facts
}

// Reverse also fetches the undo's preview, which shows what the call has left.
func (u entryUndoer) Reverse(ctx context.Context, s *Subject, _ []byte, answer Answer) (*reversal.Reversal, error) {
	a, facts, result := s.attempt, s.attempt.latestFacts(), answer.Read.Value
	arguments, err := s.Tool.UndoArguments(facts, result)
	if err != nil {
		return nil, err
	}
	r := &reversal.Reversal{Tool: s.Tool.Undo.Tool, AnyOrder: s.Tool.Undo.AnyOrder}
	r.Params = wire.Object{{Name: "arguments", Value: arguments}}
	r.Sender, r.Data = u.kind.WayBack()

	undo := a.gate.begin(&Request{
		Kind: u.kind.Read(), From: s.Call.Origin, Server: s.Call.Server, Tool: r.Tool, Params: r.Params,
		roots: a.found.paths.Roots,
	})
	undo.Call.ID = s.Call.ID // its reads are on the original's account
	if refusal := undo.admit(ctx); refusal != nil {
		return nil, fmt.Errorf("its undo, %s, would be refused: %w", r.Tool, refusal)
	}
	r.ToolDigest = undo.Call.ToolDigest

	watcher := undo.watcherOr(a)
	var left preview.Preview
	if watcher != nil {
		left, _ = watcher.configuredPreview(ctx)
		if left.Failed() {
			return nil, errors.New("what it left could not be read: " + cmp.Or(left.Failure, "there was no answer"))
		}
		r.Touches, r.Trace = watcher.mayTouch(), traceOf(s.Tool, facts, watcher.Tool, left)
	}
	if watcher == undo {
		r.Preview = left
	} else if watcher != nil {
		r.Watch = a.gate.Store.Key.Digest(s.Call.ID, r.Comparable(left))
	}
	return r, s.Tool.CheckUndo(facts, result, left.Value)
}

// watcherOr returns the one of an undo and its original whose preview reads what the original left, or nil.
func (a *attempt) watcherOr(original *attempt) *attempt {
	for _, watcher := range []*attempt{a, original} {
		if watcher.Tool.Preview != nil && !watcher.Tool.Creates(watcher.known.Facts.Args) {
			return watcher
		}
	}
	return nil
}

// mayTouch names the values by which the call's preview is looked up. Only the server
// knows what they stand for, so two calls that share one may be about the same thing.
func (a *attempt) mayTouch() (touches []reversal.Touch) {
	add := func(_ string, value any) {
		touches = append(touches, reversal.Touch{Thing: a.Call.Server + " " + string(wire.AppendCanonical(nil, value))})
	}
	text, _ := a.Tool.PreviewArguments(a.known.Facts.Args) // the preview has been read with them
	lookup, _ := wire.DecodeObject(text)
	wire.EachValue(lookup, add)
	if touches == nil { // the preview reads all that the server has
		add("", nil)
	}
	return slices.Compact(touches)
}

// traceOf compares what a call has left, as the watcher's preview shows it, with the call's own preview.
func traceOf(tool *policy.Tool, facts policy.Facts, watcher *policy.Tool, left preview.Preview) reversal.Trace {
	view := func(t *policy.Tool) string { return t.Preview.Tool + " " + t.Preview.Take }
	trace := reversal.Trace{View: view(watcher), Left: reversal.ValuesOf(left.Value)}
	if tool.Preview != nil && (facts.PreviewMissing || view(tool) == trace.View) {
		trace.Made = trace.Left.Less(reversal.ValuesOf(facts.Preview))
	}
	return trace
}

// watchOriginal reads the preview of the call that this one undoes, as it is now.
func (a *attempt) watchOriginal(ctx context.Context) (preview.Preview, *call.Refusal) {
	watcher := &attempt{gate: a.gate, request: a.request, Subject: a.Subject, found: findings{paths: a.found.paths}}
	watcher.Tool = a.known.Snapshot.Policy.For(a.Undo.Original)
	watcher.known.Facts.Args, _ = wire.DecodeObject(a.Undo.Payload.Arguments()) // they have been checked
	if watcher.Tool.Preview == nil {
		return preview.Failure("the policy no longer has a preview for " + a.Undo.Original.Tool), nil
	}
	return watcher.configuredPreview(ctx)
}
