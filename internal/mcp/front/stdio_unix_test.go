//go:build unix

package front

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyPipesBecomeNonBlockingAndAreRestored(t *testing.T) {
	nonBlocking := func(fd int) bool {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if err != nil {
			t.Fatal(err)
		}
		return flags&unix.O_NONBLOCK != 0
	}
	var ends [2]int
	if err := unix.Pipe(ends[:]); err != nil {
		t.Fatal(err)
	}
	defer unix.Close(ends[1])
	pipe := os.NewFile(uintptr(ends[0]), "pipe")
	defer pipe.Close()
	_, restore := pollable(pipe)
	if !nonBlocking(ends[0]) {
		t.Error("a pipe was left blocking")
	}
	restore()
	if nonBlocking(ends[0]) {
		t.Error("the pipe's mode was not restored")
	}

	device, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer device.Close()
	if same, _ := pollable(device); same != device {
		t.Error("a device was not left alone")
	}
}
