package approval

import (
	"sync"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A Summary is a call as a list has it.
type Summary struct {
	ID           string `json:"id"`
	*call.Call   `json:",embed"`
	AgentWaiting bool `json:"agent_waiting"`
	Description  `json:",embed"`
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

// Description returns what the call does, by today's policy.
func (k *Case) Description() Description {
	if k.Facts.Args == nil {
		return Description{} // its payloads have gone
	}
	r := k.Tool.Read(k.Facts)
	return Description{r.Summary, r.Risks}
}

// Descriptions spares a list from opening the same calls at each look. The zero value is ready for concurrent use.
type Descriptions struct {
	mu       sync.Mutex
	revision string // under which they were worked out
	byID     map[string]Description
}

// maxDescriptions is more than any list shows at once.
const maxDescriptions = 1024

// Describe adds the Description of a listed call that is a command, SQL or a change of files, since the tool's name
// says nothing of such a call. Of any other, a list has only what the policy says is safe to show.
func (s Service) Describe(known *Descriptions, listed *Summary) {
	snapshot, err := s.Authority.Current()
	if err != nil || !snapshot.Policy.For(listed.Call).HasText() {
		return
	}
	known.mu.Lock()
	defer known.mu.Unlock()
	if known.revision != snapshot.Revision || len(known.byID) >= maxDescriptions {
		known.revision, known.byID = snapshot.Revision, map[string]Description{}
	}
	if _, found := known.byID[listed.ID]; !found {
		k, err := Load(s.Store.Reader, snapshot, listed.Call)
		if err != nil {
			return // opening the call says why
		}
		known.byID[listed.ID] = k.Description()
	}
	listed.Description = known.byID[listed.ID]
}

// Listed returns the summaries of the open calls that `pending` lists.
func (s Service) Listed(open []*call.Call) (summaries []Summary) {
	var known Descriptions
	for _, c := range open {
		if c.State != call.Sending {
			summaries = append(summaries, Summarize(c))
			s.Describe(&known, &summaries[len(summaries)-1])
		}
	}
	return summaries
}
