package harness

import (
	"context"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

// A Gateway is a running `writehold serve`.
type Gateway struct {
	*Process
	URL string // http://127.0.0.1:PORT
}

var listening = regexp.MustCompile(`listening on (https?://\S+)\s`)

// Serve starts `writehold serve` with args on a free loopback port.
func (w *World) Serve(args ...string) *Gateway {
	w.T.Helper()
	argv := w.Argv(append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	g := &Gateway{Process: w.start(w.command(argv))}
	Eventually(w.T, "serve to listen", func() bool {
		if match := listening.FindStringSubmatch(g.Stderr()); match != nil {
			g.URL = match[1]
		}
		return g.URL != ""
	})
	return g
}

// Connect opens an initialized session at a path such as /mcp/ledger. An empty
// token sends no Authorization header.
func (g *Gateway) Connect(path, token string) *Host {
	g.t.Helper()
	return g.Dial(path, token).Initialize("{}")
}

// Dial is Connect without the handshake. Closing the Host drops its connections.
func (g *Gateway) Dial(path, token string) *Host {
	ctx, cancel := context.WithCancel(g.t.Context())
	h := &Host{t: g.t, close: cancel}
	var mu sync.Mutex
	header := bearer(token)
	exchange := func(raw string) {
		mu.Lock()
		sent := header.Clone()
		mu.Unlock()
		addRouting(sent, raw)
		response, err := post(ctx, g.URL+path, sent, raw)
		if err != nil {
			return // as for a real host, no answer comes
		}
		defer response.Body.Close()
		if session := response.Header.Get("Mcp-Session-Id"); session != "" {
			mu.Lock()
			header.Set("Mcp-Session-Id", session)
			mu.Unlock()
		}
		eachMessage(response, func(m Message) {
			if Get(raw, "method") == `"initialize"` {
				mu.Lock()
				header.Set("Mcp-Protocol-Version", unquote(m.Get("result", "protocolVersion")))
				mu.Unlock()
			}
			h.add(m)
		})
	}
	h.send = func(raw string) {
		if m := parse(raw, nil); m.ID != "" && m.Method != "" {
			go exchange(raw)
		} else {
			exchange(raw) // not a request: keep it ahead of what follows
		}
	}
	return h
}

// Post makes one HTTP request outside any Host, and returns the status and body.
func (g *Gateway) Post(path, token string, header http.Header, body string) (int, string) {
	g.t.Helper()
	ctx, cancel := context.WithTimeout(g.t.Context(), Patience)
	defer cancel()
	sent := bearer(token)
	maps.Copy(sent, header)
	response, err := post(ctx, g.URL+path, sent, body)
	check(g.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(g.t, err)
	return response.StatusCode, string(text)
}

func bearer(token string) http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	return header
}

func post(ctx context.Context, url string, header http.Header, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	return http.DefaultClient.Do(request)
}

// eachMessage reads a JSON body or a stream of server-sent events.
func eachMessage(response *http.Response, handle func(Message)) {
	deliver := func(raw string) {
		raw = strings.TrimSpace(raw)
		if raw != "" {
			handle(parse(raw, response.Header))
		}
	}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		if body, err := io.ReadAll(response.Body); err == nil {
			deliver(string(body))
		}
		return
	}
	var event string
	eachLine(response.Body, func(line string) {
		if data, ok := strings.CutPrefix(line, "data:"); ok {
			event += data + "\n"
		} else if line == "" {
			deliver(event)
			event = ""
		}
	})
}
