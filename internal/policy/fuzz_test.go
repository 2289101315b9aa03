package policy_test

import (
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/testenv"
)

// Whatever a company sends as its baseline, and whatever the arguments, a call that the laptop denies stays denied.
func FuzzABaselineOnlyTightens(f *testing.F) {
	const own = "servers: {db: {command: [db], tools: {t: {class: act}}}}\nrules: [{name: no, deny: db.t}]"
	file := testenv.Must(config.Parse("p", []byte(own))).File
	for _, when := range []string{`double(args.s) * args.n > 0.1`, `args.s.matches("^1") && size(args.l) == 1`} {
		fleet := config.Fleet{Rules: []config.Rule{{Name: "r", Verdict: call.Ask, Tools: []string{"*"}, When: when}}}
		f.Add(fleet.Canonical(), `{"s":"1.5e3","n":9007199254740993.5,"l":["/a/../b"]}`)
	}
	f.Fuzz(func(t *testing.T, baseline, arguments string) {
		args, err := wire.DecodeObject([]byte(arguments))
		if err != nil {
			return
		}
		tool := testenv.Must(policy.CompileUnder(file, policy.NewBaseline(baseline, "kim"))).Tool("db", "t")
		facts := policy.Facts{Args: args}
		tool.DecideForFleet(facts)
		if d := tool.Decide(facts); d.Verdict != call.Deny {
			t.Errorf("the verdict is %+v", d)
		}
	})
}
