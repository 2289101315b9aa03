package patch

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// A unified reads a unified diff, with or without git's headers. Programs that apply one skip any
// text that they do not know, or take it for a diff of another form. Here every line is accounted for.
type unified struct {
	*Patch
	lines []string
	at    int
}

const (
	gitHeader = "diff --git "
	noFile    = "/dev/null"
)

func (p *Patch) readUnified(lines []string) {
	u := &unified{Patch: p, lines: lines}
	for u.at < len(lines) {
		switch line := u.line(); {
		case strings.HasPrefix(line, gitHeader):
			u.readGitFile()
		case u.atNames():
			u.readHunks(u.readNames())
		case line == "", strings.HasPrefix(line, "diff "):
			u.at++
		default:
			u.puzzled(u.at, "is no part of a unified diff")
			u.at++
		}
	}
}

// line returns the current line as a header, or "" at the end.
func (u *unified) line() string {
	if u.at >= len(u.lines) {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(u.lines[u.at], "\ufeff"), "\r")
}

func (u *unified) atNames() bool {
	return strings.HasPrefix(u.line(), "--- ") && u.at+1 < len(u.lines) && strings.HasPrefix(u.lines[u.at+1], "+++ ")
}

// readNames reads the lines that start with --- and +++.
func (u *unified) readNames() Edit {
	var names [2]string
	for i := range names {
		name, _, _ := strings.Cut(u.line()[4:], "\t") // a time may follow
		names[i] = u.unquote(name)
		u.at++
	}
	old, prefixed := strings.CutPrefix(names[0], "a/")
	updated, alsoPrefixed := strings.CutPrefix(names[1], "b/")
	var edit Edit
	switch {
	case old == noFile:
		edit = Edit{Action: Adds, Path: updated}
	case updated == noFile:
		edit = Edit{Action: Deletes, Path: old}
	case names[0] == names[1]:
		edit = Edit{Action: Updates, Path: names[0]}
	case old == updated && prefixed && alsoPrefixed:
		edit = Edit{Action: Updates, Path: old}
	default:
		edit = Edit{Action: Moves, Path: old, To: updated}
	}
	return edit
}

// unquote reads a name that git has written as a string of C.
func (u *unified) unquote(name string) string {
	if !strings.HasPrefix(name, `"`) {
		return name
	}
	plain, err := strconv.Unquote(name)
	if err != nil {
		u.puzzled(u.at, "has a name whose quotes are wrong")
		return name
	}
	return plain
}

// readGitFile reads a file that starts with git's headers.
func (u *unified) readGitFile() {
	start, edit := u.at, Edit{Action: Updates, Path: u.gitName(u.line()[len(gitHeader):])}
	for u.at++; u.readGitHeader(&edit); {
		u.at++
	}
	if u.atNames() {
		named := u.readNames()
		if edit.Action == Updates && named.To == "" {
			edit.Action = named.Action
		}
		if named.Path != edit.Path || named.To != edit.To {
			u.puzzled(u.at-1, "names another file than its header does")
			u.Edits = append(u.Edits, named)
		}
	}
	if edit.Path == "" || (edit.Action == Moves || edit.Action == Copies) != (edit.To != "") {
		u.puzzled(start, "does not say which file it is about")
	}
	if edit.Mode != "" && !slices.Contains([]string{"100644", "100755"}, edit.Mode) {
		u.puzzled(start, "is about a link or a submodule") // later files could be written through it
	}
	u.readGitBody(edit)
}

// gitName returns the name in "a/NAME b/NAME", which may hold spaces, or "" if the two differ.
func (u *unified) gitName(names string) string {
	half := len(names) / 2
	old, updated := names[:half], strings.TrimPrefix(names[half:], " ")
	if old == updated {
		return u.unquote(old)
	}
	if strings.Replace(old, "a/", "b/", 1) != updated {
		return ""
	}
	return strings.TrimPrefix(u.unquote(old), "a/")
}

func (u *unified) readGitHeader(edit *Edit) bool {
	for _, header := range []string{
		"index ", "similarity index ", "dissimilarity index ", "old mode ", "new mode ", "new file mode ",
		"deleted file mode ", "rename from ", "rename to ", "copy from ", "copy to ", "Binary files ",
	} {
		value, found := strings.CutPrefix(u.line(), header)
		if !found {
			continue
		}
		switch header {
		case "new mode ":
			edit.Mode = value
		case "new file mode ":
			edit.Action, edit.Mode = Adds, value
		case "deleted file mode ":
			edit.Action = Deletes
		case "rename from ":
			edit.Action, edit.Path = Moves, u.unquote(value)
		case "copy from ":
			edit.Action, edit.Path = Copies, u.unquote(value)
		case "rename to ", "copy to ":
			edit.To = u.unquote(value)
		case "Binary files ":
			edit.Binary = true
		case "index ":
			if strings.HasSuffix(value, " 120000") {
				edit.Mode = "120000"
			}
		}
		return true
	}
	return false
}

func (u *unified) readGitBody(edit Edit) {
	if u.line() == "GIT binary patch" {
		edit.Binary = true
		for u.at++; isEncoded(u.line()) && u.at < len(u.lines); {
			u.at++
		}
	}
	u.addHunks(edit)
}

// isEncoded reports whether a line could be part of a binary patch.
func isEncoded(line string) bool {
	return !strings.Contains(line, " ") || strings.HasPrefix(line, "literal ") || strings.HasPrefix(line, "delta ")
}

// readHunks reads the rest of a file that has no git header.
func (u *unified) readHunks(edit Edit) {
	if edit.Action == Moves { // patch takes whichever exists, and git apply the shorter or the new one
		u.puzzled(u.at-1, "names another file than the line before it")
	}
	u.addHunks(edit)
}

func (u *unified) addHunks(edit Edit) {
	for strings.HasPrefix(u.line(), "@@") {
		edit.Hunks = append(edit.Hunks, u.readHunk())
	}
	if edit.Path != "" {
		u.Edits = append(u.Edits, edit)
	}
}

// readHunk reads as many lines as the hunk's header counts, since a removed "-- x" looks like a header.
func (u *unified) readHunk() (hunk Hunk) {
	header, fields := u.at, strings.SplitN(u.line(), " ", 5)
	u.at++
	if len(fields) < 4 || fields[0] != "@@" || fields[3] != "@@" {
		fields = make([]string, 3)
	}
	start, old, hasOld := span(fields[1], "-")
	_, added, hasNew := span(fields[2], "+")
	if !hasOld || !hasNew {
		u.puzzled(header, "does not count the lines of its hunk")
		return hunk
	}
	hunk.Start = start
	if old == 0 { // the number is then that of the line before
		hunk.Start++
	}
	for ; u.at < len(u.lines); u.at++ {
		if strings.HasPrefix(u.line(), `\`) && hunk.Lines != nil {
			hunk.Lines[len(hunk.Lines)-1].NoNewline = true
			continue
		}
		if old <= 0 && added <= 0 || !hunk.readLine(strings.TrimSuffix(u.lines[u.at], "\r")) {
			break
		}
		sign := hunk.Lines[len(hunk.Lines)-1].Sign
		if sign != '+' {
			old--
		}
		if sign != '-' {
			added--
		}
	}
	if old != 0 || added != 0 {
		u.puzzled(header, "miscounts the lines of its hunk")
	}
	return hunk
}

// span reads "-START,COUNT", in which a count of 1 may be left out.
func span(text, sign string) (start, count int, ok bool) {
	text, signed := strings.CutPrefix(text, sign)
	first, second, _ := strings.Cut(text, ",")
	from, badStart := strconv.ParseUint(first, 10, 30)
	lines, badCount := strconv.ParseUint(cmp.Or(second, "1"), 10, 30)
	return int(from), int(lines), signed && badStart == nil && badCount == nil
}
