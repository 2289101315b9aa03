package realhost

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// pinned returns the versions in compat/package.json, by package.
var pinned = sync.OnceValues(func() (map[string]string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("go env GOMOD: %w", err)
	}
	text, err := os.ReadFile(filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), "compat", "package.json"))
	if err != nil {
		return nil, err
	}
	var manifest struct{ Dependencies map[string]string }
	err = json.Unmarshal(text, &manifest)
	return manifest.Dependencies, err
})

// Version is the version that is installed and run, or "" if Isolate would fail.
func (h *Host) Version() string {
	versions, _ := pinned()
	return versions[h.Package]
}

// folder is where this version of the host is kept: below WRITEHOLD_HOSTS, else
// in the user's cache.
func (h *Host) folder() (string, error) {
	if _, err := pinned(); err != nil {
		return "", err
	}
	root := os.Getenv("WRITEHOLD_HOSTS")
	if root == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("%w; set WRITEHOLD_HOSTS to a folder for the hosts", err)
		}
		root = filepath.Join(cache, "writehold-hosts")
	}
	return filepath.Abs(filepath.Join(root, filepath.Base(h.Package)+"-"+h.Version()))
}

// install fetches the host unless it is there. It runs no install script, so
// none of a host's code runs while there is a network.
func (h *Host) install() error {
	folder, err := h.folder()
	if err != nil {
		return err
	}
	if _, err := os.Stat(folder); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(folder), 0o755); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(folder), "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	fmt.Fprintf(os.Stderr, "installing %s %s in %s\n", h.Name, h.Version(), folder)
	npm := exec.Command("npm", "install", "--prefix", partial, "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", h.Package+"@"+h.Version())
	if out, err := npm.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", npm, err, out)
	}
	if err := os.Chmod(partial, 0o755); err != nil { // the tests of exec run it as another user
		return err
	}
	return os.Rename(partial, folder)
}
