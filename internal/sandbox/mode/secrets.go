package mode

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/launch"
)

// isShared reports whether write, or a secret that obtains it, reaches a server outside an act.
func isShared(file *config.File, write *config.Credential) bool {
	var given []string
	for _, server := range file.Servers {
		given = append(given, launch.ReferencesIn(server.Launch)...)
		for use, other := range server.Credentials.All() {
			if use == config.UseWrite {
				continue
			}
			if asStrong(use, other, write) {
				return true
			}
			given = append(given, config.References(other.Secret)...)
			for _, templates := range []map[string]string{other.Env, other.Headers} {
				for _, template := range templates {
					given = append(given, config.References(template)...)
				}
			}
		}
	}
	for _, secret := range launch.SecretsOf(write) {
		// Two references may well hold one token.
		value := valueOf(secret)
		if slices.ContainsFunc(given, func(other string) bool { return other == secret || value != "" && valueOf(other) == value }) {
			return true
		}
	}
	return false
}

// valueOf expands a reference, or returns it unchanged if this process cannot read it.
func valueOf(text string) string {
	if value, err := config.Expand(text); err == nil {
		return value
	}
	return text
}

// asStrong reports whether the settings alone show that other can do what write can.
func asStrong(use string, other, write *config.Credential) bool {
	switch {
	case write.ChangeToken != nil:
		return false // each is good only for the call that it names
	case write.Vault != nil && other.Vault != nil:
		return reflect.DeepEqual(roleOf(*other.Vault), roleOf(*write.Vault))
	case write.GitHubApp != nil && other.GitHubApp != nil && use == config.UseRead && other.GitHubApp.Installation == write.GitHubApp.Installation:
		return slices.ContainsFunc(slices.Collect(maps.Values(other.GitHubApp.Permissions)), func(access string) bool { return access != "read" })
	}
	return reflect.DeepEqual(other.Provider(), write.Provider())
}

// roleOf leaves out who asks and for how long, which change nothing about what is issued.
func roleOf(v config.Vault) config.Vault {
	role := config.Vault{Address: strings.TrimSuffix(valueOf(v.Address), "/"), Namespace: v.Namespace, Path: v.Path, Parameters: map[string]string{}}
	maps.Copy(role.Parameters, v.Parameters)
	delete(role.Parameters, "ttl")
	return role
}

// inOpenFile reports whether a reference is to a file that every user can read.
func inOpenFile(reference string) bool {
	path, isFile := fileOf(reference)
	return isFile && openToAll(path)
}

// fileOf returns the file that a reference reads, if it reads one.
func fileOf(reference string) (path string, isFile bool) {
	written, isFile := strings.CutPrefix(strings.TrimSuffix(reference, "}"), "${file:")
	path, err := config.FilePath(written)
	return path, isFile && err == nil
}

// openToAll goes by permission bits, which Windows does not have.
func openToAll(file string) bool {
	path := launch.Real(file)
	if info, err := os.Stat(path); runtime.GOOS == "windows" || err != nil || info.IsDir() || info.Mode()&0o004 == 0 {
		return false
	}
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		if info, err := os.Stat(parent); err == nil && info.Mode()&0o001 == 0 {
			return false
		}
	}
	return true
}
