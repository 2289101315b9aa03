// Package lease obtains the credentials that calls are sent with, and revokes them.
package lease

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/secret/mint"
	"github.com/writehold/writehold/internal/store"
)

// A Provider issues credentials of one kind. Its errors may be logged and shown
// to the model, so they hold no secret.
type Provider interface {
	Issue(ctx context.Context, need Need) (*Lease, error)
	// Revoke ends the lease that had this Handle. It may be called again, and by another process.
	Revoke(ctx context.Context, handle Secret) error
}

// ErrUnknown is from Revoke. The credential has expired or been revoked, or else is too new for its issuer to know.
var ErrUnknown = errors.New("its issuer does not know it")

// A Need says what a credential is wanted for.
type Need struct {
	Requester call.Requester // zero for a connection that all requesters share
	Call      *call.Call     // that is claimed, or approved and about to be; nil for a credential that serves many reads
	Arguments wire.Value     // of Call, exactly as they will be sent
}

// Token is the field of a credential that has only one.
const Token = "token"

// A Lease is one credential.
type Lease struct {
	ID        string            // safe for the record; empty if the issuer gives none
	Fields    map[string]Secret // Token, or such as username and password
	ExpiresAt time.Time         // zero if it does not end by itself
	Handle    Secret            // what Revoke needs; empty if it cannot be revoked

	Certificate *tls.Certificate // a client's, beside the Fields or in place of them

	// Ready, if set, waits until the issuer's servers take the credential.
	Ready func(context.Context) error

	// ChangeToken is for protocol.Request. A lease that has it has no Fields, and needs no process of its own.
	ChangeToken func(round int) (string, error)
}

// A Secret is text that is never printed or encoded by accident. Convert it to use it.
type Secret string

const hidden = "[secret]"

// Format hides the secret from fmt.
func (Secret) Format(f fmt.State, _ rune) { fmt.Fprint(f, hidden) }

// MarshalText hides the secret from encoders and loggers.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }

// New returns the provider that c names, and the key by which it names it. It reads no
// secret yet: each is read when it is needed, so one that was replaced meanwhile is picked up.
func New(c config.Credential, server string, s *store.Store) (p Provider, kind string, err error) {
	switch {
	case c.Command != nil:
		return command{c.Command, server}, "command", nil
	case c.GitHelper != "":
		return gitHelper(c.GitHelper), "git_helper", nil
	case c.Vault != nil:
		return vault{*c.Vault}, "vault", nil
	case c.ChangeToken != nil:
		return changeToken{*c.ChangeToken, mint.Mint{Store: s}}, "change_token", nil
	case c.Exchange != nil:
		return exchange{*c.Exchange}, "exchange", nil
	case c.GitHubApp != nil:
		return gitHubApp{*c.GitHubApp}, "github_app", nil
	case c.Kubeconfig != nil:
		return kubeContext{*c.Kubeconfig}, "kubeconfig", nil
	case c.Secret != "":
		return fixedSecret(c.Secret), "secret", nil
	}
	return nil, "", errors.New("the credential names no provider")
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
