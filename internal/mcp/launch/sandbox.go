package launch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/sandbox"
)

// Private returns what a server's sandbox must not reach, besides the state folder:
// the policy file at path, the approvers' keys beside it, and the secrets that it refers to.
func Private(file *config.File, server, path string) []string {
	if file.Servers[server].Sandbox == nil || path == "" {
		return nil
	}
	return append(file.SecretFiles(), path, config.KeyFolder(path))
}

// confine expands the sandbox of l in place, so that it counts towards the
// instance, and returns what enforces it. The folder of l is absolute.
func confine(l *config.Launch, state, private []string) (*sandbox.Spec, error) {
	switch {
	case l.URL != "":
		return nil, errors.New("its entry has a sandbox, which cannot confine a URL; give the URL another name")
	case private == nil:
		return nil, errors.New("a sandboxed server cannot be started from here")
	}
	box := l.Sandbox.Normalized()
	spec := &sandbox.Spec{Read: box.Read, Write: box.Write, Private: slices.Concat(state, private)}
	for _, paths := range [][]string{box.Read, box.Write} {
		for i := range paths {
			if err := fillAll(config.Expand, &paths[i]); err != nil {
				return nil, err
			}
			if paths[i] == "" {
				return nil, errors.New("a path of its sandbox is empty once its variable is filled in")
			}
		}
	}
	for _, item := range box.Network {
		if port, err := strconv.ParseUint(item, 10, 16); err == nil {
			spec.Ports = append(spec.Ports, uint16(port))
		}
	}
	l.Sandbox, spec.AnyNetwork = box, slices.Contains(box.Network, config.AnyNetwork)
	return spec, errors.Join(locate(spec.Read, l.Cwd), locate(spec.Write, l.Cwd), locate(spec.Private, "."))
}

// locate makes paths absolute.
func locate(paths []string, dir string) (err error) {
	for i, path := range paths {
		base := dir
		if path == "~" || strings.HasPrefix(path, "~/") {
			base, err = os.UserHomeDir()
			if err != nil {
				return err
			}
			path = "." + path[1:]
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(base, path)
		}
		paths[i], err = filepath.Abs(path)
		if err != nil {
			return err
		}
	}
	return nil
}
