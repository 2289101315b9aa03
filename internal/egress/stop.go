package egress

import (
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/policy/request"
)

// A Stop is a request that was not sent.
type Stop struct {
	Server, Host, Tool string
	CallID             string
	Code               call.Code
	Class              call.Class // empty if it was refused before it was read

	lacksSite, lacksRule bool // it was stopped only for want of one
}

// report tells Stopped of a request that was not sent.
func (x *exchange) report(result gate.Result, code call.Code) {
	c := result.Call
	if x.proxy.Stopped == nil || c.State.Sent() {
		return
	}
	stop := Stop{Server: x.server, Host: x.host, Tool: c.Tool, CallID: c.ID, Code: code, Class: c.Class}
	stop.lacksRule = slices.Equal(c.By, []string{call.ByDefault}) && c.Tool != request.Unreadable
	onlyReads := stop.lacksRule && c.Class == call.Read
	stop.lacksSite = x.server == config.Internet && (onlyReads || c.Reason == notPublic.Reason)
	x.proxy.Stopped(stop)
}

// Remedy returns the line of the policy that would let such a request pass, and the key that it goes under.
// Both are empty if no one line would, as when a rule denies it or a guardrail holds it.
func (s Stop) Remedy() (key, line string) {
	switch {
	case s.lacksSite:
		return "servers", fmt.Sprintf("%q: {site: [%[1]q]}", s.Host)
	case s.lacksRule:
		const rule = "- {name: %q, allow: %q, when: 'args.host == %q'}"
		return "rules", fmt.Sprintf(rule, s.Tool+" "+s.Host, s.Server+"."+s.Tool, s.Host)
	}
	return "", ""
}
