package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// command times writehold from its start to its exit. What it prints is thrown away.
func command(args ...string) measure {
	return func(ctx context.Context, r *rig, _ side) (float64, error) {
		return timed(func() error { return finish(r.writehold(ctx, args...)) })
	}
}

// about is command, with a call's id as its last argument.
func about(which target, args ...string) measure {
	return func(ctx context.Context, r *rig, s side) (float64, error) {
		id, err := which(ctx, r)
		if err != nil {
			return 0, err
		}
		return command(append(args[:len(args):len(args)], id)...)(ctx, r, s)
	}
}

func (r *rig) withStore(ctx context.Context, use func(*store.Store) error) error {
	s, err := store.Open(ctx, r.own("state"))
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.Close())
}

// midwayCall is an act from the middle of the log.
func midwayCall(ctx context.Context, r *rig) (id string, err error) {
	err = r.withStore(ctx, func(s *store.Store) error {
		records, err := s.RecordCount()
		if err != nil {
			return err
		}
		return s.VisitCalls(records/2, 1, func(_ int64, line []byte) bool {
			id = string(audit.CallOf(line))
			return false
		})
	})
	return id, err
}

// waitingCall is the oldest that waits.
func waitingCall(ctx context.Context, r *rig) (id string, err error) {
	err = r.withStore(ctx, func(s *store.Store) error {
		calls, err := s.CallsIn(call.Pending, 0, 1)
		for _, c := range calls {
			id = c.ID
		}
		return err
	})
	return id, err
}

// waitingEdit changes every tenth line of a file.
func waitingEdit(lines int) target {
	return func(ctx context.Context, r *rig) (string, error) {
		if id := r.held[lines]; id != "" {
			return id, nil
		}
		count := fmt.Sprintf(`{"count":%d`, lines)
		direct, err := connect(overHTTP(1, input{"lines", count, "", "}", contentOf("text")}), endpoint{address: r.address, path: "/mcp"})
		if err != nil {
			return "", err
		}
		defer direct.stop()
		file, err := direct.callers[0].call()
		if err == nil {
			r.held[lines], err = r.hold(ctx, input{tool: "edit", before: count + `,"text":"`, sent: strings.ReplaceAll(string(file), "0 left", "0 missed"), after: `"}`})
		}
		return r.held[lines], err
	}
}

func approve(ctx context.Context, r *rig, _ side) (float64, error) {
	id, err := waitingCall(ctx, r)
	if err != nil {
		return 0, err
	}
	return timed(func() error { return r.sign(ctx, "approve", id) })
}

// apply includes what it shows first: the diff, and a replay that stops after some seconds.
func apply(ctx context.Context, r *rig, _ side) (float64, error) {
	if err := r.editPolicy(); err != nil {
		return 0, err
	}
	return timed(func() error { return r.sign(ctx, "apply") })
}

func replay(ctx context.Context, r *rig, s side) (float64, error) {
	if err := r.editPolicy(); err != nil {
		return 0, err
	}
	return command("policy", "replay")(ctx, r, s)
}

// receipt leaves out bringing the tree up to date, which costs what `audit verify` does, once for each record.
func receipt(ctx context.Context, r *rig, s side) (float64, error) {
	if _, err := command("audit", "checkpoint")(ctx, r, s); err != nil {
		return 0, err
	}
	return about(midwayCall, "audit", "receipt")(ctx, r, s)
}

func backUp(ctx context.Context, r *rig, s side) (float64, error) {
	defer os.Remove(r.path("backup"))
	return command("backup", r.path("backup"))(ctx, r, s)
}

func verifyRate(ctx context.Context, r *rig, s side) (float64, error) {
	var status struct{ Records float64 }
	if err := r.query(ctx, &status, "status"); err != nil {
		return 0, err
	}
	ms, err := command("audit", "verify")(ctx, r, s)
	return status.Records / ms * 1000, err
}

// verifyMemory is the most that `audit verify` is seen to hold.
func verifyMemory(ctx context.Context, r *rig, _ side) (peak float64, err error) {
	cmd := r.writehold(ctx, "audit", "verify")
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	// Until it is waited for its id stays its own, and once it has ended it reports no memory.
	for err == nil {
		var held float64
		held, err = residentMiB(cmd.Process.Pid)
		peak = max(peak, held)
		time.Sleep(5 * time.Millisecond)
	}
	if waitErr := cmd.Wait(); waitErr != nil || !errors.Is(err, errors.ErrUnsupported) {
		err = waitErr
	}
	return peak, err
}

const toolsPerServer = 40

// firstSetUp times `init` in a new home, whose one host file names that many servers.
func firstSetUp(servers int) measure {
	return func(ctx context.Context, r *rig, _ side) (float64, error) {
		home, err := os.MkdirTemp(r.dir, "init-")
		if err != nil {
			return 0, err
		}
		fresh, entries := &rig{workshop: r.workshop, home: home}, map[string]any{}
		_, err = fresh.key("approver")
		for i := range servers {
			name := fmt.Sprint("server", i)
			entries[name] = map[string]any{"command": r.path("echo"), "args": []string{"-tools", fresh.own(name)}}
			err = errors.Join(err, os.WriteFile(fresh.own(name), listOf(madeUpTools(i*toolsPerServer, toolsPerServer)), 0o600))
		}
		hostFile, _ := json.MarshalIndent(map[string]any{"mcpServers": entries}, "", "  ")
		if err := errors.Join(err, os.WriteFile(fresh.own(".mcp.json"), hostFile, 0o600)); err != nil {
			return 0, err
		}
		ms, err := timed(func() error { return fresh.sign(ctx, "init", "--from", ".mcp.json") })
		if rewritten, _ := os.ReadFile(fresh.own(".mcp.json")); err == nil && strings.Count(string(rewritten), `"run"`) != servers {
			err = fmt.Errorf("init did not put all %d servers of %s behind the gate", servers, home)
		}
		return ms, err
	}
}
