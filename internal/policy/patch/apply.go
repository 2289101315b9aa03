package patch

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Sides returns the lines that the hunk expects and those that it leaves.
func (h Hunk) Sides() (before, after string) {
	var old, updated strings.Builder
	for _, line := range h.Lines {
		text := line.Text
		if !line.NoNewline {
			text += "\n"
		}
		if line.Sign != '+' {
			old.WriteString(text)
		}
		if line.Sign != '-' {
			updated.WriteString(text)
		}
	}
	return old.String(), updated.String()
}

// maxWork bounds the number of hunks times the size of the text.
const maxWork = 1 << 28

// Apply returns a text, whose lines end in LF, as the edit's hunks leave it. It fails
// wherever a hunk does not fit exactly, since each host then guesses in its own way.
func (e Edit) Apply(text string) (string, error) {
	if int64(len(e.Hunks))*int64(len(text)) > maxWork {
		return "", fmt.Errorf("%d hunks are too many to place in a file of this size", len(e.Hunks))
	}
	numbered := slices.ContainsFunc(e.Hunks, func(h Hunk) bool { return h.Start > 0 })
	if !numbered && e.Hunks != nil && text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n" // as Codex and opencode do
	}
	var out strings.Builder
	rest, line := text, 1
	for i, hunk := range e.Hunks {
		before, after := hunk.Sides()
		at := hunk.find(rest, line, before)
		if at < 0 {
			return "", fmt.Errorf("hunk %d does not say exactly where in the file it goes", i+1)
		}
		out.WriteString(rest[:at])
		line += strings.Count(rest[:at+len(before)], "\n")
		rest = rest[at+len(before):]
		if !hunk.keepsLinesWhole(out.String(), rest) {
			return "", fmt.Errorf("hunk %d and the file disagree on whether a line ends with a newline", i+1)
		}
		out.WriteString(after)
	}
	return out.String() + rest, nil
}

// keepsLinesWhole reports whether the hunk can stand between two texts without joining or splitting a line.
// Only the last line of a file can lack its newline.
func (h Hunk) keepsLinesWhole(above, below string) bool {
	var oldEnded, newEnded bool
	for _, line := range h.Lines {
		isOld, isNew := line.Sign != '+', line.Sign != '-'
		if isOld && oldEnded || isNew && newEnded || line.NoNewline && (below != "" || line.Text == "") {
			return false
		}
		oldEnded, newEnded = oldEnded || isOld && line.NoNewline, newEnded || isNew && line.NoNewline
	}
	return above == "" || strings.HasSuffix(above, "\n")
}

// find returns where the hunk's old lines are in text, whose first line has that number, or -1.
func (h Hunk) find(text string, line int, before string) int {
	if h.Start > 0 {
		rest := text
		for ; line < h.Start && rest != ""; line++ {
			_, rest, _ = strings.Cut(rest, "\n")
		}
		if line != h.Start || !strings.HasPrefix(rest, before) {
			return -1
		}
		return len(text) - len(rest)
	}
	from := 0
	if h.After != "" {
		from = endOfLine(text, h.After)
	}
	if from < 0 || before == "" { // lines with no context go to the end in Codex, and after the @@ line in Copilot
		return -1
	}
	search := "\n" + text[from:]
	at := strings.Index(search, "\n"+before)
	switch {
	case h.padded && !onlyOnce(search, "\n"+before):
		return -1
	case h.AtEnd && strings.HasSuffix(search, "\n"+before):
		return len(text) - len(before)
	case h.AtEnd || at < 0:
		return -1
	}
	return from + at
}

// onlyOnce reports whether part is in text at most once, whatever its spaces and tabs.
func onlyOnce(text, part string) bool {
	squeeze := strings.NewReplacer(" ", "", "\t", "")
	text, part = squeeze.Replace(text), squeeze.Replace(part)
	return !strings.Contains(text[strings.Index(text, part)+1:], part)
}

// endOfLine returns the offset after the line that an @@ line names, or -1. Like Codex
// and opencode it looks for the line itself, and then with ever less regard to white space.
func endOfLine(text, wanted string) int {
	for _, trim := range []func(string) string{
		func(line string) string { return strings.TrimSuffix(line, "\n") },
		func(line string) string { return strings.TrimRightFunc(line, unicode.IsSpace) },
		strings.TrimSpace,
	} {
		end, wanted := 0, trim(wanted)
		for line := range strings.Lines(text) {
			end += len(line)
			if trim(line) == wanted {
				return end
			}
		}
	}
	return -1
}
