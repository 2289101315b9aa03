package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

var (
	headerName    = lazyregexp.Compile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	shellVariable = lazyregexp.Compile(`\$\{(\w+|(?i:env|file|secret):[^}]*)\}`)
)

func (c *checker) checkServer(name string, server Server) {
	path := at("servers", name)
	if IsGlob(name) {
		c.fail(path, fmt.Sprintf("the server name %q holds * or ?, so no rule could name it alone", name), "rename it")
	}
	c.checkLaunch(path, server)
	c.checkCredentials(path, server)
	c.checkSandbox(path, server)
	c.checkKeptFromKey(path, server)
	c.checkIntents(path, server)
	c.checkSite(name, server)
	c.checkDemand(below(path, "approval"), server.Approval.Demand, c.ApprovalFor(name, Approval{}).Demand)
	c.checkEscalation(below(path, "approval"), server.Approval, c.ApprovalFor(name, Approval{}))
	c.checkServerSends(name, server)
	for entry := range server.Tools {
		c.checkTool(below(path, "tools", entry), server, server.Tools[entry])
	}
}

func (c *checker) checkLaunch(path []string, server Server) {
	switch {
	case server.Command != nil && server.URL != "":
		c.fail(below(path, "url"), "a server has both command and url", "keep one, or make it two servers")
	case server.Command != nil && (len(server.Headers) > 0 || server.OAuth != nil || server.Transport != ""):
		c.fail(below(path, "command"), "headers, oauth and transport are for a url, not a command", "remove them; a program takes its secrets from env")
	case server.URL != "" && (len(server.Env) > 0 || server.Cwd != ""):
		c.warn(below(path, "url"), "env and cwd are for a command, and are not sent to a url", "remove them; an HTTP server takes its secrets from headers")
	case server.Command != nil && server.Command[0] == "":
		c.fail(below(path, "command"), "the command's program is empty", "start the list with the program's name")
	}
	c.checkAccount(path, server)
	for _, word := range server.Command {
		c.checkReferences(below(path, "command", word), word)
	}
	c.checkReferences(below(path, "cwd"), server.Cwd)
	for name, value := range server.Env {
		if strings.ContainsAny(name, "=\x00") {
			c.fail(below(path, "env", name), "a variable's name holds =", "write NAME: value")
		}
		c.checkSetting(below(path, "env", name), name, value)
	}
	c.checkNames(below(path, "headers"), names(server.Headers))
	for name, value := range server.Headers {
		c.checkHeader(path, name, value)
		c.checkSetting(below(path, "headers", name), name, value)
	}
	path = below(path, "url")
	c.checkSetting(path, "url", server.URL)
	if server.URL == "" || reference().MatchString(server.URL) {
		return // where a reference leads is known only at the launch
	}
	if _, err := WebURL(server.URL); err != nil {
		c.fail(path, "url is not an http:// or https:// address", "write it like https://example.com/mcp")
	}
	if server.Exposes(server.Launch) {
		c.fail(path, Exposure, exposureFix)
	}
}

// checkKeptFromKey refuses a program that could read the store's key, where
// that key vouches for people. An agent that can steer it could approve its own calls.
func (c *checker) checkKeptFromKey(path []string, server Server) {
	if c.damaged || server.Command == nil || server.Sandbox != nil || server.AllowUnsandboxed {
		return
	}
	answers := "sign-on"
	if c.SSO == nil {
		answers = "Slack"
		if _, found := c.approverWho(func(a Approver) bool { return a.Slack != "" }); !found {
			return
		}
	}
	c.fail(below(path, "command"), "this program runs as writehold's user, so it could read the store's key and forge "+answers+" approvals",
		"give it a sandbox, or run it elsewhere behind a url; if no agent can make it read files or run commands, write allow_unsandboxed: true")
}

func (c *checker) checkReferences(path []string, text string) {
	if err := checkReferences(text); err != nil {
		c.fail(path, err.Error(), "write ${env:NAME} or ${file:PATH}")
	}
}

func (c *checker) checkSetting(path []string, name, value string) {
	c.checkReferences(path, value)
	switch {
	case shellVariable().MatchString(reference().ReplaceAllString(value, "")):
		c.warn(path, name+" holds a ${...} that is passed on as it is written", "write ${env:NAME} or ${file:PATH} to have it replaced")
	case isLiteralSecret(name, value) || urlPassword().MatchString(value):
		c.warn(path, name+" looks like a secret in plain text, and every revision of this file is kept for good", "write ${env:NAME} or ${file:PATH}")
	}
}

func (c *checker) checkTool(path []string, server Server, tool Tool) {
	if tool.Class == call.Read {
		c.checkWriteKeys(path, tool)
	} else if tool.Reconcile != nil && !c.damaged {
		c.checkOwnRead(below(path, "reconcile", "tool"), server, "reconcile", tool.Reconcile.Tool)
	}
	c.checkReading(path, tool)
	c.checkUndo(below(path, "undo"), server, tool)
	if tool.RowsFrom != "" && !c.damaged {
		c.checkOwnRead(below(path, "rows_from"), server, "rows_from", tool.RowsFrom)
	}
	c.checkOnceWith(below(path, "once_with"), tool)
	if tool.Stage && (tool.Class == call.Read || tool.Class == call.Stage) {
		c.fail(below(path, "stage"), "only an act is staged, and this tool commits nothing", "make the class act, or remove stage")
	}
	for _, field := range tool.Show {
		if field != "" && slices.Contains(strings.Split(field, "."), "") {
			c.fail(below(path, "show", field), fmt.Sprintf("%q is not a field", field), "write it like draft_id, args.payee.name or preview.total")
		}
		if strings.HasPrefix(field, "preview.") && !server.MayPreview(tool) && !c.damaged {
			c.fail(below(path, "show", field), fmt.Sprintf("%q is shown, but the tool has no preview", field), "add preview:, or remove the field")
		}
	}
	for _, field := range tool.Scope {
		if strings.HasPrefix(field, "preview.") && !server.MayPreview(tool) && !c.damaged {
			c.fail(below(path, "scope", field), fmt.Sprintf("%q is a scope, but the tool has no preview", field),
				"add preview:, or name an argument")
		}
	}
	if tool.Preview == nil || c.damaged {
		return
	}
	if tool.Preview.After != "" && tool.Preview.Edits != "" {
		c.fail(below(path, "preview", "edits"), "after and edits both say what the call leaves", "remove one of them")
	}
	if tool.Preview.Tool == "" || server.Intents {
		c.checkFilePreview(below(path, "preview"), server, tool)
		return
	}
	c.checkOwnRead(below(path, "preview", "tool"), server, "preview", tool.Preview.Tool)
}

// checkOwnRead checks a tool that writehold calls by itself, with nobody's approval.
// The gate makes sure that each such call is a read.
func (c *checker) checkOwnRead(path []string, server Server, key, tool string) {
	if read, _ := server.Tool(tool); !read.MayRead() || IsGlob(tool) {
		others := slices.DeleteFunc(names(server.Tools), func(name string) bool { return !server.Tools[name].MayRead() })
		c.fail(path, fmt.Sprintf("the %s tool %q is not classed read", key, tool),
			DidYouMean(tool, others, "name one tool that changes nothing, and list it under tools: as read or with read_when"))
	}
}

// checkWriteKeys refuses, on a read, the keys that would do nothing there.
func (c *checker) checkWriteKeys(path []string, tool Tool) {
	for _, key := range []struct {
		name         string
		set          bool
		message, fix string
	}{
		{"effects", tool.Effects.Has(call.Mutating) || tool.Effects.Has(call.Destructive),
			"a read cannot be mutating or destructive", "make the class act, or remove the effect"},
		{"read_when", tool.ReadWhen != "", "this tool is a read whatever read_when says", "make the class act"},
		{"once_per", tool.OncePer != nil,
			"a read acts on nothing, so once_per means nothing here", "make the class act, or bound it under limits:"},
		{"errors", tool.Errors != "", "a read's error hides no write", "make the class act, or remove errors"},
		{"counterparty", tool.Counterparty != "" && !tool.Effects.Has(call.External),
			"a read that is not external reaches no counterparty", "add effects: [external], or remove counterparty"},
		{"call_id", tool.CallID != "",
			"a read writes nothing that could keep the call's id", "make the class stage or act, or remove call_id"},
		{"reconcile", tool.Reconcile != nil && !c.damaged,
			"a read changes nothing, so there is nothing to reconcile", "move reconcile: to the tool that writes"},
		{"undo", tool.Undo != nil, "a read changes nothing, so there is nothing to undo", "make the class act, or remove undo"},
	} {
		if key.set {
			c.fail(below(path, key.name), key.message, key.fix)
		}
	}
}

// checkOnceWith refuses a once_with under which two tools' keys could never meet.
func (c *checker) checkOnceWith(path []string, tool Tool) {
	if tool.OnceWith == "" {
		return
	}
	server, name := c.Split(tool.OnceWith)
	switch owner, _ := c.Servers[server].Tool(name); {
	case IsGlob(tool.OnceWith) || owner.OncePer == nil:
		c.fail(path, fmt.Sprintf("%q is not a tool with once_per in this file", tool.OnceWith), "write server.tool in full, and give that tool once_per")
	case owner.OnceWith != "" && owner.OnceWith != tool.OnceWith:
		c.fail(path, fmt.Sprintf("%q itself shares the keys of %q", tool.OnceWith, owner.OnceWith), "have all the tools name the same one")
	case len(owner.OncePer) != len(tool.OncePer):
		c.fail(path, fmt.Sprintf("once_per has %d parts here and %d on %q", len(tool.OncePer), len(owner.OncePer), tool.OnceWith), "list the same parts, in the same order")
	}
}

func (c *checker) checkHeader(path []string, name, value string) {
	if !headerName().MatchString(name) || strings.ContainsAny(value, "\r\n\x00") {
		c.fail(below(path, "headers", name), "this is not a valid HTTP header", "write Name: value, on one line and with no space in the name")
	}
}

// checkIntents refuses the settings that need a server to talk to, which would otherwise be silently ignored.
func (c *checker) checkIntents(path []string, server Server) {
	if !server.Intents {
		return
	}
	const why, other = "with intents: true, since writehold never talks to this server", "remove intents"
	c.refuseKeys(path, why, other, server.keysOfMCP())
	c.refuseKeys(path, why, other, map[string]bool{"url": server.URL != "", "credentials": server.Credentials != Credentials{}})
	for name, tool := range server.Tools {
		c.refuseKeys(below(path, "tools", name), why, other, tool.keysOfMCP())
		c.refuseKeys(below(path, "tools", name), why, other, map[string]bool{"redact": len(tool.Redact) > 0})
	}
}

// refuseKeys fails on each key that is set. OtherFix may be empty.
func (c *checker) refuseKeys(path []string, why, otherFix string, set map[string]bool) {
	for _, key := range names(set) {
		if set[key] {
			c.fail(below(path, key), key+" does nothing "+why, strings.TrimSuffix("remove "+key+", or "+otherFix, ", or "))
		}
	}
}

// keysOfMCP says which are set of the keys that only an MCP server can use.
func (s Server) keysOfMCP() map[string]bool {
	return map[string]bool{
		"command": s.Command != nil, "transport": s.Transport != "", "cwd": s.Cwd != "", "env": len(s.Env) > 0,
		"headers": len(s.Headers) > 0, "oauth": s.OAuth != nil, "pins": s.Pins != "", "shared": s.Shared,
		"bridge": s.Bridge, "methods": len(s.Methods) > 0, "sandbox": s.Sandbox != nil, "gateway": s.Gateway,
		"resources": len(s.Resources.Returns)+len(s.Resources.Redact) > 0,
	}
}

func (t Tool) keysOfMCP() map[string]bool {
	return map[string]bool{
		"stage": t.Stage, "ignore": len(t.Ignore) > 0, "call_id": t.CallID != "", "reconcile": t.Reconcile != nil,
		"rows_from": t.RowsFrom != "", "undo": t.Undo != nil && !t.Undo.Files,
	}
}
