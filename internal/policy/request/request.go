// Package request works out what a call to a site would do, from its tool's name and its arguments alone.
// Package egress makes those of an HTTP request. It does no I/O.
package request

import (
	"net/http"

	"github.com/writehold/writehold/internal/policy/reading"
)

// A reader reads the calls of one protocol, and reports false for a tool that is not that protocol's.
type reader func(tool string, args map[string]any) (reading.Reading, bool)

// readers are by the word that a site's entry has under speaks.
var readers = map[string]reader{
	"github":     readGitHub,
	"kubernetes": readKubernetes,
}

// Read returns what a call to a site that speaks those protocols would do.
func Read(speaks []string, tool string, args map[string]any) reading.Reading {
	for _, protocol := range speaks {
		if read := readers[protocol]; read != nil {
			if r, ours := read(tool, args); ours {
				return r
			}
		}
	}
	return readPlain(tool, args)
}

// readPlain reads a request whose tool is its method.
func readPlain(method string, args map[string]any) (r reading.Reading) {
	host, _ := args["host"].(string)
	path, _ := args["path"].(string)
	r.Summary = method + " " + host + path
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
	case http.MethodPost, http.MethodPut, http.MethodPatch:
		r.Changes = true
	case http.MethodDelete:
		r.Add(reading.DropsData, "deletes "+host+path)
	default:
		r.Add(reading.NotUnderstood, "is a request that writehold cannot read")
	}
	return r
}
