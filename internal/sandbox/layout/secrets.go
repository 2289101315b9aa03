package layout

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/sandbox/layout/gitconfig"
	"github.com/writehold/writehold/internal/secret/credential"
)

var (
	addressLogin = lazyregexp.Compile(`(?i)\b(https?|sparse\+https|socks5h?)://[^/\s"'<>]*@`)
	otherLogin   = lazyregexp.Compile(`(://[^/:@\s]*):[^/\s]*@`)
	xmlLogins    = lazyregexp.Compile(`(?is)<!--.*?-->|<servers>.*?</servers>|<password>.*?</password>` +
		`|<passphrase>.*?</passphrase>|<packageSourceCredentials>.*?</packageSourceCredentials>|<apikeys>.*?</apikeys>` +
		`|<add\s+key="[^"]*password"[^>]*>`)
	xmlValue = lazyregexp.Compile(`<([\w.-]+)>[^<]+</[\w.-]+>`)
	// A setting's name, also after npm's //host/: and inside a table that is on one line.
	settingName = lazyregexp.Compile(`([A-Za-z_][\w.-]*)["']?\s*(=|:\s|\s["'])|^\s*([\w.-]+)[: ]`)
	condaToken  = lazyregexp.Compile(`(://[^/\s]+)/t/[\w-]{16,}`)
)

// withoutLogins takes the login out of each web address, and the password out of any other.
func withoutLogins(text string) string {
	if !strings.Contains(text, "@") || !strings.Contains(text, "://") {
		return text
	}
	return otherLogin().ReplaceAllString(addressLogin().ReplaceAllString(text, "$1://"), "$1@")
}

// withoutValues takes out what is a secret whatever its name.
func (l *Layout) withoutValues(text string) string {
	text = credential.HideShapes(withoutLogins(text))
	for _, secret := range l.request.Secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, credential.Hidden)
		}
	}
	return text
}

// shortestSecret keeps a value such as "1" from being found everywhere.
const shortestSecret = 6

// withoutSecrets returns a package manager's settings without their comments, and without each line that sets
// a secret. They are INI, TOML, YAML, properties or XML.
func (l *Layout) withoutSecrets(text string) string {
	if strings.HasPrefix(strings.TrimLeft(text, "\uFEFF \t\r\n"), "<") {
		return l.withoutValues(xmlValue().ReplaceAllStringFunc(xmlLogins().ReplaceAllString(text, ""), func(element string) string {
			if namesSecret(xmlValue().FindStringSubmatch(element)[1]) {
				return ""
			}
			return element
		}))
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		name, _, _ := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		plain := condaToken().ReplaceAllString(withoutLogins(line), "$1")
		switch {
		case slices.Contains(l.agent.Variables, name):
			out.WriteString(line)
		case strings.IndexAny(strings.TrimLeft(line, "\uFEFF \t"), "#;") == 0:
		case !setsSecret(plain):
			out.WriteString(l.withoutValues(plain))
		case strings.Contains(line, "{") && strings.Contains(line, "}") && inlineSecret().MatchString(plain):
			out.WriteString(l.withoutValues(inlineSecret().ReplaceAllString(plain, `$1""`)))
		}
	}
	return out.String()
}

// inlineSecret is a secret in a table on one line, whose other members name the mirror.
var inlineSecret = lazyregexp.Compile(`(?i)([{,]\s*(?:token|password)\s*=\s*)("[^"]*"|'[^']*')`)

func setsSecret(line string) bool {
	if strings.HasPrefix(line, "BUNDLE_") { // Bundler names a login for its host, as in BUNDLE_GEMS__ACME__COM
		name, value, _ := strings.Cut(line, ": ")
		if strings.Contains(name, "__") && !strings.HasPrefix(name, "BUNDLE_MIRROR__") && !strings.HasPrefix(value, `"--`) {
			return true
		}
	}
	return slices.ContainsFunc(settingName().FindAllStringSubmatch(line, -1), func(match []string) bool {
		return namesSecret(match[1] + match[3])
	})
}

func namesSecret(name string) bool {
	return credential.NamesSecretInHostFile(name) || credential.NamesSecret(name)
}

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
	return err == nil && (number < 256 || strings.HasSuffix(name, "TOKENS")) || value == "" || value == "true" || value == "false"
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
