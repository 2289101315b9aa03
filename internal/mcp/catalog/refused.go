package catalog

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/store"
)

// maxLaunch is the most bytes kept of a launch. A longer one is left to `writehold trust`.
const maxLaunch = 32 << 10

// A Refused is a launch that a gateway would not start, because nobody had
// trusted it. Whoever can start a gateway chooses its text, so it must be shown inert.
type Refused struct {
	ID     string       `json:"-"` // a keyed digest of server, shape and folder
	Server string       `json:"server"`
	Shape  launch.Shape `json:"launch"`
	Folder string       `json:"folder"` // where the gateway ran
	// Relative says that the command names a file in Folder, so that elsewhere it would run other code.
	Relative bool      `json:"relative,omitzero"`
	SeenAt   time.Time `json:"seen_at"`
}

// NoteRefused puts a launch from the working directory before the admins.
func NoteRefused(s *store.Store, server string, shape launch.Shape) {
	r := Refused{Server: server, Shape: shape, Folder: launch.Real("."), Relative: shape.DependsOn("."), SeenAt: call.Now()}
	id := s.Key.Tag("launch", []byte(server), []byte(shape.Fingerprint()), []byte(r.Folder))
	if text, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true)); err == nil && len(text) <= maxLaunch {
		s.Later(func(tx *store.Tx) error { return tx.PutLaunch(store.Opened{ID: id, Text: text}) })
	}
}

// Untrusted returns the refused launches that are still not trusted, oldest first.
func Untrusted(s *store.Store, snapshot *authority.Snapshot) (launches []*Refused, err error) {
	kept, err := s.Launches()
	for _, l := range kept {
		r := &Refused{ID: l.ID}
		if err := json.Unmarshal(l.Text, r, jsontext.AllowInvalidUTF8(true)); err != nil {
			return nil, err
		}
		if _, trusted := snapshot.Trusted(r.Server, r.Shape, r.Folder); !trusted {
			launches = append(launches, r)
		}
	}
	return launches, err
}
