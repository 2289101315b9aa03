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

	raw       wire.Value
	meanings  sync.Map // the names that stay required, quoted -> what compiles that looser reading, once
	defaulted []string // in a looser reading, the required properties that it has made optional
}

// Compile reads a tool's input or output schema. An absent one allows anything.
// The draft is 2020-12 unless the schema declares another.
func Compile(raw wire.Value) (*Schema, error) { return compileAs(raw, nil) }

// meant returns the looser reading, in which the properties named by kept stay required whatever their default.
func (s *Schema) meant(kept []string) (*Schema, error) {
	once := sync.OnceValues(func() (*Schema, error) { return compileAs(s.raw, &loosener{kept: kept}) })
	compile, _ := s.meanings.LoadOrStore(fmt.Sprintf("%q", kept), once)
	return compile.(func() (*Schema, error))()
}

var errNoLooser = errors.New("the schema means just what it says")

// compileAs reads a schema to the letter if meant is nil.
func compileAs(raw wire.Value, meant *loosener) (*Schema, error) {
	var document any = true
	if len(raw) > 0 && raw.Kind() != 'n' {
		var err error
		document, err = wire.Decode(raw)
		if err != nil {
			return nil, fmt.Errorf("the schema is not strict JSON: %w", err)
		}
	}
	s := &Schema{raw: raw}
	var offerNull []map[string]any
	if meant != nil {
		var changed bool
		offerNull, changed = meant.loosen(document)
		s.defaulted = meant.dropped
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

// ArgumentsFault returns an *UnusableError if there are arguments that the schema cannot
// check, or if none could fit it.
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
// A required property may be left to its default, unless looksAt, which may be nil, is true of its name.
//
// The error is for the model, unless it is an *UnusableError. It may name keys of args, so do not log it.
func (s *Schema) CheckArguments(args map[string]any, looksAt func(name string) bool) error {
	err := s.check(args, arguments, looksAt)
	if err == nil {
		return nil
	}
	return cmp.Or(s.faultForAll(), err)
}

// CheckResult reports how a result, as wire.Decode gives it, fails the schema.
// The error holds no value from the result, and no key that the schema lacks.
func (s *Schema) CheckResult(value any) error { return s.check(value, result, nil) }

// A subject is the kind of value being checked, as errors call it.
type subject string

const (
	arguments subject = "arguments"
	result    subject = "result"
)

func (s *Schema) check(value any, of subject, looksAt func(string) bool) error {
	err := s.checkInTime(value, of)
	if _, misses := err.(mismatch); !misses {
		return err
	}
	meant, compileErr := s.meant(nil)
	if compileErr == nil && looksAt != nil {
		ignored := func(name string) bool { return !looksAt(name) }
		meant, compileErr = s.meant(slices.DeleteFunc(slices.Clone(meant.defaulted), ignored))
	}
	if compileErr != nil {
		return err
	}
	return meant.checkInTime(value, of)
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
