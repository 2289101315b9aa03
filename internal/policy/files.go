package policy

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/reading"
)

// maxFiles bounds the looks at the disk for one call.
const maxFiles = 2000

// A fileJudge gives the risks of the files that one call names, whether in a command, a patch or an argument.
type fileJudge struct {
	*reading.Reading
	facts Facts
	local bool // the policy says that the files are on this machine; others may be a repository's or a bucket's
}

func (t *Tool) judgeFiles(r *reading.Reading, facts Facts) {
	j, judged := fileJudge{r, facts, t.NamesFiles()}, map[reading.File]bool{}
	for _, file := range r.Files {
		if judged[file] || file.Use == reading.Lists {
			continue
		}
		if len(judged) == maxFiles && r.Changes {
			r.Add(reading.NotUnderstood, "names more files than writehold follows")
			j.local = false
		}
		if len(judged) == maxFiles {
			j.facts.Reaches = nil // the rest are judged by their names
		}
		judged[file] = true
		j.judge(file)
	}
}

func (j fileJudge) judge(file reading.File) {
	home, name := j.facts.Place.Home, j.nameOf(file.Path)
	var reached []string
	if j.facts.Reaches != nil && file.Use != reading.WorksIn && !file.Unknown {
		reached = j.facts.Reaches(file)
	}
	// among returns the first of the protected files that the path leads to, for which is holds.
	among := func(is func(reading.File, string) bool) (name string, found bool) {
		for _, path := range reached {
			if is(reading.File{Path: path, Use: file.Use, Below: file.Below}, home) {
				return j.nameOf(path), true
			}
		}
		return "", false
	}
	credential, reachesCredential := among(reading.IsCredential)
	switch {
	case file.Use == reading.Reads && reachesCredential:
		j.Add(reading.ReadsCredentials, "reads "+credential+", which holds credentials")
		for _, path := range reached {
			if reading.IsCredential(reading.File{Path: path, Below: file.Below}, home) {
				j.Credentials = append(j.Credentials, path)
			}
		}
	case file.Use == reading.Reads && reading.IsCredential(file, home):
		j.Add(reading.ReadsCredentials, "reads "+name+", which is where credentials are kept")
		j.Credentials = append(j.Credentials, file.Path)
	case reachesCredential && j.local:
		j.Add(reading.LosesWork, verbOf(file)+" "+credential+", which holds credentials")
	}
	if file.Use == reading.Reads {
		return
	}
	later, reachesLater := among(reading.IsRunLater)
	if reading.IsRunLater(file, home) {
		later, reachesLater = name, true
	}
	if reachesLater {
		j.Add(reading.RunsLater, verbOf(file)+" "+later+", which runs later or steers agents")
	}
	if j.local {
		if where := j.whereOutside(file); where != "" {
			j.Add(reading.OutsideProject, verbOf(file)+" "+name+", "+where)
		}
	}
}

// nameOf returns a path for the text of a risk. Of a very long one it keeps both ends.
func (j fileJudge) nameOf(path string) string {
	name := j.facts.Place.Short(path)
	if len(name) <= 2*maxSummary {
		return name
	}
	return phrase.Clip(name, maxSummary) + strings.ToValidUTF8(name[len(name)-maxSummary:], "")
}

func verbOf(file reading.File) string {
	switch file.Use {
	case reading.Deletes:
		return "removes"
	case reading.WorksIn:
		return "changes files in"
	}
	return "changes"
}

// whereOutside says why a file that is changed is not known to be in the project, or returns "".
func (j fileJudge) whereOutside(file reading.File) string {
	fixed, varies := file.Fixed()
	if file.Unknown || !reading.IsAbsolute(fixed) || strings.Contains("/"+varies+"/", "/../") {
		return "which may be outside the project"
	}
	roots := j.facts.roots()
	if j.facts.Inside == nil || len(roots) == 0 {
		return "and no folder is known to be the project's"
	}
	inside := func(folder string) bool { return j.facts.Inside(filepath.FromSlash(fixed), folder) }
	if slices.ContainsFunc(roots, inside) || j.isScratch(file, roots, inside) {
		return ""
	}
	return "which is outside the project"
}

// roots is empty if they are not known.
func (f Facts) roots() (roots []string) {
	if f.Roots != nil {
		roots, _ = f.Roots()
	}
	return roots
}

// isScratch reports whether a path is one that any agent may use for its notes and temporary files.
func (j fileJudge) isScratch(file reading.File, roots []string, inside func(folder string) bool) bool {
	home := j.facts.Place.Home
	if home == "" {
		return false // the folders are another machine's
	}
	if inside(filepath.Join(home, ".claude", "plans")) {
		return true
	}
	clean := path.Clean(file.Path)
	for _, folder := range j.facts.Place.Temporary() {
		below, named := strings.CutPrefix(strings.TrimPrefix(clean, "/private"), folder+"/")
		ofHome := named && inside(home) && j.facts.Inside(home, folder)
		if !named || ofHome || !inside(folder) || file.Pattern && strings.IndexAny(below, "*?[") == 0 {
			continue
		}
		// Where the project is in a temporary folder, the folders beside it may be projects too.
		crowded := slices.ContainsFunc(roots, func(root string) bool { return j.facts.Inside(root, folder) })
		holdsRoot := slices.ContainsFunc(roots, func(root string) bool { return j.facts.Inside(root, clean) })
		return !crowded || !strings.Contains(below, "/") && !holdsRoot && file.Use != reading.WorksIn
	}
	return false
}
