package server

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/egress/github"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/sandbox"
	"github.com/writehold/writehold/internal/sandbox/layout"
	"github.com/writehold/writehold/internal/sandbox/mode"
	"github.com/writehold/writehold/internal/sandbox/network"
	"github.com/writehold/writehold/internal/secret/kubeconfig"
	"github.com/writehold/writehold/internal/store"
)

// confinement is what the parts of a gateway know of its sandbox. It is zero except under exec.
type confinement struct {
	sandbox call.Sandbox
	roots   []string
	named   func(path string)
	shares  func(path string) bool
	servers *launch.Box
	reach   *mode.Box
}

// private returns the files that the inside must neither read nor write.
func (x *execution) private(s *store.Store) []string {
	paths := slices.Concat(x.Private, s.Files())
	for _, written := range x.file.SecretFiles() {
		if path, err := config.FilePath(written); err == nil {
			paths = append(paths, path)
		}
	}
	for _, server := range x.file.Servers {
		for _, credential := range server.Credentials.All() {
			if credential.Kubeconfig != nil {
				paths = append(paths, kubeconfig.Files(*credential.Kubeconfig)...)
			}
		}
	}
	for i, path := range paths {
		paths[i] = x.inWorkingFolder(path)
	}
	return paths
}

func (x *execution) inWorkingFolder(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(x.Machine.Dir, path)
}

// layOut works out the files and variables inside. The caller finishes the layout.
func (x *execution) layOut(s *store.Store) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	x.Private = x.private(s)
	terms := x.file.Exec
	x.layout, err = layout.Prepare(layout.Request{
		Dir: x.Machine.Dir, Home: os.Getenv("HOME"), Env: x.Machine.Env, Command: x.Command, Agent: x.Agent,
		Program: program, Store: ownFolder(s, "exec"), Secrets: launch.Credentials(x.file),
		Private: slices.Concat(x.Private, x.Policies), Read: terms.Read, Write: terms.Write, Pass: terms.Env,
	})
	if err != nil {
		return err
	}
	l := x.layout
	x.confined = confinement{
		sandbox: call.Sandbox{Project: s.Key.Tag("project", []byte(l.Project))[:16], Terms: terms.String()},
		roots:   l.Roots(),
		named:   x.report.named,
		shares:  l.Shares,
		reach:   &mode.Box{Ports: terms.Ports, Reads: l.Reads, Sees: l.Sees},
		servers: &launch.Box{
			Writes: l.Writes, Dir: l.Dir, Path: os.Getenv("PATH"), Empty: ownFolder(s, "servers"),
			Exec: x.Again, Environ: x.Environ,
		},
	}
	return nil
}

// keepApart makes sure that nothing which this process obeys or runs is the agent's to change.
func (x *execution) keepApart(trustConfig bool) error {
	if trustConfig && x.layout.Writes(x.inWorkingFolder(x.Config)) {
		return fmt.Errorf("under --trust-config %s is in force as it stands, and the agent could change its folder; "+
			"copy it out of the project and the folders of exec.write", x.Config)
	}
	for _, path := range x.Private {
		if x.layout.Writes(path) {
			return fmt.Errorf("the agent could get at %s, which is part of writehold's state, keys or secrets; "+
				"keep it outside the project and the folders of exec.write", path)
		}
	}
	box := x.confined.servers
	for name, server := range x.file.Servers {
		for _, credential := range server.Credentials.All() {
			command := credential.Command
			if credential.Kubeconfig != nil {
				command = strings.Fields(kubeconfig.Plugin(*credential.Kubeconfig))
			}
			if box.IsUsedBy(command, nil, "/") { // which is where it runs
				return fmt.Errorf("the program that gives %s its credential uses files that the agent could change; "+
					"keep them outside the project and the folders of exec.write", name)
			}
		}
	}
	// Such programs, and git, start with this process's variables.
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if name == "PATH" || name == "PYTHONPATH" || name == "NODE_PATH" || strings.HasPrefix(name, "LD_") {
			os.Setenv(name, box.PathsWithout(name, value))
		}
	}
	return nil
}

const kubeconfigPath = "/run/writehold/kubeconfig"

// command returns all that the box is told.
func (x *execution) command(plan network.Plan) sandbox.Command {
	var variables []string
	mounts := slices.Concat(x.layout.Mounts, plan.Mounts())
	show := func(path string, content []byte) {
		mounts = append(mounts, sandbox.Mount{Kind: sandbox.File, Path: path, Content: content})
	}
	show(insideMark, []byte(x.confined.sandbox.Terms+"\n"))
	if clusters := kubeconfig.Inside(x.file, network.BundlePath); clusters != nil {
		show(kubeconfigPath, clusters)
		variables = append(variables, "KUBECONFIG="+kubeconfigPath)
	}
	var githubHosts []string
	for _, site := range plan.Sites() {
		if slices.Contains(site.Speaks, config.SpeaksGitHub) {
			githubHosts = append(githubHosts, site.Hosts...)
		}
	}
	return sandbox.Command{
		Args: x.Command, Env: plan.Env(x.layout.Env, append(variables, github.Variables(githubHosts)...)...),
		Dir: x.layout.Dir, Mounts: mounts, Hold: x.layout.SweepHold, Pause: x.store.Still,
	}
}
