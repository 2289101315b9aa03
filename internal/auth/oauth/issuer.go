package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/writehold/writehold/internal/config"
)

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
