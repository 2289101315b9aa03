package inbox

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/authority/passkey"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/store"
)

// An Endpoint is where an inbox listens, and what browsers call it.
type Endpoint struct {
	Address string // HOST:PORT
	Origin  string // empty for http://localhost:PORT
}

// Home returns a store's own place on this machine. The port follows from the
// store's key, so it never changes, and two stores seldom want the same one.
func Home(s *store.Store) Endpoint {
	sum := sha256.Sum256([]byte(s.Key.Public()))
	address := fmt.Sprintf("localhost:%d", web.FirstInboxPort+binary.BigEndian.Uint32(sum[:])%web.InboxPorts)
	return Endpoint{address, "http://" + address}
}

// Check reports why browsers could not use passkeys at p, and normalises its origin.
func (p *Endpoint) Check() (err error) {
	host, port, err := net.SplitHostPort(p.Address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return fmt.Errorf("%q is neither off nor HOST:PORT, such as localhost:7414", p.Address)
	}
	if p.Origin != "" {
		p.Origin, err = passkey.ParseOrigin(p.Origin)
	} else if !isLocalhost(host) {
		err = fmt.Errorf("on %s the inbox needs a proxy that adds TLS; give its https address with --inbox-url", p.Address)
	}
	return err
}

func isLocalhost(host string) bool {
	return host == "localhost" || host == "127.0.0.1" || host == "::1"
}

// A Site is an Endpoint that this process has taken.
type Site struct {
	Origin    string
	listeners []net.Listener
}

// Listen takes a place. On localhost it takes both loopback addresses, or
// another program could answer the browser on the other.
func Listen(p Endpoint) (*Site, error) {
	host, port, err := net.SplitHostPort(p.Address)
	if err != nil {
		return nil, err
	}
	local := isLocalhost(host)
	if local {
		host = "127.0.0.1"
	}
	first, err := web.Listen(net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	_, port, _ = net.SplitHostPort(first.Addr().String())
	site := &Site{p.Origin, []net.Listener{first}}
	if site.Origin == "" {
		site.Origin, _ = passkey.ParseOrigin("http://localhost:" + port)
	}
	if local && hasIPv6() {
		second, err := web.Listen(net.JoinHostPort("::1", port))
		if err != nil {
			first.Close()
			return nil, err
		}
		site.listeners = append(site.listeners, second)
	}
	return site, nil
}

func hasIPv6() bool {
	probe, err := net.Listen("tcp", "[::1]:0")
	return err == nil && probe.Close() == nil
}

// Serve answers requests until ctx ends, and then lets those in hand finish.
func (s *Site) Serve(ctx context.Context, handler http.Handler) {
	server := &http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: maxBody, ErrorLog: log.New(io.Discard, "", 0),
	}
	budget.Process().Guard(server)
	var serving sync.WaitGroup
	for _, listener := range s.listeners {
		serving.Go(func() { server.Serve(listener) })
	}
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
	defer cancel()
	if server.Shutdown(grace) != nil {
		server.Close()
	}
	serving.Wait()
}

const addressSecret = "inbox address"

// Address returns where a gateway last served the store's inbox, or "" if none
// has. A call's page is that, /calls/ and its id, and shows nothing before sign-in.
func Address(s *store.Store) string {
	address, _ := s.Vault().Get(context.Background(), addressSecret)
	return string(address)
}

func publish(s *store.Store, origin string) error {
	if Address(s) == origin {
		return nil
	}
	var value []byte
	if origin != "" {
		value = []byte(origin)
	}
	return s.Vault().Put(context.Background(), addressSecret, value)
}

// Announce makes origin the store's Address.
func Announce(s *store.Store, origin string, warn func(string)) {
	if err := publish(s, origin); err != nil {
		warn(fmt.Sprintf("cannot note the inbox's address, so notifications lack a link: %v", err))
	}
}

// Host serves the inbox for passkeys on a site until ctx ends.
func Host(ctx context.Context, g *gate.Gate, site *Site, warn func(string)) {
	Announce(g.Store, site.Origin, warn)
	handler := sync.OnceValue(func() http.Handler { return New(g, site.Origin) })
	site.Serve(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler().ServeHTTP(w, r) }))
}

const (
	firstRetry = 25 * time.Millisecond // a dying process may give up its lock before its port
	warnAfter  = 32 * firstRetry
	lastRetry  = time.Minute
)

// TakeTurn is Host for one of many gateways that share a store and a place.
// The others sleep on a lock, which the system hands on when its holder ends.
func TakeTurn(ctx context.Context, g *gate.Gate, p Endpoint, warn func(string)) {
	unlock, err := g.Store.Lead(ctx, "inbox "+p.Address)
	if err != nil {
		if ctx.Err() == nil {
			warn(fmt.Sprintf("cannot serve the inbox: %v", err))
		}
		return
	}
	defer unlock()
	for pause := firstRetry; ctx.Err() == nil; pause = backoff.Doubled(pause, 1, lastRetry) {
		site, err := Listen(p)
		if err == nil {
			Host(ctx, g, site, warn)
			return
		}
		if pause == warnAfter {
			publish(g.Store, "") // no link should lead to whatever has the port
			warn(fmt.Sprintf("cannot serve the inbox (%v); choose another address with --inbox, or use `writehold inbox`", err))
		}
		backoff.Sleep(ctx, pause)
	}
}
