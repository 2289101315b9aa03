package preview

import (
	"cmp"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
)

// Summary says what the steps do, in words that follow "It".
func (g Git) Summary() string {
	var parts []string
	for _, step := range g.Steps {
		files := phrase.Count(step.Files.Count, "file")
		switch {
		case step.Unknown != "":
			parts = append(parts, "runs a git "+step.Command+" that cannot be previewed")
		case step.Amends != nil:
			parts = append(parts, "amends the last commit of "+step.branch()+" with "+files)
		case step.Command == "commit":
			parts = append(parts, "commits "+files+" to "+step.branch())
		case step.Updates == nil:
			parts = append(parts, "pushes no branch")
		}
		for _, update := range step.Updates {
			parts = append(parts, update.summary())
		}
	}
	if len(g.Steps) == 1 && len(parts) > 0 && g.Steps[0].Updates != nil && g.Steps[0].Updates[0].Exact {
		return phrase.List(parts, 4, "more refs")
	}
	return strings.Join(parts, ", then ")
}

func (s GitStep) branch() string { return cmp.Or(s.Branch, "a detached HEAD") }

func (u Update) summary() string {
	pushes := "pushes " + phrase.Count(u.Sent.Count+u.Unmade, "commit") + " to " + u.Target
	switch {
	case u.Deletes:
		return u.Risk()
	case u.Unknown != "":
		return cmp.Or(u.Risk(), "pushes to "+u.Target)
	case u.Exact && u.Old == "":
		return "creates " + u.Target + " with " + phrase.Count(u.Sent.Count, "new commit")
	case u.Exact && u.Sent.Count == 0 && u.Dropped.Count > 0:
		return "moves " + u.Target + " back by " + phrase.Count(u.Dropped.Count, "commit")
	case u.Forced && u.Dropped.Count > 0:
		return pushes + ", dropping " + phrase.Count(u.Dropped.Count, "commit")
	case u.Forced && !u.Exact:
		return pushes + " by force"
	}
	return pushes
}

// Risk says what a forced push or a deletion would drop. It is empty for any other update.
func (u Update) Risk() string {
	dropping := ", dropping " + phrase.Count(u.Dropped.Count, "commit")
	switch {
	case u.Deletes && (u.Old == "" || u.Unknown != ""):
		return "deletes " + u.Target + ", dropping whatever it holds"
	case u.Deletes && u.Dropped.Count == 0 && u.Exact:
		return "deletes " + u.Target + ", whose commits stay on other branches or tags"
	case u.Deletes && u.Dropped.Count == 0:
		return "deletes " + u.Target + ", whose commits were on other branches when last fetched"
	case u.Deletes:
		return "deletes " + u.Target + dropping
	case !u.Forced:
		return ""
	case u.Old == "" && !u.Exact, u.Unknown != "":
		return "overwrites " + u.Target + ", dropping whatever it holds"
	case u.Dropped.Count == 0 && u.Exact:
		return "sets " + u.Target + " by force, dropping no commit"
	case u.Dropped.Count == 0:
		return "overwrites " + u.Target + ", dropping whatever has reached it since the last fetch"
	}
	return "rewrites " + u.Target + dropping
}
