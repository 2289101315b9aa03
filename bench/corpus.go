package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/schema"
)

// A corpus is real servers' input schemas, each with a call that fits it.
type corpus struct {
	tools   []tool
	inputs  []input
	offered int // with those for which no such call was found
}

// readCorpus reads a folder of tools/list results, one SERVER.json each.
func readCorpus(folder string) (c corpus, err error) {
	files, _ := filepath.Glob(filepath.Join(folder, "*.json"))
	for _, file := range files {
		var list struct {
			Tools []struct{ InputSchema json.RawMessage }
		}
		text, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(text, &list)
		}
		if err != nil {
			return c, fmt.Errorf("%s: %w", file, err)
		}
		for _, t := range list.Tools {
			c.offered++
			if arguments, ok := argumentsFor(t.InputSchema); ok {
				name := fmt.Sprint("real_", c.offered)
				definition, _ := json.Marshal(map[string]any{"name": name, "inputSchema": t.InputSchema})
				c.tools, c.inputs = append(c.tools, tool{name, "read", string(definition)}), append(c.inputs, mirrored(name, arguments))
			}
		}
	}
	if len(c.tools) == 0 {
		return c, fmt.Errorf("%s has no .json file with the result of a tools/list", folder)
	}
	return c, nil
}

// argumentsFor fills in every property that leaves the arguments valid.
func argumentsFor(raw []byte) (text string, ok bool) {
	var root map[string]any
	compiled, err := schema.Compile(raw)
	if err != nil || json.Unmarshal(raw, &root) != nil {
		return "", false
	}
	for _, depth := range []int{3, 1, 0} {
		encoded, _ := json.Marshal(example(root, root, depth))
		if arguments, err := wire.DecodeObject(encoded); err == nil && compiled.CheckArguments(arguments, nil) == nil {
			return string(encoded), true
		}
	}
	return "", false
}

// example guesses at a value that fits a schema. Below depth, it has only what is required.
func example(root map[string]any, node any, depth int) any {
	const deepest = -8 // a schema may refer to itself
	s, _ := node.(map[string]any)
	first := func(key string) any {
		if list, _ := s[key].([]any); len(list) > 0 {
			return list[0]
		}
		return s[key]
	}
	if reference, ok := s["$ref"].(string); ok && depth > deepest {
		node = root
		for _, key := range strings.Split(reference, "/")[1:] {
			parent, _ := node.(map[string]any)
			node = parent[key]
		}
		return example(root, node, depth-1)
	}
	for _, key := range []string{"const", "enum", "examples"} {
		if value := first(key); value != nil {
			return value
		}
	}
	for _, key := range []string{"anyOf", "oneOf", "allOf"} {
		if s[key] != nil && s["properties"] == nil {
			return example(root, first(key), depth)
		}
	}
	switch first("type") {
	case "object":
		properties, _ := s["properties"].(map[string]any)
		required, _ := s["required"].([]any)
		object := map[string]any{}
		if depth > 0 {
			maps.Copy(object, properties)
		}
		for _, name := range required {
			object[fmt.Sprint(name)] = nil
		}
		for name := range object {
			object[name] = example(root, properties[name], depth-1)
		}
		return object
	case "array":
		return []any{example(root, s["items"], depth)}
	case "integer", "number":
		least, _ := s["minimum"].(float64)
		return max(1, least)
	case "boolean":
		return true
	case "null":
		return nil
	}
	return "parcel"
}
