package policy

import (
	"net/url"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/policy/request"
)

// Touched returns what a call's text names. A preview may know more.
func (t *Tool) Touched(facts Facts) (touched reading.Touched) {
	text := t.Text(facts)
	for _, file := range text.Files {
		path := strings.ReplaceAll(file.Path, "/./", "/")
		switch file.Use {
		case reading.Writes, reading.Deletes:
			touched.FilesChanged = append(touched.FilesChanged, path)
		case reading.Reads:
			touched.FilesRead = append(touched.FilesRead, strings.TrimSuffix(path, "/."))
		}
	}
	if text.Shell == nil { // its risks take it that a tool may show what it changes, which is no known read
		changed := slices.Sorted(slices.Values(touched.FilesChanged))
		touched.FilesRead = slices.DeleteFunc(touched.FilesRead, func(path string) bool {
			_, found := slices.BinarySearch(changed, path)
			return found
		})
	}
	for _, path := range t.judged(facts).Credentials {
		touched.Credentials = append(touched.Credentials, strings.ReplaceAll(path, "/./", "/"))
	}
	for _, risk := range text.Risks {
		if risk.Kind == reading.ReadsCredentials {
			touched.Credentials = append(touched.Credentials, risk.Text)
		}
	}
	if text.SQL != nil {
		for _, name := range text.SQL.Changed() {
			touched.Tables = append(touched.Tables, reading.Table{Name: name})
		}
	}
	if text.Changes {
		touched.Branches = t.branchesOf(facts.Args)
	}
	touched.Hosts = t.hostsOf(text, facts.Args)
	for _, list := range []*[]string{&touched.FilesChanged, &touched.FilesRead, &touched.Credentials, &touched.Hosts} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return touched
}

// branchesOf returns the refs of a push to a site, or else the argument that is called branch.
func (t *Tool) branchesOf(args map[string]any) (branches []string) {
	if !t.site.IsSite() || t.name != request.GitPush {
		return textsAt(args, field{"branch"})
	}
	repo, _ := args["repo"].(string)
	for _, ref := range textsAt(args, field{"refs", "name"}) {
		branches = append(branches, request.GitTarget(ref)+" in "+repo)
	}
	return branches
}

// hostsOf leaves out an address that a call only mentions, as a note that it stores may.
func (t *Tool) hostsOf(text *Text, args map[string]any) (hosts []string) {
	if t.site.IsSite() {
		return textsAt(args, field{request.Host})
	}
	addresses := []string{t.file.Servers[t.server].URL}
	if text.External {
		addresses = append(addresses, text.URLs...)
	}
	return OtherHosts(addresses)
}

// OtherHosts returns the hosts of those addresses that have one, unless it is this machine.
func OtherHosts(addresses []string) (hosts []string) {
	for _, address := range addresses {
		if parsed, err := url.Parse(address); err == nil && parsed.Host != "" && !web.IsLoopback(parsed.Hostname()) {
			hosts = append(hosts, strings.ToLower(parsed.Hostname()))
		}
	}
	return hosts
}
