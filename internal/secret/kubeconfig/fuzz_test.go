package kubeconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/testenv"
)

func FuzzContexts(f *testing.F) {
	f.Add(persons)
	f.Add(further)
	path := filepath.Join(f.TempDir(), "config")
	f.Fuzz(func(t *testing.T, text string) {
		testenv.Must(0, os.WriteFile(path, []byte(text), 0o600))
		d, err := load([]string{path})
		if err != nil {
			return
		}
		for i := range d.Clusters {
			d.Clusters[i].Cluster.CAFile = "" // the fuzzer is not to choose which files are read
		}
		for _, e := range d.Contexts {
			s, err := d.propose(config.Kubeconfig{File: path, Context: e.Name})
			if err != nil {
				continue
			}
			name := serverName(e.Name, nil)
			if !strings.HasPrefix(s.URL, "https:/") || len(name) > 63 || config.SiteName(name) != name {
				t.Errorf("%q is proposed as %q at %q", e.Name, name, s.URL)
			}
			s.Hosts = []string{name + domain}
			var inside document
			err = yaml.Unmarshal(Inside(&config.File{Servers: map[string]config.Server{name: s}}, "ca"), &inside)
			if err != nil || len(inside.Users) != 1 || inside.Users[0].User != (user{Token: "writehold"}) {
				t.Errorf("the agent gets %+v: %v", inside, err)
			}
		}
	})
}
