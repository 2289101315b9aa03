package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
)

// A word is what is known of an argument, of a variable's value, or of what a command prints.
// The zero word is the empty text.
type word struct {
	text    string // its value, in which the parts that are not known stand as they were written
	written string // how it was written, unless it is exact
	shape   shape
	lead    string // its start, as far as that is known
	pattern string // wildcards that match it, if there are any
	splits  bool   // the shell may cut it into any number of arguments

	names       []reading.File // the files that it may be, or that the commands which made it name
	disposable  bool           // those files are all build output or caches
	secret      string         // the variable whose secret it holds
	environment bool           // it lists every variable, with its value
}

// A shape says how well a word is known. Each is vaguer than the one before.
type shape int

const (
	exact    shape = iota
	standIn        // text is as good as its value: 0 for a number, or a name for a temporary file
	plain          // a name with no space in it and no dash before it, such as a commit's
	fileName       // one of names
	anything
)

// maxNames bounds the files that one word remembers.
const maxNames = 32

func literal(text string) word { return word{text: text, lead: text} }

func unknown(written string) word { return word{text: written, written: written, shape: anything} }

func number() word { return word{text: "0", lead: "0", pattern: "*", shape: standIn} }

func (w word) known() bool { return w.shape <= standIn }

func (w word) is(text string) bool { return w.shape == exact && w.text == text }

func (w word) isNumber() bool {
	return w.known() && strings.Trim(strings.TrimPrefix(w.text, "-"), "0123456789") == ""
}

// mayBeFlag reports whether a word that is not known could turn out to be a flag, or to hold one.
func (w word) mayBeFlag() bool {
	if w.known() || w.shape == plain && w.lead == "" {
		return false
	}
	return w.splits || w.lead == "" || w.lead[0] == '-'
}

// many reports whether the word may become several arguments.
func (w word) many() bool { return w.splits || w.shape == fileName && w.pattern != "" }

// from returns the word without its first n bytes, which must be in its lead.
func (w word) from(n int) word {
	if w.shape == exact {
		return literal(w.text[n:])
	}
	cut := quoteWildcards(w.lead[:n])
	w.text, w.lead, w.pattern = w.text[n:], w.lead[n:], strings.TrimPrefix(w.pattern, cut)
	w.names = slices.Clone(w.names)
	for i := range w.names {
		w.names[i].Path = strings.TrimPrefix(w.names[i].Path, cut)
	}
	return w
}

// asWritten returns what a person is shown of the word.
func (w word) asWritten() string {
	if w.shape == exact {
		return w.text
	}
	return cmp.Or(w.written, w.text)
}

// files returns the files that the word is known to name, if it is taken for a path.
func (w word) files() []reading.File {
	switch {
	case w.shape == fileName || w.shape == anything:
		return w.names
	case w.pattern != "":
		return []reading.File{{Path: w.pattern, Pattern: true}}
	case w.known() && w.text != "":
		return []reading.File{{Path: w.text}}
	}
	return nil
}

// either returns a word that may be any of the given ones, or something made of them.
func either(words ...word) word {
	mixed := unknown("")
	for _, w := range words {
		mixed.names = addNames(mixed.names, w.files())
		mixed.secret = cmp.Or(mixed.secret, w.secret)
		mixed.environment = mixed.environment || w.environment
	}
	return mixed
}

// eitherValue returns what is left of a variable that may have any of these values.
func eitherValue(values ...word) word {
	if slices.ContainsFunc(values, func(w word) bool { return !w.isNumber() }) {
		return either(values...)
	}
	return number()
}

func addNames(names, more []reading.File) []reading.File {
	return append(names, more[:max(0, min(len(more), maxNames-len(names)))]...)
}

// joined returns the words as one, with spaces between them.
func joined(words []word) word {
	texts := make([]string, len(words))
	whole := either(words...)
	whole.shape = exact
	for i, w := range words {
		texts[i] = w.text
		whole.shape = max(whole.shape, w.shape)
	}
	whole.text = strings.Join(texts, " ")
	if whole.known() {
		whole.lead = whole.text
	} else {
		whole.shape = anything
	}
	return whole
}

func quoteWildcards(text string) string {
	if !strings.ContainsAny(text, `*?[\`) {
		return text
	}
	var quoted strings.Builder
	for i := range len(text) {
		if strings.IndexByte(`*?[\`, text[i]) >= 0 {
			quoted.WriteByte('\\')
		}
		quoted.WriteByte(text[i])
	}
	return quoted.String()
}
