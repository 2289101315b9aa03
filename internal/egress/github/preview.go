package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/request"
)

// Preview implements egress.Protocol. It holds only what a decision rests on, since a change of it voids an approval.
func (Protocol) Preview(tool string, args map[string]any) func(context.Context, egress.Site) preview.Preview {
	if !request.IsGitHubMutation(tool) && args["number"] == nil && texts(args) == nil {
		return nil // its arguments say it all
	}
	return func(ctx context.Context, site egress.Site) preview.Preview {
		at, _, _ := locate(site, fmt.Sprint(args["host"]), fmt.Sprint(args["path"]))
		subject, err := at.describe(ctx, tool, args)
		if err != nil {
			return preview.Failure(err.Error())
		}
		return preview.Builtin(policy.BuiltinPreview{Kind: preview.KindSubject}, subject)
	}
}

// texts returns the members of a call's input that people will read.
func texts(args map[string]any) (found []preview.Fact) {
	input, _ := args["input"].(map[string]any)
	for _, name := range []string{"body", "commitBody", "commit_message"} {
		if text, _ := input[name].(string); text != "" {
			found = append(found, preview.Fact{Name: name, Value: text})
		}
	}
	return found
}

type description struct{ preview.Subject }

func (d *description) add(name, value string) {
	d.Facts = append(d.Facts, preview.Fact{Name: name, Value: value})
}

func (at api) describe(ctx context.Context, tool string, args map[string]any) (preview.Subject, error) {
	d := &description{preview.Subject{Covers: []string{"query", "document", "path", "repo", "number", "base"}}}
	if !request.IsGitHubMutation(tool) && args["number"] == nil {
		d.Covers = []string{"query"}
	}
	input, _ := args["input"].(map[string]any)
	thread, err := at.addNames(ctx, d, tool, args)
	if err != nil {
		return d.Subject, err
	}
	d.Texts = texts(args)
	for _, text := range d.Texts {
		d.CoversInput = append(d.CoversInput, text.Name)
	}
	if !merges(tool) {
		return d.Subject, nil
	}
	if thread == nil || thread.HeadRefOid == "" {
		return d.Subject, errors.New("GitHub no longer shows the pull request")
	}
	head := fmt.Sprint(input["expectedHeadOid"])
	if tool == "pulls/merge" {
		head = fmt.Sprint(input["sha"])
	}
	d.add("base", thread.BaseRefName)
	d.add("head", fmt.Sprintf("%s of %s, at %s", thread.HeadRefName,
		cmp.Or(thread.HeadRepository.repo(), "a deleted repository"), phrase.Short(thread.HeadRefOid)))
	if head != thread.HeadRefOid {
		d.Notes = append(d.Notes, "The branch is not at the commit that this call names, so GitHub will refuse it.")
	}
	err = at.addDiff(ctx, d, thread.repo(), thread.BaseRefName, head)
	return d.Subject, err
}

// addNames says what the call's ids or number name, and returns its issue or pull request if it has one.
func (at api) addNames(ctx context.Context, d *description, tool string, args map[string]any) (*node, error) {
	if !request.IsGitHubMutation(tool) {
		if args["number"] == nil {
			return nil, nil
		}
		thread, err := at.issue(ctx, args)
		if err == nil {
			d.add(thread.describe())
		}
		return thread, err
	}
	all := references(nil, "", args["input"])
	if err := at.lookUp(ctx, all); err != nil {
		return nil, err
	}
	var thread *node
	for _, r := range all {
		if r.node == nil {
			d.add(r.member, r.id+" names nothing that the read credential can see")
			continue
		}
		at.addScopedName(ctx, r.id, r.node)
		kind, text := r.node.describe()
		d.add(r.member, kind+" "+text)
		thread = cmp.Or(thread, r.node.thread())
	}
	return thread, nil
}

// describe returns, for example, "pull request" and "acme/shop#12: Fix the cart".
func (n *node) describe() (kind, text string) {
	kind = request.Words(n.Type)
	name := cmp.Or(n.Login, n.Prefix+n.Name, n.Pattern, n.Title)
	switch thread := n.thread(); {
	case thread == n:
		return kind, fmt.Sprintf("%s#%d: %s", n.repo(), n.Number, n.Title)
	case thread != nil:
		return kind, fmt.Sprintf("in %s#%d: %s", n.repo(), thread.Number, thread.Title)
	case name != "" && n.repo() != "":
		return kind, name + " in " + n.repo()
	}
	return kind, cmp.Or(name, n.repo(), "(writehold cannot say which)")
}

// Bounds on a merge's preview. GitHub itself lists no more than maxFiles.
const (
	maxFiles   = 300
	maxCommits = 20
	maxPatches = 512 << 10
)

// addDiff adds what the commit head has and the branch base lacks.
func (at api) addDiff(ctx context.Context, d *description, repo, base, head string) error {
	var comparison struct {
		TotalCommits int
		Commits      []struct {
			SHA    string
			Commit struct {
				Message string
				Author  struct{ Name string }
			}
		}
		Files []struct{ Filename, PreviousFilename, Status, Patch string }
	}
	path := "/repos/" + repo + "/compare/" + url.PathEscape(base) + "..." + url.PathEscape(head)
	if err := at.get(ctx, path, &comparison); err != nil {
		return err
	}
	d.Commits.Count = comparison.TotalCommits
	for i := len(comparison.Commits) - 1; i >= 0 && len(d.Commits.Newest) < maxCommits; i-- {
		c := comparison.Commits[i]
		subject, _, _ := strings.Cut(c.Commit.Message, "\n")
		d.Commits.Newest = append(d.Commits.Newest,
			preview.Commit{ID: c.SHA, Author: c.Commit.Author.Name, Subject: subject})
	}
	room, unshown := maxPatches, 0
	for _, file := range comparison.Files {
		diff := preview.Diff{Path: file.Filename, Summary: file.Status}
		if file.PreviousFilename != "" {
			diff.Summary += " from " + file.PreviousFilename
		}
		if file.Patch != "" && len(file.Patch) <= room {
			diff.Patch, room = file.Patch, room-len(file.Patch)
		} else {
			diff.Summary, unshown = diff.Summary+"; no lines shown", unshown+1
		}
		d.Diffs = append(d.Diffs, diff)
	}
	if unshown > 0 {
		d.Notes = append(d.Notes, fmt.Sprintf("No lines are shown or counted for %s: binary, only moved, or too large.",
			phrase.Count(unshown, "file")))
	}
	if len(comparison.Files) >= maxFiles {
		d.Notes = append(d.Notes, fmt.Sprintf("GitHub lists only the first %d files, and there may be more.", maxFiles))
	}
	return nil
}
