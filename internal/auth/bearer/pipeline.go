package bearer

import (
	"cmp"
	"slices"

	"github.com/writehold/writehold/internal/auth/claims"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

// ownEvents start a job only for those who can write to the repository, or on a ref of the job's own. Under
// others, such as pull_request_target and merge_request_event, a fork's job can have the claims of a branch's.
var ownEvents = map[config.IssuerKind][]string{
	config.GitHub: {
		"push", "schedule", "workflow_dispatch", "repository_dispatch", "release", "merge_group", "pull_request",
	},
	config.GitLab: {"push", "schedule", "web", "api", "trigger"},
}

// pipelineOf returns what a CI job's token has in common with those of the later jobs that may collect its calls.
// It leaves out the run, the commit and as a rule the person, which differ from one night to the next.
func pipelineOf(c claims.Set, kind config.IssuerKind) (p call.Pipeline) {
	var event, starter string
	switch kind {
	case config.GitHub:
		p.Repository, p.Ref = c.Text("repository_id"), c.Text("ref")
		// Not job_workflow_ref: any workflow can call a reusable one.
		p.Workflow = cmp.Or(c.Text("workflow_ref"), c.Text("workflow"))
		event, starter = c.Text("event_name"), c.Text("actor_id")
	case config.GitLab:
		p.Repository, p.Workflow = c.Text("project_id"), c.Text("ci_config_ref_uri")
		// Its ref is a bare name, which a branch and a tag can share.
		prefix := map[string]string{"branch": "refs/heads/", "tag": "refs/tags/"}[c.Text("ref_type")]
		p.Ref = cmp.Or(c.Text("ref_path"), prefix+c.Text("ref"))
		event, starter = c.Text("pipeline_source"), c.Text("user_id")
	default:
		return p
	}
	p.Environment = c.Text("environment")
	if event != "" && !slices.Contains(ownEvents[kind], event) {
		p.Occasion = event + " by " + starter
	}
	return p
}
