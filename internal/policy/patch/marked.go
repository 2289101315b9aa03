package patch

import (
	"slices"
	"strings"
	"unicode"
)

// Codex, opencode and Copilot each have a parser of this format, and each forgives other mistakes:
// opencode skips the lines that it does not know, and Codex takes an indented header for a header.
// So a patch is understood only where they agree, and every line that one could take for a header names a file.
const (
	beginPatch = "*** Begin Patch"
	endPatch   = "*** End Patch"
	endOfFile  = "*** End of File"
	moveTo     = "*** Move to:"
)

// trim takes off whatever Rust or JavaScript counts as white space.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
}

func isMarked(lines []string) bool {
	return slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(trim(line), beginPatch) })
}

func (p *Patch) readMarked(lines []string) {
	first, last := envelope(lines)
	if strings.TrimSpace(lines[first]) != beginPatch {
		p.puzzled(first, "is not "+beginPatch)
	}
	for i := first; i <= last; i++ {
		line := strings.TrimSuffix(lines[i], "\r")
		switch {
		case line == "" && strings.HasPrefix(lines[i+1], "*** "): // it only sets the next file apart
			p.pad()
		case i == first && trim(line) == beginPatch, i == last && trim(line) == endPatch:
		case trim(line) == endPatch:
			p.puzzled(i, "ends it, though more follows")
		case p.readHeader(i, line):
		case len(p.Edits) == 0 || !p.Edits[len(p.Edits)-1].readMarkedLine(line):
			if trim(line) != "" {
				p.puzzled(i, "is neither a header nor a line of a file")
			}
		}
	}
	if strings.TrimSpace(lines[last]) != endPatch {
		p.puzzled(last, "is its last, and is not "+endPatch)
	}
}

func (p *Patch) pad() {
	if n := len(p.Edits); n > 0 && p.Edits[n-1].Hunks != nil {
		hunks := p.Edits[n-1].Hunks
		hunks[len(hunks)-1].padded = true
	}
}

// envelope returns the first and last line of the patch, inside any blank lines and here-document.
func envelope(lines []string) (first, last int) {
	last = len(lines) - 1
	for first < last && trim(lines[first]) == "" {
		first++
	}
	for first < last && trim(lines[last]) == "" {
		last--
	}
	wrapped := slices.Contains([]string{"<<EOF", "<<'EOF'", `<<"EOF"`}, trim(lines[first]))
	if wrapped && trim(lines[last]) == "EOF" && last-first > 1 {
		return first + 1, last - 1
	}
	return first, last
}

// readHeader reads a line that names a file, and reports whether it is one.
func (p *Patch) readHeader(index int, line string) bool {
	marker, rest, found := strings.Cut(trim(line), ":")
	var action Action
	switch marker + ":" {
	case "*** Add File:":
		action = Adds
	case "*** Update File:":
		action = Updates
	case "*** Delete File:":
		action = Deletes
	case moveTo:
		action = Moves
	}
	if !found || action == "" {
		return false
	}
	path := trim(rest)
	if strings.TrimRight(line, " \t") != marker+": "+path || !isPlain(path) {
		p.puzzled(index, "names a file in a way that hosts read differently")
	}
	if action != Moves {
		p.Edits = append(p.Edits, Edit{Action: action, Path: path})
		return true
	}
	last := len(p.Edits) - 1
	if last < 0 || p.Edits[last].Action != Updates || p.Edits[last].Hunks != nil {
		p.puzzled(index, "is a move in the wrong place")
		p.Edits = append(p.Edits, Edit{Action: Adds, Path: path})
		return true
	}
	p.Edits[last].Action, p.Edits[last].To = Moves, path
	return true
}

// isPlain reports whether no host could take a path for an address or the home folder, or cut it short.
func isPlain(path string) bool {
	return path != "" && path[0] != '~' && !strings.HasPrefix(strings.ToLower(path), "file:") &&
		!strings.Contains(path, "://") && !strings.ContainsFunc(path, unicode.IsControl)
}

// readMarkedLine adds a line to the edit, and reports whether it belongs there.
func (e *Edit) readMarkedLine(line string) bool {
	switch {
	case e.Action == Deletes, e.Action == Adds && !strings.HasPrefix(line, "+"):
		return false
	case line == "@@" || strings.HasPrefix(line, "@@ "):
		e.Hunks = append(e.Hunks, Hunk{After: strings.TrimPrefix(line[2:], " ")})
		return true
	case e.Hunks == nil && line == "":
		return false
	case e.Hunks == nil:
		e.Hunks = []Hunk{{}}
	}
	hunk := &e.Hunks[len(e.Hunks)-1]
	switch {
	case hunk.AtEnd:
		return false
	case line == endOfFile:
		hunk.AtEnd = true
		return true
	}
	return hunk.readLine(line)
}

// readLine adds a line that starts with its sign. An empty line has lost the space before it.
func (h *Hunk) readLine(line string) bool {
	if line == "" {
		line = " "
	}
	if !strings.Contains(" +-", line[:1]) {
		return false
	}
	h.Lines = append(h.Lines, Line{Sign: line[0], Text: line[1:]})
	return true
}
