package approval

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A Summary is a call as a list has it.
type Summary struct {
	ID           string `json:"id"`
	*call.Call   `json:",embed"`
	AgentWaiting bool `json:"agent_waiting"`
	Description  `json:",embed"`
	Gist         string `json:"gist,omitzero"` // what its row says of it; see Describe

	Touched reading.Touched `json:"touched,omitzero"` // set with the Gist
	DryRun  bool            `json:"dry_run,omitzero"` // likewise, and in a View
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
	what := strings.TrimSuffix(s.Server+"."+s.Tool+", "+escape.Summary(phrase.Clip(s.Gist, maxGist)), ", ")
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

// IsRisky reports whether the call has risks, or its record says that it had.
func (s Summary) IsRisky() bool { return s.Risky || len(s.Risks) > 0 }

// About is what a line says of a call beside its tool: its scope, gist and shown fields. It is payload.
func (s Summary) About() string { return s.about("", s.Gist) }

// AboutWithRisk is About after the call's gravest risk, if it has any.
func (s Summary) AboutWithRisk() string {
	switch {
	case !s.IsRisky():
		return s.About()
	case len(s.Risks) == 0:
		return s.about("RISKY", s.Gist)
	}
	risk := s.Risks[0].Text
	if !s.GistSaysAll() {
		risk, _, _ = strings.Cut(risk, ": "+s.Tool+" with ") // the rest of the row has the tool and its arguments
	}
	switch {
	case strings.HasSuffix(risk, s.Gist), strings.HasPrefix(risk, s.Gist+","):
		return s.about("RISKY: "+risk, "")
	case strings.HasPrefix(s.Gist, risk+" ("):
		return s.about("RISKY: "+s.Gist, "")
	default:
		return s.about("RISKY: "+risk, s.Gist)
	}
}

func (s Summary) about(risk, gist string) string {
	parts := []string{risk, "", gist, string(s.Shown)}
	if !s.GistSaysAll() {
		parts[1] = ScopeText(s.Scope)
	} else if s.Undoes != "" {
		parts[3] = "" // they may be its original's
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

// ScopeText lists the arguments of a scope.
func ScopeText(scope wire.Value) string {
	members, _ := wire.ParseObject(scope)
	var parts []string
	for _, m := range members {
		parts = append(parts, m.Name+" "+string(m.Value))
	}
	return strings.Join(parts, ", ")
}
