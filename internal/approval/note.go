package approval

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/policy/request"
)

// A note is the payload of a plain read. It has either the read's row or, as working that out would cost
// a simple read a tenth of its time, short arguments from which to work it out when somebody looks.
type note struct {
	Description `json:",embed"`
	Gist        string          `json:"gist,omitzero"`
	Touched     reading.Touched `json:"touched,omitzero"`

	Arguments wire.Value `json:"arguments,omitzero"`
	Home      string     `json:"home,omitzero"`
}

// These bound a note.
const (
	maxNotedArguments = 1 << 10 // bytes
	maxNotedNames     = 32      // in each of its lists
	maxNotedName      = 512     // bytes
)

// NoteOf returns what is kept of a plain read that is about to be made, or nil for one of the policy's own.
func NoteOf(known *check.Case, arguments wire.Value, paths *call.Paths) []byte {
	c, tool := known.Call, known.Tool
	if c.Own() {
		return nil
	}
	if tool.IsOfSite() { // these may hold a credential, and no row has them
		arguments = wire.ObjectOf(arguments).Without(request.Query, request.Headers, request.Wire).Value()
	}
	if len(arguments) <= maxNotedArguments && !needsDisk(known, paths) {
		home := wire.String(paths.Home)
		return wire.Object{{Name: "arguments", Value: arguments}, {Name: "home", Value: home}}.Value()
	}
	row := (&Case{Call: c, Tool: tool}).row(known.Facts)
	for _, names := range []*[]string{&row.Touched.FilesRead, &row.Touched.Credentials, &row.Touched.Hosts} {
		*names = bounded(*names)
	}
	n := note{Description: row.Description, Gist: row.Gist, Touched: row.Touched}
	text, _ := json.Marshal(&n, jsontext.AllowInvalidUTF8(true)) // only strings
	return text
}

// needsDisk reports whether the arguments alone might not tell which files a read reaches.
func needsDisk(known *check.Case, paths *call.Paths) bool {
	if paths.Reaches != nil || known.Facts.Place.Dir != "" || known.Tool.Shell != "" || known.Call.Intent {
		return true
	}
	return known.Facts.Reaches != nil && slices.ContainsFunc(known.Tool.NamedPaths(known.Facts.Args), fspath.IsIndirect)
}

func bounded(names []string) []string {
	if len(names) > maxNotedNames {
		rest := phrase.Count(len(names)-maxNotedNames+1, "other") + " of one call"
		names = append(names[:maxNotedNames-1], rest)
	}
	for i, name := range names {
		names[i] = phrase.Clip(name, maxNotedName)
	}
	return names
}

// RowOfRead returns the row of a plain read, with what its note says if it has one.
func RowOfRead(snapshot *authority.Snapshot, c *call.Call, noted []byte) Summary {
	row := Summarize(c)
	var n note
	if noted == nil || json.Unmarshal(noted, &n, jsontext.AllowInvalidUTF8(true)) != nil {
		return row
	}
	if n.Arguments == nil {
		row.Description, row.Gist, row.Touched = n.Description, n.Gist, n.Touched
		return row
	}
	k := &Case{Call: c, Snapshot: snapshot, Tool: snapshot.ToolAsItWas(c)}
	k.Payload.Paths.Home = n.Home
	args, _ := wire.DecodeObject(n.Arguments) // the gate has decoded them before
	k.Facts = check.NewFacts(c, k.Tool, args, preview.Preview{}, &k.Payload.Paths, c.RequestedAt)
	return k.Row()
}
