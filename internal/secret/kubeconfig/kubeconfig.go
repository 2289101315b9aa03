// Package kubeconfig reads a person's kubeconfig files: the credential of a context, and the site that
// its cluster would be. It also writes the kubeconfig that an agent gets, which holds no credential.
package kubeconfig

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/writehold/writehold/internal/config"
)

const defaultFile = "~/.kube/config"

// A document is one kubeconfig file, or several that were merged.
type document struct {
	APIVersion string  `yaml:"apiVersion"`
	Kind       string  `yaml:"kind"`
	Current    string  `yaml:"current-context"`
	Contexts   []entry `yaml:"contexts"`
	Clusters   []entry `yaml:"clusters"`
	Users      []entry `yaml:"users"`
}

// An entry is a context, a cluster or a user, as its list says.
type entry struct {
	Name    string  `yaml:"name"`
	Context binding `yaml:"context,omitempty"`
	Cluster cluster `yaml:"cluster,omitempty"`
	User    user    `yaml:"user,omitempty"`
}

type binding struct {
	Cluster   string `yaml:"cluster"`
	User      string `yaml:"user"`
	Namespace string `yaml:"namespace,omitempty"`
}

type cluster struct {
	Server     string `yaml:"server"`
	ServerName string `yaml:"tls-server-name,omitempty"`
	CAFile     string `yaml:"certificate-authority,omitempty"`
	CAData     string `yaml:"certificate-authority-data,omitempty"`
	Insecure   bool   `yaml:"insecure-skip-tls-verify,omitempty"`
	Proxy      string `yaml:"proxy-url,omitempty"`
	Extensions []struct {
		Name      string
		Extension any
	} `yaml:"extensions,omitempty"`
}

type user struct {
	Token           string  `yaml:"token,omitempty"`
	TokenFile       string  `yaml:"tokenFile,omitempty"`
	CertificateFile string  `yaml:"client-certificate,omitempty"`
	CertificateData string  `yaml:"client-certificate-data,omitempty"`
	KeyFile         string  `yaml:"client-key,omitempty"`
	KeyData         string  `yaml:"client-key-data,omitempty"`
	Plugin          *plugin `yaml:"exec,omitempty"`
	As              string  `yaml:"as,omitempty"`
}

// paths returns the files that a provider names. It never goes by KUBECONFIG, which an agent may have set.
func paths(settings config.Kubeconfig) (found []string) {
	for _, written := range filepath.SplitList(cmp.Or(settings.File, defaultFile)) {
		if path, err := config.FilePath(written); err == nil && path != "" {
			found = append(found, path)
		}
	}
	return found
}

// load merges files as kubectl does: one that is missing is skipped, and the first to set a name wins.
func load(files []string) (*document, error) {
	all := new(document)
	for _, path := range files {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		var one document
		if yaml.Unmarshal(text, &one) != nil { // its error may quote a token
			return nil, fmt.Errorf("%s is not a kubeconfig; `kubectl config view` says what is wrong with it", path)
		}
		one.anchor(filepath.Dir(path))
		all.Current = cmp.Or(all.Current, one.Current)
		all.Contexts = append(all.Contexts, one.Contexts...)
		all.Clusters = append(all.Clusters, one.Clusters...)
		all.Users = append(all.Users, one.Users...)
	}
	return all, nil
}

// anchor makes the paths in a file absolute. They start from the file's folder.
func (d *document) anchor(folder string) {
	var paths []*string
	for i := range d.Clusters {
		paths = append(paths, &d.Clusters[i].Cluster.CAFile)
	}
	for i := range d.Users {
		u := &d.Users[i].User
		paths = append(paths, &u.TokenFile, &u.CertificateFile, &u.KeyFile)
		if u.Plugin != nil && filepath.Base(u.Plugin.Command) != u.Plugin.Command {
			paths = append(paths, &u.Plugin.Command)
		}
	}
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(folder, *path)
		}
	}
}

// resolve returns a context with its cluster and its user.
func (d *document) resolve(name string) (entry, error) {
	named := func(entries []entry, name string) (entry, bool) {
		i := slices.IndexFunc(entries, func(e entry) bool { return e.Name == name })
		if i < 0 {
			return entry{}, false
		}
		return entries[i], true
	}
	e, found := named(d.Contexts, name)
	if !found {
		return e, fmt.Errorf("the kubeconfig has no context %q; `kubectl config get-contexts` lists them", name)
	}
	cluster, _ := named(d.Clusters, e.Context.Cluster)
	user, _ := named(d.Users, e.Context.User)
	e.Cluster, e.User = cluster.Cluster, user.User
	return e, nil
}

func open(settings config.Kubeconfig) (entry, error) {
	d, err := load(paths(settings))
	if err != nil {
		return entry{}, err
	}
	return d.resolve(settings.Context)
}

// Files returns the files that hold a provider's credential. An agent must neither read nor change them.
func Files(settings config.Kubeconfig) []string {
	e, _ := open(settings) // a context that cannot be read names no more files
	files := append(paths(settings), e.User.TokenFile, e.User.KeyFile)
	return slices.DeleteFunc(files, func(path string) bool { return path == "" })
}

// Plugin returns the path of the program that prints a provider's credential, or "" if it has none.
func Plugin(settings config.Kubeconfig) string {
	e, err := open(settings)
	if err != nil || e.User.Plugin == nil {
		return ""
	}
	path, _ := exec.LookPath(e.User.Plugin.Command)
	return path
}

// contents returns what a kubeconfig gives either in base64 or as a file.
func contents(data, file string) ([]byte, error) {
	if data != "" || file == "" {
		return base64.StdEncoding.DecodeString(data)
	}
	return os.ReadFile(file)
}
