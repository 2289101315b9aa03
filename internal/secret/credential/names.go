package credential

import (
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// This file says which names of variables, headers and flags mark a secret. A wrong guess costs each use something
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
