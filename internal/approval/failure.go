package approval

import (
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
)

// maxFailure is how much of a server's error is quoted, in bytes. The reply has the rest.
const maxFailure = 400

// failureText returns on one line what a stored reply says went wrong, or "" if it says nothing.
func failureText(stored wire.Value) string {
	var reply struct {
		// Of an MCP server.
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
		Result struct {
			IsError bool `json:"isError"`
			Content []struct {
				Text string `json:"text"`
			} `json:"content"`
		} `json:"result"`
		// Of a site.
		Status int    `json:"status"`
		Body   []byte `json:"body"`
	}
	if json.Unmarshal(stored, &reply, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) != nil {
		return ""
	}
	parts := []string{reply.Error.Message}
	for _, block := range reply.Result.Content {
		if reply.Result.IsError {
			parts = append(parts, block.Text)
		}
	}
	if reply.Status != 0 {
		parts = append(parts, fmt.Sprint(reply.Status, " ", http.StatusText(reply.Status)))
	}
	if utf8.Valid(reply.Body) {
		parts = append(parts, string(reply.Body))
	}
	text := phrase.Clip(strings.TrimSpace(strings.Join(parts, " ")), maxFailure)
	return phrase.OneLine(text)
}
