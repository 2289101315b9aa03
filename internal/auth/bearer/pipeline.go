package bearer

import (
	"cmp"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

// pipeline returns what a CI job's token has in common with those of the later jobs that may collect its calls.
// It leaves out the run, the commit and the person, which differ from one night to the next.
func (c claims) pipeline(kind config.IssuerKind) call.Pipeline {
	switch kind {
	case config.GitHub:
		// Not job_workflow_ref: any workflow can call a reusable one.
		workflow := cmp.Or(c.text("workflow_ref"), c.text("workflow"))
		return call.Pipeline{Repository: c.text("repository_id"), Ref: c.text("ref"), Workflow: workflow}
	case config.GitLab:
		// Its ref is a bare name, which a branch and a tag can share.
		prefix := map[string]string{"branch": "refs/heads/", "tag": "refs/tags/"}[c.text("ref_type")]
		ref := cmp.Or(c.text("ref_path"), prefix+c.text("ref"))
		return call.Pipeline{Repository: c.text("project_id"), Ref: ref, Workflow: c.text("ci_config_ref_uri")}
	}
	return call.Pipeline{}
}
