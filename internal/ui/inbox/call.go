package inbox

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
)

// A Detail is a call as one person is shown it. Templates reach only exported names.
type Detail struct {
	*approval.View
	Stamp string // names exactly what was shown
	Sheet *sheet
	Since *sheet     // what changed after it was held, if that ended it
	Raw   string     // the payload that is shown in place of the change, if any
	Like  *call.Call // a like call that has just run

	Decides, Own, Signed, Grantable, Allowable bool
	OffersUndo                                 bool
	Barred                                     string // why the person can give no answer at all, if they cannot

	Seat approval.Seat // for whom the person would decide

	DriftGoesOn bool // for more than the one page that is shown
	Downloads   bool // the person may have its receipt

	Timeline []*audit.Entry
	Run      []*call.Call
}

// open returns the call with the given id, if the person may see it.
func (s *server) open(v *visit, id string) (*Detail, error) {
	view, err := v.View(id)
	if errors.Is(err, approval.ErrHidden) {
		return nil, refusal{http.StatusNotFound, err.Error()}
	} else if err != nil {
		return nil, err
	}
	d := &Detail{View: view, Own: v.Owns(view.Call), Downloads: v.SeesAll()}
	if view.Case != nil {
		terms := fmt.Append(nil, view.Case.Snapshot.Revision, view.SendBy != nil)
		d.Stamp = s.Store.Key.Tag("shown", []byte(view.Case.Subject()), terms)
		d.Decides = view.Case.Permits(v.Member, approval.Approve) == nil
		d.Seat = view.Case.SeatOf(v.Member)
		if err := view.Case.Permits(v.Member, approval.Reject); err != nil {
			d.Barred = err.Error()
		}
	}
	d.Signed = slices.ContainsFunc(view.Needs, func(n approval.Need) bool { return slices.Contains(n.Signed, v.Name) })
	return d, nil
}

// layOut sets out one page of what the call would change, or of a payload as it is.
func (d *Detail) layOut(query url.Values) {
	d.Sheet = &sheet{Page: number(query, "page", 1), Link: "/calls/" + d.ID + "?"}
	raw := query.Get("raw")
	switch payload := (map[string]wire.Value{"arguments": d.Arguments, "preview": d.Preview, "reply": d.Reply, "evidence": d.EvidenceJSON()})[raw]; {
	case payload != nil:
		d.Raw, d.Sheet.Link = raw, d.Sheet.Link+"raw="+raw+"&"
		d.Sheet.addJSON(payload)
	case d.Change != nil && d.Change.Kind != change.KindArguments:
		d.Sheet.addChange(d.Change, facts(d.Scope, d.Shown))
	default:
		d.Sheet.addArguments(d.Arguments)
	}
	if d.Sheet.Page > max(1, d.Sheet.Pages) {
		d.layOut(url.Values{"raw": {raw}})
	}
}

func (d *Detail) layOutDrift() {
	if d.Drift == nil {
		return
	}
	d.Since = &sheet{Page: 1}
	d.Since.addChange(d.Drift, nil)
	d.DriftGoesOn, d.Since.Pages = d.Since.Pages > 1, 1
}

// Tell says what one of the call's records tells.
func (*Detail) Tell(e *audit.Entry) string { return approval.EventText(e) }

// arrives reports whether a person has just opened the page, or come back to it.
func (v *visit) arrives() bool {
	return v.Header.Get("Inbox-Refresh") == "" && v.URL.RawQuery == "" || v.Header.Get("Inbox-Presence") == "back"
}

func (s *server) callPage(v *visit) (string, any, error) {
	if c, err := s.Store.Call(v.PathValue("id")); err == nil && v.Sees(c) {
		if v.arrives() {
			s.Look(v.Context(), approval.PageLookPatience, c) // without it the page only lacks a warning
		}
		// Working a large diff out again at every wake-up would be a waste.
		version := s.version(v, c.ID)
		switch {
		case version != "" && v.Header.Get("If-None-Match") == version:
			return "", nil, refusal{status: http.StatusNotModified}
		case v.Header.Get("Inbox-Presence") == "away" && !v.HasOpened(c.ID):
			return "put-away", &approval.View{Summary: approval.Summarize(c), Standing: approval.StandingOf(c)}, nil
		}
		v.w.Header().Set("ETag", version)
	}
	d, err := s.open(v, v.PathValue("id"))
	if err != nil {
		return "", nil, err
	}
	d.layOut(v.URL.Query())
	d.layOutDrift()
	if d.Decides && d.State == call.Pending && v.Login == nil && d.Seat.For == "" {
		_, err := s.grants.Propose(d.Case)
		d.Grantable = err == nil
	}
	d.Allowable = s.allowable(d)
	d.OffersUndo = d.WayBack != nil && d.WayBack.Possible && v.MayUndo(d.Call)
	var likeErr, timelineErr, runErr error
	d.Like, likeErr = s.like(v, d.Call)
	d.Timeline, timelineErr = s.timeline(d.ID)
	if len(d.Timeline) > 0 {
		d.Run, runErr = s.earlierInRun(v, d.RunID, d.Timeline[0].Seq)
	}
	return "call", d, errors.Join(likeErr, timelineErr, runErr)
}

// version changes whenever a stored call's page would, and is empty for any other id.
func (s *server) version(v *visit, id string) string {
	c, err := s.Store.Call(id)
	if err != nil || !v.Sees(c) {
		return ""
	}
	records, traceErr := s.Store.Trace(id)
	like, likeErr := s.like(v, c)
	obstacles, obstaclesErr := s.ObstaclesOf(c)
	undo, undoErr := s.UndoOf(c)
	delegations, delegationsErr := s.Store.OpenDelegations(call.Now())
	if errors.Join(traceErr, likeErr, obstaclesErr, delegationsErr, undoErr) != nil {
		return ""
	}
	like, undo = cmp.Or(like, &call.Call{}), cmp.Or(undo, &call.Call{})
	// It is keyed and names the person, so only somebody who has opened the page can have it.
	state := fmt.Appendf(nil, "%q %s %d %d %s", v.Name, id, len(records), v.Snapshot.Epoch, v.Snapshot.Revision)
	state = fmt.Append(state, " ", approval.Summarize(c).AgentWaiting, like.LastSeq, undo.LastSeq, obstacles)
	state = fmt.Append(state, " ", delegations)
	return `"` + s.Store.Key.Tag("version", state) + `"`
}

const maxTimeline = 200

func (s *server) timeline(id string) (entries []*audit.Entry, err error) {
	lines, err := s.Store.Trace(id)
	for _, line := range lines {
		entry, err := audit.ParseEntry(line)
		if err != nil {
			return nil, err
		}
		// An agent can repeat a call without end, and must not thereby bury the decisions.
		if repeats := entry.Event == audit.Joined || entry.Event == audit.Replayed || entry.Event == audit.Opened; !repeats || len(entries) < maxTimeline {
			entries = append(entries, entry)
		}
	}
	return entries, err
}

const (
	likeWithin = 15 * time.Minute
	likeAmong  = 200 // the latest stored calls
	runAmong   = 2000
	runRows    = 6
)

// like returns a call that has just been sent with a waiting call's arguments,
// or to its tool with its scope or shown fields.
func (s *server) like(v *visit, c *call.Call) (like *call.Call, err error) {
	if !c.State.Waiting() {
		return nil, nil
	}
	recent := func(other *call.Call) bool {
		return other.State.Sent() && call.Now().Sub(other.ChangedAt) < likeWithin && v.SeesRecord(other) &&
			!s.wasDryRun(v, other.ID)
	}
	if twin, err := s.Store.LatestSentTwin(c); err != nil || twin != nil && recent(twin) {
		return twin, err
	}
	same := func(a, b wire.Value) bool { return a != nil && bytes.Equal(a, b) }
	err = s.Store.VisitCalls(math.MaxInt64, likeAmong, func(_ int64, line []byte) bool {
		if (c.Scope == nil || !bytes.Contains(line, c.Scope)) && (c.Shown == nil || !bytes.Contains(line, c.Shown)) {
			return true
		}
		if e, err := audit.ParseEntry(line); err == nil && e.Instance == c.Instance && e.Tool == c.Tool {
			e.ChangedAt, e.LastSeq = e.Time, e.Seq
			if (same(e.Scope, c.Scope) || same(e.Shown, c.Shown)) && recent(&e.Call) {
				like = &e.Call
			}
		}
		return like == nil
	})
	return like, err
}

// wasDryRun keeps a real run from being taken for a repeat of its own trial.
func (s *server) wasDryRun(v *visit, id string) bool {
	c, err := s.Store.Call(id)
	if err != nil {
		return false
	}
	k, err := approval.Load(s.Store.Reader, v.Snapshot, c)
	return err == nil && k.DryRun
}

// earlierInRun returns a run's last calls before a record, as they stood then, oldest first.
func (s *server) earlierInRun(v *visit, run string, before int64) (rows []*call.Call, err error) {
	if run == "" {
		return nil, nil
	}
	err = s.Store.VisitRecords(before, runAmong, func(_ int64, line []byte) bool {
		if !bytes.Contains(line, wire.String(run)) {
			return true
		}
		e, err := audit.ParseEntry(line)
		if err == nil && e.RunID == run && e.Tool != "" && !e.Own() && v.SeesRecord(&e.Call) &&
			!slices.ContainsFunc(rows, func(r *call.Call) bool { return r.ID == e.ID }) {
			rows = append(rows, &e.Call)
		}
		return len(rows) < runRows
	})
	for i, row := range rows {
		if now, err := s.Store.Call(row.ID); err == nil { // it may have been decided or resolved since
			rows[i] = now
		}
	}
	slices.Reverse(rows)
	return rows, err
}
