// Package preview turns a read's result into what rules and approvers see of a
// change, and binds it to the call by a digest.
package preview

import (
	"errors"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/store/statekey"
)

// A Preview is what a call would change. The zero Preview is one that failed.
type Preview struct {
	Raw     wire.Value
	Value   any  // Raw, decoded
	Missing bool // what the call writes does not exist yet; Raw is nil
}

// From returns the preview in a tool's reply: its structured content, else its
// one text (as JSON if it is an object or a list), else all its content.
func From(reply protocol.Reply) (Preview, error) {
	if reply.Error != nil || reply.Result.True("isError") {
		return Preview{}, errors.New("the preview tool answered with an error")
	}
	if structured := reply.Result.Get("structuredContent"); structured != nil && structured.Kind() != 'n' {
		return Parse(structured)
	}
	content := reply.Result.Get("content")
	blocks, _ := wire.ParseArray(content)
	if len(blocks) != 1 {
		return Parse(content)
	}
	block, _ := wire.ParseObject(blocks[0])
	if block.Text("type") != "text" {
		return Parse(content)
	}
	if text := wire.Value(block.Text("text")); text.Kind() == '{' || text.Kind() == '[' {
		if p, err := Parse(text); err == nil {
			return p, nil
		}
	}
	return Parse(block.Get("text"))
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
