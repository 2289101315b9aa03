package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// call reads a simple command, with the assignments before it.
func (r *reader) call(assignments []*syntax.Assign, args []word) (output word) {
	mark := r.mark()
	for _, assignment := range assignments {
		if len(args) > 0 && args[0].is("read") && assignment.Name.Value == "IFS" {
			if separators := r.value(assignment.Value); !separators.is("") {
				r.input = either(r.input)
			}
			continue
		}
		r.assignment(assignment)
	}
	if len(args) == 0 {
		return word{}
	}
	r.forget(mark) // they last for this command, or for good, by the shell and the command
	if defined := r.variables[functionKey(args[0].text)]; defined.function != nil && defined.level == r.level {
		return r.invoke(defined.function, args[1:])
	}
	return r.run(args)
}

func (r *reader) assignment(a *syntax.Assign) {
	r.arithmetic(a.Index)
	value := r.value(a.Value)
	if a.Array != nil {
		value = unknown("")
		for _, element := range a.Array.Elems {
			r.arithmetic(element.Index)
			if element.Value != nil {
				value = either(append(r.arguments([]*syntax.Word{element.Value}), value)...)
			}
		}
	}
	if a.Append || a.Index != nil {
		value = either(r.lookup(a.Name.Value), value)
	}
	r.assign(a.Name.Value, value)
}

// assignNamed sets the variable that an argument names, as read does.
func (r *reader) assignNamed(name, value word) {
	if name.shape != exact || !syntax.ValidName(name.text) {
		r.cannotFollow("sets a variable whose name is worked out when it runs")
		return
	}
	r.assign(name.text, value)
	if _, defined := r.variables[functionKey(name.text)]; defined { // unset removes functions too
		r.set(functionKey(name.text), variable{})
	}
}

// declare reads export, local and their like.
func (r *reader) declare(c *syntax.DeclClause) (output word) {
	s := r.start([]word{literal(c.Variant.Value)})
	s.shown = clip(r.written(c))
	flags, named := "", false
	mark := r.mark()
	for _, a := range c.Args {
		s.Args = append(s.Args, r.written(a))
		if strings.ContainsAny(r.written(a), "$`'\"\\~") {
			s.Computed = append(s.Computed, len(s.Args)-1)
		}
		switch {
		case a.Name == nil:
			argument := r.value(a.Value)
			flags, named = flags+argument.lead, named || !argument.known()
			if argument.shape != exact || strings.Trim(argument.text, "-xrgpfFaA") != "" || argument.text == "" {
				r.cannotFollow("gives " + c.Variant.Value + " an argument that writehold cannot follow")
			}
			continue
		case !a.Naked:
			r.assignment(a)
			r.checkDeclared(a)
		case strings.Contains(flags, "p"):
			r.show(r.lookup(a.Name.Value))
		case c.Variant.Value != "export":
			r.arithmetic(a.Index)
			r.assign(a.Name.Value, eitherValue(r.lookup(a.Name.Value), word{}))
		}
		named = true
		if len(c.Args) > 1 { // all of its values are expanded before any is assigned
			r.forget(mark)
		}
		if c.Variant.Value == "readonly" || strings.Contains(flags, "r") {
			r.set(a.Name.Value, variable{value: r.lookup(a.Name.Value), readOnly: true})
		}
	}
	if c.Variant.Value == "nameref" || c.Variant.Value == "local" && !r.inFunction {
		r.cannotFollow("uses " + c.Variant.Value + " where bash does not have it")
	}
	return word{shape: anything, environment: !named && !strings.ContainsAny(flags, "fF")}
}

// checkDeclared refuses a quoted list, which declare expands once more if the variable is an array.
func (r *reader) checkDeclared(a *syntax.Assign) {
	if value := r.variables[a.Name.Value].value; a.Array == nil && strings.HasPrefix(value.lead, "(") {
		r.cannotFollow("declares " + a.Name.Value + " with text that may be expanded again")
	}
}

// changeFolder reads cd, pushd and popd.
func (r *reader) changeFolder(program string, args []word) {
	from := r.folder()
	if len(args) > 0 && (args[0].is("--") || args[0].is("-L")) {
		args = args[1:]
	}
	switch {
	case program == "popd" && len(args) == 0:
		pushed, known := r.variables[pushedKey]
		if !known {
			pushed.value = unknown("")
		}
		r.set(folderKey, variable{value: pushed.value})
		from = unknown("")
	case program == "cd" && len(args) == 0:
		r.moveTo(r.lookup("HOME"))
	case program != "popd" && len(args) == 1 && strings.IndexAny(args[0].text, "-+") != 0:
		r.moveTo(args[0])
	default:
		r.moveTo(unknown(""))
		from = unknown("")
	}
	if program != "cd" {
		r.set(pushedKey, variable{value: from})
	}
}

// A function is one that the script defines.
type function struct {
	body   *syntax.Stmt
	source string
	called bool
}

func (r *reader) define(c *syntax.FuncDecl) {
	if c.Name == nil {
		r.cannotFollow("defines a function with no name")
		return
	}
	name := c.Name.Value
	if _, again := r.variables[functionKey(name)]; again && !r.repeated || program(name) != nil {
		r.cannotFollow("gives the command " + clip(name) + " a new meaning")
	}
	f := &function{body: c.Body, source: r.source}
	r.functions = append(r.functions, f)
	r.set(functionKey(name), variable{value: unknown(""), function: f})
}

func (r *reader) invoke(f *function, args []word) (output word) {
	f.called = true
	around := r.setting
	r.source, r.inFunction, r.input = f.source, true, r.input.shared()
	r.inBranch(func() {
		r.setParameters(args)
		output = r.statement(f.body)
	})
	r.setting = around
	return either(output)
}

// readUncalled reads the functions that nothing called, since a host's shell may keep them for a later command.
func (r *reader) readUncalled() {
	r.forget(0)
	for i := 0; i < len(r.functions) && !r.stopped; i++ {
		if f := r.functions[i]; !f.called {
			r.show(r.invoke(f, nil))
		}
	}
}

// setParameters sets $1 to $9. Those that are not given are not known.
func (r *reader) setParameters(args []word) {
	if !r.spend(wordCost * len(args)) {
		return
	}
	all := either(args...)
	if slices.ContainsFunc(args, word.many) {
		args = nil
	}
	for i := range 9 {
		name := strconv.Itoa(i + 1)
		if _, set := r.variables[name]; i < len(args) {
			r.set(name, variable{value: args[i]})
		} else if set || len(all.names) > 0 && len(args) == 0 {
			r.set(name, variable{value: all})
		}
	}
	if len(all.names) > 0 {
		r.set("@", variable{value: all})
	}
}
