package network

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// maxPrefixes bounds the variables that a project's files can add.
const maxPrefixes = 64

// sshPrefix matches an SSH address up to its path, with the host as its first or second group.
var sshPrefix = lazyregexp.Compile(`^(?:(?:git\+)?ssh://(?:[\w.-]{1,64}@)?([\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?/` +
	`|(?:[\w.-]{1,64}@)?([\w.-]+|\[[\da-f:]+\]):/?)`)

// gitVariables are settings, which outrank git's files and reach submodules. They follow any that env has.
func (p Plan) gitVariables(env []string) (variables []string) {
	count, _ := strconv.Atoi(lookup(env, "GIT_CONFIG_COUNT"))
	set := func(key, value string) {
		variables = append(variables,
			fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, value))
		count++
	}
	set("http.proxy", "")
	for _, r := range p.rewrites() {
		set("url."+r.web+".insteadOf", r.ssh)
	}
	return append(variables, "GIT_CONFIG_COUNT="+strconv.Itoa(count))
}

type rewrite struct{ ssh, web string }

// rewrites sends sites' SSH addresses over HTTPS. Git matches only whole prefixes, so
// besides the usual spellings they have each user and port that the project's remotes do.
func (p Plan) rewrites() (all []rewrite) {
	var usual []string
	for _, e := range p.siteEndpoints() {
		for _, form := range []string{"git@%s:", "git@%s:/", "ssh://git@%s/", "git+ssh://git@%s/", "ssh://git@%s:22/"} {
			usual = append(usual, fmt.Sprintf(form, e.bracketed()))
		}
	}
	if usual == nil {
		return nil
	}
	sites := p.Sites()
	for _, remote := range slices.Concat(usual, p.Remotes) {
		match := sshPrefix().FindStringSubmatch(remote)
		if match == nil {
			continue
		}
		found := rewrite{match[0], gitBase(sites, strings.ToLower(match[1]+match[2]))}
		if found.web != "" && len(all) < len(usual)+maxPrefixes && !slices.Contains(all, found) {
			all = append(all, found)
		}
	}
	return all
}

// gitBase returns the address at which a host speaks git, or "".
func gitBase(sites []config.Server, host string) string {
	for _, site := range sites {
		for _, name := range site.Hosts {
			e := endpointsOf(name)[0]
			if !slices.Contains(site.Speaks, config.SpeaksGit) || !e.hasHost(strings.Trim(host, "[]")) {
				continue
			}
			hostPort := strings.Replace(name, e.bracketed(), host, 1)
			if u, err := url.Parse(site.URL); err == nil && u.Scheme == "http" && strings.EqualFold(u.Host, hostPort) {
				return "http://" + hostPort + "/"
			}
			return "https://" + hostPort + "/"
		}
	}
	return ""
}
