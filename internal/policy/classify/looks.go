package classify

import (
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
)

// LooksLikeWrite says why a tool should not be taken for a read, and returns "" if nothing clearly says so.
func LooksLikeWrite(def wire.Object) string {
	switch p := (Server{}).Tool(def); {
	case p.Class != call.Act:
	case p.Effects.Has(call.Destructive):
		return "it looks destructive: " + p.Reason
	case !p.Doubtful:
		return "it looks like a write: " + p.Reason
	}
	return ""
}
