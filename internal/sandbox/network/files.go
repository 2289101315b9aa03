package network

import (
	"io"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
)

// A File is to be shown inside, read-only, over whatever is at its path.
type File struct {
	Path string
	Text []byte
}

// Files returns what makes programs ask the box's name server, and trust the gate.
func (p Plan) Files() []File {
	machine, _ := os.Hostname()
	return append(p.trustFiles(),
		File{"/etc/resolv.conf", []byte("nameserver " + nameServer.String() + "\noptions ndots:0\n")},
		File{"/etc/hosts", p.hosts(readSmall("/etc/hosts"), machine)},
		File{"/etc/nsswitch.conf", nsswitch(readSmall("/etc/nsswitch.conf"))},
	)
}

// Env returns the variables of a box, given those that it would otherwise have.
// None names a proxy: every program reaches the gate without one, and they disagree about what NO_PROXY means.
func (p Plan) Env(env []string) []string {
	ours := append(trustVariables(env), p.gitVariables(env)...)
	kept := slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return isProxyVariable(name) || slices.ContainsFunc(ours, func(our string) bool {
			ourName, _, _ := strings.Cut(our, "=")
			return strings.EqualFold(name, ourName) // npm reads its variables in any case
		})
	})
	return append(kept, ours...)
}

// hosts keeps the machine's names for its loopback, which a project's own servers
// may go by. Every other name, and each site's, is left to the name server.
func (p Plan) hosts(outside []byte, machine string) []byte {
	text := []byte("127.0.0.1 localhost\n::1 localhost\n")
	taken := map[string]bool{"localhost": true}
	for _, e := range slices.Concat(p.siteEndpoints(), p.proxyEndpoints()) {
		taken[e.host] = true
	}
	for line := range strings.Lines(string(outside) + "\n127.0.0.1 " + machine) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		if address, err := netip.ParseAddr(fields[0]); err != nil || !address.IsLoopback() {
			continue
		}
		for _, field := range fields[1:] {
			if name, ok := hostName(field); ok && !taken[name] {
				text = append(text, fields[0]+" "+name+"\n"...)
			}
		}
	}
	return text
}

// nsswitch leaves out the services, such as systemd-resolved and mDNS, that are not there to be asked.
func nsswitch(outside []byte) []byte {
	text := []byte("hosts: files dns\n")
	for line := range strings.Lines(string(outside)) {
		if database, _, _ := strings.Cut(line, ":"); strings.TrimSpace(database) != "hosts" {
			text = append(text, line...)
		}
	}
	return text
}

// readSmall returns nil for what cannot be read. An agent may have left a pipe, or a link to a device, in a project.
func readSmall(path string) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(file, 8<<20))
	return text
}
