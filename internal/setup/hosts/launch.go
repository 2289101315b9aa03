package hosts

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// A launch is how an entry reaches its server, in the host's own syntax.
type launch struct {
	transport Transport

	command   []string
	env       map[string]string
	inherited []string // variables that are named and have no value here
	envFile   string
	cwd       string

	url             string
	headers         map[string]string
	headerVariables map[string]string // by header, the variable that holds its value
	bearerVariable  string
}

func sorted(m map[string]string) []string { return slices.Sorted(maps.Keys(m)) }

// envNames returns the variables that a local server's entry names.
func (l launch) envNames() []string {
	names := append(sorted(l.env), l.inherited...)
	slices.Sort(names)
	return slices.Compact(names)
}

// unfitName is a name that would not reach writehold intact as a flag's value.
var unfitName = lazyregexp.Compile(`^$|^-|[=${]`)

// names returns the names that wrapping puts in writehold's arguments.
func (l launch) names() []string {
	if l.transport == Stdio {
		return l.envNames()
	}
	names := slices.Concat(sorted(l.headers), sorted(l.headerVariables), slices.Collect(maps.Values(l.headerVariables)))
	if l.bearerVariable != "" {
		names = append(names, l.bearerVariable)
	}
	return names
}

// rewrite returns the launch with every text passed through change, which is
// told where the text stands and what names it: a variable, header or flag.
func (l launch) rewrite(change func(place, name, text string) string) config.Launch {
	var out config.Launch
	each := func(place string, values map[string]string) map[string]string {
		changed := map[string]string{}
		for _, name := range sorted(values) {
			changed[name] = change(place+" "+name, name, values[name])
		}
		return changed
	}
	if l.transport == Stdio {
		flag := ""
		for _, word := range l.command {
			out.Command = append(out.Command, change("args", flag, word))
			flag = flagName(word)
		}
		out.Env, out.Cwd = each("env", l.env), change("cwd", "", l.cwd)
		return out
	}
	out.URL, out.Headers = change("url", "", l.url), each("header", l.headers)
	if l.transport == SSE {
		out.Transport = string(SSE)
	}
	return out
}

func (l launch) trusted(host Host) config.Launch {
	out := l.rewrite(func(_, name, text string) string {
		var neutral strings.Builder
		at := 0
		for _, hole := range host.holes(name, text) {
			neutral.WriteString(text[at:hole.start] + hole.name)
			at = hole.end
		}
		return neutral.String() + text[at:]
	})
	names := func(names ...string) (values map[string]string) {
		for _, name := range names {
			if values == nil {
				values = map[string]string{}
			}
			values[name] = variable{name: name}.neutral()
		}
		return values
	}
	headers := append(sorted(l.headers), sorted(l.headerVariables)...)
	if l.bearerVariable != "" {
		headers = append(headers, "Authorization")
	}
	out.Headers, out.Cwd = names(headers...), ""
	if l.transport == Stdio {
		out.Env = names(l.envNames()...)
	}
	return out
}

// A hole is a part of a text that trust does not cover.
type hole struct {
	span
	name string
}

func (h Host) holes(name, text string) (holes []hole) {
	for _, v := range h.variables(text) {
		holes = append(holes, hole{v.span, v.neutral()})
	}
	for _, secret := range h.secretsOutsideVariables(name, text) {
		holes = append(holes, hole{secret, "${SECRET}"})
	}
	slices.SortFunc(holes, func(a, b hole) int { return a.start - b.start })
	return holes
}

// secrets lists the launch's plain-text secrets.
func (l launch) secrets(host Host) (secrets []Secret) {
	visit := func(place, name, text string) string {
		for _, s := range host.secrets(name, text) {
			if secret := text[s.start:s.end]; !config.StandIn().MatchString(secret) {
				secrets = append(secrets, Secret{Place: place, Masked: mask(secret)})
			}
		}
		return text
	}
	l.rewrite(visit)
	visit("envFile", "", l.envFile)
	return secrets
}

// Display returns the server's command or URL as it is written, with secrets masked.
func (e *Entry) Display() string {
	shown := e.launch.rewrite(func(place, name, text string) string {
		text = e.File.Host.mask(name, text)
		if place == "args" && (text == "" || strings.ContainsAny(text, " \t")) {
			return `"` + text + `"`
		}
		return text
	})
	return cmp.Or(shown.URL, strings.Join(shown.Command, " "))
}

// DisplayEnv returns the entry's variables as NAME=value, as written and with
// secrets masked. One such as NODE_OPTIONS runs code as surely as the command does.
func (e *Entry) DisplayEnv() (settings []string) {
	for _, name := range sorted(e.launch.env) {
		settings = append(settings, name+"="+e.File.Host.mask(name, e.launch.env[name]))
	}
	if e.launch.envFile != "" {
		settings = append(settings, "all that is in "+e.launch.envFile)
	}
	return settings
}

// Expand returns the launch as the host would run it now. It holds secrets, and
// is final: do not expand it again. Env is what the entry adds to the
// environment. If a value is one that the host asks for, the error is errNeedsHost.
func (e *Entry) Expand() (config.Launch, error) {
	l, m := e.launch, e.File.machine
	if e.Unusable != "" {
		return config.Launch{}, e.errorf("%s", e.Unusable)
	}
	if len(l.command) == 0 && l.url == "" {
		return config.Launch{}, e.errorf("it goes through writehold, and its launch is not in this file")
	}
	var failed error
	expand := func(_, _, text string) string {
		return e.File.Host.substitute(text, func(v variable, written string) string {
			value, err := e.value(v, written)
			failed = cmp.Or(failed, err)
			return value
		})
	}
	out, envFile := l.rewrite(expand), expand("", "", l.envFile)
	if failed == nil && l.transport == Stdio {
		out.Cwd = m.path(e.workspace(), out.Cwd)
		out.Env, failed = e.withEnv(out.Env, envFile)
	} else if failed == nil {
		failed = e.addHeaders(out.Headers)
	}
	if failed != nil {
		return config.Launch{}, e.errorf("%w", failed)
	}
	return out, nil
}

// withEnv returns env with what the entry inherits and what its envFile holds. Of those, the earlier wins.
func (e *Entry) withEnv(env map[string]string, envFile string) (map[string]string, error) {
	all := map[string]string{}
	if envFile != "" {
		path := e.File.machine.path(e.workspace(), envFile)
		text, err := readText(path)
		if err != nil {
			return nil, fmt.Errorf("its envFile cannot be read: %w", err)
		}
		all, err = godotenv.Unmarshal(strings.TrimPrefix(text, "\ufeff"))
		if err != nil { // which quotes the file
			return nil, fmt.Errorf("its envFile %s is not lines of NAME=value", path)
		}
	}
	for _, name := range e.launch.inherited {
		if value, set := e.File.machine.lookup(name); set {
			all[name] = value
		}
	}
	maps.Copy(all, env)
	return all, nil
}

func (e *Entry) addHeaders(headers map[string]string) error {
	for header, name := range e.launch.headerVariables {
		if value, _ := e.File.machine.lookup(name); strings.TrimSpace(value) != "" {
			headers[header] = value
		}
	}
	if name := e.launch.bearerVariable; name != "" {
		token, _ := e.File.machine.lookup(name)
		if token == "" {
			return fmt.Errorf("%s is not set; set it and try again", name)
		}
		headers["Authorization"] = "Bearer " + token
	}
	return nil
}

// FlagValue returns the value that writehold's flags give to one of them, or "".
func FlagValue(flags []string, name string) string {
	for i, flag := range flags {
		if value, joined := strings.CutPrefix(flag, name+"="); joined {
			return value
		} else if flag == name && i+1 < len(flags) {
			return flags[i+1]
		}
	}
	return ""
}
