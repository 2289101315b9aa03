// Command bare is the floor for a gateway's cost: a relay that parses nothing.
//
//	bare -url URL          relay HTTP, from a free loopback port
//	bare COMMAND [ARG...]  relay stdio
//	bare -url URL -pem F   be an intercepting proxy to a site that has the certificate and key in F
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"sync"
)

func main() {
	target := flag.String("url", "", "the server to relay HTTP to")
	pem := flag.String("pem", "", "the `file` with a certificate and key, for an intercepting proxy")
	flag.Parse()
	err := errors.New("give -url or a command")
	switch {
	case *pem != "":
		err = intercept(*target, *pem)
	case *target != "":
		err = relayHTTP(*target)
	case flag.NArg() > 0:
		err = relayStdio(flag.Args())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func relayHTTP(target string) error {
	u, err := url.Parse(target)
	if err != nil {
		return err
	}
	proxy := &httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { r.SetURL(u) },
		Transport:  &http.Transport{MaxIdleConnsPerHost: 256},
		BufferPool: new(bufferPool),
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "listening on http://%s\n", listener.Addr())
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Without this the server can close the request body while the transport still reads it.
		http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	}))
}

func relayStdio(command []string) error {
	cmd := exec.Command(command[0], command[1:]...)
	toChild, inErr := cmd.StdinPipe()
	fromChild, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	stdin, stdout := stdio()
	go func() {
		copyBytes(toChild, stdin)
		toChild.Close()
	}()
	copyBytes(stdout, fromChild)
	return cmd.Wait()
}

// copyBytes copies through user space, as a gateway must: the wrappers hide splice.
func copyBytes(w io.Writer, r io.Reader) {
	io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, make([]byte, 64<<10))
}

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	if b, ok := p.pool.Get().(*[]byte); ok {
		return *b
	}
	return make([]byte, 32<<10)
}

func (p *bufferPool) Put(b []byte) { p.pool.Put(&b) }
