package inbox

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/evidence"
	"github.com/writehold/writehold/internal/record/history"
)

const historyRows = 50

type historyPage struct {
	history.Page
	Form      url.Values
	Problem   string // with what was filled in
	OfRecords bool
	Filtered  bool
	First     bool
	Older     string // the link to what comes next, if anything does
	Downloads bool

	Scopes, Outcomes []option
	Agents, People   []string // to suggest: those of the rows, and no others, which might be secret
}

// An option is one choice of a select.
type option struct {
	Value, Label string
	Chosen       bool
}

var scopes = map[string]history.Scope{"": history.Writes, "calls": history.Calls, "records": history.Records}

func (s *server) historyPage(v *visit) (string, any, error) {
	form := v.URL.Query()
	if form.Has("all") { // a short form, for links
		form.Set("show", "records")
	}
	p := historyPage{Form: form, Downloads: v.SeesAll(), First: !form.Has("before")}
	p.Scopes = choose(form.Get("show"), option{Label: "Writes"}, option{Value: "calls", Label: "Writes and reads"},
		option{Value: "records", Label: "Every record"})
	p.Outcomes = choose(form.Get("outcome"), outcomeOptions()...)
	q, err := historyQuery(form)
	if err != nil {
		p.Problem = sentence(err.Error())
		return "history", p, nil
	}
	q.Viewer, q.Limit = &v.Access, historyRows
	p.OfRecords = q.Scope == history.Records
	p.Filtered = q.Words+q.Person+q.Outcome != "" || q.Conditions != nil || q.Period != evidence.Period{}
	p.Page, err = history.List(s.Service, v.Snapshot, q)
	if p.Next != 0 {
		form.Set("before", strconv.FormatInt(p.Next, 10))
		p.Older = "/history?" + form.Encode()
	}
	for _, row := range p.Rows {
		p.Agents, p.People = append(p.Agents, row.Agent), append(p.People, row.For)
		for _, deed := range row.Deeds {
			p.People = append(p.People, deed.Who...)
		}
	}
	p.Agents, p.People = distinct(p.Agents), distinct(p.People)
	return "history", p, err
}

func historyQuery(form url.Values) (q history.Query, err error) {
	field := func(name string) string { return strings.TrimSpace(form.Get(name)) }
	q = history.Query{Scope: scopes[field("show")], Words: field("q"), Person: field("person"), Outcome: field("outcome")}
	q.Before, _ = strconv.ParseInt(field("before"), 10, 64) // without one it begins at the newest
	if agent := field("agent"); agent != "" {
		q.Conditions = []evidence.Condition{evidence.Where("agent", agent)}
	}
	if !slices.ContainsFunc(outcomeOptions(), func(o option) bool { return o.Value == q.Outcome }) {
		return q, errors.New("that is not an outcome; choose one from the list")
	}
	q.Period, err = periodOf(form)
	return q, err
}

// periodOf reads the days from and to, which are both in the period. They are in UTC,
// unless the page's script has added when they begin and end for the reader, as since and until.
func periodOf(form url.Values) (p evidence.Period, err error) {
	read := func(instant, day string, daysLater int) (time.Time, error) {
		text, layout := form.Get(instant), time.RFC3339
		if text == "" {
			text, layout = form.Get(day), time.DateOnly
		} else {
			daysLater = 0
		}
		if text == "" {
			return time.Time{}, nil
		}
		t, err := time.Parse(layout, text)
		if err != nil {
			return t, fmt.Errorf("%q is not a date; write one like 2027-01-31", text)
		}
		return t.AddDate(0, 0, daysLater), nil
	}
	var sinceErr, untilErr error
	p.Since, sinceErr = read("since", "from", 0)
	p.Until, untilErr = read("until", "to", 1)
	err = cmp.Or(sinceErr, untilErr)
	if err == nil && !p.Until.IsZero() && !p.Since.Before(p.Until) {
		err = errors.New("the first day is after the last; change one of them")
	}
	return p, err
}

func outcomeOptions() []option {
	options := []option{{Label: "Any"}}
	for _, fate := range approval.Fates {
		options = append(options, option{Value: string(fate), Label: fate.Heading()})
	}
	for _, state := range []call.State{call.Denied, call.Rejected, call.Withdrawn, call.Expired, call.Invalidated} {
		options = append(options, option{Value: string(state), Label: approval.StateText(&call.Call{State: state})})
	}
	return options
}

func choose(value string, options ...option) []option {
	for i := range options {
		options[i].Chosen = options[i].Value == value
	}
	return options
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
