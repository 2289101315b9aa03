package protocol

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/writehold/writehold/internal/lib/wire"
)

// Headers of Streamable HTTP, spelled as net/http keys them.
const (
	HeaderSession     = "Mcp-Session-Id"
	HeaderVersion     = "Mcp-Protocol-Version"
	HeaderMethod      = "Mcp-Method"
	HeaderName        = "Mcp-Name"
	headerParamPrefix = "Mcp-Param-"
)

const encodedPrefix, encodedSuffix = "=?base64?", "?="

// encodeHeader returns text in a form that is safe as a header's value.
func encodeHeader(text string) string {
	_, looksEncoded := cutEncoded(text)
	if !looksEncoded && isPlain(text) && strings.TrimSpace(text) == text {
		return text
	}
	return encodedPrefix + base64.StdEncoding.EncodeToString([]byte(text)) + encodedSuffix
}

// decodeHeader undoes encodeHeader. It returns false for a malformed value.
func decodeHeader(value string) (string, bool) {
	encoded, ok := cutEncoded(value)
	if !ok {
		return value, isPlain(strings.ReplaceAll(value, "\t", " "))
	}
	text, err := base64.StdEncoding.DecodeString(encoded)
	return string(text), err == nil
}

func cutEncoded(value string) (string, bool) {
	rest, ok := strings.CutPrefix(value, encodedPrefix)
	if !ok {
		return "", false
	}
	return strings.CutSuffix(rest, encodedSuffix)
}

func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// RoutingName returns the text that a modern request mirrors in Mcp-Name, and
// false for a method that has no such header.
func RoutingName(method string, params wire.Object) (string, bool) {
	switch method {
	case "tools/call", "prompts/get":
		return params.Text("name"), true
	case "resources/read":
		return params.Text("uri"), true
	case "tasks/get", "tasks/update", "tasks/cancel":
		return params.Text("taskId"), true
	}
	return "", false
}

// Mirror sets the headers in which a modern request repeats its body. Marks are those of the tool that it calls.
func Mirror(version string, m wire.Message, marks []HeaderParam, set func(name, value string)) {
	set(HeaderVersion, version)
	set(HeaderMethod, m.Method)
	if name, ok := RoutingName(m.Method, m.Params); ok {
		set(HeaderName, encodeHeader(name))
	}
	if len(marks) == 0 {
		return
	}
	arguments := m.Params.Object("arguments")
	for _, mark := range marks {
		if text, ok := mark.Text(arguments); ok {
			set(mark.Header, encodeHeader(text))
		}
	}
}

// A HeaderParam is an argument that a tool's schema marks with x-mcp-header.
type HeaderParam struct {
	Header string   // the whole name, as in Mcp-Param-Region
	Path   []string // the property names that lead to the argument
}

const headerMark = "x-mcp-header"

// HeaderParams returns the marks of an input schema. A client on Streamable
// HTTP must leave out a tool for which it returns an error.
func HeaderParams(schema wire.Value) (params []HeaderParam, _ error) {
	if err := collectMarks(&params, schema, nil, true, 0); err != nil {
		return nil, err
	}
	return params, nil
}

// collectMarks walks a schema, which is reachable if only "properties" led to it.
func collectMarks(params *[]HeaderParam, schema wire.Value, path []string, reachable bool, depth int) error {
	if !bytes.Contains(schema, []byte(headerMark)) {
		return nil
	}
	if depth > wire.MaxDepth {
		return fmt.Errorf("the schema is nested deeper than the limit of %d levels", wire.MaxDepth)
	}
	alternatives, _ := wire.ParseArray(schema)
	for _, alternative := range alternatives {
		if err := collectMarks(params, alternative, nil, false, depth+1); err != nil {
			return err
		}
	}
	object := wire.ObjectOf(schema)
	for _, keyword := range object {
		var err error
		switch keyword.Name {
		case headerMark:
			err = addMark(params, object, path, reachable)
		case "const", "default", "enum", "examples": // data, not schemas
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			direct := reachable && keyword.Name == "properties"
			for _, named := range object.Object(keyword.Name) {
				if err = collectMarks(params, named.Value, append(slices.Clip(path), named.Name), direct, depth+1); err != nil {
					break
				}
			}
		default:
			err = collectMarks(params, keyword.Value, nil, false, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addMark(params *[]HeaderParam, property wire.Object, path []string, reachable bool) error {
	name := property.Text(headerMark)
	header := headerParamPrefix + name
	switch {
	case !reachable || len(path) == 0:
		return errors.New(`x-mcp-header is on a schema that is not reached by "properties" alone`)
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("x-mcp-header %q is not a header name", name)
	case slices.ContainsFunc(*params, func(p HeaderParam) bool { return strings.EqualFold(p.Header, header) }):
		return fmt.Errorf("x-mcp-header %q is used twice", name)
	case !isPrimitive(property.Get("type")):
		return fmt.Errorf("x-mcp-header %q is on a property that is not a string, integer or boolean", name)
	}
	*params = append(*params, HeaderParam{header, path})
	return nil
}

func isPrimitive(schemaType wire.Value) bool {
	types, err := wire.ParseArray(schemaType)
	if err != nil {
		types = []wire.Value{schemaType}
	}
	return !slices.ContainsFunc(types, func(value wire.Value) bool {
		name, _ := wire.Unquote(value)
		return name != "string" && name != "integer" && name != "boolean" && (name != "null" || len(types) == 1)
	})
}

// Text returns the argument as its header spells it before encodeHeader, and
// false if there is to be no header.
func (p HeaderParam) Text(arguments wire.Object) (string, bool) {
	last := len(p.Path) - 1
	for _, name := range p.Path[:last] {
		arguments = arguments.Object(name)
	}
	switch value := arguments.Get(p.Path[last]); value.Kind() {
	case '"':
		return wire.Unquote(value)
	case 't', 'f':
		return string(value), true
	case '0':
		return plainInteger(string(value)), true
	}
	return "", false
}

// Matches reports whether a header's values, nil if it is absent, agree with
// the arguments.
func (p HeaderParam) Matches(arguments wire.Object, values []string) bool {
	want, present := p.Text(arguments)
	return present && HeaderSays(values, want) || !present && len(values) == 0
}

// HeaderSays reports whether a header has one value, which is text once it is decoded.
func HeaderSays(values []string, text string) bool {
	if len(values) != 1 {
		return false
	}
	got, ok := decodeHeader(values[0])
	return ok && got == text
}

// plainInteger spells 42.0 and 4.2e1 as 42, and leaves other numbers alone.
func plainInteger(number string) string {
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || n != math.Trunc(n) || math.Abs(n) >= 1<<53 {
		return number
	}
	return strconv.FormatInt(int64(n), 10)
}
