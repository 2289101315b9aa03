package egress

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/writehold/writehold/internal/lib/wire"
)

// fields are a query, a form or headers. A name has a text, or a list if it is repeated.
type fields map[string]any

func (f fields) add(name string, value any) {
	switch earlier := f[name].(type) {
	case nil:
		f[name] = value
	case []any:
		f[name] = append(earlier, value)
	default:
		f[name] = []any{earlier, value}
	}
}

// repeats reports a name that has several values and is not marked as a list. Servers take the first, or the last.
func (f fields) repeats() bool {
	for name, value := range f {
		if _, several := value.([]any); several && !strings.HasSuffix(name, "[]") {
			return true
		}
	}
	return false
}

func formFields(encoded string) fields {
	f := fields{}
	for pair := range strings.SplitSeq(encoded, "&") {
		if pair != "" {
			name, value, _ := strings.Cut(pair, "=")
			f.add(unescaped(name), unescaped(value))
		}
	}
	return f
}

func number(n int64) json.Number { return json.Number(strconv.FormatInt(n, 10)) }

// opaque stands for bytes that are not shown.
func opaque(digest string, size int64) map[string]any {
	return map[string]any{"size": number(size), "sha256": digest}
}

// textOrDigest shows bytes that have no fields.
func textOrDigest(content []byte) any {
	if utf8.Valid(content) && bytes.IndexByte(content, 0) < 0 {
		return string(content)
	}
	digest, size, _ := digestOf(bytes.NewReader(content))
	return opaque(digest, size)
}

// A shownBody is a body as rules and approvers see it.
type shownBody struct {
	value     any    // nil if only its size and digest can be shown
	flaw      string // why it could not be read as what it claims to be; it follows "It"
	overrides bool   // it has the field _method
}

var usualCharsets = []string{"", "utf-8", "utf8", "us-ascii", "iso-8859-1"}

// showBody reads a body as its Content-Type says. JSON counts as that under any type, as it does for many servers.
func showBody(r *Request) (shown shownBody) {
	content, err := r.Decoded(maxInline)
	if errors.Is(err, ErrLarge) || r.Body.Size() > maxInline {
		return showLarge(r)
	}
	if err != nil {
		return shownBody{flaw: "has a body that cannot be decompressed"}
	}
	mediaType, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	charset := strings.ToLower(parameters["charset"])
	start := bytes.TrimLeft(content, "\ufeff \t\r\n")
	var form fields
	switch {
	case len(r.Header["Content-Type"]) > 1 || !slices.Contains(usualCharsets, charset):
		shown.flaw = "has a body of two types, or in an unusual character set"
	case mediaType == "application/json" || strings.HasSuffix(mediaType, "+json"):
		shown = showJSON(content)
	case mediaType == "multipart/form-data":
		form, err = multipartFields(content, parameters["boundary"])
		if err != nil {
			shown.flaw = "has a form that cannot be parsed"
		}
	case bytes.HasPrefix(start, []byte("{")) && json.Valid(content): // as from `curl -d`, which calls it a form
		shown = showJSON(content)
		shown.overrides = shown.overrides || hasMethodField(formFields(string(content)))
	case (mediaType == "application/x-www-form-urlencoded" || mediaType == "") && utf8.Valid(content):
		form = formFields(string(content))
		if mediaType == "" || !bytes.Contains(content, []byte("=")) { // Rack takes a body with no type for a form
			shown.overrides, form = hasMethodField(form), nil
		}
	}
	if form != nil {
		shown.value, shown.overrides = map[string]any(form), hasMethodField(form)
		if form.repeats() {
			shown.flaw = "has a form that repeats a field"
		}
	}
	if shown.value == nil {
		shown.value = textOrDigest(content)
	}
	return shown
}

// showLarge makes sure that a body's size does not hide a form's _method.
func showLarge(r *Request) (shown shownBody) {
	mediaType, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	isMultipart := mediaType == "multipart/form-data"
	if mediaType == "application/x-www-form-urlencoded" || isMultipart && encodingOf(r.Header) != "" {
		shown.flaw = "has a form that is too large to be read"
	}
	for parts := multipart.NewReader(open(r.Body), parameters["boundary"]); isMultipart && shown == (shownBody{}); {
		part, err := parts.NextRawPart()
		switch {
		case err == io.EOF:
			return shown
		case err != nil:
			shown.flaw = "has a form that cannot be parsed"
		default:
			shown.overrides = isMethodField(part.FormName())
		}
	}
	return shown
}

func showJSON(content []byte) shownBody {
	value, err := wire.Decode(content)
	if err == nil {
		_, err = wire.Decode(wire.Array(content)) // in the arguments it lies one level deeper
	}
	if err != nil {
		return shownBody{flaw: "has a body that is not strict JSON, such as one that repeats a key"}
	}
	object, _ := value.(map[string]any)
	shown := shownBody{value: value, overrides: hasMethodField(object)}
	if keysDifferByCase(value) {
		shown.flaw = "has JSON with keys that differ only by case, which some servers take for one"
	}
	return shown
}

func hasMethodField(f map[string]any) bool {
	for name := range f {
		if isMethodField(name) {
			return true
		}
	}
	return false
}

func keysDifferByCase(value any) bool {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if keysDifferByCase(item) {
				return true
			}
		}
	case map[string]any:
		folded := make(map[string]bool, len(value))
		for name, member := range value {
			folded[wire.Fold(name)] = true
			if keysDifferByCase(member) {
				return true
			}
		}
		return len(folded) < len(value)
	}
	return false
}

// multipartFields shows a file by its name, type and content.
func multipartFields(content []byte, boundary string) (fields, error) {
	f, parts := fields{}, multipart.NewReader(bytes.NewReader(content), boundary)
	for {
		part, err := parts.NextRawPart()
		if err == io.EOF {
			return f, nil
		}
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(part)
		encoding := strings.ToLower(part.Header.Get("Content-Transfer-Encoding"))
		encoded := !slices.Contains([]string{"", "binary", "8bit", "7bit"}, encoding)
		if err != nil || encoded || part.FormName() == "" || !utf8.ValidString(part.FormName()+part.FileName()) {
			return nil, errors.New("a part is cut short, is encoded or has no name")
		}
		value := textOrDigest(content)
		if part.FileName() != "" {
			kind := strings.ToValidUTF8(part.Header.Get("Content-Type"), "?")
			value = map[string]any{"filename": part.FileName(), "type": kind, "content": value}
		}
		f.add(part.FormName(), value)
	}
}
