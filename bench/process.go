package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/writehold/writehold/bench/skim"
)

// A child is a server on stdio. All callers share its one session.
type child struct {
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	writing sync.Mutex
	waiting sync.Map      // of request ids to chan []byte
	ended   chan struct{} // closed when its output ends
}

func startChild(cmd *exec.Cmd) (*child, error) {
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &child{cmd: cmd, stdin: stdin, ended: make(chan struct{})}
	go func() {
		defer close(c.ended)
		for lines := skim.Lines(stdout); lines.Scan(); {
			if reply, ok := c.waiting.LoadAndDelete(string(responseID(lines.Bytes()))); ok {
				reply.(chan []byte) <- bytes.Clone(lines.Bytes())
			}
		}
	}()
	return c, nil
}

func (c *child) request(id, message []byte) ([]byte, error) {
	reply := make(chan []byte, 1)
	c.waiting.Store(string(id), reply)
	if err := c.notify(message); err != nil {
		return nil, err
	}
	select {
	case response := <-reply:
		return response, nil
	case <-c.ended:
		return nil, errors.New("the relay closed its output")
	case <-time.After(patience):
		return nil, errors.New("the relay did not answer")
	}
}

func (c *child) notify(message []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := c.stdin.Write(append(message, '\n'))
	return err
}

func (c *child) isModern() bool { return false }

func (c *child) stop() {
	c.stdin.Close()
	awaitExit(c.cmd)
}

func awaitExit(cmd *exec.Cmd) {
	defer time.AfterFunc(patience, func() { cmd.Process.Kill() }).Stop()
	cmd.Wait()
}

// A listener is a server on HTTP, which says where it listens.
type listener struct {
	cmd     *exec.Cmd
	address string
}

func startListener(cmd *exec.Cmd) (*listener, error) {
	l, _, err := startAnnouncing(cmd, `listening on http://([\d.:]+)`)
	return l, err
}

// startAnnouncing waits until what a server prints matches a pattern, whose first group is its address.
func startAnnouncing(cmd *exec.Cmd, pattern string) (*listener, []string, error) {
	printed, writeEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	log := cmd.Stderr
	cmd.Stdout, cmd.Stderr = writeEnd, writeEnd
	err = cmd.Start()
	writeEnd.Close()
	if err != nil {
		printed.Close()
		return nil, nil, err
	}
	found := make(chan []string, 1)
	go func() {
		defer printed.Close()
		defer close(found)
		announcement, text := regexp.MustCompile(pattern), ""
		for lines := skim.Lines(io.TeeReader(printed, log)); lines.Scan(); {
			text += lines.Text() + "\n"
			if announcement.MatchString(text) {
				found <- announcement.FindStringSubmatch(text)
				io.Copy(log, printed)
				return
			}
		}
	}()
	defer time.AfterFunc(patience, func() { cmd.Process.Kill() }).Stop()
	match, ok := <-found
	if !ok {
		return nil, nil, fmt.Errorf("%s did not listen: %v", cmd, cmd.Wait())
	}
	return &listener{cmd, match[1]}, match, nil
}

func (l *listener) stop() {
	if l.cmd.Process.Signal(os.Interrupt) != nil {
		// Windows has no such signal. Give the last reads time to reach the record.
		time.Sleep(time.Second)
		l.cmd.Process.Kill()
	}
	awaitExit(l.cmd)
}

// residentMiB returns the memory that a process holds, without its children's.
func residentMiB(pid int) (float64, error) { return statusMiB(pid, "VmRSS") }

// statusMiB returns one of the kernel's figures for a process's memory.
func statusMiB(pid int, name string) (float64, error) {
	if runtime.GOOS != "linux" {
		return 0, errors.ErrUnsupported
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := regexp.MustCompile(name + `:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0, errors.Join(errors.New("the process reports no memory"), err)
	}
	kib, err := strconv.ParseFloat(string(match[1]), 64)
	return kib / 1024, err
}

// cpuTime returns how long a process's threads have run.
func cpuTime(pid int) (total time.Duration, err error) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	if len(threads) == 0 {
		return 0, errors.ErrUnsupported
	}
	for _, thread := range threads {
		var ran time.Duration
		text, _ := os.ReadFile(thread) // it may have ended
		fmt.Sscan(string(text), &ran)
		total += ran
	}
	return total, nil
}
