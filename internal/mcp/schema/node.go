package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/writehold/writehold/internal/lib/wire"
)

// MaxChain is the most references and combinators that may lead from one schema
// to another for the same value.
const MaxChain = 100

// A node is a compiled subschema, with every subschema that the validator might
// go on to, arranged by the value that it would apply to.
type node struct {
	*jsonschema.Schema

	inPlace    []*node // the same value: $ref, allOf, anyOf, oneOf, not, if…
	properties map[string]*node
	patterned  []patterned
	otherKeys  []*node // the value of a key that neither of those two names
	keyNames   []*node
	prefix     []*node // the items at the start, one each
	otherItems []*node
	everyItem  []*node

	declared map[string]bool   // names in properties or required
	folded   map[string]string // the same names, by their fold
	gap      string            // why it is one; empty if it is not
	unique   bool
	weight   int // the steps that lists in the schema add to each use of it
	numbers  int // how many numbers const and enum hold
	chain    int // the longest path along inPlace; 0 until measured, -1 meanwhile

	takesNull bool // by its type
	negates   bool // a value can fail it by matching too much
}

// A patterned is the subschema for the values whose keys match a pattern.
type patterned struct {
	*pattern
	node *node
}

type linker struct {
	nodes  map[*jsonschema.Schema]*node
	gaps   map[string]bool
	embeds bool
	err    error
}

// link builds the nodes of a compiled schema, and adjusts it to be validated. It also says why each gap is one.
func link(root *jsonschema.Schema, embeds bool) (_ *node, gaps map[string]bool, _ error) {
	l := linker{nodes: map[*jsonschema.Schema]*node{}, gaps: map[string]bool{}, embeds: embeds}
	linked := l.node(root)
	if l.err != nil {
		return nil, nil, l.err
	}
	for _, n := range l.nodes {
		if err := n.measureChain(); err != nil {
			return nil, nil, err
		}
	}
	return linked, l.gaps, nil
}

func (l *linker) node(s *jsonschema.Schema) *node {
	if n := l.nodes[s]; n != nil {
		return n
	}
	if s.Description == notePrefix {
		orNull(s)
	}
	n := &node{Schema: s, unique: s.UniqueItems}
	if why, noted := strings.CutPrefix(s.Title, notePrefix); noted {
		n.gap, l.gaps[why] = why, true
	}
	n.takesNull = s.Types != nil && slices.Contains(s.Types.ToStrings(), "null")
	n.negates = s.Not != nil || s.If != nil || s.OneOf != nil || s.MaxContains != nil
	l.nodes[s] = n
	s.Format = nil // an annotation, whatever the draft
	if s.UniqueItems {
		s.UniqueItems, s.Extensions = false, []jsonschema.SchemaExt{uniqueItems{}}
	}

	n.inPlace = l.all(s.Ref, l.dynamicTargets(s), s.AllOf, s.AnyOf, s.OneOf, s.Not, s.If, s.Then, s.Else,
		slices.Collect(maps.Values(s.DependentSchemas)))
	n.inPlace = append(n.inPlace, l.all(slices.Collect(maps.Values(s.Dependencies))...)...)
	n.otherKeys, n.keyNames = l.all(s.AdditionalProperties, s.UnevaluatedProperties), l.all(s.PropertyNames)
	n.prefix, n.otherItems = l.all(s.PrefixItems), l.all(s.Items2020, s.AdditionalItems, s.UnevaluatedItems)
	n.everyItem = l.all(s.Contains)
	if tuple, ok := s.Items.([]*jsonschema.Schema); ok {
		n.prefix = l.all(tuple)
	} else {
		n.otherItems = append(n.otherItems, l.all(s.Items)...)
	}
	if len(s.Properties)+len(s.Required)+len(s.PatternProperties) > 0 {
		l.keys(n)
	}
	if len(n.inPlace) == 0 && s.Types != nil && slices.Equal(s.Types.ToStrings(), []string{"string"}) {
		// A plain string means the same in draft-06, where the validator does
		// not copy it for content keywords that are never asserted.
		s.DraftVersion = 6
	}
	n.weigh()
	return n
}

// orNull makes s take null, as well as what it took.
func orNull(s *jsonschema.Schema) {
	rest, null := *s, new(jsonschema.Types)
	rest.Description = ""
	null.Add("null")
	*s = jsonschema.Schema{
		DraftVersion: s.DraftVersion, Location: s.Location,
		AnyOf: []*jsonschema.Schema{&rest, {DraftVersion: s.DraftVersion, Location: s.Location, Types: null}},
	}
}

// all links the schemas among the library's nil, bool, schema and list values.
func (l *linker) all(values ...any) (nodes []*node) {
	for _, value := range values {
		switch value := value.(type) {
		case *jsonschema.Schema:
			if value != nil {
				nodes = append(nodes, l.node(value))
			}
		case []*jsonschema.Schema:
			for _, s := range value {
				nodes = append(nodes, l.node(s))
			}
		}
	}
	return nodes
}

func (l *linker) keys(n *node) {
	n.properties, n.declared, n.folded = map[string]*node{}, map[string]bool{}, map[string]string{}
	for name, s := range n.Properties {
		n.properties[name] = l.node(s)
	}
	for _, name := range append(slices.Sorted(maps.Keys(n.Properties)), n.Required...) {
		n.declared[name], n.folded[wire.Fold(name)] = true, name
	}
	for p, s := range n.PatternProperties {
		n.patterned = append(n.patterned, patterned{p.(*pattern), l.node(s)})
	}
}

// dynamicTargets makes dynamic references static, which within one resource
// means the same. Across several, the cost could not be known beforehand.
func (l *linker) dynamicTargets(s *jsonschema.Schema) (targets []*jsonschema.Schema) {
	s.RecursiveAnchor = false
	if s.RecursiveRef != nil {
		targets = append(targets, s.RecursiveRef)
	}
	if s.DynamicRef != nil {
		s.DynamicRef.Anchor, targets = "", append(targets, s.DynamicRef.Ref)
	}
	if targets != nil && (l.embeds || !strings.HasPrefix(s.Location, location)) {
		l.err = errors.New("the schema has a $dynamicRef or $recursiveRef among several schema resources; use $ref")
	}
	return targets
}

// measureChain refuses a schema that leads back to itself for the same value.
// The validator would call that a mismatch, which under a not is a pass.
func (n *node) measureChain() error {
	if n.chain < 0 {
		return fmt.Errorf("the schema refers to itself without end at %s", brief(strings.TrimPrefix(n.Location, location)))
	}
	if n.chain > 0 {
		return nil
	}
	n.chain = -1
	longest := 0
	for _, next := range n.inPlace {
		if err := next.measureChain(); err != nil {
			return err
		}
		longest = max(longest, next.chain)
	}
	n.chain = longest + 1
	if n.chain > MaxChain {
		return fmt.Errorf("the schema is over the limit of %d references and combinators in a row", MaxChain)
	}
	return nil
}

// A valueSet holds decoded values, by their canonical form.
type valueSet map[string]struct{}

// add reports whether value is new to the set.
func (s valueSet) add(value any) bool {
	before := len(s)
	s[string(wire.AppendCanonical(nil, value))] = struct{}{}
	return len(s) > before
}

// uniqueItems stands in for the validator's own, whose hash is the same for
// [[1],2] and [[1,2]], so that a chosen array takes quadratic time.
type uniqueItems struct{}

func (uniqueItems) Validate(ctx *jsonschema.ValidatorContext, value any) {
	items, _ := value.([]any)
	seen := make(valueSet, len(items))
	for _, item := range items {
		if !seen.add(item) {
			ctx.AddError(&kind.UniqueItems{})
			return
		}
	}
}
