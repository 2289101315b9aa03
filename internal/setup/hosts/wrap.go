package hosts

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

// errOAuth reports an entry whose sign-in settings wrapping would remove.
var errOAuth = errors.New("it has sign-in settings, which must move to writehold's policy first")

// A Wrapping is the part of a wrapped entry's command that is writehold's own.
type Wrapping struct {
	Program string   // the path of writehold; its file name must start with "writehold"
	Name    string   // the server's name in the policy; empty means ServerName of the entry's key
	Flags   []string // such as --agent and --anchor, with their values

	// OAuthCarried says that the policy has the entry's OAuth, so that Wrap may
	// remove it from the host's file.
	OAuthCarried bool

	gateway string // the address of `writehold connect`
}

var (
	notInServerName = lazyregexp.Compile(`[^\pL\pN_-]+`)
	ourProgram      = lazyregexp.Compile(`^writehold($|[^a-z])`)
)

// ServerName makes of an entry's key a name that no host expands, no parser
// takes for a flag and no rule takes for a glob.
func ServerName(key string) string {
	return cmp.Or(strings.Trim(notInServerName().ReplaceAllString(key, "-"), "-"), "server")
}

// The variables that keep a remote entry's secrets out of writehold's arguments.
const (
	urlCarrier    = "WRITEHOLD_URL"
	headerCarrier = "WRITEHOLD_HEADER_"
)

// Wrap makes the entry, under its old key, go through writehold. An entry that
// already does is brought up to date, which changes nothing if w is the same.
// An entry's env also reaches writehold and may set HOME, so paths in w.Flags must be absolute.
func (e *Entry) Wrap(w Wrapping) error {
	if w.Name == "" && e.Wrapped != nil {
		w.Name = e.Wrapped.Name
	}
	w.Name = cmp.Or(w.Name, ServerName(e.Key))
	switch {
	case e.Unusable != "":
		return e.errorf("%s", e.Unusable)
	case e.Wrapped != nil && len(e.launch.command) == 0 && e.launch.url == "":
		return nil // written by hand, with its launch in the policy
	case !ourProgram().MatchString(baseName(w.Program)):
		return e.errorf("it could not be recognised as wrapped by %s; give the program a name that starts with writehold", w.Program)
	case strings.HasPrefix(w.Name, "-") || len(e.File.Host.variables(w.Name)) > 0:
		return e.errorf("the name %q would be read as a flag or a variable; use %q", w.Name, ServerName(w.Name))
	case e.OAuth != nil && !w.OAuthCarried:
		return e.errorf("%w", errOAuth)
	}
	words := slices.Concat([]string{w.Program, "run", w.Name}, w.Flags)
	edit := func(editor *splice.Editor) { e.layout.setCommand(editor, words) }
	switch {
	case e.launch.transport == Stdio:
		for _, name := range e.launch.envNames() {
			words = append(words, "--env", name)
		}
		words = slices.Concat(words, []string{"--"}, e.launch.command)
	case e.Wrapped != nil:
		_, flags, _ := splitWrapped(e.outer.command)
		words = append(words, flags...)
	default:
		edit = func(editor *splice.Editor) { e.wrapRemote(editor, words) }
	}
	if slices.Equal(words, e.outer.command) {
		return nil
	}
	if err := e.edit(edit); err != nil {
		return err
	}
	e.File.journal.Wrapped = append(e.File.journal.Wrapped, wrappedEntry{e.path, w.Name})
	return nil
}

func (e *Entry) wrapRemote(editor *splice.Editor, words []string) {
	l, at, host := e.launch, e.layout, e.File.Host
	env := map[string]any{}
	carry := func(base, text string) (name string) {
		name = base
		for n := 2; env[name] != nil || editor.Get(at.env).Get(name) != nil; n++ {
			name = base + "_" + strconv.Itoa(n)
		}
		env[name] = text
		return name
	}
	// What the host puts in the place of a variable may be a secret too.
	if len(host.holes("", l.url)) > 0 {
		words = append(words, "--url-env", carry(urlCarrier, l.url))
	} else {
		words = append(words, "--url", l.url)
	}
	if l.transport == SSE {
		words = append(words, "--transport", string(SSE))
	}
	for _, header := range sorted(l.headers) {
		name := carry(headerCarrier+strings.ToUpper(notInName().ReplaceAllString(header, "_")), l.headers[header])
		words = append(words, "--header-env", header+"="+name)
	}
	inherited := editor.Get("env_vars").List()
	for _, header := range sorted(l.headerVariables) {
		words = append(words, "--header-env", header+"="+l.headerVariables[header])
		inherited = append(inherited, l.headerVariables[header])
	}
	if l.bearerVariable != "" {
		words = append(words, "--bearer-env", l.bearerVariable)
		inherited = append(inherited, l.bearerVariable)
	}

	local := string(Stdio)
	if at.oneList {
		local = "local"
	}
	for _, key := range typeKeys {
		if editor.Get(key).Kind() == splice.String {
			editor.Set(key, local)
		}
	}
	editor.Rename(at.url, at.program)
	at.setCommand(editor, words)
	if len(env) > 0 {
		editor.SetIn(at.env, env)
	}
	if len(inherited) > 0 {
		editor.SetList("env_vars", inherited)
	}
	editor.Delete("url", "httpUrl", "serverUrl", at.headers, "env_http_headers", "bearer_token_env_var")
	editor.Delete(oauthKeys...)
}

// Connects returns the gateway's address if the entry starts `writehold connect`, and otherwise "".
func (e *Entry) Connects() string {
	if e.Wrapped == nil {
		return ""
	}
	return e.Wrapped.gateway
}

// launchFlags are those of `writehold run` that describe the server. Each takes a value.
var launchFlags = []string{"--env", "--url", "--url-env", "--transport", "--header-env", "--bearer-env"}

// splitWrapped takes a command of writehold's apart: its own words, the launch
// flags in pairs with their values, and the server's command. For any other command w is nil.
func splitWrapped(words []string) (w *Wrapping, flags, command []string) {
	if len(words) == 0 || !ourProgram().MatchString(baseName(words[0])) {
		return nil, nil, nil
	}
	w = &Wrapping{Program: words[0]}
	if end := slices.Index(words, "--"); end >= 0 {
		words, command = words[:end], words[end+1:]
	}
	var operands []string
	for i := 1; i < len(words); i++ {
		flag, value, joined := strings.Cut(words[i], "=")
		if !strings.HasPrefix(flag, "-") {
			operands = append(operands, words[i])
			continue
		}
		start := i
		if !joined && flag != "--trust-config" && i+1 < len(words) &&
			(slices.Contains(launchFlags, flag) || !strings.HasPrefix(words[i+1], "--")) {
			i++
			value = words[i]
		}
		if slices.Contains(launchFlags, flag) {
			flags = append(flags, flag, value)
		} else {
			w.Flags = append(w.Flags, words[start:i+1]...)
		}
	}
	switch {
	case len(operands) == 0 || operands[0] != "run" && operands[0] != "connect":
		return nil, nil, nil
	case operands[0] == "connect":
		w.gateway = operands[len(operands)-1]
		return w, nil, nil
	case len(operands) > 1:
		w.Name = operands[1]
	}
	return w, flags, command
}

// unwrapped returns the launch inside one that goes through writehold, and any other as it is.
func unwrapped(outer launch) (*Wrapping, launch) {
	w, flags, command := splitWrapped(outer.command)
	if w == nil {
		return nil, outer
	}
	l := outer
	l.command, l.env, l.inherited = command, maps.Clone(outer.env), slices.Clone(outer.inherited)
	l.headers, l.headerVariables = map[string]string{}, map[string]string{}
	remote := HTTP
	for pair := range slices.Chunk(flags, 2) {
		switch value := pair[1]; pair[0] {
		case "--env":
			l.inherited = append(l.inherited, value)
		case "--url":
			l.url = value
		case "--url-env":
			l.url = outer.env[value]
			delete(l.env, value)
		case "--transport":
			if value == string(SSE) {
				remote = SSE
			}
		case "--bearer-env":
			l.bearerVariable = value
		case "--header-env":
			header, name, _ := strings.Cut(value, "=")
			if text, given := outer.env[name]; given {
				l.headers[header] = text
				delete(l.env, name)
			} else {
				l.headerVariables[header] = name
			}
		}
	}
	if l.url != "" {
		l.transport, l.command = remote, nil
	}
	return w, l
}
