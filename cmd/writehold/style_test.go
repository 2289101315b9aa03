package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"testing"
)

// A reader takes the head of an if or a switch for a question, and so misses a change of state in it.
func TestNoAssignmentHidesInAnIfOrSwitch(t *testing.T) {
	sources := os.DirFS("../..")
	err := fs.WalkDir(sources, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (name == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case path.Ext(name) != ".go":
			return nil
		}
		text, err := fs.ReadFile(sources, name)
		for _, place := range hiddenStatements(t, name, string(text)) {
			t.Errorf("%s: put this statement on a line of its own", place)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestWhichStatementsAreHidden(t *testing.T) {
	for head, hidden := range map[string]bool{
		"if x := f(); x > 0":               false,
		"if x, err = f(); err != nil":      false,
		"if _, ok = m[k]; !ok":             false,
		"if refusal = f(); refusal != nil": false,
		"if a.x, err = f(); err != nil":    true,
		"if x, err = f(); x > 0":           true,
		"if err = f(); err == nil":         false,
		"if x = f(); err != nil":           true,
		"if x = f(); x != nil":             true,
		"if n++; n > 3":                    true,
		"if f(); done":                     true,
		"if a {} else if x = f(); x > 0":   true,
		"switch x = f(); x":                true,
		"switch x = f(); x.(type)":         true,
	} {
		found := hiddenStatements(t, "sample.go", "package p; func _() { "+head+" {} }")
		if (len(found) > 0) != hidden {
			t.Errorf("%s: found %v, want hidden to be %v", head, found, hidden)
		}
	}
}

// hiddenStatements returns the places in a file where an if or a switch begins with more than a declaration.
func hiddenStatements(t *testing.T, name, text string) (places []token.Position) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, name, text, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		var first ast.Stmt
		var condition ast.Expr
		switch node := node.(type) {
		case *ast.IfStmt:
			first, condition = node.Init, node.Cond
		case *ast.SwitchStmt:
			first = node.Init
		case *ast.TypeSwitchStmt:
			first = node.Init
		}
		assignment, assigns := first.(*ast.AssignStmt)
		plain := first == nil || assigns && (assignment.Tok == token.DEFINE || checksFailure(assignment, condition))
		if !plain {
			places = append(places, positions.Position(first.Pos()))
		}
	}
	return places
}

// checksFailure recognises `x, err = f(); err != nil`, which every reader of Go
// knows: plain variables, of which the last is a failure that the condition looks at.
func checksFailure(assignment *ast.AssignStmt, condition ast.Expr) bool {
	var last string
	for _, target := range assignment.Lhs {
		variable, plain := target.(*ast.Ident)
		if !plain {
			return false
		}
		last = variable.Name
	}
	if condition == nil || !slices.Contains([]string{"err", "ok", "refusal"}, last) {
		return false
	}
	for node := range ast.Preorder(condition) {
		if variable, ok := node.(*ast.Ident); ok && variable.Name == last {
			return true
		}
	}
	return false
}
