package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
)

// MaxSubschemas is the most schema objects in one schema.
const MaxSubschemas = 20_000

// A tidier rewrites the slips of real servers' schemas, where their meaning is
// plain, into what the draft asks for. Anything else is left for the compiler
// to refuse.
type tidier struct {
	draft  *jsonschema.Draft
	draft4 bool             // compiled as draft-07, once its two older spellings are rewritten
	named  []map[string]any // the subschemas that have an $id
	refers bool             // some subschema has a reference
	embeds bool             // references may lead into a resource other than the root's

	anchors map[string]bool
}

func tidy(document any) (*tidier, error) {
	root, _ := document.(map[string]any)
	t := &tidier{anchors: map[string]bool{}}
	if err := t.chooseDraft(root["$schema"]); err != nil {
		return nil, err
	}
	count := 0
	Walk(document, func(schema map[string]any) {
		count++
		dropInert(schema)
		t.identity(schema)
		t.tuple(schema)
		properties(schema)
		numbers(schema)
		types(schema)
		lists(schema)
	})
	if count > MaxSubschemas {
		return nil, fmt.Errorf("the schema is over the limit of %d subschemas", MaxSubschemas)
	}
	if t.refers {
		_, rootNamed := root["$id"]
		t.embeds = len(t.named) > 1 || len(t.named) == 1 && !rootNamed
		return t, nil
	}
	for _, schema := range t.named {
		delete(schema, "$id") // generators repeat them, and nothing uses them
	}
	return t, nil
}

var draftAddress = lazyregexp.Compile(
	`^(?:https?://)?(?:www\.)?json-schema\.org/(?:draft[-/]0?([0-9-]+)/)?schema(?:\.json)?/?#?$`)

func (t *tidier) chooseDraft(declared any) error {
	t.draft = jsonschema.Draft2020
	if declared == nil || declared == "" {
		return nil
	}
	address, _ := declared.(string)
	if match := draftAddress().FindStringSubmatch(strings.ToLower(strings.TrimSpace(address))); match != nil {
		switch match[1] {
		case "", "2020-12":
			return nil
		case "2019-09":
			t.draft = jsonschema.Draft2019
			return nil
		case "4", "5", "6", "7":
			t.draft, t.draft4 = jsonschema.Draft7, match[1] <= "5"
			return nil
		}
	}
	return fmt.Errorf("the schema's $schema, %s, is not one of draft-04, -06, -07, 2019-09 and 2020-12", brief(declared))
}

// dropInert removes what constrains nothing, so that its form cannot matter.
func dropInert(schema map[string]any) {
	for keyword, value := range schema {
		switch keyword {
		case "title", "description", "default", "examples", "format", "deprecated", "readOnly", "writeOnly",
			"$comment", "contentEncoding", "contentMediaType":
			delete(schema, keyword)
		case "properties", "patternProperties", "additionalProperties", "$defs", "definitions", "items", "prefixItems", "allOf":
			// PHP and Lua write an empty object as [].
			if list, ok := value.([]any); value == nil || ok && len(list) == 0 {
				delete(schema, keyword)
			}
		case "const":
		default:
			if value == nil {
				delete(schema, keyword)
			}
		}
	}
}

func (t *tidier) identity(schema map[string]any) {
	if id, ok := schema["id"].(string); ok && t.draft4 {
		schema["$id"] = id
	}
	id, _ := schema["$id"].(string)
	switch {
	case id == "" || id == "#" || strings.HasPrefix(id, "#/"):
		delete(schema, "$id") // it only repeats where the subschema is
	case id[0] != '#':
		t.named = append(t.named, schema)
	case t.draft != jsonschema.Draft7:
		delete(schema, "$id")
		schema["$anchor"] = id[1:]
	}
	for _, keyword := range []string{"$id", "$anchor", "$dynamicAnchor"} {
		if anchor, ok := schema[keyword].(string); ok {
			t.anchors[anchor[strings.IndexByte(anchor, '#')+1:]] = true
		}
	}
	delete(schema, "$schema") // the root's draft holds throughout
	t.refers = t.refers || schema["$ref"] != nil || schema["$dynamicRef"] != nil || schema["$recursiveRef"] != nil
}

// tuple respells a tuple that is written as another draft would have it.
func (t *tidier) tuple(schema map[string]any) {
	_, older := schema["items"].([]any)
	_, newer := schema["prefixItems"].([]any)
	switch {
	case older && !newer && t.draft == jsonschema.Draft2020:
		rename(schema, "items", "prefixItems")
		rename(schema, "additionalItems", "items")
	case newer && !older && t.draft != jsonschema.Draft2020:
		rename(schema, "items", "additionalItems")
		rename(schema, "prefixItems", "items")
	}
}

func rename(schema map[string]any, from, to string) {
	if value, ok := schema[from]; ok {
		delete(schema, from)
		schema[to] = value
	}
}

// properties reads a bare type name as a schema, and draft-03's "required": true.
func properties(schema map[string]any) {
	if _, ok := schema["required"].(bool); ok {
		delete(schema, "required") // the parent has read it
	}
	declared, _ := schema["properties"].(map[string]any)
	for name, property := range declared {
		switch property := property.(type) {
		case string:
			declared[name] = map[string]any{"type": property}
		case []any:
			if len(property) == 0 {
				declared[name] = true
			}
		case map[string]any:
			if required, ok := schema["required"].([]any); property["required"] == true && (ok || schema["required"] == nil) {
				schema["required"] = append(required, name)
			}
		}
	}
}

// numbers reads quoted bounds, and draft-04's "exclusiveMinimum": true.
func numbers(schema map[string]any) {
	for _, keyword := range []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
		"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"} {
		if text, ok := schema[keyword].(string); ok {
			value, err := wire.Decode([]byte(text))
			if number, ok := value.(json.Number); ok && err == nil {
				schema[keyword] = number
			}
		}
	}
	for _, bound := range [][2]string{{"minimum", "exclusiveMinimum"}, {"maximum", "exclusiveMaximum"}} {
		if exclusive, ok := schema[bound[1]].(bool); ok {
			delete(schema, bound[1])
			if exclusive {
				rename(schema, bound[0], bound[1])
			}
		}
	}
}

var typeAliases = map[string]string{
	"str": "string", "int": "integer", "float": "number", "double": "number",
	"bool": "boolean", "list": "array", "dict": "object",
}

// types reads other languages' type names, and OpenAPI's "nullable": true.
func types(schema map[string]any) {
	names, _ := schema["type"].([]any)
	if name, ok := schema["type"].(string); ok {
		names = []any{name}
	}
	if len(names) == 0 {
		return
	}
	if schema["nullable"] == true {
		names = append(names, "null")
		if values, ok := schema["enum"].([]any); ok {
			schema["enum"] = append(values, nil)
		}
	}
	for i, name := range names {
		switch name := name.(type) {
		case nil:
			names[i] = "null"
		case string:
			name = strings.ToLower(name)
			names[i] = cmp.Or(typeAliases[name], name)
		}
	}
	schema["type"] = names
	if slices.Contains(names, "any") || slices.Contains(names, "") {
		delete(schema, "type")
	}
}

// lists removes repeats, which the drafts forbid.
func lists(schema map[string]any) {
	for _, keyword := range []string{"type", "required", "enum"} {
		if list, ok := schema[keyword].([]any); ok && len(list) > 1 {
			seen := valueSet{}
			schema[keyword] = slices.DeleteFunc(list, func(value any) bool { return !seen.add(value) })
		}
	}
	if values, ok := schema["enum"].([]any); ok && len(values) == 0 {
		delete(schema, "enum")
		schema["not"] = true // no value is allowed, in words that every draft takes
	}
}
