package classify

import (
	"bytes"
	"errors"
	"fmt"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/writehold/writehold/internal/lib/wire"
)

// ParseList reads a saved tools/list result: the result itself, the whole
// JSON-RPC response, or only the array. The text is UTF-8, or UTF-16 with a byte
// order mark, which is what Windows PowerShell's > writes.
func ParseList(data []byte) ([]wire.Object, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("the tool list is not text: %w", err)
	}
	list, err := findTools(bytes.TrimSpace(data))
	if err != nil {
		return nil, fmt.Errorf(`%w; give the result of tools/list, like {"tools": [...]}`, err)
	}
	tools := make([]wire.Object, len(list))
	for i, raw := range list {
		tools[i] = wire.ObjectOf(raw)
		if tools[i].Text("name") == "" {
			return nil, fmt.Errorf(`tool %d of the list is not an object with a "name"`, i+1)
		}
	}
	return tools, nil
}

func findTools(data wire.Value) ([]wire.Value, error) {
	if _, err := wire.Decode(wire.Mend(data)); err != nil {
		return nil, fmt.Errorf("the tool list is not strict JSON: %w", err)
	}
	if data.Kind() == '[' {
		return wire.ParseArray(data)
	}
	object := wire.ObjectOf(data)
	if result := object.Object("result"); result != nil {
		object = result
	}
	switch {
	case object.Get("tools").Kind() == '[':
		return object.Array("tools"), nil
	case object.Get("error") != nil:
		return nil, errors.New("this is an error response, not a tool list")
	}
	return nil, errors.New(`there is no "tools" array`)
}
