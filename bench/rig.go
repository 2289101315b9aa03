package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/bench/skim"
)

const (
	module       = "github.com/writehold/writehold"
	plainSetting = "plain"
)

// A workshop is what all the rigs of a run share.
type workshop struct {
	options
	dir           string
	upstreamToken string
	progress      io.Writer
	log           *os.File        // what the programs write to stderr
	rigs          map[string]*rig // by the name of their setting
	cleanUp       []func()
	site          string // the URL of the HTTPS site, once it runs
}

// A rig is a folder in which writehold is set up as a user would set it up.
type rig struct {
	*workshop
	setting
	home     string         // of the policy and the store
	address  string         // of its echo server
	token    string         // the agent's, or "" for an anonymous one
	store    string         // its URL, if it is on PostgreSQL
	replicas int            // how many gateways serve it on HTTP; 0 is one
	answered map[string]int // calls through writehold, by tool
	since    time.Time      // when those began
	held     map[int]string // ids of waiting edits, by their number of lines
}

// newRig builds the programs, and returns the rig of the plain setting.
func newRig(ctx context.Context, dir string, o options, progress io.Writer) (r *rig, err error) {
	w := &workshop{options: o, dir: dir, upstreamToken: rand.Text(), progress: progress, rigs: map[string]*rig{}}
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-race=false", "-o", dir,
		module+"/cmd/writehold", module+"/bench/bare", module+"/bench/echo", module+"/bench/small")
	if out, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build (run this inside writehold's source tree): %w\n%s", err, out)
	}
	w.log, err = os.Create(w.path("stderr.log"))
	if err != nil {
		return nil, err
	}
	if r, err = (&rig{workshop: w}).in(ctx, setting{name: plainSetting}); err != nil {
		w.close()
	}
	return r, err
}

func (w *workshop) close() {
	for _, f := range w.cleanUp {
		f()
	}
	w.log.Close()
}

func (w *workshop) path(name string) string { return filepath.Join(w.dir, name) }

func (r *rig) own(name string) string { return filepath.Join(r.home, name) }

// command runs one of the programs, away from the user's own home and settings.
func (r *rig) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.path(program), args...)
	cmd.Dir, cmd.Stderr = r.home, r.log
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "WRITEHOLD_") || strings.HasPrefix(v, "XDG_") })
	cmd.Env = append(cmd.Env, "HOME="+r.home, "USERPROFILE="+r.home, "BENCH_TOKEN="+r.upstreamToken, "WRITEHOLD_STORE="+r.store)
	return cmd
}

func (r *rig) writehold(ctx context.Context, args ...string) *exec.Cmd {
	flags := []string{"--config", r.own("writehold.yaml"), "--state", r.own("state")}
	if r.trustConfig {
		flags = append(flags, "--trust-config")
	}
	return r.command(ctx, "writehold", append(flags, args...)...)
}

func (r *rig) sign(ctx context.Context, args ...string) error {
	return finish(r.writehold(ctx, append(args, "--key", r.own("approver.key"), "--yes")...))
}

func (r *rig) query(ctx context.Context, into any, args ...string) error {
	out, err := output(r.writehold(ctx, append(args, "--json")...))
	if err != nil {
		return err
	}
	return json.Unmarshal(out, into)
}

// finish runs a command, and puts what it complained of in the error.
func finish(cmd *exec.Cmd) error {
	var stderr bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return nil
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	err := finish(cmd)
	return stdout.Bytes(), err
}

// checkRecord fails unless the log verifies, which an export sees to, and holds every answered call once.
func (r *rig) checkRecord(ctx context.Context) error {
	if len(r.answered) == 0 {
		return nil
	}
	export := r.writehold(ctx, "audit", "export", "--since", r.since.Truncate(time.Microsecond).Format(time.RFC3339Nano))
	stdout, err := export.StdoutPipe()
	if err == nil {
		err = export.Start()
	}
	if err != nil {
		return err
	}
	found := map[[2]string]int{}
	for lines := skim.Lines(stdout); lines.Scan(); {
		field := func(name string) string { return string(skim.Unquoted(skim.Lookup(lines.Bytes(), name))) }
		found[[2]string{field("tool"), field("event")}]++
	}
	if err := export.Wait(); err != nil {
		return fmt.Errorf("%s: %w", export, err)
	}
	for tool, n := range r.answered {
		reads, sent, succeeded := found[[2]string{tool, "read"}], found[[2]string{tool, "sending"}], found[[2]string{tool, "succeeded"}]
		if reads+sent != n || sent != succeeded {
			return fmt.Errorf("%d calls of %s were answered, but the record has %d read, %d sending and %d succeeded", n, tool, reads, sent, succeeded)
		}
	}
	return nil
}
