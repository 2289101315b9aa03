package sql

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/sqlc-dev/marino/ast"
	"github.com/sqlc-dev/marino/format"
	"github.com/sqlc-dev/marino/parser"
)

func (my mysql) parse(text string, all tokens) ([]tree, error) {
	// The parser gets only what scan took for tokens, so that the two cannot differ on a comment.
	blanked := bytes.Repeat([]byte(" "), len(text))
	adjacent := 0
	for _, token := range all {
		copy(blanked[token.start:], text[token.start:token.end])
		adjacent++
		if token.word[0] != '\'' && token.word[0] != '"' {
			adjacent = 0
		}
		if adjacent > maxRun { // which the parser joins in quadratic time
			return nil, fmt.Errorf("it has more than %d strings in a row", maxRun)
		}
	}
	text = string(blanked)
	statements, _, err := parser.New().ParseSQL(text)
	if err != nil {
		return nil, err
	}
	trees, end := make([]tree, len(statements)), 0
	for i, statement := range statements {
		end += strings.Index(text[end:], statement.OriginalText()) + len(statement.OriginalText())
		trees[i] = tree{statement, end}
		var own tokens
		own, all = all.cutStatement(end)
		if err = my.checkNothingIsLost(statement, own); err != nil {
			return nil, err
		}
	}
	return trees, nil
}

// checkNothingIsLost prints a tree back, and looks for the statement's subqueries and unknown functions
// in that. The parser accepts a few parts and then drops them, such as a WITH in brackets after another.
func (my mysql) checkNothingIsLost(statement ast.StmtNode, own tokens) error {
	if my.describe(statement).kind == "" {
		return nil
	}
	var printed strings.Builder
	style := format.DefaultRestoreFlags | format.RestoreStringEscapeBackslash
	if err := statement.Restore(format.NewRestoreCtx(style, &printed)); err != nil {
		return err
	}
	text := lower(printed.String())
	spans, err := my.scan(text)
	if err != nil {
		return err
	}
	lost := map[string]int{}
	for _, span := range spans {
		lost[strings.Trim(text[span.start:span.end], "`")]--
	}
	for _, token := range own {
		lost[strings.Trim(token.word, "`")]++
	}
	for i, token := range own {
		name := strings.Trim(token.word, "`")
		isCall := own.word(i+1) == "(" && (isWordByte(token.word[0]) || name != token.word)
		excused := own.word(i-1) != "." && (MySQL.isHarmless(name) || MySQL.knows("reworded", token.word))
		if lost[name] > 0 && (name == "select" || isCall && !excused) {
			return fmt.Errorf("the parser leaves out the part with %s", name)
		}
	}
	return nil
}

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
	isHint := strings.HasPrefix(body, "+")
	switch {
	case !closed:
		return 0, errors.New("a comment is not closed")
	case strings.HasPrefix(body, "!") || strings.HasPrefix(body, "M!") || strings.HasPrefix(body, "T!"):
		return 0, errors.New("it has an executable comment, which some servers run and others do not")
	case isHint && (strings.ContainsAny(body, "'\"`") || strings.Contains(lower(body), "set_var")):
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
