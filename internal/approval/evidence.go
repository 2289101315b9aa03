package approval

import (
	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/store"
)

// evidenceOn returns what a probe last found of c, or nil.
func evidenceOn(r store.Reader, c *call.Call) (e *call.Evidence, err error) {
	stored, err := r.Evidence(c)
	if stored != nil && err == nil {
		err = json.Unmarshal(stored, &e)
	}
	return e, err
}

// EvidenceJSON returns the whole of the evidence, or nil if there is none.
func (v *View) EvidenceJSON() wire.Value {
	if v.Evidence == nil {
		return nil
	}
	text, _ := json.Marshal(v.Evidence) // it was read from JSON
	return text
}
