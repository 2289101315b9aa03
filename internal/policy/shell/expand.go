package shell

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// maxBraces bounds the braces of one word, since the cost of expanding them grows faster than their number.
const maxBraces = 32

// arguments expands words as a command's arguments are expanded, and reads the commands inside them.
func (r *reader) arguments(words []*syntax.Word) (args []word) {
	for _, w := range words {
		written := r.written(w)
		for _, alternative := range r.braces(w) {
			var f fields
			r.parts(&f, alternative.Parts, true)
			f.end()
			for _, arg := range f.done {
				if arg.shape != exact {
					arg.written = written
				}
				if !r.spend(len(arg.text)) {
					return nil
				}
				args = append(args, arg)
			}
		}
	}
	return args
}

// value expands a word as the right side of an assignment is expanded: into one word, with no wildcards.
func (r *reader) value(w *syntax.Word) word {
	if w == nil {
		return word{}
	}
	var f fields
	r.parts(&f, w.Parts, false)
	for i := range f.pieces {
		f.pieces[i].bare = false
	}
	return concatenate(f.pieces)
}

func (r *reader) braces(w *syntax.Word) (words []*syntax.Word) {
	count := 0
	for _, part := range w.Parts {
		if text, ok := part.(*syntax.Lit); ok {
			count += strings.Count(text.Value, "{")
		}
	}
	if count > maxBraces {
		r.stop("has a word with more braces than writehold reads")
		return nil
	}
	split := &syntax.Word{Parts: slices.Clone(w.Parts)} // a loop reads the same word again
	if count == 0 || !syntax.SplitBraces(split) {
		return []*syntax.Word{w}
	}
	size := len(r.written(w))
	for alternative, err := range expand.BracesSeq(nil, split) {
		if err != nil {
			r.stop("has braces that expand to more than writehold reads")
		}
		if !r.spend(size) {
			return nil
		}
		words = append(words, alternative)
	}
	return words
}

// parts expands the parts of a word. With split, values that have no quotes around them are cut at spaces.
func (r *reader) parts(f *fields, parts []syntax.WordPart, split bool) {
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text := part.Value
			if i == 0 {
				text = r.tilde(f, text)
			}
			f.source(text)
		case *syntax.SglQuoted:
			f.quoted(singleQuoted(part))
		case *syntax.DblQuoted:
			r.doubleQuoted(f, part.Parts, "$`\"\\")
		default:
			if value := r.expansion(part); split {
				f.unquoted(value)
			} else {
				f.quoted(value)
			}
		}
	}
}

// tilde expands a ~ at the start of a word, and returns the rest.
func (r *reader) tilde(f *fields, text string) string {
	name, _, _ := strings.Cut(text, "/")
	switch {
	case name == "~":
		f.quoted(r.lookup("HOME"))
	case strings.HasPrefix(name, "~"):
		f.quoted(word{text: name, shape: plain})
	default:
		return text
	}
	return text[len(name):]
}

func singleQuoted(part *syntax.SglQuoted) word {
	if !part.Dollar {
		return literal(part.Value)
	}
	text, _, err := expand.Format(&expand.Config{}, part.Value, nil)
	if err != nil || strings.Contains(text, "\x00") || strings.Contains(part.Value, `\c`) {
		return unknown(part.Value)
	}
	return literal(text)
}

// doubleQuoted expands what is between double quotes or in a here-document, where a backslash quotes only escapable.
func (r *reader) doubleQuoted(f *fields, parts []syntax.WordPart, escapable string) {
	if len(parts) == 0 {
		f.quoted(word{})
	}
	for _, part := range parts {
		text, ok := part.(*syntax.Lit)
		if !ok {
			f.quoted(r.expansion(part))
			continue
		}
		r.spend(len(text.Value))
		var value strings.Builder
		for i := 0; i < len(text.Value); i++ {
			if text.Value[i] == '\\' && i+1 < len(text.Value) && strings.IndexByte(escapable, text.Value[i+1]) >= 0 {
				i++
			}
			value.WriteByte(text.Value[i])
		}
		f.quoted(literal(value.String()))
	}
}

// expansion returns the value of a variable or a substitution.
func (r *reader) expansion(part syntax.WordPart) (value word) {
	defer r.leave()
	if !r.enter() {
		return unknown("")
	}
	switch part := part.(type) {
	case *syntax.ParamExp:
		value = r.parameter(part)
	case *syntax.CmdSubst:
		if part.TempFile || part.ReplyVar {
			r.cannotFollow("has a substitution that runs in the shell itself")
		}
		r.checkBackquotes(part)
		value = r.substitute(part.Stmts)
	case *syntax.ProcSubst:
		r.show(r.substitute(part.Stmts))
		value = word{text: pipeName, lead: pipeName, shape: standIn}
	case *syntax.ArithmExp:
		r.arithmetic(part.X)
		value = number()
	case *syntax.ExtGlob:
		r.cannotFollow("has an extended wildcard, which can run commands in zsh")
		value = word{shape: anything, splits: true}
	default:
		r.cannotFollow("has a kind of word that writehold does not read")
		value = unknown("")
	}
	if !value.known() {
		value.text = value.lead + clip(r.written(part))
	}
	if !r.spend(len(value.text) + wordCost*len(value.names)) {
		return unknown("")
	}
	return value
}

// substitute reads the commands of a substitution, and returns what they print.
func (r *reader) substitute(statements []*syntax.Stmt) (output word) {
	around := r.setting
	r.shown, r.input = "", either(r.input)
	r.inSubshell(func() { output = r.statements(statements) })
	r.setting = around
	r.show(word{environment: output.environment})
	if output.shape == exact {
		return literal(strings.TrimRight(output.text, "\n"))
	}
	return output
}

func (r *reader) parameter(p *syntax.ParamExp) word {
	if p.Param == nil || p.Excl && p.Index == nil && p.Names == 0 {
		r.cannotFollow("takes a variable's name from another variable")
		return unknown("")
	}
	name := p.Param.Value
	value := r.lookup(name)
	all := p.Index != nil && slices.Contains([]string{"@", "*"}, r.written(p.Index))
	if !all {
		r.arithmetic(p.Index)
	}
	switch {
	case p.Length:
		return number()
	case p.Slice != nil:
		r.arithmetic(p.Slice.Offset)
		r.arithmetic(p.Slice.Length)
		value = either(value)
	case p.Repl != nil:
		r.operand(p.Repl.Orig)
		value = either(value, r.operand(p.Repl.With))
	case p.Exp != nil:
		value = r.operator(name, value, p.Exp)
	}
	if p.Excl || p.Index != nil && name != "PIPESTATUS" {
		value = either(value)
	}
	value.splits = value.splits && value.known() || all || name == "@" || p.Names != 0
	return value
}

// operator returns the value of a form such as ${name:-default}.
func (r *reader) operator(name string, value word, e *syntax.Expansion) word {
	operand := r.operand(e.Word)
	both := value.shape == exact && operand.shape == exact && !strings.ContainsAny(operand.text, `*?[\(`)
	switch e.Op {
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull:
		if value.known() && value.text != "" {
			return value
		}
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		return value
	case syntax.AlternateUnset, syntax.AlternateUnsetOrNull:
		return either(operand)
	case syntax.AssignUnset, syntax.AssignUnsetOrNull:
		r.assign(name, eitherValue(value, operand))
	case syntax.RemSmallSuffix, syntax.RemLargeSuffix:
		if both {
			return literal(strings.TrimSuffix(value.text, operand.text))
		}
	case syntax.RemSmallPrefix, syntax.RemLargePrefix:
		if both {
			return literal(strings.TrimPrefix(value.text, operand.text))
		}
	case syntax.OtherParamOps:
		if operand.text == "P" {
			r.cannotFollow("expands " + name + " as a prompt, which can run commands")
		}
		return either(value)
	}
	return eitherValue(value, operand)
}

// operand expands the word inside ${…}, which the shell may skip.
func (r *reader) operand(w *syntax.Word) (value word) {
	for _, part := range cmp.Or(w, &syntax.Word{}).Parts {
		// Between double quotes, bash takes these single quotes for ordinary characters.
		if quoted, ok := part.(*syntax.SglQuoted); ok && strings.ContainsAny(quoted.Value, "$`") {
			r.cannotFollow("has single quotes inside ${…} that may not stop a substitution")
		}
		text, ok := part.(*syntax.Lit)
		if ok && (strings.Contains(text.Value, "<(") || strings.Contains(text.Value, ">(")) {
			r.cannotFollow("has a process substitution inside ${…}")
		}
	}
	r.inBranch(func() { value = r.value(w) })
	return value
}
