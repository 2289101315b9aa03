package agents

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
)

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
