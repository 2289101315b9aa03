package harness

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// PeakMiB returns the most memory that a live process has ever had resident.
// It would have lived under any cap above that.
func (p *Process) PeakMiB() int {
	p.t.Helper()
	return p.statusMiB("VmHWM")
}

// CPU returns the processor time that a live process has used.
func (p *Process) CPU() time.Duration {
	p.t.Helper()
	stat, err := os.ReadFile(p.proc("stat"))
	check(p.t, err)
	var user, system time.Duration // in hundredths of a second
	_, after, _ := strings.Cut(string(stat), ") ")
	_, err = fmt.Sscan(strings.Join(strings.Fields(after)[11:13], " "), &user, &system)
	check(p.t, err)
	return (user + system) * 10 * time.Millisecond
}

func (p *Process) proc(name string) string { return fmt.Sprint("/proc/", p.cmd.Process.Pid, "/", name) }

func (p *Process) statusMiB(field string) int {
	p.t.Helper()
	status, err := os.ReadFile(p.proc("status"))
	check(p.t, err)
	kib := numbers(regexp.MustCompile(field+`:\s*(\d+) kB`), string(status))
	if len(kib) == 0 {
		p.t.Fatalf("%s has ended", p)
	}
	return kib[0] >> 10
}

// Metered is the variable under which Go's runtime tells a Meter, on stderr, of its heap and goroutines.
const Metered = "GODEBUG=gctrace=1,schedtrace=7000,scheddetail=1"

// A Meter watches a process that was started with Metered.
type Meter struct {
	process               *Process
	from                  int // in its stderr
	resident, descriptors []int
}

// Holdings are the medians of what a process held while a Meter watched it.
type Holdings struct {
	ResidentMiB             int // without mapped files
	HeapMiB                 int // that outlived a collection
	Goroutines, Descriptors int
}

// Meter begins to watch the process.
func (p *Process) Meter() *Meter { return &Meter{process: p, from: len(p.Stderr())} }

// Sample notes what the system says of the process now.
func (m *Meter) Sample() {
	p := m.process
	p.t.Helper()
	open, err := os.ReadDir(p.proc("fd"))
	check(p.t, err)
	m.resident, m.descriptors = append(m.resident, p.statusMiB("RssAnon")), append(m.descriptors, len(open))
}

var (
	liveHeap      = regexp.MustCompile(`\d+->\d+->(\d+) MB`)
	liveGoroutine = regexp.MustCompile(`G\d+: status=[1-4]\(`) // ready, running, in a system call or waiting
)

// Holdings sums up the samples, and what the runtime has said meanwhile.
func (m *Meter) Holdings() Holdings {
	p := m.process
	p.t.Helper()
	trace := p.Stderr()[m.from:]
	var goroutines []int
	for _, listing := range strings.Split(trace, "SCHED ")[1:] {
		goroutines = append(goroutines, len(liveGoroutine.FindAllStringIndex(listing, -1)))
	}
	median := func(what string, values []int) int {
		slices.Sort(values)
		if len(values) == 0 || values[len(values)/2] == 0 {
			p.t.Fatalf("no measure of the %s of %s: the time was too short, or Go's trace has changed", what, p)
		}
		return values[len(values)/2]
	}
	return Holdings{
		median("memory", m.resident), median("heap", numbers(liveHeap, trace)),
		median("goroutines", goroutines), median("descriptors", m.descriptors),
	}
}

// numbers returns the digits that a pattern captures at each match.
func numbers(pattern *regexp.Regexp, text string) (found []int) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		n, _ := strconv.Atoi(match[1]) // only digits
		found = append(found, n)
	}
	return found
}
