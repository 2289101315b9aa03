package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/writehold/writehold/internal/policy/reading"
)

// A redirection is what the redirections of one statement do with its output.
type redirection struct {
	diverts bool   // what it prints is not simply what its command prints
	file    string // a file that it writes
}

// redirect reads a statement's redirections, and sets its input.
func (r *reader) redirect(s *syntax.Stmt) (result redirection) {
	for _, redirect := range s.Redirs {
		descriptor := ""
		if redirect.N != nil {
			descriptor = redirect.N.Value
		}
		if name, named := strings.CutPrefix(descriptor, "{"); named {
			r.assignNamed(literal(strings.TrimSuffix(name, "}")), number())
		}
		r.rerouted = r.rerouted || reroutes(redirect, descriptor)
		var input word
		switch redirect.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			input = r.document(redirect)
		case syntax.WordHdoc:
			input = r.value(redirect.Word)
		case syntax.DplIn:
			input = either(r.value(redirect.Word))
		case syntax.RdrIn:
			input = either(r.open(redirect, reading.Reads, &result)...)
		default:
			r.open(redirect, reading.Writes, &result)
			result.diverts = result.diverts || descriptor != "2" || redirect.Op == syntax.DplOut
			if redirect.Op != syntax.RdrInOut {
				continue
			}
			input = either(r.open(redirect, reading.Reads, &result)...)
		}
		if descriptor == "" || descriptor == "0" {
			r.input, r.piped = input, false
		} else {
			r.input = either(r.input, input)
		}
	}
	return result
}

// reroutes reports whether a redirection may make standard output or error a copy of something other than either.
func reroutes(redirect *syntax.Redirect, descriptor string) bool {
	if redirect.Op == syntax.DplOut {
		return !slices.Contains([]string{"1", "2", "-"}, redirect.Word.Lit())
	}
	return descriptor != "" && (redirect.Op == syntax.RdrIn || redirect.Op == syntax.DplIn)
}

// open notes the file that a redirection names, and returns it.
func (r *reader) open(redirect *syntax.Redirect, use reading.Use, result *redirection) []word {
	targets := r.arguments([]*syntax.Word{redirect.Word})
	for _, target := range targets {
		switch {
		case r.isStream(target, use), redirect.Op == syntax.DplOut && isDescriptor(target):
		case strings.HasPrefix(target.lead, "/dev/tcp/"), strings.HasPrefix(target.lead, "/dev/udp/"):
			host, _, whole := strings.Cut(target.lead[len("/dev/tcp/"):], "/")
			r.noteURL(target.lead[len("/dev/"):len("/dev/tcp")], host)
			s := r.note(redirect.Op.String() + " " + target.asWritten())
			s.Changes, s.External = true, s.External || !whole || !isLocal(host)
			if s.External { // no command has this effect, so a rule on commands alone would miss it
				s.risk(reading.NotUnderstood, "talks to "+clip(host)+" over a bare connection")
			}
		default:
			r.file(target, use, false)
			if use == reading.Writes {
				result.file = r.short(target)
				r.redirections = append(r.redirections, r.locate(reading.File{Path: target.text}).Path)
			}
		}
	}
	return targets
}

func isDescriptor(target word) bool {
	digits := strings.TrimSuffix(target.text, "-")
	return target.shape == exact && target.text != "" && strings.Trim(digits, "0123456789") == ""
}

// finish notes a statement's write to a file once its commands have been read, and returns what it then prints.
func (d redirection) finish(r *reader, commands []*step, output word) word {
	if d.file != "" {
		s := r.note("")
		s.Changes, s.says = true, "writes "+clip(d.file)
		for _, command := range commands {
			r.downloaded[baseName(d.file)] = r.downloaded[baseName(d.file)] || command.External
			if command.Program != "" && !command.External {
				command.Changes, command.Redirected = true, command.Redirected || !command.Changes
			}
		}
		r.show(output)
		return unknown("")
	}
	if d.diverts {
		return either(output)
	}
	return output
}

// document returns the text of a here-document.
func (r *reader) document(redirect *syntax.Redirect) word {
	if redirect.Hdoc == nil {
		return word{}
	}
	r.checkDocumentEnd(redirect)
	var body word
	if strings.ContainsAny(r.written(redirect.Word), `'"\`) {
		body = literal(redirect.Hdoc.Lit())
	} else {
		var f fields
		r.doubleQuoted(&f, redirect.Hdoc.Parts, "$`\\")
		body = concatenate(f.pieces)
	}
	if redirect.Op == syntax.DashHdoc && body.shape == exact {
		var text strings.Builder
		for line := range strings.Lines(body.text) {
			text.WriteString(strings.TrimLeft(line, "\t"))
		}
		return literal(text.String())
	}
	return body
}
