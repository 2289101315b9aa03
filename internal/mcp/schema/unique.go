package schema

import (
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/writehold/writehold/internal/lib/wire"
)

// A valueSet holds decoded values, by their canonical form.
type valueSet map[string]struct{}

// add reports whether value is new to the set.
func (s valueSet) add(value any) bool {
	before := len(s)
	s[string(wire.AppendCanonical(nil, value))] = struct{}{}
	return len(s) > before
}

// uniqueItems stands in for the validator's own, whose hash is the same for
// [[1],2] and [[1,2]], so that a chosen array takes quadratic time.
type uniqueItems struct{}

func (uniqueItems) Validate(ctx *jsonschema.ValidatorContext, value any) {
	items, _ := value.([]any)
	seen := make(valueSet, len(items))
	for _, item := range items {
		if !seen.add(item) {
			ctx.AddError(&kind.UniqueItems{})
			return
		}
	}
}
