package git

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/patch"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/secret/credential"
)

// The limits of one preview.
const (
	maxFiles      = 2000
	maxBytesRead  = 64 << 20
	maxBytesShown = 2 << 20
	maxFileShown  = 256 << 10
)

// diff shows what becomes of the target's files from base to tip, and what only the commits between them hold.
// For a new ref base is empty, and the commit where it leaves the default branch is taken.
func (l *look) diff(base, tip string, gained span, shown *preview.Update) error {
	searched := gained.commits[:min(len(gained.commits), l.commitsLeft)]
	l.commitsLeft -= len(searched)
	needed := set{base: true}
	needed.add(gained.edge.sorted())
	needed.add(slices.DeleteFunc(slices.Clone(searched), l.push.packed.has))
	if err := l.needCommits(needed); err != nil {
		return err
	}
	base = cmp.Or(base, l.newest(gained.edge))
	whole, err := l.comparisonOf(tip, base)
	if err == nil {
		err = l.compare(whole)
	}
	if errors.Is(err, errManyFiles) {
		l.leaveOut("the files of "+shown.Target, err.Error())
		return nil
	}
	if err != nil {
		return err
	}
	shown.Diff = &preview.GitDiff{Base: base, Count: len(whole.edits)}
	l.showFiles(whole.edits, shown.Diff)

	if older := len(gained.commits) - len(searched); older > 0 {
		l.leaveOut("what "+phrase.Count(older, "older commit")+" added and later ones took away",
			fmt.Sprintf("writehold looks into %d commits of one push", maxSearched))
	}
	err = l.showPassing(searched, whole.edits, shown)
	if errors.Is(err, errManyFiles) {
		l.leaveOut("what commits added and later ones took away", err.Error())
		return nil
	}
	return err
}

// newest returns the commit that was made last, or "" of none.
func (l *look) newest(commits set) (newest string) {
	var latest int64
	for _, id := range commits.sorted() {
		data, _ := l.readAs("commit", id) // whoever uses the result reads it again
		if _, made := readMessage(id, string(data)); newest == "" || made > latest {
			newest, latest = id, made
		}
	}
	return newest
}

// comparisonOf sets a commit against others, or against nothing.
func (l *look) comparisonOf(id string, others ...string) (*comparison, error) {
	var roots []string
	for _, id := range slices.Concat([]string{id}, others) {
		if id == "" {
			continue
		}
		c, err := l.commit(id)
		if err != nil {
			return nil, err
		}
		roots = append(roots, c.tree)
	}
	if len(roots) == 1 {
		roots = append(roots, "")
	}
	return &comparison{trees: trees{roots[0], roots[1:]}}, nil
}

func (l *look) showFiles(edits []edit, diff *preview.GitDiff) {
	for _, e := range edits {
		if reading.IsRunLater(reading.File{Path: "/repository/" + e.path}, "") {
			verb := map[string]string{"added": "adds", "deleted": "deletes", "modified": "changes"}[e.state()]
			l.found.Add(reading.RunsLater, verb+" "+e.short()+", which runs by itself later or steers agents")
		}
	}
	edits, fetched := l.admit(edits)
	for _, e := range edits {
		file, before, after := l.sides(e, fetched)
		if file.Why == "" {
			l.search(linesOnlyIn(after, before), e.short())
			l.show(&file, change.Parts(before, after))
		}
		diff.Files = append(diff.Files, file)
	}
}

// showPassing shows the lines of the commits' versions of files that are in neither end of the diff.
func (l *look) showPassing(commits []string, whole []edit, shown *preview.Update) error {
	each, err := l.compareEach(commits, shown.Sent.Newest)
	if err != nil {
		return err
	}
	final, seen := map[string]entry{}, map[edit]bool{}
	for _, e := range whole {
		final[e.path], seen[edit{path: e.path, after: e.after}] = e.after, true
	}
	var passing []edit
	by := map[edit]string{}
	for i, c := range each {
		for _, e := range c.edits {
			if version := (edit{path: e.path, after: e.after}); e.after.id != "" && !seen[version] {
				passing, by[e], seen[version] = append(passing, e), commits[i], true
			}
		}
	}
	passing, fetched := l.admit(passing)
	for _, e := range passing {
		file, before, after := l.sides(e, fetched)
		if file.Why == "" {
			last, _ := l.text(final[e.path]) // if it is not shown, these lines are
			lines := linesOnlyIn(after, before, last)
			if lines == "" && (e.before.id != "" || final[e.path].id != "") {
				continue
			}
			l.search(lines, e.short()+" as of "+by[e][:8])
			l.show(&file, []preview.Part{{After: lines}})
		}
		shown.Diff.Passing = append(shown.Diff.Passing, preview.Passing{Commit: by[e], File: file})
	}
	return nil
}

// compareEach sets each commit against its parents, and gives those that are listed their files.
func (l *look) compareEach(commits []string, listed []preview.Commit) (each []*comparison, err error) {
	for _, id := range commits {
		c, err := l.comparisonOf(id, l.commits[id].parents...)
		if err != nil {
			return nil, err
		}
		each = append(each, c)
	}
	if err := l.compare(each...); err != nil {
		return nil, err
	}
	for i := range min(len(listed), len(each)) {
		listed[i].Files = listOf(each[i].edits)
	}
	return each, nil
}

func listOf(edits []edit) preview.GitFiles {
	files := preview.GitFiles{Count: len(edits)}
	for _, e := range edits[:min(len(edits), maxFiles/maxListed)] {
		file := preview.GitFile{Path: e.path, State: e.state(), Credential: e.sendsCredential()}
		files.First = append(files.First, file)
	}
	return files
}

func (e edit) short() string { return phrase.Clip(e.path, 200) }

func (e edit) isCredential() bool {
	return reading.IsCredential(reading.File{Path: "/repository/" + e.path}, "")
}

func (e edit) sendsCredential() bool { return e.after.id != "" && e.isCredential() }

// admit returns the edits that are within the limit, and fetches their files. It names credential files among all.
func (l *look) admit(edits []edit) (within []edit, fetched bool) {
	within = edits[:min(len(edits), l.filesLeft)]
	l.filesLeft, l.unshown = l.filesLeft-len(within), l.unshown+len(edits)-len(within)
	ids := set{}
	for i, e := range edits {
		if e.sendsCredential() {
			l.found.Add(reading.ReadsCredentials, "sends "+e.short()+", which is named as a credential file")
		}
		for _, side := range []entry{e.before, e.after} {
			if i < len(within) && side.isBlob() && !e.isCredential() {
				ids[side.id] = true
			}
		}
	}
	return within, l.need(ids) == nil
}

func (e entry) isBlob() bool { return e.mode&modeKind == modeFile || e.mode&modeKind == modeLink }

// sides returns the texts of an edit, unless the file says why not.
func (l *look) sides(e edit, fetched bool) (file preview.File, before, after string) {
	file = preview.File{Path: e.path, Action: string(patch.Updates)}
	switch {
	case e.before.id == "":
		file.Action, file.Version = string(patch.Adds), preview.Missing
	case e.after.id == "":
		file.Action = string(patch.Deletes)
	}
	if e.after.id != "" && e.after.mode != cmp.Or(e.before.mode, modeFile|0o644) {
		file.Mode = fmt.Sprintf("%o", e.after.mode)
	}
	if e.isCredential() {
		file.Why = "it is a credential file, which writehold does not read"
		return file, "", ""
	}
	after, file.Why = l.text(e.after)
	if file.Why == "" {
		before, file.Why = l.text(e.before)
	}
	if file.Why == unreadable && !fetched {
		file.Why = "the site did not send it"
	}
	if file.Why != "" && e.after.id != "" {
		l.unshown++
	}
	return file, before, after
}

const unreadable = "it is not in the push, or is not a file"

// text returns what a side holds, or why it is not shown.
func (l *look) text(side entry) (text, why string) {
	switch {
	case side.id == "":
		return "", ""
	case side.mode&modeKind == modeSubmodule:
		return "Submodule at commit " + side.id + "\n", ""
	case !side.isBlob():
		return "", "it is an empty folder"
	case l.bytesToRead <= 0:
		return "", fmt.Sprintf("the push's files together are over the limit of %d MiB", maxBytesRead>>20)
	}
	found, err := l.read(side.id)
	text, l.bytesToRead = string(found.data), l.bytesToRead-int(min(found.size, maxRead))
	switch size := humanize.IBytes(uint64(found.size)); {
	case err != nil || found.kind != "blob":
		return "", unreadable
	case found.size > maxRead:
		return "", fmt.Sprintf("it has %s, and the limit is %d MiB", size, maxRead>>20)
	case isBinary(text):
		return "", "it is binary, with " + size
	}
	return spelt(text), ""
}

// isBinary takes more than git's one NUL, with which a script could keep itself out of the diff.
func isBinary(text string) bool {
	controls := 0
	for i := range len(text) {
		if text[i] < '\t' || '\r' < text[i] && text[i] < ' ' {
			controls++
		}
	}
	return controls > 8 && controls > len(text)/20
}

// spelt writes out the bytes that are not UTF-8, so that a change to them shows.
func spelt(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var valid strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&valid, `\x%02x`, text[0])
		} else {
			valid.WriteString(text[:size])
		}
		text = text[size:]
	}
	return valid.String()
}

// show puts parts in a file if there is room for them.
func (l *look) show(file *preview.File, parts []preview.Part) {
	size := 0
	for _, part := range parts {
		size += len(part.Before) + len(part.After)
	}
	switch {
	case size > maxFileShown:
		file.Why = fmt.Sprintf("its diff is over the limit of %d KiB", maxFileShown>>10)
	case size > l.bytesToShow:
		file.Why = fmt.Sprintf("the diffs together are over the limit of %d MiB", maxBytesShown>>20)
	default:
		file.Parts, l.bytesToShow = parts, l.bytesToShow-size
		return
	}
	l.unshown++
}

// search notes what looks like a credential in text that leaves.
func (l *look) search(text, where string) {
	for _, finding := range credential.Find(map[string]any{"": text}) {
		l.found.Add(reading.ReadsCredentials, "sends what looks like "+finding.Kind+" in "+where)
	}
}

func linesOnlyIn(text string, others ...string) string {
	known := set{}
	for _, other := range others {
		for line := range strings.Lines(other) {
			known[line] = true
		}
	}
	var only strings.Builder
	for line := range strings.Lines(text) {
		if !known[line] {
			only.WriteString(line)
		}
	}
	return only.String()
}
