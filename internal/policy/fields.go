package policy

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/writehold/writehold/internal/config"
)

// A field is a path into a call's facts, starting with args or preview, or in a
// probe's condition with result or call_id.
type field []string

// anyElement is the step to an element that is chosen as the rule runs.
const anyElement = "[]"

func (f field) String() string {
	return strings.ReplaceAll(strings.Join(f, "."), "."+anyElement, anyElement)
}

// fieldsOf lists the fields that an expression reads, so that they can be
// checked against a schema: to CEL, a misspelt one is just absent.
func fieldsOf(tree *ast.AST, in use) (fields []field) {
	var walk func(e ast.Expr, scope map[string]field)
	walk = func(e ast.Expr, scope map[string]field) {
		if path := pathOf(e, scope); path != nil {
			fields = append(fields, path)
		}
		if e.Kind() != ast.ComprehensionKind {
			for _, child := range ast.NavigateExpr(tree, e).Children() {
				walk(child, scope)
			}
			return
		}
		loop := e.AsComprehension()
		walk(loop.IterRange(), scope)
		inner := maps.Clone(scope)
		inner[loop.IterVar()] = pathOf(loop.IterRange(), scope).then(anyElement)
		walk(loop.LoopStep(), inner)
	}
	roots := map[string]field{"args": {"args"}, "preview": {"preview"}}
	if in == probeCondition {
		roots["result"], roots["call_id"] = field{"result"}, field{"call_id"}
	}
	if in == undoArgument || in == undoCheck {
		roots["result"] = field{"result"}
	}
	walk(tree.Expr(), roots)
	slices.SortFunc(fields, slices.Compare)
	return slices.CompactFunc(fields, slices.Equal)
}

// pathOf returns nil for anything but a field.
func pathOf(e ast.Expr, scope map[string]field) field {
	switch e.Kind() {
	case ast.IdentKind:
		return scope[e.AsIdent()]
	case ast.SelectKind:
		return pathOf(e.AsSelect().Operand(), scope).then(e.AsSelect().FieldName())
	case ast.CallKind:
		if index := e.AsCall(); index.FunctionName() == operators.Index {
			name, ok := index.Args()[1].AsLiteral().(types.String)
			if !ok {
				name = anyElement
			}
			return pathOf(index.Args()[0], scope).then(string(name))
		}
	}
	return nil
}

func (f field) then(name string) field {
	if f == nil {
		return nil
	}
	return append(slices.Clip(f), name)
}

// lacks returns the start of f that a JSON Schema has no place for, and the
// names that it has there. It is nil wherever the schema leaves room for doubt.
func lacks(root any, f field) (missing field, names []string) {
	schemas := []any{root}
	for i := 1; i < len(f); i++ {
		place := schemaPlace{root: root, name: f[i], followed: map[string]bool{}}
		for _, schema := range schemas {
			place.visit(schema)
		}
		schemas = place.next
		if schemas != nil {
			continue
		}
		// Beside declared names, a free-form one that nearly matches is a slip.
		if f[i] == anyElement || !place.described || place.open && config.Suggest(f[i], place.names) == "" {
			break
		}
		return f[:i+1], place.names
	}
	return nil, nil
}

// A schemaPlace gathers what the branches of a schema say of one name.
type schemaPlace struct {
	root     any
	name     string
	followed map[string]bool

	next      []any    // the schemas of the name's value
	names     []string // all that are declared
	described bool     // some branch says which names there are
	open      bool     // some branch admits others
}

func (p *schemaPlace) visit(value any) {
	schema, _ := value.(map[string]any)
	if properties, ok := schema["properties"].(map[string]any); ok {
		p.described = true
		p.names = slices.AppendSeq(p.names, maps.Keys(properties))
		if property, ok := properties[p.name]; ok {
			p.next = append(p.next, property)
		}
	}
	switch schema["type"] {
	case "string", "number", "integer", "boolean", "array":
		p.described = true
	case "object":
		p.open = p.open || schema["properties"] == nil
	}
	if _, err := strconv.Atoi(p.name); (err == nil || p.name == anyElement) && (schema["items"] != nil || schema["type"] == "array") {
		p.next = append(p.next, schema["items"])
	}
	if extra := schema["additionalProperties"]; extra != nil && extra != false || schema["patternProperties"] != nil {
		p.open = true
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		branches, _ := schema[keyword].([]any)
		for _, branch := range branches {
			p.visit(branch)
		}
	}
	for _, keyword := range []string{"then", "else"} {
		if branch := schema[keyword]; branch != nil {
			p.visit(branch)
		}
	}
	if reference, ok := schema["$ref"].(string); ok && !p.followed[reference] {
		p.followed[reference] = true
		target := p.root
		for _, name := range strings.Split(reference, "/")[1:] {
			target, _ = step(target, strings.NewReplacer("~1", "/", "~0", "~").Replace(name))
		}
		p.open = p.open || target == nil
		p.visit(target)
	}
}
