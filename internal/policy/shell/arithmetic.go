package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/writehold/writehold/internal/policy/reading"
)

// arithmetic reads an expression, which may be nil.
func (r *reader) arithmetic(expression syntax.ArithmExpr) {
	defer r.leave()
	if !r.enter() {
		return
	}
	switch e := expression.(type) {
	case *syntax.Word:
		r.evaluate(r.value(e))
	case *syntax.ParenArithm:
		r.arithmetic(e.X)
	case *syntax.UnaryArithm:
		r.arithmetic(e.X)
		if e.Op == syntax.Inc || e.Op == syntax.Dec {
			r.count(e.X)
		}
	case *syntax.BinaryArithm:
		r.arithmetic(e.X)
		r.arithmetic(e.Y)
		operator := e.Op.String()
		if strings.HasSuffix(operator, "=") && !strings.Contains(" == != <= >= ", " "+operator+" ") {
			r.count(e.X)
		}
	}
}

// count notes that an expression sets a variable to a number.
func (r *reader) count(target syntax.ArithmExpr) {
	if name, ok := target.(*syntax.Word); ok && syntax.ValidName(name.Lit()) {
		r.assign(name.Lit(), number())
	} else {
		r.cannotFollow("sets a variable whose name is worked out when it runs")
	}
}

// evaluate checks a value that the shell takes for arithmetic. Text such as a[$(command)] would run the command.
func (r *reader) evaluate(value word) {
	if value.known() && syntax.ValidName(value.text) {
		_, set := r.variables[value.text]
		if !set && !listed("@shell-text", value.text) {
			return // it comes from the person's own environment, or is 0
		}
		value = r.lookup(value.text)
	}
	digits := strings.TrimPrefix(strings.TrimPrefix(value.text, "0x"), "10#")
	if !value.known() || strings.Trim(digits, "0123456789+-*/%() ") != "" {
		r.cannotFollow("does arithmetic on text that may not be a number, which can run commands")
	}
}

// testArguments reads those of test and [, whose -v evaluates the index in a variable's name.
func (c *command) testArguments(args []word) {
	for i, arg := range args {
		named := i > 0 && (args[i-1].is("-v") || args[i-1].mayBeFlag())
		if arg.splits && arg.shape == anything || named && (!arg.known() || strings.Contains(arg.text, "[")) {
			c.risk(reading.NotUnderstood,
				"tests "+clip(arg.asWritten())+", which is known only when it runs and can hold a command")
			return
		}
	}
}

// test reads what is between [[ and ]].
func (r *reader) test(expression syntax.TestExpr) word {
	defer r.leave()
	if !r.enter() {
		return word{}
	}
	switch e := expression.(type) {
	case *syntax.Word:
		return r.value(e)
	case *syntax.ParenTest:
		r.test(e.X)
	case *syntax.UnaryTest:
		operand := r.test(e.X)
		if e.Op == syntax.TsVarSet && !(operand.known() && syntax.ValidName(operand.text)) {
			r.cannotFollow("tests a variable whose name is worked out when it runs")
		}
	case *syntax.BinaryTest:
		left, right := r.test(e.X), r.test(e.Y)
		switch e.Op {
		case syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr:
			r.evaluate(left)
			r.evaluate(right)
		}
	}
	return word{}
}
