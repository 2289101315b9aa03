package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
)

func withReconcile(entry string) (*config.Source, *Policy, error) {
	src, err := config.Parse("p.yaml", []byte("servers: {s: {tools: {get: read, put: {class: act, reconcile: {"+entry+"}}}}}"))
	if err != nil {
		return nil, nil, err
	}
	p, err := Check(src)
	return src, p, err
}

func TestReconcileIsChecked(t *testing.T) {
	schema := func(name string) wire.Value { return wire.Value(`{"type":"object","properties":{"` + name + `":{}}}`) }
	schemas := map[string]ToolSchemas{"get": {schema("id"), schema("status")}, "put": {Input: schema("key")}}
	for entry, want := range map[string]string{
		"tool: get, args: {id: call_id}, when: result.status == args.key": "",
		"tool: get":                                       "has no when",
		"tool: put, when: 'true'":                         "is not classed read",
		"tool: get, when: call_id":                        "not true or false",
		"tool: get, when: 'true', args: {id: result.id}":  "undeclared reference",
		"tool: get, when: 'true', args: {idd: args.key}":  `"get" has no field args.idd`,
		"tool: get, when: 'true', args: {id: args.other}": `"put" has no field args.other`,
		"tool: get, when: result.state":                   `"get" has no field result.state`,
	} {
		src, _, err := withReconcile(entry)
		if err == nil {
			if problems := CheckTools(src, "s", schemas); len(problems) > 0 {
				err = problems
			}
		}
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", entry, err)
		}
	}
}

func TestOnlyAConditionOnTheCallsIDNeedsNoBaseline(t *testing.T) {
	for when, want := range map[string]bool{
		"result.exists(e, e.ref == call_id)": false, "result.call_id == 1": true, `result == "call_id"`: true, "result.exists(call_id, call_id == 1)": true,
	} {
		_, p, err := withReconcile("tool: get, when: '" + when + "'")
		if err != nil || p.Tool("s", "put").NeedsBaseline() != want {
			t.Errorf("%s: %v", when, err)
		}
	}
}
