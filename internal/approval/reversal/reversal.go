// Package reversal holds what is kept with a call so that it can be undone. All of it is payload.
package reversal

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A Reversal is the call that takes another back, on the same server. It is worked out
// just after the original has succeeded, and so describes what the original left.
type Reversal struct {
	Sender string      `json:"sender"` // names what can send it; see Gate.SendUndos
	Tool   string      `json:"tool"`
	Params wire.Object `json:"-"`             // as in a gate.Request. Rules and approvers see its arguments
	Data   []byte      `json:"data,omitzero"` // for its sender alone

	// Preview is what the undo shows for as long as things are as the original left them, so that it
	// can be approved before later calls have been undone. If it is zero the undo is previewed like any call.
	Preview preview.Preview `json:"-"`
	Touches []Touch         `json:"touches,omitempty"`

	// The gate fills in the rest.
	ToolDigest string `json:"tool_digest,omitzero"`
	Watch      string `json:"watch,omitzero"` // the digest of the original's own preview, just after it
	Trace      Trace  `json:"trace,omitzero"`
	AnyOrder   bool   `json:"any_order,omitzero"`
	Served     bool   `json:"served,omitzero"` // the original went through serve
}

// A Touch is one thing that the original changed. Its states are opaque, and are only compared.
type Touch struct {
	Thing  string `json:"thing"`           // as a person would name it, and the same for every call that touches it
	Left   string `json:"left,omitzero"`   // by the original, which the undo must find; empty if no Look tells
	Before string `json:"before,omitzero"` // the original, which the undo brings back
}

// Missing is the state of a thing that is not there.
const Missing = "missing"

// Comparable returns what two previews have in common if nothing has changed between them.
func (r *Reversal) Comparable(p preview.Preview) []byte {
	if r.AnyOrder {
		p.Value = sorted(p.Value)
	}
	return p.Digested()
}

// sorted returns a copy of a decoded value in which every list is in order.
func sorted(value any) any {
	switch value := value.(type) {
	case map[string]any:
		object := maps.Clone(value)
		for name, member := range object {
			object[name] = sorted(member)
		}
		return object
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = sorted(item)
		}
		slices.SortFunc(list, func(a, b any) int {
			return bytes.Compare(wire.AppendCanonical(nil, a), wire.AppendCanonical(nil, b))
		})
		return list
	}
	return value
}

// Checked reports whether anything would show that what the original left has changed since.
func (r *Reversal) Checked() bool {
	return !r.Preview.Failed() || r.Watch != "" || len(r.Touches) > 0 && r.Touches[0].Left != ""
}

// Kept is what the store has for a call that was claimed as one that can be undone.
type Kept struct {
	Before   []byte    `json:"before,omitzero"`   // from its claim until its outcome
	Reversal *Reversal `json:"reversal,omitzero"` // once it has succeeded
	WhyNot   string    `json:"why_not,omitzero"`  // it has turned out that it cannot be undone
}

// stored has the reversal's params and preview as a payload has them, which keeps their very bytes.
type stored struct {
	Kept    `json:",embed"`
	Payload wire.Value `json:"payload,omitzero"`
}

// Encode returns the stored form of k.
func (k Kept) Encode() []byte {
	s := stored{Kept: k}
	if r := k.Reversal; r != nil {
		payload := call.Payload{Params: r.Params}
		r.Preview.KeepIn(&payload)
		s.Payload = payload.Encode()
	}
	text, _ := json.Marshal(s, jsontext.AllowInvalidUTF8(true)) // only text, bytes and JSON
	return text
}

// Decode reverses Encode.
func Decode(text []byte) (Kept, error) {
	var s stored
	err := json.Unmarshal(text, &s, jsontext.AllowInvalidUTF8(true))
	if r := s.Reversal; err == nil && r != nil {
		var payload call.Payload
		payload, err = call.DecodePayload(s.Payload)
		r.Params, r.Preview = payload.Params, preview.Stored(payload)
	}
	if err != nil {
		return Kept{}, fmt.Errorf("what was kept to undo the call cannot be read: %w", err)
	}
	return s.Kept, nil
}
