package network

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The libraries for netlink open their own sockets, and cannot use one that a box has passed out.

// The ends of the link have different indexes, or the kernel takes up to a second to see that it is up.
const loopbackIndex, nearIndex, farIndex = 1, 2, 3

// join links a box's network to the far one, which takes every address for its own.
func join(box Box) error {
	near, err := socketMaker(box.Socket).netlink(unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer near.Close()
	far, err := socketMaker(box.FarSocket).netlink(unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer far.Close()
	farNetwork, err := unix.IoctlRetInt(int(far.Fd()), unix.SIOCGSKNS)
	if err != nil {
		return err
	}
	defer unix.Close(farNetwork)

	const vethPeer = 1
	peer := append(linkEnd(farIndex), attribute(unix.IFLA_NET_NS_FD, pack(uint32(farNetwork)))...)
	err = near.create(unix.RTM_NEWLINK, linkEnd(nearIndex), attribute(unix.IFLA_LINKINFO,
		attribute(unix.IFLA_INFO_KIND, []byte("veth")), attribute(unix.IFLA_INFO_DATA, attribute(vethPeer, peer))))
	if errors.Is(err, unix.EOPNOTSUPP) {
		return errors.New("this kernel has no veth module loaded; run `sudo modprobe veth`, or use `serve --proxy`")
	}
	connect := func(own netip.Addr) error {
		return errors.Join(near.addAddress(own), near.addDefaultRoute(own, nearIndex, unix.RTN_UNICAST),
			far.addDefaultRoute(own, loopbackIndex, unix.RTN_LOCAL), far.addHostRoute(own))
	}
	err = errors.Join(err, near.up(loopbackIndex), far.up(loopbackIndex), far.up(farIndex), near.up(nearIndex))
	if err != nil {
		return err
	}
	connect(boxAddress6) // a machine may lack IPv6, which only sites named by such an address need
	return errors.Join(connect(boxAddress), far.awaitRunning(farIndex), near.awaitRunning(nearIndex))
}

// awaitRunning waits for the kernel to notice that a link is up. Until then it drops what is sent there.
func (n netlink) awaitRunning(index int32) error {
	for range 5000 {
		answers, err := n.ask(unix.RTM_GETLINK, unix.NLM_F_ACK, pack(unix.IfInfomsg{Index: index}))
		if err != nil {
			return err
		}
		var link unix.IfInfomsg
		binary.Decode(slices.Concat(answers...), binary.NativeEndian, &link)
		if link.Flags&unix.IFF_RUNNING != 0 {
			return nil
		}
		time.Sleep(time.Millisecond)
	}
	return errors.New("the link to the gate did not come up")
}

// linkEnd describes an end of the link. Both have one hardware address, so neither need ask for the other's.
func linkEnd(index int32) []byte {
	return slices.Concat(pack(unix.IfInfomsg{Index: index, Flags: unix.IFF_NOARP, Change: unix.IFF_NOARP}),
		attribute(unix.IFLA_IFNAME, []byte("gate\x00")),
		attribute(unix.IFLA_ADDRESS, []byte{2, 0, 0, 0, 0, 1}),
		attribute(unix.IFLA_MTU, pack(uint32(65535))))
}

type netlink struct{ *os.File }

func (m socketMaker) netlink(protocol int) (netlink, error) {
	file, err := m(unix.AF_NETLINK, unix.SOCK_RAW, protocol)
	return netlink{file}, err
}

func (n netlink) up(index int32) error {
	_, err := n.ask(unix.RTM_SETLINK, unix.NLM_F_ACK,
		pack(unix.IfInfomsg{Index: index, Flags: unix.IFF_UP, Change: unix.IFF_UP}))
	return err
}

func (n netlink) addAddress(a netip.Addr) error {
	header := unix.IfAddrmsg{Family: family(a), Prefixlen: uint8(a.BitLen()), Flags: unix.IFA_F_NODAD, Index: nearIndex}
	return n.create(unix.RTM_NEWADDR, pack(header), attribute(unix.IFA_LOCAL, a.AsSlice()))
}

func (n netlink) addDefaultRoute(like netip.Addr, index uint32, kind uint8) error {
	return n.addRoute(netip.PrefixFrom(like, 0).Masked(), index, kind)
}

func (n netlink) addHostRoute(to netip.Addr) error {
	return n.addRoute(netip.PrefixFrom(to, to.BitLen()), farIndex, unix.RTN_UNICAST)
}

func (n netlink) addRoute(to netip.Prefix, index uint32, kind uint8) error {
	header := unix.RtMsg{
		Family: family(to.Addr()), Dst_len: uint8(to.Bits()), Table: unix.RT_TABLE_MAIN,
		Protocol: unix.RTPROT_STATIC, Scope: unix.RT_SCOPE_LINK, Type: kind,
	}
	if kind == unix.RTN_LOCAL {
		header.Scope = unix.RT_SCOPE_HOST
	}
	return n.create(unix.RTM_NEWROUTE, pack(header),
		attribute(unix.RTA_DST, to.Addr().AsSlice()), attribute(unix.RTA_OIF, pack(index)))
}

// listening returns the addresses at which TCP sockets listen, in the network of a NETLINK_SOCK_DIAG socket.
// /proc/net/tcp would go through every connection of the machine.
func (n netlink) listening() (all []netip.AddrPort, err error) {
	type request struct {
		Family, Protocol, _, _ uint8
		States                 uint32
		_                      [48]byte
	}
	const listenState = 10
	for _, like := range loopbacks {
		sockets, err := n.ask(unix.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP,
			pack(request{Family: family(like), Protocol: unix.IPPROTO_TCP, States: 1 << listenState}))
		if err != nil && like.Is4() {
			return nil, err
		}
		for _, socket := range sockets {
			address, _ := netip.AddrFromSlice(socket[8:][:like.BitLen()/8])
			all = append(all, netip.AddrPortFrom(address.Unmap(), binary.BigEndian.Uint16(socket[4:])))
		}
	}
	return all, nil
}

func (n netlink) create(kind uint16, body ...[]byte) error {
	_, err := n.ask(kind, unix.NLM_F_CREATE|unix.NLM_F_ACK, body...)
	return err
}

// ask sends a request, and returns the bodies of its answers.
func (n netlink) ask(kind, flags uint16, parts ...[]byte) (answers [][]byte, err error) {
	body := slices.Concat(parts...)
	header := unix.NlMsghdr{Len: uint32(unix.SizeofNlMsghdr + len(body)), Type: kind, Flags: unix.NLM_F_REQUEST | flags}
	if _, err := n.Write(append(pack(header), body...)); err != nil {
		return nil, err
	}
	for {
		buffer := make([]byte, 8192) // the kernel sends no more than this to a reader who has never asked for more
		size, err := n.Read(buffer)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:size])
		if err != nil {
			return nil, err
		}
		for _, m := range messages {
			if m.Header.Type != unix.NLMSG_DONE && m.Header.Type != unix.NLMSG_ERROR {
				answers = append(answers, m.Data)
				continue
			}
			if code := int32(binary.NativeEndian.Uint32(m.Data)); code < 0 {
				return nil, fmt.Errorf("netlink request %d: %w", kind, unix.Errno(-code))
			}
			return answers, nil
		}
	}
}

func attribute(kind uint16, parts ...[]byte) []byte {
	value := slices.Concat(parts...)
	header := unix.RtAttr{Len: uint16(unix.SizeofRtAttr + len(value)), Type: kind}
	return slices.Concat(pack(header), value, make([]byte, -len(value)&3))
}

func pack(value any) []byte {
	packed, _ := binary.Append(nil, binary.NativeEndian, value) // fails only for a type of no fixed size
	return packed
}
