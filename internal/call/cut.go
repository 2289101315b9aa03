package call

import (
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
)

// MaxRefusedPayload is the size up to which a refused call's payload is kept whole.
const MaxRefusedPayload = 64 << 10

// What a cut payload keeps of the arguments.
const cutArguments, cutName, cutValue = 16, 100, 400

// Cut returns what shows a person what p, of so many bytes, was about: the beginning of each argument.
// It matches no digest, so it is never judged or sent.
func (p Payload) Cut(size int) Payload {
	all, _ := wire.ParseObject(p.Arguments())
	var kept wire.Object
	for _, m := range all {
		if len(kept) == cutArguments || len(m.Name) > cutName {
			continue
		}
		if len(m.Value) > cutValue {
			m.Value = wire.String(phrase.Clip(beginningOf(m.Value), cutValue))
		}
		kept = append(kept, m)
	}
	params := wire.Object{{Name: "name", Value: p.Params.Get("name")}, {Name: "arguments", Value: kept.Value()}}
	return Payload{Params: params, Launch: p.Launch, CutFrom: size}
}

// beginningOf returns a string's text, and any other value as JSON.
func beginningOf(value wire.Value) string {
	if value.Kind() == '"' {
		text, _ := wire.Unquote(value)
		return text
	}
	return string(value[:cutValue+1])
}
