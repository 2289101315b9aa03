package gate

import (
	"errors"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// A call's twin is an earlier call by the same requester to the same tool, with the same arguments.

// twinDigest returns what calls with the same requester, tool and argument values have
// in common. It leaves the instance out, so that one look finds them on any.
func (a *attempt) twinDigest() string { return a.twinDigestFrom(a.Call.Origin) }

func (a *attempt) twinDigestFrom(from call.Origin) string {
	c := &a.Call
	if c.Own() {
		return "" // the policy repeats its reads on purpose
	}
	if c.Undoes != "" {
		return a.gate.Store.UndoTwin(c.Undoes)
	}
	purpose := "twin"
	if c.Method != "" {
		purpose = "twin method"
	}
	purpose += c.Sandbox.Project // one project's agent does not collect what was approved for another's
	values := wire.AppendCanonical(make([]byte, 0, len(a.arguments())+16), a.Tool.WithoutRemarks(a.known.Facts.Args))
	whose := from.For
	if p := from.Pipeline; from.InPipeline() {
		purpose = "pipeline " + purpose
		whose = fmt.Sprintf("%q %q %q %q %q", p.Repository, p.Ref, p.Workflow, p.Environment, p.Occasion)
	}
	return a.gate.Store.Key.Tag(purpose, []byte(from.Agent), []byte(whose), []byte(c.Tool), values)
}

// matchTwinWithoutPipeline looks for a CI job's twin that an earlier release stored without its pipeline.
// It may be this pipeline's, and may have been sent, so a person is asked.
func (a *attempt) matchTwinWithoutPipeline(tx *store.Tx, c *call.Call, terms call.TwinTerms) error {
	twin, err := tx.LatestTwin(a.twinDigestFrom(call.Origin{Requester: c.Requester}))
	if twin != nil && c.RelationTo(twin, terms, tx.Now) != call.Unrelated {
		a.known.MayRepeat = "Call " + twin.ID + " had the same arguments, and may have come from this pipeline."
	}
	return err
}

// matchTwin applies the rules of docs/reference/calls.md to a call that has been made before. It finds
// the twin whose outcome the call gets, or tells the checks that the call may be an accidental repeat.
func (a *attempt) matchTwin(tx *store.Tx, e *entry) (err error) {
	c, k := &e.call, &a.known
	if a.Undo != nil {
		return a.matchUndo(tx, e)
	}
	if c.Staged != "" { // a change that has become a call stays that call, whatever the tool and however long ago
		_, e.twin, err = findStaged(tx.Reader, c.Staged)
		if err != nil {
			return err
		}
		if e.twin != nil {
			return tx.Record(twinRecord(audit.Joined, e.twin, c))
		}
	}
	twin, err := tx.LatestTwin(c.Twin)
	if err != nil || twin == nil && !c.InPipeline() {
		return err
	}
	expires := k.Snapshot.File.ApprovalFor(c.Server, config.Approval{}).Expires
	terms := call.TwinTerms{Repeatable: k.Repeatable(), Replay: time.Duration(expires)}
	if twin == nil {
		return a.matchTwinWithoutPipeline(tx, c, terms)
	}
	if sentHere := twin.Instance == c.Instance && twin.State.Sent(); !sentHere && !terms.Repeatable {
		if err := a.matchTwinElsewhere(tx, e, terms); err != nil || e.again {
			return err
		}
	}
	if twin.Instance != c.Instance {
		if twin, err = tx.LatestTwinOn(c); err != nil || twin == nil {
			return err
		}
	}
	if err := tx.CatchUp(twin); err != nil {
		return err
	}
	if twin.State.Waiting() && twin.Sandbox != c.Sandbox { // it could never be sent, so this call takes its place
		changed := check.SandboxChanged()
		if err := tx.Move(twin, call.Invalidated, changed.Code, changed.Reason); err != nil {
			return err
		}
	}
	if twin.State == call.Rejected && twin.PreviewDigest != "" && a.goBackForPreview() {
		e.again = true // the rejection stands if the preview is the same
		return nil
	}
	if twin.TakenBack(tx.Now) && a.found.grants != nil { // or a grant would send at once what a person has just stopped
		k.MayRepeat = "Call " + twin.ID + " had the same arguments, and was taken back."
	}
	alike := *c
	if c.PreviewDigest != "" {
		alike.PreviewDigest = a.found.preview.Digest(tx.Key, twin.ID) // digests compare only under one salt
	}
	relation := alike.RelationTo(twin, terms, tx.Now)
	if relation == call.Unrelated && !twin.State.Sent() {
		// The latest twin was never sent, but one before it may have been.
		if twin, err = tx.LatestSentTwin(c); err != nil || twin == nil {
			return err
		}
		if c.RelationTo(twin, terms, tx.Now) == call.Doubles {
			relation = call.Doubles
		}
	}

	event := audit.Replayed
	switch relation {
	case call.Unrelated:
		return nil
	case call.Doubles:
		k.MayRepeat = check.SameArguments(twin)
		return nil
	case call.Delivering:
		e.again = true
		return nil
	case call.Joins:
		event = audit.Joined
	}
	e.twin = twin
	if err := tx.Record(twinRecord(event, twin, c)); err != nil {
		return err
	}
	comparable := twin.PreviewDigest != "" && c.PreviewDigest != "" && !a.found.preview.Failed() &&
		(twin.PreviewDigest != call.PreviewFailed || a.Tool.NeedsPreview(c.Class))
	if twin.State.Waiting() && comparable && !a.stillShows(tx.Reader, twin) {
		stale := check.StalePreview()
		return errors.Join(tx.Move(twin, call.Invalidated, stale.Code, stale.Reason), tx.Keep(twin, a.driftOf(twin)))
	}
	return nil
}

// matchTwinElsewhere looks for a twin that a restored backup has lost, or that went to another instance of the server.
// Another instance may be the same system with a new token, or a different one such as staging. Only a person
// can tell which, so the call asks, and never gets that twin's outcome.
func (a *attempt) matchTwinElsewhere(tx *store.Tx, e *entry, terms call.TwinTerms) error {
	c := &e.call
	voided, err := tx.VoidedByRestore(c)
	if voided {
		a.known.MayRepeat = "A restore ended a call with the same arguments, " +
			"which may have run after the backup was made."
	}
	if err != nil || c.Intent || !c.Class.Acts() {
		return err
	}
	others, err := tx.UnheardElsewhere(c)
	if err != nil {
		return err
	}
	for _, other := range others {
		if other.Server != c.Server {
			continue
		}
		if err := tx.CatchUp(other); err != nil {
			return err
		}
		switch c.RelationTo(other, terms, tx.Now) {
		case call.Unrelated:
			continue
		case call.Delivering:
			e.again = true
		default:
			a.known.MayRepeat = "Call " + other.ID + " sent the same arguments to this server under other settings, " +
				"and its outcome may have been missed."
		}
		return nil
	}
	return nil
}

// twinRecord returns the record of a later request that has joined c, or been given its outcome.
func twinRecord(event string, c, later *call.Call) *audit.Record {
	record := &audit.Record{Event: event, Call: *c}
	record.Origin, record.RequestedAt = later.Origin, later.RequestedAt
	return record
}
