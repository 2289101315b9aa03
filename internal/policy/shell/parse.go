package shell

import (
	"errors"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/writehold/writehold/internal/policy/reading"
)

// This file holds the parser to the limits, and refuses what it is known to read differently from bash.

// script reads text as a shell would: the whole command line, or what a command hands to sh -c or eval.
func (r *reader) script(text string) {
	around := r.setting
	r.source, r.input = text, unknown("")
	if r.fits(len(text)) && r.spend(len(text)) {
		file := r.parse(text)
		r.show(r.statements(file.Stmts))
		r.checkLineEnds(file)
	}
	r.setting = around
}

// parse also returns the statements before a mistake, since a shell runs them.
func (r *reader) parse(text string) *syntax.File {
	parser := syntax.NewParser(syntax.KeepComments(true))
	file, err := parser.Parse(shallowReader{strings.NewReader(text)}, "")
	if err == nil {
		return file
	}
	r.note(text).risk(reading.NotUnderstood, "cannot be read as a bash command: "+clip(err.Error()))
	file = &syntax.File{}
	// The sequence does not always heed a break, so it is taken to its end.
	for statement, err := range parser.StmtsSeq(shallowReader{strings.NewReader(text)}) {
		if err == nil {
			file.Stmts = append(file.Stmts, statement)
		}
	}
	return file
}

// A shallowReader stops the parser when it has called itself too often. The parser has no such limit of its own,
// and a quarter of a million brackets would overflow its stack, which ends the process.
type shallowReader struct{ text *strings.Reader }

func (s shallowReader) Read(buffer []byte) (int, error) {
	const maxFrames = 10_000 // far more than maxDepth needs
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errors.New("it is nested too deeply")
	}
	return s.text.Read(buffer)
}

// checkLineEnds notes the characters and continued lines that the parser skips, and bash does not.
func (r *reader) checkLineEnds(file *syntax.File) {
	if strings.ContainsAny(r.source, "\r\x00") {
		r.cannotFollow("has a carriage return or a NUL, which shells read in different ways")
	}
	if strings.Contains(r.source, "$\\\n") {
		r.cannotFollow("continues a line right after a $")
	}
	if r.stopped || !strings.Contains(r.source, "\\\n") {
		return
	}
	for node := range syntax.Preorder(file) {
		if comment, ok := node.(*syntax.Comment); ok && strings.HasSuffix(comment.Text, "\\\n") {
			r.cannotFollow("ends a comment with a backslash, which shells read in different ways")
		}
	}
}

// checkDocumentEnd notes a here-document that bash, which goes by its lines alone, may end before the parser does.
func (r *reader) checkDocumentEnd(redirect *syntax.Redirect) {
	written, body := r.written(redirect.Word), r.written(redirect.Hdoc)
	delimiter := strings.NewReplacer(`'`, "", `"`, "", `\`, "").Replace(written)
	if delimiter == written {
		body = strings.ReplaceAll(body, "\\\n", "")
	}
	unclear := strings.ContainsAny(delimiter, "$\n")
	for line := range strings.Lines(body) {
		if redirect.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		rest, found := strings.CutPrefix(line, delimiter)
		unclear = unclear || found && (rest == "\n" || strings.Contains(rest, ")"))
	}
	if r.spend(len(body)) && unclear {
		r.cannotFollow("has a here-document whose end is not clear")
	}
}

// checkBackquotes notes a backquote between backquotes, where bash pays no heed to other quotes.
func (r *reader) checkBackquotes(substitution *syntax.CmdSubst) {
	if substitution.Backquotes && strings.Count(r.written(substitution), "`") != 2 {
		r.cannotFollow("has backquotes inside backquotes")
	}
}
