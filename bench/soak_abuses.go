package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/fleet"
)

// The abusers run in a process of their own, so that the well-behaved agent does not wait for their collector.
type abusers struct {
	gateway soakGateway

	mu       sync.Mutex
	outcomes map[string]map[string]int // by abuse, how often each thing came of it
}

// runAbusers goes on until its input ends, and then prints what came of each abuse.
func runAbusers(o options, out io.Writer) error {
	chosen, err := chooseAbuses(o.abuses)
	if err != nil {
		return err
	}
	s := &abusers{gateway: soakGateway(net.JoinHostPort("127.0.0.1", o.abused)), outcomes: map[string]map[string]int{}}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, a := range chosen {
		running.Go(func() { s.repeat(ctx, a) })
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	stop()
	running.Wait()
	s.printOutcomes(out)
	return err
}

// An abuse is made by an agent of the same name, in rounds.
type abuse struct {
	name, title string
	every       time.Duration // from the start of one round to that of the next
	// round's context ends when the next is due, and with it the connections that it has left open.
	round func(ctx context.Context, s *abusers, name string)
}

var abuses = []abuse{
	{"large", "32 calls of 8 MiB at once", 30 * time.Second, func(ctx context.Context, s *abusers, name string) {
		together(32, func() { s.call(ctx, name, "read", `"text":"`, bulk[:8<<20], `"`) })
	}},
	{"unread", "100 unread replies of 8 MiB", time.Minute, func(ctx context.Context, s *abusers, name string) {
		s.leave(ctx, name, 100, 0, func(c *httpSession) { c.begin(callOf("blob", `"size":8388608`), 0) })
	}},
	{"stalled", "500 stalled bodies", 20 * time.Second, func(ctx context.Context, s *abusers, name string) {
		s.leave(ctx, name, 500, 20*time.Millisecond, func(c *httpSession) { c.begin("{", 8<<10) })
	}},
	{"strangers", "500 stalled bodies and headers, with no token", 20 * time.Second, stallAsStrangers},
	{"hangups", "1,000 hosts that hang up", time.Minute, func(ctx context.Context, s *abusers, name string) {
		s.leave(ctx, name, 1000, 50*time.Millisecond, func(c *httpSession) {
			c.begin(callOf("slow", `"seconds":60`), 0)
			c.Close()
		})
	}},
	{"crowd", "300 requesters that start a server and leave", time.Minute, leaveServers},
	{"refused", "20 refused calls of 4 MiB", time.Minute, func(ctx context.Context, s *abusers, name string) {
		paced(ctx, 20, 3*time.Second, func(int) { s.call(ctx, name, "forbidden", unique(), bulk[:4<<20], `"`) })
	}},
	{"held", "20 held calls of 4 MiB", time.Minute, func(ctx context.Context, s *abusers, name string) {
		paced(ctx, 20, 3*time.Second, func(int) { s.call(ctx, name, "large_held", unique(), bulk[:4<<20], `"`) })
	}},
	{"previewed", "A previewed write behind one of 20 s", 25 * time.Second, writeBehindASlowOne},
}

// serverOf returns the server that an abuse calls. A previewed write can only hold up writes to the same server.
func serverOf(abuse string) string {
	if abuse == "previewed" {
		return agentsServer
	}
	return abusersServer
}

var bulk = strings.Repeat("on time ", 1<<20)

// unique begins a text that no other call has.
func unique() string { return `"text":"` + string(newID()) }

func chooseAbuses(list string) (chosen []abuse, err error) {
	if list == "" {
		return abuses, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(abuses, func(a abuse) bool { return a.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no abuse %q", name)
		}
		chosen = append(chosen, abuses[i])
	}
	return chosen, nil
}

func (s *abusers) repeat(ctx context.Context, a abuse) {
	for ctx.Err() == nil {
		round, cancel := context.WithTimeout(ctx, a.every)
		a.round(round, s, a.name)
		<-round.Done()
		cancel()
	}
}

func paced(ctx context.Context, n int, pause time.Duration, do func(i int)) {
	for i := 0; i < n && ctx.Err() == nil; i++ {
		do(i)
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func together(n int, do func()) {
	var all sync.WaitGroup
	for range n {
		all.Go(do)
	}
	all.Wait()
}

func callOf(tool, arguments string) string {
	const format = `{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"name":%q,"arguments":{%s}}}`
	return fmt.Sprintf(format, newID(), tool, arguments)
}

// begin sends a request with the start of its body, of which so many bytes more are promised. It reads nothing.
func (c *httpSession) begin(body string, more int) {
	fmt.Fprintf(c, "POST %sMcp-Session-Id: %s\r\nContent-Length: %d\r\n\r\n%s", c.head, c.session, len(body)+more, body)
}

var refusalCode = regexp.MustCompile(`writehold \((\w+)`)

// call makes a call whose arguments are in parts, and notes what came of it. It copies and keeps little.
func (s *abusers) call(ctx context.Context, agent, tool string, parts ...string) {
	c, err := s.gateway.open(agent, serverOf(agent))
	if err != nil {
		s.note(agent, "failed")
		return
	}
	defer c.Close()
	defer context.AfterFunc(ctx, func() { c.Close() })()
	head, tail, _ := strings.Cut(callOf(tool, "\x00"), "\x00")
	size := len(tail)
	for _, part := range parts {
		size += len(part)
	}
	c.begin(head, size)
	for _, part := range append(parts, tail) {
		for piece := make([]byte, 64<<10); part != ""; {
			n := copy(piece, part)
			c.Write(piece[:n]) // a failure shows in the answer
			part = part[n:]
		}
	}
	start, err := c.skimAnswer()
	switch code := refusalCode.FindSubmatch(start); {
	case err != nil && ctx.Err() != nil:
	case err != nil:
		s.note(agent, "failed")
	case code != nil:
		s.note(agent, string(code[1]))
	default:
		s.note(agent, "answered")
	}
}

// leave opens n connections of one session, does something on each, and leaves them.
func (s *abusers) leave(ctx context.Context, agent string, n int, pause time.Duration, do func(*httpSession)) {
	first, err := s.gateway.open(agent, serverOf(agent))
	if err != nil {
		s.note(agent, "failed")
		return
	}
	first.Close()
	paced(ctx, n, pause, func(int) {
		c, err := s.gateway.dial(agent, serverOf(agent))
		if err != nil {
			s.note(agent, "failed")
			return
		}
		context.AfterFunc(ctx, func() { c.Close() })
		c.session = first.session
		do(c)
		s.note(agent, "sent")
	})
}

func stallAsStrangers(ctx context.Context, s *abusers, name string) {
	const rest = " HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 100000\r\n"
	starts := []string{"POST /mcp" + rest + "\r\n{", "POST /mcp" + rest, "POST " + fleet.SyncPath + rest + "\r\n{"}
	paced(ctx, 500, 20*time.Millisecond, func(i int) {
		conn, err := net.Dial("tcp", string(s.gateway))
		if err != nil {
			s.note(name, "failed")
			return
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		io.WriteString(conn, starts[i%len(starts)])
		s.note(name, "sent")
	})
}

func writeBehindASlowOne(ctx context.Context, s *abusers, name string) {
	var writes sync.WaitGroup
	writes.Go(func() { s.call(ctx, name, "slow_write", unique(), `","seconds":20`) })
	time.Sleep(time.Second)
	s.call(ctx, name, "amend", unique(), `","count":1`)
	writes.Wait()
}

// leaveServers has each requester open its stream, as hosts do, and then hang up without ending its session.
func leaveServers(ctx context.Context, s *abusers, name string) {
	paced(ctx, crowd, 200*time.Millisecond, func(i int) {
		c, err := s.gateway.open(fmt.Sprint("crowd-", i), "stdio")
		if err != nil {
			s.note(name, "failed")
			return
		}
		defer c.Close()
		outcome := "started"
		if !strings.Contains(c.body.String(), `"stamp"`) {
			outcome = "offered no tools"
		}
		fmt.Fprintf(c, "GET %sMcp-Session-Id: %s\r\n\r\n", c.head, c.session)
		c.reader.ReadString('\n')
		s.note(name, outcome)
	})
}

// skimAnswer reads an answer, and returns its start.
func (c *httpSession) skimAnswer() ([]byte, error) {
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return nil, err
	}
	start, err := io.ReadAll(io.LimitReader(response.Body, 1024))
	_, rest := io.Copy(io.Discard, response.Body)
	return start, cmp.Or(err, rest)
}

func (s *abusers) note(abuse, outcome string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outcomes[abuse] == nil {
		s.outcomes[abuse] = map[string]int{}
	}
	s.outcomes[abuse][outcome]++
}

func (s *abusers) printOutcomes(out io.Writer) {
	var lines [][]string
	for _, a := range abuses {
		var counts []string
		for _, outcome := range slices.Sorted(maps.Keys(s.outcomes[a.name])) {
			counts = append(counts, fmt.Sprint(s.outcomes[a.name][outcome], " ", outcome))
		}
		if counts != nil {
			lines = append(lines, []string{a.name + ": " + a.title, a.every.String(), strings.Join(counts, ", ")})
		}
	}
	printMarkdown(out, []string{"Abuse", "Every", "What came of it"}, lines)
}
