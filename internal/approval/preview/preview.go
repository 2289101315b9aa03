// Package preview turns a read's result into what rules and approvers see of a
// change, and binds it to the call by a digest.
package preview

import (
	"errors"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/store/statekey"
)

// A Preview is what a call would change. The zero Preview is one that failed.
type Preview struct {
	Raw     wire.Value
	Value   any  // Raw, decoded
	Missing bool // what the call writes does not exist yet; Raw is nil

	Builtin policy.BuiltinPreview
	about   wire.Value // Builtin, as it is stored and signed
	Failure string     // why it failed, if that is known. It may quote a server, and is not signed
}

// An Answer is what a read gave. It has an Error, a Preview, or neither.
type Answer struct {
	Preview
	Error string // the tool's own text
}

// Parse reads a preview's JSON.
func Parse(raw wire.Value) (Preview, error) {
	value, err := wire.Decode(raw)
	if err != nil {
		return Preview{}, errors.New("the preview is not strict JSON")
	}
	return Preview{Raw: raw, Value: value}, nil
}

// Stored returns the preview that was kept with a call.
func Stored(payload call.Payload) Preview {
	if payload.Missing {
		return Preview{Missing: true}
	}
	p, err := Parse(payload.Preview)
	if err != nil {
		return Preview{Failure: payload.Failure}
	}
	p.about, p.Builtin = payload.Builtin, decodeAbout(payload.Builtin)
	return p
}

// KeepIn puts the preview into a call's payload, from which Stored gets it back.
func (p Preview) KeepIn(payload *call.Payload) {
	payload.Preview, payload.Missing, payload.Builtin, payload.Failure = p.Raw, p.Missing, p.about, p.Failure
}

// Failed reports whether there is no preview to show.
func (p Preview) Failed() bool { return p.Raw == nil && !p.Missing }

// Digest returns the preview's digest under one call's salt. It ignores key
// order, which servers do not keep steady between two reads.
func (p Preview) Digest(key statekey.Digester, callID string) string {
	if p.Failed() {
		return call.PreviewFailed
	}
	return key.Digest(callID, p.Digested())
}

// Digested returns the bytes that Digest covers, or nil if the preview failed.
func (p Preview) Digested() []byte {
	switch {
	case p.Failed():
		return nil
	case p.Missing:
		return []byte("missing") // which no JSON is
	case p.about != nil:
		return wire.AppendCanonical(slices.Concat([]byte("builtin "), p.about, []byte(" ")), p.Value) // nor is this
	}
	return wire.AppendCanonical(nil, p.Value)
}

// Of returns the preview of a call to tool with args, given the answer of its
// preview tool. No error holds anything that the server said.
func Of(tool *policy.Tool, args map[string]any, answer Answer) (p Preview, err error) {
	if answer.Error != "" && tool.MeansMissing(args, nil, answer.Error) {
		return Preview{Missing: true}, nil
	}
	if answer.Failed() {
		return p, errors.New("the preview tool gave no usable answer")
	}
	p = answer.Preview
	picking := tool.Preview.Pick.Where != ""
	if picking {
		if p, err = matches(tool, args, p.Raw); err != nil {
			return Preview{}, err
		}
	}
	if tool.MeansMissing(args, p.Value, "") {
		return Preview{Missing: true}, nil
	}
	if picking {
		items, _ := wire.ParseArray(p.Raw)
		if len(items) != 1 {
			return Preview{}, errors.New("pick matches no item, or several")
		}
		p, _ = Parse(items[0]) // it is part of strict JSON
	}
	raw := p.Raw
	if tool.Preview.Take != "" {
		part, ok := tool.Take(args, p.Value)
		if !ok {
			return Preview{}, errors.New("take does not fit what the preview tool answered")
		}
		raw = part
	} else if tool.Preview.Ignore == nil {
		return p, nil
	}
	for _, field := range tool.Preview.Ignore {
		raw = without(raw, strings.Split(field, "."))
	}
	return Parse(raw)
}

// matches returns the list of the items that pick's condition holds for.
func matches(tool *policy.Tool, args map[string]any, list wire.Value) (Preview, error) {
	if from := tool.Preview.Pick.From; from != "" {
		for name := range strings.SplitSeq(from, ".") {
			object, _ := wire.ParseObject(list)
			list = object.Get(name)
		}
	}
	items, err := wire.ParseArray(list)
	if err != nil {
		return Preview{}, errors.New("there is no list to pick from")
	}
	var picked []wire.Value
	for _, item := range items {
		value, _ := wire.Decode(item) // it is part of strict JSON
		picks, failed := tool.Picks(args, value)
		if failed {
			return Preview{}, errors.New("pick cannot be evaluated for an item")
		}
		if picks {
			picked = append(picked, item)
		}
	}
	return Parse(wire.Array(picked...))
}

// without drops a field. A path passes through a list to each of its items.
func without(value wire.Value, path []string) wire.Value {
	if items, err := wire.ParseArray(value); err == nil {
		for i, item := range items {
			items[i] = without(item, path)
		}
		return wire.Array(items...)
	}
	object, _ := wire.ParseObject(value)
	switch inner := object.Get(path[0]); {
	case inner == nil:
		return value
	case len(path) == 1:
		return object.Without(path[0]).Value()
	default:
		return object.With(path[0], without(inner, path[1:])).Value()
	}
}
