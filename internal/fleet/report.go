package fleet

import "cmp"

// A Report is what a laptop says of its own set-up. It holds no payload and no secret, and of a
// server's launch only its package or host. The company cannot check it, and shows all of it as text.
type Report struct {
	Version  string    `json:"version,omitzero"` // of writehold
	Servers  []Server  `json:"servers"`
	Hooks    []Hook    `json:"hooks"`
	Findings []Finding `json:"findings"`
	Omitted  int       `json:"omitted,omitzero"` // servers and findings for which there was no room
}

// A Gating says whether the calls of a server or an agent go through writehold.
type Gating string

// The gatings.
const (
	Gated      Gating = "gated"       // by the laptop's own store, and so under the baseline
	ByCompany  Gating = "company"     // it is the gateway that the laptop has joined
	ByGateway  Gating = "gateway"     // it is another writehold gateway, or says so
	Broken     Gating = "broken"      // it goes through writehold, and cannot work
	OtherStore Gating = "other_store" // by a writehold with another store, to which the baseline does not apply
	Ungated    Gating = "ungated"
)

// Bypasses reports whether calls get round the company. So does one of an unknown gating.
func (g Gating) Bypasses() bool { return g != Gated && g != ByCompany && g != ByGateway && g != Broken }

// Text says it in words.
func (g Gating) Text() string {
	return cmp.Or(map[Gating]string{
		Gated: "gated", ByCompany: "the company's gateway", ByGateway: "another gateway",
		Broken: "gated, but broken", OtherStore: "a store that has not joined",
	}[g], "ungated")
}

// A Server is an MCP server in a host's file.
type Server struct {
	Name    string `json:"name"`             // the host's for it
	App     string `json:"app,omitzero"`     // the host; empty if only the policy has it
	Package string `json:"package,omitzero"` // of a command: its package, image or program
	Host    string `json:"host,omitzero"`    // of an address
	Gating  Gating `json:"gating"`
}

// A Hook says how a host's own tools are gated.
type Hook struct {
	App    string `json:"app"`
	Gating Gating `json:"gating"`
}

// A Finding is a problem that doctor sees in the hosts' files, other than a bypass. Its message stays on the laptop.
type Finding struct {
	Kind string `json:"kind"`
	Name string `json:"name,omitzero"` // of the server or host
}
