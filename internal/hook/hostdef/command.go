package hostdef

import (
	"path"
	"slices"
	"strings"
)

// A Command starts the hook.
type Command struct {
	Program string
	Host    string   // as the parsers found it; Settings names its own host
	Flags   []string // the words after `hook HOST`
}

// An ending follows the command that runs before a tool. A program that is missing or
// killed cannot block by itself, so the shell then ends with 2, the status that blocks.
type ending int

const (
	shOrPowerShell ending = iota
	loginShell            // which may be fish, except on Windows
	bare                  // the host blocks on any failure
)

func (e ending) text(goos string) string {
	switch {
	case e == bare:
		return ""
	case e == loginShell && goos != "windows":
		return " || exit 2"
	}
	// Windows PowerShell has no ||, so this is arithmetic that both languages can do. After a
	// success, $? is 0 in sh and true in PowerShell, and so is $true+0. The result is 2 if they differ.
	return "; exit $((2*!!($true+0-!!$?)))"
}

func (c Command) words(host string) []string {
	return slices.Concat([]string{c.Program, "hook", host}, c.Flags)
}

// line returns the command in a form that sh, fish and PowerShell read alike.
func (c Command) line(host, goos string) string {
	if goos == "windows" {
		c.Program = strings.ReplaceAll(c.Program, `\`, "/")
	}
	words := c.words(host)
	for i, word := range words {
		words[i] = quote(word)
	}
	return strings.Join(words, " ")
}

const (
	plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:="
	// apostrophes end a single-quoted string in PowerShell.
	apostrophes = "'‘’‚‛"
)

// quote leaves the start of a word bare, since PowerShell takes a word that starts with a quote for a string
// and does not run it. The two languages escape an apostrophe differently, but both allow it in double quotes.
func quote(word string) string {
	rest := strings.TrimLeft(word, plain)
	if rest == "" && word != "" {
		return word
	}
	start := word[:strings.LastIndexAny(word[:len(word)-len(rest)], "/=")+1]
	var quoted strings.Builder
	quoted.WriteString(start + "'")
	for _, r := range word[len(start):] {
		if strings.ContainsRune(apostrophes, r) {
			quoted.WriteString(`'"` + string(r) + `"'`)
		} else {
			quoted.WriteRune(r)
		}
	}
	return quoted.String() + "'"
}

func commandOf(words []string) (Command, bool) {
	at := slices.Index(words, "hook")
	if at < 1 || at+1 == len(words) || Named(words[at+1]) == nil {
		return Command{}, false
	}
	name := path.Base(strings.ReplaceAll(words[0], `\`, "/"))
	if !strings.HasPrefix(strings.ToLower(name), "writehold") {
		return Command{}, false
	}
	return Command{Program: words[0], Host: words[at+1], Flags: slices.Concat(words[1:at], words[at+2:])}, true
}

// split returns the words of a line's first command. It expands nothing.
func split(line string) (words []string) {
	var word strings.Builder
	var open rune // the quote that the text is in
	begun, escaped := false, false
	for _, r := range strings.TrimPrefix(line, "& ") + "\n" {
		switch {
		case escaped:
			if !strings.ContainsRune(`'"\ $`, r) {
				word.WriteByte('\\') // of a path on Windows
			}
			word.WriteRune(r)
			escaped = false
		case r == open:
			open = 0
		case r == '\\' && open != '\'':
			begun, escaped = true, true
		case open != 0:
			word.WriteRune(r)
		case r == '\'' || r == '"':
			begun, open = true, r
		case strings.ContainsRune(" \t\n;|&", r):
			if begun {
				words = append(words, word.String())
			}
			if r != ' ' && r != '\t' {
				return words
			}
			word.Reset()
			begun = false
		default:
			word.WriteRune(r)
			begun = true
		}
	}
	return words
}
