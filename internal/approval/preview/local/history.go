package local

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/approval/preview"
)

// maxCommits is how many commits of a run are listed. All are counted.
const maxCommits = 50

// commits returns the commits that git rev-list selects, with their files.
func (w *walk) commits(ctx context.Context, r *repository, selected ...string) (run preview.Commits, err error) {
	selected = append(selected, "--")
	list := []string{"rev-list", "--topo-order", "--max-count=" + strconv.Itoa(maxCommits), "--format=%an%x00%s"}
	listing, err := r.ask(ctx, append(list, selected...)...)
	if err != nil || listing == "" {
		return run, err
	}
	var ids strings.Builder
	for lines := range slices.Chunk(split(listing, "\n"), 2) {
		id := strings.TrimPrefix(lines[0], "commit ")
		author, subject, _ := strings.Cut(lines[len(lines)-1], "\x00")
		run.Newest = append(run.Newest, preview.Commit{ID: id, Author: clip(author), Subject: clip(subject)})
		fmt.Fprintln(&ids, id)
	}
	run.Count = len(run.Newest)
	if run.Count == maxCommits {
		count, err := r.ask(ctx, append([]string{"rev-list", "--count"}, selected...)...)
		if err != nil {
			return run, err
		}
		run.Count, _ = strconv.Atoi(count)
	}
	// With -c, a merge has the files that differ from all of its parents.
	listing, err = r.askAbout(ctx, ids.String(), "diff-tree", "--stdin", "--always", "--root", "-r", "-c", "-z",
		"--name-status", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
	at, fields := -1, split(listing, "\x00")
	for i := 0; i < len(fields); i++ {
		if at+1 < len(run.Newest) && fields[i] == run.Newest[at+1].ID {
			at++
		} else if at >= 0 && i+1 < len(fields) {
			w.list(&run.Newest[at].Files, r, fields[i+1], stateOf(fields[i]))
			i++
		}
	}
	return run, err
}

// stateOf reads git's letters, of which a merge has one for each parent.
func stateOf(letters string) string {
	switch {
	case strings.Trim(letters, "A") == "":
		return "added"
	case strings.Trim(letters, "D") == "":
		return "deleted"
	}
	return "modified"
}
