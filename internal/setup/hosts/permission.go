package hosts

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// A Subject is what a Permission is about.
type Subject int

// The subjects, and what a Permission's Pattern is for each.
const (
	Untranslated Subject = iota // none; see Why
	Commands                    // none; see Words
	Reading                     // a glob of paths with ** and /, absolute or from the project's folder
	Editing                     // likewise
	Fetching                    // a host name, which may start with *.
	WholeTool                   // a tool's name
)

// A Permission is what a host's settings say of one of the host's own tools.
type Permission struct {
	File    *File // one with a Project may have come with a cloned repository
	Verdict call.Verdict
	Text    string // as it is written
	Why     string // it is Untranslated

	Subject Subject
	Pattern string   // empty matches everything
	Words   []string // a command's program and arguments, in which * is any text; none matches every command
	More    bool     // further arguments may follow the words
}

// Permissions returns the host's rules for its own tools, at user level and in the project.
func (m Machine) Permissions(host Host) (found []Permission) {
	var locations []location
	switch host {
	case Codex:
		locations = m.below(Codex, "rules/*.rules")
	case Gemini:
		locations = m.below(Gemini, "policies/*.toml", "settings.json")
	default:
		locations = append(m.userLocations(), m.projectLocations()...)
	}
	locations = slices.DeleteFunc(locations, func(at location) bool { return at.host != host })
	for _, file := range m.openAll(locations, false).Files {
		switch host {
		case ClaudeCode:
			found = append(found, file.claudePermissions()...)
		case Codex:
			found = append(found, file.codexPermissions()...)
		case Gemini:
			found = append(found, file.geminiPermissions()...)
		case OpenCode:
			found = append(found, file.openCodePermissions()...)
		}
	}
	// A host saves a command that was allowed once as it was typed, with any token in it.
	for i, p := range found {
		if masked := host.mask("", p.Text); masked != p.Text {
			found[i] = p.untranslated("it holds a secret")
			found[i].Text = masked
		}
	}
	return found
}

func (p Permission) untranslated(why string) Permission {
	p.Subject, p.Why = Untranslated, why
	return p
}

// ofCommand reads a command line in which * is any text. Quotes and operators would
// need the host's own way of matching text, which a rule over parsed words does not have.
func (p Permission) ofCommand(line string) Permission {
	p.Subject, p.Words = Commands, strings.Fields(line)
	if last := len(p.Words) - 1; last >= 0 && strings.HasSuffix(p.Words[last], "*") {
		p.More = true
		if p.Words[last] == "*" {
			p.Words = p.Words[:last]
		}
	}
	switch {
	case strings.ContainsAny(line, "\"'`\\$|&;<>(){}?\n"), len(p.Words) > 0 && strings.Contains(p.Words[0], "="):
		return p.untranslated("it has quotes, variables or operators")
	case p.Verdict == call.Allow && strings.Contains(strings.TrimRight(line, "* "), "*"):
		return p.untranslated("a * before the end could stand for any flag")
	}
	return p
}

// ofPath takes a glob that is absolute, starts with ~, or is from the project's folder.
func (p Permission) ofPath(subject Subject, glob string) Permission {
	if strings.ContainsAny(glob, `[]{}!\$`) || slices.Contains(strings.Split(glob, "/"), "..") {
		return p.untranslated("its pattern has more than *, ** and ?")
	}
	if rest, inHome := strings.CutPrefix(glob, "~/"); inHome {
		glob = filepath.ToSlash(p.File.machine.Home) + "/" + rest
	}
	p.Subject, p.Pattern = subject, strings.TrimSuffix(strings.TrimPrefix(glob, "./"), "/")
	return p
}

// splitRule splits Tool(specifier), which Claude Code and Gemini CLI both write.
func splitRule(text string) (tool, specifier string) {
	if tool, rest, found := strings.Cut(text, "("); found && strings.HasSuffix(rest, ")") {
		return tool, strings.TrimSuffix(rest, ")")
	}
	return text, ""
}

var (
	hostName      = lazyregexp.Compile(`^(\*\.)?[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)*$`)
	parameterRule = lazyregexp.Compile(`^(run_in_background|dangerouslyDisableSandbox|timeout|description):`)
)

func (f *File) claudePermissions() (found []Permission) {
	for _, verdict := range []call.Verdict{call.Deny, call.Ask, call.Allow} {
		for _, text := range f.doc.Root.Get("permissions", string(verdict)).List() {
			if text != "" && !strings.HasPrefix(text, "mcp__") {
				found = append(found, Permission{File: f, Verdict: verdict, Text: text}.ofClaudeRule())
			}
		}
	}
	return found
}

func (p Permission) ofClaudeRule() Permission {
	tool, specifier := splitRule(p.Text)
	domain, isDomain := strings.CutPrefix(specifier, "domain:")
	switch {
	case tool == "Bash" && !parameterRule().MatchString(specifier):
		if prefix, older := strings.CutSuffix(specifier, ":*"); older {
			specifier = prefix + " *"
		}
		return p.ofCommand(specifier)
	case tool == "Read" && specifier != "":
		return p.ofPath(Reading, p.File.claudeGlob(specifier))
	case tool == "Edit", tool == "Write" && specifier != "":
		return p.ofPath(Editing, p.File.claudeGlob(specifier))
	case tool == "WebFetch" && isDomain && hostName().MatchString(domain):
		p.Subject, p.Pattern = Fetching, strings.ToLower(domain)
	case specifier == "", specifier == "*", domain == "*":
		p.Subject, p.Pattern = WholeTool, tool
	default:
		return p.untranslated("writehold has no rule of this form")
	}
	return p
}

// claudeGlob resolves the anchors of Claude Code's patterns, which are otherwise those of .gitignore.
func (f *File) claudeGlob(pattern string) string {
	switch {
	case strings.HasPrefix(pattern, "//"):
		return pattern[1:]
	case strings.HasPrefix(pattern, "/") && f.Project != "":
		return filepath.ToSlash(f.Project) + pattern
	case strings.HasPrefix(pattern, "/"):
		return filepath.ToSlash(filepath.Dir(f.Path)) + pattern
	case pattern != "" && !strings.Contains(strings.TrimSuffix(pattern, "/"), "/"):
		return "**/" + pattern
	}
	return pattern
}

// openCodePermissions reads a map in which the last key that matches decides. In
// writehold the strictest rule does, so one that a later key loosens cannot be taken.
func (f *File) openCodePermissions() (found []Permission) {
	for _, tool := range f.doc.Root.Get("permission").Members() {
		if !slices.Contains([]string{"bash", "read", "edit", "webfetch", "websearch"}, tool.Name) {
			continue // an MCP tool, or a setting of opencode's own
		}
		if tool.Members() == nil {
			found = append(found, f.openCodeRule(tool.Name, "*", tool.Text()))
		}
		for i, rule := range tool.Members() {
			p := f.openCodeRule(tool.Name, rule.Name, rule.Text())
			for _, later := range tool.Members()[i+1:] {
				overlaps := config.Match(rule.Name, later.Name) || config.Match(later.Name, rule.Name)
				if overlaps && p.Verdict != call.Allow && later.Text() != "deny" && later.Text() != rule.Text() {
					p = p.untranslated("a later rule makes an exception to it")
				}
			}
			found = append(found, p)
		}
	}
	return found
}

func (f *File) openCodeRule(tool, pattern, verdict string) Permission {
	p := Permission{File: f, Verdict: call.Verdict(verdict), Text: tool + "(" + pattern + ")"}
	switch {
	case p.Verdict != call.Allow && p.Verdict != call.Ask && p.Verdict != call.Deny:
		return p.untranslated("it is not allow, ask or deny")
	case tool == "bash":
		return p.ofCommand(pattern)
	case tool == "edit" && pattern == "*":
		return p.ofPath(Editing, "")
	case pattern == "*":
		p.Subject, p.Pattern = WholeTool, tool
		return p
	case tool == "edit", tool == "read": // opencode's * also matches a slash
		glob := regexp.MustCompile(`\*+`).ReplaceAllString(pattern, "**")
		return p.ofPath(map[string]Subject{"read": Reading, "edit": Editing}[tool], glob)
	}
	return p.untranslated("writehold has no rule of this form")
}
