package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// medianOf steadies a figure that is over in a moment.
func (r *rig) medianOf(n int, take func() (float64, error)) (_ float64, err error) {
	if r.hasty {
		n = 1
	}
	figures := make([]float64, n)
	for i := range figures {
		figures[i], err = take()
		if err != nil {
			return 0, err
		}
	}
	return median(figures), nil
}

func steadied(n int, m measure) measure {
	return func(ctx context.Context, r *rig, s side) (float64, error) {
		return r.medianOf(n, func() (float64, error) { return m(ctx, r, s) })
	}
}

// run loads a fresh relay, after a warm-up that is checked but not timed.
func (w workload) run(ctx context.Context, r *rig, s side) (latencies []time.Duration, elapsed time.Duration, err error) {
	relay, err := r.startRelay(ctx, s, w)
	if err != nil {
		return nil, 0, err
	}
	defer relay.stop()
	duration := r.duration
	if w.halved {
		duration /= 2
	}
	if _, err := load(ctx, relay.callers, duration/6); err != nil {
		return nil, 0, err
	}
	began := time.Now()
	latencies, err = load(ctx, relay.callers, duration)
	return latencies, time.Since(began), err
}

func throughput(w workload) measure {
	return func(ctx context.Context, r *rig, s side) (float64, error) {
		latencies, elapsed, err := w.run(ctx, r, s)
		return float64(len(latencies)) / elapsed.Seconds(), err
	}
}

func latency(w workload) measure {
	return func(ctx context.Context, r *rig, s side) (float64, error) {
		latencies, _, err := w.run(ctx, r, s)
		if err != nil {
			return 0, err
		}
		return milliseconds(median(latencies)) * 1000, nil
	}
}

// burden takes the time per call in a setting. Its base is not the bare relay,
// but writehold with nothing in its store and no further rules or tools.
func burden(s setting, w workload) measure {
	m := map[side]measure{ours: inSetting(s, throughput(w)), base: inSetting(setting{name: "empty-" + w.inputs[0].tool}, throughput(w))}
	return func(ctx context.Context, r *rig, s side) (float64, error) {
		perSecond, err := m[s](ctx, r, ours)
		return 1e6 / perSecond, err
	}
}

// startup includes reaching the server, whose greeting is the first answer.
func startup(w workload) measure {
	return func(ctx context.Context, r *rig, s side) (float64, error) {
		relay, err := r.startRelay(ctx, s, w)
		if err != nil {
			return 0, err
		}
		defer relay.stop()
		return milliseconds(relay.startup), relay.callers[0].echo()
	}
}

func listTools(ctx context.Context, r *rig, s side) (float64, error) {
	relay, err := r.startRelay(ctx, s, overHTTP(1, reads.inputs...))
	if err != nil {
		return 0, err
	}
	defer relay.stop()
	return r.medianOf(5, func() (float64, error) {
		var list []byte
		ms, err := timed(func() (err error) {
			list, err = ask(relay.callers[0].transport, "tools/list", "{}")
			return err
		})
		if n := bytes.Count(list, []byte(`"inputSchema"`)); err == nil && n < len(r.tools) {
			err = fmt.Errorf("%d of %d tools were listed", n, len(r.tools))
		}
		return ms, err
	})
}

// idleMemory is what the relay holds a second after its first call.
func idleMemory(ctx context.Context, r *rig, s side) (float64, error) {
	relay, err := r.startRelay(ctx, s, oneReader)
	if err != nil {
		return 0, err
	}
	defer relay.stop()
	if err := relay.callers[0].echo(); err != nil {
		return 0, err
	}
	time.Sleep(min(time.Second, r.duration))
	return residentMiB(relay.pid)
}

// withHeldCall has a host wait on a call, runs meanwhile, and approves the call.
// It returns the time at which the server got it.
func (r *rig) withHeldCall(ctx context.Context, meanwhile func(*relay) error) (id string, arrived time.Time, err error) {
	relay, err := r.startRelay(ctx, ours, overStdio(1, plain("stamp", 100)))
	if err != nil {
		return "", arrived, err
	}
	defer relay.stop()
	var answer []byte
	answered := make(chan error, 1)
	go func() {
		text, err := relay.callers[0].call()
		answer = text
		answered <- err
	}()
	for id == "" {
		if len(answered) > 0 {
			return "", arrived, errors.Join(errors.New("a call that needs approval was not held"), <-answered)
		}
		var pending []struct{ ID, Tool string }
		if err := r.query(ctx, &pending, "pending"); err != nil {
			return "", arrived, err
		}
		for _, p := range pending {
			if p.Tool == "stamp" {
				id = p.ID
			}
		}
	}
	meanwhileErr := meanwhile(relay)
	if err := r.sign(ctx, "approve", id); err != nil {
		return "", arrived, err
	}
	if err := cmp.Or(<-answered, meanwhileErr); err != nil {
		return "", arrived, err
	}
	err = arrived.UnmarshalText(answer)
	return id, arrived, err
}

// idleCPU shows that an approval is not noticed by polling.
func idleCPU(ctx context.Context, r *rig, _ side) (msPerSecond float64, err error) {
	_, _, err = r.withHeldCall(ctx, func(relay *relay) error {
		time.Sleep(r.duration / 6)
		before, err := cpuTime(relay.pid)
		if err != nil {
			return err
		}
		time.Sleep(2 * r.duration)
		after, err := cpuTime(relay.pid)
		msPerSecond = milliseconds(after-before) / (2 * r.duration).Seconds()
		return err
	})
	return msPerSecond, err
}

// decisionToSent runs from the time in the decision's record, which `approve`
// takes before it commits, to the time at which the server gets the call.
func decisionToSent(ctx context.Context, r *rig, _ side) (float64, error) {
	id, arrived, err := r.withHeldCall(ctx, func(*relay) error { return nil })
	if err != nil {
		return 0, err
	}
	var trace []struct {
		Event string
		Time  time.Time
	}
	if err := r.query(ctx, &trace, "trace", id); err != nil {
		return 0, err
	}
	for _, record := range trace {
		if record.Event == "decision" {
			return milliseconds(arrived.Sub(record.Time)), nil
		}
	}
	return 0, fmt.Errorf("the record has no decision on call %s", id)
}
