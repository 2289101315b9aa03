package splice

import (
	"strings"

	"github.com/tailscale/hujson"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

const blanks = " \t\r\n"

// token returns the end of the comment, string or single byte at an offset.
func (f Format) token(text string, at int) (end int, comment bool) {
	rest := text[at:]
	switch {
	case f == TOML && rest[0] == '#', f == JSONC && strings.HasPrefix(rest, "//"):
		return endOfLine(text, at), true
	case f == JSONC && strings.HasPrefix(rest, "/*"):
		if length := strings.Index(rest[2:], "*/"); length >= 0 {
			return at + length + len("/**/"), true
		}
		return len(text), false
	case rest[0] == '"', f == TOML && rest[0] == '\'':
		mark := rest[:1]
		if triple := strings.Repeat(mark, 3); f == TOML && strings.HasPrefix(rest, triple) {
			mark = triple
		}
		for end = len(mark); end < len(rest) && !strings.HasPrefix(rest[end:], mark); end++ {
			if rest[end] == '\\' && rest[0] == '"' {
				end++
			}
		}
		end += len(mark)
		for len(mark) == 3 && end < len(rest) && rest[end] == rest[0] {
			end++ // a long string may end in quotes of its own
		}
		return at + min(end, len(rest)), false
	}
	return at + 1, false
}

// skip returns the first offset from at that is in no comment and holds none of chars.
func (f Format) skip(text string, at int, chars string) int {
	for at < len(text) {
		end, comment := f.token(text, at)
		if !comment && strings.IndexByte(chars, text[at]) < 0 {
			break
		}
		at = end
	}
	return at
}

func (f Format) comments(text string) (comments []string) {
	for at := 0; at < len(text); {
		end, comment := f.token(text, at)
		if comment {
			comments = append(comments, strings.TrimRight(text[at:end], blanks))
		}
		at = end
	}
	return comments
}

// endOfLine returns the offset of the next line ending, LF or CRLF.
func endOfLine(text string, at int) int {
	line, _, _ := strings.Cut(text[at:], "\n")
	return at + len(strings.TrimSuffix(line, "\r"))
}

// indentAt returns the blanks that start an offset's line, and whether only they precede it.
func indentAt(text string, at int) (indent string, first bool) {
	before := text[strings.LastIndexByte(text[:at], '\n')+1 : at]
	rest := strings.TrimLeft(before, " \t")
	return before[:len(before)-len(rest)], rest == ""
}

// quote writes a string that both formats read alike.
func quote(text string) string {
	return strings.ReplaceAll(string(hujson.String(text)), "\x7f", `\u007f`)
}

var bareKey = lazyregexp.Compile(`^[\w-]+$`)

func (f Format) key(name string) string {
	if f == TOML && bareKey().MatchString(name) {
		return name
	}
	return quote(name)
}

func (f Format) member(name string, value any) string {
	if f == TOML {
		return f.key(name) + " = " + f.render(value)
	}
	return f.key(name) + ": " + f.render(value)
}

// render writes a value, of a type that Node.Value returns, on one line.
func (f Format) render(value any) string {
	var parts []string
	switch v := value.(type) {
	case string:
		return quote(v)
	case []any:
		for _, item := range v {
			parts = append(parts, f.render(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, name := range sortedKeys(v) {
			parts = append(parts, f.member(name, v[name]))
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	}
	return string(value.(Literal))
}

// Redact returns the text with each string, scalar and comment passed through
// redact. A value comes with its key, or in an array with the item before it.
func (d *Doc) Redact(redact func(label, text string, inArray bool) string) string {
	replaced := map[int]*Node{}
	var visit func(*Node)
	visit = func(parent *Node) {
		for i, node := range parent.children {
			node = node.moved(parent.shift)
			label := node.Name
			if parent.kind == Array && i > 0 {
				label = parent.children[i-1].text
			}
			if text := redact(label, node.Text(), parent.kind == Array); text != node.Text() {
				replaced[node.value.start] = &Node{text: text, value: node.value}
			}
			visit(node)
		}
	}
	if d.Root != nil {
		visit(d.Root)
	}
	var out strings.Builder
	for at := 0; at < len(d.Text); {
		end, comment := d.format.token(d.Text, at)
		text := d.Text[at:end]
		if node := replaced[at]; node != nil {
			text, end = quote(node.text), node.value.end
		} else if comment {
			text = redact("", text, false)
		}
		out.WriteString(text)
		at = end
	}
	return out.String()
}
