package change

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/writehold/writehold/internal/lib/phrase"
)

const (
	contextLines = 3
	// MaxLines bounds the lines of both texts together, from the first change to the last.
	MaxLines = 1_000_000
	// Of a line over longLine bytes, what does not change is shown only near what does.
	longLine, nearChange = 400, 60
)

// ofText compares two texts line by line.
func ofText(before, after string) (*Change, error) {
	c := &Change{Kind: KindText}
	if strings.ContainsRune(before, utf8.RuneError) {
		c.Notes = append(c.Notes, "The file may not be UTF-8. Bytes that the server could not read show as �, and may change unseen.")
	}
	// A change of every line's ending would bury all the others.
	var endings string
	if was, is := ending(before), ending(after); was != mixed && is != mixed {
		if was != is && was != "" && is != "" {
			endings = fmt.Sprintf("; every line ending changes from %s to %s", was, is)
		} else if was == "" && is == "CRLF" {
			c.Notes = append(c.Notes, "Its lines end in CRLF.")
		}
		before, after = withLF(before), withLF(after)
	}

	before, after, skipped := Middle(before, after)
	if strings.Count(before, "\n")+strings.Count(after, "\n") > MaxLines {
		return nil, fmt.Errorf("it spans more than the limit of %d lines", MaxLines)
	}
	d := differ{Change: c, before: slices.Collect(strings.Lines(before)), after: slices.Collect(strings.Lines(after)), first: skipped + 1}
	d.writeHunks()
	c.Summary = fmt.Sprintf("%s added, %d removed", phrase.Count(c.Added, "line"), c.Removed)
	if c.Hunks == nil {
		c.Summary = "The text stays the same"
	}
	c.Summary += endings
	return c, nil
}

const mixed = "mixed"

// ending names the line ending of a text, and is empty if it has none.
func ending(text string) string {
	switch lf, crlf := strings.Count(text, "\n"), strings.Count(text, "\r\n"); {
	case lf == 0:
		return ""
	case crlf == 0:
		return "LF"
	case crlf == lf:
		return "CRLF"
	}
	return mixed
}

// Middle drops the lines that both texts start and end with, but for context.
func Middle(a, b string) (_, _ string, skipped int) {
	start, end := shared(a, b)
	for n := 0; n <= contextLines && start >= 0; n++ {
		start = strings.LastIndexByte(a[:start], '\n')
	}
	start++
	tail := a[len(a)-end:]
	for range contextLines + 1 {
		_, tail, _ = strings.Cut(tail, "\n")
	}
	return a[start : len(a)-len(tail)], b[start : len(b)-len(tail)], strings.Count(a[:start], "\n")
}

// shared returns how many bytes two texts share at their start, and then at their end.
func shared(a, b string) (start, end int) {
	most := min(len(a), len(b))
	for start < most && a[start] == b[start] {
		start++
	}
	for start+end < most && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return start, end
}

// A differ writes the hunks of a Change. Its lines have their endings.
type differ struct {
	*Change
	before, after []string
	first         int // the number of the first line of both
}

func (d *differ) writeHunks() {
	spans := align(d.before, d.after)
	done := 0
	for n, s := range spans {
		if n == 0 || s.Start-done > contextLines {
			d.Hunks, done = append(d.Hunks, Hunk{}), max(done, s.Start-contextLines)
		}
		d.keep(done, s.Start, s.ReplStart-s.Start)
		d.replace(s)
		next := len(d.before)
		if n+1 < len(spans) {
			next = spans[n+1].Start
		}
		done = min(next, s.End+contextLines)
		d.keep(s.End, done, s.ReplEnd-s.End)
	}
}

func (d *differ) write(line Line) {
	hunk := &d.Hunks[len(d.Hunks)-1]
	hunk.Lines = append(hunk.Lines, line)
}

// keep writes unchanged lines, which are shift lines further down afterwards.
func (d *differ) keep(from, to, shift int) {
	for i := from; i < to; i++ {
		text, _ := cutEnding(d.before[i])
		d.write(Line{Kind: Context, Old: d.first + i, New: d.first + i + shift, Text: abridge(text, len(text), 0)})
	}
}

func (d *differ) replace(s span) {
	removed, added := d.before[s.Start:s.End], d.after[s.ReplStart:s.ReplEnd]
	d.Removed, d.Added = d.Removed+len(removed), d.Added+len(added)
	for i, line := range changedLines(removed, added) {
		line.Kind, line.Old = Removed, d.first+s.Start+i
		d.write(line)
	}
	for i, line := range changedLines(added, removed) {
		line.Kind, line.New = Added, d.first+s.ReplStart+i
		d.write(line)
	}
}

// changedLines shows lines so that it can be seen how they differ from others.
func changedLines(lines, others []string) []Line {
	alike := map[string]string{}
	for _, other := range others {
		text, _ := cutEnding(other)
		alike[withoutSpace.Replace(text)] = text
	}
	shown := make([]Line, len(lines))
	for i, line := range lines {
		text, notes := cutEnding(line)
		var start, end int
		if len(lines) == len(others) {
			other, _ := cutEnding(others[i])
			start, end = shared(text, other)
		}
		shown[i].Text = abridge(text, start, end)
		if other, ok := alike[withoutSpace.Replace(text)]; ok && other != text {
			shown[i].Text, notes = markSpace.Replace(shown[i].Text), append(notes, "white space differs")
		} else if body := strings.TrimRight(shown[i].Text, " \t"); body != shown[i].Text {
			shown[i].Text, notes = body+markSpace.Replace(shown[i].Text[len(body):]), append(notes, "ends in white space")
		}
		shown[i].Note = strings.Join(notes, ", ")
	}
	return shown
}

var (
	withoutSpace = strings.NewReplacer(" ", "", "\t", "")
	markSpace    = strings.NewReplacer(" ", "·", "\t", "→")
)

// cutEnding takes off a line's ending, and names it unless it is LF.
func cutEnding(line string) (text string, notes []string) {
	if text, ok := strings.CutSuffix(line, "\r\n"); ok {
		return text, []string{"CRLF"}
	}
	if text, ok := strings.CutSuffix(line, "\n"); ok {
		return text, nil
	}
	return line, []string{"no newline at the end"}
}

// abridge shows a line whose first start and last end bytes do not change.
func abridge(text string, start, end int) string {
	if len(text) <= longLine {
		return visible(text)
	}
	from, to := runeStart(text, start), runeStart(text, len(text)-end)
	return unchanged(text[:from]) + visible(text[from:to]) + unchanged(text[to:])
}

func unchanged(text string) string {
	if len(text) <= 3*nearChange {
		return visible(text)
	}
	from, to := runeStart(text, nearChange), runeStart(text, len(text)-nearChange)
	return fmt.Sprintf("%s⟨%d unchanged bytes⟩%s", visible(text[:from]), to-from, visible(text[to:]))
}

// runeStart moves an offset back to the start of its character.
func runeStart(text string, at int) int {
	for 0 < at && at < len(text) && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}
