package main

import (
	"context"
	"fmt"
	"time"
)

// A relay is writehold or the bare relay, running, with callers connected.
type relay struct {
	callers []*caller
	pid     int
	startup time.Duration // from its start to its first answer
	stop    func()
}

// A workload says who calls what through a relay.
type workload struct {
	stdio   bool   // how callers reach the relay
	server  string // in the policy
	inputs  []input
	callers int
	inside  bool // the host runs under exec
	halved  bool // its load lasts half as long
}

func overHTTP(callers int, inputs ...input) workload {
	return workload{server: "http", inputs: inputs, callers: callers}
}

func overStdio(callers int, inputs ...input) workload {
	return workload{stdio: true, server: "stdio", inputs: inputs, callers: callers}
}

// brief is for a row that has no target to judge.
func (w workload) brief() workload {
	w.halved = true
	return w
}

func (r *rig) startRelay(ctx context.Context, s side, w workload) (*relay, error) {
	start := r.startHTTP
	if w.stdio {
		start = r.startStdio
	}
	started, err := start(ctx, s, w)
	if err != nil || s != ours {
		return started, err
	}
	stop := started.stop
	started.stop = func() {
		stop()
		for _, c := range started.callers {
			for _, d := range c.drafts {
				r.answered[d.tool] += d.answered
			}
		}
	}
	return started, nil
}

func (r *rig) startStdio(ctx context.Context, s side, w workload) (*relay, error) {
	cmd := r.writehold(ctx, "run", w.server)
	if w.inside {
		cmd = r.inProject(ctx, ours, r.path("writehold"), "run", w.server)
	}
	if s == base {
		cmd = r.command(ctx, "bare", r.path("echo"))
	}
	began := time.Now()
	c, err := startChild(cmd)
	if err != nil {
		return nil, err
	}
	answered, err := handshake(c)
	if err != nil {
		c.stop()
		return nil, err
	}
	started := &relay{pid: cmd.Process.Pid, startup: answered.Sub(began), stop: c.stop}
	for range w.callers {
		started.callers = append(started.callers, newCaller(c, "", w.inputs))
	}
	return started, nil
}

func (r *rig) startHTTP(ctx context.Context, s side, w workload) (*relay, error) {
	if s >= firstPeer {
		return connect(w, r.peers[s-firstPeer].endpoint)
	}
	var listeners []*listener
	var endpoints []endpoint
	stopListeners := func() {
		for _, l := range listeners {
			l.stop()
		}
	}
	for range max(1, r.replicas) {
		cmd := r.writehold(ctx, "serve", "--listen", "127.0.0.1:0", fmt.Sprint("--anonymous=", r.token == ""))
		if s == base {
			cmd = r.command(ctx, "bare", "-url", "http://"+r.address)
		}
		l, err := startListener(cmd)
		if err != nil {
			stopListeners()
			return nil, err
		}
		listeners, endpoints = append(listeners, l), append(endpoints, endpoint{address: l.address, path: "/mcp/" + w.server, token: r.token, modern: r.modern})
	}
	started, err := connect(w, endpoints...)
	if err != nil {
		stopListeners()
		return nil, err
	}
	hangUp := started.stop
	started.stop = func() {
		hangUp()
		stopListeners()
	}
	return started, nil
}

// connect spreads callers over the endpoints, each with a session of its own.
func connect(w workload, endpoints ...endpoint) (*relay, error) {
	var sessions []*httpSession
	connected := &relay{stop: func() {
		for _, s := range sessions {
			s.end()
		}
	}}
	for i := range w.callers {
		to := endpoints[i%len(endpoints)]
		s, err := dialHTTP(to)
		if err == nil {
			sessions = append(sessions, s)
			_, err = handshake(s)
		}
		if err != nil {
			connected.stop()
			return nil, err
		}
		connected.callers = append(connected.callers, newCaller(s, to.prefix, w.inputs))
	}
	return connected, nil
}
