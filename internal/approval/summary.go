package approval

import (
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A Summary is a call as a list has it.
type Summary struct {
	ID           string `json:"id"`
	*call.Call   `json:",embed"`
	AgentWaiting bool `json:"agent_waiting"`
	Description  `json:",embed"`
	Gist         string `json:"gist,omitzero"` // what its row says of it; see Describe
}

// A Description says in words what a call does. It is payload, and whatever displays it must make it inert.
type Description struct {
	Does  string         `json:"summary,omitzero"`
	Risks []reading.Risk `json:"risks,omitempty"`
}

// Summarize returns the summary of c, without its Description.
func Summarize(c *call.Call) Summary {
	return Summary{ID: c.ID, Call: c, AgentWaiting: c.State.Waiting() && c.WaitingUntil.After(call.Now())}
}

// Label names the call in a message that is read away from it. It has the Gist, which is payload.
func (s Summary) Label() string {
	const maxGist = 100
	what := strings.TrimSuffix(s.Server+"."+s.Tool+", "+phrase.Clip(s.Gist, maxGist), ", ")
	return "Call " + s.ID + " (" + what + ")"
}

// Description returns what the call does, by today's policy.
func (k *Case) Description() Description {
	if k.Facts.Args == nil {
		return Description{} // its payloads have gone
	}
	r := k.Tool.Read(k.Facts)
	return Description{k.does(r.Summary), r.Risks}
}

// does keeps a dry run from reading as the change that it tries out.
func (k *Case) does(summary string) string {
	if !k.DryRun {
		return summary
	}
	return strings.TrimSuffix("asks for a dry run of a call that "+summary, " of a call that ")
}
