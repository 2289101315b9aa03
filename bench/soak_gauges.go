package main

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// gauges watch what the gateway under a soak holds. They are read between the agent's calls, so as not to slow one.
type gauges struct {
	pid     int
	state   string   // the store's folder
	store   *sql.DB  // which is only read
	own     string   // the gateway's address
	servers []string // and those that it dials

	readAt       time.Time
	step, ever   holdings // the most since the last line of the table, and of all lines
	seq          int64    // the last record that has been counted
	good, others int64    // bytes of records
	err          error
}

// holdings are in MiB, or counts.
type holdings struct{ resident, children, sockets, descriptors, programs float64 }

func (h holdings) atLeast(o holdings) holdings {
	return holdings{
		max(h.resident, o.resident), max(h.children, o.children), max(h.sockets, o.sockets),
		max(h.descriptors, o.descriptors), max(h.programs, o.programs),
	}
}

func (s *soak) newGauges(servers ...string) (g *gauges, err error) {
	g = &gauges{pid: s.gateway.cmd.Process.Pid, state: s.own("state"), own: s.gateway.address, servers: servers}
	path := filepath.Join(g.state, "writehold.db")
	g.store, err = sql.Open("sqlite", "file:"+path+"?mode=ro&_pragma=busy_timeout(5000)")
	return g, err
}

func (g *gauges) readIfDue() {
	if time.Since(g.readAt) >= time.Second {
		g.step, g.readAt = g.step.atLeast(g.look()), time.Now()
	}
}

// look counts nothing for a process that has ended.
func (g *gauges) look() (h holdings) {
	h.resident, _ = residentMiB(g.pid)
	descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", g.pid))
	h.descriptors, h.sockets = float64(len(descriptors)), mebibytes(g.queuedInSockets())
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", g.pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for _, child := range strings.Fields(string(text)) {
			pid, _ := strconv.Atoi(child)
			own, _ := statusMiB(pid, "RssAnon") // they all share one program's pages
			h.children, h.programs = h.children+own, h.programs+1
		}
	}
	return h
}

// queuedInSockets returns the bytes that the kernel holds for the gateway's ends of its connections.
func (g *gauges) queuedInSockets() (total int64) {
	table, _ := os.ReadFile("/proc/net/tcp")
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		local, remote := loopbackAddress(fields[1]), loopbackAddress(fields[2])
		if local == g.own || slices.Contains(g.servers, remote) {
			var unsent, unread int64
			fmt.Sscanf(fields[4], "%x:%x", &unsent, &unread)
			total += unsent + unread
		}
	}
	return total
}

// loopbackAddress reads an address of /proc/net/tcp, of which only the port matters.
func loopbackAddress(hex string) string {
	_, digits, _ := strings.Cut(hex, ":")
	port, _ := strconv.ParseUint(digits, 16, 16) // 0 in the heading
	return fmt.Sprint("127.0.0.1:", port)
}

func mebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }

var gaugeHeadings = []string{
	"Resident, MiB", "Descriptors", "Children",
	"Store's files, MiB", "Agent's records and payloads", "Abusers' records", "Abusers' payloads",
}

// cells gives the most that the gateway has held since the last line, and what is now in its store.
func (g *gauges) cells() []string {
	step := g.step.atLeast(g.look())
	g.step, g.ever = holdings{}, g.ever.atLeast(step)

	var files int64
	filepath.WalkDir(g.state, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil {
			files += info.Size()
		}
		return nil
	})
	goodPayloads, otherPayloads, err := g.weighStore()
	g.err = cmp.Or(g.err, err)

	cells := []string{fmt.Sprintf("%.0f", step.resident), fmt.Sprint(step.descriptors), fmt.Sprint(step.programs)}
	for _, bytes := range []int64{files, g.good + goodPayloads, g.others, otherPayloads} {
		cells = append(cells, fmt.Sprintf("%.1f", mebibytes(bytes)))
	}
	return cells
}

// weighStore counts the new records, and all payloads, since those may have been erased. Whatever is not
// the well-behaved agent's is put down to the abusers.
func (g *gauges) weighStore() (goodPayloads, otherPayloads int64, err error) {
	const (
		sums = `coalesce(sum(size) FILTER (WHERE good), 0), coalesce(sum(size) FILTER (WHERE NOT good), 0)`
		good = `coalesce(instr(line, '"agent":"` + goodAgent + `"'), 0) > 0 AS good`

		records = `SELECT ` + sums + `, coalesce(max(seq), ?1)
			FROM (SELECT seq, octet_length(line) AS size, ` + good + ` FROM records WHERE seq > ?1)`
		payloads = `SELECT ` + sums + ` FROM (SELECT length(sealed) AS size, ` + good + `
			FROM (SELECT seq, sealed FROM details UNION ALL SELECT seq, sealed FROM read_notes) p
			LEFT JOIN records r ON r.seq = abs(p.seq))`
	)
	var goodRecords, otherRecords int64
	err = errors.Join(
		g.store.QueryRow(records, g.seq).Scan(&goodRecords, &otherRecords, &g.seq),
		g.store.QueryRow(payloads).Scan(&goodPayloads, &otherPayloads))
	g.good, g.others = g.good+goodRecords, g.others+otherRecords
	return goodPayloads, otherPayloads, err
}

// judge adds up what a container's limit would count, as if all three peaks had come at once.
func (g *gauges) judge(out io.Writer) error {
	peak, err := statusMiB(g.pid, "VmHWM")
	total := peak + g.ever.children + g.ever.sockets
	fmt.Fprintf(out, "Peak memory: the gateway %.0f MiB, its children %.0f, its sockets' queues %.0f; "+
		"together %.0f of %d. No cap is imposed.\n", peak, g.ever.children, g.ever.sockets, total, soakMemoryMiB)
	if total > soakMemoryMiB {
		err = errors.New("the gateway passed its memory")
	}
	return errors.Join(err, g.err)
}
