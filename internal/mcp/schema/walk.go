package schema

// Walk calls visit for a decoded schema and then for each object in a schema
// position below it. It never enters data (const, default, enum, examples) and
// never mistakes a property's name for a keyword. Visit may edit its argument.
func Walk(schema any, visit func(schema map[string]any)) {
	object, ok := schema.(map[string]any)
	if !ok {
		return
	}
	visit(object)
	for keyword, value := range object {
		switch keyword {
		case "properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies":
			named, _ := value.(map[string]any)
			for _, child := range named {
				Walk(child, visit)
			}
		case "items": // a schema, or a list of them
			Walk(value, visit)
			fallthrough
		case "allOf", "anyOf", "oneOf", "prefixItems":
			listed, _ := value.([]any)
			for _, child := range listed {
				Walk(child, visit)
			}
		case "not", "if", "then", "else", "contains", "propertyNames", "contentSchema",
			"additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems":
			Walk(value, visit)
		}
	}
}
