package shell

import (
	"net/url"
	"strings"

	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/policy/reading"
)

// address notes a URL that a command fetches. Its scheme may be left out.
func (c *command) address(arg word) {
	c.noteURL("http", arg.text)
	if arg.secret != "" {
		c.risk(reading.ReadsCredentials, "puts $"+clip(arg.secret)+" into an address")
	}
	scheme, _, hasScheme := strings.Cut(arg.lead, "://")
	scheme = strings.ToLower(scheme)
	switch {
	case strings.HasPrefix(strings.ToLower(arg.lead), "file:"):
		escaped := strings.TrimPrefix(strings.TrimPrefix(arg.text[len("file:"):], "//"), "localhost")
		name, err := url.PathUnescape(escaped)
		if err != nil || !arg.known() || strings.ContainsAny(name, "{[") {
			c.risk(reading.NotUnderstood, "opens a file by an address that writehold cannot read")
		}
		c.use(literal(name), reading.Reads)
		if c.step.Changes {
			c.use(literal(name), reading.Writes)
		}
		return
	case hasScheme && !listed("@fetching-schemes", scheme):
		c.risk(reading.NotUnderstood, "speaks "+clip(scheme)+", in which fetching an address can change things")
	}
	c.step.External = c.step.External || !namesThisMachine(arg)
}

// host notes the machine that a client connects to: a name, a URL, or a connection string.
func (c *command) host(arg word) {
	if arg.known() && strings.HasPrefix(arg.text, "/") { // the folder of a socket
		return
	}
	if !namesThisMachine(arg) || strings.Contains(arg.text, "host=") {
		c.noteURL("tcp", arg.text)
		c.step.External = true
	}
}

// link notes an argument if it is an address, which for git may be written user@host:path.
func (c *command) link(arg word) {
	host, rest, remote := strings.Cut(arg.text, ":")
	switch {
	case strings.ContainsAny(arg.text, " \n"):
	case strings.Contains(arg.lead, "://"):
		c.noteURL("", arg.text)
	case remote && strings.ContainsAny(host, ".@") && !strings.Contains(host, "/"):
		c.noteURL("ssh", host+"/"+rest)
	}
}

// otherAddresses notes the URLs that an external command is given where the table expects none.
func (c *command) otherAddresses(args []word) {
	for _, arg := range args {
		text := arg.text
		if strings.HasPrefix(text, "-") {
			_, text, _ = strings.Cut(text, "=")
		}
		scheme, _, found := strings.Cut(text, "://")
		if found && !strings.ContainsAny(text, " \n") && !strings.ContainsAny(scheme, "=:/") {
			c.noteURL("", text)
		}
	}
}

// noteURL lists an address, with a scheme if it has none.
func (r *reader) noteURL(scheme, address string) {
	if !strings.Contains(address, "://") {
		address = scheme + "://" + address
	}
	if !r.urls[address] {
		r.urls[address] = true
		r.URLs = append(r.URLs, address)
	}
}

// namesThisMachine reports whether the host of an address is known, and is this machine.
func namesThisMachine(arg word) bool {
	rest := arg.lead
	if scheme, after, found := strings.Cut(rest, "://"); found && !strings.ContainsAny(scheme, "/?#.@") {
		rest = after
	}
	end := strings.IndexAny(rest, "/?#")
	// In ?a=1 the shell takes ? for a wildcard, so that the lead ends there.
	if end < 0 && !arg.known() && !strings.HasPrefix(arg.text[len(arg.lead):], "?") || arg.splits {
		return false
	}
	if end >= 0 {
		rest = rest[:end]
	}
	address, err := url.Parse("http://" + rest)
	if err != nil || !isLocal(address.Hostname()) {
		return false
	}
	// A number that is not known stands in as 0, and so could make up 0.0.0.0.
	return arg.shape != standIn || strings.Contains(arg.pattern, address.Hostname())
}

func isLocal(host string) bool {
	return web.IsLoopback(host) || host == "0.0.0.0" || strings.HasSuffix(strings.ToLower(host), ".localhost")
}
