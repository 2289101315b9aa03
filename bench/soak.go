package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/auth/agents"
)

const (
	soakMemoryMiB = 1024
	crowd         = 300 // requesters that start a server and leave
	// thinking is the well-behaved agent's pause between calls.
	thinking = 10 * time.Millisecond
)

// A soak is a gateway that is abused in every way at once, while one agent behaves.
type soak struct {
	*rig
	gateway *listener
	agent   *caller

	mu       sync.Mutex
	outcomes map[string]map[string]int // by abuse, how often each thing came of it
}

func tokenOf(agent string) string { return "soak-token-of-" + agent }

func soakSetting() setting {
	s := setting{name: "soak"}
	for name, class := range map[string]string{
		"blob": "read", "slow": "read", "forbidden": "act", "large_held": "act", "slow_write": "act",
		"amend": "{class: act, preview: {tool: lines, args: {count: args.count}, after: args.text}}",
	} {
		s.tools = append(s.tools, tool{name, class, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, name)})
	}
	s.rest = `  - {name: forbidden, deny: http.forbidden}
  - {name: large-held, ask: http.large_held, wait: 0s}
  - {name: slow, allow: http.slow_write}
  - {name: previewed, allow: http.amend, when: "preview != null"}
agents:
`
	names := []string{"good"}
	for _, a := range abuses {
		names = append(names, a.name)
	}
	for i := range crowd {
		names = append(names, fmt.Sprint("crowd-", i))
	}
	for _, name := range names {
		s.rest += fmt.Sprintf("  %s: {for: %[1]s-owner, token: %q}\n", name, agents.TokenDigest(tokenOf(name)))
	}
	return s
}

// runSoak fails if the agent loses a call, or the gateway passes its memory. A missed p99 is only reported.
func (r *rig) runSoak(ctx context.Context, out io.Writer) error {
	if runtime.GOOS != "linux" {
		return errors.New("-soak reads /proc, so it needs Linux")
	}
	chosen, err := chooseAbuses(r.abuses)
	if err != nil {
		return err
	}
	s, err := r.startSoak(ctx)
	if err != nil {
		return err
	}
	defer s.gateway.stop()
	fmt.Fprintln(r.progress, "idle")
	s.behave(ctx, min(r.soak, time.Second)) // warms up
	idle := s.behave(ctx, min(r.soak, 20*time.Second))
	lines := [][]string{s.line("idle", idle)}

	fmt.Fprintln(r.progress, "abusing")
	abusing, stop := context.WithCancel(ctx)
	var abusers sync.WaitGroup
	for _, a := range chosen {
		abusers.Go(func() { s.repeat(abusing, a) })
	}
	const steps = 10
	var all conduct
	for began := time.Now(); time.Since(began) < r.soak && ctx.Err() == nil; {
		c := s.behave(ctx, r.soak/steps-time.Since(began)%(r.soak/steps))
		all.reads, all.writes = append(all.reads, c.reads...), append(all.writes, c.writes...)
		all.lost = append(all.lost, c.lost...)
		lines = append(lines, s.line(fmt.Sprint("to ", time.Since(began).Round(time.Second)), c))
	}
	stop()
	abusers.Wait()
	peak, err := statusMiB(s.gateway.cmd.Process.Pid, "VmHWM")
	printMarkdown(out, []string{
		"Time", "Calls", "Lost", "Read p99, ms", "Write p99, ms", "Resident, MiB", "Descriptors", "Children", "Store, MiB",
	}, lines)
	s.printOutcomes(out)
	for i, kind := range []string{"Reads", "Writes"} {
		before, during := p99([][]time.Duration{idle.reads, idle.writes}[i]), p99([][]time.Duration{all.reads, all.writes}[i])
		fmt.Fprintf(out, "%s: p99 %.2f ms, idle %.2f ms: %.1f × (target: at most 5 ×)\n", kind, during, before, during/before)
	}
	fmt.Fprintf(out, "Lost calls: %d of %d. Peak resident memory: %.0f MiB of %d, as the kernel reports it; no cgroup is made.\n",
		len(all.lost), len(all.reads)+len(all.writes), peak, soakMemoryMiB)
	if peak > soakMemoryMiB {
		err = errors.New("the gateway passed its memory")
	}
	if lost := slices.Concat(idle.lost, all.lost); len(lost) > 0 {
		err = errors.Join(err, fmt.Errorf("the first lost call: %w", lost[0]))
	}
	return errors.Join(err, ctx.Err())
}

func (r *rig) startSoak(ctx context.Context) (s *soak, err error) {
	s = &soak{outcomes: map[string]map[string]int{}}
	s.rig, err = r.in(ctx, soakSetting())
	if err == nil {
		err = s.sign(ctx, "trust", "stdio")
	}
	if err != nil {
		return nil, err
	}
	s.gateway, err = startListener(s.writehold(ctx, "serve", "--listen", "127.0.0.1:0", "--memory", fmt.Sprint(soakMemoryMiB, "MiB")))
	if err != nil {
		return nil, err
	}
	session, err := s.open("good", "http")
	if err != nil {
		s.gateway.stop()
		return nil, err
	}
	s.agent = newCaller(session, "", []input{plain("read", 100), plain("write", 100)})
	return s, nil
}

// dial connects as an agent, or with no token if that is "".
func (s *soak) dial(agent, server string) (*httpSession, error) {
	to := endpoint{address: s.gateway.address, path: "/mcp/" + server}
	if agent != "" {
		to.token = tokenOf(agent)
	}
	return dialHTTP(to)
}

// open is dial with a handshake.
func (s *soak) open(agent, server string) (*httpSession, error) {
	session, err := s.dial(agent, server)
	if err != nil {
		return nil, err
	}
	if _, err := handshake(session); err != nil {
		session.Close()
		return nil, err
	}
	return session, nil
}

// conduct is how the well-behaved agent has fared.
type conduct struct {
	reads, writes []time.Duration
	lost          []error
}

// behave reads and writes 100 B in turn. It never tries a call again.
func (s *soak) behave(ctx context.Context, d time.Duration) (c conduct) {
	for end := time.Now().Add(d); time.Now().Before(end) && ctx.Err() == nil; time.Sleep(thinking) {
		began := time.Now()
		if err := s.agent.echo(); err != nil {
			c.lost = append(c.lost, err)
		}
		if s.agent.latest.tool == "read" {
			c.reads = append(c.reads, time.Since(began))
		} else {
			c.writes = append(c.writes, time.Since(began))
		}
	}
	return c
}

// p99 is in milliseconds.
func p99(times []time.Duration) float64 {
	if len(times) == 0 {
		return 0
	}
	return milliseconds(slices.Sorted(slices.Values(times))[len(times)*99/100])
}

// line gives the agent's conduct, and what the gateway now holds.
func (s *soak) line(when string, c conduct) []string {
	pid := s.gateway.cmd.Process.Pid
	resident, _ := residentMiB(pid) // 0 if it has died
	descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	children := 0
	for _, list := range lists {
		text, _ := os.ReadFile(list) // the thread may have ended
		children += len(strings.Fields(string(text)))
	}
	var stored int64
	filepath.WalkDir(s.own("state"), func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil {
			stored += info.Size()
		}
		return nil
	})
	return []string{
		when, strconv.Itoa(len(c.reads) + len(c.writes)), strconv.Itoa(len(c.lost)),
		fmt.Sprintf("%.2f", p99(c.reads)), fmt.Sprintf("%.2f", p99(c.writes)), fmt.Sprintf("%.0f", resident),
		strconv.Itoa(len(descriptors)), strconv.Itoa(children), strconv.FormatInt(stored>>20, 10),
	}
}
