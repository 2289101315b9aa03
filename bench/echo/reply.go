package main

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/writehold/writehold/bench/skim"
)

const (
	textSchema   = `{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`
	amountSchema = `{"type":"object","properties":{"amount":{"type":"number"},"payee":{"type":"string"},"text":{"type":"string"}},"required":["amount","text"]}`
	linesSchema  = `{"type":"object","properties":{"count":{"type":"integer"},"text":{"type":"string"}},"required":["count"]}`

	ownTools = `{"name":"read","description":"Returns the text.","inputSchema":` + textSchema + `},` +
		`{"name":"write","description":"Pretends to store the amount, and returns the text.","inputSchema":` + amountSchema + `},` +
		`{"name":"pay","description":"Pretends to pay the amount, and returns the text.","inputSchema":` + amountSchema + `},` +
		`{"name":"send","description":"Pretends to send the text outside, and returns it.","inputSchema":` + textSchema + `},` +
		`{"name":"stamp","description":"Returns the time at which the call arrived.","inputSchema":` + textSchema + `},` +
		`{"name":"picture","description":"Returns the text, which is base64, as an image.","inputSchema":` + textSchema + `},` +
		`{"name":"lines","description":"Returns a file of that many lines.","inputSchema":` + linesSchema + `},` +
		`{"name":"edit","description":"Pretends to replace that file with the text, and returns it.","inputSchema":` + linesSchema + `}`

	capabilities = `"capabilities":{"tools":{}}`
	info         = `{"name":"echo","version":"1.0.0"}`
	cacheable    = `,"ttlMs":60000,"cacheScope":"public"`
)

type server struct {
	tools          []byte // the elements of the list
	events, modern bool
}

// reply appends the response to a message. Notifications and responses get none.
func (s *server) reply(out, message []byte) []byte {
	id, method := skim.Lookup(message, "id"), skim.Lookup(message, "method")
	if id == nil || method == nil {
		return out
	}
	out = skim.Append(out, []byte(`{"jsonrpc":"2.0","id":`), id)
	result := append(out, `,"result":{`...)
	if s.modern {
		result = append(result, `"resultType":"complete",`...)
	}
	switch name := string(skim.Unquoted(method)); {
	case name == "tools/call":
		result = callTool(result, skim.Lookup(message, "params"))
	case name == "tools/list":
		result = skim.Append(result, []byte(`"tools":[`), s.tools, []byte(`]`))
		if s.modern {
			result = append(result, cacheable...)
		}
	case name == "server/discover" && s.modern:
		result = append(result, `"supportedVersions":["2026-07-28"],`+capabilities+cacheable+`,"_meta":{"io.modelcontextprotocol/serverInfo":`+info+`}`...)
	case name == "initialize" && !s.modern:
		result = append(result, `"protocolVersion":"2025-06-18",`+capabilities+`,"serverInfo":`+info...)
	case name == "ping" && !s.modern:
	default:
		return append(out, `,"error":{"code":-32601,"message":"Method not found"}}`...)
	}
	return append(result, `}}`...)
}

var filler = sync.OnceValue(func() []byte { return bytes.Repeat([]byte("on time "), 2<<20) })

// callTool appends the members of a tool's result.
func callTool(out, params []byte) []byte {
	var text []byte
	switch string(skim.Unquoted(skim.Lookup(params, "name"))) {
	case "read", "write", "pay", "send", "edit":
		text = skim.Unquoted(skim.Lookup(params, "arguments", "text"))
	case "stamp":
		text = time.Now().AppendFormat(nil, time.RFC3339Nano)
	case "lines":
		count, _ := strconv.Atoi(string(skim.Lookup(params, "arguments", "count")))
		for i := range min(count, 1_000_000) {
			text = fmt.Appendf(text, `parcel %d left our depot on time\n`, i)
		}
	case "blob":
		size, _ := strconv.Atoi(string(skim.Lookup(params, "arguments", "size")))
		text = filler()[:min(size, len(filler()))]
	case "slow", "slow_write":
		seconds, _ := strconv.Atoi(string(skim.Lookup(params, "arguments", "seconds")))
		time.Sleep(time.Duration(seconds) * time.Second)
	case "picture":
		return skim.Append(out, []byte(`"content":[{"type":"image","mimeType":"image/png","data":`), skim.Lookup(params, "arguments", "text"), []byte(`}]`))
	default:
		return skim.Append(out, []byte(`"content":[],"structuredContent":`), skim.Lookup(params, "arguments"))
	}
	return skim.Append(out, []byte(`"content":[{"type":"text","text":"`), text, []byte(`"}]`))
}
