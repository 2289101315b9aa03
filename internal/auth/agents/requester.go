package agents

import (
	"cmp"
	"os/user"
	"strings"
	"sync"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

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
