package hook

import (
	"cmp"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/wire"
)

// An Answer is what the hook tells its host. The zero Answer is no permission: the host's own rules come next.
type Answer struct {
	Refusal string     // for the model; the tool must not run
	Allow   bool       // a person has agreed, so the host need not ask
	Input   wire.Value // what the tool must run with, whatever another hook has said
	Notice  string     // for the user
}

// Denial returns the answer that blocks a tool for the given cause. The model reads the gate's refusal,
// or only that the gate failed: an error may say how to change the policy, so it goes to the user.
func Denial(cause error) Answer {
	answer := Answer{Refusal: reasonOf(cause)}
	if answer.Refusal == unchecked {
		answer.Notice = cause.Error()
	}
	return answer
}

const (
	unchecked = "writehold could not check this call, so it did not run. " +
		"Tell the user, and do not make the change another way."
	approved = "A person approved this call in writehold."
)

func reasonOf(cause error) string {
	refusal, _ := errors.AsType[Refusal](cause)
	return cmp.Or(string(refusal), unchecked)
}

// output has the members of every dialect's answers.
type output struct {
	SystemMessage string    `json:"systemMessage,omitzero"`
	Specific      *specific `json:"hookSpecificOutput,omitzero"`
	// Gemini CLI
	Decision string `json:"decision,omitzero"`
	Reason   string `json:"reason,omitzero"`
	// Cursor
	Permission    string `json:"permission,omitzero"`
	UserMessage   string `json:"user_message,omitzero"`
	AgentMessage  string `json:"agent_message,omitzero"`
	CursorContext string `json:"additional_context,omitzero"`
	// Copilot CLI
	PermissionDecision string `json:"permissionDecision,omitzero"`
	PermissionReason   string `json:"permissionDecisionReason,omitzero"`
	Context            string `json:"additionalContext,omitzero"`
}

type specific struct {
	Event              string     `json:"hookEventName"`
	PermissionDecision string     `json:"permissionDecision,omitzero"`
	PermissionReason   string     `json:"permissionDecisionReason,omitzero"`
	UpdatedInput       wire.Value `json:"updatedInput,omitzero"`
	ToolInput          wire.Value `json:"tool_input,omitzero"` // Gemini CLI's name for that
	Decision           struct {
		Behavior string `json:"behavior"`
		Message  string `json:"message,omitzero"`
	} `json:"decision,omitzero"`
}

// Encode returns the answer to an event of that stage in a host's dialect. It is empty if there is nothing to say.
func (a Answer) Encode(host *hostdef.Host, stage hostdef.Stage) []byte {
	if a.Notice != "" {
		a.Notice = "writehold: " + escape.Block(a.Notice)
	}
	var out output
	switch host.Dialect {
	case hostdef.ClaudeDialect:
		out = a.forClaude(host, stage)
	case hostdef.CopilotDialect:
		out = a.forClaude(host, stage)
		out.PermissionDecision, out.PermissionReason = a.decision()
		if stage > hostdef.Permission {
			out.Context = a.Notice
		}
	case hostdef.GeminiDialect:
		out.SystemMessage = a.Notice
		out.Decision, out.Reason = a.decision()
		if a.Input != nil {
			out.Specific = &specific{Event: "BeforeTool", ToolInput: a.Input}
		}
	case hostdef.CursorDialect:
		out = a.forCursor(stage)
	}
	if out == (output{}) && host.Dialect != hostdef.CursorDialect {
		return nil
	}
	text, _ := json.Marshal(out, jsontext.AllowInvalidUTF8(true)) // only text, and an input that has been parsed
	return append(text, '\n')
}

func (a Answer) decision() (decision, reason string) {
	switch {
	case a.Refusal != "":
		return "deny", a.Refusal
	case a.Allow:
		return "allow", approved
	}
	return "", ""
}

func (a Answer) forClaude(host *hostdef.Host, stage hostdef.Stage) output {
	out := output{SystemMessage: a.Notice}
	decision, reason := a.decision()
	switch {
	case decision == "" && a.Input == nil:
	case stage == hostdef.Permission:
		out.Specific = &specific{Event: "PermissionRequest"}
		out.Specific.Decision.Behavior, out.Specific.Decision.Message = decision, a.Refusal
	default:
		if a.Input != nil && host.Name == hostdef.Codex {
			decision = "allow" // which Codex wants with an input, and takes for no permission
		}
		out.Specific = &specific{
			Event: "PreToolUse", PermissionDecision: decision, PermissionReason: reason, UpdatedInput: a.Input,
		}
	}
	return out
}

func (a Answer) forCursor(stage hostdef.Stage) output {
	switch {
	case a.Refusal != "":
		return output{Permission: "deny", AgentMessage: a.Refusal, UserMessage: cmp.Or(a.Notice, a.Refusal)}
	case stage == hostdef.Before:
		return output{Permission: "allow"} // Cursor wants an answer, and still applies its own rules
	}
	return output{CursorContext: a.Notice}
}
