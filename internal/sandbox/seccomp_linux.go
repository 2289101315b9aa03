package sandbox

import (
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A network says which sockets a program may make.
type network string

const (
	noNetwork  network = "off"
	tcpClient  network = "ports"
	anyNetwork network = "any"
)

func (s *Spec) network() network {
	switch {
	case s.AnyNetwork:
		return anyNetwork
	case len(s.Ports) > 0:
		return tcpClient
	}
	return noNetwork
}

// The filter is written for these: little-endian, and with no socketcall or ipc that hides its arguments.
var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

type code = []bpf.Instruction

var (
	allow    = code{bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}}
	deny     = code{bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)}}
	absent   = code{bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}} // programs then do without
	noFamily = code{bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)}}
)

// The fields of struct seccomp_data. Each argument that is looked at is an int, so its low half is all of it.
var (
	callNumber   = code{bpf.LoadAbsolute{Off: 0, Size: 4}}
	architecture = code{bpf.LoadAbsolute{Off: 4, Size: 4}}
)

const whole = ^uint32(0)

func argument(n, mask uint32) code {
	return masked(code{bpf.LoadAbsolute{Off: 16 + 8*n, Size: 4}}, mask)
}

func masked(field code, mask uint32) code {
	return slices.Concat(field, code{bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: mask}})
}

// when runs then, which must return, if the field has one of the values.
func when(field code, values []uint32, then ...code) code {
	body, test := slices.Concat(then...), slices.Clone(field)
	for i, value := range values {
		test = append(test, bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipTrue: uint8(len(values) - i)})
	}
	return slices.Concat(test, code{bpf.Jump{Skip: uint32(len(body))}}, body)
}

func is(values ...uint32) []uint32 { return values }

// metadataCalls returns the calls that change a file's mode, owner, times or attributes.
func metadataCalls() []uint32 {
	calls := is(unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT,
		unix.SYS_UTIMENSAT, unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT, unix.SYS_FILE_SETATTR,
		unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT)
	if runtime.GOARCH == "amd64" { // arm64 never had these, so they have no names there
		const chmod, chown, lchown, utime, utimes, futimesat = 90, 92, 94, 132, 235, 261
		calls = append(calls, chmod, chown, lchown, utime, utimes, futimesat)
	}
	return calls
}

// An abi is one of the ways in which a program can call the kernel, each with its own numbers.
type abi struct {
	architecture  uint32
	ioctl, socket uint32
	keyrings      []uint32 // add_key, request_key and keyctl
	socketcall    []uint32 // if it has that
}

var (
	native = abi{architectures[runtime.GOARCH], unix.SYS_IOCTL, unix.SYS_SOCKET,
		is(unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL), nil}
	i386  = abi{unix.AUDIT_ARCH_I386, 54, 359, is(286, 287, 288), is(102)}
	arm32 = abi{unix.AUDIT_ARCH_ARM, 54, 281, is(309, 310, 311), nil}
)

// always is what no confined program may do.
func (a abi) always() code {
	const x32Bit = 0x40000000
	return slices.Concat(
		when(masked(callNumber, x32Bit), is(x32Bit), absent),
		// These type into a terminal.
		when(callNumber, is(a.ioctl), when(argument(1, whole), is(unix.TIOCSTI, unix.TIOCLINUX), deny), allow),
		// io_uring makes sockets without a system call. Its numbers are the same everywhere.
		when(callNumber, is(unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER), absent),
		// A key can be reached by its number from any namespace.
		when(callNumber, a.keyrings, absent),
	)
}

// boxFilter closes the ways out that namespaces leave open.
func boxFilter() (filter code) {
	// These end at the network namespace. Others, such as vsock and Bluetooth, need not.
	families := is(unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK, unix.AF_PACKET)
	const makeSocket = 1 // for socketcall, which keeps the family where a filter cannot look
	for _, a := range []abi{native, i386, arm32} {
		filter = append(filter, when(architecture, is(a.architecture),
			a.always(),
			when(callNumber, is(a.socket), when(argument(0, whole), families, allow), noFamily),
			when(callNumber, a.socketcall, when(argument(0, whole), is(makeSocket), absent), allow),
			allow,
		)...)
	}
	return append(filter, absent...)
}

// serverFilter closes the ways out that Landlock leaves open.
func serverFilter(net network, writes bool) code {
	const typeBits = 0xf
	family, kind, protocol := argument(0, whole), argument(1, typeBits), argument(2, whole)

	// No Unix socket under any setting: the desktop's bus or Docker's would run anything.
	var sockets, portsOnly code
	switch tcp := when(kind, is(unix.SOCK_STREAM), when(protocol, is(0, unix.IPPROTO_TCP), allow), deny); net {
	case anyNetwork:
		sockets = when(family, is(unix.AF_INET, unix.AF_INET6), tcp, when(kind, is(unix.SOCK_DGRAM), allow), deny)
	case tcpClient:
		sockets = when(family, is(unix.AF_INET, unix.AF_INET6), tcp, deny)
		// Landlock sees bind and connect. Listening needs no bind, and Fast Open no connect.
		portsOnly = slices.Concat(
			when(callNumber, is(unix.SYS_LISTEN), deny),
			when(callNumber, is(unix.SYS_SENDTO, unix.SYS_SENDMMSG), when(argument(3, unix.MSG_FASTOPEN), is(0), allow), deny),
			when(callNumber, is(unix.SYS_SENDMSG), when(argument(2, unix.MSG_FASTOPEN), is(0), allow), deny),
		)
	}
	// Landlock ignores metadata and a filter cannot see paths, so here it is all files or none.
	// A program that writes needs these calls, as Git does to start a repository; mounts limit it.
	var metadata code
	if !writes {
		metadata = when(callNumber, metadataCalls(), deny)
	}
	return slices.Concat(when(architecture, is(architectures[runtime.GOARCH]),
		native.always(),
		when(callNumber, is(unix.SYS_SOCKET), sockets, deny),
		// A pair is how runtimes talk to their children, but a pair for datagrams can send to any address.
		when(callNumber, is(unix.SYS_SOCKETPAIR),
			when(family, is(unix.AF_UNIX), when(kind, is(unix.SOCK_STREAM, unix.SOCK_SEQPACKET), allow), deny), deny),
		portsOnly,
		metadata,
		// What other processes share outside the file system.
		when(callNumber, is(unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
			unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL,
			unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMCTL, unix.SYS_SEMTIMEDOP), absent),
		allow,
	), absent)
}

// filterCalls puts the filter on this thread.
func filterCalls(filter code) error {
	raw, err := bpf.Assemble(filter)
	if err != nil {
		return err
	}
	instructions := make([]unix.SockFilter, len(raw))
	for i, r := range raw {
		instructions[i] = unix.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	program := unix.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}
