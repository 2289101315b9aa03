package inbox

import (
	"cmp"
	"errors"
	"html/template"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/lib/wire"
)

// templates are parsed on first use: most gateways never serve a page.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"marked": marked, "line": escape.Line, "facts": facts, "short": phrase.Short, "count": count, "sentence": sentence, "cause": call.ByText,
		"state": func(s call.State) string { return approval.StateText(&call.Call{State: s}) }, "event": eventWords,
		"summary": escape.Summary, "sections": foldedSections,
		"join": func(items []string) string { return strings.Join(items, ", ") },
		"iso":  func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"add":  func(a, b int) int { return a + b },
	}).ParseFS(files, "templates/*.html"))
})

// render writes a template. Markup is escaped by html/template; hidden and
// direction-changing characters are spelt out here, so that no page can forget to.
func render(w http.ResponseWriter, status int, name string, data any) {
	var page strings.Builder
	if err := templates().ExecuteTemplate(&page, name, data); err != nil {
		http.Error(w, "This page cannot be drawn: "+escape.Line(err.Error()), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	io.WriteString(w, escape.Block(page.String()))
}

func reply(w http.ResponseWriter, value any) {
	text, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // only strings and bytes
	web.Reply(w, http.StatusOK, append(text, '\n'))
}

func shell(mode string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { render(w, http.StatusOK, "shell", mode) }
}

// A page returns the name of a template and its data.
type page func(*visit) (name string, data any, err error)

func (p page) serve(v *visit) {
	name, data, err := p(v)
	switch refused, _ := errors.AsType[refusal](err); {
	case refused.status == http.StatusNotModified:
		v.w.WriteHeader(refused.status)
	case err != nil:
		render(v.w, cmp.Or(refused.status, http.StatusUnprocessableEntity), "problem", sentence(err.Error()))
	default:
		render(v.w, http.StatusOK, name, data)
	}
}

var spelt = lazyregexp.Compile(`⟨[^⟨⟩]*⟩`)

// marked highlights what package change has spelt out.
func marked(text string) template.HTML {
	return template.HTML(spelt().ReplaceAllString(template.HTMLEscapeString(text), `<span class="spelt">$0</span>`))
}

// A fact is one named value of a call's scope or shown fields.
type fact struct{ Name, Value string }

func facts(objects ...wire.Value) (list []fact) {
	for _, object := range objects {
		members, _ := wire.ParseObject(object)
		for _, m := range members {
			f := fact{strings.TrimPrefix(strings.TrimPrefix(m.Name, "args."), "preview."), escape.Line(cmp.Or(unquoted(m.Value), string(m.Value)))}
			switch i := slices.IndexFunc(list, func(other fact) bool { return other.Name == f.Name }); {
			case i < 0:
				list = append(list, f)
			case list[i] != f: // an argument and the preview disagree, so say which this is
				list = append(list, fact{cmp.Or(strings.TrimSuffix(m.Name, f.Name), "args.") + f.Name, f.Value})
			}
		}
	}
	return list
}

// unquoted returns a string without its quotes, or "" if it is none or could then be taken for something else.
func unquoted(value wire.Value) string {
	text, _ := wire.Unquote(value)
	if text != strings.TrimLeft(text, " \t\n") || strings.HasSuffix(text, " ") || jsontext.Value(text).IsValid() {
		return ""
	}
	return text
}

// maxIndented bounds what is indented, which can multiply a deep value's size.
const maxIndented = 256 << 10

func indented(value wire.Value) string {
	if len(value) <= maxIndented {
		if text, err := jsontext.AppendFormat(nil, value, jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true)); err == nil {
			return string(text)
		}
	}
	return string(value)
}

// count is phrase.Count with commas between thousands.
func count(n int, noun string) string { return humanize.Comma(int64(n)) + " " + phrase.Plural(n, noun) }

// sentence makes an error's text fit to stand alone.
func sentence(text string) string { return escape.Line(phrase.Sentence(text)) }

func eventWords(name string) string { return phrase.Capital(strings.ReplaceAll(name, "_", " ")) }
