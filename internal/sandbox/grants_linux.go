package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/writehold/writehold/internal/lib/fspath"
)

// A grant is access to a file, or to a folder and all below it. Its path has no links.
type grant struct {
	path   string
	access uint64
}

// system is what programs need to start. It is not all of /etc or /usr, where
// people keep secrets and projects, nor /proc, which has others' arguments.
var system = []string{
	"/bin", "/sbin", "/lib*", "/usr/bin", "/usr/sbin", "/usr/lib*", "/usr/share", "/usr/local/bin", "/usr/local/lib*", "/usr/local/share", "/nix/store",
	"/etc/ld.so.*", "/etc/ld-musl-*", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/localtime", "/etc/timezone", "/etc/locale.alias",
	"/etc/os-release", "/etc/mime.types", "/etc/fonts", "/etc/python3*", "/etc/java*", "/etc/gitconfig",
	"/etc/hosts", "/etc/host.conf", "/etc/resolv.conf", "/etc/gai.conf", "/etc/services", "/etc/protocols",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/crypto-policies",
	"/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf",
	"/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/uptime", "/proc/version",
	"/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm/transparent_hugepage", "/dev/zero", "/dev/random", "/dev/urandom",
}

// grants returns all that cmd may reach, unless some of that is private.
func (s *Spec) grants(cmd *exec.Cmd) ([]grant, error) {
	grants := []grant{{os.DevNull, writing}}
	for i, path := range slices.Concat(s.Write, s.Read) {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("%w; make it, or take it out of the sandbox", err)
		}
		if link := s.ownLink(path, maxLinks); link != "" {
			return nil, fmt.Errorf("%s is a link that the server itself could point elsewhere; name the place that it leads to", link)
		}
		g := grant{fspath.Real(path), reading}
		if i < len(s.Write) {
			g.access = writing
		}
		grants = append(grants, g)
	}
	files, folders := Installation(cmd)
	files = append(files, slices.DeleteFunc(folders, func(folder string) bool { return s.ownLink(folder, maxLinks) != "" })...)
	for _, pattern := range system {
		matches, _ := filepath.Glob(pattern)
		files = append(files, matches...)
	}
	for _, path := range files {
		if path, err := filepath.EvalSymlinks(path); err == nil {
			grants = append(grants, grant{path, reading})
		}
	}
	return grants, s.keepsPrivate(grants)
}

func (s *Spec) keepsPrivate(grants []grant) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	private := make([][]os.FileInfo, len(s.Private))
	for i, path := range s.Private {
		private[i] = lineage(path)
	}
	for _, g := range grants {
		for i, path := range s.Private {
			if among(private[i], g.path) || fspath.InsideAsWritten(g.path, fspath.Real(path)) {
				return fmt.Errorf("through %s the server could reach %s, which is writehold's own or holds a secret; name narrower folders, or move one of the two", g.path, path)
			}
		}
		if g.access == writing && among(lineage(self), g.path) {
			return fmt.Errorf("through %s the server could replace writehold itself; name narrower folders, or move writehold", g.path)
		}
	}
	return nil
}

// lineage returns path and the folders above it, both as it is written and as it really lies.
func lineage(path string) (found []os.FileInfo) {
	for _, path := range []string{path, fspath.Real(path)} {
		for above := ""; above != path; above, path = path, filepath.Dir(path) {
			if info, err := os.Stat(path); err == nil {
				found = append(found, info)
			}
		}
	}
	return found
}

// among compares inodes, as Landlock does, and so sees through a second mount of a folder.
func among(files []os.FileInfo, path string) bool {
	info, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(files, func(file os.FileInfo) bool { return os.SameFile(file, info) })
}

// ownLink returns a link on the way to path that lies in a writable folder, or
// "". With one, a server would choose what it may reach at its next start.
func (s *Spec) ownLink(path string, links int) string {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		target, err := follow(path)
		if err != nil {
			continue
		}
		folder := fspath.Real(filepath.Dir(path))
		holdsLink := func(writable string) bool { return fspath.InsideAsWritten(folder, fspath.Real(writable)) }
		if links == 0 || slices.ContainsFunc(s.Write, holdsLink) {
			return path
		}
		if link := s.ownLink(target, links-1); link != "" {
			return link
		}
	}
	return ""
}
