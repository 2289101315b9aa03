package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval"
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
	stories   map[string]*story // by id: the calls of which the log may say more
}

func newTally(r *Report, snapshot *authority.Snapshot) *tally {
	t := &tally{
		Report: r, snapshot: snapshot, servers: map[key]*Server{}, tools: map[key]*Tool{}, approvals: map[key]*Approval{},
		rules: map[string]*Rule{}, limits: map[string]*Limit{}, stories: map[string]*story{},
	}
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
	if err := t.follow(line); err != nil || !t.Holds(line) {
		return err
	}
	t.Records++
	switch event := string(audit.EventOf(line)); {
	case isOfCall(event), event == audit.Joined, event == audit.Replayed, event == audit.Opened:
		return nil // they are many, and are no change of a control
	case event == audit.LaptopRecord:
		t.FromLaptops++
		return nil
	}
	e, err := parse(line)
	switch {
	case err != nil:
	case e.Event == audit.DefinitionChanged, e.Event == audit.PinsAccepted && len(e.Approvers) == 0:
		t.Drift.add(e)
	case e.Statement != "", e.Event == audit.GrantRevoked, e.Event == audit.DelegationRevoked,
		e.Event == audit.Disclosed, e.Event == audit.KeyRotated,
		e.Event == store.Restored, e.Event == store.LostEnd:
		t.Changes.add(e)
	}
	return err
}

func parse(line []byte) (*audit.Entry, error) {
	e, err := audit.ParseEntry(line)
	if err != nil {
		return nil, &audit.Fault{Seq: audit.SeqOf(line), Problem: "cannot be read"}
	}
	return e, nil
}

// countCall counts a call once, when the log has no more to say of it.
func (t *tally) countCall(s *story) {
	c := s.judged
	tool := t.tool(c.Server, c.Name())
	if c.Own() {
		tool.Own++
		return
	}
	tool.add(s)
	t.Totals.add(s)
	if c.RefusedUnread() {
		t.Unread++
	} else if c.Governed() {
		t.Writes.add(s)
	}
	if s.held {
		t.Held.add(s)
	}
	if c.Mode != "" {
		t.server(c.Server).Modes[c.Mode]++
	}
	for _, result := range c.Rules {
		switch rule := t.rules[result.Name]; {
		case rule == nil, result.Result == call.NoMatch:
		case result.Result == call.RuleError:
			rule.Errors++
		default:
			rule.Matched++
		}
	}
	for _, name := range c.OverLimits {
		if limit := t.limits[name]; limit != nil {
			limit.Exceeded++
		}
	}
}

func (t *tally) countDeed(c *call.Call, d approval.Deed) {
	if d.Kind == approval.DidGrant || !t.Contains(d.At) {
		return // a grant is among the changes of control
	}
	k := key{strings.Join(d.Who, ", "), c.Server, c.Tool}
	if t.approvals[k] == nil {
		t.approvals[k] = &Approval{Approver: k[0], Server: c.Server, Tool: c.Tool}
	}
	a, waited := t.approvals[k], d.At.Sub(c.RequestedAt).Seconds()
	switch d.Kind {
	case approval.DidApprove, approval.DidApproveAndSend:
		a.Approved, a.waits = a.Approved+1, append(a.waits, waited)
	case approval.DidReject:
		a.Rejected, a.waits = a.Rejected+1, append(a.waits, waited)
	case approval.DidWithdraw:
		a.Withdrew++
	case approval.DidAskToSend:
		a.AskedToSend++
	default:
		a.Resolved++
	}
}

func (events *Events) add(e *audit.Entry) {
	subject := cmp.Or(e.Subject(), e.Agent, e.For)
	if e.Event == audit.PolicyApplied || e.Event == audit.PolicySigned {
		subject = "revision " + phrase.Short(e.Revision)
	}
	note := cmp.Or(e.Reason, authority.FreezeReason(e))
	events.Total++
	events.Latest = append(events.Latest, Event{e.Seq, e.Time, e.Event, subject, e.Approvers, note})
	events.Latest = events.Latest[max(0, len(events.Latest)-maxEvents):]
}
