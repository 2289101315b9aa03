package credential

import (
	"bytes"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// KindHeld is the kind of a finding that is no guess.
const KindHeld = "a credential that writehold holds"

// maxTokens is how many passing tokens are remembered.
const maxTokens = 64

// Held is the credentials that one process holds. It is safe for concurrent
// use, and both nil and the zero Held hold none.
type Held struct {
	mu  sync.Mutex
	set atomic.Pointer[set]
}

// A set is never changed once it is stored.
type set struct {
	values []value
	sieve
	finder func() *finder // made at its first use
}

type value struct {
	text, unescaped string
	lasting         bool
	holds           int
}

// passing reports a value that is kept only until newer ones crowd it out.
func (v value) passing() bool { return !v.lasting && v.holds == 0 }

func (h *Held) all() []value {
	if h == nil || h.set.Load() == nil {
		return nil
	}
	return h.set.Load().values
}

// Add holds credentials for good, also as a URL would spell them.
func (h *Held) Add(texts ...string) {
	texts = slices.DeleteFunc(spellings(texts), func(text string) bool {
		return slices.ContainsFunc(h.all(), func(v value) bool { return v.text == text && v.lasting })
	})
	h.change(texts, func(v *value) { v.lasting = true })
}

// Hold is Add for credentials that will be revoked. After release they are passing tokens.
func (h *Held) Hold(texts ...string) (release func()) {
	texts = spellings(texts)
	h.change(texts, func(v *value) { v.holds++ })
	return sync.OnceFunc(func() { h.change(texts, func(v *value) { v.holds-- }) })
}

func spellings(texts []string) (all []string) {
	for _, text := range texts {
		all = append(all, text, url.QueryEscape(text))
	}
	return slices.Compact(all)
}

// change applies edit to the value of each text, which it makes the newest.
func (h *Held) change(texts []string, edit func(*value)) {
	texts = slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return len(text) < shortestSecret })
	if h == nil || len(texts) == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	values := slices.Clone(h.all())
	for _, text := range texts {
		v := value{text: text, unescaped: unescape(text, nil)}
		if i := slices.IndexFunc(values, func(v value) bool { return v.text == text }); i >= 0 {
			v = values[i]
			values = slices.Delete(values, i, i+1)
		} else if len(v.unescaped) < shortestSecret/2 {
			v.unescaped = text
		}
		edit(&v)
		values = slices.Insert(values, 0, v)
	}
	next, tokens := new(set), 0
	var anchors []string
	for _, v := range values {
		if v.passing() {
			tokens++
			if tokens > maxTokens {
				continue
			}
		}
		next.values = append(next.values, v)
		anchors = append(anchors, longestRun(v.unescaped, word))
	}
	next.fill(anchors)
	next.finder = sync.OnceValue(func() *finder { return newFinder(next.values) })
	h.set.Store(next)
}

// Find returns the first few places in decoded arguments that hold one.
func (h *Held) Find(arguments map[string]any) []Finding {
	if h.all() == nil {
		return nil
	}
	return search(arguments, func(text string) string {
		if (catches(&h.set.Load().sieve, text, strings.Contains) || strings.Contains(text, `\u00`)) && h.Hide(text) != text {
			return KindHeld
		}
		return ""
	})
}

// Hide removes them from text.
func (h *Held) Hide(text string) string {
	values := h.all()
	if values == nil {
		return text
	}
	return hideIn(text, func(text string) (found []match) {
		for _, v := range values {
			for _, spelling := range slices.Compact([]string{v.text, v.unescaped}) {
				for at := 0; ; {
					i := strings.Index(text[at:], spelling)
					if i < 0 {
						break
					}
					at += i + len(spelling)
					found = append(found, match{start: at - len(spelling), end: at})
				}
			}
		}
		return found
	})
}

// HideInJSON removes them from the strings of a JSON text, which it does not
// change in place. A text that has none is searched, but not parsed or copied.
func (h *Held) HideInJSON(text []byte) []byte {
	if h.all() == nil || !catches(&h.set.Load().sieve, text, bytes.Contains) && !escapesWords(text) {
		return text
	}
	return EditStrings(text, h.Hide)
}

// escapesWords reports an escape that nothing called for, which may break up an anchor.
func escapesWords(text []byte) bool {
	for {
		i := bytes.Index(text, []byte(`\u00`))
		if i < 0 {
			return false
		}
		if r, _ := codeUnitAt(string(text[i:min(len(text), i+6)])); r >= 0 && classOf[byte(r)]&word != 0 {
			return true
		}
		text = text[i+1:]
	}
}

// Writer returns a writer for one stream, which passes it on to w without them.
func (h *Held) Writer(w io.Writer) io.Writer {
	if w == nil {
		return nil
	}
	return &hidingWriter{held: h, to: w}
}

type hidingWriter struct {
	held    *Held
	to      io.Writer
	pending string // the end of the last write, which may be the start of a credential
}

func (w *hidingWriter) Write(chunk []byte) (int, error) {
	text := w.held.Hide(w.pending + string(chunk))
	cut := len(text)
	for _, v := range w.held.all() {
		for i := max(0, len(text)-len(v.text)); i < cut; i++ {
			if strings.HasPrefix(v.text, text[i:]) {
				cut = i
			}
		}
	}
	w.pending = text[cut:]
	if cut == 0 {
		return len(chunk), nil
	}
	_, err := io.WriteString(w.to, text[:cut])
	return len(chunk), err
}
