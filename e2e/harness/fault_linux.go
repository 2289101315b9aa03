package harness

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/writehold/writehold/internal/testenv"
)

// A Step is a moment in a process's work.
type Step struct {
	Op   Op
	Nth  int  // counting from 1, and anew at an Arrival
	Late bool // it comes after an Arrival
}

func (s Step) String() string {
	if s.Late {
		return fmt.Sprintf("late %s %d", s.Op, s.Nth)
	}
	return fmt.Sprintf("%s %d", s.Op, s.Nth)
}

// A Harm is what happens at a Step.
type Harm string

// The harms. What was written before a failed sync stays in the file, so a commit can report failure and persist.
const (
	Kill          Harm = "kill"
	PowerCut      Harm = "power cut"       // a kill, and the store goes back to its last sync
	OneError      Harm = "one error"       // EIO
	ErrorThenKill Harm = "error then kill" // EIO, and a kill at the next step
	FailingSyncs  Harm = "failing syncs"   // EIO from every sync, until Mend
	FullDisk      Harm = "full disk"       // ENOSPC from every write, until Mend

	TornWrite      Harm = "torn write"      // a power cut that keeps some of what was not synced
	DamagedLog     Harm = "damaged log"     // a kill, and the write-ahead log loses what was synced. On PostgreSQL, see Rewind
	LostConnection Harm = "lost connection" // every connection to PostgreSQL closes
	DatabaseCrash  Harm = "database crash"  // PostgreSQL stops dead, and recovers

	Stop  Harm = "stop"   // SIGSTOP
	CtrlZ Harm = "Ctrl-Z" // SIGTSTP
)

// EndsTheMachine reports whether no process outlives the harm.
func (h Harm) EndsTheMachine() bool { return h == PowerCut || h == TornWrite || h == DamagedLog }

// Harms lists what can happen at each kind of step.
var Harms = map[Op][]Harm{
	Write:   {Kill, PowerCut, TornWrite, OneError, ErrorThenKill, FullDisk},
	Sync:    {Kill, PowerCut, TornWrite, DamagedLog, OneError, ErrorThenKill, FailingSyncs},
	Arrival: {Kill, PowerCut, TornWrite, DamagedLog},
}

// HarmsOnPostgres is Harms for a World whose store is at the end of a Wire.
var HarmsOnPostgres = map[Op][]Harm{
	Write:   {Kill},
	Query:   {Kill, LostConnection},
	Commit:  {Kill, LostConnection, DatabaseCrash, DamagedLog},
	Arrival: {Kill, LostConnection, DatabaseCrash, DamagedLog},
}

// A Fault is a harm at a step. The zero Fault never comes.
type Fault struct {
	Harm Harm
	At   Step
	Seed uint64 // chooses the bytes that are torn or damaged
}

// A Mortal is writehold with a Fault ahead of it. Its death fails no test.
type Mortal struct {
	*Process
	world  *World
	input  io.WriteCloser
	output *os.File
	lines  *bufio.Reader
	lastID int

	mu                       sync.Mutex
	fault                    Fault
	steps                    []Step
	counts                   map[Op]int
	armed, late, hit, killed bool
	synced                   map[string][]byte // the store's files at the last sync; nil for an absent one
}

// MortalCLI starts a command, whose steps count from its start.
func (w *World) MortalCLI(fault Fault, args ...string) *Mortal {
	w.T.Helper()
	return w.startMortal(&Mortal{fault: fault, armed: true}, args)
}

// MortalRun starts `writehold run` and initializes it. Its steps count from then on.
func (w *World) MortalRun(fault Fault, args ...string) *Mortal {
	w.T.Helper()
	m, started := w.TryMortalRun(fault, args...)
	if !started {
		w.T.Fatal("initialize failed")
	}
	return m
}

// TryMortalRun is MortalRun for a store that may not open.
func (w *World) TryMortalRun(fault Fault, args ...string) (m *Mortal, started bool) {
	w.T.Helper()
	m = w.startMortal(&Mortal{fault: fault}, append([]string{"run"}, args...))
	greeting, _ := m.request("initialize", fmt.Sprintf(`{"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"harness","version":"1.0.0"}}`, Revision))
	if greeting.Get("result") == "" {
		return m, false
	}
	fmt.Fprintln(m.input, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.armed = true
	return m, true
}

// MortalProxy starts an anonymous `writehold serve --proxy`. Its steps count from when it listens.
func (w *World) MortalProxy(fault Fault) (*Mortal, *Proxy) {
	w.T.Helper()
	m := w.startMortal(&Mortal{fault: fault}, []string{"serve", "--anonymous", "--listen", "127.0.0.1:0", "--proxy", "127.0.0.1:0"})
	Eventually(w.T, "serve to listen", func() bool { return listening.MatchString(m.Stderr()) })
	p := w.proxyOf(&Gateway{Process: m.Process})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.armed = true
	return m, p
}

func (w *World) startMortal(m *Mortal, args []string) *Mortal {
	t := w.T
	t.Helper()
	m.world, m.counts = w, map[Op]int{}
	if m.fault.Harm == PowerCut || m.fault.Harm == TornWrite {
		m.synced = map[string][]byte{}
		for _, name := range []string{"writehold.db", "writehold.db-wal", "log-end"} {
			check(t, m.noteSync(filepath.Join(w.State, name)))
		}
	}
	cmd := w.command(w.Argv(args...))
	cmd.SysProcAttr = nil // Linux schedules a session of its own without regard to nice
	if m.fault.Harm == CtrlZ {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // a job, as a shell would make it
	}
	input, err := cmd.StdinPipe()
	check(t, err)
	output, written, err := os.Pipe()
	check(t, err)
	defer written.Close()
	cmd.Stdout, m.input, m.output, m.lines = written, input, output, bufio.NewReader(output)

	listener, err := intercepting(func() { m.Process = w.start(cmd) })
	testenv.Need(t, "the right to intercept system calls", err)
	if m.Process == nil {
		t.FailNow() // start has said why
	}
	if w.Wire != nil {
		w.Wire.SetTap(m.tap)
	}
	stopped, stop, err := os.Pipe()
	check(t, err)
	answered := make(chan error, 1)
	go func() { answered <- answer(listener, stopped, m.step) }()
	t.Cleanup(func() {
		m.Kill()
		if err := errors.Join(stop.Close(), <-answered, stopped.Close(), listener.Close(), output.Close()); err != nil {
			t.Error(err)
		}
	})
	return m
}

// Step counts a step, does the harm that is due, and returns the error that the step is to fail with, if any.
// System calls come here by themselves. A server's Handler reports an Arrival.
func (m *Mortal) Step(op Op) (failure syscall.Errno) { return m.step(op, "") }

// tap makes steps of what passes between the process and PostgreSQL.
func (m *Mortal) tap(data []byte, toServer bool) (arrive bool) {
	switch {
	case toServer:
		return m.Step(Query) == 0
	case bytes.Contains(data, []byte("C\x00\x00\x00\x0bCOMMIT\x00")):
		return m.Step(Commit) == 0
	}
	return true
}

func (m *Mortal) step(op Op, file string) (failure syscall.Errno) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.armed && !m.killed {
		m.counts[op]++
		step := Step{op, m.counts[op], m.late}
		m.steps = append(m.steps, step)
		if op == Arrival {
			m.late, m.counts = true, map[Op]int{}
		}
		failure = m.harm(op, step == m.fault.At)
	}
	if m.killed {
		return syscall.EIO
	}
	if _, followed := m.synced[file]; followed && op == Sync && failure == 0 {
		if err := m.noteSync(file); err != nil {
			m.t.Error(err)
		}
	}
	return failure
}

func (m *Mortal) harm(op Op, due bool) syscall.Errno {
	m.hit = m.hit || due
	switch harm := m.fault.Harm; {
	case !m.hit:
	case harm == FullDisk && op == Write:
		return syscall.ENOSPC
	case harm == FailingSyncs && op == Sync, due && (harm == OneError || harm == ErrorThenKill):
		return syscall.EIO
	case due && (harm == LostConnection || harm == DatabaseCrash):
		if harm == DatabaseCrash {
			m.world.Wire.CutWhile(m.world.Postgres.Crash) // which would wait for a client that the tap keeps silent
		} else {
			m.world.Wire.Cut()
		}
		if op != Arrival {
			return syscall.EIO
		}
	case due && harm == Stop:
		m.cmd.Process.Signal(syscall.SIGSTOP)
	case due && harm == CtrlZ:
		m.cmd.Process.Signal(syscall.SIGTSTP)
	case harm == Kill, harm == ErrorThenKill, harm.EndsTheMachine():
		m.cmd.Process.Kill()
		m.killed = true
	}
	return 0
}

func (m *Mortal) noteSync(path string) (err error) {
	m.synced[path], err = readIfThere(path)
	return err
}

// PID returns its process id.
func (m *Mortal) PID() int { return m.cmd.Process.Pid }

// Hit reports whether the fault has come.
func (m *Mortal) Hit() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.hit
}

// Mend lets the process work unharmed from now on.
func (m *Mortal) Mend() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.armed = false
}

// Steps returns those that have been counted.
func (m *Mortal) Steps() []Step {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.steps)
}

// Call calls a tool. It is not answered if the process ends first.
func (m *Mortal) Call(tool, arguments string) (result Result, answered bool) {
	m.t.Helper()
	message, answered := m.request("tools/call", fmt.Sprintf(`{"name":%s,"arguments":%s}`, Quote(tool), arguments))
	if answered {
		result = newResult(m.t, message)
	}
	return result, answered
}

func (m *Mortal) request(method, params string) (response Message, answered bool) {
	m.t.Helper()
	m.lastID++
	fmt.Fprintf(m.input, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", m.lastID, method, params) // it may be dead
	m.output.SetReadDeadline(time.Now().Add(Patience))
	for {
		line, err := m.lines.ReadString('\n')
		if err == io.EOF {
			return Message{}, false
		}
		check(m.t, err)
		response = parse(line, nil)
		if response.ID == fmt.Sprint(m.lastID) && response.Method == "" {
			return response, true
		}
	}
}

// Finish ends the process's input and waits for it to end, by itself or by its fault.
func (m *Mortal) Finish() Output {
	m.t.Helper()
	m.input.Close()
	m.output.SetReadDeadline(time.Now().Add(Patience))
	rest, err := io.ReadAll(m.lines)
	check(m.t, err)
	code := m.ExitCode()

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.killed && m.fault.Harm.EndsTheMachine() {
		m.harmFiles()
	}
	m.synced, m.fault.Harm = nil, ""
	return Output{string(rest), m.Stderr(), code, m.t, m.String()}
}

// harmFiles leaves the store as the machine finds it when it starts again.
func (m *Mortal) harmFiles() {
	random := rand.New(rand.NewPCG(m.fault.Seed, uint64(len(m.steps))))
	database := filepath.Join(m.world.State, "writehold.db")
	for _, path := range slices.Sorted(maps.Keys(m.synced)) {
		content := m.synced[path]
		if m.fault.Harm == TornWrite {
			written, err := readIfThere(path)
			check(m.t, err)
			content = torn(random, content, written)
		}
		check(m.t, os.WriteFile(path, content, 0o600))
	}
	if m.fault.Harm == DamagedLog {
		check(m.t, damage(random, database+"-wal"))
	}
	check(m.t, os.RemoveAll(database+"-shm"))
}
