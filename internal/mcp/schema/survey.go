package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/writehold/writehold/internal/lib/wire"
)

// MaxSteps bounds the work of one check. A step is about the work of applying
// one subschema to one small value.
const MaxSteps = 4_000_000

// maxExplainedSteps bounds the checks whose failures are located and described.
const maxExplainedSteps = 400_000

// ErrTooCostly reports a check that was refused before it began.
var ErrTooCostly = fmt.Errorf("checking this against the schema is over the limit of %d steps; use a smaller or less deeply nested value", MaxSteps)

// A surveyor goes over a value once, before the validator does, with all the
// subschemas that might apply to each part. The validator cannot be stopped
// midway, so this is where its cost is bounded. Seeing all of an object's
// subschemas together is also what tells a declared key from a look-alike.
type surveyor struct {
	of subject
	findings
	// stack holds the subschemas of the current value after those of its
	// parents. One that can be reached in two ways is there twice.
	stack []*node
}

// findings are what a survey learns of a value.
type findings struct {
	steps   int    // an upper bound on those of validating it
	gap     string // why one of the subschemas that it reaches is a gap; empty if none is
	negates bool   // it reaches one that it can fail by matching too much
}

var surveyors = sync.Pool{New: func() any { return new(surveyor) }}

func survey(root *node, value any, of subject) (found findings, err error) {
	s := surveyors.Get().(*surveyor)
	s.of, s.findings, s.stack = of, findings{}, append(s.stack[:0], root)
	err = s.value(value, 0, 0)
	if err == nil {
		defer surveyors.Put(s) // a refusal may have grown the stack too far to keep
	}
	return s.findings, err
}

// value surveys a value whose subschemas begin at stack[from], and pops them.
func (s *surveyor) value(value any, from, depth int) (err error) {
	if from == len(s.stack) {
		return nil
	}
	gap, offeredNull := "", false
	for i := from; i < len(s.stack); i++ {
		n := s.stack[i]
		if n.gap != "" {
			gap = max(gap, n.gap)
		}
		offeredNull, s.negates = offeredNull || value == nil && n.takesNull, s.negates || n.negates
		// Each failure copies its path, so depth has a cost too.
		s.steps += n.cost(value) + len(n.inPlace) + depth/8
		if s.steps > MaxSteps {
			return ErrTooCostly
		}
		s.stack = append(s.stack, n.inPlace...)
	}
	if gap != "" && !offeredNull {
		s.gap = max(s.gap, gap) // the same one each time, whatever the order of the keys
	}
	switch value := value.(type) {
	case map[string]any:
		err = s.object(value, s.stack[from:], depth+1)
	case []any:
		err = s.array(value, s.stack[from:], depth+1)
	}
	s.stack = s.stack[:from]
	return err
}

func (s *surveyor) object(object map[string]any, nodes []*node, depth int) error {
	from := len(s.stack)
	for key, value := range object {
		for _, n := range nodes {
			s.stack = append(s.stack, n.keyNames...)
		}
		s.steps += len(nodes) * len(key) / 256
		if s.steps > MaxSteps {
			return ErrTooCostly
		}
		if s.of == arguments {
			if err := lookAlike(key, nodes); err != nil {
				return err
			}
		}
		if len(s.stack) > from {
			if err := s.value(key, from, depth); err != nil {
				return err
			}
		}
		for _, n := range nodes {
			if err := s.pushProperty(n, key); err != nil {
				return err
			}
		}
		if err := s.value(value, from, depth); err != nil {
			return within(key, err)
		}
	}
	return nil
}

func (s *surveyor) pushProperty(n *node, key string) error {
	before := len(s.stack)
	if property := n.properties[key]; property != nil {
		s.stack = append(s.stack, property)
	}
	for _, p := range n.patterned {
		s.steps += p.cost(key)
		if s.steps > MaxSteps {
			return ErrTooCostly
		}
		if p.MatchString(key) {
			s.stack = append(s.stack, p.node)
		}
	}
	if len(s.stack) == before {
		s.stack = append(s.stack, n.otherKeys...)
	}
	return nil
}

func (s *surveyor) array(items []any, nodes []*node, depth int) error {
	from := len(s.stack)
	for i, item := range items {
		for _, n := range nodes {
			s.stack = append(s.stack, n.everyItem...)
			if i < len(n.prefix) {
				s.stack = append(s.stack, n.prefix[i])
			} else {
				s.stack = append(s.stack, n.otherItems...)
			}
		}
		if err := s.value(item, from, depth); err != nil {
			return within(strconv.Itoa(i), err)
		}
	}
	return nil
}

// A caseError is a key that differs from a declared property only by case.
type caseError struct {
	path     []string
	declared string
}

func (e *caseError) Error() string {
	return fmt.Sprintf("%s: differs only by case from %s; use that spelling", place(arguments, e.path), brief(e.declared))
}

func lookAlike(key string, nodes []*node) error {
	declares, declaresAny := func(n *node) bool { return n.declared[key] }, func(n *node) bool { return n.folded != nil }
	if slices.ContainsFunc(nodes, declares) || !slices.ContainsFunc(nodes, declaresAny) {
		return nil
	}
	folded := wire.Fold(key)
	for _, n := range nodes {
		if name, ok := n.folded[folded]; ok {
			return &caseError{[]string{key}, name}
		}
	}
	return nil
}

// within adds to an error's path on the way out, so that success builds none.
func within(key string, err error) error {
	if e, ok := err.(*caseError); ok {
		e.path = slices.Insert(e.path, 0, key)
	}
	return err
}

// weigh works out the part of a node's cost that is the same for every value.
func (n *node) weigh() {
	var constants []any
	if n.Enum != nil {
		constants = n.Enum.Values
	}
	if n.Const != nil {
		constants = append(slices.Clip(constants), *n.Const)
	}
	listed := len(n.Required) + len(n.Dependencies) + len(n.DependentSchemas)
	for _, names := range n.DependentRequired {
		listed += 1 + len(names)
	}
	for _, dependency := range n.Dependencies {
		names, _ := dependency.([]string)
		listed += len(names)
	}
	n.weight = 1 + listed/8 + len(constants)/32
	for _, constant := range constants {
		switch constant.(type) {
		case json.Number:
			n.numbers += size(constant)
		case map[string]any, []any:
			n.weight += size(constant)
		}
	}
}

// cost is the steps of applying n to value, leaving out n's subschemas.
func (n *node) cost(value any) int {
	steps := n.weight
	switch value := value.(type) {
	case string:
		steps += len(value) / 512
		if n.Pattern != nil {
			steps += n.Pattern.(*pattern).cost(value)
		}
	case json.Number:
		steps += size(value) * (1 + 2*n.numbers)
	case map[string]any:
		steps += len(value) / 4
	case []any:
		steps += len(value) / 4
		if n.unique {
			steps += size(value)
		}
	}
	return steps
}

// size is the steps of reading the whole of a value.
func size(value any) int {
	steps := 1
	switch value := value.(type) {
	case string:
		steps += len(value) / 256
	case json.Number: // compared as exact fractions, so an exponent is written out
		steps += len(value) / 16
		if strings.ContainsRune(string(value), 'e') || strings.ContainsRune(string(value), 'E') {
			steps += 8
		}
	case map[string]any:
		for key, member := range value {
			steps += 1 + len(key)/256 + size(member)
		}
	case []any:
		for _, item := range value {
			steps += size(item)
		}
	}
	return steps
}
