package change

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/patch"
)

// A gitChange gathers the commits of a command as rows, and their files as a list.
type gitChange struct {
	*Change
	files map[string]int // the index in Files of each path
}

// ofGit shows a push to a site, or the commits and pushes of a shell command.
func ofGit(p preview.Preview, _ wire.Object) (*Change, []string, error) {
	var git preview.Git
	if json.Unmarshal(p.Raw, &git) != nil || len(git.Steps) == 0 {
		return nil, nil, errDamaged
	}
	g := gitChange{&Change{Kind: KindFiles, Summary: visible("It " + git.Summary())}, map[string]int{}}
	var shown []string
	for _, step := range git.Steps {
		if step.Unknown != "" {
			g.note("What git %s would do is not shown, because %s.", step.Command, step.Unknown)
			continue
		}
		g.field("repository", step.Repository)
		for _, url := range step.URLs {
			g.field("remote", url)
		}
		if step.Amends != nil {
			g.commits("amends", preview.Commits{Count: 1, Newest: []preview.Commit{*step.Amends}}, "kept from", true)
		}
		g.list(step.Files, "in the new commit")
		for _, update := range step.Updates {
			g.update(update, len(step.Updates) > 1)
			if update.Exact {
				shown = []string{"host", "path", "query", "repo", "refs", "options", "atomic", "sideband", "restores"}
			}
		}
		for _, option := range step.Options {
			g.field("option", option)
		}
		for _, note := range step.Notes {
			g.note("%s", note)
		}
	}
	return g.Change, shown, nil
}

func (g gitChange) update(u preview.Update, oneOfSeveral bool) {
	switch {
	case u.Exact:
		g.field(u.Target, cmp.Or(short(u.Old), "nothing")+" → "+cmp.Or(short(u.New), "nothing"))
	case u.Old == "" && !u.Deletes:
		g.note("%s is new or was never fetched. The commits counted are those that the remote lacked.", u.Target)
	case u.Old != "":
		g.note("%s is taken as it was last fetched, at %s.", u.Target, phrase.Short(u.Old))
	}
	if u.Unknown != "" {
		g.note("The commits for %s are not shown, because %s.", u.Target, u.Unknown)
	}
	if u.Unmade > 0 {
		g.note("The command first makes %s of those for %s.", phrase.Count(u.Unmade, "commit"), u.Target)
	}
	var to, from string
	if oneOfSeveral {
		to, from = " to "+u.Target, " from "+u.Target
	}
	if u.Forced || u.Deletes {
		g.commits("drops"+from, u.Dropped, "dropped with", u.Diff == nil)
	} else if u.Dropped.Count > 0 {
		g.note("%s has %s that this push lacks, so git will refuse it.",
			u.Target, phrase.Count(u.Dropped.Count, "commit"))
	}
	g.commits("sends"+to, u.Sent, "sent with", u.Diff == nil)
	if u.Diff != nil {
		g.diff(u, to)
	} else if u.Sent.Count > 0 && !u.Exact {
		g.note("Only the names of the files are shown. To read a change, run `git show` with its commit.")
	}
	for _, commit := range u.Sent.Newest {
		g.text("Message of "+short(commit.ID), "after its subject", commit.Body)
	}
	g.text("Text of "+u.Target, "an annotated tag", u.Tag)
}

func short(id string) string { return id[:min(len(id), 8)] }

// diff adds what becomes of the target's files. To names the target if there are several.
func (g gitChange) diff(u preview.Update, to string) {
	if u.Old == "" && u.Diff.Base != "" && u.Diff.Count > 0 {
		g.note("The files of %s are compared with %s, where it leaves the default branch.",
			u.Target, short(u.Diff.Base))
	}
	for _, file := range u.Diff.Files {
		diff := g.compared(file)
		if to != "" {
			diff.Summary += "; sent" + to
		}
		g.Added, g.Removed = g.Added+diff.Added, g.Removed+diff.Removed
		g.Files = append(g.Files, File{visible(file.Path), visible(diff.Summary), diff.Hunks})
	}
	if more := u.Diff.Count - len(u.Diff.Files); more > 0 {
		g.note("Not listed: %s of %s.", phrase.Count(more, "more changed file"), u.Target)
	}
	for _, passing := range u.Diff.Passing {
		summary := "Added by " + short(passing.Commit) + " and taken away later, but it stays in the history"
		if passing.File.Why != "" {
			summary += "; not shown, because " + passing.File.Why
		}
		g.Files = append(g.Files, File{visible(passing.File.Path), visible(summary), g.compared(passing.File).Hunks})
	}
}

// compared returns a file's diff, whose Summary says why there is none.
func (g gitChange) compared(file preview.File) *Change {
	why := file.Why
	diff, err := ofFile(file)
	if err != nil {
		diff, why = &Change{}, err.Error()
	}
	if why == "" && file.Parts == nil && file.Mode != "" && file.Version != preview.Missing {
		diff.Summary = "Gets the mode " + strings.TrimPrefix(file.Mode, "100")
	}
	if why != "" {
		verbs := map[patch.Action]string{patch.Adds: "New file", patch.Deletes: "Deletes the file"}
		diff.Summary = cmp.Or(verbs[patch.Action(file.Action)], "Changes the file") + "; not shown, because " + why
	}
	return diff
}

// text adds words that leave with the commits.
func (g gitChange) text(title, summary, text string) {
	if text != "" {
		lines := g.compared(preview.File{Parts: []preview.Part{{After: text + "\n"}}})
		g.Files = append(g.Files, File{visible(title), summary, lines.Hunks})
	}
}

func (g gitChange) commits(action string, run preview.Commits, how string, withFiles bool) {
	for _, commit := range run.Newest {
		id := short(commit.ID)
		g.Columns = []string{"action", "commit", "author", "subject"}
		g.Rows = append(g.Rows, []string{visible(action), visible(id), visible(commit.Author), visible(commit.Subject)})
		if withFiles {
			g.list(commit.Files, how+" "+id)
		}
	}
	switch more := run.Count - len(run.Newest); {
	case more > 0 && withFiles:
		g.note("It also %s %s, whose files are not listed either.", action, phrase.Count(more, "older commit"))
	case more > 0:
		g.note("It also %s %s, which the diff covers too.", action, phrase.Count(more, "older commit"))
	}
}

func (g gitChange) list(files preview.GitFiles, where string) {
	for _, file := range files.First {
		summary := visible(file.State + ", " + where)
		if at, listed := g.files[file.Path]; listed {
			g.Files[at].Summary += "; " + summary
		} else {
			g.files[file.Path] = len(g.Files)
			g.Files = append(g.Files, File{Path: visible(file.Path), Summary: summary})
		}
		if file.Credential && !strings.HasPrefix(where, "dropped") {
			g.note("%s, %s, is named as a credential file.", file.Path, where)
		}
	}
	if more := files.Count - len(files.First); more > 0 {
		g.note("Not listed: %s %s.", phrase.Count(more, "more file"), where)
	}
}

func (g gitChange) field(name, value string) {
	field := Field{Path: name, Before: visible(value), After: visible(value)}
	if !slices.Contains(g.Fields, field) {
		g.Fields = append(g.Fields, field)
	}
}

func (g gitChange) note(format string, values ...any) {
	g.Notes = append(g.Notes, visible(fmt.Sprintf(format, values...)))
}
