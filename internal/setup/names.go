package setup

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// nthName returns the names that a launch may have: db, db-2, db-3 and so on.
func nthName(base string, n int) string {
	if n == 1 {
		return base
	}
	return fmt.Sprintf("%s-%d", base, n)
}

// knownNames returns the names under which an earlier set-up may have trusted l.
func (p *Plan) knownNames(l *Launch) []string {
	if l.named {
		return []string{l.Name}
	}
	return slices.DeleteFunc(p.InForce.Servers(), func(name string) bool {
		suffix, related := strings.CutPrefix(name, l.Name)
		return !related || suffix != "" && (suffix[0] != '-' || strings.Trim(suffix[1:], "0123456789") != "")
	})
}

// nameAhead gives a remote launch the name that it will keep if it signs in,
// since a login belongs to a name and comes before the tools are known.
func (p *Plan) nameAhead(l *Launch) {
	if l.Trusted || l.named || l.Shape.URL == "" {
		return
	}
	for base, n := l.Name, 1; ; n++ {
		l.Name = nthName(base, n)
		rival := slices.ContainsFunc(p.Launches, func(other *Launch) bool {
			return other != l && strings.EqualFold(other.Name, l.Name) &&
				(other.expanded.URL != l.expanded.URL || !reflect.DeepEqual(other.oauth(), l.oauth()))
		})
		elsewhere := len(p.InForce.Trusts(l.Name)) > 0 && p.InForce.Trusts(l.Name)[0].Shape.URL != l.Shape.URL
		if !rival && !elsewhere && p.suits(l.Name, l) {
			return
		}
	}
}

// suits reports whether the policy's entry of that name, if there is one, would
// leave the launch as it is. An entry's variables and headers, which may be
// secrets, reach every launch under its name.
func (p *Plan) suits(name string, l *Launch) bool {
	for _, other := range slices.Concat(slices.Collect(maps.Keys(p.File.Servers)), p.InForce.Servers()) {
		if other != name && strings.EqualFold(other, name) {
			return false
		}
	}
	entry, listed := p.File.Servers[name]
	return !listed || entry.IsMCP() && !hasLaunch(entry) && reflect.DeepEqual(entry.OAuth, l.oauth())
}

// serverFor returns the server that the launch joins, under the first of its
// names that is free or stands for the same tools.
func (p *Plan) serverFor(l *Launch, base string, tools []*Tool) *Server {
	for n := 1; ; n++ {
		name := nthName(base, n)
		if l.named && n == 1 {
			name = l.Name
		}
		keeps := l.named && name == l.Name
		if i := slices.IndexFunc(p.Servers, func(s *Server) bool { return strings.EqualFold(s.Name, name) }); i >= 0 {
			s := p.Servers[i]
			first := s.Launches[0]
			alike := reflect.DeepEqual(first.oauth(), l.oauth()) && sameDefinitions(first.Definitions, l.Definitions)
			if s.Name == name && (keeps || alike && maps.Equal(placesOf(p.toolsOf(first)), placesOf(tools))) {
				return s
			}
		} else if keeps || p.suits(name, l) && p.agrees(name, tools) && !p.reserved(name) {
			s := &Server{Name: name, Pinned: p.InForce.Surveyed(name)}
			_, s.Listed = p.File.Servers[name]
			if !s.Pinned {
				s.Tools = tools
			}
			p.Servers = append(p.Servers, s)
			return s
		}
	}
}

// reserved reports a name that a launch has to keep, or that a hook needs.
func (p *Plan) reserved(name string) bool {
	hooked := func(host hosts.Host) bool { return strings.EqualFold(string(host), name) }
	return slices.ContainsFunc(p.Hooks, hooked) ||
		slices.ContainsFunc(p.Untrusted(), func(l *Launch) bool { return l.named && strings.EqualFold(l.Name, name) })
}

// A place is what a tool's entry assumes of its launch, and its definition does not show.
type place struct {
	thisMachine bool
	dialect     string
}

func placesOf(tools []*Tool) map[string]place {
	places := map[string]place{}
	for _, t := range tools {
		places[t.Tool] = place{t.Shell+t.Patch != "" || t.Files != nil, t.Dialect}
	}
	return places
}

func sameDefinitions(a, b []*pin.Definition) bool {
	digests := func(definitions []*pin.Definition) map[string]bool {
		set := map[string]bool{}
		for _, d := range definitions {
			set[d.Digest] = true
		}
		return set
	}
	return maps.Equal(digests(a), digests(b))
}

// agrees reports whether the tools are those that the name already stands for:
// its pins or, before it has any, the tools that the file names.
func (p *Plan) agrees(name string, tools []*Tool) bool {
	lacks := func(tool string) bool {
		return !slices.ContainsFunc(tools, func(t *Tool) bool { return t.Tool == tool })
	}
	if !p.InForce.Surveyed(name) {
		return !slices.ContainsFunc(slices.Collect(maps.Keys(p.File.Servers[name].Tools)), func(entry string) bool {
			return !config.IsGlob(entry) && lacks(entry)
		})
	}
	if slices.ContainsFunc(p.InForce.PinnedTools(name), lacks) {
		return false
	}
	for tool, is := range placesOf(tools) {
		entry, _ := p.File.Servers[name].Tool(tool)
		if entry.NamesFiles() && !is.thisMachine || entry.Dialect != "" && entry.Dialect != is.dialect {
			return false
		}
	}
	// A tool that was revoked or withheld must not come back under another name.
	return !slices.ContainsFunc(tools, func(t *Tool) bool {
		digests, known := p.InForce.Pins(name)[t.Tool]
		return !t.Withheld && (!known || len(digests) > 0 && !slices.Contains(digests, t.Definition.Digest))
	})
}
