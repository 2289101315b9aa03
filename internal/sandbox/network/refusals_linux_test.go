package network

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func FuzzRefusedBy(f *testing.F) {
	header := append([]byte{0x45}, make([]byte, 19)...)
	from := &unix.SockaddrInet4{Addr: [4]byte{192, 0, 2, 1}}
	for protocol, packet := range map[int][]byte{
		unix.IPPROTO_TCP:  slices.Concat(header, []byte{0, 22, 200, 0}),
		unix.IPPROTO_ICMP: slices.Concat(header, []byte{3, 3, 0, 0, 0, 0, 0, 0}, header, []byte{200, 0, 0, 22}),
	} {
		if to, ok := refusedBy(protocol, packet, from); !ok || to.String() != "192.0.2.1:22" {
			f.Errorf("protocol %d: got %v", protocol, to)
		}
		f.Add(protocol, packet)
	}
	f.Fuzz(func(t *testing.T, protocol int, packet []byte) {
		if to, ok := refusedBy(protocol, packet, from); ok && to.Addr().As4() != from.Addr {
			t.Errorf("got %v", to)
		}
	})
}
