package sites

import (
	"cmp"
	"context"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/setup/hosts"
)

const gitHub = "github.com"

// remotes returns a site for each host of the project's remotes, and each that gh is signed in to.
func remotes(ctx context.Context, m hosts.Machine) (found []*Site) {
	signedIn := ghHosts(m)
	add := func(why string, address *url.URL) {
		host := hostOf(address)
		if host == "" {
			return
		}
		s := &Site{Name: config.SiteName(address.Hostname()), Why: why}
		s.Entry.Site = config.Site{Hosts: []string{host}, Speaks: []string{config.SpeaksGit}}
		if host == gitHub || slices.Contains(signedIn, host) {
			s.Entry.Speaks = append(s.Entry.Speaks, config.SpeaksGitHub)
			strangers := config.Tool{Returns: []call.Label{call.Untrusted}} // anybody can write an issue
			s.Entry.Tools = map[string]config.Tool{"GET": strangers, "query": strangers}
			s.Login = ghLogin(m, host, slices.Contains(signedIn, host))
		}
		s.Login = cmp.Or(s.Login, gitLogin(ctx, m, address.Scheme+"://"+host))
		found = append(found, s)
		if host == gitHub {
			s.Name, s.Entry.Hosts = "github", []string{gitHub, "api.github.com", "uploads.github.com"}
			found = append(found, gitHubFiles())
		}
	}
	for line := range strings.Lines(ask(ctx, m, m.Dir, "git", "remote", "--verbose")) {
		if words := strings.Fields(line); len(words) == 3 {
			add("this project's remote "+words[0], webAddress(words[1]))
		}
	}
	for _, host := range signedIn {
		add("gh is signed in there", &url.URL{Scheme: "https", Host: host})
	}
	return found
}

// gitHubFiles is where GitHub redirects downloads. Those addresses carry their own permission.
func gitHubFiles() *Site {
	s := readOnly("github-files", "GitHub's downloads")
	s.Entry.Hosts = []string{"codeload.github.com", "*.githubusercontent.com"}
	return s
}

var scpLike = lazyregexp.Compile(`^(?:[^@/:]+@)?([^@/:]+\.[^@/:]+):[^/]`)

// webAddress returns where a remote is reached from the sandbox, which has SSH remotes go over HTTPS.
func webAddress(remote string) *url.URL {
	if parts := scpLike().FindStringSubmatch(remote); parts != nil {
		return &url.URL{Scheme: "https", Host: parts[1]}
	}
	address, err := url.Parse(remote)
	switch {
	case err != nil:
		return &url.URL{}
	case address.Scheme == "ssh":
		return &url.URL{Scheme: "https", Host: address.Hostname()}
	}
	return address
}

// ghHosts returns the hosts that gh is signed in to. It leaves their tokens unread.
func ghHosts(m hosts.Machine) (names []string) {
	folder := filepath.Join(cmp.Or(m.Getenv("XDG_CONFIG_HOME"), filepath.Join(m.Home, ".config")), "gh")
	if m.OS == "windows" && m.Getenv("XDG_CONFIG_HOME") == "" {
		folder = filepath.Join(m.Getenv("AppData"), "GitHub CLI")
	}
	var signedIn map[string]struct{}
	yaml.Unmarshal([]byte(readFile(cmp.Or(m.Getenv("GH_CONFIG_DIR"), folder), "hosts.yml")), &signedIn) // or none
	for name := range signedIn {
		names = append(names, strings.ToLower(name))
	}
	slices.Sort(names)
	return names
}

func ghLogin(m hosts.Machine, host string, signedIn bool) *Login {
	// The whole path, since a later PATH may hold a folder that an agent can write.
	if gh, err := exec.LookPath("gh"); signedIn && err == nil && !fspath.Inside(gh, m.Dir) {
		command := []string{gh, "auth", "token", "--hostname", host}
		return &Login{From: "your gh login", Credential: config.Credential{Command: command}, Writes: true}
	}
	for _, name := range []string{"GH_TOKEN", "GITHUB_TOKEN"} {
		if host == gitHub && m.Getenv(name) != "" {
			secret := "${env:" + name + "}"
			return &Login{From: "the variable " + name, Credential: config.Credential{Secret: secret}, Writes: true}
		}
	}
	return nil
}

// gitLogin asks only whether git has a helper for the address, and not what the helper holds.
func gitLogin(ctx context.Context, m hosts.Machine, address string) *Login {
	helper := ask(ctx, m, nowhere(m), "git", "config", "--get-urlmatch", "credential.helper", address)
	if strings.TrimSpace(helper) == "" {
		return nil
	}
	return &Login{From: "git's credential helper", Credential: config.Credential{GitHelper: address}, Writes: true}
}
