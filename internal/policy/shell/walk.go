package shell

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// maxTurns is the longest list for which a loop is read once with each value.
const maxTurns = 64

// statements reads commands that follow one another, and returns what they print.
func (r *reader) statements(list []*syntax.Stmt) (output word) {
	for i, statement := range list {
		before := r.folder()
		printed := r.statement(statement)
		chain, chained := statement.Cmd.(*syntax.BinaryCmd)
		if r.folder().text != before.text && !(chained && chain.Op == syntax.OrStmt) {
			r.set(uncheckedKey, variable{})
		}
		if i > 0 {
			printed = either(output, printed)
		}
		output = printed
	}
	return output
}

func (r *reader) statement(s *syntax.Stmt) (output word) {
	defer r.leave()
	if !r.enter() || s == nil {
		return unknown("")
	}
	around, mark := r.setting, r.mark()
	call, simple := s.Cmd.(*syntax.CallExpr)
	var args []word
	if simple {
		args = r.arguments(call.Args) // before the redirections, whose input they do not get
	}
	first := len(r.steps)
	redirected := r.redirect(s)
	if simple {
		output = r.call(call.Assigns, args)
	} else {
		r.input = r.input.shared()
		output = r.compound(s.Cmd)
	}
	output = redirected.finish(r, r.steps[first:], output)
	r.setting = around
	switch {
	case s.Background:
		r.undo(mark)
	case s.Negated || len(s.Redirs) > 0 && !isCall(s, "cd", "pushd", "popd", "read"):
		r.forget(mark) // a command does not run if its redirection fails
	}
	return output
}

// shared returns what is known of an input once other commands may have taken some of it.
func (w word) shared() word {
	if w.shape == fileName {
		return w
	}
	return either(w)
}

func (r *reader) compound(command syntax.Command) (output word) {
	switch c := command.(type) {
	case nil:
		return r.input // as in $(<file)
	case *syntax.Block:
		return r.statements(c.Stmts)
	case *syntax.Subshell:
		r.inSubshell(func() { output = r.statements(c.Stmts) })
		return output
	case *syntax.TimeClause:
		return either(r.statement(c.Stmt))
	case *syntax.BinaryCmd:
		if c.Op == syntax.Pipe || c.Op == syntax.PipeAll {
			return r.pipeline(c)
		}
		return r.chain(c)
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			r.inBranch(func() { output = either(output, r.statements(c.Cond), r.statements(c.Then)) })
		}
	case *syntax.CaseClause:
		r.value(c.Word)
		for _, item := range c.Items {
			r.inBranch(func() {
				for _, pattern := range item.Patterns {
					r.value(pattern)
				}
				output = either(output, r.statements(item.Stmts))
			})
		}
	case *syntax.WhileClause:
		r.repeat(func() { output = either(r.statements(c.Cond), r.statements(c.Do)) })
	case *syntax.ForClause:
		output = r.loop(c)
	case *syntax.FuncDecl:
		r.define(c)
	case *syntax.DeclClause:
		output = r.declare(c)
	case *syntax.TestClause:
		r.inBranch(func() { r.test(c.X) })
	case *syntax.ArithmCmd:
		r.arithmetic(c.X)
	case *syntax.LetClause:
		for _, expression := range c.Exprs {
			r.arithmetic(expression)
		}
	case *syntax.CoprocClause:
		r.cannotFollow("starts a coprocess")
		r.inSubshell(func() { output = r.statement(c.Stmt) })
	default:
		r.cannotFollow("has a kind of command that writehold does not read")
	}
	return either(output)
}

// A link is a command in a pipeline or a chain, with the operator before it.
type link struct {
	operator syntax.BinCmdOperator
	*syntax.Stmt
}

// links lays out a tree of the given operators, which leans left, so that its length does not count as depth.
func links(c *syntax.BinaryCmd, operators ...syntax.BinCmdOperator) (list []link) {
	for {
		list = append(list, link{c.Op, c.Y})
		left, ok := c.X.Cmd.(*syntax.BinaryCmd)
		if !ok || !slices.Contains(operators, left.Op) || c.X.Negated || len(c.X.Redirs) > 0 {
			list = append(list, link{Stmt: c.X})
			slices.Reverse(list)
			return list
		}
		c = left
	}
}

func (r *reader) pipeline(c *syntax.BinaryCmd) word {
	list := links(c, syntax.Pipe, syntax.PipeAll)
	for i, stage := range list {
		if stage.operator == syntax.PipeAll {
			r.input = either(r.input)
		}
		read := func() {
			output := r.statement(stage.Stmt)
			r.input, r.piped = output, true
		}
		if i < len(list)-1 {
			r.inSubshell(read)
		} else {
			r.inBranch(read) // zsh runs the last stage in the shell itself
		}
	}
	return r.input
}

// chain reads commands that are joined by && and ||.
func (r *reader) chain(c *syntax.BinaryCmd) (output word) {
	list := links(c, syntax.AndStmt, syntax.OrStmt)
	certain := r.mark() // what was set before this is set whichever way the chain goes
	for i, item := range list {
		switch {
		case item.operator != syntax.OrStmt:
			output = either(output, r.statement(item.Stmt))
		case exits(item.Stmt):
			// What follows is reached only if all before it worked.
			r.inSubshell(func() {
				r.forgetForNow(certain)
				output = either(output, r.statement(item.Stmt))
			})
			certain = r.mark()
		default:
			r.forget(certain)
			output = either(output, r.statement(item.Stmt))
			r.forget(certain)
		}
		if i == 0 && list[1].operator == syntax.AndStmt {
			certain = r.mark()
		}
	}
	r.forget(certain)
	return output
}

// forgetForNow forgets the values that were set since mark, in a way that undo can take back.
func (r *reader) forgetForNow(mark int) {
	for _, c := range r.changes[mark:] {
		if r.spend(0) {
			r.set(c.name, r.variables[c.name])
		}
	}
	r.forget(mark)
}

// exits reports whether a command ends its shell.
func exits(s *syntax.Stmt) bool {
	if block, ok := s.Cmd.(*syntax.Block); ok && len(block.Stmts) > 0 && len(s.Redirs) == 0 {
		s = block.Stmts[len(block.Stmts)-1]
	}
	return isCall(s, "exit") && !s.Background && len(s.Redirs) == 0
}

func isCall(s *syntax.Stmt, names ...string) bool {
	call, ok := s.Cmd.(*syntax.CallExpr)
	return ok && len(call.Args) > 0 && slices.Contains(names, call.Args[0].Lit())
}

// repeat reads the body of a loop, and again if a later turn would start with other values than the first.
func (r *reader) repeat(turn func()) {
	mark := r.mark()
	r.inBranch(turn)
	for range maxDepth {
		if r.mark() == mark || r.stopped {
			return
		}
		numbers := r.numbersSince(mark)
		repeated := r.repeated
		r.repeated = true
		r.inBranch(turn)
		r.repeated = repeated
		if r.numbersSince(mark) == numbers {
			return
		}
	}
	r.stop("has a loop whose variables writehold cannot follow")
}

// numbersSince counts the variables that were set since mark and are still known to be numbers.
func (r *reader) numbersSince(mark int) int {
	numbers := map[string]bool{}
	for _, c := range r.changes[mark:] {
		if r.variables[c.name].value.isNumber() {
			numbers[c.name] = true
		}
	}
	return len(numbers)
}

func (r *reader) loop(c *syntax.ForClause) (output word) {
	body := func() { output = either(output, r.statements(c.Do)) }
	list, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		counter := c.Loop.(*syntax.CStyleLoop)
		r.arithmetic(counter.Init)
		r.repeat(func() {
			r.arithmetic(counter.Cond)
			body()
			r.arithmetic(counter.Post)
		})
		return output
	}
	items := r.arguments(list.Items)
	if len(items) > maxTurns {
		items = []word{eitherValue(items...)}
	}
	if len(items) == 0 || c.Select {
		items = []word{unknown("")}
	}
	mark := r.mark()
	for _, item := range items {
		read := r.repeat
		if item.shape == exact {
			read = r.inBranch
		}
		item.splits = false
		if item.shape == fileName {
			item.pattern = ""
		}
		r.assign(list.Name.Value, item)
		read(body)
	}
	r.forget(mark)
	return output
}
