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

// A Refused is a launch that a gateway would not start, because nobody had trusted it,
// or could not start. Whoever can start a gateway chooses its text, so it must be shown inert.
type Refused struct {
	ID     string       `json:"-"` // a keyed digest of server, shape and folder
	Server string       `json:"server"`
	Shape  launch.Shape `json:"launch"`
	Folder string       `json:"folder"` // where the gateway ran
	// Relative says that the command names a file in Folder, so that elsewhere it would run other code.
	Relative bool      `json:"relative,omitzero"`
	SeenAt   time.Time `json:"seen_at"`
	Failure  string    `json:"failure,omitzero"` // set if it is trusted, and did not start
}

// NoteRefused puts a launch from the working directory before the admins.
func NoteRefused(s *store.Store, server string, shape launch.Shape) {
	r := Refused{Server: server, Shape: shape, Folder: launch.Real("."), Relative: shape.DependsOn("."), SeenAt: call.Now()}
	r.ID = s.Key.Tag("launch", []byte(server), []byte(shape.Fingerprint()), []byte(r.Folder))
	s.Later(r.put)
}

func (r *Refused) put(tx *store.Tx) error {
	text, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true))
	if err != nil || len(text) > maxLaunch {
		return nil
	}
	return tx.PutLaunch(store.Opened{ID: r.ID, Text: text})
}

func (r *Refused) trusted(snapshot *authority.Snapshot) bool {
	_, trusted := snapshot.Trusted(r.Server, r.Shape, r.Folder)
	return trusted
}

// keptLaunches returns those that are wanted, oldest first.
func keptLaunches(s *store.Store, wanted func(*Refused) bool) (launches []*Refused, err error) {
	kept, err := s.Launches()
	for _, l := range kept {
		r := &Refused{ID: l.ID}
		if err := json.Unmarshal(l.Text, r, jsontext.AllowInvalidUTF8(true)); err != nil {
			return nil, err
		}
		if wanted(r) {
			launches = append(launches, r)
		}
	}
	return launches, err
}
