package sandbox

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/fspath"
)

// maxLinks is how many the kernel follows.
const maxLinks = 40

// maxInterpreters is how deep the kernel lets scripts run scripts.
const maxInterpreters = 5

var scriptEndings = []string{".js", ".mjs", ".cjs", ".ts", ".py", ".jar"}

// Installation returns what belongs to cmd's program: the program, its
// interpreters, the script that it is given, and their libraries. Some may not exist.
func Installation(cmd *exec.Cmd) (files, folders []string) {
	dir := fspath.Real(cmd.Dir)
	program := fspath.From(dir, cmd.Path)
	for range maxInterpreters {
		if _, err := exec.LookPath(program); err != nil {
			break
		}
		files = append(files, program)
		// A virtual environment's python is a link, and needs the libraries at both of its ends.
		for step, links, err := program, 0, error(nil); err == nil && links < maxLinks; links++ {
			folders = append(folders, libraries(step)...)
			step, err = follow(step)
		}
		program = interpreter(program, cmd.Env)
	}
	if i := slices.IndexFunc(cmd.Args[1:], func(word string) bool { return !strings.HasPrefix(word, "-") }); i >= 0 {
		script := fspath.Real(fspath.From(dir, cmd.Args[1+i]))
		if info, err := os.Stat(script); err == nil && info.Mode().IsRegular() && slices.Contains(scriptEndings, filepath.Ext(script)) {
			files, folders = append(files, script), append(folders, libraries(script)...)
		}
	}
	return files, folders
}

// libraries never returns the folder above bin itself, which may be the user's home.
func libraries(program string) []string {
	folder := fspath.Real(filepath.Dir(program))
	if above, _, ok := strings.Cut(folder+"/", "/node_modules/"); ok {
		return []string{above + "/node_modules"}
	}
	if filepath.Base(folder) != "bin" {
		return nil
	}
	var paths []string
	for _, name := range []string{"lib", "lib64", "libexec", "pyvenv.cfg", "ssl/openssl.cnf", "ssl/cacert.pem"} {
		paths = append(paths, filepath.Join(folder, "..", name))
	}
	return paths
}

// interpreter returns the program that a script's first line names, or "".
func interpreter(script string, env []string) string {
	file, err := os.Open(script)
	if err != nil {
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 256))
	line, _, _ := strings.Cut(string(head), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	words := slices.DeleteFunc(strings.Fields(line), func(word string) bool { return word[0] == '-' })
	switch {
	case !isScript || len(words) == 0 || !filepath.IsAbs(words[0]):
		return ""
	case filepath.Base(words[0]) != "env" || len(words) == 1:
		return words[0]
	}
	for _, variable := range env {
		if folders, ok := strings.CutPrefix(variable, "PATH="); ok {
			for _, folder := range filepath.SplitList(folders) {
				if path, err := exec.LookPath(filepath.Join(folder, words[1])); err == nil && filepath.IsAbs(path) {
					return path
				}
			}
		}
	}
	return ""
}

// follow returns where a link leads, in one step.
func follow(link string) (string, error) {
	target, err := os.Readlink(link)
	return fspath.From(fspath.Real(filepath.Dir(link)), target), err
}
