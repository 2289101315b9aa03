package gated

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// UndoSender names the undos that are calls to an MCP server.
const UndoSender = "mcp"

// undoLinger is how long a server that was started for an undo stays, for the next step of its run.
const undoLinger = time.Minute

// A wayBack says how a server was started, so that it can be started again after its agent has gone.
// It proves nothing: the launch must still be trusted, and come to the same instance.
type wayBack struct {
	Launch  *config.Launch `json:"launch,omitzero"`  // as its host gave it, less credentials in variables
	Secrets []string       `json:"secrets,omitzero"` // those variables, which are taken from the environment
	Workdir string         `json:"workdir"`          // of the gateway
	Dir     string         `json:"dir,omitzero"`     // see Relayed

	// Under exec it is kept from the agent's files, which are still there afterwards.
	Writable []string `json:"writable,omitzero"`
	Empty    string   `json:"empty,omitzero"`
}

// WayBack makes exchange a gate.Returner. The data is nil if only a running gateway can reach the server.
func (x *exchange) WayBack() (sender string, data []byte) {
	g, options, box := x.link.gate, x.link.options, x.link.servers.options.Box
	instance := x.route.instance
	if g.Serving || box != nil && instance.Endpoint.Command != nil && !instance.Unconfined {
		return UndoSender, nil
	}
	w := wayBack{Workdir: launch.Real("."), Dir: options.Relayed.Dir}
	if options.Launch != nil {
		given := *options.Launch
		given.Env, w.Launch = maps.Clone(given.Env), &given
		for name, value := range given.Env {
			if !config.StandIn().MatchString(value) && g.Credentials.Hide(value) != value {
				given.Env[name], w.Secrets = "", append(w.Secrets, name)
			}
		}
	}
	if box != nil {
		folders := slices.Concat(g.Roots, filepath.SplitList(box.Path), []string{cmp.Or(w.Dir, w.Workdir)})
		w.Writable = slices.DeleteFunc(folders, func(folder string) bool { return !box.Writes(folder) })
		w.Empty = box.Empty
	}
	data, _ = json.Marshal(w, jsontext.AllowInvalidUTF8(true)) // only text
	if text := string(data); g.Credentials.Hide(text) != text {
		return UndoSender, nil // a credential in its command or headers is not copied into the store
	}
	return UndoSender, data
}

// ReachUndo is the gate.UndoReach for UndoSender.
func (s *Servers) ReachUndo(u *gate.Undo) (kind gate.Kind, done func()) {
	kind, done = s.Reach(u.Original)
	if kind != nil || u.InPassing || s.Gate.Serving {
		return kind, done
	}
	var w wayBack
	if json.Unmarshal(u.Data, &w, jsontext.AllowInvalidUTF8(true)) != nil {
		return nil, nil
	}
	for _, name := range w.Secrets {
		w.Launch.Env[name] = os.Getenv(name)
	}
	options := LinkOptions{
		Server: u.Original.Server, Launch: w.Launch, Relayed: Relayed{Dir: w.Dir},
		Requester: u.Original.Requester, Client: unattended, workdir: w.Workdir,
	}
	if w.Empty != "" {
		options.box = &launch.Box{Path: os.Getenv("PATH"), Empty: w.Empty, Writes: func(path string) bool {
			return slices.ContainsFunc(w.Writable, func(folder string) bool { return fspath.Inside(path, folder) })
		}}
	}
	l := s.Link(options)
	if !l.ledTo(u.Original.Instance) || !l.keepOpen() {
		l.Close()
		return nil, nil
	}
	time.AfterFunc(undoLinger, l.Close)
	return &exchange{link: l, request: &protocol.Request{Client: unattended}}, l.letClose
}
