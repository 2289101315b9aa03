package schema

import (
	"slices"
	"strings"
)

// Generators write schemas that contradict themselves, and whose servers take what was meant. A value that fails a
// schema to the letter is checked again by that meaning. The letter comes first since a branch of a oneOf that
// takes more could make a value match two.

// A loosener makes one such reading.
type loosener struct {
	kept    []string // properties that stay required, since a rule would not see what the server fills in
	dropped []string // those that it has made optional
}

// loosen rewrites a document into what it means. It must run before dropInert, which removes the defaults.
// It returns the subschemas that offer null, and whether anything may have changed.
func (l *loosener) loosen(document any) (offerNull []map[string]any, changed bool) {
	Walk(document, func(schema map[string]any) {
		if offersNull(schema) {
			offerNull = append(offerNull, schema)
		}
		changed = l.dropDefaulted(document, schema) || changed
		changed = joinClosed(document, schema) || changed
		required, _ := schema["required"].([]any)
		for _, name := range required {
			if name, ok := name.(string); ok {
				changed = admit(schema, name) || changed
			}
		}
	})
	l.dropped = slices.Compact(slices.Sorted(slices.Values(l.dropped)))
	return offerNull, changed || offerNull != nil
}

// offersNull reports whether any one keyword names null as a value, whatever the others say.
func offersNull(schema map[string]any) bool {
	if value, given := schema["default"]; given && value == nil {
		return true
	}
	anyOf, _ := schema["anyOf"].([]any)
	oneOf, _ := schema["oneOf"].([]any)
	return namesNull(schema) || slices.ContainsFunc(anyOf, namesNull) || slices.ContainsFunc(oneOf, namesNull)
}

func namesNull(value any) bool {
	schema, _ := value.(map[string]any)
	types, _ := schema["type"].([]any)
	values, _ := schema["enum"].([]any)
	return schema["nullable"] == true || schema["type"] == "null" ||
		slices.Contains(types, "null") || slices.Contains(values, nil)
}

// dropDefaulted makes optional the required properties that have a default.
func (l *loosener) dropDefaulted(document any, schema map[string]any) (changed bool) {
	required, _ := schema["required"].([]any)
	declared, _ := schema["properties"].(map[string]any)
	kept := slices.DeleteFunc(required, func(item any) bool {
		name, _ := item.(string)
		property, _ := declared[name].(map[string]any)
		_, own := property["default"]
		_, referred := referredTo(document, property)["default"]
		if !own && !referred || slices.Contains(l.kept, name) {
			return false
		}
		l.dropped = append(l.dropped, name)
		return true
	})
	if len(kept) == len(required) {
		return false
	}
	schema["required"] = kept
	return true
}

// joinClosed lets each part of an allOf take the properties of the others, as an intersection of two types does.
func joinClosed(document any, schema map[string]any) (changed bool) {
	const maxParts = 16 // the work is quadratic
	parts, _ := schema["allOf"].([]any)
	if len(parts) > maxParts {
		return false
	}
	for _, from := range parts {
		declared, _ := referredTo(document, from)["properties"].(map[string]any)
		for name, property := range declared {
			for _, to := range parts {
				// One that is only referred to may be used alone elsewhere.
				if to, ok := to.(map[string]any); ok && property != true {
					changed = admit(to, name) || changed
				}
			}
		}
	}
	return changed
}

// admit declares a property in a schema that forbids all which it does not declare.
func admit(schema map[string]any, name string) (changed bool) {
	declared, ok := schema["properties"].(map[string]any)
	if !ok || schema["additionalProperties"] != false || declared[name] != nil {
		return false
	}
	declared[name] = true
	return true
}

// referredTo returns the subschema that a value's $ref points at, or else the value itself.
func referredTo(document, value any) map[string]any {
	schema, _ := value.(map[string]any)
	if reference, _ := schema["$ref"].(string); strings.HasPrefix(reference, "#/") {
		schema, _ = follow(document, reference[1:]).(map[string]any)
	}
	return schema
}
