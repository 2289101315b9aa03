//go:build unix

package httpconn

import "syscall"

// readable reports, without waiting, whether a socket has data, an end or an
// error to deliver. An idle connection should have none of them.
func readable(socket syscall.RawConn) bool {
	var peekErr error
	err := socket.Control(func(fd uintptr) {
		var first [1]byte
		_, _, peekErr = syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK) // Go's sockets never block
	})
	return err != nil || peekErr != syscall.EAGAIN
}
