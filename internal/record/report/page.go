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
	return []*section{
		r.summary(), r.servers(), r.tools(), r.rules(), r.limits(), r.approvals(),
		r.Drift.section("Drift", "Definitions that changed, or were pinned with no signature."),
		r.Changes.section("Changes of control", "Policy, trust, pins, grants, freezes, archives and disclosures."),
	}
}

func moment(t time.Time, otherwise string) string {
	if t.IsZero() {
		return otherwise
	}
	return t.UTC().Format(time.DateTime) + " UTC"
}

func (r *Report) summary() *section {
	s := &section{Title: "Summary", Note: "Controls are those in force today. Counts are of the period's records.", Columns: []string{"Subject", "Finding"}}
	now := moment(r.MadeAt, "")
	s.row("Period", moment(r.Since, "the first record")+" to "+moment(r.Until, now))
	s.row("Record", fmt.Sprintf("all %d records verified on %s; %d are in the period", r.Verified, now, r.Records))
	if r.Archived > 0 {
		s.row("Archived", fmt.Sprintf("%d records have left for archives, and are in no count here", r.Archived))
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
	return fmt.Sprintf("%d of %s", max(1, d.Quorum), cmp.Or(strings.Join(d.Approvers, ", "), "the approvers"))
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

func (r *Report) tools() *section {
	s := &section{
		Title: "Tools", Note: "Allowed calls needed nobody. Lapsed ones expired, or were invalidated or withdrawn.",
		Columns: []string{"Tool", "Class", "Allowed", "By grant", "Denied", "Asked", "Approved", "Rejected", "Lapsed", "Uncertain"},
	}
	for _, t := range r.Tools {
		class := []string{cmp.Or(string(t.Class), "none")}
		for _, effect := range t.Effects {
			class = append(class, string(effect))
		}
		if t.AlwaysAsk {
			class = append(class, "always asks")
		}
		s.row(t.Server+"."+t.Name, class, t.Allowed, t.Granted, t.Denied, t.Asked, t.Approved, t.Rejected, t.Lapsed, t.Uncertain)
	}
	return s
}

func (r *Report) rules() *section {
	s := &section{
		Title: "Rules", Note: "A deny beats an ask, and an ask an allow. With no rule, acts and external calls ask.",
		Columns: []string{"Rule", "Verdict", "Tools", "When", "Approvers", "Matched", "Errors"},
	}
	for _, rule := range r.Rules {
		s.row(rule.Name, rule.Verdict, rule.Tools, cmp.Or(rule.When, "always"), rule.Needs, rule.Matched, rule.Errors)
	}
	return s
}

func (r *Report) limits() *section {
	s := &section{Title: "Limits", Columns: []string{"Limit", "Tools", "Counts", "At most", "Per", "Beyond that", "Exceeded"}}
	for _, l := range r.Limits {
		counts := cmp.Or(l.Sum, "calls")
		if l.When != "" {
			counts += " when " + l.When
		}
		s.row(l.Name, l.Tools, counts, l.Max, append([]string{l.Per.String()}, l.By...), cmp.Or(l.Over, call.Ask), l.Exceeded)
	}
	return s
}

func (r *Report) approvals() *section {
	s := &section{
		Title: "Approvals", Note: "Times run from the request to the signature.",
		Columns: []string{"Approver", "Tool", "Approved", "Rejected", "Resolved", "Fastest", "Median", "Slowest"},
	}
	for _, a := range r.Approvals {
		s.row(a.Approver, a.Server+"."+a.Tool, a.Approved, a.Rejected, a.Resolved, wait(a.Fastest), wait(a.Median), wait(a.Slowest))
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
