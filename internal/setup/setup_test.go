package setup

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/setup/hosts"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// planFor writes files in a home folder that has the project app, and plans for them.
func planFor(t *testing.T, policy string, files map[string]string, env ...string) *Plan {
	t.Helper()
	home := fspath.Real(t.TempDir())
	files["app/server.js"] = ""
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o600))
	}
	source, err := config.Parse("writehold.yaml", []byte(policy))
	must(t, err)
	return Find(Paths{
		Machine: hosts.Machine{Home: home, Dir: filepath.Join(home, "app"), OS: "linux", Env: env},
		Config:  "writehold.yaml", State: filepath.Join(home, "state"), Usual: true, InForce: &authority.Snapshot{File: &config.File{}},
	}, source.File)
}

func cursor(entry string) map[string]string {
	return map[string]string{".cursor/mcp.json": `{"mcpServers": {"s": ` + entry + `}}`}
}

func propose(t *testing.T, p *Plan, tools ...string) {
	t.Helper()
	for _, l := range p.Launches {
		for _, name := range tools {
			d, err := pin.Parse(wire.Object{{Name: "name", Value: wire.String(name)}, {Name: "description", Value: wire.String("Does so.")}}.Value())
			must(t, err)
			l.Definitions = append(l.Definitions, d)
		}
	}
	p.Propose()
}

func TestAnAnnotationNeverMakesAPreviewsToolARead(t *testing.T) {
	const opens = `"description": "Open specific nodes in the knowledge graph by their names"`
	for fields, class := range map[string]call.Class{
		opens: call.Read,
		opens + `, "annotations": {"readOnlyHint": false}`:                                            call.Act,
		`"description": "Creates the nodes that are missing.", "annotations": {"readOnlyHint": true}`: call.Act,
	} {
		p := planFor(t, "", cursor(`{"command": "a"}`))
		for _, text := range []string{
			`{"name": "open_nodes", ` + fields + `, "inputSchema": {"type": "object", "properties": {"names": {}}}}`,
			`{"name": "create_entities", "inputSchema": {"type": "object", "properties": {"entities": {}}}}`,
		} {
			d, err := pin.Parse(wire.Value(text))
			must(t, err)
			p.Launches[0].Definitions = append(p.Launches[0].Definitions, d)
		}
		p.Propose()
		if p.Servers[0].Tools[0].Class != class {
			t.Errorf("with %s it is proposed as %s", fields, p.Servers[0].Tools[0].Class)
		}
	}
}

func TestAFailingServerDoesNotShowItsSecrets(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the server is a shell command")
	}
	p := planFor(t, "", cursor(`{"command": "/bin/sh", "args": ["-c", "echo refused $1 $API_TOKEN >&2", "--api-key", "madeUp1inArgs"], "env": {"API_TOKEN": "madeUp2inEnv"}}`))
	p.Survey(t.Context(), p.Launches, nil, func(string) {}, func(*Launch) {})
	if err := p.Launches[0].Err; err == nil || !strings.Contains(err.Error(), "refused [hidden] [hidden]") {
		t.Errorf("the failure is: %v", err)
	}
}

func TestAFolderThatGoesIsNotBlamedOnTheProgram(t *testing.T) {
	p := planFor(t, "", cursor(`{"command": "go", "cwd": "."}`))
	must(t, os.RemoveAll(p.Machine.Dir))
	p.Survey(t.Context(), p.Launches, nil, func(string) {}, func(*Launch) {})
	if err := p.Launches[0].Err; err == nil || !strings.Contains(err.Error(), p.Machine.Dir+" does not exist") {
		t.Error(err)
	}
}

func TestAVariableNeverChoosesTheSiteOrTheProgram(t *testing.T) {
	for _, c := range []struct{ written, value, trusted string }{
		{"${env:X}", "https://a.example/k/hunter2?x=1", "https://a.example/${REST}"},
		{"${env:X}", "https://me:hunter2@a.example:8443", "https://${SECRET}@a.example:8443"},
		{"${env:X}/mcp", "http://[::1]:80", "http://[::1]:80/${REST}"},
		{"https://${env:X}/mcp", "a.example", "https://a.example/${REST}"},
		{"https://a.example/${env:X}", "hunter2", "https://a.example/${X}"},
		{"http://localhost:${env:X}/mcp", "80", "http://localhost:${X}/mcp"},
	} {
		l := planFor(t, "", cursor(`{"url": "`+c.written+`"}`), "X="+c.value).Launches[0]
		if l.Shape.URL != c.trusted || !l.Shape.Fits(launch.Shape{URL: l.expanded.URL}) || l.Shape.Fits(launch.Shape{URL: "https://a.example.other.example/mcp"}) {
			t.Errorf("%s with %s is trusted as %s, want %s", c.written, c.value, l.Shape.URL, c.trusted)
		}
	}
	if got := planFor(t, "", cursor(`{"command": "${env:X}", "args": ["${env:X}"]}`), "X=/bin/a").Launches[0].Shape.String(); got != "/bin/a ${X}" {
		t.Errorf("the command is trusted as %s", got)
	}
}

func TestAUsersServerIsTrustedEverywhereUnlessTheFolderChoosesItsCode(t *testing.T) {
	for argument, everywhere := range map[string]bool{"/srv/server.js": true, "${workspaceFolder}": true, ".": true, "server.js": false, "${workspaceFolder}/server.js": false} {
		p := planFor(t, "", cursor(`{"command": "node", "args": ["`+argument+`"]}`))
		if folder := p.Launches[0].Folder; everywhere && folder != "" || !everywhere && folder != p.Machine.Dir {
			t.Errorf("node %s is trusted in %q", argument, folder)
		}
	}
}

func TestPathsAreGivenOnlyWhereAHostWouldNotFindThem(t *testing.T) {
	for env, given := range map[string]bool{`{"A": "b"}`: false, `{"HOME": "/elsewhere"}`: true, `{"XDG_STATE_HOME": "/elsewhere"}`: true} {
		diff := planFor(t, "", cursor(`{"command": "a", "env": `+env+`}`)).Rewrite("/bin/writehold", "first")[0].Diff()
		if strings.Contains(diff, "--state") != given || !strings.Contains(diff, `"--agent", "cursor", "--anchor", "first"`) {
			t.Errorf("with %s:\n%s", env, diff)
		}
	}
}

func TestALaunchGetsNoNameThatWouldHandItASecret(t *testing.T) {
	for _, policy := range []string{`servers: {s: {env: {TOKEN: "${env:TOKEN}"}}}`, `servers: {S: {}}`, `servers: {s: {tools: {get_other: read}}}`} {
		p := planFor(t, policy, cursor(`{"command": "a"}`))
		propose(t, p, "get_a")
		if p.Launches[0].Name != "s-2" {
			t.Errorf("beside %s it is named %s", policy, p.Launches[0].Name)
		}
	}
}

func TestPolicyTextHoldsOddNamesAndSignInSettings(t *testing.T) {
	p := planFor(t, "", map[string]string{".claude.json": `{"mcpServers": {"s": {"type": "http", "url": "https://a.example", "oauth": {"clientId": "a: b", "callbackPort": 8123}}}}`})
	names := []string{"get_a: read\n  b", "null", "<<", `get "it's"`, "- get", "get #1", "123", "get_\u00e9"}
	propose(t, p, append(names, "get_*")...)
	for _, tool := range p.Servers[0].Tools {
		tool.Withheld = false
	}
	text, err := withApprover(nil, "dana", config.Approver{Key: signature.RecoveryKey("dana").Public()})
	must(t, err)
	text, file, err := p.PolicyText(text)
	must(t, err)
	s := file.Servers["s"]
	if len(s.Tools) != len(names) || slices.ContainsFunc(names, func(name string) bool { return s.Tools[name].Class == "" }) || s.OAuth.ClientID != "a: b" || s.OAuth.RedirectPort != 8123 {
		t.Errorf("the policy is:\n%s", text)
	}
}

func TestRulesJoinAFileHoweverItIsLaidOut(t *testing.T) {
	for _, policy := range []string{
		"", "retention: {details: 1d}", "rules:\n", "rules:\n- {name: codex-deny-s, deny: '*'}\n",
		"\ufeff# mine\r\nrules:  # all\r\n\r\n    # first\r\n    - name: a\r\n      deny: '*'\r\nretention: {details: 1d}\r\n",
	} {
		p := planFor(t, policy, map[string]string{".codex/config.toml": "[mcp_servers.s]\ncommand = 'a'\nenabled_tools = ['get_a', 'delete_a']\ndisabled_tools = ['delete_a']\n"})
		propose(t, p, "get_a", "get_b", "delete_a")
		text, file, err := p.PolicyText([]byte(policy))
		must(t, err)
		added := file.Rules[len(file.Rules)-1]
		if len(file.Rules) != len(p.File.Rules)+1 || added.Verdict != call.Deny || added.When != `agent == "codex"` || !slices.Equal(added.Tools, []string{"s.delete_a", "s.get_b"}) {
			t.Errorf("%q became:\n%s", policy, text)
		}
	}
}

func TestHostsGetAProgramThatLasts(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", "")
	for name, copied := range map[string]bool{"bin/writehold": false, "go-build12/b001/exe/writehold": true, "bin/wh": true} {
		executable := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(executable), 0o700))
		must(t, os.WriteFile(executable, []byte(name), 0o700))
		program := FindProgram(executable, filepath.Join(dir, "state"))
		must(t, program.Install())
		if text, _ := os.ReadFile(program.Path); string(text) != name || (program.Path != executable) != copied {
			t.Errorf("for %s hosts start %s", name, program.Path)
		}
	}
}

func TestExactVersionsComeFromTheLaunchsOwnPackageManager(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-ins for npm and uv are shell scripts")
	}
	bin := t.TempDir()
	for name, script := range map[string]string{
		"npm": `[ "$2" = a@^1 ] && echo '["1.10.0", "1.9.0"]'`,
		"uv":  `read name; echo "$name==0.3.1"`,
	} {
		must(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	for written, exact := range map[string]string{"npx a@^1": "1.10.0", "npx installed": "2.0.0", "npx unknown@latest": "", "uvx b@latest": "0.3.1"} {
		runner, spec, _ := strings.Cut(written, " ")
		files := cursor(`{"command": "` + filepath.Join(bin, runner) + `", "args": ["` + spec + `"]}`)
		files["app/node_modules/installed/package.json"] = `{"version": "2.0.0"}`
		if v := planFor(t, "", files).Versions(t.Context())[0]; v.Exact != exact || (v.Err == nil) != (exact != "") {
			t.Errorf("%s: version %q, error %v; want %q", written, v.Exact, v.Err, exact)
		}
	}
}
