package kubernetes

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/writehold/writehold/internal/lib/wire"
)

// This file works out what a patch makes of an object, for when the server will not say.

// The media types of patches.
const (
	jsonPatch      = "application/json-patch+json"
	mergePatch     = "application/merge-patch+json"
	strategicPatch = "application/strategic-merge-patch+json"
	applyPatch     = "application/apply-patch+yaml"
)

// applySteps applies a JSON patch, and returns nil if it does not fit.
func applySteps(object any, steps []any) any {
	// Each copy can double the object.
	if slices.ContainsFunc(steps, func(step any) bool { return wire.At(step, "op") == "copy" }) {
		return nil
	}
	patch, err := jsonpatch.DecodePatch(encode(steps))
	if err != nil {
		return nil
	}
	text, err := patch.Apply(encode(object))
	if err != nil {
		return nil
	}
	after, _ := wire.Decode(text)
	return after
}

// mergeKeys tell apart the items of those lists of built-in objects that a patch adds to, and does not replace.
// A list is found by its name, or by its parent's and its own. The items of finalizers are their own keys.
var mergeKeys = map[string]string{
	"containers": "name", "initContainers": "name", "ephemeralContainers": "name", "env": "name", "volumes": "name",
	"imagePullSecrets": "name", "secrets": "name", "webhooks": "name", "matchConditions": "name", "variables": "name",
	"resourceClaims": "name", "schedulingGates": "name", "volumeMounts": "mountPath", "volumeDevices": "devicePath",
	"hostAliases": "ip", "topologySpreadConstraints": "topologyKey", "ownerReferences": "uid", "conditions": "type",
	"containers.ports": "containerPort", "initContainers.ports": "containerPort",
	"spec.ports": "port", "finalizers": "",
}

// A merger applies a merge patch. A strategic one also merges lists, and obeys the names that begin with $.
type merger struct{ strategic bool }

func (m merger) merge(name string, before, patch any) any {
	changes, isObject := patch.(map[string]any)
	if !isObject {
		return patch
	}
	was, _ := before.(map[string]any)
	after := map[string]any{}
	if !m.strategic || changes["$patch"] != "replace" {
		maps.Copy(after, was)
	}
	if retained, set := changes["$retainKeys"].([]any); set && m.strategic {
		maps.DeleteFunc(after, func(key string, _ any) bool { return !slices.Contains(retained, any(key)) })
	}
	for key, change := range changes {
		items, isList := change.([]any)
		mergeKey, merges := mergeKeys[name+"."+key]
		if !merges {
			mergeKey, merges = mergeKeys[key]
		}
		switch {
		case m.strategic && strings.HasPrefix(key, "$"):
		case change == nil, m.strategic && wire.At(change, "$patch") == "delete":
			delete(after, key)
		case m.strategic && isList && merges:
			old, _ := after[key].([]any)
			after[key] = m.mergeList(key, mergeKey, old, items)
		default:
			after[key] = m.merge(key, after[key], change)
		}
	}
	for key, change := range changes {
		directive, list, _ := strings.Cut(key, "/")
		items, isList := after[list].([]any)
		if gone, _ := change.([]any); m.strategic && isList && directive == "$deleteFromPrimitiveList" {
			unwanted := positions(gone, "")
			isUnwanted := func(item any) bool { return unwanted[keyOf(item, "")] > 0 }
			after[list] = slices.DeleteFunc(slices.Clone(items), isUnwanted)
		}
	}
	return after
}

func (m merger) mergeList(name, mergeKey string, before, patch []any) []any {
	replaces := func(item any) bool { return wire.At(item, "$patch") == "replace" }
	if slices.ContainsFunc(patch, replaces) {
		return slices.DeleteFunc(slices.Clone(patch), replaces)
	}
	after, at := slices.Clone(before), positions(before, mergeKey)
	for _, item := range patch {
		position := at[keyOf(item, mergeKey)]
		if position == 0 {
			after = append(after, nil)
			position = len(after)
		}
		after[position-1] = m.merge(name, after[position-1], item)
		if wire.At(item, "$patch") == "delete" {
			after[position-1] = nil
		}
	}
	return slices.DeleteFunc(after, func(item any) bool { return item == nil })
}

// positions count from 1.
func positions(items []any, mergeKey string) map[string]int {
	at := map[string]int{}
	for i, item := range items {
		at[keyOf(item, mergeKey)] = i + 1
	}
	return at
}

func keyOf(item any, mergeKey string) string {
	if mergeKey != "" {
		item = wire.At(item, mergeKey)
	}
	return string(wire.AppendCanonical(nil, item))
}

// withoutOwned takes from an object all that only this manager has applied. A server-side
// apply removes whatever of that it does not set again, so it is a merge into what is left.
func withoutOwned(object, applied any, manager string) any {
	var own any
	var others []any
	entries, _ := wire.At(object, "metadata", "managedFields").([]any)
	for _, entry := range entries {
		if wire.At(entry, "manager") == manager && wire.At(entry, "operation") == "Apply" {
			own = wire.At(entry, "fieldsV1")
		} else {
			others = append(others, wire.At(entry, "fieldsV1"))
		}
	}
	return release(object, applied, own, others)
}

// release follows sets of managed fields, in which "f:NAME" is a field, and "k:JSON" or "v:JSON" is an item.
func release(value, applied, own any, others []any) any {
	fields, _ := own.(map[string]any)
	for step, inner := range fields {
		child, replace := locate(value, step)
		if child == nil {
			continue
		}
		var sharers []any
		for _, other := range others {
			if set := wire.At(other, step); set != nil {
				sharers = append(sharers, set)
			}
		}
		setAgain, _ := locate(applied, step)
		below, _ := inner.(map[string]any)
		if setAgain == nil && sharers == nil && (len(below) == 0 || below["."] != nil) {
			value = replace(nil)
		} else {
			value = replace(release(child, setAgain, inner, sharers))
		}
	}
	return value
}

// locate returns the part of value that a step names, and a way to get value with another there, or none for nil.
func locate(value any, step string) (child any, replace func(any) any) {
	form, name, _ := strings.Cut(step, ":")
	if object, _ := value.(map[string]any); form == "f" {
		return object[name], func(with any) any {
			object = maps.Clone(object)
			object[name] = with
			if with == nil {
				delete(object, name)
			}
			return object
		}
	}
	key, _ := wire.Decode([]byte(name))
	items, _ := value.([]any)
	i := slices.IndexFunc(items, func(item any) bool {
		fields, _ := key.(map[string]any)
		for name, want := range fields {
			// A key such as a port's protocol may be left to its default.
			if got := wire.At(item, name); got != nil && !reflect.DeepEqual(got, want) {
				return false
			}
		}
		return form == "k" || form == "v" && reflect.DeepEqual(item, key)
	})
	if i < 0 {
		return nil, nil
	}
	return items[i], func(with any) any {
		if with == nil {
			return slices.Concat(items[:i], items[i+1:])
		}
		return slices.Concat(items[:i], []any{with}, items[i+1:])
	}
}
