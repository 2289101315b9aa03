//go:build !linux

package mode

import "net/netip"

// socketOwner cannot tell on this system.
func socketOwner(_, _ netip.AddrPort) (user int, known bool) { return 0, false }
