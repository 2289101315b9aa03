package setup

import (
	"cmp"
	"maps"
	"slices"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/store"
)

// An Addition is the keys by which calls are judged, offered for a server that the policy has without them.
type Addition struct {
	Server string
	Keys   map[string][]string // by tool
	Taken  bool

	proposal config.NewServer // the entry that the server would get if it were new
}

// OfferAdditions finds what the policy's servers need for the preset to cover them. It starts nothing, and
// goes by the definitions that are pinned in s. Once the preset is in the file, a key that is missing stays so.
func (p *Plan) OfferAdditions(s *store.Store) error {
	if p.Preset == "" || p.HasPreset() {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(p.File.Servers)) {
		a := &Addition{Server: name, Taken: true}
		switch host, intents := hostdef.Named(name), p.File.Servers[name].Intents; {
		case intents && host != nil:
			a.proposal = entryOfHost(host)
		case !intents && p.InForce.Surveyed(name):
			server, err := p.asIfNew(s, name)
			if err != nil {
				return err
			}
			a.proposal = config.NewServer{Name: name, YAML: p.toolsYAML(server)}
		default:
			continue
		}
		_, a.Keys = config.FillTools(p.text, a.proposal, keysToAdd)
		if len(a.Keys) > 0 {
			p.Additions = append(p.Additions, a)
		}
	}
	return nil
}

// asIfNew proposes a pinned server's tools again.
func (p *Plan) asIfNew(s *store.Store, name string) (_ *Server, err error) {
	l := p.trustedLaunch(name)
	if l.expanded.Command == nil && l.expanded.URL == "" {
		return &Server{}, nil // no launch of it is trusted any more
	}
	l.Definitions, err = catalog.Latest(s, p.InForce, name)
	server := p.serverOf(l)
	server.assumeTheWorst()
	return server, err
}

// serverOf proposes a launch's tools as it would those of a server that is new.
func (p *Plan) serverOf(l *Launch) *Server {
	server := &Server{Name: l.Name, Launches: []*Launch{l}, Tools: p.toolsOf(l)}
	server.findWellKnown()
	return server
}

// trustedLaunch weighs all of a server's launches as one, so it works on this machine only if each does.
func (p *Plan) trustedLaunch(name string) *Launch {
	l := &Launch{Name: name, expanded: config.Launch{Env: map[string]string{}}}
	trusts := p.InForce.Trusts(name)
	if p.InForce.TrustConfig {
		trusts = []authority.Trust{{Shape: p.InForce.Shape(name, nil)}}
	}
	for _, trust := range trusts {
		l.expanded.Command = append(l.expanded.Command, trust.Shape.Command...)
		l.expanded.URL = cmp.Or(l.expanded.URL, trust.Shape.URL)
		for _, variable := range trust.Shape.Env {
			l.expanded.Env[variable] = ""
		}
	}
	// Only its host has the values, such as a database's address.
	for _, e := range p.survey.Entries() {
		if e.Wrapped == nil || e.Wrapped.Name != name || p.elsewhere(e) || p.fault(e) != "" {
			continue
		}
		expanded, _ := e.Expand() // else it adds nothing
		l.expanded.Command = append(l.expanded.Command, expanded.Command...)
		maps.Copy(l.expanded.Env, expanded.Env)
	}
	return l
}

// keysToAdd leaves alone a tool that the person has classed otherwise, or has told how to read.
func keysToAdd(have, proposed config.Tool, lacking []string) []string {
	if have.Class != proposed.Class || have.AlwaysAsk || have.HasText() {
		return nil
	}
	keys := slices.DeleteFunc(lacking, func(key string) bool {
		// A scope may name a field of the preview that is proposed with it.
		return key == "class" || key == "effects" || key == "scope" && have.Preview != nil
	})
	if !slices.ContainsFunc(keys, func(key string) bool { return key != "returns" && key != "repeatable" }) {
		return nil
	}
	return keys
}
