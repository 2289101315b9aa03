package call

import (
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/lib/wire"
)

// A Payload is the part of a request that stays off the record. It is stored
// encrypted, as the very bytes that the host sent.
type Payload struct {
	Params  wire.Object // of the tools/call; "arguments" is always there
	Preview wire.Value  // nil if the tool has none, or it failed
	Missing bool        // the preview says that what the call writes does not exist yet
	Builtin wire.Value  // says what kind of preview it is, if writehold made it itself
	Failure string      // why the preview failed. No digest covers it
	Paths   Paths
	Guards  Guards
	Launch  string // how the instance was started, for the approver

	WhyNoUndo  string // if its tool has a way back, which does not serve for this call
	NeedsAgent string // why its Kind found that it cannot be sent without its requester, if so

	CutFrom int // if it was Cut, the size that it had
}

// Arguments returns the bytes that the call's digest covers.
func (p Payload) Arguments() wire.Value { return p.Params.Get("arguments") }

// Encode returns the stored form of p.
func (p Payload) Encode() []byte {
	object := wire.Object{{Name: "params", Value: p.Params.Value()}, {Name: "launch", Value: wire.String(p.Launch)}}
	if p.Preview != nil {
		object = append(object, wire.Member{Name: "preview", Value: p.Preview})
	}
	if p.Builtin != nil {
		object = append(object, wire.Member{Name: "builtin", Value: p.Builtin})
	}
	if p.Failure != "" {
		object = append(object, wire.Member{Name: "failure", Value: wire.String(p.Failure)})
	}
	if p.NeedsAgent != "" {
		object = append(object, wire.Member{Name: "needs_agent", Value: wire.String(p.NeedsAgent)})
	}
	if p.WhyNoUndo != "" {
		object = append(object, wire.Member{Name: "why_no_undo", Value: wire.String(p.WhyNoUndo)})
	}
	if p.CutFrom > 0 {
		object = append(object, wire.Member{Name: "cut_from", Value: wire.Value(strconv.Itoa(p.CutFrom))})
	}
	if p.Missing {
		object = append(object, wire.Member{Name: "missing", Value: wire.Bool(true)})
	}
	if p.Paths.known() {
		places, _ := json.Marshal(p.Paths, jsontext.AllowInvalidUTF8(true)) // only strings and booleans
		object = append(object, wire.Member{Name: "places", Value: places})
	}
	if g := p.Guards; g.Held != nil || g.Lifted != nil || g.Check != (Opinion{}) {
		guards, _ := json.Marshal(g, jsontext.AllowInvalidUTF8(true)) // likewise
		object = append(object, wire.Member{Name: "guards", Value: guards})
	}
	return object.Value()
}

// DecodePayload reverses Encode.
func DecodePayload(stored []byte) (Payload, error) {
	object, err := wire.ParseObject(stored)
	p := Payload{Params: object.Object("params"), Preview: object.Get("preview"), Missing: object.True("missing"), Launch: object.Text("launch")}
	p.Builtin, p.Failure, p.WhyNoUndo = object.Get("builtin"), object.Text("failure"), object.Text("why_no_undo")
	p.CutFrom, _ = strconv.Atoi(string(object.Get("cut_from")))
	p.NeedsAgent = object.Text("needs_agent")
	if places := object.Get("places"); places != nil {
		err = json.Unmarshal(places, &p.Paths, jsontext.AllowInvalidUTF8(true))
	}
	if guards := object.Get("guards"); guards != nil && err == nil {
		err = json.Unmarshal(guards, &p.Guards, jsontext.AllowInvalidUTF8(true))
	}
	return p, err
}

// Paths are what rules learned from the host and the disk. They are kept with
// a call, so that a process with another view of the disk judges it alike.
type Paths struct {
	Roots  []string                   `json:"roots,omitzero"`  // nil if no rule asked, or the host did not say
	Inside map[string]map[string]bool `json:"paths,omitempty"` // by path and folder: is it inside?

	Dir     string              `json:"dir,omitzero"`      // where the call runs, if that is known
	Home    string              `json:"home,omitzero"`     // the requester's home folder, if it is on this machine
	Reaches map[string][]string `json:"reaches,omitempty"` // by path or pattern: the protected files that it leads to
}

func (p *Paths) known() bool {
	return p.Roots != nil || p.Inside != nil || p.Dir != "" || p.Home != "" || p.Reaches != nil
}

// Note returns whether path is inside folder, and looks only the first time.
func (p *Paths) Note(path, folder string, look func(path, folder string) bool) bool {
	inside, known := p.Inside[path][folder]
	if known {
		return inside
	}
	if p.Inside == nil {
		p.Inside = map[string]map[string]bool{}
	}
	if p.Inside[path] == nil {
		p.Inside[path] = map[string]bool{}
	}
	p.Inside[path][folder] = look(path, folder)
	return p.Inside[path][folder]
}
