package sql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
	"github.com/sqlc-dev/oliphant/parser"
	"google.golang.org/protobuf/proto"

	"github.com/writehold/writehold/internal/policy/reading"
)

// postgres reads with oliphant, a port of PostgreSQL's own grammar to Go. The
// original, as WebAssembly, takes a second and 270 MB to compile in each process.
type postgres struct{}

func (postgres) scan(text string) (spans []span, err error) {
	endsOperator := func(r rune) bool { return !strings.ContainsRune("~!@#^&|`?+-*/%<>=", r) }
	for run := range strings.FieldsFuncSeq(text, endsOperator) {
		if len(run) > maxRun { // which the scanner splits in quadratic time
			return nil, fmt.Errorf("it has more than %d operator signs in a row", maxRun)
		}
	}
	encoded, err := parser.ScanToProtobuf(text)
	if err != nil {
		return nil, err
	}
	var scanned ast.ScanResult
	if err = proto.Unmarshal(encoded, &scanned); err != nil {
		return nil, err
	}
	for _, token := range scanned.Tokens {
		// With standard_conforming_strings off, a backslash escapes in every string.
		if text[token.Start] == '\'' && escapesQuote(text[token.Start:token.End]) {
			return nil, errBackslash
		}
		if token.Token != ast.Token_SQL_COMMENT && token.Token != ast.Token_C_COMMENT {
			spans = append(spans, span{int(token.Start), int(token.End)})
		}
	}
	return spans, nil
}

func (postgres) parse(text string, _ tokens) ([]tree, error) {
	parsed, err := parser.ParseToTree(text)
	if err != nil {
		return nil, err
	}
	return each(parsed.Stmts, func(raw *ast.RawStmt) tree {
		statement := tree{end: len(text)}
		if raw.StmtLen > 0 {
			statement.end = int(raw.StmtLocation + raw.StmtLen)
		}
		eachChild(raw.Stmt.Node, func(root any) { statement.root = root })
		return statement
	}), nil
}

func (p postgres) describe(node any) meaning {
	switch n := node.(type) {
	case *ast.RangeVar:
		return meaning{tables: []string{p.table(n)}}
	case *ast.FuncCall:
		return meaning{function: p.builtIn(n.Funcname)}
	case *ast.RangeTableSample:
		return meaning{function: p.builtIn(n.Method)}
	case *ast.A_Expr:
		if strings.Contains(n.Kind.String(), "BETWEEN") { // whose name is no operator's
			return meaning{}
		}
		return meaning{operator: p.builtIn(n.Name)}
	case *ast.SubLink:
		return meaning{operator: p.builtIn(n.OperName)}
	case *ast.SortBy:
		return meaning{operator: p.builtIn(n.UseOp)}
	case *ast.ColumnRef:
		names := p.names(n.Fields)
		if last := len(names) - 1; last > 0 {
			return meaning{column: column{names[last-1], names[last]}, attribute: names[last]}
		}
		return meaning{column: column{name: names[0]}}
	case *ast.A_Indirection: // (x).f is another way to write f(x)
		for _, name := range p.names(n.Indirection) {
			if Postgres.knows("attributes", name) && !Postgres.isHarmless(name) {
				return meaning{function: name}
			}
		}
	case *ast.CurrentOfExpr:
		return meaning{column: column{name: "ctid"}}
	case *ast.BoolExpr:
		if n.Boolop == ast.BoolExprType_OR_EXPR {
			return meaning{anyOf: nodes(n.Args...)}
		}
	case *ast.LockingClause:
		return does(locksRows())
	case *ast.AlterTableCmd:
		return p.alteration(n)
	case *ast.AlterOwnerStmt:
		return does(risky(reading.Privileged, "changes an owner"))
	}
	return p.statement(node)
}

func (p postgres) statement(node any) meaning {
	switch n := node.(type) {
	case *ast.SelectStmt:
		m := meaning{kind: "select"}
		if n.IntoClause != nil {
			m.actions = []action{changes("creates the table " + oneLine(p.table(n.IntoClause.Rel)))}
		}
		return p.with(n.WithClause, m)
	case *ast.InsertStmt:
		replaces := n.OnConflictClause.GetAction() == ast.OnConflictAction_ONCONFLICT_UPDATE
		return p.with(n.WithClause, inserts(p.table(n.Relation), replaces))
	case *ast.UpdateStmt:
		m := p.writes("update", n.Relation, n.WhereClause)
		m.write.columns = each(n.TargetList, func(target *ast.Node) string { return target.GetResTarget().Name })
		return p.with(n.WithClause, m)
	case *ast.DeleteStmt:
		return p.with(n.WithClause, p.writes("delete", n.Relation, n.WhereClause))
	case *ast.MergeStmt:
		return p.with(n.WithClause, p.merge(n))
	case *ast.ExplainStmt:
		isAnalyze := func(option *ast.Node) bool { return option.GetDefElem().GetDefname() == "analyze" }
		runs := slices.ContainsFunc(n.Options, isAnalyze)
		if n.Query.GetExecuteStmt() != nil || runs && !p.isQuery(n.Query) {
			return meaning{kind: "explain", actions: []action{notKnown("explains a statement that is not a query")}}
		}
		return meaning{kind: "explain", onlyPlans: !runs}
	case *ast.CopyStmt:
		return meaning{kind: "copy", actions: p.copies(n)}
	case *ast.VariableShowStmt:
		return meaning{kind: "show", actions: []action{looks("shows the setting " + oneLine(n.Name))}}
	case *ast.VariableSetStmt:
		if name := lower(n.Name); name == "role" || name == "session_authorization" {
			return meaning{kind: "set", actions: []action{risky(reading.Privileged, "takes another role")}}
		}
		return meaning{kind: "set", actions: []action{sets(Postgres, cmp.Or(lower(n.Name), "every setting"))}}
	case *ast.DropStmt:
		if kind := n.RemoveType.String(); strings.HasSuffix(kind, "TABLE") || strings.HasSuffix(kind, "VIEW") {
			name := func(object *ast.Node) string { return dotted(p.names(object.GetList().GetItems())...) }
			return meaning{tables: each(n.Objects, name)}
		}
	case *ast.CreateSchemaStmt:
		if len(n.SchemaElts) > 0 { // which may be grants and triggers
			return does(notKnown("fills the schema as it creates it"))
		}
	}
	return meaning{}
}

func (postgres) isQuery(n *ast.Node) bool {
	return n.GetSelectStmt() != nil || n.GetInsertStmt() != nil || n.GetUpdateStmt() != nil ||
		n.GetDeleteStmt() != nil || n.GetMergeStmt() != nil
}

func (postgres) with(clause *ast.WithClause, m meaning) meaning {
	m.recursive = clause.GetRecursive()
	for _, query := range clause.GetCtes() {
		m.with = append(m.with, namedQuery{query.GetCommonTableExpr().Ctename, query})
	}
	return m
}

func (p postgres) writes(verb string, table *ast.RangeVar, conditions ...*ast.Node) meaning {
	return meaning{kind: verb, write: &write{
		verb: verb, tables: []string{p.table(table)}, alias: cmp.Or(table.Alias.GetAliasname(), table.Relname),
		conditions: nodes(conditions...),
	}}
}

func (p postgres) merge(n *ast.MergeStmt) meaning {
	m := meaning{kind: "merge", tables: []string{p.table(n.Relation)}}
	for _, node := range n.MergeWhenClauses {
		when := node.GetMergeWhenClause()
		switch verb := lower(strings.TrimPrefix(when.CommandType.String(), "CMD_")); verb {
		case "update", "delete":
			m.actions = append(m.actions, p.writes(verb, n.Relation, n.JoinCondition, when.Condition).write.action(p))
		default:
			m.actions = append(m.actions, changes("merges rows into "+listed(m.tables)))
		}
	}
	return m
}

func (p postgres) copies(n *ast.CopyStmt) (actions []action) {
	if n.IsFrom {
		actions = inserts(p.table(n.Relation), false).actions
	}
	switch {
	case n.IsProgram:
		return append(actions, risky(reading.Privileged, "runs a program as the database's user"),
			notKnown("runs "+oneLine(n.Filename)))
	case n.Filename == "":
		return actions
	case n.IsFrom:
		return append(actions, readsFile(n.Filename))
	}
	return append(actions, writesFile(n.Filename))
}

func (postgres) alteration(n *ast.AlterTableCmd) meaning {
	switch n.Subtype {
	case ast.AlterTableType_AT_DropColumn:
		return does(dropsColumn(n.Name))
	case ast.AlterTableType_AT_AlterColumnType:
		if n.Def.GetColumnDef().GetRawDefault() != nil { // which is where USING is kept
			return does(risky(reading.DropsData, "replaces every value of the column "+oneLine(n.Name)))
		}
	case ast.AlterTableType_AT_ChangeOwner:
		return does(risky(reading.Privileged, "changes its owner"))
	case ast.AlterTableType_AT_DisableRowSecurity, ast.AlterTableType_AT_NoForceRowSecurity:
		return does(risky(reading.Privileged, "turns row security off"))
	}
	return meaning{}
}

func (postgres) table(n *ast.RangeVar) string { return dotted(n.GetSchemaname(), n.GetRelname()) }

func (postgres) names(parts []*ast.Node) []string {
	return each(parts, func(part *ast.Node) string { return cmp.Or(part.GetString_().GetSval(), "*") })
}

// builtIn returns the name of a function or operator, without the schema of the built-in ones.
func (p postgres) builtIn(parts []*ast.Node) string {
	names := p.names(parts)
	if len(names) == 2 && names[0] == "pg_catalog" {
		return names[1]
	}
	return dotted(names...)
}
