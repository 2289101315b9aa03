package kubernetes

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/wire"
)

// An approval holds only while its preview stays the same. This file takes
// out what differs from one look to the next though nobody changed anything.

const generated = "(generated)"

// hideGenerated replaces what the server, or a webhook, makes up anew in each dry run.
func (w write) hideGenerated(ctx context.Context, k *preview.Kubernetes) {
	again, err := w.dryRun(ctx)
	if err != nil {
		again = k.After
	}
	given := map[any]bool{}
	note := func(_ string, value any) { given[value] = true }
	// The server's own notes hold the time of the last write, which a dry run in the same second makes up again.
	wire.EachValue(w.dropServersNotes(clone(k.Before)), note)
	wire.EachValue(w.args["body"], note)
	var hide func(name string, first, second any) any
	hide = func(name string, first, second any) any {
		switch first := first.(type) {
		case map[string]any:
			for name, value := range first {
				first[name] = hide(name, value, wire.At(second, name))
			}
			return first
		case []any:
			others, _ := second.([]any)
			if len(others) != len(first) {
				others = first
			}
			for i, item := range first {
				first[i] = hide(name, item, others[i])
			}
			return first
		}
		_, notTime := time.Parse(time.RFC3339, fmt.Sprint(first))
		allotted := w.target.Is("services") && slices.Contains(allottedToServices, name)
		// Two dry runs agree on the time, and on an address that the real write would not get.
		if !given[first] && (first != second || notTime == nil || allotted) {
			return generated
		}
		return first
	}
	k.After = hide("", k.After, again)
}

var allottedToServices = []string{"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"}

// bookkeeping is the metadata that the server keeps for itself.
var bookkeeping = []string{"managedFields", "resourceVersion", "generation", "creationTimestamp", "uid", "selfLink"}

// lastApplied is an annotation that repeats the whole object, with a secret's values.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// dropServersNotes takes the bookkeeping out of an object, and its status unless that is what the call writes.
func (w write) dropServersNotes(object any) any {
	for _, name := range bookkeeping {
		delete(part(object, "metadata"), name)
	}
	if w.target.Subresource != "status" && w.target.Subresource != "approval" {
		delete(part(object), "status")
	}
	return object
}

// tidy leaves of both sides what a person wrote, or would mind.
func (w write) tidy(k *preview.Kubernetes) {
	k.Identity, _ = wire.At(k.Before, "metadata", "uid").(string)
	if w.target.Is("secrets") {
		version, _ := wire.At(k.Before, "metadata", "resourceVersion").(string)
		k.Identity += version
		hideValues(k)
	}
	for _, side := range []any{k.Before, k.After} {
		w.dropServersNotes(side)
		delete(part(side, "metadata", "annotations"), lastApplied)
		if object := part(side); object != nil && w.target.Subresource == "scale" && !k.Hidden &&
			wire.At(side, "spec", "replicas") == nil {
			object["spec"] = map[string]any{"replicas": json.Number("0")}
		}
	}
	// Controllers keep notes in annotations, and autoscalers set replicas. They matter if the call changes them.
	was, is := part(k.Before, "metadata", "annotations"), part(k.After, "metadata", "annotations")
	for name := range was {
		if k.After == nil {
			delete(was, name)
		}
		dropUnchanged(was, is, name)
	}
	dropUnchanged(part(k.Before, "spec"), part(k.After, "spec"), "replicas")
	for _, side := range []any{k.Before, k.After} {
		if len(part(side, "metadata", "annotations")) == 0 {
			delete(part(side, "metadata"), "annotations")
		}
	}
}

func dropUnchanged(before, after map[string]any, name string) {
	if reflect.DeepEqual(before[name], after[name]) {
		delete(before, name)
		delete(after, name)
	}
}

// hideValues leaves of a secret's values only whether they change.
func hideValues(k *preview.Kubernetes) {
	steps, _ := k.After.([]any) // of a JSON patch, if the secret may not be read
	for _, step := range steps {
		if wire.At(step, "value") != nil {
			part(step)["value"] = "(hidden)"
		}
	}
	was, is := part(k.Before, "data"), map[string]any{}
	maps.Copy(is, part(k.After, "data"))
	for name, text := range part(k.After, "stringData") {
		is[name] = base64.StdEncoding.EncodeToString(fmt.Append(nil, text))
	}
	for name, value := range is {
		switch {
		case value == nil:
		case reflect.DeepEqual(value, was[name]):
			is[name] = "(hidden)"
		default:
			is[name] = "(hidden, new)"
		}
	}
	for name := range was {
		was[name] = "(hidden)"
	}
	after := part(k.After)
	delete(after, "stringData")
	delete(after, "data")
	if len(is) > 0 {
		after["data"] = is
	}
}

// part returns the object at a path, or nil.
func part(value any, path ...string) map[string]any {
	object, _ := wire.At(value, path...).(map[string]any)
	return object
}
