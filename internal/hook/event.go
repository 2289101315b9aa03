package hook

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/lib/wire"
)

// An Event is what a host wrote to its hook, in the same terms for every host.
type Event struct {
	Host  *hostdef.Host // that sent it, which may have found the hook in another host's settings
	Name  string
	Stage hostdef.Stage // zero if the hook is not for this event

	Session, Turn  string
	Dir            string   // where a tool runs
	Roots          []string // the project's folders, if the event says
	PermissionMode string

	Tool      string
	Input     wire.Value
	UseID     string     // empty if the host has no ids
	Parent    string     // the id of the tool use that led to this one
	MCPServer string     // whose tool it is, if the event says
	Outcome   call.State // of a tool that is over
	Batch     []string   // the ids of tool uses that are over
}

// Reports says whether the event comes after its tools, so that there is nothing left to block.
func (e *Event) Reports() bool { return e != nil && e.Stage > hostdef.Permission }

// Project returns the project's folder, or "" if that is where the host has started the hook.
// It is never the event's Dir in a host that lets the model move that.
func (e *Event) Project() string {
	named := os.Getenv(e.Host.RootVariable)
	switch {
	case e.Roots != nil:
		named = e.Roots[0]
	case e.Host.Guest:
		named = e.Dir
	}
	if !filepath.IsAbs(named) {
		return ""
	}
	return named
}

// A payload has the members of every host's events.
type payload struct {
	Name           string     `json:"hook_event_name"`
	Session        string     `json:"session_id"`
	Cwd            string     `json:"cwd"`
	PermissionMode string     `json:"permission_mode"`
	Timestamp      wire.Value `json:"timestamp"`
	Tool           string     `json:"tool_name"`
	Input          wire.Value `json:"tool_input"`
	UseID          string     `json:"tool_use_id"`
	Response       wire.Value `json:"tool_response"`
	Interrupted    bool       `json:"is_interrupt"`
	Batch          []struct {
		UseID string `json:"tool_use_id"`
	} `json:"tool_calls"`

	// Codex
	Turn   string `json:"turn_id"`
	Parent string `json:"parent_tool_use_id"`
	// Gemini CLI
	MCP struct {
		Server string `json:"server_name"`
	} `json:"mcp_context"`
	// Cursor
	CursorVersion string     `json:"cursor_version"`
	Conversation  string     `json:"conversation_id"`
	Roots         []string   `json:"workspace_roots"`
	MCPServer     string     `json:"mcp_server_name"`
	Output        wire.Value `json:"tool_output"`
	MCPResult     wire.Value `json:"result_json"`
	// VS Code's first versions, and Copilot CLI in its own files
	CamelName    string     `json:"hookEventName"`
	CamelSession string     `json:"sessionId"`
	CamelTool    string     `json:"toolName"`
	Arguments    wire.Value `json:"toolArgs"`
	Requested    wire.Value `json:"toolInput"`
	Result       wire.Value `json:"toolResult"`
	Error        wire.Value `json:"error"`
	StopReason   string     `json:"stopReason"`
	PlainResult  wire.Value `json:"tool_result"`
	PlainStop    string     `json:"stop_reason"`
	Reason       string     `json:"reason"`
}

// maxEvent leaves room for a tool's result beside its input.
const maxEvent = 4 * wire.MaxMessage

// ReadEvent reads one event for the hook that is in the settings of a host.
// The gate is strict about a tool's input; a result may hold any text.
func ReadEvent(input io.Reader, settings *hostdef.Host) (*Event, error) {
	text, err := io.ReadAll(io.LimitReader(input, maxEvent+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxEvent {
		return nil, fmt.Errorf("the event is over the limit of %d MiB", maxEvent>>20)
	}
	var p payload
	err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &p, jsontext.AllowInvalidUTF8(true))
	e := p.event(p.sender(settings))
	if err != nil || e.Name == "" || e.Session == "" {
		return nil, fmt.Errorf("standard input is not a hook event of %s; "+
			"--settings prints how to have it run this command", settings.Title)
	}
	return e, nil
}

// sender tells which host sent the payload. Cursor, VS Code and Copilot CLI run the hooks
// in Claude Code's settings too, and the last two share a folder for their own.
func (p *payload) sender(settings *hostdef.Host) *hostdef.Host {
	if settings.Name != hostdef.ClaudeCode && !settings.Guest {
		return settings
	}
	cursor, copilot := hostdef.Named(hostdef.Cursor), hostdef.Named(hostdef.Copilot)
	switch {
	case p.CursorVersion != "" || p.Conversation != "", cursor.Events[p.Name] != 0 && p.Timestamp == nil:
		return cursor
	case p.CamelTool != "", p.PlainStop != "" && p.Timestamp != nil,
		p.CamelSession != "" && p.CamelName == "" && p.Name == "":
		return copilot
	case p.Timestamp == nil || p.PermissionMode != "" || p.Tool == "" && settings.Guest:
		return settings
	case p.UseID == "" || copilot.OwnName(p.Tool) != p.Tool:
		return copilot
	}
	return hostdef.Named(hostdef.VSCode)
}

func (p *payload) event(host *hostdef.Host) *Event {
	e := &Event{
		Host: host, Name: cmp.Or(p.Name, p.CamelName, p.unnamedEvent()),
		Session: cmp.Or(p.Conversation, p.Session, p.CamelSession), Turn: p.Turn,
		Dir: p.Cwd, PermissionMode: p.PermissionMode,
		Tool: cmp.Or(p.Tool, p.CamelTool), Input: asObject(p.Input), UseID: p.UseID, Parent: p.Parent,
		MCPServer: cmp.Or(p.MCP.Server, p.MCPServer),
	}
	e.Stage = host.StageOf(e.Name)
	e.Outcome = p.outcome(e.Stage)
	for _, root := range p.Roots {
		if len(root) > 2 && root[0] == '/' && root[2] == ':' { // as Cursor writes a drive
			root = root[1:]
		}
		e.Roots = append(e.Roots, root)
	}
	if e.Dir == "" && e.Roots != nil {
		e.Dir = e.Roots[0]
	}
	for _, use := range p.Batch {
		e.Batch = append(e.Batch, use.UseID)
	}
	switch {
	case host.Name == hostdef.Cursor && strings.HasSuffix(e.Name, "MCPExecution"):
		e.Tool = hostdef.CursorMCP + e.Tool
	case host.Name == hostdef.Copilot && p.CamelTool != "":
		e.Input = asObject(p.Arguments)
	case host.Name == hostdef.Copilot && e.Tool == "Edit" && wire.ObjectOf(e.Input).Get(freeText) != nil:
		e.Tool = "apply_patch"
	case host.Name == hostdef.Copilot:
		e.Tool = host.OwnName(e.Tool)
	}
	return e
}

// unnamedEvent tells Copilot CLI's own events apart by their members.
func (p *payload) unnamedEvent() string {
	switch {
	case p.CamelTool != "" && p.Result != nil:
		return "postToolUse"
	case p.CamelTool != "" && p.Error != nil:
		return "postToolUseFailure"
	case p.CamelTool != "" && p.Requested != nil:
		return "permissionRequest"
	case p.CamelTool != "":
		return "preToolUse"
	case p.StopReason != "":
		return "agentStop"
	case p.Reason != "":
		return "sessionEnd"
	}
	return ""
}

// freeText names the one argument of a tool whose input is text, such as a patch.
const freeText = "input"

// asObject unpacks an object that a host has sent as a string.
func asObject(value wire.Value) wire.Value {
	text, isText := wire.Unquote(value)
	switch {
	case !isText:
		return value
	case strings.HasPrefix(strings.TrimSpace(text), "{"):
		return wire.Value(strings.TrimSpace(text))
	}
	return wire.Single(freeText, value).Value()
}
