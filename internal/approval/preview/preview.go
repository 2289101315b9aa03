// Package preview turns a read's result into what rules and approvers see of a
// change, and binds it to the call by a digest.
package preview

import (
	"errors"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/store/statekey"
)

// A Preview is what a call would change. The zero Preview is one that failed.
type Preview struct {
	Raw     wire.Value
	Value   any  // Raw, decoded
	Missing bool // what the call writes does not exist yet; Raw is nil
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
	p, _ := Parse(payload.Preview)
	return p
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
	}
	return wire.AppendCanonical(nil, p.Value)
}
