package egress

import (
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
)

// A Stop is a request that was not sent.
type Stop struct {
	Host, Tool string
	CallID     string
	Code       call.Code

	// Remedy is the line of the policy that would let such a request pass, if it only lacked a site. It is never
	// a rule: one that is made from a host's name alone would pass every write there.
	Remedy string
}

// report tells Stopped of a request that was not sent.
func (x *exchange) report(result gate.Result, code call.Code) {
	c := result.Call
	if x.proxy.Stopped == nil || c.State.Sent() {
		return
	}
	stop := Stop{Host: x.host, Tool: c.Tool, CallID: c.ID, Code: code}
	readWaits := c.State == call.Pending && c.Class == call.Read && slices.Equal(c.By, []string{call.ByDefault})
	if x.server == config.Internet && (readWaits || c.Reason == notPublic.Reason) {
		stop.Remedy = config.SiteLine(x.host)
	}
	x.proxy.Stopped(stop)
}
