// Package terminal asks the person at the keyboard.
//
// It talks to the controlling terminal and never to standard input, so an
// answer cannot be piped in, and a redirected command can still ask.
package terminal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strings"

	"golang.org/x/term"
)

// ErrNone reports a process that has no terminal.
var ErrNone = errors.New("there is no terminal to ask on")

type terminal struct{ in, out *os.File }

func open() (terminal, error) {
	inName, outName := "/dev/tty", "/dev/tty"
	if runtime.GOOS == "windows" {
		inName, outName = "CONIN$", "CONOUT$"
	}
	in, err := os.OpenFile(inName, os.O_RDWR, 0)
	if err != nil {
		return terminal{}, ErrNone
	}
	out, err := os.OpenFile(outName, os.O_WRONLY, 0)
	if err != nil {
		in.Close()
		return terminal{}, ErrNone
	}
	return terminal{in, out}, nil
}

func (t terminal) close() {
	t.in.Close()
	t.out.Close()
}

// Ask prints a prompt and returns the line typed, trimmed.
func Ask(prompt string) (string, error) {
	t, err := open()
	if err != nil {
		return "", err
	}
	defer t.close()
	fmt.Fprint(t.out, prompt)
	// A byte at a time, so that what is typed ahead stays for the next prompt.
	var line []byte
	for next := make([]byte, 1); ; line = append(line, next[0]) {
		if _, err := io.ReadFull(t.in, next); err != nil {
			fmt.Fprintln(t.out)
			return "", errors.New("no answer was given")
		}
		if next[0] == '\n' {
			return strings.TrimSpace(string(line)), nil
		}
	}
}

// Confirm asks a question whose answer is no unless it is plainly yes.
func Confirm(question string) (bool, error) {
	answer, err := Ask(question + " [y/N] ")
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"), err
}

// Secret is Ask without echo.
func Secret(prompt string) ([]byte, error) {
	t, err := open()
	if err != nil {
		return nil, err
	}
	defer t.close()
	fd := int(t.in.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return nil, ErrNone
	}
	// Ctrl-C would otherwise leave the person's shell without echo.
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt)
	defer func() {
		signal.Stop(interrupted)
		close(interrupted)
	}()
	go func() {
		if _, ok := <-interrupted; ok {
			term.Restore(fd, before)
			os.Exit(130)
		}
	}()

	if err := stopEcho(fd); err != nil {
		return nil, err
	}
	defer term.Restore(fd, before)
	fmt.Fprint(t.out, prompt)
	defer fmt.Fprintln(t.out)
	secret, err := term.ReadPassword(fd)
	return append([]byte{}, secret...), err
}
