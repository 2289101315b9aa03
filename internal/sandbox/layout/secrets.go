package layout

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/secret/credential"
)

var (
	addressLogin = lazyregexp.Compile(`(?i)\b(https?|sparse\+https|socks5h?)://[^/\s"'<>]*@`)
	otherLogin   = lazyregexp.Compile(`(://[^/:@\s]*):[^/\s]*@`)
	xmlLogins    = lazyregexp.Compile(`(?is)<!--.*?-->|<servers>.*?</servers>|<password>.*?</password>` +
		`|<passphrase>.*?</passphrase>|<packageSourceCredentials>.*?</packageSourceCredentials>` +
		`|<apikeys>.*?</apikeys>|<add\s+key="[^"]*password"[^>]*>`)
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
		text = xmlLogins().ReplaceAllString(text, "")
		return l.withoutValues(xmlValue().ReplaceAllStringFunc(text, func(element string) string {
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
		if strings.Contains(name, "__") && !strings.HasPrefix(name, "BUNDLE_MIRROR__") &&
			!strings.HasPrefix(value, `"--`) {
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
