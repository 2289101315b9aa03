package setup

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/setup/hosts"
)

var (
	// A URL's scheme, user, host name, port and the rest.
	urlParts      = lazyregexp.Compile(`(?s)^([a-zA-Z]+://)([^/?#]*@)?(\[[^/?#]*\]|[^/?#:]*)([^/?#]*)(.*)$`)
	onlyVariables = lazyregexp.Compile(`^(\$\{[^}]*\})+$`)
)

// shapeToTrust is the launch as written, except where a variable would let it
// be any program or any site. There today's value is what gets trusted.
func shapeToTrust(written, expanded config.Launch) launch.Shape {
	if len(written.Command) > 0 && onlyVariables().MatchString(written.Command[0]) {
		written.Command = slices.Concat(expanded.Command[:1], written.Command[1:])
	}
	was, is := urlParts().FindStringSubmatch(written.URL), urlParts().FindStringSubmatch(expanded.URL)
	if is != nil && (was == nil || strings.Contains(was[3], "${")) {
		// The user and the path may hold a secret, which must not be stored.
		user, rest := is[2], is[5]
		if user != "" {
			user = "${SECRET}@"
		}
		if rest != "" {
			rest = rest[:1] + "${REST}"
		}
		written.URL = is[1] + user + is[3] + is[4] + rest
	}
	return launch.ShapeOf(config.Launch{}, &written)
}

// folderToTrust returns the entry's project or, for a user-level command that
// would run other code in another folder, the folder that it runs in here.
func folderToTrust(e *hosts.Entry, expanded config.Launch) string {
	dir := cmp.Or(expanded.Cwd, e.Project)
	if e.Project != "" && launch.Within(e.Project, dir) {
		return fspath.Real(e.Project)
	}
	depends := e.Project != "" || launch.Shape{Command: expanded.Command}.DependsOn(dir)
	for i, word := range e.Launch.Command {
		if strings.Contains(word, "${workspace") {
			info, err := os.Stat(expanded.Command[i])
			depends = depends || err == nil && !info.IsDir()
		}
	}
	if depends {
		return fspath.Real(dir)
	}
	return ""
}

// trust returns what lets the entry's launch start under a name in the policy.
func (p Paths) trust(name string, e *hosts.Entry, expanded config.Launch) (authority.Trust, bool) {
	given := e.Launch // as the entry would give it to `writehold run`
	given.Command, given.URL = expanded.Command, expanded.URL
	shape := p.InForce.Shape(name, &given)
	return p.InForce.Trusted(name, shape, cmp.Or(expanded.Cwd, e.Project, p.Machine.Dir))
}

// anchored reports whether a writehold with these flags would accept this store.
func (p Paths) anchored(flags []string) bool {
	anchor := hosts.FlagValue(flags, "--anchor")
	return anchor == "" || anchor == p.InForce.Anchor
}

// ownStore reports whether a writehold with these flags would find this store, and accept it.
func (p Paths) ownStore(flags []string) bool {
	state := hosts.FlagValue(flags, "--state")
	return p.anchored(flags) && (state == "" || p.namesState(state))
}

// otherStore reports whether a writehold with these flags has a store of its own.
func (p Paths) otherStore(flags []string) bool {
	trustsConfig := slices.Contains(flags, "--trust-config") || slices.Contains(flags, "--trust-config=true")
	if trustsConfig != p.InForce.TrustConfig {
		return true
	}
	state := hosts.FlagValue(flags, "--state")
	if state == "" {
		return !p.Usual && !p.anchored(flags)
	}
	_, err := os.Stat(state)
	// A path that a shell has yet to expand could be any.
	return err == nil && !p.namesState(state) || err != nil && strings.ContainsAny(state, "$%")
}

// elsewhere reports an entry that goes through a writehold with another store,
// or that somebody wrote by hand around a launch in the policy.
func (p Paths) elsewhere(e *hosts.Entry) bool {
	return e.Wrapped != nil && (len(e.Launch.Command) == 0 && e.Launch.URL == "" || p.otherStore(e.Wrapped.Flags))
}

// fault says why a wrapped entry cannot work, if it cannot.
func (p Paths) fault(e *hosts.Entry) string {
	if gone(e.Wrapped.Program) {
		return "starts " + e.Wrapped.Program + ", which is not there"
	}
	if !p.ownStore(e.Wrapped.Flags) {
		return "was set up with another state folder"
	}
	// With a variable that only the host knows, there is no telling.
	if expanded, err := e.Expand(); err == nil {
		if _, trusted := p.trust(e.Wrapped.Name, e, expanded); !trusted {
			return "has a launch that is not trusted"
		}
	}
	return ""
}
