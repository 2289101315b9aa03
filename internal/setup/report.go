package setup

import (
	"cmp"
	"maps"
	"os"
	"slices"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// What a report may hold, which keeps it within what a gateway takes.
const (
	maxReported     = 300 // servers, and again findings
	maxReportedText = 120
	maxProjectFiles = 100
)

var packageName = lazyregexp.Compile(`^([a-z0-9.-]+:\d+/)?@?[a-z0-9][a-z0-9._/-]{0,119}$`)

// Report returns what doctor sees in the hosts' files, as far as the company may know it. It starts nothing.
func (p Paths) Report() (r fleet.Report) {
	m, survey := p.recall(), p.surveyProjects()
	inHosts := map[string]bool{}
	for _, e := range survey.Entries() {
		if e.Disabled {
			continue
		}
		launch := e.Launch
		if url := address(e); url != "" {
			launch = config.Launch{URL: url}
		} else if e.Wrapped != nil && len(launch.Command) == 0 {
			launch = p.InForce.File.Servers[e.Wrapped.Name].Launch
		}
		if e.Wrapped != nil {
			inHosts[e.Wrapped.Name] = true
		}
		r.Servers = appendNew(r.Servers, reported(e.Key, e.File.Host, launch, p.gating(e, m)))
	}
	for _, s := range PolicyServers(p.InForce.File) {
		if !inHosts[s.Name] {
			r.Servers = append(r.Servers, s)
		}
	}

	hooks, hookFindings := p.surveyHooks()
	r.Hooks = hooks
	for _, f := range slices.Concat(p.entryFindings(survey, m), hookFindings) {
		if f.Problem && !slices.Contains([]string{Bypass, NoHook, HookOff}, f.Kind) { // which the gatings say
			r.Findings = appendNew(r.Findings, fleet.Finding{Kind: f.Kind, Name: phrase.Clip(f.Server, maxReportedText)})
		}
	}
	gatedLast := func(s fleet.Server) int { return map[bool]int{false: 1}[s.Gating.Bypasses()] }
	slices.SortStableFunc(r.Servers, func(a, b fleet.Server) int { return cmp.Compare(gatedLast(a), gatedLast(b)) })
	r.Omitted = max(len(r.Servers)-maxReported, 0) + max(len(r.Findings)-maxReported, 0)
	r.Servers, r.Findings = r.Servers[:min(len(r.Servers), maxReported)], r.Findings[:min(len(r.Findings), maxReported)]
	return r
}

// PolicyServers returns the MCP servers whose launch a policy itself gives.
func PolicyServers(file *config.File) (servers []fleet.Server) {
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		if server := file.Servers[name]; file.IsMCP(name) && (server.Command != nil || server.URL != "") {
			servers = append(servers, reported(name, "", server.Launch, fleet.Gated))
		}
	}
	return servers
}

func reported(name string, app hosts.Host, launch config.Launch, gating fleet.Gating) fleet.Server {
	s := fleet.Server{Name: phrase.Clip(name, maxReportedText), App: string(app), Gating: gating}
	s.Package, s.Host = hosts.PackageOf(launch.Command), phrase.Clip(hostOf(launch.URL), maxReportedText)
	if !packageName().MatchString(s.Package) { // it may be an argument that was taken for one
		s.Package = ""
	}
	return s
}

// gating says how an entry's calls reach its server.
func (p Paths) gating(e *hosts.Entry, m memory) fleet.Gating {
	switch team := p.teamGating(e, m); {
	case team != "":
		return team
	case e.Wrapped == nil:
		return fleet.Ungated
	case p.otherStore(e.Wrapped.Flags):
		return fleet.OtherStore
	case !p.elsewhere(e) && p.fault(e) != "":
		return fleet.Broken
	}
	return fleet.Gated
}

// surveyProjects reads the hosts' files as doctor does, and also those of the projects in earlier reports.
func (p Paths) surveyProjects() *hosts.Survey {
	m, survey := p.recall(), hosts.Find(p.Machine)
	var here []string
	for _, file := range survey.Files {
		if file.Project != "" {
			here = append(here, file.Path)
		}
	}
	others := slices.DeleteFunc(slices.Clone(m.Files), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil || slices.Contains(here, path)
	})
	others = others[:max(min(len(others), maxProjectFiles-len(here)), 0)]
	if len(others) > 0 {
		more := hosts.Find(p.Machine, others...)
		survey.Files, survey.Broken = append(survey.Files, more.Files...), append(survey.Broken, more.Broken...)
	}
	if files := slices.Concat(here, others); !slices.Equal(slices.Sorted(slices.Values(files)), m.Files) {
		m.Files = slices.Sorted(slices.Values(files))
		_ = p.remember(m) // or else a later report lacks this project
	}
	return survey
}
