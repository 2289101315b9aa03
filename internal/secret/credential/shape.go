// Package credential finds credentials in text, and removes them. It does no
// I/O: whether a finding is a live credential is never tried out.
package credential

import (
	"iter"
	"slices"
	"strings"
)

// Hidden stands in place of what was removed.
const Hidden = "[hidden]"

// An alphabet is a set of the classes below.
type alphabet uint8

const (
	lower alphabet = 1 << iota
	upper
	digit
	joiner // - and _
	padding

	alnum  = lower | upper | digit
	word   = alnum | joiner
	base64 = alnum | padding
)

var classOf = func() (table [256]alphabet) {
	for class, members := range map[alphabet]string{
		lower: "abcdefghijklmnopqrstuvwxyz", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", digit: "0123456789", joiner: "-_", padding: "+/=",
	} {
		for _, c := range []byte(members) {
			table[c] = class
		}
	}
	return table
}()

// span returns how many bytes at the start of text are of the alphabet.
func (a alphabet) span(text string) int {
	for i := range len(text) {
		if classOf[text[i]]&a == 0 {
			return i
		}
	}
	return len(text)
}

// A format is a token that its issuer made recognisable: a prefix, and then at
// least so many characters of an alphabet.
type format struct {
	kind     string
	prefixes string
	body     alphabet
	least    int
}

var formats = []format{
	{"a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", alnum, 36},
	{"a GitHub token", "github_pat_", word, 60},
	{"a GitLab token", "glpat- gldt- glrt- glptt-", word, 20},
	{"an AWS access key", "AKIA ASIA", upper | digit, 16},
	{"a Google API key", "AIzaSy", word, 33},
	{"a Google client secret", "GOCSPX-", word, 28},
	{"a Slack token", "xoxb- xoxp- xoxa- xoxs- xoxe- xapp-", word, 30},
	{"a Stripe key", "sk_live_ rk_live_", alnum, 24},
	{"a webhook secret", "whsec_", alnum, 24},
	{"an Anthropic key", "sk-ant-", word, 40},
	{"an OpenAI key", "sk-proj- sk-svcacct- sk-admin-", word, 40},
	{"an npm token", "npm_", alnum, 36},
	{"a PyPI token", "pypi-AgE", word, 50},
	{"a Hugging Face token", "hf_", lower | upper, 34},
	{"a Docker token", "dckr_pat_", word, 27},
	{"a DigitalOcean token", "dop_v1_ doo_v1_", lower | digit, 64},
	{"a Shopify token", "shpat_ shpss_", alnum, 32},
	{"a Linear key", "lin_api_", alnum, 40},
	{"a Notion token", "ntn_", alnum, 40},
	{"a Tailscale key", "tskey-", word, 30},
	{"an age key", "AGE-SECRET-KEY-1", upper | digit, 58},
}

// shortestToken is the length of the shortest of them, prefix included.
const shortestToken = 20

// formatsByInitial has one format for each prefix.
var formatsByInitial = func() (table [256][]format) {
	for _, f := range formats {
		for prefix := range strings.FieldsSeq(f.prefixes) {
			table[prefix[0]] = append(table[prefix[0]], format{f.kind, prefix, f.body, f.least})
		}
	}
	return table
}()

// A match is text[start:end].
type match struct {
	kind       string
	start, end int
}

// shapes yields what looks like a credential, in time linear in the text.
func shapes(text string) iter.Seq[match] {
	return func(yield func(match) bool) {
		_ = privateKeys(text, yield) && urlPasswords(text, yield) && tokens(text, yield)
	}
}

// tokens looks only at words that are long enough. It finds them from their
// far end, so most bytes of ordinary text are never read.
func tokens(text string, yield func(match) bool) bool {
	for start := 0; start+shortestToken <= len(text); {
		i := start + shortestToken
		for i > start && classOf[text[i-1]]&word != 0 {
			i--
		}
		if i > start {
			start = i
			continue
		}
		if start > 0 && text[start-1] == '%' {
			start += 2 // the word began with the digits of an escape in a URL
		}
		m, end := tokenIn(text, start)
		if start > 0 && text[start-1] == '\\' { // or with the letter of an escape in JSON
			if after, afterEnd := tokenIn(text, start+1); m.kind == "" || after.kind != "" && after.start < m.start {
				m, end = after, afterEnd
			}
		}
		if m.kind != "" && !yield(m) {
			return false
		}
		start = end + 1
	}
	return true
}

// tokenIn tries each part of the word at start, and returns where it stopped.
func tokenIn(text string, start int) (m match, end int) {
	wordEnd := start + word.span(text[start:])
	jwtEnd := wordEnd + afterJWTHeader(text[wordEnd:])
	wrapper := match{kind: "a JSON Web Token", start: -1}
	for ; ; start++ {
		if rest := text[start:]; jwtEnd > wordEnd && strings.HasPrefix(rest, jwtStart) {
			if wrapper.start < 0 {
				wrapper.start = start
			}
			return match{wrapper.kind, wrapper.start, jwtEnd}, jwtEnd
		} else if len(rest) >= shortestToken {
			for _, f := range formatsByInitial[rest[0]] {
				body, ok := strings.CutPrefix(rest, f.prefixes)
				if ok && len(body) >= f.least && f.body.span(body[:f.least]) == f.least && !madeUp(body[:f.least]) {
					return match{f.kind, start, jwtEnd}, jwtEnd
				}
				if ok && wrapper.start < 0 { // an issuer may put its prefix before a JWT, as in ghs_APPID_JWT
					wrapper = match{kind: f.kind, start: start}
				}
			}
		}
		start += alnum.span(text[start:])
		if start == len(text) || classOf[text[start]] != joiner {
			return m, start
		}
	}
}

// madeUp recognises what documentation writes in place of a token's random part.
func madeUp(body string) bool {
	var seen [256]bool
	var classes alphabet
	distinct := 0
	for _, c := range []byte(body) {
		classes |= classOf[c]
		if !seen[c] {
			seen[c], distinct = true, distinct+1
		}
	}
	return distinct < 8 || classes&(upper|digit) == 0 || strings.Contains(body, "EXAMPLE") || strings.Contains(strings.ToLower(body), "xxxxx")
}

// jwtStart is how a JSON object begins in base64url.
const jwtStart = "eyJ"

// afterJWTHeader measures what follows the header of a signed token: a dot, a JSON object, a dot and a signature.
func afterJWTHeader(text string) int {
	if !strings.HasPrefix(text, "."+jwtStart) {
		return 0
	}
	n := 1 + word.span(text[1:])
	if rest, ok := strings.CutPrefix(text[n:], "."); ok && word.span(rest) >= shortestToken {
		return n + 1 + word.span(rest)
	}
	return 0
}

// privateKeys wants key material after the heading, which code often quotes alone.
func privateKeys(text string, yield func(match) bool) bool {
	const heading, reach, line = "PRIVATE KEY", 256, 40
	for at := 0; ; {
		i := strings.Index(text[at:], heading)
		if i < 0 {
			return true
		}
		at += i + len(heading)
		begins := strings.Contains(text[max(0, at-len(heading)-24):at], "-----BEGIN ")
		if !begins || !strings.HasPrefix(strings.TrimPrefix(text[at:], " BLOCK"), "-----") {
			continue
		}
		if len(longestRun(text[at:min(len(text), at+reach)], base64)) < line {
			continue
		}
		start := at + strings.Index(text[at:], "-----") + len("-----")
		at = len(text)
		if n := strings.Index(text[start:], "-----END"); n >= 0 {
			at = start + n
		}
		if !yield(match{"a private key", start, at}) {
			return false
		}
	}
}

func longestRun(text string, of alphabet) (longest string) {
	for i := 0; i < len(text); i++ {
		n := of.span(text[i:])
		if n > len(longest) {
			longest = text[i : i+n]
		}
		i += n
	}
	return longest
}

func urlPasswords(text string, yield func(match) bool) bool {
	for at := 0; ; {
		i := strings.Index(text[at:], "://")
		if i < 0 {
			return true
		}
		at += i + len("://")
		authority := text[at:]
		if n := strings.IndexAny(authority, "/?#\\\"'` \t\r\n"); n >= 0 {
			authority = authority[:n]
		}
		end := strings.LastIndexByte(authority, '@')
		user, password, _ := strings.Cut(authority[:max(0, end)], ":")
		if password != user && !standIn(password) && !yield(match{"a password in a URL", at + end - len(password), at + end}) {
			return false
		}
	}
}

// standIn recognises a template's variable, and what examples use for a password.
func standIn(password string) bool {
	if len(password) < 4 || strings.ContainsAny(password[:1], "$<{[*.") || strings.HasPrefix(password, "%(") {
		return true
	}
	plain := strings.Trim(strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(password), "your"), "my"), "-_x")
	usual := []string{"", "pass", "passwd", "password", "secret", "token", "changeme", "example", "test", "redacted"}
	return slices.Contains(usual, plain)
}

// HideShapes replaces all that looks like a credential.
func HideShapes(text string) string {
	return hideIn(text, func(text string) []match { return slices.Collect(shapes(text)) })
}
