package config

import (
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
)

// YAML renders the file's meaning for a person to compare with another's. It is
// made from the canonical form, so no setting can be missing from it. A secret
// in plain text is shown as a short digest.
func (f *File) YAML() string {
	root := fromJSON("", f.Canonical())
	rules := root.child("rules").items()
	if fleet := root.child("fleet"); fleet != nil {
		rules = slices.Concat(rules, fleet.child("rules").items())
	}
	for _, rule := range rules {
		verdict := rule.child("verdict")
		rule.child("tools").key = verdict.text
		rule.children = slices.DeleteFunc(rule.children, func(n *node) bool { return n == verdict })
	}
	if servers := root.child("servers"); servers != nil {
		for _, server := range servers.children {
			maskSecrets(server)
		}
	}
	var out strings.Builder
	root.writeEntries(&out, "", "")
	return out.String()
}

// YAML renders a server's entry, as it goes below its name.
func (s Server) YAML() string {
	var out strings.Builder
	fromJSON("", marshal(s)).writeEntries(&out, "", "")
	return out.String()
}

func maskSecrets(server *node) {
	mask := func(secret string) string { return "(secret " + Revision([]byte(secret))[:8] + ")" }
	for _, setting := range server.children {
		for _, value := range append([]*node{setting}, setting.children...) {
			if (setting.key == "env" || setting.key == "headers") && isLiteralSecret(value.key, value.text) {
				value.text = mask(value.text)
			}
			if setting.key == "url" || setting.key == "env" {
				value.text = urlPassword().ReplaceAllStringFunc(value.text, func(match string) string {
					parts := urlPassword().FindStringSubmatch(match)
					return parts[1] + mask(parts[2]) + "@"
				})
			}
		}
	}
}

// fromJSON takes JSON that this package has written.
func fromJSON(key string, value wire.Value) *node {
	n := &node{key: key}
	switch value.Kind() {
	case '{':
		n.form = mapping
		members, _ := wire.ParseObject(value)
		for _, member := range members {
			n.children = append(n.children, fromJSON(member.Name, member.Value))
		}
	case '[':
		n.form = sequence
		items, _ := wire.ParseArray(value)
		for _, item := range items {
			n.children = append(n.children, fromJSON(key, item))
		}
	case '"':
		n.form = scalar
		n.text, _ = wire.Unquote(value)
	default:
		n.form, n.text = scalar, string(value)
	}
	return n
}

// writeEntries writes a mapping in block style, its first line after lead.
func (n *node) writeEntries(out *strings.Builder, lead, indent string) {
	for _, entry := range n.children {
		out.WriteString(lead + Quote(entry.key) + ":")
		lead = indent
		switch {
		case entry.form == mapping && len(entry.children) > 0:
			out.WriteString("\n")
			entry.writeEntries(out, indent+"  ", indent+"  ")
		case entry.form == sequence && len(entry.children) > 0 && entry.children[0].form == mapping:
			out.WriteString("\n")
			for _, item := range entry.children {
				item.writeEntries(out, indent+"  - ", indent+"    ")
			}
		default:
			out.WriteString(" " + entry.flow() + "\n")
		}
	}
}

// flow writes a value on one line.
func (n *node) flow() string {
	parts := make([]string, len(n.children))
	for i, child := range n.children {
		parts[i] = child.flow()
		if n.form == mapping {
			parts[i] = Quote(child.key) + ": " + parts[i]
		}
	}
	switch n.form {
	case mapping:
		return "{" + strings.Join(parts, ", ") + "}"
	case sequence:
		return "[" + strings.Join(parts, ", ") + "]"
	case null:
		return n.text
	}
	return Quote(n.text)
}

// JoinEach lists texts with commas, each as write gives it.
func JoinEach(texts []string, write func(string) string) string {
	written := make([]string, len(texts))
	for i, text := range texts {
		written[i] = write(text)
	}
	return strings.Join(written, ", ")
}

var plainText = lazyregexp.Compile(`^-{0,2}[\w/][\w./*@=+-]*$`)

// Quote writes any text as one YAML scalar, in which nothing is hidden.
func Quote(text string) string {
	switch {
	case plainText().MatchString(text) && !strings.EqualFold(text, "null"):
		return text
	case strings.ContainsAny(text, `"\`) && !strings.ContainsFunc(text, escape.Hidden):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	case strings.ContainsFunc(text, escape.Hidden):
		return strconv.QuoteToASCII(text) // Go's escapes are all YAML's too
	}
	return `"` + text + `"`
}
