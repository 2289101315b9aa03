package network

import (
	"io"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/writehold/writehold/internal/sandbox"
)

// Mounts make programs ask the box's name server, and trust the gate. They go over all others.
func (p Plan) Mounts() []sandbox.Mount {
	machine, _ := os.Hostname()
	return append(p.trustFiles(),
		file("/etc/resolv.conf", []byte("nameserver "+nameServer.String()+"\noptions timeout:1 attempts:5\n")),
		optional(file("/etc/hosts", p.hosts(readSmall("/etc/hosts"), machine))),
		optional(file("/etc/nsswitch.conf", nsswitch(readSmall("/etc/nsswitch.conf")))),
	)
}

func file(path string, content []byte) sandbox.Mount {
	return sandbox.Mount{Kind: sandbox.File, Path: path, Content: content}
}

func optional(m sandbox.Mount) sandbox.Mount {
	m.Optional = true
	return m
}

// Env returns the variables of a box, given those that it would otherwise have and more that replace them.
// None names a proxy: every program reaches the gate without one, and they disagree about what NO_PROXY means.
func (p Plan) Env(env []string, more ...string) []string {
	ours := slices.Concat(trustVariables(env), p.gitVariables(env), more)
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
	gated := slices.Concat(p.siteEndpoints(), p.proxyEndpoints())
	taken := func(name string) bool {
		return name == "localhost" || slices.ContainsFunc(gated, func(e endpoint) bool { return e.hasHost(name) })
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
			if name, ok := hostName(field); ok && !taken(name) {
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
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text := make([]byte, min(info.Size(), 8<<20))
	size, _ := io.ReadFull(f, text)
	return text[:size]
}
