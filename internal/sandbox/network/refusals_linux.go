package network

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

// The kernel itself refuses a port at which nobody listens, at once. We learn of it by reading its answers.

// watchRefusals reads the resets that reach the box, and the answers to UDP over IPv4.
func (n *Network) watchRefusals() error {
	const load, jumpIfEqual = unix.BPF_LD | unix.BPF_IND, unix.BPF_JMP | unix.BPF_JEQ
	const flags, sequence, resetAndAck = 13, 4, 0x14
	// resets passes only the answer to a connection's first packet, which has no sequence number.
	resets := func(findTCP unix.SockFilter) []unix.SockFilter {
		return []unix.SockFilter{
			findTCP,
			{Code: load | unix.BPF_B, K: flags}, {Code: jumpIfEqual, K: resetAndAck, Jf: 3},
			{Code: load | unix.BPF_W, K: sequence}, {Code: jumpIfEqual, K: 0, Jf: 1},
			{Code: unix.BPF_RET, K: 128}, {Code: unix.BPF_RET, K: 0},
		}
	}
	afterIPHeader := unix.SockFilter{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH}
	atStart := unix.SockFilter{Code: unix.BPF_LDX | unix.BPF_IMM}
	if err := n.watch(unix.AF_INET, unix.IPPROTO_TCP, resets(afterIPHeader)); err != nil {
		return err
	}
	n.watch(unix.AF_INET6, unix.IPPROTO_TCP, resets(atStart)) // a machine may lack IPv6
	return n.watch(unix.AF_INET, unix.IPPROTO_ICMP, []unix.SockFilter{{Code: unix.BPF_RET, K: 128}})
}

func (n *Network) watch(domain, protocol int, filter []unix.SockFilter) error {
	file, err := n.near(domain, unix.SOCK_RAW, protocol)
	if err != nil {
		return err
	}
	defer file.Close()
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.SetsockoptSockFprog(int(file.Fd()), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &program); err != nil {
		return err
	}
	conn, err := net.FilePacketConn(file)
	if err != nil {
		return err
	}
	raw, err := conn.(*net.IPConn).SyscallConn()
	if err != nil {
		return err
	}
	buffer := make([]byte, 128)
	readAll := func(fd uintptr) (done bool) {
		for range 1024 { // more than the socket holds, and an end however fast they come
			size, from, err := unix.Recvfrom(int(fd), buffer, 0)
			if err != nil {
				return false
			}
			if to, ok := refusedBy(protocol, buffer[:size], from); ok {
				n.report.refuse(refusal{n.names.endpoint(to), protocol == unix.IPPROTO_ICMP})
			}
		}
		return true
	}
	context.AfterFunc(n.ctx, func() { conn.SetReadDeadline(time.Unix(1, 0)) })
	n.running.Go(func() {
		defer conn.Close()
		for raw.Read(readAll) == nil {
		}
		raw.Control(func(fd uintptr) { readAll(fd) }) // a refusal is often the last thing that a command meets
	})
	return nil
}

// refusedBy returns the address that a raw socket's packet refuses. Only IPv4's packets come with their header.
func refusedBy(protocol int, packet []byte, from unix.Sockaddr) (to netip.AddrPort, ok bool) {
	afterHeader := func(packet []byte) []byte {
		if len(packet) == 0 {
			return nil
		}
		return packet[min(len(packet), int(packet[0]&15)*4):]
	}
	var address netip.Addr
	switch from := from.(type) {
	case *unix.SockaddrInet4:
		address, packet = netip.AddrFrom4(from.Addr), afterHeader(packet)
	case *unix.SockaddrInet6:
		address = netip.AddrFrom16(from.Addr)
	}
	if protocol == unix.IPPROTO_ICMP {
		const unreachable, quoted = 3, 8
		if len(packet) < quoted || packet[0] != unreachable {
			return to, false
		}
		datagram := afterHeader(packet[quoted:])
		packet = datagram[min(len(datagram), 2):] // its second port is the one that refused
	}
	if len(packet) < 2 {
		return to, false
	}
	return netip.AddrPortFrom(address, binary.BigEndian.Uint16(packet)), true
}
