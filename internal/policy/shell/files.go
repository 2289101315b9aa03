package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
)

// file lists the files that a word names.
func (r *reader) file(w word, use reading.Use, below bool) {
	if r.away && use != reading.Reads || r.isStream(w, use) {
		return
	}
	for _, file := range w.files() {
		file.Use, file.Below = use, file.Below || below
		r.add(file)
	}
	if w.isUnknownPath() {
		r.add(reading.File{Path: w.text, Use: use, Below: below, Unknown: true})
	}
}

func (w word) isUnknownPath() bool { return w.shape == anything || w.shape == plain && w.pattern == "" }

// add lists one file, from the working folder.
func (r *reader) add(file reading.File) {
	file = r.locate(file)
	file.Unknown = file.Unknown || r.away
	if r.spend(len(file.Path)) && !r.listed[file] {
		r.listed[file] = true
		r.Files = append(r.Files, file)
	}
}

// locate makes a path absolute, as far as the place and the working folder are known.
func (r *reader) locate(file reading.File) reading.File {
	base, rest := r.folder(), file.Path
	switch {
	case file.Unknown && strings.IndexAny(rest, "$`…") == 0, reading.IsAbsolute(rest):
		return file
	case rest == "~" || strings.HasPrefix(rest, "~/"): // many programs expand it where the shell has not
		base, rest = literal(r.place.Home), strings.TrimPrefix(rest[1:], "/")
		if r.place.Home == "" || r.away {
			base = unknown("")
		}
	}
	if base.shape == fileName && len(base.names) == 1 {
		base = word{pattern: base.names[0].Path, shape: standIn}
	}
	if !base.known() {
		file.Unknown = true
		return file
	}
	prefix := base.text
	switch {
	case base.pattern != "" && !file.Pattern:
		prefix, rest, file.Pattern = base.pattern, quoteWildcards(rest), true
	case base.pattern != "":
		prefix = base.pattern
	case file.Pattern:
		prefix = quoteWildcards(prefix)
	}
	for strings.HasPrefix(rest, "./") {
		rest = strings.TrimLeft(rest[2:], "/")
	}
	switch {
	case rest == "" || rest == ".":
		file.Path = prefix
	case prefix == ".":
		file.Path = rest
	default:
		file.Path = strings.TrimSuffix(prefix, "/") + "/" + rest
	}
	file.Unknown = file.Unknown || strings.HasPrefix(prefix, "~")
	return file
}

// moveTo changes the working folder.
func (r *reader) moveTo(target word) {
	folder := unknown("")
	if files := target.files(); len(files) == 1 && !target.isUnknownPath() && !files[0].Below {
		file := r.locate(files[0])
		switch {
		case !r.spend(len(file.Path)):
		case file.Unknown && !strings.HasPrefix(file.Path, "~"):
		case file.Pattern:
			folder = word{text: file.Path, lead: file.Path, pattern: file.Path, shape: standIn}
		default:
			folder = literal(file.Path)
		}
	}
	r.set(folderKey, variable{value: folder})
}

// remove lists files that a command deletes, and notes the loss if they are many and not easily made again.
func (c *command) remove(target word, below bool) {
	c.step.Changes = true
	c.file(target, reading.Deletes, below)
	if (below || !target.known()) && !c.isDisposable(target) {
		c.risk(reading.LosesWork, "deletes "+c.describeFiles(target, below))
	}
}

func (r *reader) describeFiles(target word, below bool) string {
	switch {
	case target.asWritten() == "…" || target.asWritten() == "{}":
		return "every file that another command finds"
	case below:
		return clip(r.short(target)) + " and all that is in it"
	}
	return clip(r.short(target))
}

// isDisposable reports whether all that a word names is build output, a cache or temporary.
func (r *reader) isDisposable(target word) bool {
	if target.disposable || target.isUnknownPath() {
		return target.disposable
	}
	_, unchecked := r.variables[uncheckedKey]
	return !slices.ContainsFunc(target.files(), func(file reading.File) bool {
		// After `cd /tmp/x; rm -rf *`, a cd that failed would leave the shell in the project.
		return !r.isDisposablePath(path.Clean(r.locate(file).Path)) ||
			unchecked && !r.isDisposablePath(path.Clean(file.Path))
	})
}

func (r *reader) isDisposablePath(name string) bool {
	if r.inProject(name) {
		name = r.belowProject(name)
	} else if isTemporary(name) {
		holdsProject, _ := path.Match(name, leadingFolders(r.place.Dir, strings.Count(name, "/")))
		return !holdsProject && path.Base(path.Dir(name))+"/"+path.Base(name) != "tmp/*"
	}
	inSources := false
	for part := range strings.SplitSeq(name, "/") {
		if listed("@caches", part) || listed("@build-output", part) && !inSources && !reading.IsAbsolute(name) {
			return true
		}
		inSources = inSources || listed("@source-folders", part)
	}
	return false
}

// leadingFolders returns the first n folders of an absolute path.
func leadingFolders(name string, n int) string {
	parts := strings.Split(name, "/")
	return strings.Join(parts[:min(len(parts), n+1)], "/")
}

func (r *reader) inProject(name string) bool {
	return r.place.Dir != "" && strings.HasPrefix(name+"/", strings.TrimSuffix(r.place.Dir, "/")+"/")
}

// belowProject returns a path in the project from the project's folder, and any other path as it is.
func (r *reader) belowProject(name string) string {
	if !r.inProject(name) {
		return name
	}
	return strings.TrimPrefix(strings.TrimPrefix(name, strings.TrimSuffix(r.place.Dir, "/")), "/")
}

func isTemporary(name string) bool { return listed("@temporary-paths", path.Clean(name)) }

// isStream reports whether a word names something like /dev/null, which is no file.
func (r *reader) isStream(w word, use reading.Use) bool {
	descriptor, numbered := strings.CutPrefix(w.text, "/dev/fd/")
	switch {
	case !w.known() || use == reading.Deletes:
		return false
	case w.is("/dev/null"), w.is("/dev/tty"), w.shape == standIn && w.text == pipeName:
		return true
	case use == reading.Writes:
		// Writing to /dev/stdin opens the file behind it again, and so does /dev/stdout once that leads there.
		return w.shape == exact && listed("@output-streams", w.text) && !r.rerouted
	}
	return listed("@input-streams", w.text) || numbered && literal(descriptor).isNumber()
}

// pipeName stands for the name that a process substitution gets.
const pipeName = "/dev/fd/63"

func looksLikePath(w word) bool {
	return w.shape == fileName ||
		strings.ContainsAny(w.text, "/.") && !strings.ContainsAny(w.text, " \n=") && !strings.HasPrefix(w.text, "-")
}

func baseName(name string) string { return name[strings.LastIndexByte(name, '/')+1:] }
