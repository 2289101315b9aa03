// Command echo is an MCP server that does as little for a call as it can.
//
//	echo                       serve stdio
//	echo -http 127.0.0.1:9000  serve Streamable HTTP, at any path
package main

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"

	"github.com/writehold/writehold/bench/skim"
)

func main() {
	s := &server{tools: []byte(ownTools)}
	address := flag.String("http", "", "serve Streamable HTTP at this `address`, instead of stdio")
	flag.BoolVar(&s.events, "events", false, "reply with event streams")
	flag.BoolVar(&s.modern, "modern", false, "speak the revision that has no handshake")
	flag.Func("tools", "also offer the tools in this `file`, a JSON array; each returns its arguments", func(path string) error {
		more, err := os.ReadFile(path)
		s.tools = skim.Append(s.tools, []byte(","), bytes.Trim(more, "[] \r\n"))
		return err
	})
	pem := flag.String("site", "", "be an HTTPS site instead, with the certificate and key in this `file`")
	flag.Parse()
	serve := s.serveStdio
	if *address != "" {
		serve = func() error { return s.serveHTTP(*address) }
	}
	if *pem != "" {
		serve = func() error { return serveSite(*pem) }
	}
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func (s *server) serveStdio() error {
	lines := skim.Lines(os.Stdin)
	var out []byte
	for lines.Scan() {
		out = s.reply(out[:0], lines.Bytes())
		if len(out) == 0 {
			continue
		}
		out = append(out, '\n')
		if _, err := os.Stdout.Write(out); err != nil {
			return err
		}
	}
	return lines.Err()
}

func (s *server) serveHTTP(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "listening on http://%s\n", listener.Addr())
	return http.Serve(listener, s)
}

type buffers struct {
	in  bytes.Buffer
	out []byte
}

var pool = sync.Pool{New: func() any { return new(buffers) }}

// ServeHTTP hands out session ids but does not track them.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	b := pool.Get().(*buffers)
	defer pool.Put(b)
	b.in.Reset()
	if _, err := b.in.ReadFrom(http.MaxBytesReader(w, r.Body, skim.MaxMessage)); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	b.out = s.reply(b.out[:0], b.in.Bytes())
	if len(b.out) == 0 {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if string(skim.Lookup(b.in.Bytes(), "method")) == `"initialize"` {
		w.Header().Set("Mcp-Session-Id", rand.Text())
	}
	if s.events {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: message\ndata: %s\n\n", b.out)
		http.NewResponseController(w).Flush() // as servers do, so the stream ends in a write of its own
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(b.out)))
	w.Write(b.out)
}
