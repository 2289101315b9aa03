package change

import (
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
)

// maxValue is how many bytes of one line or value Head keeps.
const maxValue = 2000

// Head returns the start of c: at most limit each of lines, fields, rows and
// arguments, with very long ones shortened. Its Omitted says what is missing.
func Head(c *Change, limit int) *Change {
	head, h := *c, &shortener{}
	head.Arguments = first(h, c.Arguments, limit, "more argument", func(a Argument) Argument {
		return Argument{h.cut(a.Path), h.cut(a.Value)}
	})
	if len(c.Fields) > limit && c.Kind == KindFields {
		head.Fields = slices.DeleteFunc(slices.Clone(c.Fields), func(f Field) bool { return !f.Changed })
		h.omit(len(c.Fields)-len(head.Fields), "unchanged field")
	}
	head.Fields = first(h, head.Fields, limit, "more field", func(f Field) Field {
		return Field{h.cut(f.Path), h.cut(f.Before), h.cut(f.After), f.Changed}
	})
	cells := func(row []string) []string { return first(h, row, len(row), "", h.cut) }
	head.Columns, head.Rows = cells(c.Columns), first(h, c.Rows, limit, "more row", cells)

	head.Hunks = nil
	changed := c.Added + c.Removed
	for _, hunk := range c.Hunks {
		if limit <= 0 {
			break
		}
		lines := first(h, hunk.Lines[:min(limit, len(hunk.Lines))], limit, "", func(l Line) Line {
			l.Text = h.cut(l.Text)
			if l.Kind != Context {
				changed--
			}
			return l
		})
		head.Hunks, limit = append(head.Hunks, Hunk{lines}), limit-len(lines)
	}
	h.omit(changed, "more changed line")
	h.omit(h.shortened, "shortened value")
	if h.omitted != nil {
		head.Omitted = "Not shown in full: " + strings.Join(h.omitted, ", ")
	}
	return &head
}

type shortener struct {
	omitted   []string
	shortened int
}

func first[T any](h *shortener, items []T, limit int, noun string, shorten func(T) T) (kept []T) {
	for _, item := range items[:min(limit, len(items))] {
		kept = append(kept, shorten(item))
	}
	h.omit(len(items)-len(kept), noun)
	return kept
}

func (h *shortener) omit(n int, noun string) {
	if n > 0 {
		h.omitted = append(h.omitted, phrase.Count(n, noun))
	}
}

func (h *shortener) cut(text string) string {
	if len(text) <= maxValue {
		return text
	}
	h.shortened++
	end := runeStart(text, maxValue)
	return fmt.Sprintf("%s⟨%d more bytes⟩", text[:end], len(text)-end)
}
