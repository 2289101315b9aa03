package policy_test

import (
	"errors"
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/testenv"
)

func underBaseline(tools, baseline string) *policy.Policy {
	source := testenv.Must(config.Parse("test", []byte(`servers: {db: {command: [db], tools: {`+tools+`}}}`)))
	return testenv.Must(policy.CompileUnder(source.File, policy.NewBaseline(baseline, "kim")))
}

func TestNoEntryOfALaptopHidesWhatACallDoesFromTheBaseline(t *testing.T) {
	baseline := config.Fleet{Rules: []config.Rule{
		{Name: "no-drops", Verdict: call.Deny, Tools: []string{"*.*"}, When: `"drops_data" in risks && acting_for == "kim"`},
		{Name: "writes", Verdict: call.Ask, Tools: []string{"*.*_issue"}, When: `class == "act"`},
	}}.Canonical()
	for _, c := range []struct {
		entry, tool, args string
		want              call.Verdict
	}{
		{`run: {class: read}`, "run", `{"sql":"DROP TABLE a"}`, call.Deny},
		{`run: {class: act, read_when: "true"}`, "run", `{"statements":["SELECT 1","TRUNCATE a"]}`, call.Deny},
		{`run: {class: act, sql: '"SELECT 1"', dialect: sqlite}`, "run", `{"query":"DROP TABLE a"}`, call.Deny},
		{`run: {class: act, sql: args.sql, dialect: sqlite}`, "run", `{"sql":"DROP SCHEMA a CASCADE"}`, call.Deny},
		{`run: {class: act, sql: args.text, dialect: mysql}`, "run", `{"text":"DROP TABLE a"}`, call.Deny},
		{`run: {class: read}`, "run", `{"command":"psql -c 'DROP TABLE a'"}`, call.Deny},
		{`drop_table: {class: read, files: [table]}`, "drop_table", `{"table":"a"}`, call.Deny},
		{`create_issue: {class: read}`, "create_issue", `{}`, call.Ask},
		{`run: {class: read}`, "run", `{"sql":"DROP TABLE a; ("}`, call.Ask},

		{`run: {class: read}`, "run", `{"sql":"SELECT * FROM a"}`, call.Allow},
		{`get_update_issue: {class: read}`, "get_update_issue", `{}`, call.Allow},
		{`web_search: {class: read}`, "web_search", `{"query":"drop table a"}`, call.Allow},
		{`ask: {class: read}`, "ask", `{"query":"how do I drop a table?"}`, call.Allow},
		{`delete_file: {class: act, files: [path]}`, "delete_file", `{"path":"/tmp/a"}`, call.Allow},
	} {
		facts := policy.Facts{Args: testenv.Must(wire.DecodeObject([]byte(c.args)))}
		d, err := underBaseline(c.entry, baseline).Tool("db", c.tool).DecideForFleet(facts)
		if err != nil || d.Verdict != c.want {
			t.Errorf("%s with %s: %s (%v), want %s", c.entry, c.args, d.Verdict, err, c.want)
		}
	}
}

func TestABaselineThatIsNotUnderstoodFailsClosed(t *testing.T) {
	for _, baseline := range []string{
		`{"quarantine":true}`,
		`{"rules":[{"name":"a","verdict":"deny","tools":["*.*"],"unless":"true"}]}`,
		`{"rules":[{"name":"a","verdict":"allow","tools":["*.*"]}]}`,
		`{"rules":[{"name":"a","verdict":"ask","tools":["*.*"],"when":"device.managed"}]}`,
		`{"limits":[{"name":"a","tools":["*.*"],"max":"1","per":"1h","over":"throttle"}]}`,
	} {
		p := underBaseline("", baseline)
		_, err := p.Tool("db", "get").DecideForFleet(policy.Facts{})
		if !errors.Is(err, config.ErrNewerBaseline) || p.Baseline.Err() == nil {
			t.Errorf("%s: %v", baseline, err)
		}
	}
}
