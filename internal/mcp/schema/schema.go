// Package schema checks a call's arguments and result against the JSON Schemas
// of its tool, at a bounded cost and without touching a file or the network.
package schema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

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
	gaps    []string    // why each is one

	meant func() (*Schema, error) // the looser reading; nil if this is it
}

// Compile reads a tool's input or output schema. An absent one allows anything.
// The draft is 2020-12 unless the schema declares another.
func Compile(raw wire.Value) (*Schema, error) {
	s, err := compileAs(raw, false)
	if err == nil {
		s.meant = sync.OnceValues(func() (*Schema, error) { return compileAs(raw, true) })
	}
	return s, err
}

var errNoLooser = errors.New("the schema means just what it says")

func compileAs(raw wire.Value, meant bool) (*Schema, error) {
	var document any = true
	if len(raw) > 0 && raw.Kind() != 'n' {
		var err error
		document, err = wire.Decode(raw)
		if err != nil {
			return nil, fmt.Errorf("the schema is not strict JSON: %w", err)
		}
	}
	var offerNull []map[string]any
	if meant {
		var changed bool
		offerNull, changed = loosen(document)
		if !changed {
			return nil, errNoLooser
		}
	}
	tidied, err := tidy(document)
	if err != nil {
		return nil, err
	}
	for _, schema := range offerNull {
		schema[nullNote] = notePrefix
	}
	s := &Schema{}
	patterns := s.patternCompiler()
	tidied.markGaps(document, patterns)
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(tidied.draft)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // knows no scheme, so loads nothing
	compiler.UseRegexpEngine(patterns)
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, explainSchema(err)
	}
	var gaps map[string]bool
	s.root, gaps, err = link(compiled, tidied.embeds)
	if err != nil {
		return nil, err
	}
	if s.root.gap != "" {
		return nil, errors.New(s.root.gap) // every value would reach it
	}
	s.gaps = slices.Sorted(maps.Keys(gaps))
	s.yesOrNo = &jsonschema.Schema{Not: &jsonschema.Schema{Not: compiled}}
	return s, nil
}

// ArgumentsFault returns an *UnusableError if there are arguments that the schema cannot check, or if none could fit it.
func (s *Schema) ArgumentsFault() error {
	if len(s.gaps) > 0 {
		return &UnusableError{s.gaps[0]}
	}
	return s.faultForAll()
}

// faultForAll says why no change of the arguments would help, if that is so.
func (s *Schema) faultForAll() error {
	root := s.root.Schema
	if root.Bool != nil && !*root.Bool || root.Types != nil && !slices.Contains(root.Types.ToStrings(), "object") {
		return &UnusableError{"it allows no object, which arguments always are"}
	}
	if _, err := survey(s.root, map[string]any{}, arguments); err != nil {
		return &UnusableError{fmt.Sprintf("checking anything against it is over the limit of %d steps", MaxSteps)}
	}
	return nil
}

// CheckArguments reports how args, as wire.Decode gives them, fail the schema.
// It also refuses a key that differs from a declared property only by case,
// which rules would not see and a Go server would read as that property.
//
// The error is for the model, unless it is an *UnusableError. It may name keys of args, so do not log it.
func (s *Schema) CheckArguments(args map[string]any) error {
	err := s.check(args, arguments)
	if err == nil {
		return nil
	}
	return cmp.Or(s.faultForAll(), err)
}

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
	err := s.checkInTime(value, of)
	if _, misses := err.(mismatch); !misses || s.meant == nil {
		return err
	}
	if meant, compileErr := s.meant(); compileErr == nil {
		return meant.check(value, of)
	}
	return err
}

// A mismatch says where a value fails.
type mismatch struct{ error }

func (s *Schema) checkInTime(value any, of subject) error {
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
	found, err := survey(s.root, value, of)
	if err != nil {
		return err
	}
	fits := s.yesOrNo.Validate(value) == nil
	switch {
	case found.gap != "" && (fits || found.negates): // a gap takes anything, which under a not makes a value fail
		return &UnusableError{found.gap}
	case fits:
		return nil
	}
	var invalid *jsonschema.ValidationError
	if found.steps > maxExplainedSteps || !errors.As(s.root.Validate(value), &invalid) {
		return mismatch{fmt.Errorf("%s: does not match the schema, and is too large to say where", of)}
	}
	return mismatch{explain(invalid, s.root, value, of)}
}
