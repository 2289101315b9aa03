package fakegithub

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/validator"
	"github.com/vektah/gqlparser/v2/validator/rules"

	"github.com/writehold/writehold/internal/testenv"
)

// Published returns a file of the packages in which GitHub publishes its schema and its REST description.
func Published(t testing.TB, name string) string {
	t.Helper()
	testenv.Slow(t)
	root := testenv.Must(os.Getwd())
	for ; root != filepath.Dir(root); root = filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			break
		}
	}
	text, err := os.ReadFile(filepath.Join(root, "e2e", "node", "node_modules", "@octokit", name))
	testenv.Need(t, "`npm install` in e2e/node", err)
	return string(text)
}

var (
	loadSchema sync.Once
	schema     *ast.Schema
)

// Schema returns GitHub's GraphQL schema.
func Schema(t testing.TB) *ast.Schema {
	t.Helper()
	text := Published(t, "graphql-schema/schema.graphql")
	loadSchema.Do(func() { schema = gqlparser.MustLoadSchema(&ast.Source{Input: text}) })
	return schema
}

// An object's members are values, or resolvers.
type (
	object   = map[string]any
	resolver = func(args object) any
)

// A failure is a resolver's way to answer with one of GitHub's errors.
type failure struct{ kind, message string }

// An execution runs one operation. A field that the stand-in lacks is null, or else its type's zero.
type execution struct {
	variables object
	errors    []object
}

// execute answers a request. Its error says that the schema does not allow it.
func execute(body []byte, query, mutation object) (object, error) {
	var r struct {
		Query, OperationName string
		Variables            object
	}
	if err := json.Unmarshal(body, &r); err != nil {
		return nil, err
	}
	// GitHub lets fields of one name have different types in fragments on different types, and gh relies on it.
	checks := rules.NewDefaultRules()
	checks.RemoveRule(rules.OverlappingFieldsCanBeMergedRule.Name)
	document, problems := gqlparser.LoadQueryWithRules(schema, r.Query, checks)
	if problems != nil {
		return nil, problems
	}
	operation := document.Operations.ForName(r.OperationName)
	for _, definition := range operation.VariableDefinitions {
		if _, isText := r.Variables[definition.Variable].(string); isText && definition.Type.NamedType == "Int" {
			return nil, fmt.Errorf("$%s is text, which gqlparser would take for a number", definition.Variable)
		}
	}
	variables, err := validator.VariableValues(schema, operation, r.Variables)
	if err != nil {
		return nil, err
	}
	if operation.Operation == ast.Mutation {
		query = mutation
	}
	e := &execution{variables: variables}
	answer := object{"data": e.selection(object{}, query, operation.SelectionSet)}
	if e.errors != nil {
		answer["errors"] = e.errors
	}
	return answer, nil
}

func (e *execution) selection(into, from object, set ast.SelectionSet) object {
	fragment := func(on string, set ast.SelectionSet) {
		isIt := func(d *ast.Definition) bool { return d.Name == from["__typename"] }
		if on == "" || from["__typename"] == nil || slices.ContainsFunc(schema.PossibleTypes[on], isIt) {
			e.selection(into, from, set)
		}
	}
	for _, selection := range set {
		switch s := selection.(type) {
		case *ast.InlineFragment:
			fragment(s.TypeCondition, s.SelectionSet)
		case *ast.FragmentSpread:
			fragment(s.Definition.TypeCondition, s.Definition.SelectionSet)
		case *ast.Field:
			value := from[s.Name]
			if resolve, isResolver := value.(resolver); isResolver {
				value = resolve(s.ArgumentMap(e.variables))
			}
			earlier, _ := into[s.Alias].(object)
			into[s.Alias] = e.value(s, s.Definition.Type, value)
			if merged, isObject := into[s.Alias].(object); isObject {
				maps.Copy(merged, earlier)
			}
		}
	}
	return into
}

func (e *execution) value(field *ast.Field, of *ast.Type, value any) any {
	switch value := value.(type) {
	case failure:
		e.errors = append(e.errors, object{"type": value.kind, "message": value.message, "path": []string{field.Alias}})
		return nil
	case []any:
		items := []any{}
		for _, item := range value {
			items = append(items, e.value(field, of.Elem, item))
		}
		return items
	case object:
		return e.selection(object{}, value, field.SelectionSet)
	case nil:
		switch {
		case !of.NonNull:
			return nil
		case of.Elem != nil:
			return []any{}
		case field.SelectionSet != nil:
			return e.selection(object{}, object{}, field.SelectionSet)
		}
		return object{"Int": 0, "Boolean": false, "String": "", "DateTime": "2027-01-01T00:00:00Z"}[of.NamedType]
	}
	return value
}

// introspect answers __type, by which gh finds out what a server can do.
func introspect(args object) any {
	var fields, values []any
	if definition := schema.Types[args["name"].(string)]; definition != nil {
		for _, field := range definition.Fields {
			fields = append(fields, object{"name": field.Name})
		}
		for _, value := range definition.EnumValues {
			values = append(values, object{"name": value.Name})
		}
	}
	return object{"fields": fields, "enumValues": values}
}
