package shell

import (
	"cmp"
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
)

// A fields builds the arguments that one word of the shell becomes.
type fields struct {
	done   []word
	pieces []piece // of the argument that is being built
}

// A piece is a part of an argument. The shell acts on the wildcards in a bare one, and cuts it at spaces.
type piece struct {
	word
	bare bool
}

func (f *fields) quoted(w word) { f.pieces = append(f.pieces, piece{word: w}) }

// unquoted adds the value of a variable or substitution that has no quotes around it.
func (f *fields) unquoted(w word) {
	if w.shape != exact {
		w.splits = w.splits || w.shape > plain
		f.pieces = append(f.pieces, piece{w, true})
		return
	}
	for rest := w.text; rest != ""; {
		end := strings.IndexAny(rest, " \t\n")
		if end < 0 {
			end = len(rest)
		}
		if end == 0 {
			f.end()
			end = 1
		} else {
			f.pieces = append(f.pieces, piece{literal(rest[:end]), true})
		}
		rest = rest[end:]
	}
}

// source adds text that has no quotes around it, in which a backslash quotes the next character.
func (f *fields) source(text string) {
	for text != "" {
		before, after, found := strings.Cut(text, `\`)
		if before != "" {
			f.pieces = append(f.pieces, piece{literal(before), true})
		}
		switch {
		case found && after == "":
			f.quoted(literal(`\`))
		case found && after[0] != '\n':
			f.quoted(literal(after[:1]))
		}
		text = after[min(1, len(after)):]
	}
}

func (f *fields) end() {
	if len(f.pieces) > 0 {
		f.done = append(f.done, concatenate(f.pieces))
	}
	f.pieces = nil
}

// concatenate makes one word of pieces.
func concatenate(pieces []piece) word {
	var whole word
	var text, pattern strings.Builder
	var vague []word      // the pieces that are not known
	var before, after int // where the last of them is in pattern
	lead, wild, varies := -1, false, false
	closes := false // a [ is a wildcard only with a ] after it
	for _, p := range pieces {
		closes = closes || strings.Contains(p.text, "]")
	}
	for _, p := range pieces {
		known := len(p.text)
		switch at := firstWildcard(p.text, closes); {
		case !p.known():
			known, vague, before = len(p.lead), append(vague, p.word), pattern.Len()
			pattern.WriteByte('*')
			after = pattern.Len()
		case p.shape == standIn:
			varies = varies || p.pattern != ""
			pattern.WriteString(cmp.Or(p.pattern, quoteWildcards(p.text)))
		case p.bare && at >= 0:
			known, wild = at, true
			pattern.WriteString(p.text)
		default:
			pattern.WriteString(quoteWildcards(p.text))
		}
		if lead < 0 && (known < len(p.text) || !p.known()) {
			lead = text.Len() + known
		}
		text.WriteString(p.text)
		whole.shape = max(whole.shape, p.shape)
		whole.splits = whole.splits || p.splits
		whole.secret = cmp.Or(whole.secret, p.secret)
	}
	whole.text, whole.lead = text.String(), text.String()
	if lead >= 0 {
		whole.lead = whole.text[:lead]
	}
	if startsWithDashIfEmpty(pieces) {
		whole.shape, whole.lead = anything, ""
	}
	glob := pattern.String()
	switch {
	case wild && (whole.known() || whole.shape == plain && whole.lead != ""):
		whole.shape, whole.pattern, whole.names = fileName, glob, []reading.File{{Path: glob, Pattern: true}}
	case whole.shape == standIn && varies, whole.shape == plain && whole.lead != "":
		whole.pattern = glob
	case whole.shape == fileName && len(vague) == 1:
		whole.names = namesBetween(glob[:before], vague[0].names, glob[after:])
		whole.disposable = vague[0].disposable && glob == "*"
		whole.splits = whole.splits || wild
	case whole.shape > plain || wild:
		whole.shape, whole.names = anything, either(vague...).names
		whole.splits = whole.splits || wild
	}
	return whole
}

// startsWithDashIfEmpty reports whether a dash follows a name or number, which a command that fails does not print.
func startsWithDashIfEmpty(pieces []piece) bool {
	printed := false
	for _, p := range pieces {
		switch {
		case p.shape == plain || p.pattern == "*":
			printed = true
		case p.text != "":
			return printed && p.text[0] == '-'
		}
	}
	return false
}

func firstWildcard(text string, brackets bool) int {
	if brackets {
		return strings.IndexAny(text, "*?[")
	}
	return strings.IndexAny(text, "*?")
}

// namesBetween returns the files that have the names of others between two patterns, as in "out/$f.bak".
func namesBetween(prefix string, names []reading.File, suffix string) []reading.File {
	if prefix == "" && suffix == "" {
		return names
	}
	var files []reading.File
	for _, file := range names {
		if !file.Pattern {
			file.Path = quoteWildcards(file.Path)
		}
		if file.Below {
			file.Path += "/*"
		}
		file.Path, file.Pattern = prefix+file.Path+suffix, true
		files = append(files, file)
	}
	return files
}
