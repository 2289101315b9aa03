//go:build unix

package terminal

import "golang.org/x/sys/unix"

// stopEcho comes before a secret's prompt, since a terminal echoes keys as they
// arrive, and a password manager types the moment that it sees one.
func stopEcho(fd int) error {
	settings, err := unix.IoctlGetTermios(fd, getSettings)
	if err != nil {
		return err
	}
	settings.Lflag &^= unix.ECHO
	return unix.IoctlSetTermios(fd, setSettings, settings)
}
