package layout

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/sandbox/layout/gitconfig"
	"github.com/writehold/writehold/internal/secret/credential"
)

// learnWords reads the variables, and adds what the table takes for granted.
func (l *Layout) learnWords() {
	l.words = map[string]string{}
	for _, pair := range l.request.Env {
		name, value, _ := strings.Cut(pair, "=")
		l.words[name] = value
	}
	for name, usual := range map[string]string{"XDG_CONFIG_HOME": "/.config", "XDG_CACHE_HOME": "/.cache",
		"XDG_DATA_HOME": "/.local/share", "XDG_STATE_HOME": "/.local/state"} {
		if !strings.HasPrefix(l.words[name], "/") {
			l.words[name] = l.home + usual
		}
	}
	for _, path := range l.existing("${GOENV:-${XDG_CONFIG_HOME}/go/env}") { // `go env -w` moves caches too
		text, _ := readFile(path)
		for line := range strings.Lines(text) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			if slices.Contains([]string{"GOPATH", "GOCACHE", "GOMODCACHE"}, name) && l.words[name] == "" {
				l.words[name] = value
			}
		}
	}
	l.words["GOPATH"], _, _ = strings.Cut(l.words["GOPATH"], ":")
	l.words["SLUG"] = slug(l.Dir)
}

// variables returns the variables of the inside, in order of their names.
func (l *Layout) variables() (env []string) {
	inside := map[string]string{}
	for _, pair := range l.request.Env {
		name, value, _ := strings.Cut(pair, "=")
		if slices.Contains(l.request.Pass, name) || slices.Contains(l.agent.Variables, name) && !l.holdsSecret(value) {
			inside[name] = value
		} else if value, passes := l.harmlessValue(name, value); passes {
			inside[name] = value
		}
	}
	for name, value := range l.agent.Set {
		inside[name] = l.substitute(value)
	}
	maps.Copy(inside, l.gitVariables())
	inside["HOME"], inside["PWD"] = l.request.Home, l.Dir
	if l.view.at(l.canonical(inside["TMPDIR"])).kind != writable {
		delete(inside, "TMPDIR")
	}
	for _, name := range keys(inside) {
		env = append(env, name+"="+inside[name])
	}
	return env
}

func (l *Layout) harmlessValue(name, value string) (string, bool) {
	leadsOutside := slices.ContainsFunc(table().Outside, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
	value = withoutLogins(value)
	switch {
	case leadsOutside, l.holdsSecret(value):
		return "", false
	case isPlain(name, value), name == "LS_COLORS":
		return value, true
	}
	return value, !namesSecret(name) && len(credential.InSetting(name, value)) == 0 &&
		credential.HideShapes(value) == value && !(strings.ContainsAny(value, "=:") && setsSecret(value))
}

// isPlain reports whether a value is a switch or a count.
func isPlain(name, value string) bool {
	number, err := strconv.ParseUint(value, 10, 24)
	return err == nil && (number < 256 || strings.HasSuffix(name, "TOKENS")) || value == "" || value == "true" ||
		value == "false"
}

func (l *Layout) holdsSecret(text string) bool {
	return slices.ContainsFunc(l.request.Secrets, func(secret string) bool {
		return secret != "" && text == secret || len(secret) >= shortestSecret && strings.Contains(text, secret)
	})
}

// gitVariables treats the settings that git takes from variables as it does those of a file.
func (l *Layout) gitVariables() map[string]string {
	kept := map[string]string{}
	count, _ := strconv.Atoi(l.words["GIT_CONFIG_COUNT"])
	for i := range min(count, len(l.words)) {
		key, value := l.words["GIT_CONFIG_KEY_"+strconv.Itoa(i)], l.words["GIT_CONFIG_VALUE_"+strconv.Itoa(i)]
		if !l.staysOutside(gitconfig.Of(key, value)) {
			n := strconv.Itoa(len(kept) / 2)
			kept["GIT_CONFIG_KEY_"+n], kept["GIT_CONFIG_VALUE_"+n] = key, l.withoutValues(value)
		}
	}
	if len(kept) > 0 {
		kept["GIT_CONFIG_COUNT"] = strconv.Itoa(len(kept) / 2)
	}
	return kept
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
