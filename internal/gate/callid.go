package gate

import (
	"maps"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
)

// dropCallID keeps the argument that receives the call's id out of everything
// that judges the call: rules, twins, grants and limits.
func (a *attempt) dropCallID() {
	if a.tool.CallID != "" {
		delete(a.arguments, a.tool.CallID)
	}
}

// fillCallID puts the call's id into the bytes that are digested, approved and
// sent, over anything that the model wrote there. It returns the arguments as
// the server will read them.
func (a *attempt) fillCallID() (map[string]any, *call.Refusal) {
	name := a.tool.CallID
	if name == "" {
		return a.arguments, nil
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(a.arguments)), lookalikeOf(name)) {
		return nil, call.Refuse(call.CodeInvalidArguments, "an argument differs only by case from the one that writehold fills in")
	}
	id := call.NewID()
	if !a.staging { // a staged change gets the id of the call that submits it
		a.request.Params = a.request.Params.With("arguments", wire.Splice(a.digested(), name, wire.String(id)))
	}
	a.identify(id)
	filled := maps.Clone(a.arguments)
	filled[name] = id
	return filled, nil
}

// withoutArgument returns a tool's definition as a model is shown it, when
// writehold fills in the named argument. Its name may be empty.
func withoutArgument(definition wire.Object, name string) wire.Object {
	if name == "" {
		return definition
	}
	schema := definition.Object("inputSchema")
	if properties := schema.Object("properties"); properties != nil {
		schema = schema.With("properties", properties.Without(name).Value())
	}
	if required, err := wire.ParseArray(schema.Get("required")); err == nil {
		schema = schema.With("required", wire.Array(slices.DeleteFunc(required, func(v wire.Value) bool {
			text, _ := wire.Unquote(v)
			return text == name
		})...))
	}
	return definition.With("inputSchema", schema.Value())
}
