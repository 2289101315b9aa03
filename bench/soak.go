package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/auth/agents"
)

const (
	soakMemoryMiB = 1024
	crowd         = 300 // requesters that start a server and leave
	// thinking is the well-behaved agent's pause between calls.
	thinking = 10 * time.Millisecond

	goodAgent                   = "good"
	agentsServer, abusersServer = "http", "abused"
)

// A soak is a gateway that is abused in every way at once, while one agent behaves.
type soak struct {
	*rig
	gateway *listener
	gauges  *gauges
	agent   *caller
}

// runSoak fails if the agent loses a call, or the gateway passes its memory. A missed p99 is only reported.
func (r *rig) runSoak(ctx context.Context, out io.Writer) error {
	if runtime.GOOS != "linux" {
		return errors.New("-soak reads /proc, so it needs Linux")
	}
	if _, err := chooseAbuses(r.abuses); err != nil {
		return err
	}
	s, err := r.startSoak(ctx)
	if err != nil {
		return err
	}
	defer s.gateway.stop()
	defer s.gauges.store.Close()

	fmt.Fprintln(r.progress, "idle")
	s.behave(ctx, time.Second) // warms up
	idle := s.behave(ctx, min(r.soak/5, time.Minute))
	lines := [][]string{append(idle.cells("idle"), s.gauges.cells()...)}

	fmt.Fprintln(r.progress, "abusing")
	stopAbusers, err := s.startAbusers(ctx, out)
	if err != nil {
		return err
	}
	const steps = 10
	var all conduct
	for began := time.Now(); time.Since(began) < r.soak && ctx.Err() == nil; {
		c := s.behave(ctx, r.soak/steps-time.Since(began)%(r.soak/steps))
		all.reads, all.writes = append(all.reads, c.reads...), append(all.writes, c.writes...)
		all.lost = append(all.lost, c.lost...)
		lines = append(lines, append(c.cells(fmt.Sprint("to ", time.Since(began).Round(time.Second))), s.gauges.cells()...))
	}
	err = stopAbusers()

	printMarkdown(out, append([]string{"Time", "Calls", "Lost", "Read p99, ms", "Write p99, ms"}, gaugeHeadings...), lines)
	printSlowdown(out, "Reads", idle.reads, all.reads)
	printSlowdown(out, "Writes", idle.writes, all.writes)
	fmt.Fprintf(out, "Lost calls: %d of %d\n", len(all.lost), len(all.reads)+len(all.writes))
	if lost := slices.Concat(idle.lost, all.lost); len(lost) > 0 {
		err = errors.Join(err, fmt.Errorf("the first lost call: %w", lost[0]))
	}
	return errors.Join(err, s.gauges.judge(out), ctx.Err())
}

func (r *rig) startSoak(ctx context.Context) (*soak, error) {
	abused, err := r.startAbusersServer(ctx)
	if err != nil {
		return nil, err
	}
	s := new(soak)
	s.rig, err = r.in(ctx, soakSetting(abused))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(s.sign(ctx, "trust", "stdio"), s.sign(ctx, "trust", abusersServer)); err != nil {
		return nil, err
	}
	memory := fmt.Sprint(soakMemoryMiB, "MiB")
	s.gateway, err = startListener(s.writehold(ctx, "serve", "--listen", "127.0.0.1:0", "--memory", memory))
	if err != nil {
		return nil, err
	}
	session, err := soakGateway(s.gateway.address).open(goodAgent, agentsServer)
	if err == nil {
		s.gauges, err = s.newGauges(s.address, abused)
	}
	if err != nil {
		s.gateway.stop()
		return nil, err
	}
	s.agent = newCaller(session, "", []input{plain("read", 100), plain("write", 100)})
	return s, nil
}

func anyArguments(name, class string) tool {
	return tool{name, class, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, name)}
}

var abusedTools = []tool{
	anyArguments("blob", "read"), anyArguments("slow", "read"),
	anyArguments("forbidden", "act"), anyArguments("large_held", "act"),
}

func (r *rig) startAbusersServer(ctx context.Context) (address string, err error) {
	tools := r.path("abused.json")
	if err := os.WriteFile(tools, listOf(abusedTools), 0o600); err != nil {
		return "", err
	}
	server, err := startListener(elsewhere(r.command(ctx, "echo", "-http", "127.0.0.1:0", "-tools", tools)))
	if err != nil {
		return "", err
	}
	r.cleanUp = append(r.cleanUp, server.stop)
	return server.address, nil
}

// soakSetting has an agent for each abuse, and the abusers' server at that address.
func soakSetting(abused string) setting {
	s := setting{name: "soak", tools: []tool{
		anyArguments("slow_write", "act"),
		anyArguments("amend", "{class: act, preview: {tool: lines, args: {count: args.count}, after: args.text}}"),
	}}
	s.servers = fmt.Sprintf(`  %s:
    url: http://%s/mcp
    headers: {Authorization: "Bearer ${env:BENCH_TOKEN}"}
    tools:
      read: read
`, abusersServer, abused)
	for _, t := range abusedTools {
		s.servers += fmt.Sprintf("      %s: %s\n", t.name, t.class)
	}
	s.rest = `  - {name: forbidden, deny: "*.forbidden"}
  - {name: large-held, ask: "*.large_held", wait: 0s}
  - {name: slow, allow: http.slow_write}
  - {name: previewed, allow: http.amend, when: "preview != null"}
agents:
`
	names := []string{goodAgent}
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

// elsewhere is for a program that stands for another machine. It gets only the processor time that others leave.
func elsewhere(cmd *exec.Cmd) *exec.Cmd {
	cmd.Args = append([]string{"chrt", "--idle", "0", cmd.Path}, cmd.Args[1:]...)
	cmd.Path, cmd.Err = exec.LookPath("chrt")
	return cmd
}

// startAbusers runs this program again, for runAbusers.
func (s *soak) startAbusers(ctx context.Context, out io.Writer) (stop func() error, err error) {
	self, selfErr := os.Executable()
	_, port, portErr := net.SplitHostPort(s.gateway.address)
	cmd := elsewhere(exec.CommandContext(ctx, self, "-soak-port", port, "-abuses", s.abuses))
	cmd.Stdout, cmd.Stderr = out, s.log
	input, inputErr := cmd.StdinPipe()
	if err := errors.Join(selfErr, portErr, inputErr); err != nil {
		return nil, err
	}
	return func() error { return errors.Join(input.Close(), cmd.Wait()) }, cmd.Start()
}

// A soakGateway is the address of the gateway under a soak.
type soakGateway string

func tokenOf(agent string) string { return "soak-token-of-" + agent }

func (g soakGateway) dial(agent, server string) (*httpSession, error) {
	return dialHTTP(endpoint{address: string(g), path: "/mcp/" + server, token: tokenOf(agent)})
}

// open is dial with a handshake.
func (g soakGateway) open(agent, server string) (*httpSession, error) {
	session, err := g.dial(agent, server)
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
		s.gauges.readIfDue()
	}
	return c
}

func (c conduct) cells(when string) []string {
	return []string{
		when, strconv.Itoa(len(c.reads) + len(c.writes)), strconv.Itoa(len(c.lost)),
		fmt.Sprintf("%.2f", slowest(c.reads, 0.01)), fmt.Sprintf("%.2f", slowest(c.writes, 0.01)),
	}
}

// slowest returns the time, in milliseconds, that this part of the calls took at least.
func slowest(times []time.Duration, part float64) float64 {
	if len(times) == 0 {
		return 0
	}
	return milliseconds(slices.Sorted(slices.Values(times))[len(times)-1-int(float64(len(times))*part)])
}

func printSlowdown(out io.Writer, kind string, idle, abused []time.Duration) {
	var figures []string
	for _, p := range []struct {
		name string
		part float64
	}{{"p50", 0.5}, {"p99", 0.01}, {"p99.9", 0.001}, {"slowest", 0}} {
		figures = append(figures, fmt.Sprintf("%s %.2f (%.2f)", p.name, slowest(abused, p.part), slowest(idle, p.part)))
	}
	fmt.Fprintf(out, "%s in ms, abused (and idle): %s. The p99 is %.1f × idle (target: at most 5 ×)\n",
		kind, strings.Join(figures, ", "), slowest(abused, 0.01)/slowest(idle, 0.01))
}
