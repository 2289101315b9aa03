package config

import (
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/call"
)

// UsesCallersToken reports whether a call of that class takes a credential for which its caller's token is exchanged.
func (c Credentials) UsesCallersToken(class call.Class) bool {
	exchanges := func(credential *Credential) bool { return credential != nil && credential.Exchange != nil }
	return exchanges(c.Read) || class == call.Stage && exchanges(c.Stage) || class.Acts() && exchanges(c.Write)
}

// needsAgent says why no gateway can send any of the server's writes by itself, or is "".
func (s Server) needsAgent() string {
	switch {
	case s.Intents:
		return "the agent runs this server's calls itself"
	case s.Credentials.UsesCallersToken(call.Act):
		return "it is reached with a token that is exchanged for the caller's own, which is never stored"
	}
	return ""
}

func isOn(setting *bool) bool { return setting != nil && *setting }

const cannotSend = "send: true cannot work for the server %q: %s"

// checkServerSends refuses a send that was written for this very server in vain, and warns of one that it inherits.
func (c *checker) checkServerSends(name string, server Server) {
	why, path := server.needsAgent(), at("servers", name)
	switch {
	case !isOn(c.ApprovalFor(name, Approval{}).Send):
	case why != "" && isOn(server.Approval.Send):
		c.fail(below(path, "approval", "send"), fmt.Sprintf(cannotSend, name, why), "remove it")
	case why != "":
		c.warn(path, fmt.Sprintf(cannotSend, name, why), "its calls wait for their agent; give it approval: {send: false}")
	case slices.Contains(server.Speaks, SpeaksGit) && len(server.Speaks) == 1 && isOn(server.Approval.Send):
		c.warn(below(path, "approval", "send"), fmt.Sprintf(cannotPush, name), repeatPush)
	}
}

const (
	cannotPush = "send: true cannot work for a push to %q, whose pack is not stored"
	repeatPush = "the agent has to push again once it is approved"
)

// checkRuleSends refuses a rule's send if it works for none of the rule's servers, and otherwise warns of each.
func (c *checker) checkRuleSends(path []string, rule Rule, servers []string) {
	if !isOn(rule.Send) {
		return
	}
	path, servers = below(path, "send"), sortedSet(servers)
	report := c.fail
	if slices.ContainsFunc(servers, func(name string) bool { return c.Servers[name].needsAgent() == "" }) {
		report = c.warn
	}
	for _, name := range servers {
		server := c.Servers[name]
		if why := server.needsAgent(); why != "" {
			report(path, fmt.Sprintf(cannotSend, name, why), "remove it, or give that server's calls a rule of their own")
		} else if slices.Contains(server.Speaks, SpeaksGit) && slices.Contains(rule.Tools, name+".push") {
			c.warn(path, fmt.Sprintf(cannotPush, name), repeatPush)
		}
	}
}
