package config

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
)

// Guardrails look at calls whatever the rules say, and only ever tighten a verdict.
type Guardrails struct {
	Credentials string `json:"credentials,omitempty"` // "ask", "deny" or GuardrailOff; empty is ask
	Check       *Check `json:"check,omitzero"`
}

// GuardrailOff turns a guardrail off.
const GuardrailOff = "off"

// A Check is a service that is asked for its opinion of calls.
type Check struct {
	URL      string   `json:"url"`             // may hold references
	Token    string   `json:"token,omitempty"` // a reference to a bearer token
	Tools    []string `json:"tools,omitempty"` // globs of server.tool; empty means every call but a plain read
	Timeout  Duration `json:"timeout,omitzero"`
	Payloads bool     `json:"payloads,omitzero"` // it is sent arguments and previews
}

// How long a check has to answer. Hosts give up on a call after about a minute.
const (
	DefaultCheckTimeout = 5 * time.Second
	maxCheckTimeout     = 30 * time.Second
)

// Resources is what the policy says of a server's resources and prompts.
type Resources struct {
	Returns []call.Label `json:"returns,omitempty"`
	Redact  []string     `json:"redact,omitempty"`
	Local   bool         `json:"local,omitzero"` // no URI makes the server reach outside
}

// RedactCredentials, in a list of patterns to redact, is all that looks like a credential.
const RedactCredentials = "credentials"

var guardrailsShape = object(func(k *keys, g *Guardrails) {
	field(k, "credentials",
		"What happens to a call that would send a credential to an `external` tool. Default: `ask`.",
		oneOf("ask", "deny", GuardrailOff), &g.Credentials)
	field(k, "check", "An HTTP service of yours that is asked about calls, and can hold or refuse them.",
		pointer(checkShape), &g.Check)
})

var checkShape = object(func(k *keys, c *Check) {
	field(k, "url", "The https or loopback address to which each call is posted. It may contain references.",
		text, &c.URL)
	field(k, "token", "A reference to a bearer token for the service.", secret, &c.Token)
	field(k, "tools",
		"The tools to ask about, as globs of `server.tool`. Default: every call but reads that are not `external`.",
		filled(textSet), &c.Tools)
	field(k, "timeout", "How long the service has to answer, at most `30s`. Default: `5s`.", duration, &c.Timeout)
	field(k, "payloads", "Also sends the service the call's arguments and preview.", boolean, &c.Payloads)
}).requiring("url")

var resourcesShape = object(func(k *keys, r *Resources) {
	field(k, "returns", "The labels that a run gets when it reads a resource or prompt.", labels, &r.Returns)
	field(k, "local", "Says that no URI makes the server reach outside, so a run that has labels may read any URI.",
		boolean, &r.Local)
	field(k, "redact", "What to remove from resources and prompts: the word `credentials`, or regular expressions.",
		patterns, &r.Redact)
})

var labels = set(oneOf(call.Untrusted, call.Private))

var patterns = set(single(anyScalar, "credentials or a regular expression", func(s string) (string, string) {
	if strings.EqualFold(strings.TrimSpace(s), RedactCredentials) {
		return RedactCredentials, ""
	}
	switch pattern, err := regexp.Compile(s); {
	case err != nil:
		return "", "write it in RE2 syntax, in single quotes"
	case pattern.MatchString(""):
		return "", "make it match at least one character"
	}
	return s, ""
}))

func (c *checker) checkGuardrails() {
	check, path := c.Guardrails.Check, at("guardrails", "check")
	if check == nil || c.damaged {
		return
	}
	c.checkReferences(below(path, "url"), check.URL)
	if !reference().MatchString(check.URL) {
		if _, err := CheckURL(check.URL); err != nil {
			c.fail(below(path, "url"), err.Error(), "write it like https://example.com/check")
		}
	}
	if time.Duration(check.Timeout) > maxCheckTimeout {
		c.fail(below(path, "timeout"), "hosts would give up before the check does", fmt.Sprintf("make it at most %s", maxCheckTimeout))
	}
	for _, target := range check.Tools {
		c.checkTarget(below(path, "tools", target), target, false)
	}
}
