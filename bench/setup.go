package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/authority/signature"
)

// policy changes no setting that a measured call meets. The rule is evaluated
// for every write, and a stamp waits for the approver. The header gives writehold
// a credential to look for in every result, and in the arguments of every send.
// With two approvers, the inbox has to work out who sees which call.
const policy = `approvers:
  approver: {key: %q}
  colleague: {key: %q}

servers:
  stdio:
    command: [%q]
    tools: {read: read, write: act, stamp: act}
  http:
    url: http://%s/mcp
    headers: {Authorization: "Bearer ${env:BENCH_TOKEN}"}
    tools:
      read: read
      picture: read
      lines: read
      write: act
      stamp: act
      send: {class: act, effects: [external]}
      pay: {class: act, show: [amount, payee]}
      edit: {class: act, preview: {tool: lines, args: {count: args.count}, after: args.text}}
%s
rules:
  - {name: sends, allow: http.send}
  - {name: small-writes, allow: "*.write", when: args.amount <= 1000}
  - {name: held, ask: [http.pay, http.edit], wait: 0s, expires: 1y, reason: Edition %d.}
%s`

// A setting is how one set-up differs from the plain one. Each has a store and
// an echo server of its own, so that it does not weigh on other rows.
type setting struct {
	name             string
	tools            []tool
	servers          string // further entries of the policy
	rest             string // of the policy: further rules, and then further keys
	events, modern   bool   // how the server replies
	ownToken, issued bool   // the agent presents a token of writehold's, or of an issuer's
	onPostgres       bool
	trustConfig      bool // the policy is in force without a signature
	editions         int  // how many revisions follow the first
	pending, records int  // in the store beforehand
}

// in returns the rig of a setting, which is set up at its first use.
func (r *rig) in(ctx context.Context, s setting) (*rig, error) {
	if v := r.rigs[s.name]; v != nil {
		return v, nil
	}
	fmt.Fprintln(r.progress, "setting up:", s.name)
	v := &rig{workshop: r.workshop, setting: s, home: r.path(s.name), answered: map[string]int{}, held: map[int]string{}}
	if s.records > 0 && r.stores != "" {
		v.home = filepath.Join(r.stores, fmt.Sprint(s.name, "-", s.records))
	}
	r.rigs[s.name] = v
	return v, v.setUp(ctx)
}

// inSetting takes a measure in a setting.
func inSetting(s setting, m measure) measure {
	return func(ctx context.Context, r *rig, side side) (float64, error) {
		v, err := r.in(ctx, s)
		if err != nil {
			return 0, err
		}
		return m(ctx, v, side)
	}
}

func (r *rig) setUp(ctx context.Context) (err error) {
	if err := os.MkdirAll(r.home, 0o700); err != nil {
		return err
	}
	if err := r.startServer(ctx); err != nil {
		return err
	}
	if r.onPostgres {
		if err := r.makeSchema(ctx); err != nil {
			return err
		}
	}
	if r.issued {
		if err := r.startIssuer(); err != nil {
			return err
		}
	}
	if err := r.putInForce(ctx); err != nil {
		return err
	}
	r.since = time.Now()
	if r.pending+r.records > 0 {
		return r.fill(ctx)
	}
	return nil
}

func (r *rig) startServer(ctx context.Context) error {
	r.address = r.echo
	if r.address != "" && r.name == plainSetting {
		return nil
	}
	args := []string{"-http", "127.0.0.1:0", fmt.Sprint("-events=", r.events), fmt.Sprint("-modern=", r.modern)}
	if len(r.tools) > 0 {
		if err := os.WriteFile(r.own("tools.json"), listOf(r.tools), 0o600); err != nil {
			return err
		}
		args = append(args, "-tools", r.own("tools.json"))
	}
	server, err := startListener(r.command(ctx, "echo", args...))
	if err == nil {
		r.address, r.cleanUp = server.address, append(r.cleanUp, server.stop)
	}
	return err
}

// putInForce signs the policy and trusts its servers.
func (r *rig) putInForce(ctx context.Context) error {
	if r.trustConfig {
		return r.editPolicy()
	}
	for range 1 + r.editions {
		if err := r.editPolicy(); err != nil {
			return err
		}
		if (r.ownToken || r.authenticate && !r.issued) && r.token == "" {
			if err := r.addAgent(ctx); err != nil {
				return err
			}
		}
		if err := r.sign(ctx, "apply"); err != nil {
			return err
		}
	}
	if r.name == plainSetting {
		if err := r.sign(ctx, "trust", "stdio"); err != nil {
			return err
		}
	}
	return r.sign(ctx, "trust", "http")
}

func (r *rig) addAgent(ctx context.Context) error {
	token, err := output(r.writehold(ctx, "agent", "add", "bench"))
	if err != nil {
		return err
	}
	text, err := os.ReadFile(r.own("writehold.yaml"))
	_, agents, found := strings.Cut(string(text), "\nagents:")
	if err == nil && !found {
		err = errors.New("`agent add` left no agents in the policy")
	}
	r.token, r.rest = string(bytes.TrimSpace(token)), r.rest+"agents:"+agents // for later editions
	return err
}

// editPolicy writes the policy, each time with a small change.
func (r *rig) editPolicy() error {
	approver, err := r.key("approver")
	if err != nil {
		return err
	}
	colleague, err := r.key("colleague")
	if err != nil {
		return err
	}
	var classes strings.Builder
	for _, t := range r.tools {
		fmt.Fprintf(&classes, "      %s: %s\n", t.name, t.class)
	}
	classes.WriteString(r.servers)
	return os.WriteFile(r.own("writehold.yaml"), fmt.Appendf(nil, policy, approver, colleague, r.path("echo"), r.address, &classes, time.Now().UnixNano(), r.rest), 0o600)
}

// key returns the public half of a person's key, which a store that is used again already has.
func (r *rig) key(name string) (string, error) {
	file, err := os.ReadFile(r.own(name + ".key"))
	if errors.Is(err, fs.ErrNotExist) {
		if _, file, err = signature.NewKey(name, nil); err == nil {
			err = os.WriteFile(r.own(name+".key"), file, 0o600)
		}
	}
	if err != nil {
		return "", err
	}
	key, err := signature.ParseKey(file, nil)
	if err != nil {
		return "", err
	}
	return key.Public(), nil
}
