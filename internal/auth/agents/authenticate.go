// Package agents says which agent sent a request, and for whom it acts.
package agents

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os/user"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/auth/oauth"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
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
	caller, refusal := a.verifier.Verify(ctx, snapshot.File, token, server)
	if refusal == nil && snapshot.File.IsRemoved(caller.For) {
		return nil, bearer.Invalid("the person for whom the token acts has been removed from this gateway")
	}
	return caller, refusal
}

// Describe returns the RFC 9728 metadata of a server's endpoint, or nil if it has none.
func (a *Authenticator) Describe(server string) *bearer.Metadata {
	return a.verifier.Resource.Describe(policyOf(a.authority), server)
}

const tokenDigestPrefix = "sha256:"

// TokenDigest returns the form in which the policy holds an agent's token.
func TokenDigest(token string) string {
	sum := sha256.Sum256([]byte(token))
	return tokenDigestPrefix + hex.EncodeToString(sum[:])
}

// tokens maps the digests of one revision's tokens to agents. Looking up a
// digest takes time that tells nothing about the token.
type tokens struct {
	revision string
	agents   map[string]string
}

// agentWith returns the agent whose own token this is, or "".
func (a *Authenticator) agentWith(snapshot *authority.Snapshot, token string) string {
	known := a.tokens.Load()
	if known == nil || known.revision != snapshot.Revision {
		known = a.readTokens(snapshot)
		a.tokens.Store(known)
	}
	return known.agents[TokenDigest(token)]
}

func (a *Authenticator) readTokens(snapshot *authority.Snapshot) *tokens {
	known := &tokens{snapshot.Revision, map[string]string{}}
	for name, agent := range snapshot.File.Agents {
		digest := strings.ToLower(agent.Token)
		if !strings.HasPrefix(digest, tokenDigestPrefix) {
			token, err := config.Expand(agent.Token)
			if err != nil {
				a.warn(fmt.Sprintf("agent %s cannot sign in: %v", name, err))
			}
			if err != nil || token == "" {
				continue
			}
			digest = TokenDigest(token)
		}
		if _, taken := known.agents[digest]; taken {
			a.warn(fmt.Sprintf("agent %s shares its token with another, so neither can sign in", name))
			name = ""
		}
		known.agents[digest] = name
	}
	return known
}

// Requester returns who an agent is when it names itself.
func Requester(inForce *authority.Authority, agent string) call.Requester {
	return requesterIn(policyOf(inForce), agent)
}

// policyOf returns the policy in force, or an empty one if that cannot be read.
func policyOf(inForce *authority.Authority) *config.File {
	if snapshot, err := inForce.Current(); err == nil {
		return snapshot.File
	}
	return new(config.File)
}

func requesterIn(policy *config.File, agent string) call.Requester {
	return call.Requester{Agent: agent, For: cmp.Or(policy.Agents[agent].For, OSUser())}
}

// OSUser returns the name of the user that this process runs as.
var OSUser = sync.OnceValue(func() string {
	u, err := user.Current()
	if err != nil {
		return "unknown"
	}
	return u.Username[strings.LastIndex(u.Username, `\`)+1:] // Windows puts the domain first
})
