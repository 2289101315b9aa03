package lease

import (
	"context"
	"crypto/tls"
	"errors"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/secret/kubeconfig"
)

// kubeContext issues the credential of a context in a kubeconfig.
type kubeContext struct{ config.Kubeconfig }

func (k kubeContext) Issue(ctx context.Context, _ Need) (*Lease, error) {
	c, err := kubeconfig.Obtain(k.Kubeconfig, func(words, env []string) (string, error) {
		return runIssuer(ctx, words, env, nil)
	})
	if err != nil {
		return nil, err
	}
	lease := &Lease{ID: k.Context, Fields: map[string]Secret{}, ExpiresAt: c.ExpiresAt}
	if c.Token != "" {
		lease.Fields[Token] = Secret(c.Token)
	}
	if c.Certificate != "" {
		pair, err := tls.X509KeyPair([]byte(c.Certificate), []byte(c.Key))
		if err != nil {
			return nil, errors.New("the context's client certificate and key are not a pair in PEM")
		}
		lease.Certificate = &pair
		if lease.ExpiresAt.IsZero() {
			lease.ExpiresAt = pair.Leaf.NotAfter
		}
	}
	return lease, nil
}

func (kubeContext) Revoke(context.Context, Secret) error { return nil }
