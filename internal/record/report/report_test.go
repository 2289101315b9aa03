package report

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/record/evidence"
	. "github.com/writehold/writehold/internal/record/evidence/evidencetest"
	"github.com/writehold/writehold/internal/testenv"
)

func TestReportCountsControlsAndTimesApprovals(t *testing.T) {
	w := New(t)
	w.Apply(func(file *config.File) {
		file.Rules = []config.Rule{{Name: "large", Verdict: call.Ask, Tools: []string{"bank.refund"}, When: "args.amount > 1000"}}
		file.Limits = []config.Limit{{Name: "daily", Tools: []string{"bank.refund"}, Max: "5", Per: config.Duration(time.Hour)}}
	})
	w.Read(3)
	for _, verdict := range []approval.Verdict{approval.Approve, approval.Approve, approval.Reject} {
		w.Answer(w.Hold(`{}`, `{}`), Person("lena"), verdict)
	}
	for _, minutes := range []time.Duration{90, 10, 30} {
		refund := call.Call{
			ID: call.NewID(), Server: "bank", Tool: "refund", Verdict: call.Ask, State: call.Pending,
			OverLimits: []string{"daily"}, RequestedAt: call.Now().Add(-minutes * time.Minute),
			Rules: []call.RuleResult{{Name: "large", Result: string(call.Ask)}},
		}
		w.Record(&audit.Record{Event: "pending", Call: refund})
		refund.Approvers = []string{"dana"}
		w.Record(&audit.Record{Event: audit.Decision, Call: refund, Statement: `{"verdict":"approve"}`})
	}
	w.Record(&audit.Record{Event: "restored"})
	w.Record(&audit.Record{Event: audit.DefinitionChanged, Call: call.Call{Server: "bank", Tool: "pay"}})

	r := testenv.Must(Make(w.Store, w.Snapshot(), evidence.Period{}))
	want := []*Tool{
		{Server: "bank", Name: "balance", Counts: Counts{Calls: 3, Allowed: 3, Sent: 3, Succeeded: 3}},
		{Server: "bank", Name: "pay", Counts: Counts{Calls: 3, Asked: 3, Approved: 2, Rejected: 1, Open: 2, Unsent: 1}},
		{Server: "bank", Name: "refund", Counts: Counts{Calls: 3, Asked: 3, Waiting: 3, Open: 3}},
	}
	if !reflect.DeepEqual(r.Tools, want) {
		t.Errorf("tools: %v %v", r.tools().Rows, r.outcomes().Rows)
	}
	dana, lena := r.Approvals[0], r.Approvals[1]
	if !(dana.Fastest < dana.Median && dana.Median < dana.Slowest) || dana.Median < 1800 || dana.Median > 3600 || lena.Approved != 2 || lena.Rejected != 1 {
		t.Errorf("approvals: %v", r.approvals().Rows)
	}
	if r.Rules[0].Matched != 3 || r.Limits[0].Exceeded != 3 || r.Drift.Total != 1 || r.Changes.Total != 4 || r.Servers[0].Modes[call.Advisory] != 6 {
		t.Errorf("%+v", r)
	}
	later := testenv.Must(Make(w.Store, w.Snapshot(), evidence.Period{Since: call.Now().Add(time.Hour)}))
	if later.Records != 0 || len(later.Approvals) != 0 || later.Totals != (Counts{}) {
		t.Errorf("a period with no records: %+v", later)
	}
	w.Check(w.Authority.Freeze(authority.Freeze{Reason: "dana froze it in the inbox", Since: call.Now()}))
	changes := testenv.Must(Make(w.Store, w.Snapshot(), evidence.Period{})).Changes.Latest
	if frozen := changes[len(changes)-1]; frozen.Reason != "dana froze it in the inbox" || frozen.SignedBy != nil {
		t.Errorf("a freeze: %+v", frozen)
	}
	w.SQL(`DELETE FROM records WHERE seq = 6`)
	if _, err := Make(w.Store, w.Snapshot(), evidence.Period{}); err == nil {
		t.Error("it reports from a log that does not verify")
	}
}

func TestReportSaysWhatItCannotCount(t *testing.T) {
	w := New(t)
	w.Apply(func(file *config.File) {
		file.Fleet.Rules = []config.Rule{{Name: "no-refunds", Verdict: call.Deny, Tools: []string{"*.refund"}}}
		file.Fleet.Limits = []config.Limit{{Name: "daily", Tools: []string{"*.pay"}, Max: "5", Per: config.Duration(time.Hour)}}
	})
	for _, c := range []call.Call{
		{Code: call.CodeServerUntrusted},
		{Code: call.CodeFrozen, Class: call.Act, Reason: call.Frozen(true).Reason},
		{Code: call.CodeFrozen, Class: call.Act, Reason: call.Frozen(false).Reason},
	} {
		c.ID, c.Server, c.Tool, c.State = call.NewID(), "bank", "sql", call.Denied
		w.Record(&audit.Record{Event: "denied", Call: c})
	}
	w.Record(&audit.Record{Event: audit.LaptopRecord})
	var page strings.Builder
	w.Check(testenv.Must(Make(w.Store, w.Snapshot(), evidence.Period{})).Markdown(&page))
	for _, want := range []string{
		"3 by agents, with 1 write among", "| Refused unread | 2 calls", "1 record came from laptops",
		"| no-refunds | deny |", "over 5 per 1h, counting calls",
	} {
		if !strings.Contains(page.String(), want) {
			t.Errorf("no %q in %s", want, &page)
		}
	}
}

func TestAModelsTextStaysText(t *testing.T) {
	w := New(t)
	const name = "<img src=x>|![a](https://example.com) __b__ `c`\n# d\x1b get_e"
	w.Record(&audit.Record{Event: "denied", Call: call.Call{ID: "x", Server: "bank", Tool: name, State: call.Denied}})
	r := testenv.Must(Make(w.Store, w.Snapshot(), evidence.Period{}))
	var markdown, html strings.Builder
	w.Check(r.Markdown(&markdown))
	w.Check(r.HTML(&html))
	const want = "| bank.\\<img src=x\\>\\|!\\[a\\](https:\\//example.com) \\_\\_b\\_\\_ \\`c\\`\\\\u000a# d\\\\u001b get_e | none |"
	if !slices.ContainsFunc(strings.Split(markdown.String(), "\n"), func(line string) bool { return strings.HasPrefix(line, want) }) {
		t.Error(markdown.String())
	}
	if page := html.String(); strings.Contains(page, "<img") || strings.Contains(page, "\x1b") || !strings.Contains(page, "&lt;img src=x&gt;") {
		t.Error(page)
	}
}
