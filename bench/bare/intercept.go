package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
)

// intercept ends TLS, sets one header and forwards: no rules, no record, and one ready-made certificate.
func intercept(target, pem string) error {
	site, err := url.Parse(target)
	if err != nil {
		return err
	}
	certificate, err := tls.LoadX509KeyPair(pem, pem)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	inward, outward := &tls.Config{Certificates: []tls.Certificate{certificate}}, &tls.Config{RootCAs: x509.NewCertPool()}
	outward.RootCAs.AddCert(certificate.Leaf)
	opened, authorization := tunnels{listener, make(chan net.Conn)}, "Bearer "+os.Getenv("BENCH_TOKEN")
	go http.Serve(opened, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(site)
			r.Out.Header.Set("Authorization", authorization)
		},
		Transport:  &http.Transport{TLSClientConfig: outward, MaxIdleConnsPerHost: 256, DisableCompression: true},
		BufferPool: new(bufferPool),
	})
	fmt.Fprintf(os.Stderr, "the proxy is at http://%s\nlistening on\n", listener.Addr())
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			opened.conns <- tls.Server(conn, inward)
		}
	}))
}

// tunnels is a net.Listener of the connections that CONNECT has opened.
type tunnels struct {
	net.Listener
	conns chan net.Conn
}

func (t tunnels) Accept() (net.Conn, error) { return <-t.conns, nil }
