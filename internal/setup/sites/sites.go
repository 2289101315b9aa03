// Package sites finds what an agent under `writehold exec` needs to reach from this machine: its model, the
// project's remotes, the person's clusters and their package registries. It contacts none of them.
package sites

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/program"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// A Site is an entry that the policy could have.
type Site struct {
	Name  string
	Why   string        // it is wanted, such as "the remote origin"
	Entry config.Server // without credentials
	Rule  *config.Rule  // one that is to name its tools, and may be another site's too; nil if there is none
	Login *Login        // nil if the person has none for it

	Problem error // why it cannot be a site, in which case it has only a Name
}

// A Login is a credential of the person's own, which a site could use.
type Login struct {
	From       string // where it is, such as "your gh login"
	Credential config.Credential
	Writes     bool // it is for writes as well as reads
	Needed     bool // the site is of no use without it
	// Copy, if set, is its value, since no provider can ask for it where it is. It goes into the store.
	Copy string
}

// Find returns the sites that these agents need, less the names that an entry of the file has already.
func Find(ctx context.Context, m hosts.Machine, agents []hosts.Host, file *config.File) (found []*Site) {
	finders := []func(context.Context, hosts.Machine) []*Site{remotes, clusters, registries}
	lists := make([][]*Site, len(finders))
	var finding sync.WaitGroup
	for i, find := range finders {
		finding.Go(func() { lists[i] = find(ctx, m) })
	}
	finding.Wait()

	var named []string
	for _, server := range file.Servers {
		named = append(named, server.Hosts...)
	}
	for _, s := range append(models(m, agents), slices.Concat(lists...)...) {
		s.Entry.Hosts = slices.DeleteFunc(s.Entry.Hosts, func(host string) bool {
			taken := host == "" || slices.Contains(named, host)
			named = append(named, host)
			return taken
		})
		if len(s.Entry.Hosts) > 0 || s.Problem != nil {
			found = append(found, s)
		}
	}
	return found
}

// hostOf returns the name that a program dials for a web address, or "" if it is none.
func hostOf(address *url.URL) string {
	host, ok := config.SiteHost(address.Host, "80", "443")
	if !ok || address.Scheme != "http" && address.Scheme != "https" {
		return ""
	}
	return host
}

// patience bounds each program that is asked about its settings.
const patience = 10 * time.Second

// ask returns what one of the person's programs prints in dir, or "" if it is missing or fails.
func ask(ctx context.Context, m hosts.Machine, dir string, words ...string) string {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	command := program.Command(ctx, dir, words...)
	// Nothing is downloaded for the sake of an answer, and no line of it is folded.
	command.Env = append(slices.Clip(m.Env), "COREPACK_ENABLE_NETWORK=0", "GOTOOLCHAIN=local", "COLUMNS=1000",
		"npm_config_update_notifier=false", "PIP_DISABLE_PIP_VERSION_CHECK=1")
	command.WaitDelay = time.Second
	printed, err := command.Output()
	if err != nil {
		return ""
	}
	return string(printed)
}

// nowhere is a folder of no project, in which a program has only the person's own settings.
func nowhere(m hosts.Machine) string { return filepath.VolumeName(m.Home) + string(filepath.Separator) }

// readFile returns "" for a file that cannot be read.
func readFile(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimPrefix(string(text), "\ufeff")
}
