package kubeconfig

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/writehold/writehold/internal/config"
)

// domain ends the names of proposed sites. A cluster's own address may be on
// loopback, have a path, or be shared by several contexts, so agents dial another.
const domain = ".kube.internal"

// A Context is one of the person's, as a site that `init` may propose.
type Context struct {
	Name    string
	Current bool
	Problem error // why it cannot be a site; the rest is then empty

	Server string // a name for its entry
	Entry  config.Server
}

// Contexts returns those of the files that the person's kubectl would use. It runs no plugin.
func Contexts() ([]Context, error) {
	var files []string
	for _, path := range filepath.SplitList(os.Getenv("KUBECONFIG")) {
		if absolute, err := filepath.Abs(path); err == nil && path != "" {
			files = append(files, absolute)
		}
	}
	settings := config.Kubeconfig{File: strings.Join(files, string(filepath.ListSeparator))}
	d, err := load(paths(settings))
	if err != nil {
		return nil, err
	}
	var found []Context
	listed, taken := map[string]bool{}, map[string]bool{}
	for _, e := range d.Contexts {
		if listed[e.Name] {
			continue
		}
		listed[e.Name], settings.Context = true, e.Name
		c := Context{Name: e.Name, Current: e.Name == d.Current}
		c.Entry, c.Problem = d.propose(settings)
		if c.Problem == nil {
			c.Server = serverName(e.Name, taken)
			c.Entry.Hosts, taken[c.Server] = []string{c.Server + domain}, true
		}
		found = append(found, c)
	}
	return found, nil
}

func (d *document) propose(settings config.Kubeconfig) (s config.Server, err error) {
	e, err := d.resolve(settings.Context)
	switch {
	case err != nil:
		return s, err
	case !strings.HasPrefix(e.Cluster.Server, "https://"):
		return s, errors.New("its cluster has no https:// server")
	case e.Cluster.Insecure:
		return s, errors.New("its cluster has insecure-skip-tls-verify; give it a certificate-authority instead")
	case e.Cluster.Proxy != "":
		return s, errors.New("its cluster is behind a proxy-url, which a site cannot have")
	}
	ca, err := contents(e.Cluster.CAData, e.Cluster.CAFile)
	if err := cmp.Or(err, e.User.check()); err != nil {
		return s, err
	}
	s.URL, s.CA, s.ServerName = strings.TrimSuffix(e.Cluster.Server, "/"), string(ca), e.Cluster.ServerName
	s.Speaks = []string{config.SpeaksKubernetes}
	s.Credentials.Read = &config.Credential{Kubeconfig: new(settings)}
	s.Credentials.Write = &config.Credential{Kubeconfig: new(settings)}
	return s, nil
}

// serverName makes a name that is also a DNS label of a context's, which may be as long as an ARN.
func serverName(context string, taken map[string]bool) string {
	base := config.SiteName("kube-" + context[strings.LastIndexByte(context, '/')+1:])
	base = strings.TrimSuffix(base[:min(len(base), 50)], "-")
	name := base
	for n := 2; taken[name]; n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	return name
}

// Inside returns a kubeconfig with a context for each site that speaks kubernetes, or nil if none does.
// A site keeps the name and namespace of the context that it writes with. The current context is the person's
// own, or the only one: a command must not reach another cluster than it would outside.
func Inside(file *config.File, caPath string) []byte {
	const agent = "writehold" // also its token, without which kubectl asks for a password
	d := document{APIVersion: "v1", Kind: "Config", Users: []entry{{Name: agent, User: user{Token: agent}}}}
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		s := file.Servers[name]
		if !s.IsSite() || !slices.Contains(s.Speaks, config.SpeaksKubernetes) {
			continue
		}
		own, current := contextOf(s.Credentials)
		if own.Name == "" || slices.ContainsFunc(d.Contexts, func(e entry) bool { return e.Name == own.Name }) {
			own.Name, current = name, false
		}
		if current {
			d.Current = cmp.Or(d.Current, own.Name)
		}
		d.Contexts = append(d.Contexts, entry{Name: own.Name, Context: binding{name, agent, own.Context.Namespace}})
		d.Clusters = append(d.Clusters, entry{Name: name, Cluster: cluster{Server: "https://" + s.Hosts[0], CAFile: caPath}})
	}
	if d.Contexts == nil {
		return nil
	}
	if len(d.Contexts) == 1 {
		d.Current = d.Contexts[0].Name
	}
	text, _ := yaml.Marshal(d) // it is all strings
	return text
}

// contextOf returns the context that a site's credentials come from, if any, and whether it is the current one.
func contextOf(credentials config.Credentials) (e entry, current bool) {
	c := cmp.Or(credentials.Write, credentials.Read)
	if c == nil || c.Kubeconfig == nil {
		return e, false
	}
	d, err := load(paths(*c.Kubeconfig))
	if err != nil {
		return e, false // the first request says why
	}
	e, _ = d.resolve(c.Kubeconfig.Context)
	return e, e.Name == d.Current
}
