package bearer

import (
	"cmp"

	"github.com/writehold/writehold/internal/auth/claims"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

// pipelineOf returns what a CI job's token has in common with those of the later jobs that may collect its calls.
// It leaves out the run, the commit and the person, which differ from one night to the next.
func pipelineOf(c claims.Set, kind config.IssuerKind) call.Pipeline {
	switch kind {
	case config.GitHub:
		// Not job_workflow_ref: any workflow can call a reusable one.
		workflow := cmp.Or(c.Text("workflow_ref"), c.Text("workflow"))
		return call.Pipeline{Repository: c.Text("repository_id"), Ref: c.Text("ref"), Workflow: workflow}
	case config.GitLab:
		// Its ref is a bare name, which a branch and a tag can share.
		prefix := map[string]string{"branch": "refs/heads/", "tag": "refs/tags/"}[c.Text("ref_type")]
		ref := cmp.Or(c.Text("ref_path"), prefix+c.Text("ref"))
		return call.Pipeline{Repository: c.Text("project_id"), Ref: ref, Workflow: c.Text("ci_config_ref_uri")}
	}
	return call.Pipeline{}
}
