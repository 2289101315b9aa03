package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A shape is what may be written in one place: how to read it, and its JSON
// Schema. Having both in one value keeps editors and the loader in step.
type shape[T any] struct {
	read   func(*reader, *node) T
	schema schema
}

type schema = map[string]any

// A key is one key of a mapping, bound to the field that it is read into.
type key struct {
	name, description string
	schema            schema // nil for a key that is recognised only to be refused
	read              func(*reader, *node)
}

type keys []key

// field declares a key. Editors show its description, and docs/reference/keys.md is generated from it.
// The description may end with "See PAGE.md." and then with "Default: VALUE."
func field[T any](k *keys, name, description string, value shape[T], into *T) {
	*k = append(*k, key{name, description, value.schema, func(r *reader, n *node) { *into = value.read(r, n) }})
}

func (k *keys) refuse(name, fix string) {
	message := strconv.Quote(name) + " is not a key here"
	*k = append(*k, key{name: name, read: func(r *reader, n *node) { r.fail(n.line, message, fix) }})
}

func keysOf[T any](declare func(*keys, *T), into *T) (k keys) {
	declare(&k, into)
	return k
}

// object is a mapping with the keys that declare gives it. Declare only binds them to fields: it sets none.
func object[T any](declare func(*keys, *T)) shape[T] {
	properties := schema{}
	var names []string
	for _, k := range keysOf(declare, new(T)) {
		if k.schema != nil {
			described := maps.Clone(k.schema)
			described["description"] = k.description
			properties[k.name], names = described, append(names, k.name)
		}
	}
	// Declaring keys is slow, and a policy may have thousands of one mapping, so declared ones are used again.
	type blank struct {
		value T
		keys  keys
	}
	blanks := sync.Pool{New: func() any {
		f := new(blank)
		f.keys = keysOf(declare, &f.value)
		return f
	}}
	return shape[T]{
		schema: schema{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false},
		read: func(r *reader, n *node) (t T) {
			f := blanks.Get().(*blank)
			defer blanks.Put(f)
			known := f.keys
			for _, entry := range r.mapping(n) {
				if i := slices.IndexFunc(known, func(k key) bool { return k.name == entry.key }); i >= 0 {
					known[i].read(r, entry)
					continue
				}
				r.fail(entry.line, fmt.Sprintf("unknown key %q in %s", entry.key, n.key),
					DidYouMean(entry.key, names, "the keys here are "+strings.Join(names, ", ")))
			}
			t, f.value = f.value, *new(T)
			return t
		},
	}
}

func (s shape[T]) requiring(names ...string) shape[T] {
	stricter := maps.Clone(s.schema)
	stricter["type"], stricter["required"] = "object", names
	return shape[T]{schema: stricter, read: func(r *reader, n *node) T {
		for _, name := range names {
			if n.form == null || n.form == mapping && n.child(name) == nil {
				r.fail(n.line, fmt.Sprintf("this entry (%s) has no %s", n.key, name), "add "+name+":")
			}
		}
		return s.read(r, n)
	}}
}

// then passes what has been read through change.
func then[T, V any](s shape[T], change func(T) V) shape[V] {
	return shape[V]{schema: s.schema, read: func(r *reader, n *node) V { return change(s.read(r, n)) }}
}

// orShort also accepts a short form: anything that is not a mapping.
func orShort[T, V any](long shape[T], short shape[V], in func(*T) *V) shape[T] {
	return shape[T]{schema: schema{"anyOf": []schema{short.schema, long.schema}}, read: func(r *reader, n *node) (t T) {
		if n.form == mapping {
			return long.read(r, n)
		}
		*in(&t) = short.read(r, n)
		return t
	}}
}

func (r *reader) mapping(n *node) []*node {
	if n.form == scalar || n.form == sequence {
		r.fail(n.line, n.key+" must hold keys and values", "write each as key: value, indented below it")
		return nil
	}
	return n.children
}

func byName[T any](value shape[T]) shape[map[string]T] {
	return shape[map[string]T]{
		schema: schema{"type": []string{"object", "null"}, "additionalProperties": value.schema},
		read: func(r *reader, n *node) map[string]T {
			values := map[string]T{}
			for _, entry := range r.mapping(n) {
				if strings.TrimSpace(entry.key) == "" {
					r.fail(entry.line, "a name in "+n.key+" is empty", "give it one")
				}
				values[entry.key] = value.read(r, entry)
			}
			return values
		},
	}
}

// list takes a lone item as a list of one.
func list[T any](item shape[T]) shape[[]T] {
	return shape[[]T]{
		schema: schema{"anyOf": []schema{{"type": []string{"array", "null"}, "items": item.schema}, item.schema}},
		read: func(r *reader, n *node) (items []T) {
			if n.form == scalar || n.form == mapping {
				return []T{item.read(r, n)}
			}
			for _, child := range n.children {
				items = append(items, item.read(r, child))
			}
			return items
		},
	}
}

// filled refuses an empty list, where leaving the key out means something else.
func filled[T any](items shape[[]T]) shape[[]T] {
	return shape[[]T]{schema: items.schema, read: func(r *reader, n *node) []T {
		if n.form != scalar && len(n.children) == 0 {
			r.fail(n.line, n.key+" is empty", "list at least one, or remove the key")
		}
		return items.read(r, n)
	}}
}

// set is a list in which order and repeats mean nothing, and so are no part of the canonical form.
func set[T cmp.Ordered](item shape[T]) shape[[]T] { return then(list(item), sortedSet) }

// sortedSet returns a sorted copy without repeats; nil if it is empty.
func sortedSet[S ~[]E, E cmp.Ordered](items S) S {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// unordered is a list of mappings, which the canonical form has in the order of their names.
func unordered[T any](item shape[T], name func(T) string) shape[[]T] {
	return then(list(item), func(items []T) []T {
		slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(name(a), name(b)) })
		return items
	})
}

func pointer[T any](value shape[T]) shape[*T] { return then(value, func(t T) *T { return &t }) }

// single reads one scalar that is not blank. For text that it refuses, parse
// returns the fix. The text is not repeated, since it may be a secret.
func single[T any](s schema, what string, parse func(string) (T, string)) shape[T] {
	return shape[T]{schema: s, read: func(r *reader, n *node) (value T) {
		fix := "write one value, in quotes if it starts with [ or {"
		switch {
		case n.form == null || n.form == scalar && strings.TrimSpace(n.text) == "":
			r.fail(n.line, n.key+" has no value", "give it "+what+", or remove it")
			return value
		case n.form == scalar:
			value, fix = parse(n.text)
		}
		if fix != "" {
			r.fail(n.line, n.key+" must be "+what, fix)
		}
		return value
	}}
}

// passing is text that is taken as it is, if it passes the test.
func passing(s schema, what, fix string, test func(string) bool) shape[string] {
	return single(s, what, func(text string) (string, string) {
		if !test(text) {
			return "", fix
		}
		return text, ""
	})
}

var (
	anyScalar = schema{"type": []string{"string", "number", "boolean"}}
	anyString = schema{"type": "string"}

	text     = single(anyScalar, "text", func(s string) (string, string) { return strings.TrimSpace(s), "" })
	textList = list(text)
	textSet  = set(text)

	duration, durationOrZero = durationShape(false), durationShape(true)
)

// verbatim is text for another program, which may be empty or spell null.
var verbatim = shape[string]{schema: anyScalar, read: func(r *reader, n *node) string {
	if n.form == sequence || n.form == mapping || n.form == null && n.text == "" {
		r.fail(n.line, n.key+" must be text", `put the value in quotes; "" is an empty one`)
	}
	return n.text
}}

var boolean = single(schema{"type": "boolean"}, "true or false", func(s string) (bool, string) {
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true, ""
	case "false", "no", "off":
		return false, ""
	}
	return false, "write one of the two"
})

func integer(least, most int) shape[int] {
	return single(schema{"type": "integer", "minimum": least, "maximum": most}, "a whole number", func(s string) (int, string) {
		if n, err := strconv.Atoi(s); err == nil && least <= n && n <= most {
			return n, ""
		}
		return 0, fmt.Sprintf("write one from %d to %d", least, most)
	})
}

func durationShape(mayBeZero bool) shape[Duration] {
	s := schema{"anyOf": []schema{{"type": "string", "pattern": `^(0|([0-9.]+(y|w|d|h|m|s|ms|us|µs|ns))+)$`}, {"const": 0}}}
	return single(s, "a duration", func(s string) (d Duration, fix string) {
		if d.UnmarshalText([]byte(s)) != nil {
			return 0, "write it like 45s, 1h30m, 7d or 7y, up to 292y"
		}
		if d == 0 && !mayBeZero {
			return 0, "make it longer than 0s"
		}
		return d, ""
	})
}

// oneOf accepts its words in any letter case.
func oneOf[T ~string](words ...T) shape[T] {
	names := make([]string, len(words))
	for i, word := range words {
		names[i] = string(word)
	}
	return single(schema{"enum": names}, strings.Join(names, " or "), func(s string) (T, string) {
		if word := T(strings.ToLower(s)); slices.Contains(words, word) {
			return word, ""
		}
		return "", DidYouMean(s, names, "write it exactly so")
	})
}
