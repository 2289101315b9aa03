package main

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A traffic is GETs of a site through an intercepting proxy.
type traffic struct {
	callers, size int
	fresh         bool // each has a connection of its own
}

// A tally is what came of some traffic.
type tally struct {
	latencies []time.Duration
	elapsed   time.Duration
	pid       int // of the proxy, which still runs
}

func (t tally) perSecond() (float64, error) {
	return float64(len(t.latencies)) / t.elapsed.Seconds(), nil
}

func egressRows() []row {
	const download = 64 << 20
	one := traffic{callers: 1, size: download}
	p50 := func(t tally) (float64, error) { return milliseconds(median(t.latencies)) * 1000, nil }
	megabytes := func(t tally) (float64, error) {
		return float64(len(t.latencies)) * download / 1e6 / t.elapsed.Seconds(), nil
	}
	rate := func(name, title, unit string, m measure, floor float64) row {
		return row{name: name, title: "Egress: " + title, unit: unit, measure: m, ratio: true, atLeast: true, target: floor}
	}
	return []row{
		rate("egress-get", "GET, 100 B, 32 callers", "calls/s", traffic{callers: 32, size: 100}.measure(tally.perSecond), 0.7),
		{
			name: "egress-p50", title: "Egress: p50 of a GET, 1 caller", unit: "µs", ratio: true, target: 1.2,
			measure: traffic{callers: 1, size: 100}.measure(p50),
		},
		rate("egress-connect", "a new connection for each GET, 8 callers", "calls/s",
			traffic{callers: 8, size: 100, fresh: true}.measure(tally.perSecond), 0.9),
		rate("egress-download", "one download at a time, 64 MiB each", "MB/s", one.measure(megabytes), 0.95),
		{
			name: "egress-memory", title: "Egress: memory after those downloads", unit: "MiB",
			measure: one.measure(func(t tally) (float64, error) { return residentMiB(t.pid) }),
		},
	}
}

// measure loads a fresh proxy, after a warm-up that is checked but not timed.
func (t traffic) measure(figure func(tally) (float64, error)) measure {
	return func(ctx context.Context, r *rig, s side) (float64, error) {
		r, err := r.withSite(ctx)
		if err != nil {
			return 0, err
		}
		cmd := r.writehold(ctx, "serve", "--listen", "127.0.0.1:0", "--proxy", "127.0.0.1:0", fmt.Sprint("--anonymous=", r.token == ""))
		if s == base {
			cmd = r.command(ctx, "bare", "-url", r.site, "-pem", r.path("site.pem"))
		}
		proxy, _, err := startAnnouncing(cmd, `(?s)the proxy is at http://([\d.:]+).*listening on`)
		if err != nil {
			return 0, err
		}
		defer proxy.stop()
		getters := make([]getter, t.callers)
		for i := range getters {
			getters[i] = getter{traffic: t, proxy: proxy.address, token: r.token, in: bufio.NewReader(nil)}
			defer getters[i].hangUp()
		}
		var timed tally
		for _, duration := range []time.Duration{r.duration / 6, r.duration} {
			timed, err = getFor(getters, duration)
			if err != nil {
				return 0, err
			}
			if s == ours {
				r.answered["GET"] += len(timed.latencies)
			}
		}
		timed.pid = cmd.Process.Pid
		return figure(timed)
	}
}

// withSite returns the rig whose policy has a site, with a credential to add and to hide.
func (r *rig) withSite(ctx context.Context) (*rig, error) {
	if r.site == "" {
		if err := os.WriteFile(r.path("site.pem"), siteCertificate(), 0o600); err != nil {
			return nil, err
		}
		site, _, err := startAnnouncing(r.command(ctx, "echo", "-site", r.path("site.pem")), `listening on (https://[\d.:]+)`)
		if err != nil {
			return nil, err
		}
		r.site, r.cleanUp = site.address, append(r.cleanUp, site.stop)
	}
	const entry = `  site: {site: site.example, url: %q, ca: %q, credentials: {read: {secret: "${env:BENCH_TOKEN}"}}}`
	return r.in(ctx, setting{name: "egress", servers: fmt.Sprintf(entry, r.site, r.path("site.pem"))})
}

// siteCertificate returns one for loopback, and its key. Nothing in it can fail.
func siteCertificate() []byte {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	certificate, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, _ := x509.MarshalPKCS8PrivateKey(key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
}

func getFor(getters []getter, duration time.Duration) (tally, error) {
	var group errgroup.Group
	began, latencies := time.Now(), make([][]time.Duration, len(getters))
	for i := range getters {
		group.Go(func() error {
			for latencies[i] == nil || time.Since(began) < duration {
				start := time.Now()
				if err := getters[i].get(); err != nil {
					return err
				}
				latencies[i] = append(latencies[i], time.Since(start))
			}
			return nil
		})
	}
	err := group.Wait()
	return tally{latencies: slices.Concat(latencies...), elapsed: time.Since(began)}, err
}

// A getter writes its requests itself, since http.Client costs about as much as a fast proxy does.
type getter struct {
	traffic
	proxy, token string
	conn         net.Conn
	in           *bufio.Reader
}

func (g *getter) ask(method, request string) (*http.Response, error) {
	g.conn.SetDeadline(time.Now().Add(patience))
	if _, err := io.WriteString(g.conn, method+" "+request+"Host: site.example\r\n\r\n"); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(g.in, &http.Request{Method: method})
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(method + " was answered with " + response.Status)
	}
	return response, err
}

func (g *getter) dial() (err error) {
	g.conn, err = net.Dial("tcp", g.proxy)
	if err != nil {
		return err
	}
	g.in.Reset(g.conn)
	_, err = g.ask(http.MethodConnect, "site.example:443 HTTP/1.1\r\nProxy-Authorization: Bearer "+g.token+"\r\n")
	// Checking a certificate would only add the same time to both proxies.
	g.conn = tls.Client(g.conn, &tls.Config{ServerName: "site.example", InsecureSkipVerify: true})
	g.in.Reset(g.conn)
	return err
}

func (g *getter) get() error {
	if g.conn == nil {
		if err := g.dial(); err != nil {
			return err
		}
	}
	if g.fresh {
		defer g.hangUp()
	}
	response, err := g.ask(http.MethodGet, fmt.Sprintf("/%d HTTP/1.1\r\nUser-Agent: bench\r\nAccept: */*\r\n", g.size))
	if err != nil {
		return err
	}
	n, err := io.Copy(io.Discard, response.Body)
	if err == nil && n != int64(g.size) {
		err = fmt.Errorf("a GET gave %d bytes of %d", n, g.size)
	}
	return err
}

func (g *getter) hangUp() {
	if g.conn != nil {
		g.conn.Close()
		g.conn = nil
	}
}
