package oauth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/lib/wire"
)

const maxResponseBytes = 1 << 20

// An authority is the issuer of a server's tokens, and what to ask it for.
type authority struct {
	oauthex.AuthServerMeta
	resource       string // the server's identifier, for RFC 8707
	resourceScopes []string
}

// discover finds the server's authority. metadataURL is where a challenge said
// that its description is, or "".
func (c *Client) discover(ctx context.Context, metadataURL string) (*authority, error) {
	a, err := c.findAuthority(ctx, metadataURL)
	if err != nil {
		return nil, fmt.Errorf("find out how to log in to %s: %w", c.server, err)
	}
	return a, nil
}

func (c *Client) findAuthority(ctx context.Context, metadataURL string) (*authority, error) {
	server, err := url.Parse(c.url)
	if err == nil {
		err = c.guard.check(server)
	}
	if err != nil {
		return nil, hideURL(err)
	}
	origin, path := split(server)
	const wellKnown = "/.well-known/oauth-protected-resource"
	described, err := fetchFirst[oauthex.ProtectedResourceMetadata](ctx, c.http, metadataURL, origin+wellKnown+path, origin+wellKnown)
	if err != nil {
		return nil, err
	}
	if described == nil {
		return c.undescribedAuthority(ctx, origin, path)
	}
	// Otherwise a server could have us fetch, and hand it, a token for another.
	if !covers(described.Resource, server) {
		return nil, errors.New("its metadata describes another resource than its URL; check the URL")
	}
	issuer, err := c.chooseIssuer(described.AuthorizationServers)
	if err != nil {
		return nil, err
	}
	meta, err := c.issuerMetadata(ctx, issuer)
	if meta == nil {
		return nil, cmp.Or(err, fmt.Errorf("its issuer %s publishes no metadata", quote(issuer)))
	}
	return &authority{AuthServerMeta: *meta, resource: described.Resource, resourceScopes: described.ScopesSupported}, nil
}

// undescribedAuthority is for a server without resource metadata. Its issuer is
// the policy's, or as in revision 2025-03-26 the server's own origin.
func (c *Client) undescribedAuthority(ctx context.Context, origin, path string) (*authority, error) {
	issuer := cmp.Or(c.config.Issuer, origin)
	meta, err := c.issuerMetadata(ctx, issuer)
	if err != nil {
		return nil, err
	}
	if meta == nil {
		if !sameIssuer(issuer, origin) {
			return nil, fmt.Errorf("the issuer %s publishes no metadata; check oauth.issuer", quote(issuer))
		}
		meta = &oauthex.AuthServerMeta{
			Issuer:                        origin,
			AuthorizationEndpoint:         origin + "/authorize",
			TokenEndpoint:                 origin + "/token",
			RegistrationEndpoint:          origin + "/register",
			CodeChallengeMethodsSupported: []string{"S256"}, // that revision requires PKCE
		}
	}
	return &authority{AuthServerMeta: *meta, resource: origin + path}, nil
}

func (c *Client) chooseIssuer(offered []string) (string, error) {
	switch want := c.config.Issuer; {
	case len(offered) == 0:
		return "", errors.New("its metadata names no issuer")
	case want == "" && forAnyTenant(offered[0]):
		return "", fmt.Errorf("it names %s, which is no one tenant's issuer; put that address in oauth.issuer, "+
			"with your tenant's id before /v2.0", quote(offered[0]))
	case want == "":
		return offered[0], nil
	case slices.ContainsFunc(offered, func(issuer string) bool { return standsFor(issuer, want) }):
		return want, nil
	default:
		return "", fmt.Errorf("it names the issuer %s, but oauth.issuer is %s", quote(offered[0]), quote(want))
	}
}

// issuerMetadata returns nil when the issuer publishes none.
func (c *Client) issuerMetadata(ctx context.Context, issuer string) (*oauthex.AuthServerMeta, error) {
	u, err := url.Parse(issuer)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, fmt.Errorf("the issuer %s is not a plain URL", quote(issuer))
	}
	origin, path := split(u)
	meta, err := fetchFirst[oauthex.AuthServerMeta](ctx, c.http,
		origin+"/.well-known/oauth-authorization-server"+path,
		origin+"/.well-known/openid-configuration"+path,
		origin+path+"/.well-known/openid-configuration")
	if meta == nil {
		return nil, err
	}
	if !sameIssuer(meta.Issuer, issuer) {
		return nil, fmt.Errorf("the metadata of the issuer %s claims to be that of %s", quote(issuer), quote(meta.Issuer))
	}
	return meta, nil
}

// sameIssuer forgives a final slash and nothing else: both spellings lead to
// the same metadata, and real servers mix them up.
func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// covers reports whether resource is the server's URL or a folder above it.
func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	if err != nil || u.Scheme != server.Scheme || web.HostPort(u) != web.HostPort(server) || u.Fragment != "" {
		return false
	}
	_, folder := split(u)
	_, path := split(server)
	return strings.HasPrefix(path+"/", folder+"/")
}

// split returns a URL's origin, and its path without a final slash.
func split(u *url.URL) (origin, path string) {
	return u.Scheme + "://" + strings.ToLower(u.Host), strings.TrimSuffix(u.EscapedPath(), "/")
}

// fetchFirst returns the first of the documents that exists, or nil. An outage
// is an error, lest it pass for an older kind of server.
func fetchFirst[T any](ctx context.Context, client *http.Client, addresses ...string) (*T, error) {
	for _, address := range slices.Compact(addresses) {
		if address == "" {
			continue
		}
		status, body, err := send(ctx, client, http.MethodGet, address, nil, nil)
		if err != nil {
			return nil, err
		}
		if status >= 500 || status == http.StatusTooManyRequests {
			return nil, fmt.Errorf("a request for metadata got HTTP %d; try again later", status)
		}
		// Some sites answer every unknown path with their home page.
		if status != http.StatusOK || !bytes.HasPrefix(body, []byte("{")) {
			continue
		}
		document := new(T)
		if err := json.Unmarshal(body, document); err != nil {
			return nil, fmt.Errorf("malformed metadata: %w", err)
		}
		return document, nil
	}
	return nil, nil
}

// send makes one request for JSON and reads a bounded answer.
func send(ctx context.Context, client *http.Client, method, address string, header http.Header, body []byte) (status int, answer []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return 0, nil, hideURL(err)
	}
	if header != nil {
		request.Header = header
	}
	request.Header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, hideURL(err)
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1))
	if err == nil && len(answer) > maxResponseBytes {
		err = fmt.Errorf("the answer from %s is over the limit of 1 MiB", quote(request.URL.Host))
	}
	return response.StatusCode, wire.TrimFrame(answer), err
}

// probe returns the challenge that a request without a token meets, if any.
// Streamable HTTP servers take POST, and HTTP+SSE servers GET.
func (c *Client) probe(ctx context.Context) challenge {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for _, try := range []struct{ method, body string }{
		{http.MethodPost, `{"jsonrpc":"2.0","id":0,"method":"ping"}`},
		{http.MethodGet, ""},
	} {
		response, err := web.Do(ctx, c.http, try.method, c.url, header, []byte(try.body))
		if err != nil {
			break // discovery reports it
		}
		response.Body.Close()
		if response.StatusCode == http.StatusUnauthorized {
			ch, _ := parseChallenge(response.Header)
			return ch
		}
	}
	return challenge{}
}

// DescribeIssuer returns the metadata of an issuer that the policy names.
func DescribeIssuer(ctx context.Context, issuer string) (*oauthex.AuthServerMeta, error) {
	meta, err := New(Options{URL: issuer}).issuerMetadata(ctx, issuer)
	if meta == nil {
		return nil, cmp.Or(err, errors.New("the issuer publishes no metadata"))
	}
	return meta, nil
}

// FetchKeys returns an issuer's JWKS, from address or, if that is empty, from where its metadata says.
func FetchKeys(ctx context.Context, issuer, address string) ([]byte, error) {
	client := New(Options{URL: issuer, Config: config.OAuth{Issuer: address}}).http
	if address == "" {
		meta, err := DescribeIssuer(ctx, issuer)
		if err != nil {
			return nil, err
		}
		address = meta.JWKSURI
	}
	status, document, err := send(ctx, client, http.MethodGet, address, nil, nil)
	switch {
	case errors.Is(err, errNotPublic):
		return nil, errors.New("its metadata points at an address that is not public; if its keys are there, name it in jwks_url")
	case err == nil && status != http.StatusOK:
		return nil, fmt.Errorf("it answered HTTP %d", status)
	}
	return document, err
}
