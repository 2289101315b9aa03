package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/writehold/writehold/internal/lib/escape"
)

// How much an error says.
const (
	maxProblems = 3
	maxListed   = 12
	maxQuoted   = 120 // characters of one name, constant or pattern
)

// A problem is one place where a value fails. What it expects is worded from
// the schema alone: the validator's own messages quote the value.
type problem struct {
	path     []string
	expected string
	mismatch bool // of type or constant, which tells the branches of a union apart
}

func explain(invalid *jsonschema.ValidationError, root *node, value any, of subject) error {
	found := problems(invalid)
	slices.SortFunc(found, func(a, b problem) int {
		return cmp.Or(slices.Compare(a.path, b.path), strings.Compare(a.expected, b.expected))
	})
	var lines []string
	for _, p := range found[:min(len(found), maxProblems)] {
		if of == result {
			p.path = root.mask(p.path, value)
		}
		lines = append(lines, place(of, p.path)+": "+p.expected)
	}
	lines = slices.Compact(lines)
	if len(found) > maxProblems {
		lines = append(lines, fmt.Sprintf("and %d more", len(found)-maxProblems))
	}
	return errors.New(strings.Join(lines, "; "))
}

func problems(e *jsonschema.ValidationError) (found []problem) {
	at := func(key string) []string { return append(slices.Clip(e.InstanceLocation), key) }
	switch k := e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range e.Causes {
			found = append(found, problems(cause)...)
		}
		return found
	case *kind.AnyOf, *kind.OneOf:
		if len(e.Causes) > 0 {
			return nearestBranch(e)
		}
	case *kind.AdditionalProperties:
		for _, key := range k.Properties {
			found = append(found, problem{path: at(key), expected: "is not a known property"})
		}
		return found
	case *kind.Type, *kind.Const, *kind.Enum:
		return []problem{{e.InstanceLocation, expectation(k), true}}
	case *kind.PropertyNames:
		// The validator's path for this one is overwritten as it goes on.
		return []problem{{expected: "holds a key that propertyNames does not allow"}}
	}
	return []problem{{path: e.InstanceLocation, expected: expectation(e.ErrorKind)}}
}

// nearestBranch explains a union by the branch that was most likely meant, or,
// if the value is of none of their types, by listing them.
func nearestBranch(union *jsonschema.ValidationError) []problem {
	var nearest []problem
	var choices []string
	depth, least := len(union.InstanceLocation), 0
	for _, branch := range union.Causes {
		found := problems(branch)
		if len(found) == 1 && found[0].mismatch && len(found[0].path) == depth {
			choice := strings.TrimPrefix(found[0].expected, "must be ")
			if choice != "null" || !slices.ContainsFunc(choices, func(c string) bool { return strings.Contains(c, choice) }) {
				choices = append(choices, choice)
			}
			continue
		}
		distance := len(found)
		for _, p := range found {
			if p.mismatch && len(p.path) == depth+1 {
				distance += 2
			}
		}
		if nearest == nil || distance < least {
			nearest, least = found, distance
		}
	}
	if nearest != nil {
		return nearest
	}
	return []problem{{union.InstanceLocation, "must be " + list(slices.Compact(choices), " or ", func(s string) string { return s }), true}}
}

func expectation(failure jsonschema.ErrorKind) string {
	quoted := func(name string) string { return brief(name) }
	switch k := failure.(type) {
	case *kind.Type:
		return "must be " + strings.Join(k.Want, " or ")
	case *kind.Const:
		return "must be " + brief(k.Want)
	case *kind.Enum:
		return "must be one of " + list(k.Want, ", ", brief)
	case *kind.Required:
		return "must have " + list(k.Missing, ", ", quoted)
	case *kind.Dependency:
		return "must have " + list(k.Missing, ", ", quoted) + " along with " + brief(k.Prop)
	case *kind.DependentRequired:
		return "must have " + list(k.Missing, ", ", quoted) + " along with " + brief(k.Prop)
	case *kind.Pattern:
		return "must match the pattern " + shorten(k.Want)
	case *kind.Minimum:
		return "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimal(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(k.Want)
	case *kind.MinLength:
		return fmt.Sprintf("must have at least %d characters", k.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("must have at most %d characters", k.Want)
	case *kind.MinItems:
		return fmt.Sprintf("must have at least %d items", k.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("must have at most %d items", k.Want)
	case *kind.MinProperties:
		return fmt.Sprintf("must have at least %d properties", k.Want)
	case *kind.MaxProperties:
		return fmt.Sprintf("must have at most %d properties", k.Want)
	case *kind.UniqueItems:
		return "must not repeat an item"
	case *kind.OneOf:
		return "must match only one of the schemas in oneOf"
	case *kind.FalseSchema, *kind.Not:
		return "is not allowed"
	}
	return "must satisfy " + shorten(strings.Join(failure.KeywordPath(), "/"))
}

// mask hides the keys of a path that the schema does not declare. In a map from
// names to balances, the keys are part of what is being withheld.
func (n *node) mask(path []string, value any) []string {
	declared := n.allDeclared(map[*node]bool{}, map[string]bool{})
	masked := slices.Clone(path)
	for i, key := range path {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[key]
			if !declared[key] {
				masked[i] = "*"
			}
		case []any:
			index, _ := strconv.Atoi(key)
			value = parent[index]
		}
	}
	return masked
}

func (n *node) allDeclared(seen map[*node]bool, names map[string]bool) map[string]bool {
	if seen[n] {
		return names
	}
	seen[n] = true
	for name, property := range n.properties {
		names[name] = true
		property.allDeclared(seen, names)
	}
	for _, p := range n.patterned {
		p.node.allDeclared(seen, names)
	}
	for _, next := range slices.Concat(n.inPlace, n.otherKeys, n.prefix, n.otherItems, n.everyItem) {
		next.allDeclared(seen, names)
	}
	return names
}

// explainSchema words the compiler's refusal of a schema.
func explainSchema(err error) error {
	var load *jsonschema.LoadURLError
	var malformed *jsonschema.SchemaValidationError
	var invalid *jsonschema.ValidationError
	switch {
	case errors.As(err, &load):
		return errors.New("the schema has a $ref to another document, which writehold never loads; the server must put it in $defs")
	case errors.As(err, &malformed) && errors.As(malformed.Err, &invalid):
		return fmt.Errorf("not a valid JSON Schema: %w", explain(invalid, nil, nil, "schema"))
	}
	return errors.New("not a valid JSON Schema: " + shorten(strings.ReplaceAll(err.Error(), location, "")))
}

func place(of subject, path []string) string {
	return shorten(strings.Join(append([]string{string(of)}, path...), "."))
}

func list[T any](items []T, separator string, word func(T) string) string {
	var words []string
	for _, item := range items[:min(len(items), maxListed)] {
		words = append(words, word(item))
	}
	if len(items) > maxListed {
		words = append(words, fmt.Sprintf("%d more", len(items)-maxListed))
	}
	return strings.Join(words, separator)
}

// brief returns a decoded value as short, inert JSON.
func brief(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // a decoded value always encodes
	return shorten(strings.TrimSpace(text.String()))
}

func shorten(text string) string { return escape.Excerpt(text, maxQuoted) }

func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return shorten(number.FloatString(digits))
}
