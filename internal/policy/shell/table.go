package shell

import (
	"embed"
	"slices"
	"strings"
	"sync"
)

// The table of programs. docs/reference/shell.md describes its format, and TestTable checks every line of it.
//
//go:embed programs/*.txt
var tableFiles embed.FS

// A row is one line of the table, with the lines that are indented below it.
type row struct {
	names    []string // of a program, a subcommand, a flag or a value, or after `with` of any operand
	with     bool
	values   []role // what follows a flag, or the operand that `with` matched
	words    []string
	operands []role
	input    role   // what its standard input is, if no argument has taken that place
	says     string // the text between quotes
	rows     []*row
}

// A role says what an argument is to a program.
type role struct {
	name     string
	repeats  bool // <name>...
	attached bool // <name>?, which a flag takes only from its own word
}

func (r *row) isFlag() bool { return !r.with && strings.HasPrefix(r.names[0], "-") }

func (r *row) isName() bool { return !r.with && !r.isFlag() }

func (r *row) has(word string) bool { return slices.Contains(r.words, word) }

func (r *row) matches(text string) bool {
	return slices.ContainsFunc(r.names, func(name string) bool { return matches(name, text) })
}

// named returns the first subcommand or value below the row that matches text. A lone * is the last resort.
func (r *row) named(text string) (other *row) {
	for _, child := range r.rows {
		switch {
		case !child.isName() || !child.matches(text):
		case child.names[0] != "*":
			return child
		case other == nil:
			other = child
		}
	}
	return other
}

// matches compares text with a name of the table, in which * stands for anything.
func matches(name, text string) bool {
	start, rest, wild := strings.Cut(name, "*")
	if !wild {
		return name == text
	}
	text, ok := strings.CutPrefix(text, start)
	for ok {
		part, more, wild := strings.Cut(rest, "*")
		if !wild {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
		rest = more
	}
	return false
}

// The table is indexed on first use, and an entry is parsed when a command needs it.
var table struct {
	once    sync.Once
	entries map[string]*entry
}

type entry struct {
	text string
	once sync.Once
	row  *row
}

// find returns the entry of a program, or of a list or shared block such as @caches. It returns nil if there is none.
func find(name string) *row {
	table.once.Do(indexTable)
	e := table.entries[name]
	if e == nil {
		return nil
	}
	e.once.Do(func() { e.row = parseEntry(e.text) })
	return e.row
}

// program returns the entry of a program, also under a name with a version, such as python3.12.
func program(name string) *row {
	if strings.HasPrefix(name, "@") {
		return nil
	}
	if found := find(name); found != nil {
		return found
	}
	if found := find(strings.TrimRight(name, "0123456789.-")); found != nil && found.has("versioned") {
		return found
	}
	return nil
}

// listed reports whether one of the lists in programs/lists.txt has the name.
func listed(list, name string) bool { return find(list).named(name) != nil }

// Prepare indexes the table now, which would otherwise delay the first command.
func Prepare() { table.once.Do(indexTable) }

func indexTable() {
	table.entries = make(map[string]*entry, 1024)
	for _, text := range entryTexts() {
		e := &entry{text: text}
		line, _, _ := strings.Cut(text, "\n")
		head, _ := splitRow(line)
		for name := range strings.FieldsSeq(head) {
			table.entries[name] = e
		}
	}
}

// entryTexts cuts the table's files at each line that is not indented.
func entryTexts() (texts []string) {
	files, _ := tableFiles.ReadDir("programs")
	for _, file := range files {
		content, _ := tableFiles.ReadFile("programs/" + file.Name())
		text := strings.ReplaceAll(strings.ReplaceAll(string(content), "\r", ""), "\\\n", "")
		start, offset := -1, 0
		for line := range strings.Lines(text) {
			if !strings.ContainsAny(line[:1], " #\n") {
				if start >= 0 {
					texts = append(texts, text[start:offset])
				}
				start = offset
			}
			offset += len(line)
		}
		texts = append(texts, text[start:])
	}
	return texts
}

// splitRow cuts a line at the first colon that ends a word.
func splitRow(line string) (head, body string) {
	line = strings.TrimSpace(line)
	for i := 1; i < len(line); i++ {
		if line[i] == ':' && line[i-1] != ' ' && (i+1 == len(line) || line[i+1] == ' ') {
			return line[:i], line[i+1:]
		}
	}
	return line, ""
}

func parseEntry(text string) *row {
	var open, all []*row // the rows above this line, by depth, and every row so far
	for line := range strings.Lines(text) {
		content := strings.TrimSpace(line)
		if content == "" || content[0] == '#' {
			continue
		}
		r := parseRow(content)
		open = open[:min(len(open), (len(line)-len(strings.TrimLeft(line, " ")))/2)]
		if len(open) > 0 {
			parent := open[len(open)-1]
			parent.rows = append(parent.rows, r)
		}
		open, all = append(open, r), append(all, r)
	}
	for _, r := range all {
		for _, word := range r.words {
			if strings.HasPrefix(word, "@") {
				r.rows = append(r.rows, find(word).rows...)
			}
		}
	}
	return all[0]
}

func parseRow(line string) *row {
	r := &row{}
	head, body := splitRow(line)
	head, r.with = strings.CutPrefix(head, "with ")
	body, says, _ := strings.Cut(body, `"`)
	r.says, _, _ = strings.Cut(says, `"`)
	for field := range strings.FieldsSeq(head) {
		if field[0] == '<' {
			r.values = append(r.values, parseRole(field))
		} else {
			r.names = append(r.names, field)
		}
	}
	for field := range strings.FieldsSeq(body) {
		switch {
		case strings.HasPrefix(field, "input="):
			r.input = parseRole(strings.TrimPrefix(field, "input="))
		case field[0] == '<':
			r.operands = append(r.operands, parseRole(field))
		default:
			r.words = append(r.words, field)
		}
	}
	return r
}

func parseRole(field string) role {
	name, suffix, _ := strings.Cut(strings.TrimPrefix(field, "<"), ">")
	return role{name: name, repeats: suffix == "...", attached: suffix == "?"}
}
