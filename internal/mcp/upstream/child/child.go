// Package child runs a server's process so that neither it nor anything it
// starts outlives writehold.
package child

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/lib/program"
	"github.com/writehold/writehold/internal/sandbox"
)

const (
	inputGrace  = 500 * time.Millisecond // from the end of its input to SIGTERM
	signalGrace = time.Second            // from SIGTERM to SIGKILL
	reportGrace = 250 * time.Millisecond // for the exit status and last words to arrive
)

// A Process is a running child and its descendants.
type Process struct {
	Stdin, Stdout *os.File

	cmd     *exec.Cmd
	group   *group
	scratch string // its sandbox's temporary folder, if any
	stderr  *os.File
	tail    tail
	exited  chan struct{}
	drained chan struct{} // stderr has ended, so the descendants have gone too
	stop    sync.Once
}

// Start runs command in dir with exactly the environment env, confined to box
// unless that is nil. Its standard error is copied to stderr, unless that is nil.
func Start(command, env []string, dir string, box *sandbox.Spec, stderr io.Writer) (*Process, error) {
	if len(command) == 0 {
		return nil, errors.New("it has neither a command nor a URL")
	}
	cmd := program.Command(context.Background(), dir, append([]string{find(command[0], env)}, command[1:]...)...)
	cmd.Env = append([]string{}, env...) // a nil Env would inherit ours

	inRead, inWrite, inErr := os.Pipe()
	outRead, outWrite, outErr := os.Pipe()
	errRead, errWrite, errErr := os.Pipe()
	defer closeAll(inRead, outWrite, errWrite)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = inRead, outWrite, errWrite
	p := &Process{
		Stdin: inWrite, Stdout: outRead, cmd: cmd, stderr: errRead, tail: tail{copyTo: stderr},
		exited: make(chan struct{}), drained: make(chan struct{}),
	}
	err := errors.Join(inErr, outErr, errErr)
	if err == nil && box != nil {
		p.scratch, err = box.Confine(cmd)
		defer closeAll(cmd.ExtraFiles...)
	}
	if err == nil {
		p.group, err = startInGroup(cmd, p.scratch)
	}
	if err != nil {
		os.RemoveAll(p.scratch)
		closeAll(inWrite, outRead, errRead)
		return nil, cmp.Or(program.CheckFolder(dir), err)
	}
	go func() {
		io.CopyBuffer(&p.tail, struct{ io.Reader }{errRead}, make([]byte, tailSize))
		close(p.drained)
	}()
	go func() {
		cmd.Wait()
		close(p.exited)
		p.Stop()
	}()
	return p, nil
}

// find looks name up in the child's own PATH first, as hosts do.
func find(name string, env []string) string {
	if filepath.Base(name) != name {
		return name
	}
	for _, variable := range slices.Backward(env) {
		key, folders, _ := strings.Cut(variable, "=")
		if key != "PATH" && !(runtime.GOOS == "windows" && strings.EqualFold(key, "PATH")) {
			continue
		}
		for _, folder := range filepath.SplitList(folders) {
			if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil && filepath.IsAbs(folder) {
				return path
			}
		}
		break
	}
	return name
}

// Stop closes the child's input, then asks its group to end, then kills it. It
// returns once the child has gone. Stdout ends soon after.
func (p *Process) Stop() {
	p.stop.Do(func() {
		p.Stdin.Close()
		await(inputGrace, p.exited)
		p.group.terminate()
		await(signalGrace, p.exited, p.drained)
		p.group.kill()
		p.cmd.Process.Kill() // in case it has left the group
		await(signalGrace, p.exited)
		os.RemoveAll(p.scratch)
		// A descendant that left the group may still hold the other ends.
		time.AfterFunc(signalGrace, func() { closeAll(p.Stdout, p.stderr) })
	})
}

// ExitStatus waits a moment for the child to exit and says how it did. It
// returns "" if the child is still running.
func (p *Process) ExitStatus() string {
	await(reportGrace, p.exited, p.drained)
	select {
	case <-p.exited:
		return p.cmd.ProcessState.String()
	default:
		return ""
	}
}

// StderrTail returns the end of what the child has written to its standard error.
func (p *Process) StderrTail() string { return p.tail.String() }

func await(limit time.Duration, events ...chan struct{}) {
	timeout := time.After(limit)
	for _, event := range events {
		select {
		case <-event:
		case <-timeout:
			return
		}
	}
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

const tailSize = 2048

// A tail keeps the last tailSize bytes written to it.
type tail struct {
	copyTo io.Writer // nil for nowhere

	mu   sync.Mutex
	text []byte
	cut  bool
}

// Write never fails: a child must not die because nobody reads its log.
func (t *tail) Write(text []byte) (int, error) {
	t.mu.Lock()
	t.text = append(t.text, text...)
	if excess := len(t.text) - tailSize; excess > 0 {
		t.text, t.cut = append(t.text[:0], t.text[excess:]...), true
	}
	t.mu.Unlock()
	if t.copyTo != nil {
		t.copyTo.Write(text)
	}
	return len(text), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := bytes.TrimSpace(t.text)
	if !t.cut {
		return string(text)
	}
	// Half a word could be half a secret, which nobody could recognise and hide.
	if i := bytes.IndexAny(text, " \n"); i >= 0 {
		return "…" + string(text[i:])
	}
	return "…"
}
