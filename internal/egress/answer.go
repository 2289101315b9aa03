package egress

import (
	"bytes"
	"context"
	"crypto/sha1"
	"encoding/base64"
	"io"
	"maps"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/lib/wire"
)

// The headers in which writehold speaks for itself.
const (
	HeaderCall   = "Writehold-Call"
	HeaderCode   = "Writehold-Code"
	HeaderReplay = "Writehold-Replay" // the answer is that to an earlier request, and nothing was sent again
)

// answer gives the agent the site's answer, or says why there is none.
func (x *exchange) answer(w http.ResponseWriter, r *http.Request, result gate.Result) {
	defer x.close()
	received := false
	if result.Receipt != nil {
		defer func() { result.Receipt(received) }()
	}
	notice := result.Notice(x.again)
	if notice == nil && !result.Executed {
		x.response = decodeReply(result.Reply)
	}
	switch {
	case notice != nil:
		x.refuse(w, result, notice)
		received = r.Context().Err() == nil
	case x.response == nil:
		// This can only be said as an error, which a client may answer by trying again. So the
		// outcome does not count as received, and a repeat hears the same and is not sent.
		x.refuse(w, result, &gate.Notice{Code: call.CodeDuplicate, Text: result.WithoutReply()})
	default:
		header := x.response.Header
		for _, ours := range []string{HeaderCall, HeaderCode, HeaderReplay} {
			delete(header, ours)
		}
		if x.named.NoRetry && result.Call.Class != call.Read {
			delete(header, "Retry-After")
		}
		if result.Call.Governed() {
			header.Set(HeaderCall, result.Call.ID)
		}
		if !result.Executed {
			header.Set(HeaderReplay, "true")
		}
		if result.Receipt != nil && x.isStream(result) { // twins must not wait for its end
			result.Receipt(r.Context().Err() == nil)
			result.Receipt = func(bool) {}
		}
		// A client whose WebSocket is turned down falls back to another protocol, and should hear the same.
		fallsBack := x.named.Build != nil && x.request.Header["Sec-Websocket-Key"] != nil
		received = r.Context().Err() == nil && x.relay(w, r) == nil && !fallsBack
	}
}

// isStream reports whether the site's answer is still coming.
func (x *exchange) isStream(result gate.Result) bool {
	return result.Executed && x.response != nil && !x.gathered
}

func (x *exchange) again(id string) string {
	if x.proxy.gate.Serving {
		return "Later, repeat exactly the same command to get the outcome."
	}
	return "Run `writehold wait " + id + "`, and then repeat exactly the same command to get the outcome."
}

// refuseOverloaded answers a request for which there is no room, and which never becomes a call.
func refuseOverloaded(w http.ResponseWriter, why error) {
	w.Header().Set(HeaderCode, string(call.CodeOverloaded))
	w.Header().Set("Retry-After", "1")
	http.Error(w, budget.Explain(why), http.StatusServiceUnavailable)
}

// refuse answers for the site.
func (x *exchange) refuse(w http.ResponseWriter, result gate.Result, notice *gate.Notice) {
	x.report(result, notice.Code)
	status := http.StatusForbidden // which no client tries again by itself
	switch {
	case result.Refusal == tooLarge:
		status = http.StatusRequestEntityTooLarge
	case notice.Code == call.CodeStoreUnavailable, notice.Code == call.CodeOverloaded:
		status = http.StatusServiceUnavailable
	case notice.Code == call.CodeUpstreamUnavailable:
		status = http.StatusBadGateway
	}
	w.Header().Set(HeaderCall, result.Call.ID)
	w.Header().Set(HeaderCode, string(notice.Code))
	message := escape.Line(notice.Text)
	if x.request != nil && x.route != nil {
		speakers := x.route.protocols
		if x.protocol != nil {
			speakers = append([]Protocol{x.protocol}, speakers...)
		}
		for _, protocol := range speakers {
			if protocol.Refuse(w, x.request, status, message) {
				return
			}
		}
	}
	web.Reply(w, status, append(wire.Object{
		{Name: "message", Value: wire.String(message)},
		{Name: "code", Value: wire.String(string(notice.Code))},
		{Name: "call_id", Value: wire.String(result.Call.ID)},
		{Name: "retry", Value: wire.Bool(notice.Retry)},
	}.Value(), '\n'))
}

// relay passes the site's answer on as it comes. Its error is the agent's failure to take it.
func (x *exchange) relay(w http.ResponseWriter, r *http.Request) error {
	response := x.response
	upgrade := dropHop(response.Header)
	if response.StatusCode == http.StatusSwitchingProtocols {
		return x.switchProtocols(w, r, upgrade)
	}
	header := w.Header()
	header["Content-Type"] = nil // or Go would guess one
	maps.Copy(header, response.Header)
	w.WriteHeader(response.StatusCode)
	if x.cancel != nil {
		defer context.AfterFunc(r.Context(), x.cancel)()
	}

	buffer, flusher := buffers.Get().(*buffer), http.NewResponseController(w)
	defer buffers.Put(buffer)
	streams := response.ContentLength < 0 && !x.gathered
	if streams && (x.protocol != nil || web.HasType(header, "text/event-stream")) { // it may be long in starting
		flusher.Flush()
	}
	for {
		n, err := response.Body.Read(buffer[:])
		if _, err := w.Write(buffer[:n]); err != nil && n > 0 {
			return err
		}
		if err == io.EOF {
			break
		}
		if err != nil {
			panic(http.ErrAbortHandler) // so that the agent does not take a part for the whole
		}
		if streams || n < smallWrite {
			flusher.Flush()
		}
	}
	if x.filter != nil {
		x.filter.applyToHeader(response.Trailer)
	}
	for name, values := range response.Trailer {
		header[http.TrailerPrefix+name] = values
		streams = true
	}
	if streams || x.gathered {
		return flusher.Flush()
	}
	return nil
}

// smallWrite is what net/http may keep in its buffers.
const smallWrite = 4096

func (x *exchange) switchProtocols(w http.ResponseWriter, r *http.Request, upgrade string) error {
	site, ok := x.response.Body.(io.ReadWriteCloser)
	if !ok || x.request.Header["Upgrade"] == nil {
		http.Error(w, "writehold: the site switched protocols, which the request had not asked for.",
			http.StatusBadGateway)
		return nil
	}
	conn, in, err := hijack(w)
	if err != nil {
		return err
	}
	header := x.response.Header
	header.Set("Connection", "Upgrade")
	header.Set("Upgrade", upgrade)
	key := x.request.Header.Get("Sec-Websocket-Key")
	if key != "" && header["Sec-Websocket-Accept"] != nil { // a held call leaves with the key of its first attempt
		proof := sha1.Sum([]byte(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
		header.Set("Sec-Websocket-Accept", base64.StdEncoding.EncodeToString(proof[:]))
	}
	var head bytes.Buffer
	head.WriteString("HTTP/1.1 101 Switching Protocols\r\n")
	header.Write(&head)
	head.WriteString("\r\n")
	_, err = head.WriteTo(conn)
	x.join(&client{Conn: conn, in: in}, site)
	return err
}

// A reply is a site's answer as it is kept for twins.
type reply struct {
	Status int         `json:"status"`
	Header http.Header `json:"header"`
	Body   []byte      `json:"body"`
}

func encodeReply(response *http.Response, body []byte) []byte {
	text, _ := json.Marshal(reply{response.StatusCode, response.Header, body}, jsontext.AllowInvalidUTF8(true))
	return text
}

// decodeReply returns nil if none was kept.
func decodeReply(text []byte) *http.Response {
	var r reply
	if json.Unmarshal(text, &r) != nil {
		return nil
	}
	return &http.Response{
		StatusCode: r.Status, Header: r.Header, ContentLength: int64(len(r.Body)),
		Body: io.NopCloser(bytes.NewReader(r.Body)),
	}
}
