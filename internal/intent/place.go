package intent

import "github.com/writehold/writehold/internal/policy/reading"

// Dir makes kind a gate.Located. A place may be any text, such as the name of a region.
func (k *kind) Dir() string {
	if reading.IsAbsolute(k.place) {
		return k.place
	}
	return ""
}
