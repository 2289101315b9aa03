package hosts

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/config"
)

func one(entry string) string { return `{"mcpServers": {"s": ` + entry + `}}` }

func command(words ...string) string {
	var args []string
	for _, word := range words[1:] {
		args = append(args, strconv.Quote(word))
	}
	return one(`{"command": ` + strconv.Quote(words[0]) + `, "args": [` + strings.Join(args, ",") + `]}`)
}

func TestUnusable(t *testing.T) {
	for entry, want := range map[string]string{
		`{}`:                                   "no command",
		`{"command": "npx -y srv"}`:            "holds arguments",
		`{"command": "x", "args": "a b"}`:      "args must be a list",
		`{"command": "x", "env": ["A=b"]}`:     "env must give",
		`{"command": "x", "env": {"--": "v"}}`: "starts with a dash",
		`{"url": "https://example.com", "headers": {"A=B": "v"}}`:                 "holds =",
		`{"type": "ws", "url": "wss://x"}`:                                        `type is "ws"`,
		`{"type": "http", "url": ""}`:                                             "url is empty",
		`{"url": "example.com/mcp"}`:                                              "not an http",
		`{"url": "x", "headersHelper": "h"}`:                                      "headersHelper",
		`{"command": "writehold", "args": ["run"], "url": "https://example.com"}`: "both",
	} {
		e := newLaptop(t).entry(".mcp.json", one(entry))
		_, err := e.Expand()
		if !strings.Contains(e.Unusable, want) || err == nil || e.Wrap(wrapping) == nil || e.Wrapped != nil {
			t.Errorf("%s: unusable %q, want %q", entry, e.Unusable, want)
		}
	}
}

func TestDisabled(t *testing.T) {
	l := newLaptop(t)
	const on = `"mcpServers": {"s": {"command": "x"}}`
	l.write("~/.claude.json", `{"projects": {"/app": {"disabledMcpServers": ["s"], `+on+`}}}`)
	l.write(".mcp.json", `{`+on+`}`)
	l.write(".claude/settings.local.json", `{"disabledMcpjsonServers": ["s"], "statusLine": {"command": "x"}}`)
	l.write(".gemini/settings.json", `{"mcp": {"excluded": ["s"]}, `+on+`}`)
	l.write(".cursor/mcp.json", one(`{"command": "x", "disabled": true}`))
	l.write(".codex/config.toml", `mcp_servers.s = { command = "x", enabled = false }`)
	entries := l.find().Entries()
	equal(t, "entries", len(entries), 5)
	for _, e := range entries {
		equal(t, e.File.Path, e.Disabled, true)
	}
}

func TestVariables(t *testing.T) {
	l := newLaptop(t, "A=${B}", "B=b")
	for _, test := range []struct{ file, word, trusted, expanded string }{
		{"claude-code.json", "${A}/${NONE:-d}/$B", "${A}/${NONE}/$B", "${B}/d/$B"},
		{"claude-desktop.json", "$B", "$B", "$B"},
		{"gemini.json", "$B-${B}-$NONE", "${B}-${B}-${NONE}", "b-b-$NONE"},
		{".cursor/mcp.json", "${workspaceFolder}${/}${env:B}", "${workspaceFolder}${_}${B}", l.Dir + "/b"},
		{"vscode.json", "${userHome}${env:NONE}", "${userHome}${NONE}", l.Home},
		{"windsurf.json", "${env:B}", "${B}", "b"},
		{"cline.json", "${env:B}", "${B}", "b"},
		{"opencode.json", "{env:B}{file:key}", "${B}${file_key}", "bk"},
	} {
		l.write("key", "k\n")
		e := l.entry(test.file, command("srv", test.word))
		expanded, err := e.Expand()
		must(t, err)
		equal(t, test.file, e.Launch.Command[1], test.trusted)
		equal(t, test.file, expanded.Command[1], test.expanded)
	}
	e := l.entry("vscode.json", one(`{"url": "https://${input:team-name}.example.com", "headers": {"K": "${env:B}"}}`))
	equal(t, "url", e.Launch.URL, "https://${input_team_name}.example.com")
	if _, err := e.Expand(); !errors.Is(err, errNeedsHost) {
		t.Errorf("an input: %v", err)
	}
	if _, err := l.entry(".mcp.json", command("${NONE}")).Expand(); err == nil || !strings.Contains(err.Error(), "NONE is not set") {
		t.Errorf("an unset variable: %v", err)
	}
}

func TestExpand(t *testing.T) {
	l := newLaptop(t, "TOKEN=t", "ORG=o")
	l.write(".env", "\ufeff# note\r\nexport A=file\r\nB=\"two words\"\r\n")
	e := l.entry(".cursor/mcp.json", one(`{"command": "srv", "cwd": "sub", "envFile": "${workspaceFolder}/.env", "env": {"A": "own", "PORT": 80}}`))
	got, err := e.Expand()
	must(t, err)
	equal(t, "local", got, config.Launch{Command: []string{"srv"}, Cwd: filepath.Join(l.Dir, "sub"), Env: map[string]string{"A": "own", "B": "two words", "PORT": "80"}})
	equal(t, "trusted", e.Launch, config.Launch{Command: []string{"srv"}, Env: map[string]string{"A": "${A}", "PORT": "${PORT}"}})

	got, err = l.entry("c.toml", `[mcp_servers.s]
url = "https://example.com"
bearer_token_env_var = "TOKEN"
env_http_headers = { X-Org = "ORG", X-None = "NONE" }`).Expand()
	must(t, err)
	equal(t, "remote", got, config.Launch{URL: "https://example.com", Headers: map[string]string{"Authorization": "Bearer t", "X-Org": "o"}})
}

func TestSecrets(t *testing.T) {
	const secret = "hunter2hunter2hunter2hunter2"
	for text, place := range map[string]string{
		one(`{"command": "x", "env": {"GITHUB_TOKEN_WORK": "@@"}}`):              "env GITHUB_TOKEN_WORK",
		one(`{"command": "x", "env": {"clientSecret": "a \"@@\\"}}`):             "env clientSecret",
		one(`{"command": "x", "env": {"X": "ghp_@@"}}`):                          "env X",
		one(`{"command": "x", "env": {"X": "${API_KEY:-@@}"}}`):                  "env X",
		one(`{"command": "x", "env": {"DB": "Server=db;Password=@@;"}}`):         "env DB",
		one(`{"command": "x", "env": {"H": "{\"api-key\": \"@@\"}"}}`):           "env H",
		one(`{"command": "x", "env": {"P": "-----BEGIN PRIVATE KEY-----\n@@"}}`): "env P",
		one(`{"url": "https://example.com", "headers": {"X-Api-Key": "@@"}}`):    "header X-Api-Key",
		one(`{"url": "https://example.com/mcp?a=1&apiKey=@@&b=2"}`):              "url",
		one(`{"url": "https://example.com/s/@@/mcp"}`):                           "url",
		one(`{"url": "https://example.com", "oauth": {"clientSecret": "@@"}}`):   "oauth",
		command("x", "--api-key", "@@"):                                          "args",
		command("x", "ghs_1234567_eyJ@@.eyJ@@.@@"):                               "args",
		command("x", "dckr_pat_@@"):                                              "args",
		one(`{"url": "https://example.com/mcp?k=Zm9v%2B@@%2FYg%3D%3D"}`):         "url",
		command("x", "--token=@@"):                                               "args",
		command("sh", "-c", "srv --password @@ --port 1"):                        "args",
		command("docker", "-e", "TFE_TOKEN=@@"):                                  "args",
		command("x", "postgres://${USER}:@@@db/app"):                             "args",
		command("x", "--header", "Authorization: Basic @@"):                      "args",
	} {
		// The rest of the file shows in a diff too.
		text = strings.ReplaceAll("// API_KEY=@@\n{\"primaryApiKey\": \"@@\", "+text[1:], "@@", secret)
		e := newLaptop(t).entry(".mcp.json", text)
		if len(e.Secrets) != 1 || e.Secrets[0].Place != place {
			t.Errorf("%s: secrets %v, want one in %s", text, e.Secrets, place)
			continue
		}
		must(t, e.Wrap(wrapping))
		shown := strings.Join(append(e.Launch.Command, e.Launch.URL, e.Display(), e.File.Diff()), "\n")
		if strings.Contains(shown, "hunter2") || !strings.Contains(shown, "****") {
			t.Errorf("%s is shown as\n%s", place, shown)
		}
		if e.Transport != Stdio && strings.Contains(strings.Join(e.outer.command, " "), secret) {
			t.Errorf("the secret moved into the arguments: %v", e.outer.command)
		}
	}
	for _, text := range []string{
		one(`{"command": "x", "env": {"API_KEY": "${KEY}", "TOKEN_FILE": "t.txt", "MAX_TOKENS": "4096", "USE_AUTH": "true", "SSH_KEY": "~/.ssh/id", "KEYBOARD": "us"}}`),
		one(`{"url": "https://example.com/a-long-name-that-is-not-a-key-v2", "headers": {"Authorization": "Bearer ${TOKEN}"}}`),
		one(`{"url": "https://example.com/mcp?features=a%2Cb%2Cc"}`),
		one(`{"url": "https://example.com/mcp?features=database%2Cdocs%2Cdebugging%2Cs3&q=open+issues+of+2026+and+later"}`),
		command("uvx", "--from", "git+https://example.com/r@0123456789abcdef0123456789abcdef01234567", "--no-auth", "serve"),
		command("docker", "run", "-e", "GITHUB_TOKEN", "mcp/secret-store:1.2", "sk-learn-model-server-tools"),
	} {
		equal(t, text, newLaptop(t).entry(".mcp.json", text).Secrets, nil)
	}
}

func TestVersions(t *testing.T) {
	for before, after := range map[string]string{
		"npx -y @a/b@latest x@latest":              "npx -y @a/b@1.2.3 x@latest",
		"npx --registry r b":                       "npx --registry r b@1.2.3",
		"cmd /c npx.cmd --package=b@^1 bin":        "cmd /c npx.cmd --package=b@1.2.3 bin",
		"pnpm dlx b@next":                          "pnpm dlx b@1.2.3",
		"/bin/uvx --python 3.12 a.b[extra]@latest": "/bin/uvx --python 3.12 a.b[extra]@1.2.3",
		"uv tool run --from b>=1 bin":              "uv tool run --from b==1.2.3 bin",
		"npx b@1.0.0-rc.1":                         "",
		"npx ./b":                                  "",
		"npx ${PACKAGE}":                           "",
		"uvx b==2025.1":                            "",
		"uvx --from git+https://example.com/b b":   "",
	} {
		e := newLaptop(t).entry(".mcp.json", command(strings.Fields(before)...))
		must(t, e.Wrap(wrapping))
		equal(t, before+" floats", e.Floating != nil, after != "")
		if e.SetVersion("latest") == nil {
			t.Errorf("%s: a tag passed for a version", before)
		}
		if after != "" {
			must(t, e.SetVersion("1.2.3"))
			equal(t, before, e.Display(), after)
			equal(t, after+" floats", e.Floating, nil)
		}
	}
}

func TestOAuth(t *testing.T) {
	l := newLaptop(t)
	e := l.entry("cursor.json", one(`{"url": "https://example.com", "auth": {"CLIENT_ID": "c", "CLIENT_SECRET": "${env:S}", "scopes": ["a", "b"], "tokenUrl": "u"}}`))
	equal(t, "cursor", *e.OAuth, OAuth{config.OAuth{ClientID: "c", ClientSecret: "${env:S}", Scopes: []string{"a", "b"}}, []string{"tokenUrl"}})
	e = l.entry(".mcp.json", one(`{"url": "https://example.com", "oauth": {"callbackPort": 3118, "clientSecret": "plain"}}`))
	equal(t, "claude", *e.OAuth, OAuth{config.OAuth{RedirectURI: "http://localhost/callback", RedirectPort: 3118}, []string{"clientSecret"}})
	e = l.entry(".mcp.json", one(`{"url": "https://example.com", "oauth": {"redirectUri": "http://localhost:7777/oauth/callback"}}`))
	equal(t, "registered", *e.OAuth, OAuth{OAuth: config.OAuth{RedirectURI: "http://localhost:7777/oauth/callback"}})
	equal(t, "off", l.entry(".mcp.json", one(`{"url": "https://example.com", "oauth": false}`)).OAuth, nil)
}

func TestRules(t *testing.T) {
	l := newLaptop(t)
	const settings = `{"permissions": {"allow": ["Bash(ls)", "mcp__my_db__get__one", "mcp__all"], "ask": ["mcp__my_db__put_*"], "deny": ["mcp__*__drop"]}}`
	l.write(".claude/settings.local.json", settings)
	l.write(".mcp.json", `{"mcpServers": {"my.db": {"command": "x"}, "all": {"command": "x"}, "other": {"command": "x"}}}`)
	l.write(".codex/config.toml", "[mcp_servers.all]\ncommand = 'x'\nenabled_tools = ['get']\ndisabled_tools = ['put']\n")
	rules := func() (got []string) {
		survey := l.find()
		for _, e := range survey.Entries() {
			for _, r := range survey.Rules() {
				if r.Covers(e) {
					got = append(got, strings.Join([]string{e.Key, string(r.Verdict), r.Tool, strconv.FormatBool(r.Only)}, " "))
				}
			}
		}
		return got
	}
	want := []string{
		"my.db allow get__one false", "my.db ask put_* false", "my.db deny drop false",
		"all allow * false", "all deny drop false", "other deny drop false", "all allow get true", "all deny put false",
	}
	equal(t, "rules", rules(), want)
	l.init()
	equal(t, "rules after init", rules(), want)
	equal(t, "settings", l.read(".claude/settings.local.json"), strings.Replace(settings, `"mcp__all"`, `"mcp__all", "mcp__my_db__writehold_wait"`, 1))
	equal(t, "files saved by a second init", l.init(), 0)
	l.change(".claude/settings.local.json", `wait"`, `wait", "Read"`)
	l.undo()
	equal(t, "undone", l.read(".claude/settings.local.json"), strings.Replace(settings, `"mcp__all"`, `"mcp__all", "Read"`, 1))
}

// Headless, Gemini CLI hides a tool that its list leaves out.
func TestWaitJoinsGeminisAllowedTools(t *testing.T) {
	const name = "~/.gemini/settings.json"
	const settings = `{"tools": {"allowed": ["mcp_all_*", "mcp_db_query"]},
"mcpServers": {"all": {"command": "a"}, "db": {"command": "b"}, "unlisted": {"command": "c"}}}`
	l := newLaptop(t)
	l.write(name, settings)
	l.init()
	if want := `["mcp_all_*", "mcp_db_query", "mcp_db_writehold_wait"]`; !strings.Contains(l.read(name), want) {
		t.Errorf("no %s in\n%s", want, l.read(name))
	}
	l.undo()
	equal(t, "after undo", l.read(name), settings)
}
