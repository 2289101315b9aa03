package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

const (
	// maxEvents keeps each list to a page.
	maxEvents = 50
	// maxTools bounds the rows that a model can cause by calling made-up names.
	maxTools   = 50_000
	otherTools = "(other names)"
)

// A key names a row.
type key [3]string

// A tally counts records into a Report.
type tally struct {
	*Report
	snapshot  *authority.Snapshot
	servers   map[key]*Server
	tools     map[key]*Tool
	approvals map[key]*Approval
	rules     map[string]*Rule
	limits    map[string]*Limit
}

func newTally(r *Report, snapshot *authority.Snapshot) *tally {
	t := &tally{r, snapshot, map[key]*Server{}, map[key]*Tool{}, map[key]*Approval{}, map[string]*Rule{}, map[string]*Limit{}}
	for _, rule := range snapshot.File.Rules {
		t.rules[rule.Name] = &Rule{Rule: rule, Needs: needs(snapshot, rule)}
		r.Rules = append(r.Rules, t.rules[rule.Name])
	}
	for _, limit := range snapshot.File.Limits {
		t.limits[limit.Name] = &Limit{Limit: limit}
		r.Limits = append(r.Limits, t.limits[limit.Name])
	}
	return t
}

// needs says who answers an ask rule, which may differ from server to server.
func needs(snapshot *authority.Snapshot, rule config.Rule) string {
	var demands []string
	for _, server := range snapshot.Servers() {
		namesServer := func(target string) bool {
			_, named := snapshot.File.ToolGlob(target, server)
			return named
		}
		if rule.Verdict == call.Ask && slices.ContainsFunc(rule.Tools, namesServer) {
			demands = append(demands, demandText(snapshot.File.ApprovalFor(server, rule.Approval).Demand))
		}
	}
	slices.Sort(demands)
	return strings.Join(slices.Compact(demands), "; on another server, ")
}

func (t *tally) server(name string) *Server {
	k := key{name}
	if t.servers[k] == nil {
		t.servers[k] = &Server{Name: name, Modes: map[string]int{}, Follows: t.snapshot.Follows(name)}
	}
	return t.servers[k]
}

func (t *tally) tool(server, name string) *Tool {
	if len(t.tools) >= maxTools && t.tools[key{server, name}] == nil {
		name = otherTools
	}
	k := key{server, name}
	if t.tools[k] == nil {
		governed, _ := t.snapshot.File.Servers[server].Tool(name)
		t.tools[k] = &Tool{Server: server, Name: name, Class: governed.Class, Effects: governed.Effects, AlwaysAsk: governed.AlwaysAsk}
	}
	return t.tools[k]
}

func (t *tally) count(line []byte) error {
	if !t.Holds(line) {
		return nil
	}
	t.Records++
	switch string(audit.EventOf(line)) {
	case string(call.Succeeded), string(call.Failed), audit.Joined, audit.Replayed:
		return nil // they are many, and say nothing of a control
	}
	e, err := audit.ParseEntry(line)
	if err != nil {
		return &audit.Fault{Seq: audit.SeqOf(line), Problem: "cannot be read"}
	}
	switch {
	case e.Event == audit.Decision:
		t.countDecision(e)
	case e.Event == audit.Read, e.Event == string(e.State):
		t.countCall(e)
	case e.Event == audit.DefinitionChanged, e.Event == audit.PinsAccepted && len(e.Approvers) == 0:
		t.Drift.add(e)
	case e.Statement != "", e.Event == audit.GrantRevoked, e.Event == audit.Disclosed, e.Event == audit.KeyRotated,
		e.Event == store.Restored, e.Event == store.LostEnd:
		t.Changes.add(e)
	}
	return nil
}

func (t *tally) countCall(e *audit.Entry) {
	tool := t.tool(e.Server, e.Name())
	switch {
	case e.State == call.Denied:
		tool.Denied++
	case e.State == call.Pending:
		tool.Asked++
	case e.State == call.Approved && e.Verdict != call.Ask:
		return // an allowed intent, which nobody approved. It counts at its claim
	case e.State == call.Sending && e.Grant != "":
		tool.Granted++
	case e.Event == audit.Read, e.State == call.Sending && e.Verdict != call.Ask:
		tool.Allowed++
	default:
		tool.countLater(e.State)
		return
	}
	// This is the record at which the call was judged.
	if e.Mode != "" {
		t.server(e.Server).Modes[e.Mode]++
	}
	for _, result := range e.Rules {
		switch rule := t.rules[result.Name]; {
		case rule == nil, result.Result == call.NoMatch:
		case result.Result == call.RuleError:
			rule.Errors++
		default:
			rule.Matched++
		}
	}
	for _, name := range e.OverLimits {
		if limit := t.limits[name]; limit != nil {
			limit.Exceeded++
		}
	}
}

func (tool *Tool) countLater(state call.State) {
	switch state {
	case call.Approved:
		tool.Approved++
	case call.Rejected:
		tool.Rejected++
	case call.Expired, call.Invalidated, call.Withdrawn:
		tool.Lapsed++
	case call.Uncertain:
		tool.Uncertain++
	}
}

func (t *tally) countDecision(e *audit.Entry) {
	k := key{strings.Join(e.Approvers, ", "), e.Server, e.Tool}
	if t.approvals[k] == nil {
		t.approvals[k] = &Approval{Approver: k[0], Server: e.Server, Tool: e.Tool}
	}
	a := t.approvals[k]
	switch e.Answer() {
	case "approve":
		a.Approved++
	case "reject":
		a.Rejected++
	default:
		a.Resolved++
		return
	}
	a.waits = append(a.waits, e.Time.Sub(e.RequestedAt).Seconds())
}

func (events *Events) add(e *audit.Entry) {
	subject := cmp.Or(e.Subject(), e.Agent)
	if e.Event == audit.PolicyApplied || e.Event == audit.PolicySigned {
		subject = "revision " + phrase.Short(e.Revision)
	}
	events.Total++
	events.Latest = append(events.Latest, Event{e.Seq, e.Time, e.Event, subject, e.Approvers, e.Reason})
	events.Latest = events.Latest[max(0, len(events.Latest)-maxEvents):]
}
