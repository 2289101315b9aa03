package inbox

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/activity"
)

// What the page of activity may cost, and how much of it is drawn.
const (
	activityCalls = 5000
	activityPages = 20 // of history
	activityRuns  = 30
	callsOfRun    = 10  // unless it is the only run that was asked for
	entriesShown  = 8   // of a digest's list, before it is unfolded
	entriesDrawn  = 500 // at all
)

type activityPage struct {
	*activity.Activity
	Form     url.Values
	Problem  string // with what was filled in
	Filtered bool

	Periods, Scopes []option
	Shown           []shownRun
	Unshown         int // runs
}

type shownRun struct {
	*activity.Run
	Latest []activity.Line // newest first
	All    string          // the link to all of its calls, if some are left out

	UndoLink string // if it has a call that the viewer might undo
}

func (s *server) activityPage(v *visit) (_ string, _ any, err error) {
	form := v.URL.Query()
	field := func(name string) string { return strings.TrimSpace(form.Get(name)) }
	q := activity.Query{
		Agent: field("agent"), Person: field("person"), Server: field("server"), Run: field("run"),
		Writes: field("show") == "writes", Viewer: &v.Access, Limit: activityCalls, Pages: activityPages,
	}
	p := activityPage{Form: form, Filtered: q.Filtered()}
	p.Scopes = choose(field("show"), option{Label: "All calls"}, option{Value: "writes", Label: "Writes"})
	p.Periods = choose(field("last"), option{Label: "24 hours"}, option{Value: "1h", Label: "1 hour"},
		option{Value: "3d", Label: "3 days"}, option{Value: "7d", Label: "7 days"},
		option{Value: "30d", Label: "30 days"})
	ago := config.Duration(activity.Day)
	if field("last") != "" && ago.UnmarshalText([]byte(field("last"))) != nil {
		p.Problem = "That is not a period; choose one from the list."
		return "activity", p, nil
	}
	q.Since = call.Now().Add(-time.Duration(ago))
	p.Activity, err = activity.Of(s.Service, v.Snapshot, q)
	if err != nil {
		return "", nil, err
	}
	p.Unshown = max(len(p.Runs)-activityRuns, 0)
	mayUndo := func(l activity.Line) bool {
		return l.Undoable && l.TookEffect() && l.UndoneBy == "" && v.MayUndo(l.Call)
	}
	for _, run := range p.Runs[:len(p.Runs)-p.Unshown] {
		shown := shownRun{Run: run, Latest: run.Lines}
		if slices.ContainsFunc(run.Lines, mayUndo) {
			shown.UndoLink = "/undo/run/" + url.PathEscape(run.ID) // a token's claim may name it
		}
		if len(run.Lines) > callsOfRun && run.ID != q.Run {
			link := v.URL.Query()
			link.Set("run", run.ID)
			shown.Latest, shown.All = run.Lines[len(run.Lines)-callsOfRun:], "/activity?"+link.Encode()
		}
		slices.Reverse(shown.Latest)
		p.Shown = append(p.Shown, shown)
	}
	return "activity", p, nil
}

// A foldedSection is a digest's list, most of which is folded away.
type foldedSection struct {
	activity.Section
	Folded        []activity.Entry
	More, Undrawn int
}

func foldedSections(d activity.Digest) (sections []foldedSection) {
	for _, section := range d.Sections() {
		all := section.Entries
		shown, drawn := min(len(all), entriesShown), min(len(all), entriesDrawn)
		section.Entries = all[:shown]
		sections = append(sections, foldedSection{section, all[shown:drawn], len(all) - shown, len(all) - drawn})
	}
	return sections
}
