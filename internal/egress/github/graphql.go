package github

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/formatter"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/request"
)

// Limits on a GraphQL document. The largest that gh sends is far below both.
const (
	maxTokens = 50_000
	maxDepth  = 100
)

func (at api) nameGraphQL(ctx context.Context, r *egress.Request) (*egress.Named, *call.Refusal) {
	if r.Method != http.MethodPost && r.URL.RawQuery == "" && r.Body == nil {
		return nil, nil // a GET of the schema
	}
	tool, args, err := readGraphQL(r)
	if refusal, refused := errors.AsType[*call.Refusal](err); refused {
		return nil, refusal
	}
	if err != nil {
		return &egress.Named{Tool: request.GitHubUnreadable, Args: map[string]any{"why": err.Error()}}, nil
	}
	keepHeaders(args, r.Header)
	if tool != request.GitHubQuery {
		if refusal := at.addSubject(ctx, tool, args); refusal != nil {
			return nil, refusal
		}
	}
	return &egress.Named{Tool: tool, Args: args, Build: at.buildGraphQL}, nil
}

func (at api) buildGraphQL(_ context.Context, _ egress.Site, args map[string]any) (*egress.Request, error) {
	variables := map[string]any{}
	given, _ := args["variables"].(map[string]any)
	maps.Copy(variables, given)
	if input, isMutation := args["input"]; isMutation {
		variables["input"] = input
	}
	body := map[string]any{"query": args["document"], "variables": variables}
	return newRequest(http.MethodPost, at.host, &url.URL{Path: at.graphql}, args, body)
}

// readGraphQL returns a request as a call. Its error is a refusal, or else says why it could not be read.
func readGraphQL(r *egress.Request) (tool string, args map[string]any, err error) {
	fields, refusal := envelope(r)
	if refusal != nil {
		return "", nil, refusal
	}
	text, _ := fields["query"].(string)
	name, _ := fields["operationName"].(string)
	variables, _ := fields["variables"].(map[string]any)
	if text == "" {
		return "", nil, errors.New("it has no query, as if it named one that the server keeps")
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: text}, maxTokens)
	switch {
	case err != nil && strings.Contains(err.Error(), "exceeded token limit"):
		return "", nil, invalid(fmt.Sprintf("its GraphQL is over the limit of %d tokens", maxTokens))
	case err != nil && strings.Contains(err.Error(), "exceeded maximum nesting"):
		return "", nil, tooDeep()
	case err != nil:
		return "", nil, fmt.Errorf("its GraphQL is not valid (%w)", err)
	}
	o, err := choose(document, name, variables)
	switch {
	case err != nil:
		return "", nil, err
	case o.Operation == ast.Mutation && r.Method != http.MethodPost:
		return "", nil, invalid("a mutation must be sent with POST")
	case o.Operation == ast.Mutation:
		return o.asMutation()
	case o.Operation != ast.Query:
		return "", nil, errors.New("it is neither a query nor a mutation")
	}
	if err := o.visit(o.SelectionSet, 0); err != nil {
		return "", nil, err
	}
	// No parser finds a mutation in a text without the word, so most queries go as they were written.
	if len(document.Operations) > 1 || strings.Contains(text, "mutation") {
		text = o.format(o.OperationDefinition)
	}
	args = map[string]any{"document": text}
	if len(variables) > 0 {
		args["variables"] = variables
	}
	return request.GitHubQuery, args, nil
}

// envelope returns the query, variables and operationName of a request.
func envelope(r *egress.Request) (map[string]any, *call.Refusal) {
	body, refusal := readBody(r)
	switch {
	case refusal != nil:
		return nil, refusal
	case r.Method == http.MethodGet && len(body) == 0:
		given := r.URL.Query()
		fields := map[string]any{"query": given.Get("query"), "operationName": given.Get("operationName")}
		if given.Has("variables") {
			fields["variables"] = given.Get("variables")
		}
		return withVariablesDecoded(fields)
	case r.Method != http.MethodPost || r.URL.RawQuery != "":
		return nil, invalid("GraphQL must be all in the URL of a GET, or all in the body of a POST")
	case bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")):
		return nil, invalid("it is a batch of GraphQL requests; send them one at a time")
	}
	fields, err := wire.DecodeObject(body)
	if err != nil {
		return nil, invalid("its body is not one strict JSON object").Because(err)
	}
	return withVariablesDecoded(fields)
}

// withVariablesDecoded is for variables that come as JSON in a string, which GitHub takes too.
func withVariablesDecoded(fields map[string]any) (_ map[string]any, _ *call.Refusal) {
	if text, _ := fields["variables"].(string); text != "" {
		variables, err := wire.DecodeObject([]byte(text))
		if err != nil {
			return nil, invalid("its variables are not one strict JSON object").Because(err)
		}
		fields["variables"] = variables
	}
	return fields, nil
}

func tooDeep() error {
	return invalid(fmt.Sprintf("its GraphQL is nested deeper than the limit of %d levels", maxDepth))
}

// An operation is the one of a document that a request runs.
type operation struct {
	*ast.OperationDefinition
	fragments map[string]*ast.FragmentDefinition
	variables map[string]any // with their defaults

	// What visit has found in use.
	usedFragments, usedVariables map[string]bool
}

func choose(document *ast.QueryDocument, name string, given map[string]any) (*operation, error) {
	o := &operation{
		fragments: map[string]*ast.FragmentDefinition{}, variables: map[string]any{},
		usedFragments: map[string]bool{}, usedVariables: map[string]bool{},
	}
	candidates := slices.DeleteFunc(slices.Clone(document.Operations), func(d *ast.OperationDefinition) bool {
		return name != "" && d.Name != name
	})
	if len(candidates) != 1 {
		return nil, invalid("its operationName must name exactly one of its operations")
	}
	o.OperationDefinition = candidates[0]
	for _, fragment := range document.Fragments {
		if o.fragments[fragment.Name] != nil {
			return nil, invalid("two of its fragments have the same name")
		}
		o.fragments[fragment.Name] = fragment
	}
	for _, definition := range o.VariableDefinitions {
		if value, isGiven := given[definition.Variable]; isGiven {
			o.variables[definition.Variable] = value
		} else if definition.DefaultValue != nil {
			o.variables[definition.Variable], _ = o.resolve(definition.DefaultValue)
		}
	}
	return o, nil
}

// resolve returns a value as JSON. It reports false for a variable that has none, which is not the same as null.
func (o *operation) resolve(value *ast.Value) (_ any, present bool) {
	switch value.Kind {
	case ast.Variable:
		resolved, present := o.variables[value.Raw]
		return resolved, present
	case ast.IntValue, ast.FloatValue:
		return json.Number(value.Raw), true
	case ast.BooleanValue:
		return value.Raw == "true", true
	case ast.NullValue:
		return nil, true
	case ast.ListValue:
		list := make([]any, len(value.Children))
		for i, child := range value.Children {
			list[i], _ = o.resolve(child.Value)
		}
		return list, true
	case ast.ObjectValue:
		object := map[string]any{}
		for _, child := range value.Children {
			if member, present := o.resolve(child.Value); present {
				object[child.Name] = member
			}
		}
		return object, true
	}
	return value.Raw, true
}

// asMutation returns the call that a mutation is. Its document takes all of its input from one variable.
func (o *operation) asMutation() (tool string, args map[string]any, err error) {
	fields, err := o.rootFields(o.SelectionSet, map[string]bool{}, 0)
	switch {
	case err != nil:
		return "", nil, err
	case len(fields) != 1:
		return "", nil, invalid(fmt.Sprintf(
			"it makes %d mutations, and rules and people judge one at a time; send each by itself", len(fields)))
	}
	field := *fields[0]
	if !request.IsGitHubMutation(field.Name) || len(field.Arguments) != 1 || field.Arguments[0].Name != "input" {
		return "", nil, invalid("it is not in the form of GitHub's mutations, which take one argument, input")
	}
	input, _ := o.resolve(field.Arguments[0].Value)
	if _, isObject := input.(map[string]any); !isObject {
		return "", nil, invalid("the input of its mutation is missing, or is not an object")
	}
	if err := o.visit(field.SelectionSet, 1); err != nil {
		return "", nil, err
	}
	if o.usedVariables["input"] {
		return "", nil, invalid("it uses $input in what it selects; give that variable another name")
	}
	field.Directives = nil // rootFields has applied them
	field.Arguments = ast.ArgumentList{{Name: "input", Value: &ast.Value{Kind: ast.Variable, Raw: "input"}}}
	inputType := ast.NonNullNamedType(strings.ToUpper(field.Name[:1])+field.Name[1:]+"Input", nil)
	sent := &ast.OperationDefinition{
		Operation: ast.Mutation, SelectionSet: ast.SelectionSet{&field},
		VariableDefinitions: ast.VariableDefinitionList{{Variable: "input", Type: inputType}},
	}
	others := map[string]any{}
	for _, definition := range o.VariableDefinitions {
		if !o.usedVariables[definition.Variable] {
			continue
		}
		sent.VariableDefinitions = append(sent.VariableDefinitions, definition)
		if value, present := o.variables[definition.Variable]; present {
			others[definition.Variable] = value
		}
	}
	args = map[string]any{"input": input, "document": o.format(sent)}
	if len(others) > 0 {
		args["variables"] = others
	}
	return field.Name, args, nil
}

// rootFields returns the mutations that a selection would run.
func (o *operation) rootFields(set ast.SelectionSet, spread map[string]bool, depth int) (fields []*ast.Field, _ error) {
	if depth > maxDepth {
		return nil, tooDeep()
	}
	for _, selection := range set {
		var inner ast.SelectionSet
		switch s := selection.(type) {
		case *ast.Field:
			if !o.skips(s.Directives) && s.Name != "__typename" {
				fields = append(fields, s)
			}
		case *ast.InlineFragment:
			if !o.skips(s.Directives) {
				inner = s.SelectionSet
			}
		case *ast.FragmentSpread:
			if fragment := o.fragments[s.Name]; fragment != nil && !o.skips(s.Directives) && !spread[s.Name] {
				inner, spread[s.Name] = fragment.SelectionSet, true
			}
		}
		more, err := o.rootFields(inner, spread, depth+1)
		if err != nil {
			return nil, err
		}
		fields = append(fields, more...)
	}
	return fields, nil
}

func (o *operation) skips(directives ast.DirectiveList) bool {
	return slices.ContainsFunc(directives, func(d *ast.Directive) bool {
		var condition any
		if argument := d.Arguments.ForName("if"); argument != nil {
			condition, _ = o.resolve(argument.Value)
		}
		return d.Name == "skip" && condition != false || d.Name == "include" && condition != true
	})
}

// visit notes the fragments and variables that a selection uses, and refuses one that asks for a token.
func (o *operation) visit(set ast.SelectionSet, depth int) error {
	if depth > maxDepth {
		return tooDeep()
	}
	for _, selection := range set {
		var inner ast.SelectionSet
		var directives ast.DirectiveList
		switch s := selection.(type) {
		case *ast.Field:
			if s.Name == "tempCloneToken" {
				return invalid("tempCloneToken would hand the agent a token; leave it out, since git needs none here")
			}
			o.noteVariables(s.Arguments)
			inner, directives = s.SelectionSet, s.Directives
		case *ast.InlineFragment:
			inner, directives = s.SelectionSet, s.Directives
		case *ast.FragmentSpread:
			directives = s.Directives
			if fragment := o.fragments[s.Name]; fragment != nil && !o.usedFragments[s.Name] {
				inner, o.usedFragments[s.Name] = fragment.SelectionSet, true
			}
		}
		for _, directive := range directives {
			o.noteVariables(directive.Arguments)
		}
		if err := o.visit(inner, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (o *operation) noteVariables(arguments ast.ArgumentList) {
	var note func(*ast.Value)
	note = func(value *ast.Value) {
		if value.Kind == ast.Variable {
			o.usedVariables[value.Raw] = true
		}
		for _, child := range value.Children {
			note(child.Value)
		}
	}
	for _, argument := range arguments {
		note(argument.Value)
	}
}

// format writes a document of one operation and the fragments that visit found, without comments.
func (o *operation) format(definition *ast.OperationDefinition) string {
	document := &ast.QueryDocument{Operations: ast.OperationList{definition}}
	for _, name := range slices.Sorted(maps.Keys(o.usedFragments)) {
		document.Fragments = append(document.Fragments, o.fragments[name])
	}
	var text strings.Builder
	formatter.NewFormatter(&text, formatter.WithIndent("")).FormatQueryDocument(document)
	return strings.TrimSpace(strings.ReplaceAll(text.String(), "\n", " ")) // those in strings are escaped
}
