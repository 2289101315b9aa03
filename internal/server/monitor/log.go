package monitor

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/store"
)

// NewLog returns a log in which no text can begin a line or reach the terminal as a control.
func NewLog(out io.Writer, format string, level slog.Level) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Value.Kind() == slog.KindString {
			a.Value = slog.StringValue(escape.Block(a.Value.String())) // both handlers escape line breaks
		}
		return a
	}}
	switch strings.ToLower(format) {
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return nil, errors.New("the formats are text and json")
}

const (
	// maxBacklog is how many lines may wait for a slow reader of the log. The record has those that are dropped.
	maxBacklog = 4096
	// flushPatience is how long they may delay the end of the process.
	flushPatience = 2 * time.Second
)

// An observer turns what the store has written into lines and counts, without ever holding it up.
type observer struct {
	log     *slog.Logger
	metrics *Metrics // may be nil
	backlog chan func()
	dropped atomic.Int64
	failing bool // the last commit failed
}

// Observe logs what s writes, and counts it if metrics is not nil. Flush waits for the lines so far.
func Observe(s *store.Store, log *slog.Logger, metrics *Metrics) (flush func()) {
	o := &observer{log: log, metrics: metrics, backlog: make(chan func(), maxBacklog)}
	s.Observe(store.Observer{Moved: o.moved, Committed: o.committed, Reads: metrics != nil || log.Enabled(context.Background(), slog.LevelDebug)})
	go func() {
		for write := range o.backlog {
			write()
			if n := o.dropped.Swap(0); n > 0 {
				log.Warn("lines were dropped, because the log is read too slowly", "lines", n)
			}
		}
	}()
	return func() {
		flushed := make(chan struct{})
		o.later(func() { close(flushed) })
		select {
		case <-flushed:
		case <-time.After(flushPatience):
		}
	}
}

func (o *observer) later(write func()) {
	select {
	case o.backlog <- write:
	default:
		o.dropped.Add(1)
	}
}

func (o *observer) committed(took time.Duration, err error) {
	if o.metrics != nil {
		o.metrics.committed(took, err)
	}
	switch {
	case err != nil && !o.failing:
		o.later(func() { o.log.Error("the store cannot be written", "error", err.Error()) })
	case err == nil && o.failing:
		o.later(func() { o.log.Info("the store can be written again") })
	}
	o.failing = err != nil
}

// over reports whether the gateway has done all that it will for c by itself.
func over(c *call.Call) bool { return c.State.Ended() || c.State == call.Uncertain }

func (o *observer) moved(c *call.Call) {
	if o.metrics != nil {
		o.metrics.moved(c)
	}
	level, message := slog.LevelDebug, "call moved"
	switch {
	case c.State == call.Uncertain:
		level, message = slog.LevelWarn, "call ended"
	case over(c) && (c.Governed() || c.State == call.Denied):
		level, message = slog.LevelInfo, "call ended"
	}
	if o.log.Enabled(context.Background(), level) {
		o.later(func() { o.log.LogAttrs(context.Background(), level, message, describe(c)...) })
	}
}

// describe leaves out reasons, and the name of a tool that nobody has pinned, which is a model's own text.
func describe(c *call.Call) (attrs []slog.Attr) {
	attrs = make([]slog.Attr, 0, 10)
	var tool string
	if c.ToolDigest != "" || c.Intent && c.Instance != "" {
		tool = c.Tool
	}
	for _, field := range [][2]string{
		{"call_id", c.ID}, {"agent", c.Agent}, {"acting_for", c.For}, {"server", knownServer(c)}, {"tool", tool},
		{"class", string(c.Class)}, {"verdict", string(c.Verdict)}, {"state", string(c.State)}, {"code", string(c.Code)},
	} {
		if field[1] != "" {
			attrs = append(attrs, slog.String(field[0], field[1]))
		}
	}
	return append(attrs, slog.Int64("duration_ms", c.ChangedAt.Sub(c.RequestedAt).Milliseconds()))
}

// knownServer returns c's server only if the policy led somewhere by that name.
func knownServer(c *call.Call) string {
	if c.Instance == "" {
		return ""
	}
	return c.Server
}
