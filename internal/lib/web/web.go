// Package web holds what writehold's HTTP clients and JSON handlers have in common.
package web

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
)

// NoRedirect is a client's CheckRedirect. A redirect would take a credential or
// a payload to an address that nobody chose.
func NoRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// Do makes one request. Its error leaves out the address, which may hold a secret.
func Do(ctx context.Context, c *http.Client, method, to string, h http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, to, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its address is not valid")
	}
	maps.Copy(request.Header, h)
	response, err := c.Do(request)
	return response, WithoutURL(err)
}

// WithoutURL takes the address out of an HTTP client's error.
func WithoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// IsLoopback reports whether a host name or an IP address means this machine.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || address.IsLoopback()
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// HostPort returns the host that u names, in lower case, and its port.
func HostPort(u *url.URL) string {
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}

// HasType reports whether a header's Content-Type is the given media type, whatever its parameters.
func HasType(header http.Header, mediaType string) bool {
	given, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(given), mediaType)
}

// Reply answers with a JSON body that nothing may keep or take for a page.
func Reply(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	w.Write(body) // if that fails, nobody is left to tell
}

// Until returns r with a context that also ends with serving, so that a request
// which waits for news cannot hold up a shutdown.
func Until(serving context.Context, r *http.Request) (_ *http.Request, done func()) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := context.AfterFunc(serving, cancel)
	return r.WithContext(ctx), func() {
		stop()
		cancel()
	}
}

// ReadAuthorities returns the PEM certificates in a file, and no key that is beside them.
// The file may begin with a byte order mark.
func ReadAuthorities(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	var certificates []byte
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if one := pem.EncodeToMemory(block); x509.NewCertPool().AppendCertsFromPEM(one) {
			certificates = append(certificates, one...)
		}
	}
	if certificates == nil {
		return "", fmt.Errorf("%s holds no PEM certificate", path)
	}
	return string(certificates), nil
}

// AddAuthorities adds those of ReadAuthorities to roots.
func AddAuthorities(roots *x509.CertPool, path string) error {
	certificates, err := ReadAuthorities(path)
	roots.AppendCertsFromPEM([]byte(certificates))
	return err
}

// AlsoTrusting returns TLS settings that add PEM certificates to the system's, or nil if there are none.
func AlsoTrusting(certificates string) *tls.Config {
	if certificates == "" {
		return nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(certificates))
	return &tls.Config{RootCAs: roots}
}
