package harness

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/moby/spdystream"
)

// Node adds a node whose kubelet is a stand-in, for pods that name it. Their log is one line, and then stays
// open if it is followed. Any command in them prints "ran" and its words, and then its input in upper case.
func (c *Cluster) Node(t testing.TB, name string) {
	t.Helper()
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/exec/") {
			serveExec(w, r)
			return
		}
		fmt.Fprintln(w, "the pod has started")
		if r.URL.Query().Get("follow") == "true" {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	}))
	t.Cleanup(func() {
		kubelet.CloseClientConnections()
		kubelet.Close()
	})
	c.Do(t, "POST", "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": %q}, "status": {
		"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
		"daemonEndpoints": {"kubeletEndpoint": {"Port": %d}}}}`, name, kubelet.Listener.Addr().(*net.TCPAddr).Port))
}

// serveExec speaks SPDY, as the API server does to a kubelet even if its own client has a WebSocket.
func serveExec(w http.ResponseWriter, r *http.Request) {
	conn, _, err := w.(http.Hijacker).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"+
		"X-Stream-Protocol-Version: v4.channel.k8s.io\r\n\r\n")
	session, err := spdystream.NewConnection(conn, true)
	if err != nil {
		return
	}
	opened := make(chan *spdystream.Stream, 5)
	go session.Serve(func(s *spdystream.Stream) {
		s.SendReply(http.Header{}, false)
		opened <- s
	})
	query, streams := r.URL.Query(), map[string]*spdystream.Stream{}
	for range 1 + len(query["input"]) + len(query["output"]) + len(query["error"]) {
		select {
		case s := <-opened:
			streams[s.Headers().Get("streamType")] = s
		case <-session.CloseChan():
			return
		}
	}
	fmt.Fprintln(streams["stdout"], "ran", strings.Join(query["command"], " "))
	if streams["stdin"] != nil {
		for lines := bufio.NewScanner(streams["stdin"]); lines.Scan(); {
			fmt.Fprintln(streams["stdout"], strings.ToUpper(lines.Text()))
		}
	}
	io.WriteString(streams["error"], `{"status": "Success"}`)
	for _, s := range streams {
		s.Close()
	}
	<-session.CloseChan()
}
