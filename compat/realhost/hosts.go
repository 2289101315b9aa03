package realhost

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"
)

// ClaudeCode runs as `claude -p`.
var ClaudeCode = &Host{
	Name:    "Claude Code",
	Package: "@anthropic-ai/claude-code",
	program: "@anthropic-ai/claude-code-linux-" + npmArch + "/claude",
	api:     messagesAPI,
	launch: func(modelURL string) (args, env []string) {
		return []string{"-p", prompt, "--permission-mode", "default"},
			[]string{"ANTHROPIC_BASE_URL=" + modelURL, "ANTHROPIC_API_KEY=" + dummyKey, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}
	},
	files: func(e Entry) map[string]string {
		server := object{"type": "http", "url": e.URL, "headers": bearer("${" + e.TokenEnv + "}")}
		if e.Command != nil {
			server = object{"command": e.Command[0], "args": e.Command[1:]}
		}
		return map[string]string{
			".claude.json":          encode(object{"mcpServers": object{e.Name: server}}),
			".claude/settings.json": encode(object{"permissions": object{"allow": prefixed("mcp__"+e.Name+"__", e.Allow)}}),
		}
	},
}

// Codex runs as `codex exec`.
var Codex = &Host{
	Name:    "Codex",
	Package: "@openai/codex",
	program: "@openai/codex/bin/codex.js",
	api:     responsesAPI,
	launch: func(modelURL string) (args, env []string) {
		provider := fmt.Sprintf(`model_providers.scripted={name="scripted",base_url=%q,wire_api="responses",env_key="MODEL_KEY"}`, modelURL+"/v1")
		return []string{"exec", "--skip-git-repo-check", "-c", provider, "-c", `model_provider="scripted"`, "-m", "scripted", prompt},
			[]string{"MODEL_KEY=" + dummyKey}
	},
	files: func(e Entry) map[string]string {
		server := fmt.Sprintf("url = %q\nbearer_token_env_var = %q\n", e.URL, e.TokenEnv)
		if e.Command != nil {
			server = fmt.Sprintf("command = %q\nargs = %s\n", e.Command[0], encode(e.Command[1:]))
		}
		for _, tool := range e.Allow {
			server += fmt.Sprintf("tools.%s.approval_mode = \"approve\"\n", tool)
		}
		return map[string]string{".codex/config.toml": "[mcp_servers." + e.Name + "]\n" + server}
	},
}

// GeminiCLI runs as `gemini -p`.
var GeminiCLI = &Host{
	Name:    "Gemini CLI",
	Package: "@google/gemini-cli",
	program: "@google/gemini-cli/bundle/gemini.js",
	api:     geminiAPI,
	launch: func(modelURL string) (args, env []string) {
		return []string{"-m", "gemini-2.5-pro", "-p", prompt},
			[]string{"GOOGLE_GEMINI_BASE_URL=" + modelURL, "GEMINI_API_KEY=" + dummyKey, "GEMINI_CLI_TRUST_WORKSPACE=true"}
	},
	files: func(e Entry) map[string]string {
		server := object{"httpUrl": e.URL, "headers": bearer("${" + e.TokenEnv + "}")}
		if e.Command != nil {
			server = object{"command": e.Command[0], "args": e.Command[1:]}
		}
		return map[string]string{".gemini/settings.json": encode(object{
			"mcpServers": object{e.Name: server},
			"tools":      object{"allowed": prefixed("mcp_"+e.Name+"_", e.Allow)},
			"security":   object{"auth": object{"selectedType": "gemini-api-key"}},
		})}
	},
}

// Opencode runs as `opencode run`.
var Opencode = &Host{
	Name:    "opencode",
	Package: "opencode-ai",
	program: "opencode-linux-" + npmArch + "/bin/opencode",
	api:     messagesAPI,
	launch: func(modelURL string) (args, env []string) {
		provider := object{
			"npm":     "@ai-sdk/anthropic",
			"options": object{"baseURL": modelURL + "/v1", "apiKey": dummyKey},
			"models":  object{"scripted": object{}},
		}
		return []string{"run", "-m", "scripted/scripted", prompt},
			[]string{"OPENCODE_CONFIG_CONTENT=" + encode(object{"provider": object{"scripted": provider}}), "OPENCODE_DISABLE_MODELS_FETCH=1",
				"npm_config_offline=true"} // or with any plugin it spends a minute on fetching their library
	},
	files: func(e Entry) map[string]string {
		server := object{"type": "remote", "url": e.URL, "headers": bearer("{env:" + e.TokenEnv + "}")}
		if e.Command != nil {
			server = object{"type": "local", "command": e.Command}
		}
		// opencode allows every tool unless told otherwise. The last match wins,
		// and encode sorts the glob first.
		permission := object{e.Name + "_*": "ask"}
		for _, tool := range prefixed(e.Name+"_", e.Allow) {
			permission[tool] = "allow"
		}
		return map[string]string{".config/opencode/opencode.json": encode(object{"mcp": object{e.Name: server}, "permission": permission})}
	},
}

// Copilot runs as `copilot -p`. Only the hook is checked with it.
var Copilot = &Host{
	Name:    "Copilot CLI",
	Package: "@github/copilot",
	program: "@github/copilot-linux-" + npmArch + "/copilot",
	api:     messagesAPI,
	launch: func(modelURL string) (args, env []string) {
		return []string{"-p", prompt}, []string{
			"COPILOT_OFFLINE=true", "COPILOT_MODEL=claude-sonnet-4.5", "COPILOT_PROVIDER_TYPE=anthropic",
			"COPILOT_PROVIDER_BASE_URL=" + modelURL, "COPILOT_PROVIDER_API_KEY=" + dummyKey,
		}
	},
	files: func(e Entry) map[string]string {
		server := object{"type": "local", "command": e.Command[0], "args": e.Command[1:], "tools": []string{"*"}}
		return map[string]string{".copilot/mcp-config.json": encode(object{"mcpServers": object{e.Name: server}})}
	},
}

// OpencodeServing runs as `opencode serve`, which leaves its questions open as the terminal interface does.
// It asks the model only once Prompt has been called.
func OpencodeServing(address string) *Host {
	serving := *Opencode
	serving.launch = func(modelURL string) (args, env []string) {
		_, env = Opencode.launch(modelURL)
		_, port, _ := net.SplitHostPort(address)
		return []string{"serve", "--port", port}, env
	}
	return &serving
}

// Prompt starts a conversation in the opencode that serves at an address, as soon as it is there.
func Prompt(ctx context.Context, address string) {
	client := http.Client{Timeout: 10 * time.Second}
	var session struct{ ID string }
	post := func(path string, body object) {
		response, err := client.Post("http://"+address+path, "application/json", strings.NewReader(encode(body)))
		if err == nil {
			json.NewDecoder(response.Body).Decode(&session) // only the first answer has a body
			response.Body.Close()
		}
	}
	for ; session.ID == "" && ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		post("/session", object{})
	}
	post("/session/"+session.ID+"/prompt_async", object{
		"model": object{"providerID": "scripted", "modelID": "scripted"},
		"parts": []object{{"type": "text", "text": prompt}},
	})
}

func bearer(token string) object { return object{"Authorization": "Bearer " + token} }
