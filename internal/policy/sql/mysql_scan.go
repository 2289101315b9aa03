package sql

import (
	"errors"
	"strings"
)

// scan follows MySQL's and MariaDB's rules for quotes and comments. The parser's
// own scanner does not give out its tokens, and has other rules for comments.
func (mysql) scan(text string) (spans []span, err error) {
	for at := 0; at < len(text); {
		rest, length, isToken := text[at:], 1, false
		switch first := rest[0]; {
		case strings.ContainsRune(" \t\n\v\f\r", rune(first)):
		case first == '#' || rest == "--" || strings.HasPrefix(rest, "--") && (rest[2] <= ' ' || rest[2] == 0x7f):
			line, _, _ := strings.Cut(rest, "\n")
			length = len(line)
		case strings.HasPrefix(rest, "/*"):
			length, err = mysqlComment(rest)
		case first == '\'' || first == '"' || first == '`':
			length, err = mysqlQuoted(rest)
			isToken = true
		case first == '$':
			err = errors.New("a $ begins a string in some versions of MySQL, and a name in others")
		default:
			for isWordByte(first) && length < len(rest) && isWordByte(rest[length]) {
				length++
			}
			isToken = true
		}
		if err != nil {
			return nil, err
		}
		if isToken {
			spans = append(spans, span{at, at + length})
		}
		at += length
	}
	return spans, nil
}

func mysqlComment(text string) (length int, err error) {
	body, _, closed := strings.Cut(text[2:], "*/")
	switch {
	case !closed:
		return 0, errors.New("a comment is not closed")
	case strings.HasPrefix(body, "!") || strings.HasPrefix(body, "M!") || strings.HasPrefix(body, "T!"):
		return 0, errors.New("it has an executable comment, which some servers run and others do not")
	case strings.HasPrefix(body, "+") && (strings.ContainsAny(body, "'\"`") || strings.Contains(lower(body), "set_var")):
		return 0, errors.New("it has a hint with a quote or a setting in it")
	}
	return len(body) + len("/**/"), nil
}

// mysqlQuoted measures a string or a quoted name as NO_BACKSLASH_ESCAPES would, and refuses it if that matters.
func mysqlQuoted(text string) (length int, err error) {
	for length < len(text) && text[length] == text[0] { // a doubled quote goes on
		inside := strings.IndexByte(text[length+1:], text[0])
		if inside < 0 {
			return 0, errors.New("a quote is not closed")
		}
		length += inside + 2
	}
	if text[0] != '`' && escapesQuote(text[:length]) {
		return 0, errBackslash
	}
	return length, nil
}

func isWordByte(b byte) bool {
	return b == '_' || b == '$' || b >= 0x80 || '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
}
