package relay

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// A merged name depends on its own server and tool alone, so it is the same
// whichever other servers exist or are up.
const (
	separator = "__"
	// maxName leaves room for a host's own prefix within the 64 that models accept.
	maxName   = 45
	maxPrefix = 24
	// digestLength is how many hex digits stand in for what a name had to lose.
	digestLength = 8
)

var (
	// A prefix has no separator in it and does not end in half of one, so a
	// merged name splits at its first separator.
	plainPrefix = lazyregexp.Compile(`^[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*$`)
	plainName   = lazyregexp.Compile(`^[A-Za-z0-9_-]+$`)
	notWord     = lazyregexp.Compile(`[^A-Za-z0-9]+`)
)

// prefix is the server's part of merged names.
func prefix(server string) string {
	if len(server) <= maxPrefix && plainPrefix().MatchString(server) {
		return server
	}
	if server == "" || !plainPrefix().MatchString(server[:1]) {
		return abbreviate("s_"+server, server, maxPrefix) // some models want a letter first
	}
	return abbreviate(server, server, maxPrefix)
}

// mergedName is the name of a server's tool or prompt on the merged endpoint.
func mergedName(prefix, name string) (merged string, plain bool) {
	room := maxName - len(prefix) - len(separator)
	if len(name) <= room && plainName().MatchString(name) {
		return prefix + separator + name, true
	}
	return prefix + separator + abbreviate(name, name, room), false
}

// abbreviate returns the legal start of text, and a digest of whole.
func abbreviate(text, whole string, room int) string {
	stem := notWord().ReplaceAllString(text, "_")
	stem = strings.Trim(stem[:min(len(stem), room-digestLength-1)], "_")
	digest := sha256.Sum256([]byte(whole))
	return strings.TrimPrefix(stem+"_"+hex.EncodeToString(digest[:digestLength/2]), "_")
}

// mergedNames maps merged names to a server's own. If a server makes two
// collide, the one that needed no abbreviation keeps the name; two
// abbreviations that collide lead nowhere.
func mergedNames[T any](server string, items []T, nameOf func(T) string) map[string]string {
	prefix := prefix(server)
	table := make(map[string]string, len(items))
	abbreviated := map[string][]string{}
	for _, item := range items {
		name := nameOf(item)
		if merged, plain := mergedName(prefix, name); plain {
			table[merged] = name
		} else {
			abbreviated[merged] = append(abbreviated[merged], name)
		}
	}
	for merged, names := range abbreviated {
		if _, taken := table[merged]; !taken && len(names) == 1 {
			table[merged] = names[0]
		}
	}
	return table
}

// ownerOf returns the one server that has the prefix.
func ownerOf(wanted string, servers []string) (owner string, ok bool) {
	if prefix(wanted) == wanted && slices.Contains(servers, wanted) {
		return wanted, true
	}
	for _, server := range servers {
		if prefix(server) == wanted {
			return server, true
		}
	}
	return "", false
}

// A qualified URI names its server. MCP Apps hosts load only ui:// URIs, so
// those keep their scheme.
const (
	appScheme    = "ui://"
	qualifiedApp = appScheme + "writehold/"
	qualifiedURI = "writehold://"
)

func qualify(server, uri string) string {
	if rest, ok := strings.CutPrefix(uri, appScheme); ok {
		return qualifiedApp + prefix(server) + "/" + rest
	}
	return qualifiedURI + prefix(server) + "/" + uri
}

func unqualify(uri string) (prefix, own string, ok bool) {
	if rest, ok := strings.CutPrefix(uri, qualifiedApp); ok {
		prefix, own, _ = strings.Cut(rest, "/")
		return prefix, appScheme + own, true
	}
	rest, ok := strings.CutPrefix(uri, qualifiedURI)
	prefix, own, _ = strings.Cut(rest, "/")
	return prefix, own, ok
}

// mustQualify reports whether a URI is qualified even when no other server has
// it: an app's, because tools link to it, and one that looks qualified already.
func mustQualify(uri string) bool {
	return strings.HasPrefix(uri, appScheme) || strings.HasPrefix(uri, qualifiedURI)
}
