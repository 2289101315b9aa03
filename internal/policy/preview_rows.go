package policy

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/writehold/writehold/internal/lib/wire"
)

// RowsTool names the tool that is asked for the rows that an UPDATE or DELETE would change.
func (t *Tool) RowsTool() string { return cmp.Or(t.RowsFrom, t.name) }

// RowsArguments returns a call's arguments with query in place of its SQL. All others
// stay as they are, since they may choose the database or fill in the statement's parameters.
func (t *Tool) RowsArguments(facts Facts, arguments wire.Value, query string) (wire.Value, error) {
	value, _ := appendJSON(nil, t.sql.evaluate(&variables{Facts{Args: facts.Args}, t}))
	text, _ := wire.Decode(value)
	fields := t.sql.reads()
	holder := slices.IndexFunc(fields, func(f field) bool {
		return reflect.DeepEqual(wire.At(facts.Args, f[1:]...), text)
	})
	if holder < 0 {
		return nil, errors.New("the tool's SQL is not just one of its arguments, so no query can be put in its place")
	}
	replacement := wire.String(query)
	if wire.Value(value).Kind() == '[' {
		replacement = wire.Array(replacement)
	}
	object, _ := wire.ParseObject(arguments)
	if t.CallID != "" {
		object = object.Without(t.CallID)
	}
	return replaceAt(object, fields[holder][1:], replacement), nil
}

func replaceAt(object wire.Object, path []string, value wire.Value) wire.Value {
	if len(path) > 1 {
		value = replaceAt(object.Object(path[0]), path[1:], value)
	}
	return object.With(path[0], value).Value()
}
