// Package request works out what a call to a site would do, from its tool's name and its arguments alone.
// Package egress makes those of an HTTP request. It does no I/O.
package request

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/reading"
)

// The tools of plain HTTP, beside its methods. Each has a name of its own, so that no rule about GET covers it.
const (
	Upgrade    = "UPGRADE"    // turns the connection into another protocol, such as WebSocket
	Connect    = "CONNECT"    // a connection to an unopened site
	Unreadable = "UNREADABLE" // the site may take it for another request than it seems to be
)

// The arguments of plain HTTP.
const (
	Method    = "method"
	Scheme    = "scheme" // only if it is http
	Host      = "host"
	Path      = "path"
	Query     = "query"
	Headers   = "headers"
	Body      = "body"
	UpgradeTo = "upgrade"
	Flaws     = "unreadable" // why it is Unreadable; each follows "It"
	Wire      = "wire"       // its exact spelling, and the headers of each attempt. Twins may differ in it
	Restores  = "restores"   // only the undo of a request has it
)

// Methods are those that are tools of plain HTTP.
var Methods = []string{"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"}

// The members of a call's params beside its arguments. No signature covers them, so neither can change what leaves.
const (
	StoredBody = "body"  // in base64; Wire has its digest
	Built      = "built" // a protocol builds what is sent, from its agent's request
)

// IsWhole reports whether a stored call can be sent without its agent. A push's pack is not stored.
func IsWhole(params wire.Object) bool { return WhyNotWhole(params) == "" }

// WhyNotWhole says for a person what only the agent has, and is "" for a call that IsWhole.
func WhyNotWhole(params wire.Object) string {
	args := params.Object("arguments")
	hasBody := args.Object(Wire).Get("sha256") != nil
	isConnection := args.Get(UpgradeTo) != nil || params.Text("name") == Connect
	isGits := params.True(Built) && slices.Contains([]string{GitPush, GitFetch}, params.Text("name"))
	isUndo := args.Get(Restores) != nil // which has no pack
	switch {
	case isConnection:
		return "it opens a connection for the agent to use"
	case isGits && !isUndo && params.Text("name") == GitFetch:
		return "only the agent's git can take what is fetched"
	case isGits && !isUndo:
		return "writehold does not store the commits, so git has to send them"
	case hasBody && params.Get(StoredBody) == nil:
		return "writehold has not stored the request's body"
	}
	return ""
}

// OnlyLooks reports whether a tool is one of plain HTTP's reads.
func OnlyLooks(tool string) bool {
	return tool == http.MethodGet || tool == http.MethodHead || tool == http.MethodOptions || tool == Connect
}

// A reader reads the calls of one protocol, and reports false for a tool that is not that protocol's.
type reader func(tool string, args map[string]any) (reading.Reading, bool)

// readers are by the word that a site's entry has under speaks.
var readers = map[string]reader{
	"github":     readGitHub,
	"kubernetes": readKubernetes,
	"git":        readGit,
}

// Read returns what a call to a site that speaks those protocols would do.
func Read(speaks []string, tool string, args map[string]any) reading.Reading {
	for _, protocol := range speaks {
		if read := readers[protocol]; read != nil && tool != Unreadable {
			if r, ours := read(tool, args); ours {
				r.Changes = r.Changes || args[UpgradeTo] != nil
				return r
			}
		}
	}
	return readPlain(tool, args)
}

// readPlain reads a request of plain HTTP.
func readPlain(tool string, args map[string]any) (r reading.Reading) {
	host, _ := args[Host].(string)
	path, _ := args[Path].(string)
	method, _ := args[Method].(string)
	r.Summary = "sends " + cmp.Or(method, tool) + " " + host + path
	switch {
	case OnlyLooks(tool):
	case tool == http.MethodPost, tool == http.MethodPut, tool == http.MethodPatch:
		r.Changes = true
	case tool == http.MethodDelete:
		r.Add(reading.DropsData, "deletes "+host+path)
	case tool == Upgrade:
		r.Add(reading.NotUnderstood, "opens a two-way connection, whose messages writehold does not read")
	default:
		flaws, _ := args[Flaws].([]any)
		for _, flaw := range flaws {
			r.Add(reading.NotUnderstood, fmt.Sprint(flaw))
		}
		if len(flaws) == 0 {
			r.Add(reading.NotUnderstood, "is a request that writehold cannot read")
		}
	}
	return r
}
