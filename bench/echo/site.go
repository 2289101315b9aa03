package main

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strconv"
)

// serveSite answers GET /N with N bytes that do not compress, to whoever has the token.
func serveSite(pem string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	noise, authorization := make([]byte, 256<<10), "Bearer "+os.Getenv("BENCH_TOKEN")
	rand.NewChaCha8([32]byte{}).Read(noise)
	server := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, err := strconv.Atoi(r.URL.Path[1:])
		if err != nil || r.Header.Get("Authorization") != authorization {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", r.URL.Path[1:])
		for ; size > 0 && err == nil; size -= len(noise) {
			_, err = w.Write(noise[:min(size, len(noise))])
		}
	})}
	server.Protocols.SetHTTP1(true)
	fmt.Fprintf(os.Stderr, "listening on https://%s\n", listener.Addr())
	return server.ServeTLS(listener, pem, pem)
}
