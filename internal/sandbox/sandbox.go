// Package sandbox confines programs on Linux, with nothing installed and no
// privilege. Each step works in full, or the program does not start.
//
// An agent runs in a Box: namespaces of its own, with a root that is built from
// a list of mounts. Unlike Landlock, that lets the agent's own sandbox work inside.
//
// A server runs under a Spec, on this machine's network and also where there
// are no user namespaces. Confine builds a Landlock ruleset, and makes the command
// start writehold's own binary as a launcher, which takes on the ruleset, a
// seccomp filter and, where it can, read-only mounts, and becomes the program.
package sandbox

// A Spec is what a program may reach, beyond the system's folders and its own
// installation. Its paths are absolute.
type Spec struct {
	Read, Write []string
	AnyNetwork  bool
	Ports       []uint16 // for TCP connections
	// Private are the files and folders that it must not reach. Landlock cannot
	// cut a hole in a folder, so a Spec that would cover one is refused.
	Private []string
}
