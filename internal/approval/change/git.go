package change

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A gitChange gathers the commits of a command as rows, and their files as a list.
type gitChange struct {
	*Change
	files map[string]int // the index in Files of each path
}

// ofGit shows the commits and pushes of a shell command.
func ofGit(p preview.Preview, _ wire.Object) (*Change, []string, error) {
	var git preview.Git
	if json.Unmarshal(p.Raw, &git) != nil || len(git.Steps) == 0 {
		return nil, nil, errDamaged
	}
	g := gitChange{&Change{Kind: KindFiles, Summary: visible("It " + git.Summary())}, map[string]int{}}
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
			g.commits("amends", preview.Commits{Count: 1, Newest: []preview.Commit{*step.Amends}}, "kept from")
		}
		g.list(step.Files, "in the new commit")
		for _, update := range step.Updates {
			g.update(update, len(step.Updates) > 1)
		}
		for _, note := range step.Notes {
			g.note("%s", note)
		}
	}
	return g.Change, nil, nil
}

func (g gitChange) update(u preview.Update, oneOfSeveral bool) {
	switch {
	case u.Old == "" && !u.Deletes:
		g.note("%s is new or was never fetched. The commits counted are those that the remote lacked.", u.Target)
	case u.Old != "":
		g.note("%s is taken as it was last fetched, at %s.", u.Target, phrase.Short(u.Old))
	}
	if u.Unmade > 0 {
		g.note("The command first makes %s of those for %s.", phrase.Count(u.Unmade, "commit"), u.Target)
	}
	var to, from string
	if oneOfSeveral {
		to, from = " to "+u.Target, " from "+u.Target
	}
	if u.Forced || u.Deletes {
		g.commits("drops"+from, u.Dropped, "dropped with")
	} else if u.Dropped.Count > 0 {
		g.note("%s has %s that this push lacks, so git will refuse it.",
			u.Target, phrase.Count(u.Dropped.Count, "commit"))
	}
	g.commits("sends"+to, u.Sent, "sent with")
}

func (g gitChange) commits(action string, run preview.Commits, how string) {
	for _, commit := range run.Newest {
		id := commit.ID[:min(len(commit.ID), 8)]
		g.Columns = []string{"action", "commit", "author", "subject"}
		g.Rows = append(g.Rows, []string{visible(action), visible(id), visible(commit.Author), visible(commit.Subject)})
		g.list(commit.Files, how+" "+id)
	}
	if more := run.Count - len(run.Newest); more > 0 {
		g.note("It also %s %s, whose files are not listed either.", action, phrase.Count(more, "older commit"))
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
