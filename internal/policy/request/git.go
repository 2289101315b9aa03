package request

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/reading"
)

// The tools of a site that speaks git.
const (
	GitFetch = "fetch"
	GitPush  = "push"
)

// mildPushOptions at most open or describe a request to merge. Others can merge it, or make the repository public.
var mildPushOptions = []string{
	"ci.skip", "merge_request.create", "merge_request.target", "merge_request.title", "merge_request.description",
	"merge_request.draft", "merge_request.label", "merge_request.assign", "topic", "title", "description",
}

// IsMildPushOption reports whether an option is known to leave the refs and the repository as the push itself does.
func IsMildPushOption(option string) bool {
	name, _, _ := strings.Cut(option, "=")
	return slices.Contains(mildPushOptions, name)
}

// GitTarget returns a ref's name as people say it.
func GitTarget(ref string) string {
	if tag, isTag := strings.CutPrefix(ref, "refs/tags/"); isTag {
		return "the tag " + tag
	}
	if branch, isBranch := strings.CutPrefix(ref, "refs/heads/"); isBranch && !strings.HasPrefix(branch, "refs/") {
		return branch
	}
	return ref
}

func readGit(tool string, args map[string]any) (r reading.Reading, ours bool) {
	repo, _ := args["repo"].(string)
	switch tool {
	case GitFetch:
		r.Summary = "fetches from " + repo
	case GitPush:
		r = readPush(repo, args)
	default:
		return r, false
	}
	return r, true
}

func readPush(repo string, args map[string]any) (r reading.Reading) {
	r.Changes = true
	refs, _ := args["refs"].([]any)
	var parts []string
	for _, item := range refs {
		ref, _ := item.(map[string]any)
		name, _ := ref["name"].(string)
		switch target := GitTarget(name); {
		case ref["delete"] == true:
			parts = append(parts, "deletes "+target)
			r.Add(reading.RewritesHistory, "deletes "+target)
		case ref["force"] != false:
			parts = append(parts, "pushes to "+target+" by force")
			r.Add(reading.RewritesHistory, "may rewrite "+target)
		case ref["old"] == "":
			parts = append(parts, "creates "+target)
		default:
			parts = append(parts, "pushes to "+target)
		}
	}
	if parts == nil {
		parts = []string{"pushes"}
		r.Add(reading.NotUnderstood, "is a push that names no ref")
	}
	options, _ := args["options"].([]any)
	for _, item := range options {
		if option, _ := item.(string); !IsMildPushOption(option) {
			r.Add(reading.NotUnderstood, "has the push option "+phrase.Clip(option, 80)+", which the site may act on")
		}
	}
	r.Summary = phrase.List(parts, 4, "more refs") + " in " + repo
	return r
}
