package httpconn

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

var wsaPoll = windows.NewLazySystemDLL("ws2_32.dll").NewProc("WSAPoll")

// readable reports, without waiting, whether a socket has data, an end or an
// error to deliver. An idle connection should have none of them.
func readable(socket syscall.RawConn) bool {
	const pollReadNormal = 0x100
	var ready uintptr
	err := socket.Control(func(fd uintptr) {
		poll := struct {
			fd              uintptr
			events, revents int16
		}{fd: fd, events: pollReadNormal}
		ready, _, _ = wsaPoll.Call(uintptr(unsafe.Pointer(&poll)), 1, 0)
	})
	return err != nil || int32(ready) != 0
}
