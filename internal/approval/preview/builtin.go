package preview

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
)

// Builtin returns a preview that writehold made itself. Rules see the JSON of value as `preview`.
// Both arguments are signed, and must come out the same for as long as the change does.
func Builtin(about policy.BuiltinPreview, value any) Preview {
	p, err := Parse(encode(value))
	if err != nil {
		return Failure(err.Error())
	}
	p.about = encode(about)
	p.Builtin = decodeAbout(p.about) // as it will come back from the store
	return p
}

// maxFailure bounds the reason for a failure, which may quote a server.
const maxFailure = 1000

// Failure returns a preview that failed. The reason follows "because", and only approvers see it.
func Failure(reason string) Preview { return Preview{Failure: phrase.Clip(reason, maxFailure)} }

// encode returns nil for a value that has no JSON. Bytes that are not UTF-8 become U+FFFD.
func encode(value any) wire.Value {
	text, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil
	}
	return text
}

func decodeAbout(text wire.Value) (about policy.BuiltinPreview) {
	if text != nil && json.Unmarshal(text, &about) != nil {
		about.Kind = "unknown" // so that it cannot pass for a server's
	}
	return about
}
