package wire

// At returns the value at a path of names in decoded JSON, or nil.
func At(value any, path ...string) any {
	for _, name := range path {
		object, _ := value.(map[string]any)
		value = object[name]
	}
	return value
}

// EachValue visits every scalar in decoded JSON, with the name of the nearest member that holds it.
func EachValue(decoded any, visit func(field string, value any)) {
	var walk func(field string, value any)
	walk = func(field string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for name, member := range value {
				walk(name, member)
			}
		case []any:
			for _, item := range value {
				walk(field, item)
			}
		default:
			visit(field, value)
		}
	}
	walk("", decoded)
}
