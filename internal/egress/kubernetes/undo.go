package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"reflect"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/approval/reversal"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/request"
)

// Reverse deletes what was created, creates what was deleted, and patches the rest.
func (Protocol) Reverse(
	ctx context.Context, site egress.Site, done egress.Write, kept, answer []byte,
) (*egress.Reverse, error) {
	w := writeOf(site, done.Tool, done.Args)
	before, errKept := wire.Decode(kept)
	after, err := w.made(ctx, answer)
	if err := cmp.Or(errKept, err); err != nil {
		return nil, err
	}
	w.target.Name = cmp.Or(textAt(after, "metadata", "name"), w.target.Name)
	from, to := sideOf(after), sideOf(before)
	switch why := w.whyObjectStays(before, after); {
	case why != "":
		return nil, errors.New(why)
	case from.state == to.state:
		return nil, errors.New("it changed nothing")
	case overlaps(before, after):
		return nil, errors.New("somebody else changed the object at the same moment")
	case before != nil && after != nil &&
		!reflect.DeepEqual(patched(from.content, difference(from.content, to.content)), any(to.content)):
		return nil, errors.New("the object had a field set to null, which a patch cannot put back")
	}
	r := reverse(w.target, from, to)
	r.Touches = []reversal.Touch{{Thing: w.thing(), Left: from.state, Before: to.state}}
	k := preview.Kubernetes{Before: clone(from.content), After: clone(to.content), Restores: true}
	w.target.Subresource = ""
	w.tidy(&k)
	r.Preview = preview.Builtin(policy.BuiltinPreview{Kind: preview.KindKubernetes}, encode(k))
	return r, nil
}

// reverse returns the call that leads from one side to the other, after a write to t.
func reverse(t request.KubernetesTarget, from, to side) *egress.Reverse {
	scaled := t.Subresource == "scale"
	t.Subresource = ""
	verb, method, media, path := "patch", http.MethodPatch, mergePatch, pathOf(t)
	query := map[string]any{"fieldManager": undoManager + to.identity}
	var body map[string]any
	switch {
	case to.content == nil:
		verb, method, media, query = "delete", http.MethodDelete, asJSON, map[string]any{}
		body = map[string]any{"propagationPolicy": "Background"}
	case from.content == nil:
		collection := t
		collection.Name = ""
		verb, method, media, path, body = "create", http.MethodPost, asJSON, pathOf(collection), to.content
	default:
		body = difference(from.content, to.content)
		added := part(from.content, "metadata", "annotations")
		if added != nil && part(to.content, "metadata", "annotations") == nil {
			part(body, "metadata")["annotations"] = difference(added, nil) // and not null, so that the controllers' stay
		}
		if scaled && reflect.DeepEqual(body, replicasOf(body)) { // whoever may scale need not be allowed to patch
			t.Subresource = "scale"
			path = pathOf(t)
		}
	}
	headers := map[string]any{"Accept": []any{asJSON}, "Content-Type": []any{media}}
	args := t.Args()
	args[request.Path], args[request.Query], args[request.Body] = (&url.URL{Path: path}).EscapedPath(), query, body
	args["request"], args["dry_run"] = map[string]any{"method": method, "headers": headers}, false
	args[request.Restores] = from.state
	return &egress.Reverse{Tool: verb, Args: args}
}

// replicasOf returns the patch that sets an object's replicas, and nothing else.
func replicasOf(object any) map[string]any {
	return map[string]any{"spec": map[string]any{"replicas": wire.At(object, "spec", "replicas")}}
}

// difference returns the merge patch from one object to another.
func difference(from, to map[string]any) map[string]any {
	patch := map[string]any{}
	for name := range from {
		if _, stays := to[name]; !stays {
			patch[name] = nil
		}
	}
	for name, value := range to {
		old, had := from[name]
		switch {
		case had && reflect.DeepEqual(old, value):
		case part(old) != nil && part(value) != nil:
			patch[name] = difference(part(old), part(value))
		default:
			patch[name] = value
		}
	}
	return patch
}

func patched(object, patch any) any { return clone(merger{}.merge("", object, patch)) }

func (w write) thing() string { return w.target.String() + " on " + textAt(w.args, request.Host) }

// Look gives the object's state, which a change of its status leaves alone.
func (Protocol) Look(ctx context.Context, site egress.Site, undo map[string]any) (map[string]string, error) {
	w := writeOf(site, "", undo)
	object, err := w.whole(ctx)
	return map[string]string{w.thing(): sideOf(object).state}, err
}

// buildUndo makes sure that the object is as the write left it, and has the server refuse any other version.
// That version is not in the arguments, since a controller makes a new one with each change of the status.
func buildUndo(ctx context.Context, site egress.Site, args map[string]any) (*egress.Request, error) {
	object, err := writeOf(site, "", args).whole(ctx)
	if err != nil {
		return nil, err
	}
	if sideOf(object).state != args[request.Restores] {
		return nil, call.Refuse(call.CodeStalePreview, "the object has changed since the write that this would undo")
	}
	version := map[string]any{
		"uid": textAt(object, "metadata", "uid"), "resourceVersion": textAt(object, "metadata", "resourceVersion"),
	}
	body := part(clone(args[request.Body]))
	switch wire.At(args, "request", "method") {
	case http.MethodDelete:
		body["preconditions"] = version
	case http.MethodPatch:
		maps.Copy(version, part(body, "metadata"))
		body["metadata"] = version
	}
	r, err := storedRequest(args, timeOfSending)
	if err == nil {
		r.Body = bytes.NewReader(encode(body))
	}
	return r, err
}

func explainConflict(answer []byte) string {
	if wire.ObjectOf(answer).Text("reason") != "Conflict" {
		return ""
	}
	return "the server refused it, since the object changed at the last moment"
}
