package sql

import (
	"cmp"

	"github.com/sqlc-dev/marino/ast"
	"github.com/sqlc-dev/marino/opcode"

	"github.com/writehold/writehold/internal/policy/reading"
)

// mysql reads with marino, which descends from TiDB's parser of MySQL's grammar.
type mysql struct{}

func (my mysql) describe(node any) meaning {
	switch n := node.(type) {
	case *ast.TableName:
		if !n.IsAlias {
			return meaning{tables: []string{my.table(n)}}
		}
	case *ast.FuncCallExpr:
		return meaning{function: dotted(n.Schema.O, lower(n.FnName.O))}
	case *ast.AggregateFuncExpr:
		return meaning{function: lower(n.F)}
	case *ast.WindowFuncExpr:
		return meaning{function: lower(n.Name)}
	case *ast.ColumnNameExpr:
		m := meaning{column: column{n.Name.Table.O, lower(n.Name.Name.O)}}
		if m.column.table != "" {
			m.attribute = m.column.name
		}
		return m
	case *ast.VariableExpr:
		if n.Value != nil {
			return does(my.setsVariable(n.Name))
		}
	case *ast.BinaryOperationExpr:
		if n.Op == opcode.LogicOr {
			return meaning{anyOf: nodes(n.L, n.R)}
		}
	case *ast.SelectLockInfo:
		if n.LockType != ast.SelectLockNone {
			return does(locksRows())
		}
	case *ast.SelectIntoOption:
		if n.Tp == ast.SelectIntoVars {
			return does(changes("sets variables"))
		}
		return does(writesFile(n.FileName))
	case *ast.AlterTableSpec:
		switch n.Tp {
		case ast.AlterTableDropColumn:
			return does(dropsColumn(n.OldColumnName.Name.O))
		case ast.AlterTableDropPartition, ast.AlterTableTruncatePartition, ast.AlterTableExchangePartition,
			ast.AlterTableDiscardTablespace, ast.AlterTableDiscardPartitionTablespace:
			return does(risky(reading.DropsData, "removes the rows of a partition or tablespace"))
		}
	}
	return my.statement(node)
}

func (my mysql) statement(node any) meaning {
	switch n := node.(type) {
	case *ast.SelectStmt:
		return my.with(n.With, meaning{kind: "select"})
	case *ast.SetOprStmt:
		return my.with(n.With, meaning{kind: "select"})
	case *ast.InsertStmt:
		return inserts(my.writes("insert", n.Table).write.tables[0], n.IsReplace || len(n.OnDuplicate) > 0)
	case *ast.UpdateStmt:
		m := my.writes("update", n.TableRefs, n.Where)
		m.write.limited = n.Limit != nil
		m.write.columns = each(n.List, func(a *ast.Assignment) string { return lower(a.Column.Name.O) })
		if n.IgnoreErr {
			m.write.noRows = conflictsDecide
		}
		return my.with(n.With, m)
	case *ast.DeleteStmt:
		m := my.writes("delete", n.TableRefs, n.Where)
		m.write.limited = n.Limit != nil
		if n.IgnoreErr {
			m.write.noRows = conflictsDecide
		}
		if n.IsMultiTable {
			m.write.noRows = joinsTables
		}
		return my.with(n.With, m)
	case *ast.LoadDataStmt:
		m := inserts(my.table(n.Table), n.OnDuplicate == ast.OnDuplicateKeyHandlingReplace)
		m.kind, m.actions = "load", append(m.actions, readsFile(n.Path))
		return m
	case *ast.ExplainStmt:
		if _, describes := n.Stmt.(*ast.ShowStmt); n.Stmt != nil && n.IntoVar == "" {
			return meaning{kind: "explain", onlyPlans: !n.Analyze && !describes}
		}
	case *ast.ShowStmt:
		if n.Tp == ast.ShowCreateUser {
			return meaning{kind: "show", actions: []action{risky(reading.ReadsCredentials, "shows a password's hash")}}
		}
		return meaning{kind: "show", actions: []action{looks("shows facts about the server or its tables")}}
	case *ast.SetStmt:
		return meaning{kind: "set", actions: each(n.Variables, my.assigns)}
	}
	return meaning{}
}

func (my mysql) assigns(n *ast.VariableAssignment) action {
	switch {
	case n.IsGlobal || n.IsInstance || n.IsPersist || n.IsPersistOnly:
		return risky(reading.Privileged, "sets "+oneLine(n.Name)+" for the whole server")
	case n.Name == ast.SetNames || n.Name == ast.SetCharset:
		return sets(MySQL, "the character set")
	case n.IsSystem:
		return sets(MySQL, lower(n.Name))
	}
	return my.setsVariable(n.Name)
}

// setsVariable is a change, since it alters what a later statement with that variable does.
func (mysql) setsVariable(name string) action { return changes("sets the variable @" + oneLine(name)) }

func (mysql) with(clause *ast.WithClause, m meaning) meaning {
	if clause != nil {
		m.recursive = clause.IsRecursive
		m.with = each(clause.CTEs, func(n *ast.CommonTableExpression) namedQuery { return namedQuery{n.Name.O, n} })
	}
	return m
}

// writes counts every table of a join as changed, since only the schema says whose a column is.
func (my mysql) writes(verb string, from *ast.TableRefsClause, conditions ...ast.ExprNode) meaning {
	w := &write{verb: verb, conditions: nodes(conditions...)}
	var add func(ast.ResultSetNode)
	add = func(source ast.ResultSetNode) {
		switch n := source.(type) {
		case *ast.Join:
			add(n.Left)
			if n.Right == nil {
				return
			}
			add(n.Right)
			w.alias, w.noRows = "", joinsTables
			if n.On != nil && n.Tp == ast.CrossJoin { // an outer join keeps every row
				w.conditions = append(w.conditions, n.On)
			}
		case *ast.TableSource:
			add(n.Source)
			w.alias = cmp.Or(n.AsName.O, w.alias)
		case *ast.TableName:
			w.tables, w.alias = append(w.tables, my.table(n)), n.Name.O
		default:
			w.noRows = "what it changes is not a table"
		}
	}
	add(from.TableRefs)
	return meaning{kind: verb, write: w}
}

func (mysql) table(n *ast.TableName) string { return dotted(n.Schema.O, n.Name.O) }
