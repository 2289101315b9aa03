package mode

import (
	"encoding/binary"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// socketOwner returns the user who made the TCP socket at from that is connected to to.
func socketOwner(from, to netip.AddrPort) (user int, known bool) {
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // a machine may lack IPv6
		for line := range strings.Lines(string(text)) {
			const local, remote, uid, inode = 1, 2, 7, 9
			// A socket that its process has closed has no inode, and is shown as root's.
			if f := strings.Fields(line); len(f) > inode && f[inode] != "0" && socketAddress(f[local]) == from && socketAddress(f[remote]) == to {
				user, err := strconv.Atoi(f[uid])
				return user, err == nil
			}
		}
	}
	return 0, false
}

// socketAddress reads ADDRESS:PORT in hex, where the address is printed as 32-bit words of this machine.
func socketAddress(text string) netip.AddrPort {
	words, portText, _ := strings.Cut(text, ":")
	var raw []byte
	for ; len(words) >= 8; words = words[8:] {
		word, _ := strconv.ParseUint(words[:8], 16, 32)
		raw = binary.NativeEndian.AppendUint32(raw, uint32(word))
	}
	address, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return plain(netip.AddrPortFrom(address, uint16(port)))
}
