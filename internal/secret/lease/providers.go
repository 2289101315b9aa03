package lease

import (
	"context"
	"errors"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/secret/mint"
	"github.com/writehold/writehold/internal/store"
)

// Options are what a provider may need besides its settings.
type Options struct {
	Server string
	Store  *store.Store
}

// New returns the provider that c names. It reads no secret yet: each is read
// when it is needed, so one that was replaced meanwhile is picked up.
func New(c config.Credential, options Options) (Provider, error) {
	switch {
	case c.Secret != "":
		return fixedSecret(c.Secret), nil
	case c.Command != nil:
		return command{c.Command, options.Server}, nil
	case c.Vault != nil:
		return vault{*c.Vault}, nil
	case c.ChangeToken != nil:
		return changeToken{*c.ChangeToken, mint.Mint{Store: options.Store}}, nil
	case c.Exchange != nil:
		return exchange{*c.Exchange}, nil
	case c.GitHubApp != nil:
		return gitHubApp{*c.GitHubApp}, nil
	}
	return nil, errors.New("the credential names no provider")
}

// kindOf returns the key by which c names its provider.
func kindOf(c config.Credential) string {
	switch {
	case c.Command != nil:
		return "command"
	case c.Vault != nil:
		return "vault"
	case c.GitHubApp != nil:
		return "github_app"
	case c.Exchange != nil:
		return "exchange"
	case c.ChangeToken != nil:
		return "change_token"
	}
	return "secret"
}

// fixedSecret is a reference to a secret that stays the same from call to call.
type fixedSecret string

func (reference fixedSecret) Issue(context.Context, Need) (*Lease, error) {
	value, err := config.Expand(string(reference))
	if err != nil {
		return nil, err
	}
	if value == "" {
		return nil, errors.New(string(reference) + " is empty")
	}
	return &Lease{ID: string(reference), Fields: map[string]Secret{Token: Secret(value)}}, nil
}

func (fixedSecret) Revoke(context.Context, Secret) error { return nil }
