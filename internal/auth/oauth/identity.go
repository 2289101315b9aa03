package oauth

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/crypto/ssh"
)

// The ways in which a client proves itself at the token endpoint.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
	authJWT   = "private_key_jwt"
)

// An identity is who writehold is to one issuer.
type identity struct {
	ID     string `json:"id"`
	Method string `json:"method"`
	Secret secret `json:"secret,omitempty"` // from registration; the policy's is not copied
}

// configuredIdentity returns the client that the policy gives for this issuer,
// if any: a pre-registered one, else a client ID metadata document.
func (c *Client) configuredIdentity(s *state, a *authority) (id identity, ok bool, err error) {
	id = identity{ID: c.config.ClientID, Method: authNone}
	switch {
	case id.ID != "":
		if s.BoundTo != "" && !sameIssuer(s.BoundTo, a.Issuer) {
			return id, false, fmt.Errorf("%s now names the issuer %s, but its oauth.client_id belongs to %s; if the move is real, set oauth.issuer",
				c.server, quote(a.Issuer), quote(s.BoundTo))
		}
		s.BoundTo = a.Issuer
		if c.config.ClientSecret != "" {
			id.Method = secretMethod(a)
		}
	case c.config.ClientMetadataURL != "" && a.ClientIDMetadataDocumentSupported:
		id.ID = c.config.ClientMetadataURL
	default:
		return id, false, nil
	}
	if c.config.PrivateKey != "" {
		id.Method = authJWT
	}
	return id, true, nil
}

// secretMethod says how to present a client secret to this issuer.
func secretMethod(a *authority) string {
	for _, method := range []string{authBasic, authPost, authNone} {
		if slices.Contains(a.TokenEndpointAuthMethodsSupported, method) {
			return method
		}
	}
	return authBasic // the default of RFC 8414
}

// register makes a client by RFC 7591. Each login makes its own, so none is
// shown to a second issuer, or used after its issuer has forgotten it.
func (c *Client) register(ctx context.Context, a *authority, redirect string, scopes []string) (identity, error) {
	const instead = "register a client with the issuer and set oauth.client_id"
	if a.RegistrationEndpoint == "" {
		return identity{}, fmt.Errorf("the issuer of %s does not register clients on request; %s", c.server, instead)
	}
	want := oauthex.ClientRegistrationMetadata{
		ClientName:              "writehold",
		ApplicationType:         "native",
		RedirectURIs:            []string{redirect},
		ResponseTypes:           []string{"code"},
		GrantTypes:              []string{"authorization_code"},
		TokenEndpointAuthMethod: authNone,
		Scope:                   strings.Join(scopes, " "),
	}
	if strings.HasPrefix(redirect, "https:") {
		want.ApplicationType = "web"
	}
	if grants := a.GrantTypesSupported; len(grants) == 0 || slices.Contains(grants, "refresh_token") {
		want.GrantTypes = append(want.GrantTypes, "refresh_token")
	}
	if methods := a.TokenEndpointAuthMethodsSupported; len(methods) > 0 && !slices.Contains(methods, authNone) {
		want.TokenEndpointAuthMethod = secretMethod(a)
	}
	request, _ := json.Marshal(&want) // only strings
	status, body, err := send(ctx, c.http, http.MethodPost, a.RegistrationEndpoint, http.Header{"Content-Type": {"application/json"}}, request)
	if err != nil {
		return identity{}, fmt.Errorf("register with the issuer of %s: %w", c.server, err)
	}
	var got struct {
		ID     string `json:"client_id"`
		Secret secret `json:"client_secret"`
		Method string `json:"token_endpoint_auth_method"`
		oauthex.ClientRegistrationError
	}
	if json.Unmarshal(body, &got) != nil || status/100 != 2 || got.ID == "" {
		return identity{}, fmt.Errorf("the issuer of %s did not register writehold (HTTP %d, %s); %s",
			c.server, status, quote(strings.TrimSpace(got.ErrorCode+" "+got.ErrorDescription)), instead)
	}
	id := identity{ID: got.ID, Secret: got.Secret, Method: authNone}
	if id.Secret != "" {
		id.Method = cmp.Or(got.Method, secretMethod(a))
	}
	if !slices.Contains([]string{authNone, authBasic, authPost}, id.Method) {
		return identity{}, fmt.Errorf("the issuer of %s registered writehold for %s, which it cannot use; %s", c.server, quote(id.Method), instead)
	}
	return id, nil
}

// post sends a form to one of the session's endpoints as its client.
func (c *Client) post(ctx context.Context, s *session, endpoint string, form url.Values) (status int, body []byte, err error) {
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	password := string(s.Client.Secret)
	if s.Client.ID == c.config.ClientID {
		password = c.config.ClientSecret
	}
	form.Set("client_id", s.Client.ID)
	switch s.Client.Method {
	case authBasic:
		form.Del("client_id")
		header.Set("Authorization", BasicAuth(s.Client.ID, password))
	case authPost:
		form.Set("client_secret", password)
	case authJWT:
		assertion, err := c.assertion(s)
		if err != nil {
			return 0, nil, fmt.Errorf("oauth.private_key: %w", err)
		}
		form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		form.Set("client_assertion", assertion)
	}
	return send(ctx, c.http, http.MethodPost, endpoint, header, []byte(form.Encode()))
}

// BasicAuth returns the Authorization header of a client with a secret (RFC 6749, section 2.3.1).
func BasicAuth(id, secret string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(id)+":"+url.QueryEscape(secret)))
}

// assertion signs the client's proof of RFC 7523. Its audience is the issuer,
// which was checked, and not the token endpoint, which any issuer could claim.
func (c *Client) assertion(s *session) (string, error) {
	key, keyErr := signingKey(c.config.PrivateKey)
	signer, err := jose.NewSigner(key, nil)
	if err := cmp.Or(keyErr, err); err != nil {
		return "", err
	}
	now := c.now()
	return jwt.Signed(signer).Claims(jwt.Claims{
		Issuer:   s.Client.ID,
		Subject:  s.Client.ID,
		Audience: jwt.Audience{s.Issuer},
		ID:       rand.Text(),
		IssuedAt: jwt.NewNumericDate(now),
		Expiry:   jwt.NewNumericDate(now.Add(2 * time.Minute)),
	}).Serialize()
}

func signingKey(pem string) (jose.SigningKey, error) {
	parsed, _ := ssh.ParseRawPrivateKey([]byte(strings.TrimPrefix(pem, "\ufeff")))
	switch key := parsed.(type) {
	case *rsa.PrivateKey:
		return jose.SigningKey{Algorithm: jose.RS256, Key: key}, nil
	case ed25519.PrivateKey:
		return jose.SigningKey{Algorithm: jose.EdDSA, Key: key}, nil
	case *ecdsa.PrivateKey:
		bySize := map[int]jose.SignatureAlgorithm{256: jose.ES256, 384: jose.ES384, 521: jose.ES512}
		return jose.SigningKey{Algorithm: bySize[key.Params().BitSize], Key: key}, nil
	}
	return jose.SigningKey{}, errors.New("it must be an unencrypted RSA, ECDSA or Ed25519 key in PEM form (PKCS #8, PKCS #1 or SEC 1)")
}
