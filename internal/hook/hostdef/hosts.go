package hostdef

import "time"

func claudeCode() *Host {
	return &Host{
		Name: ClaudeCode, Title: "Claude Code",
		Events: map[string]Stage{
			"PreToolUse": Before, "PermissionRequest": Permission, "PostToolUse": After, "PostToolUseFailure": Failure,
			"PostToolBatch": BatchEnd, "SessionEnd": SessionEnd,
		},
		TakesAllow: true, TakesInput: true, RootVariable: "CLAUDE_PROJECT_DIR",
		Interactive: []string{"AskUserQuestion", "ExitPlanMode"},
		fillsIn:     map[string]string{"Bash": "_*"}, // its notes on a command that its user has allowed
		place:       place{"CLAUDE_CONFIG_DIR", ".claude", "", "settings.json"},
		mcp:         mcpNames{start: "mcp__", kept: "-", end: "__"},
		layout: layout{
			timeoutKey: "timeout", unit: time.Second, failClosed: map[string]any{"onFailure": "block"},
		},
	}
}

func codex() *Host {
	return &Host{
		Name: Codex, Title: "Codex",
		Note: "Codex runs a new or changed hook only once you have trusted it. Type /hooks in Codex to do that.",
		Events: map[string]Stage{
			"PreToolUse": Before, "PermissionRequest": Permission, "PostToolUse": After,
			"Stop": TurnEnd, "SessionEnd": SessionEnd,
		},
		StatusHidesAnswer: true, TakesInput: true,
		place: place{"CODEX_HOME", ".codex", "", "hooks.json"},
		mcp:   mcpNames{start: "mcp__", end: "__"},
		layout: layout{
			timeoutKey: "timeout", unit: time.Second, atEnd: 3,
			failClosed: map[string]any{"onFailure": "block"}, ending: loginShell,
		},
	}
}

func gemini() *Host {
	return &Host{
		Name: Gemini, Title: "Gemini CLI",
		Events: map[string]Stage{
			"BeforeTool": Before, "AfterTool": After, "AfterAgent": TurnEnd, "SessionEnd": SessionEnd,
		},
		Dialect: GeminiDialect, RootVariable: "GEMINI_PROJECT_DIR", TakesInput: true,
		Interactive: []string{"ask_user", "exit_plan_mode"},
		fillsIn:     map[string]string{"grep_search": "context"}, // more lines around a few matches
		place:       place{"GEMINI_CLI_HOME", "", ".gemini", "settings.json"},
		mcp:         mcpNames{start: "mcp_", kept: "-.:", end: "_"},
		layout:      layout{timeoutKey: "timeout", unit: time.Millisecond},
	}
}

// opencode has plugins and no hooks. Its events are those that opencode.js makes.
func opencode() *Host {
	return &Host{
		Name: Opencode, Title: "opencode", OwnFile: true,
		Events: map[string]Stage{
			"tool.execute.before": Before, "permission.asked": Permission, "tool.execute.after": After,
			"tool.error": Failure, "session.idle": TurnEnd,
		},
		Dialect: GeminiDialect,
		place:   place{"XDG_CONFIG_HOME", ".config", "opencode", "plugins/writehold.js"},
		mcp:     mcpNames{kept: "-", end: "_", own: "apply_patch"},
		layout:  layout{plugin: true, unit: time.Millisecond},
	}
}

func cursor() *Host {
	return &Host{
		Name: Cursor, Title: "Cursor",
		Events: map[string]Stage{
			"preToolUse": Before, "postToolUse": After, "postToolUseFailure": Failure,
			"beforeMCPExecution": Before, "afterMCPExecution": After, "stop": TurnEnd, "sessionEnd": SessionEnd,
		},
		Dialect: CursorDialect, StatusHidesAnswer: true, Guest: true,
		place: place{"", "", ".cursor", "hooks.json"},
		mcp:   mcpNames{start: CursorMCP},
		layout: layout{
			flat: true, timeoutKey: "timeout", unit: time.Second,
			failClosed: map[string]any{"failClosed": true}, ending: bare,
		},
		kin: []kin{
			{"Shell", "Bash", nil},
			{"Task", "Agent", nil},
			{"Delete", "Write", nil},
		},
	}
}

func vsCode() *Host {
	file := map[string]string{"filePath": "file_path"}
	return &Host{
		Name: VSCode, Title: "VS Code", OwnFile: true,
		Events:  map[string]Stage{"PreToolUse": Before, "PostToolUse": After, "Stop": TurnEnd},
		Dialect: CopilotDialect, StatusHidesAnswer: true, TakesAllow: true, Guest: true,
		place:  place{"", "", ".copilot", "hooks/writehold-vscode.json"},
		mcp:    mcpNames{start: "mcp_", kept: "-.", end: "_", longest: 13},
		layout: layout{flat: true, timeoutKey: "timeout", unit: time.Second},
		kin: []kin{
			{"run_in_terminal", "Bash", map[string]string{"explanation": "description"}},
			{"read_file", "Read", file},
			{"create_file", "Write", file},
			{"replace_string_in_file", "Edit", map[string]string{
				"filePath": "file_path", "oldString": "old_string", "newString": "new_string",
			}},
			{"grep_search", "Grep", map[string]string{"query": "pattern"}},
			{"semantic_search", "Grep", map[string]string{"query": "pattern"}},
			{"file_search", "Glob", map[string]string{"query": "pattern"}},
			{"list_dir", "Glob", nil},
			{"get_errors", "Glob", nil},
			{"get_terminal_output", "TaskOutput", nil},
			{"manage_todo_list", "TodoWrite", nil},
			{"runSubagent", "Agent", nil},
			{"vscode_askQuestions", "AskUserQuestion", nil},
			{"tool_search", "ToolSearch", nil},
		},
	}
}

func copilot() *Host {
	file := map[string]string{"path": "file_path"}
	return &Host{
		Name: Copilot, Title: "Copilot CLI", OwnFile: true,
		Events: map[string]Stage{
			"preToolUse": Before, "postToolUse": After, "postToolUseFailure": Failure,
			"agentStop": TurnEnd, "sessionEnd": SessionEnd,
		},
		Dialect: CopilotDialect, StatusHidesAnswer: true, TakesAllow: true, Guest: true,
		place:  place{"COPILOT_HOME", ".copilot", "", "hooks/writehold-copilot.json"},
		mcp:    mcpNames{kept: "-", end: "-"},
		layout: layout{flat: true, timeoutKey: "timeoutSec", unit: time.Second},
		kin: []kin{
			{"bash", "Bash", nil},
			{"powershell", "PowerShell", nil},
			{"view", "Read", file},
			{"create", "Write", map[string]string{"path": "file_path", "file_text": "content"}},
			{"edit", "Edit", map[string]string{"path": "file_path", "old_str": "old_string", "new_str": "new_string"}},
			{"grep", "Grep", nil},
			{"rg", "Grep", nil},
			{"glob", "Glob", nil},
			{"web_fetch", "WebFetch", nil},
			{"web_search", "WebSearch", nil},
			{"ask_user", "AskUserQuestion", nil},
			{"update_todo", "TodoWrite", nil},
			{"report_intent", "TodoWrite", nil},
			{"read_bash", "TaskOutput", nil},
			{"task", "Agent", nil},
		},
	}
}
