package sandbox

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"io"
	"net"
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
type channel struct{ *net.UnixConn }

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
func channelAt(fd int) (*channel, error) {
	file := os.NewFile(uintptr(fd), "channel")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return &channel{conn.(*net.UnixConn)}, nil
}

func (c *channel) send(value any, file *os.File) error {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(value); err != nil {
		return err
	}
	var rights []byte
	if file != nil {
		rights = unix.UnixRights(descriptor(file))
	}
	if _, _, err := c.WriteMsgUnix(binary.NativeEndian.AppendUint32(nil, uint32(body.Len())), rights, nil); err != nil {
		return err
	}
	_, err := c.Write(body.Bytes())
	return err
}

func (c *channel) receive(value any) (file *os.File, err error) {
	length, rights := make([]byte, 4), make([]byte, unix.CmsgSpace(4))
	n, rightsLength, _, _, err := c.ReadMsgUnix(length, rights)
	if err != nil {
		return nil, err
	}
	if n < len(length) {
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
	return file, gob.NewDecoder(bytes.NewReader(body)).Decode(value)
}
