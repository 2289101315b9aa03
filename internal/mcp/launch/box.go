package launch

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A Box is the sandbox of an agent under exec, as far as it bears on the servers that are started for that agent.
type Box struct {
	Writes func(path string) bool // the agent can change what is at this absolute path
	Dir    string                 // where exec was started
	Path   string                 // PATH, as it was then
	// Exec, in Dir and with Environ, runs the words that follow it in another box with the same terms.
	Exec, Environ []string
	Empty         string // a folder that the agent cannot write
}

// ErrWouldLeak is why a server is not started for an agent that could change its code and so take its credential.
var ErrWouldLeak = errors.New("its launch has a credential and also uses files that the agent can write, " +
	"so the agent could take the credential; install the server outside the project, or give it no credential")

// place keeps the agent's files from running outside. A launch that uses any goes into a box of its own. Any other
// is kept from coming upon them, as npx would upon the .npmrc and node_modules of the folder that it starts in.
// Named are the variables of its entry.
func (b *Box) place(i *Instance, named map[string]string, hasCredential bool) error {
	e := &i.Endpoint
	if b.IsUsedBy(e.Command, named, e.Dir) {
		if hasCredential || b.Exec == nil { // after its exec has ended there is no box to start it in
			return ErrWouldLeak
		}
		command := slices.Concat(b.Exec, []string{"sh", "-c", `cd "$0" && exec env -- "$@"`, e.Dir})
		for name, value := range named {
			if value != "" {
				command = append(command, name+"="+value)
			}
		}
		e.Command, e.Dir, e.Env, e.Sandbox = append(command, e.Command...), b.Dir, b.Environ, nil
		return nil
	}
	i.Unconfined = e.Sandbox == nil
	e.Env = b.Without(e.Env)
	if !b.Writes(e.Dir) {
		return nil
	}
	e.Dir = b.Empty
	return os.MkdirAll(b.Empty, 0o700)
}

// Without returns variables less the paths that the agent can write, such as a project's own folder on PATH.
func (b *Box) Without(environ []string) (kept []string) {
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if safe := b.PathsWithout(name, value); safe != "" || value == "" {
			kept = append(kept, name+"="+safe)
		}
	}
	return kept
}

// PathsWithout is Without for the value of one variable.
func (b *Box) PathsWithout(name, value string) string {
	safe := slices.DeleteFunc(filepath.SplitList(value), func(path string) bool {
		return filepath.IsAbs(path) && b.Writes(path) || name == "PATH" && !filepath.IsAbs(path)
	})
	return strings.Join(safe, string(filepath.ListSeparator))
}

// projectRunners run what the project in their folder defines, although no word of the command names a file.
var projectRunners = strings.Fields(`npm:run npm:start pnpm:run pnpm:start yarn:run yarn:start bun:run deno:task
	uv:run poetry:run pdm:run pipenv:run hatch:run pixi:run bundle:exec cargo:run dotnet:run mix:run
	make: just: mvn: gradle: direnv:exec docker:compose`)

// IsUsedBy reports whether a launch in dir names a file that the agent can write.
func (b *Box) IsUsedBy(command []string, named map[string]string, dir string) bool {
	if len(command) == 0 {
		return false
	}
	for _, runner := range projectRunners {
		program, verb, _ := strings.Cut(runner, ":")
		if filepath.Base(command[0]) == program && (verb == "" || slices.Contains(command, verb)) && b.Writes(dir) {
			return true
		}
	}
	texts := append(slices.Clone(command), b.programOf(command[0], dir))
	for name, value := range named {
		if name != "PATH" || value != b.Path {
			texts = append(texts, value)
		}
	}
	separates := func(r rune) bool { return strings.ContainsRune(" \t\n=:,;&|'\"()<>", r) }
	home, _ := os.UserHomeDir()
	inHome := strings.NewReplacer("~", home, "${HOME}", home, "$HOME", home)
	for _, text := range texts {
		for _, word := range append(strings.FieldsFunc(inHome.Replace(text), separates), text) {
			if b.isNamedBy(word, dir) {
				return true
			}
		}
	}
	return false
}

// programOf returns the file that the person's shell would have started.
func (b *Box) programOf(name, dir string) string {
	for _, folder := range filepath.SplitList(b.Path) {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(dir, folder)
		}
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return path
		}
	}
	return name
}

// isNamedBy reports whether a word stands for a path, a package or a module that the agent can write. A relative
// word counts only if it is there now: one that comes later is not found, since the launch then leaves dir.
func (b *Box) isNamedBy(word, dir string) bool {
	if word == "" {
		return false
	}
	if filepath.IsAbs(word) {
		return b.Writes(word)
	}
	candidates := []string{
		word, "node_modules/" + word, "node_modules/.bin/" + word, strings.ReplaceAll(word, ".", "/") + ".py",
	}
	return slices.ContainsFunc(candidates, func(name string) bool {
		path := filepath.Join(dir, name)
		_, err := os.Lstat(path)
		return err == nil && b.Writes(path)
	})
}
