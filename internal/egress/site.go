package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/secret/credential"
	"github.com/writehold/writehold/internal/secret/lease"
)

// A route is where a site's names lead under one snapshot.
type route struct {
	snapshot *authority.Snapshot
	entry    config.Server
	timeout  time.Duration
	launch   string // for approvers
	*site
}

// A site is one instance, with its connections and credentials. It outlasts changes of policy that leave it alone.
type site struct {
	server, instance string
	address          *url.URL // where it really is; nil if that is at its names
	protocols        []Protocol
	dialer           dialer
	transport        *http.Transport // whose idle connections only reads use

	sources lease.Sources
	dropped []string        // the headers that could hold an agent's own credential
	secrets credential.Held // its own, which are hidden in its answers

	mu                 sync.Mutex
	reads              map[call.Requester]*lease.Renewed // under the zero Requester, unless each has their own
	certified          *lease.Credential                 // the latest of those with a certificate
	certifiedTransport *http.Transport
}

// routeTo returns the route of a host under what is in force now.
func (p *Proxy) routeTo(host string) (server string, _ *route, _ *call.Refusal) {
	snapshot, refusal := p.gate.InForce()
	if refusal != nil {
		return config.Internet, nil, refusal
	}
	server = snapshot.File.SiteAt(host)
	r, refusal := p.routeUnder(snapshot, server)
	if refusal == gate.Superseded {
		return p.routeTo(host)
	}
	return server, r, refusal
}

// routeUnder returns a server's route under a snapshot. It contacts nothing.
func (p *Proxy) routeUnder(snapshot *authority.Snapshot, server string) (*route, *call.Refusal) {
	if known, ok := p.routes.Load(server); ok && known.(*route).snapshot == snapshot {
		return known.(*route), nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	entry, _ := snapshot.File.Server(server)
	switch {
	case p.gate.Authority.Superseded(snapshot):
		return nil, gate.Superseded
	case snapshot.Anchor == "":
		return nil, call.Refuse(call.CodeServerUntrusted, authority.ErrNoPolicy.Error())
	case !entry.IsSite():
		return nil, call.Refuse(call.CodeServerUntrusted, "the policy in force has no site of this name")
	}
	s, err := p.newSite(server, entry)
	if err != nil {
		return nil, call.Refuse(call.CodeUpstreamUnavailable, "the site's entry cannot be used").Because(err)
	}
	if known, ok := p.routes.Load(server); ok && known.(*route).instance == s.instance {
		s = known.(*route).site
	} else if ok {
		p.retired.Go(known.(*route).close)
	}
	s.reviewSecrets(entry.Credentials)
	r := &route{snapshot: snapshot, entry: entry, site: s}
	r.timeout = cmp.Or(time.Duration(entry.Timeout), config.DefaultTimeout)
	r.launch = "a request to the site " + strings.Join(entry.Hosts, ", ")
	switch {
	case entry.IsInternet():
		r.launch = "a request, with no credential, to a public host that no site names"
	case entry.URL != "":
		r.launch += ", which is at " + entry.URL
	}
	p.routes.Store(server, r)
	return r, nil
}

func (p *Proxy) newSite(server string, entry config.Server) (*site, error) {
	s := &site{server: server, dropped: slices.Clone(credentialHeaders), reads: map[call.Requester]*lease.Renewed{}}
	address, err := config.Expand(entry.URL)
	if err == nil && entry.URL != "" {
		s.address, err = config.WebURL(address)
	}
	if err != nil {
		return nil, err
	}
	roots, err := rootsOf(entry.CA)
	if err != nil {
		return nil, err
	}
	s.sources, err = p.Leases.Sources(server, entry.Credentials, true)
	if err != nil {
		return nil, err
	}
	for _, c := range entry.Credentials.All() {
		for name := range c.Headers {
			s.dropped = append(s.dropped, http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-")))
		}
	}
	for _, word := range entry.Speaks {
		if p.Protocols[word] == nil {
			return nil, errors.New("this writehold does not speak " + word)
		}
		s.protocols = append(s.protocols, p.Protocols[word])
	}
	s.dialer = newDialer(p.Options, entry.IsInternet())
	s.transport = &http.Transport{
		Proxy: s.dialer.proxyFor, DialContext: s.dialer.dial,
		TLSClientConfig:   &tls.Config{RootCAs: roots, ServerName: entry.ServerName},
		ForceAttemptHTTP2: true, DisableCompression: true, TLSHandshakeTimeout: dialLimit,
		MaxIdleConns: 512, MaxIdleConnsPerHost: 256, IdleConnTimeout: 90 * time.Second, MaxResponseHeaderBytes: 1 << 20,
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second}, // a connection does not outlive a laptop's sleep
	}
	// A further name does not make it another site: each call has its own.
	where, _ := json.Marshal([]any{
		address, entry.Speaks, entry.CA, entry.ServerName, entry.Unopened, entry.IsInternet(),
	})
	s.instance = p.gate.Store.Key.Tag("site", []byte(server), where, s.sources.Identity())
	return s, nil
}

// rootsOf takes certificates as PEM, or a reference to them, or the path of their file. Nil is the system's.
func rootsOf(ca string) (*x509.CertPool, error) {
	if ca == "" {
		return nil, nil
	}
	text, err := config.Expand(ca)
	roots := x509.NewCertPool()
	if err != nil || roots.AppendCertsFromPEM([]byte(strings.TrimPrefix(text, "\ufeff"))) {
		return roots, err
	}
	path, err := config.FilePath(text)
	if err != nil {
		return nil, errors.New("its ca is neither certificates in PEM nor the absolute path of a file")
	}
	return roots, web.AddAuthorities(roots, path)
}

// reviewSecrets follows fixed secrets that have been replaced. They are hidden before they are
// first sent, since the site may still show what an earlier gateway gave it.
func (s *site) reviewSecrets(credentials config.Credentials) {
	for _, c := range credentials.All() {
		if value, err := config.Expand(c.Secret); err == nil {
			s.secrets.Add(value)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, read := range s.reads {
		read.ReviewSecret()
	}
}

// hide has a credential hidden in the site's answers.
func (s *site) hide(cred *lease.Credential) { s.secrets.Hold(cred.Lease.Secrets()...)() }

// readCredential returns nil if the site has none.
func (r *route) readCredential(ctx context.Context, requester call.Requester) (*lease.Credential, error) {
	if r.sources.Read == nil {
		return nil, nil
	}
	if !r.entry.Credentials.PerRequester() {
		requester = call.Requester{}
	}
	r.mu.Lock()
	read := r.reads[requester]
	if read == nil {
		s := r.site
		hide := func(cred *lease.Credential) { s.secrets.Add(cred.Lease.Secrets()...) }
		read = lease.Renew(r.sources.Read, requester, hide)
		r.reads[requester] = read
	}
	r.mu.Unlock()
	return read.Current(ctx)
}

// presenting returns a new transport, with the client's certificate of a credential that has one. Cred may be nil.
func (s *site) presenting(cred *lease.Credential) *http.Transport {
	transport := s.transport.Clone()
	if cred != nil && cred.Pass.Certificate != nil {
		transport.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return cred.Pass.Certificate, nil
		}
	}
	return transport
}

// transportFor returns the connections of a read credential, which may be nil.
// One with a certificate has its own, since it is the connection that signs in.
func (s *site) transportFor(cred *lease.Credential) *http.Transport {
	if cred == nil || cred.Pass.Certificate == nil {
		return s.transport
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.certified != cred {
		s.certified, s.certifiedTransport = cred, s.presenting(cred) // the last one's connections end when idle
	}
	return s.certifiedTransport
}

func (s *site) close() {
	s.transport.CloseIdleConnections()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, read := range s.reads {
		read.Close()
	}
}

// locate returns where a request really goes.
func (s *site) locate(scheme string, r *Request) *url.URL {
	to := &url.URL{Scheme: scheme, Host: r.Host, RawQuery: r.URL.RawQuery}
	to.Path, to.RawPath = r.URL.Path, r.URL.EscapedPath()
	if s.address != nil {
		to.Scheme, to.Host = s.address.Scheme, s.address.Host
		to.Path = strings.TrimSuffix(s.address.Path, "/") + to.Path
		to.RawPath = strings.TrimSuffix(s.address.EscapedPath(), "/") + to.RawPath
	}
	return to
}

// folder returns one in the state folder, which agents cannot reach.
func (p *Proxy) folder(name string) (string, error) {
	path := filepath.Join(p.gate.Store.Dir, "sites", name)
	return path, os.MkdirAll(path, 0o700)
}

// Tend lets go of the sites that have left the policy.
func (p *Proxy) Tend(_ context.Context, before, now *authority.Snapshot, _ bool) {
	if before == now {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for server, r := range p.routes.Range {
		entry, _ := now.File.Server(server.(string))
		if !entry.IsSite() && !p.gate.Authority.Superseded(now) {
			p.routes.Delete(server)
			p.retired.Go(r.(*route).close)
		}
	}
}
