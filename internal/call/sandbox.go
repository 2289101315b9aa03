package call

// A Sandbox is the one in which `writehold exec` keeps a requester. It is the gateway's
// word and never the agent's, and is zero for a requester that is in none.
type Sandbox struct {
	Project string `json:"project"` // a keyed digest of the project's folder
	Terms   string `json:"terms"`   // what the policy let it reach when it was started
}

// Confined reports whether the call's requester is in a sandbox.
func (c *Call) Confined() bool { return c.Sandbox != Sandbox{} }

// RunsInside reports whether the call itself runs in that sandbox, as a host's own tool does.
// Whatever it sends outside is then a call of its own, and is judged as one.
func (c *Call) RunsInside() bool { return c.Intent && c.Confined() }
