package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// arguments are a tool's, or one object inside them.
type arguments = map[string]any

// errRejected is the agent's view of a person's "no".
var errRejected = errors.New("the call was rejected")

// connect starts the gate, and returns the agent's session: that of an ordinary MCP client.
func connect(ctx context.Context, f *folder) (*mcp.ClientSession, error) {
	log, err := os.Create(f.path("gate.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	// Closing the session ends the gate, which then signs its record.
	gate := f.command(context.WithoutCancel(ctx), slices.Concat(gateArgs, []string{"--inbox", "off"})...)
	gate.Stderr = log
	session, err := dial(ctx, gate)
	if err != nil {
		return nil, fmt.Errorf("connect to the gate: %w; see %s", err, log.Name())
	}
	return session, nil
}

func dial(ctx context.Context, server *exec.Cmd) (*mcp.ClientSession, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "demo-agent", Version: "1.0.0"}, nil)
	return client.Connect(ctx, &mcp.CommandTransport{Command: server}, nil)
}

// callTool puts a tool's structured result in out. While the call is held it waits
// with writehold_wait, as the gate's answer tells a model to.
func callTool(ctx context.Context, agent *mcp.ClientSession, tool string, args arguments, out any) error {
	request := &mcp.CallToolParams{Name: tool, Arguments: args}
	for {
		result, err := agent.CallTool(ctx, request)
		if err != nil {
			return fmt.Errorf("%s: %w", tool, err)
		}
		if !result.IsError {
			structured, err := json.Marshal(result.StructuredContent)
			return errors.Join(err, json.Unmarshal(structured, out))
		}
		switch status, _ := result.Meta["dev.writehold/call"].(map[string]any); status["code"] {
		case "approval_pending":
			request = &mcp.CallToolParams{Name: "writehold_wait", Arguments: arguments{"id": status["id"]}}
		case "rejected":
			return errRejected
		default:
			content, _ := json.Marshal(result.Content)
			return fmt.Errorf("%s failed: %s", tool, content)
		}
	}
}

// heldTool is held for a call to the ledger.
func (d *demo) heldTool(tool string, args arguments, unattended bool) error {
	attempt := func(ctx context.Context) error { return callTool(ctx, d.agent, tool, args, new(any)) }
	return d.held(tool, attempt, unattended)
}

// held makes a call that must wait, and decides it from another process while
// the agent waits. With nobody at the keyboard, the answer is unattended.
func (d *demo) held(tool string, attempt func(context.Context) error, unattended bool) error {
	ctx, cancel := context.WithCancel(d.ctx)
	defer cancel()
	outcome, answered := make(chan error, 1), make(chan struct{})
	go func() {
		outcome <- attempt(ctx)
		close(answered)
	}()

	id, err := d.awaitHeld(ctx, tool, answered, outcome)
	if err != nil {
		return err
	}
	view, err := d.folder.writehold(ctx, "show", id)
	if err != nil {
		return err
	}
	d.line(yellow, "held", "Nothing has been sent. The approver sees:")
	d.quote(view)
	approve, who := unattended, "the demo approver"
	if d.keyboard != nil {
		who = "you"
		if d.browse != nil {
			d.line(yellow, "inbox", "Decide in the browser, or here.")
		}
		approve, err = d.confirm(ctx, "Approve this call?", answered)
	}
	decision := []string{"reject", id, "--reason", "Declined in the demo."}
	if approve {
		decision = []string{"approve", id}
	}
	if err == nil {
		err = d.folder.sign(ctx, decision...)
	}
	if err != nil && !errors.Is(err, errAnswered) {
		return err
	}
	switch err := <-outcome; {
	case err == nil:
		d.line(green, "approved", "by %s, and sent once.", who)
	case errors.Is(err, errRejected):
		d.line(red, "rejected", "by %s. Nothing was sent, and the agent is told why.", who)
	default:
		return err
	}
	return nil
}

// awaitHeld returns the id of the call to tool that the gate has held. It asks
// the log, since somebody in the browser may have decided the call already.
func (d *demo) awaitHeld(ctx context.Context, tool string, answered <-chan struct{}, outcome <-chan error) (string, error) {
	for over := false; !over; {
		select {
		case <-answered:
			over = true
		case <-time.After(20 * time.Millisecond):
		}
		listed, err := d.folder.writehold(ctx, "log", "--json")
		if err != nil {
			return "", err
		}
		var records []struct {
			Event, Tool string
			ID          string `json:"call_id"`
		}
		if err := json.Unmarshal([]byte(listed), &records); err != nil {
			return "", err
		}
		for _, r := range records {
			if r.Event == "pending" && r.Tool == tool {
				return r.ID, nil
			}
		}
	}
	return "", errors.Join(errors.New("the gate did not hold the call"), <-outcome)
}
