package classify

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

var (
	pathNames    = lazyregexp.Compile(`\b(?:paths?|files?|file ?names?|filepaths?|dir|directory|folder|cwd|workdir)$`)
	endNames     = lazyregexp.Compile(`^(?:source|destination|src|dest)$`)
	fileNouns    = lazyregexp.Compile(`\b(?:files?|directory|folder)\b`)
	patchNames   = lazyregexp.Compile(`^(?:patch|diff)(?: text| content)?$`)
	changesFiles = lazyregexp.Compile(`\b(?:write|edit|replace|append|patch|diff|mkdir)\b|` +
		`\b(?:create|update|insert|move|rename|copy|delete|remove) (?:\w+ )?(?:files?|directory|folder)$`)
	// A path that says where in a repository, and not which one.
	inRepository      = lazyregexp.Compile(`^(?:paths|files|file path)$`)
	repositoryNames   = lazyregexp.Compile(`^(?:(?:repo|repository) )?path$`)
	fromWorkingFolder = lazyregexp.Compile(`(?i)\brelative\b[^.]* (?:working directory|workspace root)\b`)

	urlFlags  = lazyregexp.Compile(`^(?:is|as|from) ur[li]$`)
	pathOrURL = lazyregexp.Compile(`(?i)\bor (?:from )?(?:an? )?(?:\w+ )?urls?\b|\burls? or\b`)
)

func (t tool) namesPath(a argument) bool {
	isEnd := endNames().MatchString(a.spaced()) && fileNouns().MatchString(t.spaced())
	return a.topLevel && a.freeText() && !a.holdsObjects && (isEnd || pathNames().MatchString(a.spaced()))
}

// proposeFiles names the arguments that are paths on this machine, which a read reads and an act writes.
func (s Server) proposeFiles(t tool, p *Proposal) {
	if !s.local || !s.onDisk && !speaksOfDisk().MatchString(t.allText()) || t.elsewhere() || t.runsAnything() {
		return
	}
	var patch, folder argument
	for _, a := range t.arguments {
		switch {
		case a.topLevel && a.isText() && patchNames().MatchString(a.spaced()):
			patch = a
		case t.namesPath(a) && (p.Class == call.Read || t.writesTo(a)):
			p.Files = append(p.Files, a.name)
			if workdirNames().MatchString(a.spaced()) {
				folder = a
			}
		}
	}
	// A patch that comes with a path is applied there, whatever it names.
	if patch.name != "" && p.Class == call.Act && (p.Files == nil || len(p.Files) == 1 && folder.name != "") {
		p.Patch, p.Files = patch.value(), nil
		if folder.name != "" {
			p.Workdir = folder.value()
		}
	} else if p.Files != nil {
		p.Workdir = t.startOfPaths(p.Files)
	}
}

// startOfPaths returns CEL for the folder at which the tool's relative paths start, if its definition shows that.
func (t tool) startOfPaths(files []string) string {
	for _, a := range t.arguments {
		switch {
		case !a.topLevel || !slices.Contains(files, a.name):
		case slices.Contains(t.words, "git") && repositoryNames().MatchString(a.spaced()):
			return a.value()
		case fromWorkingFolder().MatchString(a.description):
			return `"."`
		}
	}
	return ""
}

// writesTo tells the paths that an act changes from those that it only takes, as an upload or `git add` does.
func (t tool) writesTo(a argument) bool {
	if slices.Contains(t.words, "git") {
		return !inRepository().MatchString(a.spaced())
	}
	return a.namesOutput() || changesFiles().MatchString(t.spaced())
}

// externalWhen returns CEL that holds when a tool is given a URL, perhaps in the place of a path.
func (t tool) externalWhen() string {
	var conditions []string
	flagged := false
	for _, a := range t.arguments {
		if a.namesDestination() && a.isText() {
			conditions = append(conditions, a.present())
		}
		if a.topLevel && a.types["boolean"] && urlFlags().MatchString(a.spaced()) {
			conditions, flagged = append(conditions, a.isOn()), true
		}
	}
	const isURL = `.matches(r"^\s*[A-Za-z][A-Za-z0-9+.-]+:")` // one letter would be a Windows drive
	for _, a := range t.arguments {
		named := t.namesPath(a) || a.topLevel && a.isText() && endNames().MatchString(a.spaced())
		switch {
		case !named || !flagged && !pathOrURL().MatchString(strings.Join(t.opening, " ")+"\n"+a.description):
		case a.types["array"]:
			conditions = append(conditions, a.ifPresent(a.value()+".exists(path, path"+isURL+")"))
		default:
			conditions = append(conditions, a.ifPresent(a.value()+isURL))
		}
	}
	return strings.Join(conditions, " || ")
}
