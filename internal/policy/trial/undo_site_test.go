package trial

import "testing"

func TestARequestIsUndoableByItsArguments(t *testing.T) {
	p := compile(t, `
servers: {k: {site: k.test, speaks: kubernetes}, g: {site: g.test, speaks: git}}
rules: [{name: way-back, allow: "*.*", when: undoable}]
`)
	report, err := runCases(p, `cases:
  - {name: a, tool: k.delete, args: {group: "", resource: configmaps, name: a}, expect: allow}
  - {name: b, tool: k.delete, args: {group: "", resource: namespaces, name: a}, expect: ask}
  - {name: c, tool: k.delete, args: {group: "", resource: configmaps, name: a}, undoable: false, expect: ask}
  - {name: d, tool: g.push, args: {refs: [{name: refs/heads/a, old: "", force: false}]}, expect: allow}
  - {name: e, tool: g.push, args: {refs: [{name: refs/for/a, old: "", force: false}]}, expect: ask}
  - {name: f, tool: g.POST, args: {path: /a}, expect: ask}`)
	if err != nil || report.Passed != 6 {
		t.Errorf("got %+v and %v", report, err)
	}
}
