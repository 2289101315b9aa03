package sql

import (
	"cmp"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/lexer"
	"github.com/sqlc-dev/meyer/parser"
)

// sqlite reads with meyer, a port of SQLite's own grammar to Go.
type sqlite struct{}

func (sqlite) scan(text string) (spans []span, _ error) {
	for _, token := range lexer.Lex(text) {
		if token.End > token.Pos {
			spans = append(spans, span{token.Pos, token.End})
		}
	}
	return spans, nil
}

func (sqlite) parse(text string, _ tokens) ([]tree, error) {
	statements, err := parser.Options{UpdateDeleteLimit: true}.ParseString(text)
	return each(statements, func(statement ast.Stmt) tree { return tree{statement, statement.End()} }), err
}

func (s sqlite) describe(node any) meaning {
	switch n := node.(type) {
	case *ast.TableRef:
		m := s.source(n.Name, n.HasArgs)
		m.skip = nodes(n.Alias)
		return m
	case *ast.InExpr:
		return s.source(n.Table, n.HasArgs)
	case *ast.FuncCall:
		return meaning{function: s.name(n.Name), skip: nodes(n.Name)}
	case *ast.Ident:
		if name := s.name(n); name != "true" && name != "false" {
			return meaning{column: column{name: name}}
		}
	case *ast.QualifiedRef:
		last := len(n.Parts) - 1
		return meaning{column: column{s.name(n.Parts[last-1]), s.name(n.Parts[last])}}
	case *ast.QualifiedName:
		return meaning{skip: nodes(n.Schema, n.Name)}
	case *ast.LikeExpr:
		return meaning{skip: nodes(n.Op)}
	case *ast.CollateExpr:
		return meaning{skip: nodes(n.Name)}
	case *ast.BinaryExpr:
		if n.Op == ast.OpOr {
			return meaning{anyOf: nodes(n.X, n.Y)}
		}
	}
	return s.statement(node)
}

func (s sqlite) statement(node any) meaning {
	switch n := node.(type) {
	case *ast.SelectStmt:
		return s.with(n.With, meaning{kind: "select"})
	case *ast.InsertStmt:
		replaces := n.Replace || n.OrConflict == ast.ConflictReplace
		for _, upsert := range n.Upserts {
			replaces = replaces || !upsert.DoNothing
		}
		return s.with(n.With, inserts(s.table(n.Table), replaces))
	case *ast.UpdateStmt:
		m := s.writes("update", n.Table, n.Alias, n.Where, n.Limit)
		for _, pair := range n.Set {
			m.write.columns = append(m.write.columns, each(pair.Columns, s.name)...)
		}
		if n.OrConflict == ast.ConflictReplace || n.OrConflict == ast.ConflictIgnore {
			m.write.noRows = conflictsDecide
		}
		return s.with(n.With, m)
	case *ast.DeleteStmt:
		return s.with(n.With, s.writes("delete", n.Table, n.Alias, n.Where, n.Limit))
	case *ast.ExplainStmt:
		return meaning{kind: "explain", onlyPlans: true}
	case *ast.PragmaStmt:
		return meaning{kind: "pragma", actions: []action{s.pragma(s.name(n.Name.Name), n.HasValue)}}
	case *ast.AttachStmt:
		return meaning{kind: "attach", actions: []action{notKnown("opens or creates the file " + s.shown(n.File))}}
	case *ast.VacuumStmt:
		if n.Into != nil {
			return meaning{kind: "vacuum", actions: []action{writesFile(s.shown(n.Into))}}
		}
	case *ast.AlterTableStmt:
		m := s.source(n.Table, false)
		if n.Action == ast.AlterDropColumn {
			m.actions = append(m.actions, dropsColumn(n.Column.Name))
		}
		return m
	case *ast.CreateTableStmt:
		return s.source(n.Name, false)
	case *ast.CreateViewStmt:
		return s.source(n.Name, false)
	case *ast.CreateTriggerStmt:
		return s.source(n.Table, false)
	case *ast.CreateIndexStmt:
		return meaning{tables: []string{s.name(n.Table)}}
	case *ast.DropTableStmt:
		return s.source(n.Name, false)
	case *ast.DropViewStmt:
		return s.source(n.Name, false)
	}
	return meaning{}
}

// source is the meaning of a name where a table may stand.
func (s sqlite) source(table *ast.QualifiedName, hasArguments bool) meaning {
	if table == nil {
		return meaning{}
	}
	if pragma, ok := strings.CutPrefix(s.name(table.Name), "pragma_"); ok {
		return does(s.pragma(pragma, hasArguments))
	}
	if hasArguments {
		return meaning{function: s.name(table.Name)}
	}
	return meaning{tables: []string{s.table(table)}}
}

// pragma judges one. Many take effect as they are parsed, so EXPLAIN does not make one harmless.
func (sqlite) pragma(name string, hasValue bool) action {
	if SQLite.knows("pragmas", name) || !hasValue && SQLite.knows("pragmas-without-value", name) {
		return looks("reads the pragma " + name)
	}
	return notKnown("runs the pragma " + oneLine(name))
}

func (s sqlite) with(clause *ast.With, m meaning) meaning {
	if clause != nil {
		m.recursive = true // with or without the keyword
		m.with = each(clause.CTEs, func(n *ast.CTE) namedQuery { return namedQuery{s.name(n.Name), n} })
	}
	return m
}

func (s sqlite) writes(verb string, table *ast.QualifiedName, as *ast.Ident, where ast.Expr, limit *ast.Limit) meaning {
	return meaning{kind: verb, write: &write{
		verb: verb, tables: []string{s.table(table)}, alias: s.name(cmp.Or(as, table.Name)),
		conditions: nodes(where), limited: limit != nil,
	}}
}

func (s sqlite) table(n *ast.QualifiedName) string { return dotted(s.name(n.Schema), s.name(n.Name)) }

// name is in lower case, since SQLite ignores case even within quotes.
func (sqlite) name(n *ast.Ident) string {
	if n == nil {
		return ""
	}
	return lower(n.Name)
}

func (sqlite) shown(path ast.Expr) string {
	if literal, ok := path.(*ast.Literal); ok {
		return oneLine(literal.Value)
	}
	return "that an expression names"
}
