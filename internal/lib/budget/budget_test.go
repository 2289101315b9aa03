package budget

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

func ticketOf(b *Budget, agent string) *Ticket {
	t := &Ticket{budget: b, users: 1}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.joinLocked(t, requester{agent: agent})
	return t
}

// fill takes tickets until one is refused.
func fill(b *Budget, agent string, take func(*Ticket) error) (held []*Ticket) {
	for {
		t := ticketOf(b, agent)
		if take(t) != nil {
			t.Release()
			return held
		}
		held = append(held, t)
	}
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}

func TestARequesterLeavesRoomForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(1024*mib, 1000)
		large := func(ticket *Ticket) error { return ticket.Fit(t.Context(), 8*mib) }
		began := time.Now()
		first := fill(b, "first", large)
		want(t, "calls of 8 MiB for the first", len(first), 5)
		want(t, "the wait before a refusal", time.Since(began), patience)
		second := fill(b, "second", large)
		want(t, "for the second", len(second), 2)
		small := ticketOf(b, "first")
		want(t, "a small call of the first", small.Fit(t.Context(), Small), nil)

		waiting := ticketOf(b, "second")
		time.AfterFunc(time.Second, func() {
			for _, ticket := range first {
				ticket.Release()
			}
		})
		want(t, "a call that waits for room", large(waiting), nil)
		for _, ticket := range append(second, small, waiting) {
			ticket.Release()
		}
		want(t, "what is held at the end", b.Counts().MemoryHeld, 0)
		want(t, "the shares that are kept", len(b.shares), 0)

		want(t, "places for the first", len(fill(b, "first", (*Ticket).Admit)), 150)
		want(t, "for the second", len(fill(b, "second", (*Ticket).Admit)), 75)
	})
}

func TestAWritesAnswerWaitsWhereAReadsIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(1024*mib, 1000)
		held := fill(b, "agent", func(ticket *Ticket) error { return ticket.Answer().Fit(t.Context(), 8*mib, false) })
		want(t, "answers, with the one that overdraws", len(held), 6)
		began := time.Now()
		ticketOf(b, "agent").Answer().Insist(8 * mib)
		if waited := time.Since(began); waited < overdraftTurn || b.Counts().MemoryHeld != 7*8*mib*copies {
			t.Errorf("after %v, %d bytes are held", waited, b.Counts().MemoryHeld)
		}

		batch := ticketOf(New(1<<40, 1000), "agent")
		for i := range 9 {
			want(t, "an answer of a batch is dropped", batch.Answer().Fit(t.Context(), 8*mib, true) != nil, i == 8)
		}
	})
}

// A door is a guarded server on connections that are in memory, and so keep the bubble's time.
type door struct {
	*Budget
	conns chan net.Conn
}

func (d door) Accept() (net.Conn, error) {
	if conn, open := <-d.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (d door) Close() error {
	close(d.conns)
	return nil
}

func (door) Addr() net.Addr { return new(net.TCPAddr) }

func openDoor(t *testing.T, descriptors int) door {
	d := door{New(1024*mib, descriptors), make(chan net.Conn)}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ticket := From(r.Context())
		if agent := r.Header.Get("Agent"); agent != "" {
			ticket.Identify(agent, "")
		}
		switch r.URL.Path {
		case "/read":
			if _, err := io.Copy(io.Discard, r.Body); errors.Is(err, ErrMemory) {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		case "/wait":
			select {
			case <-time.After(time.Hour):
			case <-t.Context().Done():
			}
		case "/stream":
			ticket.MayPause()
			w.Write(make([]byte, writeStep))
		case "/large":
			ticket.Answer().Insist(32 * mib)
			w.Write(make([]byte, mib))
		}
	})}
	d.Guard(server)
	go server.Serve(d)
	t.Cleanup(func() {
		server.Close()
		time.Sleep(time.Minute) // for the last sweep
	})
	return d
}

// send begins a request whose body has that length.
func (d door) send(agent, path string, length int, body string) net.Conn {
	client, server := net.Pipe()
	d.conns <- server
	go fmt.Fprintf(client, "POST %s HTTP/1.1\r\nHost: h\r\nAgent: %s\r\nContent-Length: %d\r\n\r\n%s", path, agent, length, body)
	synctest.Wait()
	return client
}

func (d door) after(wait time.Duration) (connections int) {
	time.Sleep(wait)
	synctest.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.Budget.conns)
}

func status(conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	return response.StatusCode
}

func TestClientsThatStallAreLetGoAndThoseThatWaitAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := openDoor(t, 1000)
		waiting, paused := d.send("patient", "/wait", 0, ""), d.send("pager", "/stream", 0, "")
		d.send("gone", "/wait", 0, "").Close()
		unwanted := d.send("", "/refused", 100, "{")
		d.send("", "/read", 100, "{")
		d.send("agent", "/large", 0, "")
		dripping := d.send("agent", "/read", 1000, "{")
		go func() {
			for err := error(nil); err == nil; time.Sleep(time.Second) {
				_, err = io.WriteString(dripping, " ")
			}
		}()
		want(t, "the answer to a body that nobody wants", status(unwanted), http.StatusOK)
		want(t, "connections after the hang-up", d.after(10*time.Second), 5)
		want(t, "connections after a minute", d.after(time.Minute), 2)
		want(t, "the memory held", d.Counts().MemoryHeld, 0)
		want(t, "the answer after an hour", status(waiting), http.StatusOK)
		want(t, "the paused stream", status(paused), http.StatusOK)

		before := d.after(0)
		for range maxStalled + 1 {
			d.send("", "/read", 100, "{")
		}
		want(t, "connections soon after many have stalled", d.after(5*time.Second), before)
	})
}

func TestAReaderThatStallsGivesWayToOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := openDoor(t, 1000)
		d.send("hog", "/large", 0, "")
		d.send("hog", "/large", 0, "")
		body := strings.Repeat("{", mib) // which costs as much as a request can
		want(t, "the hog's own large request", status(d.send("hog", "/read", mib, body)), http.StatusServiceUnavailable)
		want(t, "clients cut off for that", d.Counts().Cut, 0)
		want(t, "another's", status(d.send("other", "/read", mib, body)), http.StatusOK)
		want(t, "clients cut off for that", d.Counts().Cut, 2)
	})
}

func TestBodiesThatFillAShareDoNotWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := openDoor(t, 1000)
		start, rest := strings.Repeat("x", 2*Small), strings.Repeat(",", mib)+strings.Repeat("x", 7*mib-2*Small)
		var conns []net.Conn
		for range 5 {
			conns = append(conns, d.send("agent", "/read", 8*mib, start))
		}
		began := time.Now()
		for _, conn := range conns {
			go io.WriteString(conn, rest) // whose values cost more than the share has left
		}
		for _, conn := range conns {
			want(t, "a call", status(conn), http.StatusOK)
		}
		want(t, "the wait", time.Since(began), 0)
	})
}

func TestStrangersMakeWayAtTheLimitOfConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := openDoor(t, 25)
		idle, waiting := d.send("agent", "/", 0, ""), d.send("agent", "/wait", 0, "")
		status(idle)
		for range 30 {
			d.send("", "/read", 100, "{")
			d.after(time.Second)
		}
		want(t, "connections", d.after(0), d.Connections())
		want(t, "a newcomer", status(d.send("newcomer", "/", 0, "")), http.StatusOK)
		go io.WriteString(idle, "GET / HTTP/1.1\r\nHost: h\r\n\r\n")
		want(t, "an agent's idle connection", status(idle), http.StatusOK)
		want(t, "one that waits", status(waiting), http.StatusOK)
	})
}

// BenchmarkSmallRequest is all that a small request pays.
func BenchmarkSmallRequest(b *testing.B) {
	budget := New(1024*mib, 1000)
	r := (&http.Request{}).WithContext(context.WithValue(b.Context(), connectionKey{}, new(connection)))
	b.ReportAllocs()
	for b.Loop() {
		t := budget.begin(nil, r)
		t.Identify("agent", "person")
		t.Admit()
		t.Keep()
		t.Release()
		t.end()
	}
}

func TestAMessageThatTheMemoryCannotHoldIsRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, began := New(Least, 1000), time.Now()
		holder := ticketOf(b, "holder")
		want(t, "10 MiB", holder.Fit(t.Context(), 10*mib), nil)
		err := ticketOf(b, "other").Fit(t.Context(), 11*mib)
		want(t, "11 MiB", err, error(ErrSize))
		want(t, "that it is for lack of memory", errors.Is(err, ErrMemory), true)
		want(t, "the wait", time.Since(began), 0)
		holder.Release()
		want(t, "who is named afterwards", b.Counts().Heaviest, "holder")
		want(t, "32 MiB of 384", ticketOf(New(384*mib, 1000), "alone").Fit(t.Context(), 32*mib), nil)
	})
}
