package call

import (
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
)

// Evidence is what a probe found. Arguments and Result are payloads, and stay off the record.
type Evidence struct {
	Finding   string     `json:"finding"` // in writehold's words
	At        time.Time  `json:"at"`
	Tool      string     `json:"tool"`
	When      string     `json:"when"`
	Arguments wire.Value `json:"arguments,omitzero"`
	Result    wire.Value `json:"result,omitzero"` // as the condition saw it
	Error     string     `json:"error,omitzero"`  // the probe tool's own
}
