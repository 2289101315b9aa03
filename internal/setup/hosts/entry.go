package hosts

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

// A Transport is how a server is reached.
type Transport string

// The transports.
const (
	Stdio Transport = "stdio"
	HTTP  Transport = "http"
	SSE   Transport = "sse"
)

// An Entry is one server in a host's file. If it is wrapped, its fields describe
// the server inside. Its methods keep them up to date.
type Entry struct {
	File      *File
	Key       string // the host's name for it
	Line      int
	Project   string // the folder that it belongs to; empty if it is for every folder
	Transport Transport
	Disabled  bool
	Unusable  string    // why it can be neither started nor wrapped; empty if it can
	Wrapped   *Wrapping // nil if the host reaches the server directly

	// Launch is what gets trusted, and is safe to show and store. Each host
	// variable is written ${NAME} and each plain-text secret ${SECRET}. Env and
	// Headers hold names only: every value is a variable. It has no Cwd, which
	// the host applies before `writehold run` starts. Wrapping does not change
	// it. It is empty for a wrapped entry that leaves it to the policy.
	Launch config.Launch

	Secrets  []Secret
	Floating *Package // set if npx, uvx or the like chooses the version
	OAuth    *OAuth   // set if the host was told how to sign in

	path   []string
	layout layout
	node   *splice.Node // the object that holds the launch
	outer  launch       // what the host starts
	launch launch       // the server itself
}

// A layout says where in an entry its launch is written.
type layout struct {
	object  []string // the path of the object that holds it
	program string
	oneList bool // program is a list that holds the arguments too
	env     string
	url     string
	headers string
}

// typeKeys say whether an entry is local or remote.
var typeKeys = []string{"type", "transport", "transportType"}

// entriesIn reads the entries under every host's key, since people paste from one host into another.
func (f *File) entriesIn(doc *splice.Doc) (entries []*Entry) {
	add := func(project string, all bool, path ...string) {
		for _, node := range doc.Root.Get(path...).Members() {
			if all && node.Kind() == splice.Object || hasLaunch(node) {
				entry := &Entry{File: f, Key: node.Name, Project: project, path: append(slices.Clip(path), node.Name)}
				if f.Plugin != "" {
					entry.Key = "plugin:" + f.Plugin + ":" + node.Name
				}
				entry.read(doc)
				entries = append(entries, entry)
			}
		}
	}
	for _, key := range []string{"mcpServers", "servers", "mcp_servers", "context_servers"} {
		add(f.Project, true, key)
	}
	if servers := doc.Root.Get("mcp", "servers"); servers != nil && !hasLaunch(servers) {
		add(f.Project, true, "mcp", "servers")
	} else {
		add(f.Project, f.Host == OpenCode, "mcp")
	}
	for _, project := range doc.Root.Get("projects").Members() {
		add(project.Name, true, "projects", project.Name, "mcpServers")
	}
	// A plugin's file has no wrapper key. In a settings file, a command at that level is no server.
	if len(entries) == 0 && (f.Host == ClaudeCode || f.Host == Other) && !strings.Contains(baseName(f.Path), "settings") &&
		!slices.ContainsFunc(doc.Root.Members(), func(n *splice.Node) bool { return n.Name != "$schema" && !hasLaunch(n) }) {
		add(f.Project, false)
	}
	return entries
}

func hasLaunch(node *splice.Node) bool {
	return firstKey(node, "command", "url", "httpUrl", "serverUrl") != ""
}

// firstKey returns the first of keys that has a value in node, or "".
func firstKey(node *splice.Node, keys ...string) string {
	for _, key := range keys {
		if node.Get(key).Kind() != splice.Null {
			return key
		}
	}
	return ""
}

func (e *Entry) layoutIn(doc *splice.Doc) layout {
	l := layout{object: e.path, program: "command", env: "env", headers: "headers"}
	switch node := doc.Root.Get(e.path...); {
	case node.Get("transport").Kind() == splice.Object && !hasLaunch(node): // Cline
		l.object = append(slices.Clip(e.path), "transport")
	case node.Get("command").Kind() == splice.Object: // older Zed
		l.object, l.program = append(slices.Clip(e.path), "command"), "path"
	case e.File.Host == Codex:
		l.headers = "http_headers"
	case node.Get("command").Kind() == splice.Array, e.File.Host == OpenCode && e.path[0] == "mcp":
		l.oneList, l.env = true, "environment"
	}
	l.url = firstKey(doc.Root.Get(l.object...), "httpUrl", "serverUrl", "url")
	return l
}

// read sets the fields from the entry as it stands in doc.
func (e *Entry) read(doc *splice.Doc) {
	node, host := doc.Root.Get(e.path...), e.File.Host
	e.Line = doc.Line(node)
	e.Disabled = e.Disabled || node.Get("disabled").Text() == "true" || node.Get("enabled").Text() == "false" ||
		slices.Contains(doc.Root.Get("projects", e.Project, "disabledMcpServers").List(), e.Key) ||
		slices.Contains(doc.Root.Get("mcp", "excluded").List(), e.Key)
	e.layout = e.layoutIn(doc)
	e.node = doc.Root.Get(e.layout.object...)
	e.outer = e.readLaunch()
	e.Wrapped, e.launch = unwrapped(e.outer)
	if e.ambiguous() {
		e.Wrapped = nil
	}
	e.Transport = e.launch.transport
	e.Unusable = e.fault()
	e.Launch = e.launch.trusted(host)
	e.Secrets = e.launch.secrets(host)
	e.Floating = floating(e.launch.command)
	e.readOAuth()
}

func (e *Entry) declaredType() string {
	return strings.ToLower(e.node.Get(firstKey(e.node, typeKeys...)).Text())
}

func (e *Entry) hasCommand() bool {
	program := e.node.Get(e.layout.program)
	return program.Text() != "" || len(program.Items()) > 0
}

// ambiguous reports a command beside a url. Hosts differ in which they use, so
// a wrapped command there would prove nothing.
func (e *Entry) ambiguous() bool {
	return e.hasCommand() && e.node.Get(e.layout.url).Text() != ""
}

func (e *Entry) readLaunch() launch {
	node, at, declared := e.node, e.layout, e.declaredType()
	l := launch{transport: Stdio, env: texts(node.Get(at.env))}
	program := node.Get(at.program)
	local := declared == "stdio" || declared == "local"
	if local || declared == "" && (e.hasCommand() || at.url == "") {
		l.command = program.List()
		if program.Kind() == splice.String {
			l.command = append([]string{program.Text()}, node.Get("args").List()...)
		}
		for _, variable := range node.Get("env_vars").Items() {
			l.inherited = append(l.inherited, cmp.Or(variable.Text(), variable.Get("name").Text()))
		}
		l.cwd, l.envFile = node.Get("cwd").Text(), node.Get("envFile").Text()
		return l
	}
	l.transport, l.url = HTTP, node.Get(at.url).Text()
	// Gemini CLI tries a bare url as HTTP and then as SSE, which is what writehold does with HTTP.
	if declared == "sse" || declared == "" && at.url == "url" && e.File.Host == Cline {
		l.transport = SSE
	}
	l.headers, l.headerVariables = texts(node.Get(at.headers)), texts(node.Get("env_http_headers"))
	l.bearerVariable = node.Get("bearer_token_env_var").Text()
	return l
}

func texts(object *splice.Node) map[string]string {
	values := map[string]string{}
	for _, member := range object.Members() {
		if member.Kind() != splice.Null {
			values[member.Name] = member.Text()
		}
	}
	return values
}

// fault says why the entry is unusable, without quoting what may be a secret.
func (e *Entry) fault() string {
	if e.File.Plugin != "" {
		return "it belongs to a plugin, whose files Claude Code replaces at each update"
	}
	l, at := e.outer, e.layout
	known := []string{"", "stdio", "local", "remote", "sse", "http", "streamable-http", "streamable_http", "streamablehttp"}
	if !slices.Contains(known, e.declaredType()) {
		return fmt.Sprintf("its type is %q; writehold speaks stdio, http and sse", e.declaredType())
	}
	if fault := cmp.Or(e.faultIn("args", splice.Array), e.faultIn(at.env, splice.Object), e.faultIn(at.headers, splice.Object)); fault != "" {
		return fault
	}
	if slices.ContainsFunc(e.launch.names(), unfitName().MatchString) {
		return "the name of one of its variables or headers is empty, starts with a dash, or holds =, $ or {; rename it"
	}
	if e.ambiguous() {
		return "it has both a command and a url; remove one"
	}
	if l.transport == Stdio {
		switch {
		case len(l.command) == 0 || strings.TrimSpace(l.command[0]) == "":
			return "it has no command; if an extension provides it, list the server itself instead"
		case at.oneList:
			return e.faultIn(at.program, splice.Array)
		case len(l.command) == 1 && holdsArguments(l.command[0]):
			return "its command holds arguments too; move them to args"
		}
		return ""
	}
	if key := firstKey(e.node, "headersHelper", "http_headers_helper", "bearer_token"); key != "" {
		return "writehold cannot carry over its " + key + "; give the credential as a header"
	}
	if strings.TrimSpace(l.url) == "" {
		return "its url is empty"
	}
	address, err := url.Parse(l.url)
	if len(e.File.Host.variables(l.url)) == 0 && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https") {
		return "its url is not an http:// or https:// address"
	}
	return ""
}

// faultIn checks that key, if it is there, is a list or an object of plain values.
func (e *Entry) faultIn(key string, kind splice.Kind) string {
	node := e.node.Get(key)
	nested := func(n *splice.Node) bool { return n.Kind() == splice.Array || n.Kind() == splice.Object }
	switch {
	case node.Kind() == splice.Null, node.Kind() == kind && !slices.ContainsFunc(append(node.Members(), node.Items()...), nested):
		return ""
	case kind == splice.Array:
		return "its " + key + " must be a list of strings"
	}
	return "its " + key + " must give each name a string"
}

// holdsArguments tells "npx -y server", which some hosts split, from a path with spaces.
func holdsArguments(command string) bool {
	words := strings.Fields(command)
	return len(words) > 1 && !strings.ContainsAny(words[0], `/\{`)
}

// baseName is the last element of a path written for any system, in lower case.
func baseName(path string) string {
	return strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:])
}

// edit changes the object that holds the launch, and reads the entry again.
func (e *Entry) edit(edit func(*splice.Editor)) error {
	if err := e.File.edit(e.layout.object, edit); err != nil {
		return err
	}
	e.read(e.File.doc)
	return nil
}

// setCommand writes a program and its arguments, touching only the words that differ.
func (l layout) setCommand(editor *splice.Editor, words []string) {
	if l.oneList {
		editor.SetList(l.program, words)
		return
	}
	editor.Set(l.program, words[0])
	editor.SetList("args", words[1:])
}

func (e *Entry) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: server %q: %w", e.File.Path, e.Key, fmt.Errorf(format, args...))
}
