// Package schema checks a call's arguments and result against the JSON Schemas
// of its tool, at a bounded cost and without touching a file or the network.
package schema

import (
	"errors"
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/writehold/writehold/internal/lib/wire"
)

// location is the made-up address of the schema being compiled.
const location = "writehold://tool/schema"

// A Schema is a compiled JSON Schema. It may be used by many goroutines.
type Schema struct {
	root *node
	// yesOrNo is root under two nots. There the validator stops early and
	// collects no explanations, which for a large value could fill the memory.
	yesOrNo *jsonschema.Schema
	clock   *matchClock // nil if every pattern runs in linear time
}

// Compile reads a tool's input or output schema. An absent one allows anything.
// The draft is 2020-12 unless the schema declares another.
func Compile(raw wire.Value) (*Schema, error) {
	var document any = true
	if len(raw) > 0 && raw.Kind() != 'n' {
		var err error
		document, err = wire.Decode(raw)
		if err != nil {
			return nil, fmt.Errorf("the schema is not strict JSON: %w", err)
		}
	}
	tidied, err := tidy(document)
	if err != nil {
		return nil, err
	}
	s := &Schema{}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(tidied.draft)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // knows no scheme, so loads nothing
	compiler.UseRegexpEngine(s.patternCompiler())
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, explainSchema(err)
	}
	s.root, err = link(compiled, tidied.embeds)
	if err != nil {
		return nil, err
	}
	s.yesOrNo = &jsonschema.Schema{Not: &jsonschema.Schema{Not: compiled}}
	return s, nil
}

// CheckArguments reports how args, as wire.Decode gives them, fail the schema.
// It also refuses a key that differs from a declared property only by case,
// which rules would not see and a Go server would read as that property.
//
// The error is for the model. It may name keys of args, so do not log it.
func (s *Schema) CheckArguments(args map[string]any) error { return s.check(args, arguments) }

// CheckResult reports how a result, as wire.Decode gives it, fails the schema.
// The error holds no value from the result, and no key that the schema lacks.
func (s *Schema) CheckResult(value any) error { return s.check(value, result) }

// A subject is the kind of value being checked, as errors call it.
type subject string

const (
	arguments subject = "arguments"
	result    subject = "result"
)

func (s *Schema) check(value any, of subject) error {
	if s.clock == nil {
		return s.validate(value, of)
	}
	s.clock.turn.Lock()
	defer s.clock.turn.Unlock()
	s.clock.spent, s.clock.gaveUp = 0, false
	if err := s.validate(value, of); !s.clock.gaveUp {
		return err
	}
	return ErrMatchLimit
}

func (s *Schema) validate(value any, of subject) error {
	steps, err := survey(s.root, value, of)
	if err != nil {
		return err
	}
	if s.yesOrNo.Validate(value) == nil {
		return nil
	}
	var invalid *jsonschema.ValidationError
	if steps > maxExplainedSteps || !errors.As(s.root.Validate(value), &invalid) {
		return fmt.Errorf("%s: does not match the schema, and is too large to say where", of)
	}
	return explain(invalid, s.root, value, of)
}
