package guide

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/writehold/writehold/e2e/fixture"
)

// gap stands for what a page leaves out, be it lines or a part of one.
const gap = "…"

// anID is that of a call or a run, a digest or a store's key. Later commands may name one that the page has shown.
const anID = `\b(?:[0-9a-z]{16}|[0-9a-f]{7,})\b`

// varying are the kinds of text that differ from run to run. Any text of a kind matches any other.
var varying = []string{
	anID,
	`\d{4}-\d\d-\d\d`,
	`\d\d:\d\d(?::\d\d(?:\.\d+)?)?`,
	`\b(?:\d+[smh])+\b`,
	`\b\d+ records?\b|\brecord \d+\b`,
	`[\w+/-]{40,}=*`, // a key or a signature
	`\b[0-9A-Za-f]{4,5}(?:-[0-9A-Za-f]{4,5})+\b`, // a code to type or to compare
	`\b(?:localhost|127\.0\.0\.1):\d{4,5}\b`,     // a free port
}

var (
	ids      = regexp.MustCompile(anID)
	loose    = regexp.MustCompile("(" + strings.Join(varying, ")|(") + ")")
	controls = regexp.MustCompile("\x1b\\[[0-9;?]*[a-zA-Z]|\r")
	gaps     = regexp.MustCompile(`(?:\\s\+)?` + gap + `(?:\\s\+)?`)
	ends     = regexp.MustCompile(`(?m) +$`)
)

// pattern matches what a page's text stands for, however it is wrapped and padded, and captures its ids.
func pattern(shown string) (p *regexp.Regexp, shownIDs []string) {
	shown = strings.Join(strings.Fields(shown), " ")
	literal := func(text string) string {
		text = strings.ReplaceAll(regexp.QuoteMeta(text), " ", `\s+`)
		return people.ReplaceAllString(text, `(?:$0|`+regexp.QuoteMeta(osUser)+`)`)
	}
	expression, at := "", 0
	for _, match := range loose.FindAllStringSubmatchIndex(shown, -1) {
		kind := varying[slices.IndexFunc(match[2:], func(i int) bool { return i >= 0 })/2]
		if kind == anID {
			kind, shownIDs = "("+kind+")", append(shownIDs, shown[match[0]:match[1]])
		}
		expression, at = expression+literal(shown[at:match[0]])+"(?:"+kind+")", match[1]
	}
	expression = gaps.ReplaceAllString(expression+literal(shown[at:]), ".*?")
	return regexp.MustCompile(`(?s)^` + expression + `$`), shownIDs
}

// matches reports whether shown stands for printed, and if so notes the real ids.
func matches(shown, printed string, real map[string]string) bool {
	p, shownIDs := pattern(shown)
	match := p.FindStringSubmatch(strings.Join(strings.Fields(printed), " "))
	if match == nil {
		return false
	}
	for i, id := range shownIDs {
		real[id] = match[i+1]
	}
	return true
}

// compare fails the test, or with -update mends the page, unless a step shows what was printed.
func (r *Reader) compare(s *step, printed string) {
	r.t.Helper()
	// A passphrase is echoed if it is typed the moment that its prompt appears.
	printed = strings.ReplaceAll(controls.ReplaceAllString(printed, ""), fixture.Passphrase, "")
	var back []string
	for pair := range slices.Chunk(r.standIns, 2) {
		back = append(back, pair[1], pair[0])
	}
	for _, m := range r.machines {
		back = append(back, m.Home, "/home/"+m.Name)
	}
	printed = strings.Trim(ends.ReplaceAllString(strings.NewReplacer(back...).Replace(printed), ""), "\n")
	r.t.Logf("%s$ %s\n%s", s.machine, s.command, printed)

	shown := r.lines[s.from:s.to]
	if s.anyOutput || matches(strings.Join(shown, "\n"), printed, r.ids) {
		return
	}
	if !*Update {
		r.t.Fatalf("%s:%d does not show the output above. If that is right, run this test with -update", r.path, s.from)
	}
	printed = regexp.MustCompile(`\b`+regexp.QuoteMeta(osUser)+`\b`).ReplaceAllString(printed, r.machine(s).Name)
	s.refreshed = r.refresh(shown, printed)
}

// refresh returns printed with the page's own gaps and ids, so that the commands below go on working.
func (r *Reader) refresh(shown []string, printed string) []string {
	if printed == "" {
		return []string{}
	}
	for id, real := range r.ids {
		printed = strings.ReplaceAll(printed, real, id)
	}
	lines := align(shown, strings.Split(printed, "\n"))
	text, found := strings.Join(lines, "\n"), map[string]string{}
	matches(text, printed, found)
	old := strings.Join(shown, "\n")
	for _, id := range ids.FindAllString(old, -1) {
		if found[id] != "" {
			text = strings.ReplaceAll(text, found[id], id)
		}
	}
	// The ids that have dropped out of the text take the places of those that are new in it.
	spare := slices.DeleteFunc(ids.FindAllString(old, -1), func(id string) bool { return found[id] != "" })
	for _, id := range ids.FindAllString(text, -1) {
		if r.ids[id] != "" {
			continue
		}
		name := id
		i := slices.IndexFunc(spare, func(s string) bool { return len(s) == len(id) && r.ids[s] == "" })
		if i >= 0 && !strings.Contains(old, id) {
			name = spare[i]
		}
		text, r.ids[name], r.ids[id] = strings.ReplaceAll(text, id, name), found[id], found[id]
	}
	return strings.Split(text, "\n")
}

// An edit is the new lines for a part of a page, and how far they are from the old.
type edit struct {
	cost  float64
	lines []string
}

func (e edit) after(line string, cost float64) edit {
	return edit{cost + e.cost, append([]string{line}, e.lines...)}
}

func cheapest(edits []edit) edit {
	return slices.MinFunc(edits, func(a, b edit) int { return cmp.Compare(a.cost, b.cost) })
}

// align returns the lines that stand for printed and differ least from shown.
func align(shown, printed []string) []string {
	const toAdd, toDrop = 1, 3 // a reworded line had better be replaced than left to a gap

	// below[j] is the best edit of the shown lines after the present one into printed[j:].
	below := make([]edit, len(printed)+1)
	for j := range printed {
		below[j] = edit{toAdd * float64(len(printed)-j), printed[j:]}
	}
	for _, line := range slices.Backward(shown) {
		p, _ := pattern(line)
		row := make([]edit, len(below))
		for j := len(printed); j >= 0; j-- {
			options := []edit{{below[j].cost + toDrop, below[j].lines}}
			switch {
			case line == gap:
				options = append(options, cheapest(below[j:]).after(gap, 0))
			case j == len(printed):
			case p.MatchString(strings.TrimSpace(printed[j])):
				options = append(options, below[j+1].after(line, 0))
			default:
				options = append(options, below[j+1].after(printed[j], 2*unlike(line, printed[j])))
			}
			if j < len(printed) {
				options = append(options, row[j+1].after(printed[j], toAdd))
			}
			row[j] = cheapest(options)
		}
		below = row
	}
	return below[0].lines
}

// unlike is near 0 if b has all the words of a, and 1 if it has none.
func unlike(a, b string) float64 {
	words, b := strings.Fields(ids.ReplaceAllString(a, "ID")), ids.ReplaceAllString(b, "ID")
	all := len(words)
	lost := slices.DeleteFunc(words, func(word string) bool { return strings.Contains(b, word) })
	return float64(len(lost)+1) / float64(all+1)
}
