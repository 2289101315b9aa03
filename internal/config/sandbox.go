package config

import (
	"slices"
	"strconv"
	"strings"
)

// A Sandbox is all that a server's program may reach, beyond the system's
// folders and its own installation.
type Sandbox struct {
	Read    []string `json:"read,omitempty"`
	Write   []string `json:"write,omitempty"`
	Network []string `json:"network,omitempty"` // TCP ports, or AnyNetwork alone; empty is none
}

// AnyNetwork lets a sandboxed program use TCP and UDP freely.
const AnyNetwork = "any"

var sandboxShape = object(func(k *keys, s *Sandbox) {
	field(k, "read", "The files and folders that the program may read and run.", textSet, &s.Read)
	field(k, "write", "The files and folders that the program may also change.", textSet, &s.Write)
	field(k, "network", "`off`, `any`, or the TCP ports that the program may connect to. Default: `off`.",
		networkShape, &s.Network)
})

var networkItems = list(single(anyScalar, "off, any, or a list of TCP ports", func(s string) (string, string) {
	switch strings.ToLower(s) {
	case "off", "false", "no", "none":
		return "", ""
	case AnyNetwork, "on", "true", "yes":
		return AnyNetwork, ""
	}
	if port, err := strconv.ParseUint(s, 10, 16); err == nil && port > 0 {
		return strconv.FormatUint(port, 10), ""
	}
	return "", "the kernel can limit ports but not hosts, so write ports from 1 to 65535, as in network: [5432]"
}))

var networkShape = shape[[]string]{schema: networkItems.schema, read: func(r *reader, n *node) []string {
	before := len(r.problems)
	items := networkItems.read(r, n)
	if len(r.problems) == before && len(items) > 1 && (slices.Contains(items, "") || slices.Contains(items, AnyNetwork)) {
		r.fail(n.line, "network has off or any beside other values", "write off, any, or only ports")
	}
	return sortedSet(slices.DeleteFunc(items, func(item string) bool { return item == "" }))
}}

func (c *checker) checkSandbox(path []string, server Server) {
	if server.Sandbox == nil {
		return
	}
	if server.URL != "" {
		c.fail(below(path, "sandbox"), "a sandbox confines a command, and this server has a url", "remove it, since nothing would enforce it")
	}
	for key, places := range map[string][]string{"read": server.Sandbox.Read, "write": server.Sandbox.Write} {
		for _, place := range places {
			at := below(path, "sandbox", key, place)
			c.checkReferences(at, place)
			if plain := reference().ReplaceAllString(place, ""); IsGlob(plain) || strings.Contains(plain, "${") {
				c.fail(at, "a sandbox takes no patterns, and no variables but ${env:NAME}", "name a folder, which covers all that is below it")
			}
		}
	}
}

// Normalized returns a copy in which order and repeats mean nothing. S may be nil.
func (s *Sandbox) Normalized() *Sandbox {
	if s == nil {
		return nil
	}
	return &Sandbox{sortedSet(s.Read), sortedSet(s.Write), sortedSet(s.Network)}
}

// String describes the sandbox for a person, and is empty if there is none.
func (s *Sandbox) String() string {
	if s == nil {
		return ""
	}
	places := func(paths []string) string {
		if len(paths) == 0 {
			return "nothing of yours"
		}
		return JoinEach(paths, strconv.Quote)
	}
	network := "no network"
	if slices.Contains(s.Network, AnyNetwork) {
		network = "any network"
	} else if len(s.Network) > 0 {
		network = "connects to any host on TCP port " + strings.Join(s.Network, ", ")
	}
	return "reads " + places(slices.Concat(s.Read, s.Write)) + "; writes " + places(s.Write) + "; " + network
}
