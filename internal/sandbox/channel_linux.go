package sandbox

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/gob"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// An order asks init for one thing.
type order struct {
	Socket *socketOrder
	Run    *runOrder
	Signal syscall.Signal // for the command
	// Foreground goes with SIGCONT, and says whether the command may now use its terminal.
	Foreground bool

	held *os.File // goes with Run
}

type socketOrder struct {
	Domain, Kind, Protocol int
	Far                    bool
}

type runOrder struct {
	Args, Env []string
	Dir       string
	Mounts    []Mount
	Terminal  *terminalOrder // nil for none
}

func (c Command) order() *runOrder {
	return &runOrder{Args: c.Args, Env: c.Env, Dir: c.Dir, Mounts: c.Mounts}
}

type terminalOrder struct {
	Streams    [3]bool // which of them it is
	Modes      unix.Termios
	Size       unix.Winsize
	Foreground bool
}

// A report is init's answer to an order, or its news of the command.
type report struct {
	Errno   syscall.Errno // of socket or exec
	Failure string        // of anything else
	Unable  bool          // the failure is the machine's, and no command would run
	Status  unix.WaitStatus
}

// A channel carries values between a Box and its init, each with at most one open file.
// They are in gob, since arguments and paths need not be UTF-8.
type channel struct {
	*os.File
	raw syscall.RawConn

	// One of each lasts, since describing a type takes longer than sending a value.
	encoder        *gob.Encoder
	decoder        *gob.Decoder
	sent, received bytes.Buffer
}

func newChannel() (ours *channel, theirs *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	ours, err = channelAt(pair[0])
	if err != nil {
		unix.Close(pair[1])
		return nil, nil, err
	}
	return ours, os.NewFile(uintptr(pair[1]), "channel"), nil
}

// channelAt takes over a descriptor.
func channelAt(fd int) (_ *channel, err error) {
	unix.CloseOnExec(fd)
	if err := unix.SetNonblock(fd, true); err != nil { // so that Close ends a wait
		unix.Close(fd)
		return nil, os.NewSyscallError("fcntl", err)
	}
	c := &channel{File: os.NewFile(uintptr(fd), "channel")}
	c.encoder, c.decoder = gob.NewEncoder(&c.sent), gob.NewDecoder(&c.received)
	c.raw, err = c.SyscallConn()
	return c, err
}

func (c *channel) send(value any, file *os.File) error {
	defer c.sent.Reset()
	if err := c.encoder.Encode(value); err != nil {
		return err
	}
	var rights []byte
	if file != nil {
		rights = unix.UnixRights(descriptor(file))
	}
	length := binary.NativeEndian.AppendUint32(nil, uint32(c.sent.Len()))
	err := whenReady(c.raw.Write, func(fd int) error { return unix.Sendmsg(fd, length, rights, nil, unix.MSG_NOSIGNAL) })
	if err != nil {
		return err
	}
	_, err = c.Write(c.sent.Bytes())
	return err
}

func (c *channel) receive(value any) (file *os.File, err error) {
	length, rights := make([]byte, 4), make([]byte, unix.CmsgSpace(4))
	var n, rightsLength int
	err = whenReady(c.raw.Read, func(fd int) (err error) {
		n, rightsLength, _, _, err = unix.Recvmsg(fd, length, rights, unix.MSG_CMSG_CLOEXEC)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case n == 0:
		return nil, io.EOF
	case n < len(length):
		return nil, io.ErrUnexpectedEOF
	}
	if messages, _ := unix.ParseSocketControlMessage(rights[:rightsLength]); len(messages) > 0 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) > 0 {
			file = os.NewFile(uintptr(fds[0]), "sandbox")
		}
	}
	body := make([]byte, binary.NativeEndian.Uint32(length))
	if _, err := io.ReadFull(c, body); err != nil {
		return file, err
	}
	c.received = *bytes.NewBuffer(body)
	return file, c.decoder.Decode(value)
}

// whenReady makes a system call through a RawConn's Read or Write, which waits until the call would not block.
func whenReady(through func(func(fd uintptr) bool) error, call func(fd int) error) (err error) {
	waitErr := through(func(fd uintptr) bool {
		err = call(int(fd))
		return err != unix.EAGAIN
	})
	return cmp.Or(waitErr, err)
}
