package grant

import (
	"reflect"
	"slices"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

// A basis is the part of a policy that says what a grant's signers agreed to. The rest, such as a
// new deny or a limit, applies to each call by itself, so a change to it leaves the grant alone.
type basis struct {
	server     config.Server
	named      bool // the policy has the server
	tool       config.Tool
	conditions map[string]string // of the rules that it answers or lifts, by name
	demands    []config.Demand
	keys       []string   // of those who could sign it at first
	eligible   [][]string // those of them who may answer each demand
}

func (t Terms) basisIn(file *config.File, people []string) basis {
	b := basis{conditions: map[string]string{}, demands: t.demands(file)}
	b.server, b.named = file.Server(t.Server)
	b.tool, _ = b.server.Tool(t.Tool)
	b.server.Tools, b.server.Timeout, b.server.Approval, b.tool.Purpose = nil, 0, config.Approval{}, ""
	names, verdict := t.Answers, call.Ask
	if t.Exception != nil {
		names, verdict = t.Exception.Rules, call.Deny
	}
	for _, rule := range file.Rules {
		if rule.Verdict == verdict && slices.Contains(names, rule.Name) && (verdict == call.Ask || rule.Exceptions) {
			b.conditions[rule.Name] = rule.When
		}
	}
	for _, name := range people {
		b.keys = append(b.keys, file.Approvers[name].Key)
	}
	for _, need := range approval.TallyOf(file, b.demands, t.For, people).Needs {
		b.eligible = append(b.eligible, need.Signed)
	}
	return b
}

// stands reports whether nothing that concerns t has changed since it was drawn up, not even away and back.
func (t Terms) stands(snapshot *authority.Snapshot) bool {
	files := snapshot.PoliciesSince(t.Revision, t.RevisionNumber)
	if len(files) < 2 {
		return len(files) == 1
	}
	people := approval.TallyOf(files[0], t.demands(files[0]), t.For, nil).Eligible()
	first := t.basisIn(files[0], people)
	differs := func(file *config.File) bool { return !reflect.DeepEqual(t.basisIn(file, people), first) }
	return !slices.ContainsFunc(files[1:], differs)
}
