package hosts

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

// waitTool is the tool with which a model collects a held call.
const waitTool = "writehold_wait"

// A Rule is what a host's own settings say of some MCP tools.
type Rule struct {
	File    *File // one with a Project may have come with a cloned repository
	Verdict call.Verdict
	Server  string // a glob of entries' keys as the host spells them; see Covers
	Tool    string // a glob

	// Only marks an allow that comes from a list of the only tools that the
	// model may see. It says nothing of whether they run without asking.
	Only bool
}

// claudeName is a key as Claude Code writes it in a tool's name.
func claudeName(key string) string { return hostdef.Named(hostdef.ClaudeCode).MCPName(key) }

// Covers reports whether the rule is about the entry's server.
func (r Rule) Covers(e *Entry) bool {
	if r.File.Host == ClaudeCode {
		return r.File.governs(e) && config.Match(r.Server, claudeName(e.Key))
	}
	return r.File == e.File && r.Server == e.Key
}

// governs reports whether f has settings of Claude Code that can apply to the entry.
func (f *File) governs(e *Entry) bool {
	return f.Host == ClaudeCode && e.File.Host == ClaudeCode && (f.Project == "" || e.Project == "" || f.Project == e.Project)
}

// Rules returns Claude Code's permissions for MCP tools and Codex's tool lists,
// without those for writehold's own tool.
func (s *Survey) Rules() (rules []Rule) {
	for _, file := range s.Files {
		rules = append(rules, file.rules()...)
	}
	return slices.DeleteFunc(rules, func(r Rule) bool { return r.Tool == waitTool })
}

func (f *File) rules() (rules []Rule) {
	switch f.Host {
	case ClaudeCode:
		for _, verdict := range []call.Verdict{call.Allow, call.Ask, call.Deny} {
			for _, text := range f.doc.Root.Get("permissions", string(verdict)).List() {
				// A rule with (arguments) says less than "this tool", so it is no rule for the tool.
				if name, ok := strings.CutPrefix(text, "mcp__"); ok && name != "" && !strings.Contains(name, "(") {
					server, tool, named := strings.Cut(name, "__")
					if !named {
						tool = "*"
					}
					rules = append(rules, Rule{File: f, Verdict: verdict, Server: server, Tool: tool})
				}
			}
		}
	case Codex:
		for _, entry := range f.Entries {
			for _, tool := range entry.node.Get("enabled_tools").List() {
				rules = append(rules, Rule{File: f, Verdict: call.Allow, Server: entry.Key, Tool: tool, Only: true})
			}
			for _, tool := range entry.node.Get("disabled_tools").List() {
				rules = append(rules, Rule{File: f, Verdict: call.Deny, Server: entry.Key, Tool: tool})
			}
		}
	}
	return rules
}

// AllowWait adds writehold_wait to each allow-list that names a tool of the
// entry's server. Without it the host would hide that tool, or ask about every wait.
func (s *Survey) AllowWait(e *Entry) (err error) {
	allow := func(f *File, tool allowedTool) {
		if err == nil {
			err = f.allow(tool)
		}
	}
	for _, list := range []string{"enabled_tools", "includeTools", "autoApprove", "alwaysAllow"} {
		if tools := e.File.doc.Root.Get(e.path...).Get(list).List(); len(tools) > 0 && !slices.Contains(tools, waitTool) {
			allow(e.File, allowedTool{e.path, list, waitTool})
		}
	}
	if e.File.Host == Gemini {
		prefix, allowed := "mcp_"+e.Key+"_", e.File.doc.Root.Get("tools", "allowed").List()
		listed := slices.ContainsFunc(allowed, func(tool string) bool { return strings.HasPrefix(tool, prefix) })
		decided := slices.ContainsFunc(allowed, func(tool string) bool { return config.Match(tool, prefix+waitTool) })
		if listed && !decided {
			allow(e.File, allowedTool{[]string{"tools"}, "allowed", prefix + waitTool})
		}
	}
	name := claudeName(e.Key)
	for _, file := range s.Files {
		// opencode merges its files, and spells a key in a tool's name as Claude Code does.
		if e.File.Host == OpenCode && file.Host == OpenCode && file.stopsWait(name+"_") {
			allow(file, allowedTool{Object: []string{"permission"}, Item: name + "_" + waitTool})
		}
		rules := slices.DeleteFunc(file.rules(), func(r Rule) bool { return !r.Covers(e) })
		listed := slices.ContainsFunc(rules, func(r Rule) bool { return r.Verdict == call.Allow })
		decided := slices.ContainsFunc(rules, func(r Rule) bool { return config.Match(r.Tool, waitTool) })
		if file.governs(e) && listed && !decided {
			allow(file, allowedTool{[]string{"permissions"}, "allow", "mcp__" + name + "__" + waitTool})
		}
	}
	return err
}

// stopsWait reports whether a glob in opencode's permission map asks about the
// wait of the server with that prefix, or denies it while another tool may run.
// The last key that matches decides.
func (f *File) stopsWait(prefix string) bool {
	permission := f.doc.Root.Get("permission")
	verdict, othersRun := "", false
	for _, rule := range permission.Members() {
		if config.Match(rule.Name, prefix+waitTool) {
			verdict, othersRun = rule.Text(), false
		} else if strings.HasPrefix(rule.Name, prefix) && rule.Text() != "deny" {
			othersRun = true
		}
	}
	return permission.Get(prefix+waitTool) == nil && (verdict == "ask" || verdict == "deny" && othersRun)
}

func (f *File) allow(tool allowedTool) error {
	err := f.edit(tool.Object, func(editor *splice.Editor) {
		if tool.List == "" {
			editor.Set(tool.Item, "allow")
		} else {
			editor.SetList(tool.List, append(editor.Get(tool.List).List(), tool.Item))
		}
	})
	if err == nil {
		f.journal.Allowed = append(f.journal.Allowed, tool)
	}
	return err
}
