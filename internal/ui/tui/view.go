package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/writehold/writehold/internal/lib/escape"
)

// Styles, as SGR parameters. The terminal's own palette suits light and dark alike.
const (
	bold    = "1"
	faint   = "2"
	inverse = "7"
	red     = "31"
	green   = "32"
)

func styled(style, text string) string { return "\x1b[" + style + "m" + text + "\x1b[m" }

const (
	maxListHeight = 8
	maxCellWidth  = 32 // but for the last cell, which has the rest of the line
	continued     = "    ↪ "
)

func (m *model) View() tea.View {
	footer, height := m.footer(), m.pageHeight()
	first := max(0, min(m.scroll, len(m.lines)-height))
	page := slices.Clone(m.lines[first:min(first+height, len(m.lines))])
	if m.selected.Key == "" && len(m.rows) > 0 {
		page = []string{styled(faint, " Choose an item with ↑ or ↓.")}
	}
	position := ""
	if len(m.lines) > height {
		position = fmt.Sprintf(" lines %d to %d of %d · space and b turn the page ", first+1, first+len(page), len(m.lines))
	}
	page = append(page, make([]string, max(0, height-len(page)))...)
	view := tea.NewView(strings.Join(slices.Concat([]string{m.header()}, m.list(), []string{m.rule("")}, page, []string{m.rule(position)}, footer), "\n"))
	view.AltScreen = true
	return view
}

func (m *model) listHeight() int { return max(1, min(maxListHeight, m.height/5)) }

func (m *model) pageHeight() int {
	const headerAndRules = 3
	return max(1, m.height-headerAndRules-m.listHeight()-len(m.footer()))
}

func (m *model) header() string {
	title := fmt.Sprintf(" writehold inbox · %d waiting", m.total)
	if m.total > len(m.rows) {
		title += fmt.Sprintf(", the first %d listed", len(m.rows))
	}
	key := escape.Line(m.approver) + " · unlocked "
	if m.signer == nil {
		key = escape.Line(m.approver) + " · locked "
	}
	return styled(bold, pad(title, max(1, m.width-ansi.StringWidth(key)))) + key
}

func (m *model) rule(label string) string {
	return styled(faint, ansi.Truncate("──"+label+strings.Repeat("─", m.width), m.width, ""))
}

// list returns the rows around the cursor, in columns. What it cuts short is whole on the page.
func (m *model) list() []string {
	lines := make([]string, m.listHeight())
	if len(m.rows) == 0 {
		lines[0] = styled(faint, " Nothing is waiting.")
	}
	first := max(0, min(m.place-len(lines)/2, len(m.rows)-len(lines)))
	rows := m.rows[first:min(first+len(lines), len(m.rows))]
	var table [][]string
	widths := map[int]int{}
	for _, row := range rows {
		cells := append([]string{row.Status}, row.Cells...)
		for column, cell := range cells {
			cells[column] = escape.Line(cell)
			widths[column] = max(widths[column], min(maxCellWidth, ansi.StringWidth(cells[column])))
		}
		table = append(table, cells)
	}
	for i, cells := range table {
		for column := range len(cells) - 1 {
			cells[column] = pad(cells[column], widths[column])
		}
		if text := strings.Join(cells, "  "); rows[i].Key == m.selected.Key {
			lines[i] = styled(inverse, pad("▸ "+text, m.width))
		} else {
			lines[i] = pad("  "+text, m.width)
		}
	}
	return lines
}

func (m *model) footer() []string {
	style := green
	if m.failed {
		style = red
	}
	lines := append(m.troubles(), m.fit(style, m.notice)...)
	switch d := m.dialog; {
	case d == nil:
		var keys [][2]string
		for _, action := range m.page.Actions {
			keys = append(keys, [2]string{action.Key, action.Label})
		}
		return append(lines, m.keys(append(keys, [2]string{"↑↓", "choose"}, [2]string{"l", "lock"}, [2]string{"q", "quit"})...)...)
	case d.step != nil:
		return slices.Concat(lines, m.fit(bold, d.step.Question), m.keys([][2]string{{"y", "yes"}, {"n", "no"}}...))
	default:
		keys := [][2]string{{"enter", "go on"}, {"ctrl+u", "clear"}, {"esc", "cancel"}}
		if len(d.fields) > 1 {
			keys = slices.Insert(keys, 1, [2]string{"tab", "next field"})
		}
		return slices.Concat(lines, m.form(), m.keys(keys...))
	}
}

// maxAlerts leaves room for the page.
const maxAlerts = 3

// troubles returns the lines that no key press takes away in passing.
func (m *model) troubles() (lines []string) {
	if m.warning != "" {
		lines = m.fit(red, m.warning)
	}
	hidden := max(0, len(m.alerts)-maxAlerts)
	for _, alert := range m.alerts[hidden:] {
		lines = append(lines, m.fit(red, alert)...)
	}
	switch {
	case hidden > 0:
		more := fmt.Sprintf("And %d before these; see `writehold log`. Esc clears them.", hidden)
		lines = append(lines, m.fit(faint, more)...)
	case len(m.alerts) > 0:
		lines = append(lines, m.fit(faint, "Esc clears this.")...)
	}
	return lines
}

func (m *model) form() (lines []string) {
	labels := 0
	for _, field := range m.dialog.fields {
		labels = max(labels, ansi.StringWidth(field.Label))
	}
	for i, field := range m.dialog.fields {
		value := escape.Line(field.Value)
		if over := ansi.StringWidth(value) - max(1, m.width-labels-5); over > 0 {
			value = ansi.TruncateLeft(value, over+1, "…") // the end is where one types
		}
		if i == m.dialog.focus {
			value += styled(inverse, " ")
		}
		lines = append(lines, " "+styled(bold, pad(field.Label, labels))+"  "+value)
	}
	return lines
}

// keys lists keys and what they do, on as many lines as it takes.
func (m *model) keys(keys ...[2]string) []string {
	lines := []string{""}
	for _, key := range keys {
		entry := " " + styled(bold, key[0]) + " " + key[1] + " "
		if last := lines[len(lines)-1]; last != "" && ansi.StringWidth(last+entry) > m.width {
			lines = append(lines, "")
		}
		lines[len(lines)-1] += entry
	}
	return lines
}

// fit escapes text, breaks it between words and styles each line.
func (m *model) fit(style, text string) []string {
	lines := strings.Split(ansi.Wrap(escape.Line(text), max(1, m.width-2), ""), "\n")
	for i := range lines {
		lines[i] = styled(style, " "+lines[i])
	}
	return lines
}

// pad fills text out to width, or cuts it short and says so.
func pad(text string, width int) string {
	text = ansi.Truncate(text, width, "…")
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}

// wrap breaks long lines behind a mark, so that nothing is off the screen and
// no part of a line can pass for a line of its own.
func wrap(text string, width int) (lines []string) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\t", "    ")) {
		line = strings.TrimSuffix(line, "\n")
		if len(line) <= width || ansi.StringWidth(line) <= width {
			lines = append(lines, line)
			continue
		}
		mark := ""
		for part := range strings.SplitSeq(ansi.Hardwrap(line, max(2, width-ansi.StringWidth(continued)), true), "\n") {
			lines, mark = append(lines, mark+part), continued
		}
	}
	return lines
}
