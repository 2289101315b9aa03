package sandbox

import (
	"fmt"
	"os"
	"syscall"
)

// A Command is what runs in a Box, and all the files that it sees.
type Command struct {
	Args []string // the first is looked up inside, in Env's PATH
	Env  []string
	Dir  string
	// Mounts are made in order, each over the earlier ones, in a read-only root
	// that starts with only a new /proc, /dev, /tmp, /var/tmp and /run.
	Mounts []Mount
	// Hold, unless it is nil, stays open until the Box ends, even if this process dies first. The command lacks it.
	Hold *os.File
	// Pause is called when the command has stopped, as on Ctrl-Z. It calls stop at
	// a moment when this process holds nothing that others wait for, and stop
	// returns after fg. If it is nil, the process stops at once.
	Pause func(stop func())
}

// A Mount puts something at a path in a Box.
//
// An earlier command may have planted links, so none is followed: one in Source
// or Upper, or above Path, is an error. A link at Path itself is covered by a file.
// What is missing of Path is made, also in a Writable folder, where it stays.
// Unless it is a Link, the command can neither rename nor remove Path. In a Writable
// folder, a program outside or in a nested sandbox can. A new file there is mounted on again.
type Mount struct {
	Kind    MountKind
	Path    string // inside; absolute
	Source  string // outside; absolute. Empty means the same as Path
	Content []byte // of a File
	Upper   string // the existing folder outside in which an Overlay keeps its changes
	// Optional leaves the mount out if Source is missing, or Path is missing and cannot be made.
	Optional bool
}

// A MountKind says what a Mount shows.
type MountKind int

const (
	ReadOnly MountKind = iota // the file or folder Source, with all that is mounted below it
	Writable                  // the same, and changes reach Source
	Empty                     // a new read-only folder, which holds only the later mounts
	File                      // a read-only file that holds Content
	Link                      // a symbolic link whose text is Source
	// Overlay shows the folder Source and keeps changes in Upper. Boxes that run at the same time must
	// not share that. Where the file systems allow no overlay, the folder starts empty.
	Overlay
	// Pin keeps what is already at Path inside, even a link, from being renamed, removed or replaced.
	Pin
)

// A Status says how a command ended.
type Status struct {
	Code   int            // as a shell gives it: 128 and the number, for a signal
	Signal syscall.Signal // 0 unless one killed it
}

// A StartError says that the Box was made, but its command could not be run.
type StartError struct {
	Program string
	Cause   syscall.Errno
}

func (e *StartError) Error() string {
	if e.Cause == syscall.ENOENT {
		return fmt.Sprintf("%q or its interpreter was not found in the sandbox; "+
			"if it is installed, list its folder under exec.read", e.Program)
	}
	return fmt.Sprintf("%q cannot be run in the sandbox: %v", e.Program, e.Cause)
}

// ExitCode is what a shell would give.
func (e *StartError) ExitCode() int {
	if e.Cause == syscall.ENOENT {
		return 127
	}
	return 126
}
