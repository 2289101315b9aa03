//go:build !linux

package sandbox

import (
	"errors"
	"os"
)

var errNoBox = errors.New("only Linux can confine an agent; " +
	"run it in a container or another sandbox whose only way out is `writehold serve --proxy`")

// A Box cannot be made on this system.
type Box struct{}

func Check(func(*Box) error) error                   { return errNoBox }
func Start(_, _, _ *os.File) (*Box, error)           { return nil, errNoBox }
func (*Box) Socket(_, _, _ int) (*os.File, error)    { return nil, errNoBox }
func (*Box) FarSocket(_, _, _ int) (*os.File, error) { return nil, errNoBox }
func (*Box) Listen(string) (*os.File, error)         { return nil, errNoBox }
func (*Box) Run(Command) error                       { return errNoBox }
func (*Box) Wait() (Status, error)                   { return Status{}, errNoBox }
func (*Box) Close()                                  {}
func (s Status) Exit()                               { os.Exit(s.Code) }

// FullScreen is never reached.
func (b *Box) FullScreen() bool { return false }
