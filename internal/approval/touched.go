package approval

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/approval/preview/local"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/policy/sql"
)

// touched returns what the call's text names, with what its preview found. A dry run changes nothing.
func (k *Case) touched(facts policy.Facts) reading.Touched {
	t := k.Tool.Touched(facts)
	switch script := k.Tool.Text(facts).Shell; {
	case k.Call.RunsInside():
		t.Hosts = nil // its requests and pushes are calls of their own, which may have been refused
	case script != nil && !addGitSteps(&t, k.Preview):
		t.Branches = local.PushTargets(script)
	}
	var rows sql.Rows
	if k.Preview.Builtin.Kind == preview.KindRows && json.Unmarshal(k.Preview.Raw, &rows) == nil && len(t.Tables) == 1 {
		t.Tables[0].Rows = &rows.Count
	}
	if k.DryRun {
		t.FilesChanged, t.Tables, t.Branches = nil, nil, nil
	}
	return t
}

// addGitSteps adds the branches and hosts of a command's commits and pushes, and reports whether it knew them all.
func addGitSteps(t *reading.Touched, p preview.Preview) bool {
	var git preview.Git
	if p.Builtin.Kind != preview.KindGit || json.Unmarshal(p.Raw, &git) != nil ||
		slices.ContainsFunc(git.Steps, func(step preview.GitStep) bool { return step.Unknown != "" }) {
		return false
	}
	for _, step := range git.Steps {
		if step.Branch != "" {
			t.Branches = append(t.Branches, step.Branch)
		}
		for _, update := range step.Updates {
			t.Branches = append(t.Branches, update.Target)
		}
		t.Hosts = append(t.Hosts, policy.OtherHosts(step.URLs)...)
	}
	slices.Sort(t.Hosts)
	t.Hosts = slices.Compact(t.Hosts)
	return true
}
