package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/bench/skim"
)

const (
	revision       = "2025-06-18"
	modernRevision = "2026-07-28"
	clientInfo     = `{"name":"bench","version":"1.0.0"}`
	modernMeta     = `"_meta":{"io.modelcontextprotocol/protocolVersion":"` + modernRevision +
		`","io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/clientInfo":` + clientInfo + `}`

	patience = time.Minute // for any one step
)

// A transport carries one caller's messages, one at a time.
type transport interface {
	// request returns the response with that id, valid until the next request.
	request(id, message []byte) ([]byte, error)
	notify(message []byte) error
	isModern() bool
}

var lastID atomic.Int64

func newID() []byte { return strconv.AppendInt(nil, lastID.Add(1), 10) }

// responseID returns nil for a message that is not a response.
func responseID(message []byte) []byte {
	if skim.Lookup(message, "method") != nil {
		return nil
	}
	return skim.Lookup(message, "id")
}

func resultOf(response []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	result := skim.Lookup(response, "result")
	if result == nil || string(skim.Lookup(result, "isError")) == "true" {
		return nil, fmt.Errorf("a request failed: %.500s", response)
	}
	return result, nil
}

func ask(t transport, method, params string) (result []byte, err error) {
	id := newID()
	return resultOf(t.request(id, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, params)))
}

// handshake opens a session as a host would, and says when it was first answered.
func handshake(t transport) (answered time.Time, err error) {
	if t.isModern() {
		_, err = ask(t, "tools/list", "{"+modernMeta+"}")
		return time.Now(), err
	}
	_, err = ask(t, "initialize", `{"protocolVersion":"`+revision+`","capabilities":{},"clientInfo":`+clientInfo+`}`)
	answered = time.Now()
	if err == nil {
		err = t.notify([]byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`))
	}
	if err == nil {
		_, err = ask(t, "tools/list", "{}")
	}
	return answered, err
}

// A caller makes its calls in turn, over and over.
type caller struct {
	transport transport
	drafts    []draft
	latest    *draft
	calls     int
	message   []byte
}

// A draft is an input, ready to send.
type draft struct {
	input
	head, body, tail []byte // the message after its id; body is what must come back
	serial           []byte // the part of body that differs each time, if any
	answered         int
}

func newCaller(t transport, prefix string, inputs []input) *caller {
	c, meta := &caller{transport: t}, ""
	if t.isModern() {
		meta = "," + modernMeta
	}
	for _, in := range inputs {
		d := draft{input: in, body: []byte(in.sent), tail: []byte(in.after + "}}")}
		d.head = fmt.Appendf(nil, `,"method":"tools/call","params":{"name":%q%s,"arguments":%s`, prefix+in.tool, meta, in.before)
		if i := strings.Index(in.sent, serial); i >= 0 {
			d.serial = d.body[i:][:len(serial)]
		}
		c.drafts = append(c.drafts, d)
	}
	return c
}

// send makes the next call, and returns the whole response.
func (c *caller) send() ([]byte, error) {
	id, d := newID(), &c.drafts[c.calls%len(c.drafts)]
	c.latest, c.calls = d, c.calls+1
	if d.serial != nil {
		copy(d.serial[len(serial)-len(id):], id)
	}
	c.message = skim.Append(c.message[:0], []byte(`{"jsonrpc":"2.0","id":`), id, d.head, d.body, d.tail)
	return c.transport.request(id, c.message)
}

// call makes the next call, and returns the tool's answer.
func (c *caller) call() ([]byte, error) {
	result, err := resultOf(c.send())
	if err != nil {
		return nil, err
	}
	c.latest.answered++
	return c.latest.answer(result), nil
}

// echo makes a call and checks that what it sent comes back.
func (c *caller) echo() error {
	answer, err := c.call()
	if err == nil && !bytes.Equal(answer, c.latest.body) {
		return fmt.Errorf("sent %.100q and got back %.100q", c.latest.body, answer)
	}
	return err
}

// load has each caller send its next call as soon as the last is answered. It
// returns how long every call took, and fails if any answer is wrong.
func load(ctx context.Context, callers []*caller, d time.Duration) ([]time.Duration, error) {
	latencies, errs := make([][]time.Duration, len(callers)), make([]error, len(callers))
	deadline := time.Now().Add(d)
	var wg sync.WaitGroup
	for i, c := range callers {
		wg.Go(func() {
			for start := time.Now(); errs[i] == nil && ctx.Err() == nil; {
				errs[i] = c.echo()
				end := time.Now()
				latencies[i] = append(latencies[i], end.Sub(start))
				start = end
				if end.After(deadline) {
					break
				}
			}
		})
	}
	wg.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return nil, errors.Join(ctx.Err(), errs[i])
	}
	return slices.Concat(latencies...), ctx.Err()
}
