package policy

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/writehold/writehold/internal/lib/wire"
)

// maxShown is the longest value, in bytes of JSON, that a record shows.
const maxShown = 1 << 10

// adapter shows decoded JSON to CEL one level at a time, copying nothing.
type adapter struct{}

func (a adapter) NativeToValue(value any) ref.Val {
	switch value := value.(type) {
	case json.Number:
		return number(string(value))
	case map[string]any:
		return types.NewStringInterfaceMap(a, value)
	case []any:
		return types.NewDynamicList(a, value)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

// PreviewArguments returns the arguments of the preview for a call with args.
func (t *Tool) PreviewArguments(args map[string]any) (wire.Value, error) {
	return evaluateArguments("preview", t.previewArgs, &variables{Facts{Args: args}, t})
}

func evaluateArguments(of string, arguments map[string]*expression, vars *variables) (wire.Value, error) {
	var object wire.Object
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		value, ok := appendJSON(nil, arguments[name].evaluate(vars))
		if !ok {
			return nil, fmt.Errorf("the %s's argument %q cannot be worked out from this call: a field may be missing or of another type", of, name)
		}
		object = append(object, wire.Member{Name: name, Value: value})
	}
	return object.Value(), nil
}

// Shown returns the fields that the tool's show list names, under those names.
func (t *Tool) Shown(facts Facts) wire.Object { return t.fields(fromBeforeTo(t.Show), facts) }

const notShown = " bytes, not shown)"

// LeftOut reports whether a shown value stands for one that was too long.
func LeftOut(value wire.Value) bool { return strings.HasSuffix(string(value), notShown+`"`) }

// ScopeOf returns the arguments that the tool's scope names, under those names.
func (t *Tool) ScopeOf(facts Facts) wire.Object { return t.fields(fromBeforeTo(t.Scope), facts) }

func (t *Tool) fields(names []string, facts Facts) wire.Object {
	var shown wire.Object
	vars := &variables{facts, t}
	for _, name := range names {
		path := shownField(name)
		value, found := t.describing(name, facts)
		if found {
			path = nil
		} else {
			value, found = vars.ResolveName(path[0])
		}
		for i := 1; found && i < len(path); i++ {
			value, found = step(value, path[i])
		}
		if !found {
			continue
		}
		text, ok := appendJSON(nil, adapter{}.NativeToValue(value))
		if len(text) > maxShown {
			text = wire.String(fmt.Sprintf("(%d%s", len(text), notShown))
		}
		if ok {
			shown = append(shown, wire.Member{Name: name, Value: text})
		}
	}
	return shown
}

// shownField reads an entry of show, in which "args." may be left out.
func shownField(name string) field {
	if !strings.HasPrefix(name, "args.") && !strings.HasPrefix(name, "preview.") {
		name = "args." + name
	}
	return strings.Split(name, ".")
}

func step(value any, name string) (next any, found bool) {
	switch value := value.(type) {
	case map[string]any:
		next, found = value[name]
	case []any:
		if i, err := strconv.Atoi(name); err == nil && 0 <= i && i < len(value) {
			return value[i], true
		}
	}
	return next, found
}

// appendJSON reports false for a value that has no exact JSON form, or is nil.
func appendJSON(dst []byte, value ref.Val) (_ []byte, ok bool) {
	switch value := value.(type) {
	case types.Null:
		return append(dst, "null"...), true
	case types.Bool, types.Int, types.Uint, types.Double:
		return fmt.Append(dst, value.Value()), true
	case decimal:
		digits, ok := value.digits()
		return append(dst, digits...), ok
	case types.String:
		return wire.AppendString(dst, string(value)), true
	case traits.Lister:
		dst = append(dst, '[')
		for i := range value.Size().(types.Int) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst, ok = appendJSON(dst, value.Get(i))
			if !ok {
				return nil, false
			}
		}
		return append(dst, ']'), true
	case traits.Mapper:
		return appendObject(dst, value)
	}
	return nil, false
}

func appendObject(dst []byte, object traits.Mapper) (_ []byte, ok bool) {
	var names []types.String
	for keys := object.Iterator(); keys.HasNext() == types.True; {
		name, ok := keys.Next().(types.String)
		if !ok {
			return nil, false
		}
		names = append(names, name)
	}
	slices.Sort(names)
	dst = append(dst, '{')
	for i, name := range names {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, ok = appendJSON(append(wire.AppendString(dst, string(name)), ':'), object.Get(name))
		if !ok {
			return nil, false
		}
	}
	return append(dst, '}'), true
}
