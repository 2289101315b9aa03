// Package agents says which agent sent a request, and for whom it acts.
package agents

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/auth/oauth"
	"github.com/writehold/writehold/internal/authority"
)

// An Authenticator says who sent each request to one listener, by the policy in force.
type Authenticator struct {
	authority *authority.Authority
	warn      func(string)
	tokens    atomic.Pointer[tokens]
	verifier  bearer.Verifier
	anonymous bool
}

// NewAuthenticator returns one for the listener that agents know as resource. With
// anonymous set, a request without a token is the agent "anonymous".
func NewAuthenticator(
	inForce *authority.Authority, resource bearer.Resource, anonymous bool, warn func(string),
) *Authenticator {
	return &Authenticator{
		authority: inForce, warn: warn, anonymous: anonymous,
		verifier: bearer.Verifier{Resource: resource, Fetch: oauth.FetchKeys, Warn: warn},
	}
}

// Authenticate returns who has token at a server's endpoint; "" is the gateway as a whole.
func (a *Authenticator) Authenticate(ctx context.Context, token, server string) (*bearer.Caller, *bearer.Refusal) {
	caller, refusal := a.identify(ctx, token, server)
	if refusal != nil {
		return nil, a.verifier.Resource.Challenge(refusal, policyOf(a.authority), server)
	}
	caller.Recheck = func() bool {
		now, refusal := a.identify(context.Background(), token, server)
		return refusal == nil && now.Requester == caller.Requester
	}
	return caller, nil
}

func (a *Authenticator) identify(ctx context.Context, token, server string) (*bearer.Caller, *bearer.Refusal) {
	if token == "" && !a.anonymous {
		return nil, bearer.Missing()
	}
	snapshot, err := a.authority.Current()
	if err != nil {
		return nil, bearer.Unavailable("the policy in force cannot be read; try again later")
	}
	if token == "" {
		return &bearer.Caller{Requester: requesterIn(snapshot.File, "anonymous")}, nil
	}
	if agent := a.agentWith(snapshot, token); agent != "" {
		return &bearer.Caller{Requester: requesterIn(snapshot.File, agent)}, nil
	}
	if len(snapshot.File.Issuers) == 0 || strings.Count(token, ".") != 2 {
		return nil, bearer.Invalid("the token is no agent's, and no JWT of an issuer in the policy")
	}
	return a.verifier.Verify(ctx, snapshot.File, token, server)
}

// Describe returns the RFC 9728 metadata of a server's endpoint, or nil if it has none.
func (a *Authenticator) Describe(server string) *bearer.Metadata {
	return a.verifier.Resource.Describe(policyOf(a.authority), server)
}
