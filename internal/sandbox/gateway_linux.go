package sandbox

import (
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Listen listens on an abstract Unix socket, such as "@name", that only what is inside the Box can reach.
func (b *Box) Listen(name string) (net.Listener, error) {
	file, err := b.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := unix.Bind(descriptor(file), &unix.SockaddrUnix{Name: name}); err != nil {
		return nil, os.NewSyscallError("bind", err)
	}
	if err := unix.Listen(descriptor(file), unix.SOMAXCONN); err != nil {
		return nil, os.NewSyscallError("listen", err)
	}
	return net.FileListener(file)
}

// FullScreen reports whether the running command reads its terminal key by key, as one that draws on it does.
func (b *Box) FullScreen() bool {
	if b.terminal == nil {
		return false
	}
	modes, err := unix.IoctlGetTermios(descriptor(b.terminal.master), unix.TCGETS)
	return err == nil && modes.Lflag&unix.ICANON == 0
}
