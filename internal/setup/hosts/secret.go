package hosts

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/secret/credential"
)

// A Secret is a credential that stands in a host's file as plain text. They are
// found by their names and shapes, so one with neither is missed.
type Secret struct {
	Place  string // "env NAME", "header NAME", "args", "url" or "oauth"
	Masked string
}

var (
	// Each has the secret as its last group.
	secretShapes = []lazyregexp.Regexp{
		lazyregexp.Compile(`://[^/@:\s]*:([^/\s]+)@`),
		lazyregexp.Compile(`://([^/@:\s]{20,})@`),
		lazyregexp.Compile(`(?i)\bbearer +([^\s"']{8,})`),
		config.StandIn, // trust covers it no more than the token
	}
	privateKey = lazyregexp.Compile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*`)
	assignment = lazyregexp.Compile(`([A-Za-z][\w.-]*)\\?["']? *[=:] *\\?["']?|--([\w-]+) +["']?`)
	authScheme = lazyregexp.Compile(`(?i)^(bearer|basic|token|api-?key)( +|$)`)
	webAddress = lazyregexp.Compile(`\bhttps?://[^/\s]+(/\S*)`)
	longWord   = lazyregexp.Compile(`[\w+%-]{24,}=*`)
	uuid       = lazyregexp.Compile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

	// Settings, paths, addresses, the names of variables, and placeholders.
	notSecret = lazyregexp.Compile(`^(?:(?i:true|false|yes|no|on|off|none|null|auto|oauth2?|your[-_ ].*)|\d{1,5}|[A-Z]+(_[A-Z0-9]+)+|<.*>|\$[A-Z_]+|\$\{.*|--.*|(~|\.\.?|/[a-zA-Z][a-z]*)/.*|[A-Za-z]:[\\/].*|\w+://.*)$`)
)

// flagName returns word if it is a flag that may take the next word as its value.
func flagName(word string) string {
	if strings.HasPrefix(word, "-") && !strings.ContainsAny(word, "= ") && !strings.HasPrefix(word, "--no-") {
		return word
	}
	return ""
}

// looksRandom tells a key from a long name: it has an unbroken run of letters and digits.
func looksRandom(word string) bool {
	// The digits of an escape such as %2C are not the word's own. A key in base64 has escapes too, for +, / and =.
	if plain, err := url.PathUnescape(word); err == nil {
		word = plain
	}
	isBase64 := strings.ContainsFunc(word, unicode.IsUpper)
	parts := strings.FieldsFunc(word, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !(isBase64 && (r == '+' || r == '/'))
	})
	return uuid().MatchString(word) || slices.ContainsFunc(parts, func(part string) bool {
		return len(part) >= 16 && strings.ContainsFunc(part, unicode.IsDigit) && strings.ContainsFunc(part, unicode.IsLetter)
	})
}

// secretsOutsideVariables returns the secrets in a text that name introduces, in order and apart.
func (h Host) secretsOutsideVariables(name, text string) []span {
	if text == "" {
		return nil
	}
	const filler = "\x00"
	text = h.substitute(text, func(_ variable, written string) string { return strings.Repeat(filler, len(written)) })
	var found []span
	add := func(start, end int) {
		if value := text[start:end]; value != "" && !strings.Contains(value, filler) && !notSecret().MatchString(value) {
			found = append(found, span{start, end})
		}
	}
	if credential.NamesSecretInHostFile(name) {
		add(len(authScheme().FindString(text)), len(text))
	}
	end := 0
	for _, match := range assignment().FindAllStringSubmatchIndex(text, -1) {
		start := match[1]
		assigned := text[max(match[2], match[4]):max(match[3], match[5])]
		if start < end || strings.HasPrefix(text[start:], "//") || !credential.NamesSecretInHostFile(assigned) {
			continue
		}
		// In mcp/vault-secret:1.2 the colon starts a tag.
		if text[start-1] == ':' && match[0] > 0 && text[match[0]-1] == '/' {
			continue
		}
		start += len(authScheme().FindString(text[start:]))
		end = start + strings.IndexAny(text[start:]+" ", " \t\r\n\"'\\&;")
		add(start, end)
	}
	for _, shape := range secretShapes {
		for _, match := range shape().FindAllStringSubmatchIndex(text, -1) {
			add(match[2], match[3])
		}
	}
	for _, token := range credential.LikelyTokens(text) {
		add(token[0], token[1])
	}
	if match := privateKey().FindStringIndex(text); match != nil && !strings.Contains(text[match[0]:], filler) {
		found = append(found, span{match[0], match[1]})
	}
	// Some services put the key in the path, or in a parameter with a name of their own.
	for _, match := range webAddress().FindAllStringSubmatchIndex(text, -1) {
		if strings.HasSuffix(text[:match[0]], "git+") {
			continue // a commit's hash is what trust must cover
		}
		for _, word := range longWord().FindAllStringIndex(text[match[2]:match[3]], -1) {
			if start, end := match[2]+word[0], match[2]+word[1]; looksRandom(text[start:end]) {
				add(start, end)
			}
		}
	}
	return merge(found)
}

func merge(spans []span) (merged []span) {
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.start <= merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// secrets also looks at the defaults of variables.
func (h Host) secrets(name, text string) []span {
	found := h.secretsOutsideVariables(name, text)
	for _, v := range h.variables(text) {
		label, start := v.name, v.end-len("}")-len(v.fallback)
		if credential.NamesSecretInHostFile(name) {
			label = name
		}
		for _, s := range h.secretsOutsideVariables(label, v.fallback) {
			found = append(found, span{start + s.start, start + s.end})
		}
	}
	return merge(found)
}

// mask returns text with its secrets masked.
func (h Host) mask(name, text string) string {
	var out strings.Builder
	at := 0
	for _, s := range h.secrets(name, text) {
		out.WriteString(text[at:s.start] + mask(text[s.start:s.end]))
		at = s.end
	}
	return out.String() + text[at:]
}

// mask keeps the start of a long secret, which says whose it is, and never its length.
func mask(secret string) string {
	if runes := []rune(secret); len(runes) >= 24 {
		return string(runes[:4]) + "****"
	}
	return "****"
}

// HideSecrets returns a value of a host's file, which name introduces, with nothing left of its secrets.
func HideSecrets(name, text string) string {
	for _, s := range slices.Backward(Other.secrets(name, text)) {
		text = text[:s.start] + credential.Hidden + text[s.end:]
	}
	return text
}
