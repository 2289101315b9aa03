package layout

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// maxSlots is how many execs may run in one project at once.
const maxSlots = 256

// A slot is a folder that one exec of a project has to itself. Two overlays cannot share their upper folder, so
// execs that run at the same time have different caches.
//
//	lock     held while the exec runs
//	journal  what is left to do at its end
//	report   what the person has not been told yet
//	run/     the home folder and copies, for one exec
//	kept/    caches, and what else lasts
type slot struct {
	dir  string
	lock *os.File
}

// takeSlot returns the project's first free slot, and what there is to say of execs that were killed.
func takeSlot(store, project string) (taken *slot, report []string, err error) {
	sum := sha256.Sum256([]byte(project))
	folder := filepath.Join(store, fmt.Sprintf("%.40s-%x", slug(filepath.Base(project)), sum[:8]))
	for n := range maxSlots {
		dir := filepath.Join(folder, strconv.Itoa(n))
		if taken != nil && !exists(dir) {
			break
		}
		s, err := lockSlot(dir)
		if err != nil {
			return nil, nil, err
		}
		if s == nil {
			continue
		}
		if s.recover() {
			removeAll(dir + "/kept/upper") // the machine may have lost power, and overlays are not synced
		}
		if text, err := readFile(dir + "/report"); err == nil {
			report = append(report, "An earlier exec of this project was cut short, and writehold tidied up after it:")
			report = append(report, strings.Split(text, "\n")...)
			os.Remove(dir + "/report")
		}
		if taken == nil {
			taken = s
		} else {
			s.lock.Close()
		}
	}
	if taken == nil {
		return nil, nil, fmt.Errorf("%d execs are running in it, or %s cannot be locked", maxSlots, folder)
	}
	return taken, report, removeAll(taken.dir + "/run")
}

// lockSlot returns nil if the slot is in use.
func lockSlot(dir string) (*slot, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(dir+"/lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if !lock(file, false) {
		return nil, file.Close()
	}
	return &slot{dir, file}, nil
}

// recover finishes for an exec that could not, and reports whether there was one.
func (s *slot) recover() bool {
	j, err := loadJournal(s.dir)
	if errors.Is(err, os.ErrNotExist) {
		return false
	}
	report := []string{"Its notes are damaged, so look at the project's git config, hooks and agent settings yourself."}
	if err == nil {
		report = j.finish()
	}
	if len(report) > 0 {
		writeFile(s.dir+"/report", strings.Join(report, "\n"))
	}
	s.clear()
	return true
}

func (s *slot) clear() {
	os.Remove(s.dir + "/journal")
	removeAll(s.dir + "/run")
}

// sweepArgument starts writehold as the sweeper of a slot.
const sweepArgument = "exec-sweep"

// startSweeper leaves a shell waiting, which has writehold finish the journal once hold is closed everywhere. Init
// closes it as it ends, and the pause lets the kernel end the rest of the inside. Calling stop ends the shell.
func (s *slot) startSweeper(program string) (hold *os.File, stop func()) {
	if program == "" {
		return nil, func() {}
	}
	const script = `read -r _ || { sleep 0.2; exec "$0" "$@"; }`
	shell := exec.Command("/bin/sh", "-c", script, program, sweepArgument, s.dir)
	shell.Dir, shell.Env, shell.SysProcAttr = "/", []string{"PATH=/usr/bin:/bin"}, ownSession()
	waiting, hold, err := os.Pipe()
	if err == nil {
		defer waiting.Close()
		shell.Stdin = waiting
		err = shell.Start()
	}
	if err != nil {
		hold.Close()
		return nil, func() {} // the next exec still finds the journal
	}
	return hold, func() {
		hold.WriteString("\n")
		hold.Close()
		shell.Wait()
	}
}

// SweepIfAsked does the work of a sweeper and exits, if this process was started as one.
func SweepIfAsked() {
	if len(os.Args) != 3 || os.Args[1] != sweepArgument {
		return
	}
	for tries := 0; tries < 50 && exists(os.Args[2]+"/journal"); tries++ {
		if s, _ := lockSlot(os.Args[2]); s != nil {
			s.recover()
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	os.Exit(0)
}

// slug is a path with a dash for all but letters and digits, as Claude Code names a project's folder.
func slug(path string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, path)
}
