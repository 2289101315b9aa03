package harness

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"testing"

	"github.com/creack/pty"
)

// An Output is what a finished command left.
type Output struct {
	Stdout, Stderr string
	Code           int

	t       testing.TB
	command string
}

// CLI runs writehold to its end, with no terminal and no input.
func (w *World) CLI(args ...string) Output {
	w.T.Helper()
	return w.CLIWithInput("", args...)
}

// CLIWithInput is CLI with text on standard input.
func (w *World) CLIWithInput(input string, args ...string) Output {
	w.T.Helper()
	return w.Program(input, w.Argv(args...)...).Output()
}

// As runs a signing command with a person's key and no prompt.
func (w *World) As(person string, args ...string) Output {
	w.T.Helper()
	end := slices.Index(args, "--")
	if end < 0 {
		end = len(args)
	}
	return w.CLI(slices.Concat(args[:end], []string{"--key", w.Key(person), "--yes"}, args[end:])...)
}

// Text is stdout followed by stderr.
func (o Output) Text() string { return o.Stdout + o.Stderr }

// OK ends the test unless the command succeeded.
func (o Output) OK() Output {
	o.t.Helper()
	return o.Exits(0)
}

// Exits ends the test unless the command exited with code.
func (o Output) Exits(code int) Output {
	o.t.Helper()
	if o.Code != code {
		o.t.Fatalf("%s exited with %d, want %d:\n%s", o.command, o.Code, code, o.Text())
	}
	return o
}

// Says fails the test unless the output holds every one of parts.
func (o Output) Says(parts ...string) Output {
	o.t.Helper()
	Contains(o.t, o.Text(), parts...)
	return o
}

// JSON decodes the stdout of a command that succeeded.
func (o Output) JSON(into any) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.OK().Stdout), into); err != nil {
		o.t.Fatalf("%s: %v:\n%s", o.command, err, o.Stdout)
	}
}

// A Terminal is writehold with a person at the keyboard.
type Terminal struct {
	*Process
	keyboard io.Writer
	drained  chan struct{}
	seen     int // how much of the screen earlier prompts used up
}

// Terminal starts writehold on a pseudo-terminal.
func (w *World) Terminal(args ...string) *Terminal {
	w.T.Helper()
	return w.onTerminal(w.Argv(args...))
}

func (w *World) onTerminal(argv []string) *Terminal {
	w.T.Helper()
	outer, inner, err := pty.Open()
	if errors.Is(err, pty.ErrUnsupported) {
		w.T.Skip("this system has no pseudo-terminals")
	}
	check(w.T, err)
	defer inner.Close()
	w.handOver(inner.Name())
	w.T.Cleanup(func() { outer.Close() })
	cmd := w.command(argv)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = inner, inner, inner
	cmd.SysProcAttr = ownSession(true)
	term := &Terminal{Process: w.start(cmd), keyboard: outer, drained: make(chan struct{})}
	go func() {
		io.Copy(&term.stderr, outer)
		close(term.drained)
	}()
	return term
}

// Answer waits for new text that matches the regular expression prompt, in any
// letter case, and then types a line.
func (term *Terminal) Answer(prompt, line string) *Terminal {
	term.t.Helper()
	pattern := regexp.MustCompile("(?i)" + prompt)
	Eventually(term.t, "the prompt "+prompt, func() bool {
		screen := term.Stderr()
		if !pattern.MatchString(screen[term.seen:]) {
			return false
		}
		term.seen = len(screen)
		return true
	})
	_, err := io.WriteString(term.keyboard, line+"\n")
	check(term.t, err)
	return term
}

// Finish waits for the command to end. Stdout is all that the screen showed.
func (term *Terminal) Finish() Output {
	term.t.Helper()
	code := term.ExitCode()
	<-term.drained
	return Output{Stdout: term.Stderr(), Code: code, t: term.t, command: term.String()}
}
