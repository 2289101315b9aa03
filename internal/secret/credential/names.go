package credential

import (
	"net/url"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// This file says which variables, headers and flags hold a secret. A wrong guess by name costs each use something
// different, so each has its own strictness. names_test.go shows them side by side.

var (
	secretName = lazyregexp.Compile(`(?i)secret|passw` +
		`|(token|key|credentials?|authorization|cookie|signature)s?$|(^|[_-])(pat|pass|pwd|auth|sig)$`)
	harmlessName = lazyregexp.Compile(`(?i)(^|[_-])` +
		`(id|name|file|path|dir|region|version|host|user|agent|model|project|bucket|(public|project)_key)$`)
)

// NamesSecret is the usual test. It decides what is removed from results, and which launches may not use plain HTTP.
func NamesSecret(name string) bool {
	return secretName().MatchString(name) && !harmlessName().MatchString(name)
}

var possibleName = lazyregexp.Compile(`(?i)key|token|secret|passw|credential|auth|dsn|_ur[il]$|connection`)

// MayNameSecret also takes addresses and paths. It is for errors that quote a server, where a gap does no harm.
func MayNameSecret(name string) bool { return possibleName().MatchString(name) }

var policyName = lazyregexp.Compile(`(?i)(token|secret|password|passwd|apikey` +
	`|(^|[_-])(key|pat|pass|auth|authorization|cookie|credentials?))$`)

// NamesSecretInPolicy goes by the name's last word alone. It is for a policy's text, where a signer must still
// see settings such as MAX_TOKENS and AUTH_ENABLED.
func NamesSecretInPolicy(name string) bool { return policyName().MatchString(name) }

var (
	wordBreak    = lazyregexp.Compile(`([a-z0-9])([A-Z])`)
	notInWord    = lazyregexp.Compile(`\W`)
	hostFileName = lazyregexp.Compile(`(token|secret|passw(or)?d|passphrase|credentials?|api_?key` +
		`|(^|_)(key|pat|pass|pwd|auth|authorization|bearer|cookie|sig|signature|jwt))(_|$)|^code$`)
	aboutSecret = lazyregexp.Compile(`_(file|path|dir|url|uri|endpoint|host|id|name|user|username|var|vars|env` +
		`|type|mode|method|provider|header|scopes?|prefix|limit)$|(public|primary|partition|sort|project|cache)_key$`)
)

// NamesSecretInHostFile looks at every word of a name, also in camelCase. It decides what a signed launch leaves
// out, so a change to it changes what a trust covers.
func NamesSecretInHostFile(name string) bool {
	name = wordBreak().ReplaceAllString(strings.TrimLeft(name, "-"), "${1}_$2")
	name = notInWord().ReplaceAllString(strings.ToLower(name), "_")
	return hostFileName().MatchString(name) && !aboutSecret().MatchString(name)
}

// Removing a short or everyday value from results would ruin them, and would
// give it away by the gaps.
const (
	shortestSecret = 8
	shortestWord   = 16 // of a value that is only letters of one case
)

// InSetting returns the credentials in the value of a variable, header or
// parameter: none if it is a harmless setting, and of a URL only its secret parts.
func InSetting(name, value string) (found []string) {
	value = strings.TrimSpace(value)
	if address, err := url.Parse(value); err == nil && address.Host != "" && address.Scheme != "" {
		password, _ := address.User.Password()
		found = append(InSetting("password", password), InSetting("", address.User.Username())...)
		for parameter, values := range address.Query() {
			for _, value := range values {
				found = append(found, InSetting(parameter, value)...)
			}
		}
		if strings.Contains(strings.ToLower(name), "webhook") {
			found = append(found, value)
		}
		return found
	}
	if scheme, token, ok := strings.Cut(value, " "); ok && strings.HasSuffix(strings.ToLower(name), "authorization") && alnum.span(scheme) == len(scheme) {
		value = token
	}
	everyday := len(value) < shortestWord && (lower.span(value) == len(value) || upper.span(value) == len(value))
	switch {
	case len(value) < shortestSecret || everyday:
	case firstShape(value) != "", NamesSecret(name), looksRandom(value) && !harmlessName().MatchString(name):
		return []string{value}
	}
	return nil
}

// looksRandom wants a long stretch in which letters and digits mix.
func looksRandom(value string) bool {
	run := longestRun(value, alnum)
	return len(run) >= shortestToken && (word|padding).span(value) == len(value) &&
		strings.ContainsAny(run, "0123456789") && digit.span(run) < len(run)
}
