package report

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// A section is a table under a heading. Both formats are written from these,
// and only Rows hold text from anyone else.
type section struct {
	Title, Note string
	Columns     []string
	Rows        [][]string
}

// row adds a row, in which a count of 0 is left blank.
func (s *section) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if list, ok := cell.([]string); ok {
			cell = strings.Join(list, ", ")
		}
		if cell != 0 {
			texts[i] = escape.Line(fmt.Sprint(cell))
		}
	}
	s.Rows = append(s.Rows, texts)
}

func (r *Report) sections() []*section {
	sections := []*section{r.summary(), r.outcomes(), r.held(), r.tools(), r.servers(), r.rules(), r.limits()}
	if r.hasBaseline() {
		sections = append(sections, r.baseline())
	}
	return append(sections, r.approvals(),
		r.Drift.section("Drift", "Definitions that changed, or were pinned with no signature."),
		r.Changes.section("Changes of control", "Policy, trust, pins, grants, freezes, archives and disclosures."),
	)
}

func (r *Report) hasBaseline() bool { return len(r.Baseline.Rules)+len(r.Baseline.Limits) > 0 }

func moment(t time.Time, otherwise string) string {
	if t.IsZero() {
		return otherwise
	}
	return t.UTC().Format(time.DateTime) + " UTC"
}

func (r *Report) summary() *section {
	s := &section{Title: "Summary", Columns: []string{"Subject", "Finding"}}
	s.Note = "Controls are those in force today. " +
		"Counts are of the calls made in the period, each once, as it stands today."
	now := moment(r.MadeAt, "")
	s.row("Period", moment(r.Since, "the first record")+" to "+moment(r.Until, now))
	s.row("Record", fmt.Sprintf("all %d records verified on %s; %d are in the period", r.Verified, now, r.Records))
	if r.Archived > 0 {
		s.row("Archived", fmt.Sprintf("%d records have left for archives, and are in no count here", r.Archived))
	}
	s.row("Calls", fmt.Sprintf("%d by agents, with %s among them; %d held for people",
		r.Totals.Calls, phrase.Count(r.Writes.Calls, "write"), r.Held.Calls))
	s.row("Writes", fmt.Sprintf("%d sent, of which %d succeeded and %d failed; %d uncertain, %d not sent, %d still open",
		r.Writes.Sent, r.Writes.Succeeded, r.Writes.Failed, r.Writes.Uncertain, r.Writes.Unsent, r.Writes.Open))
	if r.Unread > 0 {
		s.row("Refused unread", phrase.Count(r.Unread, "call")+", for a freeze or an untrusted server; "+
			"these may have been reads, and are not counted as writes")
	}
	if r.FromLaptops > 0 || r.hasBaseline() {
		s.row("Laptops", "calls that laptops judged themselves are in no count here; "+
			phrase.Count(r.FromLaptops, "record")+" came from laptops in the period, and an export has those")
	}
	if r.Totals.Observed > 0 {
		s.row("Observed", phrase.Count(r.Totals.Observed, "call")+" would have asked by default, and passed unasked")
	}
	for _, o := range r.Observing {
		s.row("Observing", o.Servers()+" until "+moment(o.Until, ""))
	}
	s.row("Store's key", r.PublicKey)
	s.row("Tree's root", r.Root)
	if r.TrustConfig {
		s.row("Policy", "revision "+phrase.Short(r.Revision)+"; whoever can edit the file can change it")
	} else {
		s.row("Policy", "revision "+phrase.Short(r.Revision)+"; a change needs "+demandText(r.Admins))
	}
	s.row("Approval", fmt.Sprintf("%s within %s, unless a rule or server says otherwise", demandText(r.Approval.Demand), r.Approval.Expires))
	for _, receiver := range r.Evidence {
		s.row(receiver.Name, fmt.Sprintf("%d records behind; %s", receiver.Undelivered, cmp.Or(receiver.Problem, "no failure")))
	}
	if len(r.Evidence) == 0 {
		s.row("Evidence", "the policy sends none off the machine, so whoever holds the store's key could rewrite the log unseen")
	}
	return s
}

func demandText(d config.Demand) string {
	text := fmt.Sprintf("%d of %s", max(1, d.Quorum), cmp.Or(strings.Join(d.Approvers, ", "), "the approvers"))
	if e := d.Escalate; e.Approvers != nil {
		text += fmt.Sprintf(" (after %s also %s)", config.Duration(e.After), strings.Join(e.Approvers, ", "))
	}
	return text
}

func (r *Report) servers() *section {
	s := &section{
		Title: "Servers", Note: "In advisory mode writehold does not alone hold the credential, so a write could go round it.",
		Columns: []string{"Server", "Calls by mode", "A changed tool", "Changed and not accepted today"},
	}
	for _, server := range r.Servers {
		var modes []string
		for _, mode := range slices.Sorted(maps.Keys(server.Modes)) {
			modes = append(modes, fmt.Sprint(server.Modes[mode], " ", mode))
		}
		change := "waits for an admin"
		if server.Follows {
			change = "is accepted"
		}
		s.row(server.Name, modes, change, server.Unaccepted)
	}
	return s
}

func (r *Report) outcomes() *section {
	s := &section{
		Title: "Outcomes",
		Note: "A call that was sent succeeded or failed; for one that its agent makes, that is the agent's word. " +
			"An uncertain one may have taken effect. An open one waits, or has no answer yet.",
		Columns: []string{"Tool", "Calls", "Sent", "Succeeded", "Failed", "Uncertain", "Not sent", "Open"},
	}
	row := func(name string, n Counts) {
		if n.Calls > 0 {
			s.row(name, n.Calls, n.Sent, n.Succeeded, n.Failed, n.Uncertain, n.Unsent, n.Open)
		}
	}
	for _, t := range r.Tools {
		row(t.Server+"."+t.Name, t.Counts)
	}
	row("All calls", r.Totals)
	row("Of those, writes", r.Writes)
	row("Of those, held", r.Held)
	return s
}

func (r *Report) held() *section {
	s := &section{
		Title: "Held calls",
		Note: "Each is in one column. A lapsed call expired or was invalidated, " +
			"and a withdrawn one was taken back, whether or not it had been approved.",
		Columns: []string{"Tool", "Held", "Approved", "By a later grant", "Rejected", "Withdrawn", "Lapsed", "Waiting"},
	}
	row := func(name string, n Counts) {
		if n.Asked > 0 {
			s.row(name, n.Asked, n.Approved, n.GrantedLater, n.Rejected, n.Withdrawn, n.Lapsed, n.Waiting)
		}
	}
	for _, t := range r.Tools {
		row(t.Server+"."+t.Name, t.Counts)
	}
	row("All calls", r.Totals)
	return s
}

func (r *Report) tools() *section {
	s := &section{
		Title: "Tools",
		Note: "Allowed calls needed nobody. Observed ones would have asked, had observe been off. " +
			"An unjudged one ran in the place of a call that had been judged. " +
			"Own reads are writehold's previews and probes, and are not among the calls.",
		Columns: []string{
			"Tool", "Class", "Calls", "Allowed", "Observed", "By grant", "Denied", "Held", "Unjudged", "Own reads",
		},
	}
	for _, t := range r.Tools {
		class := []string{cmp.Or(string(t.Class), "none")}
		for _, effect := range t.Effects {
			class = append(class, string(effect))
		}
		if t.AlwaysAsk {
			class = append(class, "always asks")
		}
		s.row(t.Server+"."+t.Name, class,
			t.Calls, t.Allowed, t.Observed, t.Granted, t.Denied, t.Asked, t.Unjudged, t.Own)
	}
	return s
}

func (r *Report) rules() *section {
	s := &section{
		Title: "Rules", Note: "A deny beats an ask, and an ask an allow. With no rule, acts and external calls ask.",
		Columns: []string{"Rule", "Verdict", "Tools", "When", "Approvers", "Matched", "Errors"},
	}
	if r.hasBaseline() {
		s.Note += " These are the gateway's own rules. Those for laptops are in the baseline, below."
	}
	for _, rule := range r.Rules {
		s.row(rule.Name, rule.Verdict, rule.Tools, cmp.Or(rule.When, "always"), rule.Needs, rule.Matched, rule.Errors)
	}
	return s
}

func (r *Report) limits() *section {
	s := &section{Title: "Limits", Columns: []string{"Limit", "Tools", "Counts", "At most", "Per", "Beyond that", "Exceeded"}}
	for _, l := range r.Limits {
		s.row(l.Name, l.Tools, counted(l.Limit), l.Max, per(l.Limit), cmp.Or(l.Over, call.Ask), l.Exceeded)
	}
	return s
}

func counted(l config.Limit) string {
	counts := cmp.Or(l.Sum, "calls")
	if l.When != "" {
		counts += " when " + l.When
	}
	return counts
}

func per(l config.Limit) string { return strings.Join(append([]string{l.Per.String()}, l.By...), ", ") }

func (r *Report) baseline() *section {
	s := &section{
		Title: "Baseline for laptops", Note: "Each laptop that has joined adds these rules and limits to its own.",
		Columns: []string{"Rule or limit", "Verdict", "Tools", "When"},
	}
	for _, rule := range r.Baseline.Rules {
		s.row(rule.Name, rule.Verdict, rule.Tools, cmp.Or(rule.When, "always"))
	}
	for _, l := range r.Baseline.Limits {
		when := fmt.Sprintf("over %s per %s, counting %s", l.Max, per(l), counted(l))
		s.row(l.Name, cmp.Or(l.Over, call.Ask), l.Tools, when)
	}
	return s
}

func (r *Report) approvals() *section {
	s := &section{
		Title: "Approvals",
		Note: "What people did in the period, so a call that needs two of them counts for each. " +
			"Times run from the request to the approval or rejection.",
		Columns: []string{
			"Approver", "Tool", "Approved", "Rejected", "Withdrew", "Asked to send", "Resolved", "Fastest", "Median", "Slowest",
		},
	}
	for _, a := range r.Approvals {
		s.row(a.Approver, a.Server+"."+a.Tool, a.Approved, a.Rejected, a.Withdrew, a.AskedToSend, a.Resolved,
			wait(a.Fastest), wait(a.Median), wait(a.Slowest))
	}
	return s
}

func wait(seconds float64) string {
	switch {
	case seconds == 0:
		return ""
	case seconds < 1:
		return "under 1s"
	}
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}

func (events Events) section(title, note string) *section {
	if events.Total > len(events.Latest) {
		note += fmt.Sprintf(" These are the latest %d of %d; an export has all.", len(events.Latest), events.Total)
	}
	s := &section{Title: title, Note: note, Columns: []string{"Record", "Time", "Event", "Subject", "Signed by", "Note"}}
	for _, e := range events.Latest {
		s.row(e.Seq, moment(e.Time, ""), e.Event, e.Subject, e.SignedBy, e.Reason)
	}
	return s
}

// Markdown writes the page as GitHub-flavoured Markdown.
func (r *Report) Markdown(file io.Writer) error {
	out := bufio.NewWriter(file)
	// Markup, and what would make a link of a bare address. An underscore within a word is only that.
	marks := regexp.MustCompile("[\\\\`*\\[\\]<>|&~$@]|:/|\\b_+|_+\\b|(?i:www)\\.")
	escape := func(mark string) string {
		if mark[0] == '_' {
			return strings.Repeat(`\_`, len(mark))
		}
		return mark[:len(mark)-1] + `\` + mark[len(mark)-1:]
	}
	fmt.Fprintln(out, "# writehold: report of controls")
	for _, s := range r.sections() {
		fmt.Fprintf(out, "\n## %s\n\n", s.Title)
		if s.Note != "" {
			fmt.Fprintf(out, "%s\n\n", s.Note)
		}
		if len(s.Rows) == 0 {
			fmt.Fprintln(out, "None.")
			continue
		}
		fmt.Fprintf(out, "| %s |\n|%s\n", strings.Join(s.Columns, " | "), strings.Repeat("---|", len(s.Columns)))
		for _, row := range s.Rows {
			for _, cell := range row {
				fmt.Fprintf(out, "| %s ", marks.ReplaceAllStringFunc(cell, escape))
			}
			fmt.Fprintln(out, "|")
		}
	}
	return out.Flush()
}

//go:embed page.html
var page string

// HTML writes the page as one file that loads nothing and runs nothing.
func (r *Report) HTML(file io.Writer) error {
	out := bufio.NewWriter(file)
	if err := template.Must(template.New("report").Parse(page)).Execute(out, r.sections()); err != nil {
		return err
	}
	return out.Flush()
}
