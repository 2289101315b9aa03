package sandbox

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/writehold/writehold/internal/lib/job"
)

// forwarded are the signals that are meant for the command when they reach this process.
var forwarded = []os.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP,
}

// catch leaves alone what was ignored at the start, as under nohup.
func catch(c chan os.Signal, signals ...os.Signal) {
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(c, sig)
		}
	}
}

// Wait stands in for the command towards the shell: it passes signals on, and stops when the command does.
// When it returns, nothing is left inside and the terminal is as it was.
func (b *Box) Wait() (Status, error) {
	defer b.Close()
	defer signal.Stop(b.signals)
	changes := make(chan unix.WaitStatus)
	go func() {
		defer close(changes)
		for {
			var event report
			if _, err := b.events.receive(&event); err != nil {
				return
			}
			changes <- event.Status
		}
	}()
	askedToStop := false
	for {
		select {
		case sig := <-b.signals:
			switch sig {
			case unix.SIGWINCH:
				b.terminal.resize()
			case unix.SIGCONT:
				b.terminal.retake()
			default:
				askedToStop = askedToStop || sig == unix.SIGTSTP
				b.signal(order{Signal: sig.(syscall.Signal)})
			}
		case status, ok := <-changes:
			switch {
			case !ok:
				return Status{}, fmt.Errorf("the sandbox ended before its command: %v", b.reap())
			case status.Signaled():
				return Status{Code: 128 + int(status.Signal()), Signal: status.Signal()}, nil
			case status.Exited():
				return Status{Code: status.ExitStatus()}, nil
			case b.terminal != nil || askedToStop: // otherwise nobody is there to type fg
				b.stopped(status.StopSignal())
				askedToStop = false
			}
		}
	}
}

// signal needs no answer: if the Box has ended, Wait is about to hear.
func (b *Box) signal(o order) { _, _, _ = b.ask(o) }

// stopped returns once the command runs again.
func (b *Box) stopped(cause syscall.Signal) {
	t := b.terminal
	wantsTerminal := t != nil && (cause == unix.SIGTTIN || cause == unix.SIGTTOU)
	if wantsTerminal {
		t.wanted = true
	} else {
		cause = unix.SIGTSTP // unlike SIGSTOP, it does nothing where no shell could continue us
	}
	if !wantsTerminal || !t.inForeground() {
		// A raw terminal has not told the rest of the job, such as a script that started us, of Ctrl-Z.
		wholeJob := t.release()
		stop := func() { job.Stop(cause, wholeJob) }
		if b.pause == nil {
			stop()
		} else {
			b.pause(stop)
		}
	}
	if wantsTerminal && !t.inForeground() {
		time.Sleep(100 * time.Millisecond) // it will stop again, and if our shell has gone we will not
	}
	t.resize()
	b.signal(order{Signal: unix.SIGCONT, Foreground: t.take()})
}

// Exit ends this process as the command ended. A shell leaves a loop only if SIGINT really killed its child.
func (s Status) Exit() {
	// This process holds secrets, and must leave no core file.
	if s.Signal != 0 && unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) == nil {
		runtime.LockOSThread()
		job.ActByDefault(s.Signal)
		_ = unix.Tgkill(os.Getpid(), unix.Gettid(), s.Signal)
	}
	os.Exit(s.Code)
}
