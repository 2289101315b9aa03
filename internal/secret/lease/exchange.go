package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/auth/oauth"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
)

const accessTokenType = "urn:ietf:params:oauth:token-type:access_token"

// exchange trades the token of the request in ctx for one that the server takes (RFC 8693).
type exchange struct{ config.Exchange }

// LacksCaller refuses if s exchanges a token that ctx does not have. S may be nil.
func (s *Source) LacksCaller(ctx context.Context, requester call.Requester) *call.Refusal {
	if s != nil && s.settings.Exchange != nil {
		if _, err := (exchange{*s.settings.Exchange}).subject(ctx, requester); err != nil {
			return call.Refuse(call.CodeCredentialUnavailable, err.Error())
		}
	}
	return nil
}

// subject returns the token to exchange for a requester, which only their own request has.
func (e exchange) subject(ctx context.Context, requester call.Requester) (Secret, error) {
	caller := bearer.From(ctx)
	switch token, issuer := caller.Subject(); {
	case token == "" || caller.Requester != requester:
		return "", errors.New("the server is reached as its caller, which takes a request that carries the caller's own access token")
	case issuer != e.Issuer:
		return "", errors.New("the caller's token is not from the issuer that this server's tokens are exchanged at")
	default:
		return Secret(token), nil
	}
}

func (e exchange) Issue(ctx context.Context, need Need) (*Lease, error) {
	subject, err := e.subject(ctx, need.Requester)
	if err != nil {
		return nil, err
	}
	issuer, err := describe(ctx, e.Issuer)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Token     string `json:"access_token"`
		Type      string `json:"token_type"`
		ExpiresIn int32  `json:"expires_in"`
	}
	asked := call.Now()
	if err := e.post(ctx, issuer, issuer.TokenEndpoint, e.form(subject, need.Call), &answer); err != nil {
		return nil, err
	}
	if answer.Token == "" || answer.Token == string(subject) || !strings.EqualFold(answer.Type, "Bearer") {
		return nil, errors.New("the issuer's answer holds no new bearer token")
	}
	lease := &Lease{Fields: map[string]Secret{Token: Secret(answer.Token)}}
	if answer.ExpiresIn > 0 {
		lease.ExpiresAt = asked.Add(time.Duration(answer.ExpiresIn) * time.Second)
	}
	if issuer.RevocationEndpoint != "" {
		lease.Handle = Secret(answer.Token)
	}
	return lease, nil
}

// form returns the request for a token. Entra does not take RFC 8693, and has its on-behalf-of grant instead.
func (e exchange) form(subject Secret, c *call.Call) url.Values {
	fields := map[string]string{
		"grant_type":    "urn:ietf:params:oauth:grant-type:token-exchange",
		"subject_token": string(subject), "subject_token_type": accessTokenType, "requested_token_type": accessTokenType,
		"resource": e.Resource, "audience": e.Audience, "authorization_details": e.details(c),
	}
	if config.ProviderOf(e.Issuer) == config.Entra {
		fields = map[string]string{
			"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer",
			"assertion":  string(subject), "requested_token_use": "on_behalf_of", "client_id": e.ClientID,
		}
	}
	fields["scope"] = strings.Join(e.Scopes, " ")
	form := url.Values{}
	for name, value := range fields {
		if value != "" {
			form.Set(name, value)
		}
	}
	return form
}

// details describes a call to the issuer (RFC 9396), with no more than its record says.
func (e exchange) details(c *call.Call) string {
	if c == nil || e.Details == config.NoDetails {
		return ""
	}
	described := wire.Object{
		{Name: "type", Value: wire.String(cmp.Or(e.Details, config.DefaultDetails))},
		{Name: "identifier", Value: wire.String(c.ID)},
		{Name: "actions", Value: wire.Array(wire.String(c.Tool))},
		{Name: "server", Value: wire.String(c.Server)},
		{Name: "arguments_digest", Value: wire.String(c.ArgumentsDigest)},
	}
	if c.Shown != nil {
		described = described.With("shown", c.Shown)
	}
	return string(wire.Array(described.Value()))
}

// Revoke follows RFC 7009.
func (e exchange) Revoke(ctx context.Context, handle Secret) error {
	issuer, err := describe(ctx, e.Issuer)
	if err != nil || issuer.RevocationEndpoint == "" {
		return err
	}
	err = e.post(ctx, issuer, issuer.RevocationEndpoint, url.Values{"token": {string(handle)}, "token_type_hint": {"access_token"}}, nil)
	if errors.Is(err, oauthError("unsupported_token_type")) {
		return nil // asking again would not help; it ends when it expires
	}
	return err
}

// An oauthError is one of the codes that the RFCs define. Nothing else in a
// refusal is repeated, since it may quote the request.
type oauthError string

var oauthErrors = []oauthError{
	"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type", "invalid_scope",
	"invalid_target", "invalid_authorization_details", "access_denied", "unsupported_token_type",
	"interaction_required", "consent_required",
}

func (code oauthError) Error() string { return "the issuer refused with " + string(code) }

// post makes one request as the gateway's client, once. Answer may be nil.
func (e exchange) post(ctx context.Context, issuer *oauthex.AuthServerMeta, endpoint string, form url.Values, answer any) error {
	secret, err := config.Expand(e.ClientSecret)
	if err != nil {
		return err
	}
	if _, err := config.ServiceURL(endpoint); err != nil {
		return errors.New("the issuer's metadata names no https:// endpoint for tokens")
	}
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept": {"application/json"}}
	methods := issuer.TokenEndpointAuthMethodsSupported
	if slices.Contains(methods, "client_secret_post") && !slices.Contains(methods, "client_secret_basic") {
		form.Set("client_id", e.ClientID)
		form.Set("client_secret", secret)
	} else {
		header.Set("Authorization", oauth.BasicAuth(e.ClientID, secret))
	}
	tokens := api{name: "the issuer", header: header, codes: oauthErrors}
	return tokens.send(ctx, http.MethodPost, endpoint, []byte(form.Encode()), answer)
}

// described holds each issuer's metadata, so that a write makes one request and not two.
var described sync.Map

type description struct {
	meta  *oauthex.AuthServerMeta
	until time.Time
}

func describe(ctx context.Context, issuer string) (*oauthex.AuthServerMeta, error) {
	if known, ok := described.Load(issuer); ok && call.Now().Before(known.(description).until) {
		return known.(description).meta, nil
	}
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()
	meta, err := oauth.DescribeIssuer(ctx, issuer)
	if err != nil {
		return nil, fmt.Errorf("the issuer's metadata could not be had: %w", err)
	}
	described.Store(issuer, description{meta, call.Now().Add(time.Hour)})
	return meta, nil
}
