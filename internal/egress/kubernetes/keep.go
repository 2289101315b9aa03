package kubernetes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval/reversal"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/request"
)

// A preview leaves things out, and a write that a rule allows has none. So this
// file reads the whole object just before and after a write, for its undo.

// Keep returns the object as it is, and fails if the write will turn out not to be wholly undone.
func (Protocol) Keep(ctx context.Context, site egress.Site, call egress.Write) ([]byte, error) {
	before, err := writeOf(site, call.Tool, call.Args).wholeIfUndoable(ctx)
	return encode(before), err
}

// whyKeepFails lets the approver know beforehand what Keep would find.
func (w write) whyKeepFails(ctx context.Context) string {
	if request.WhyNoUndo(speaks, w.verb, w.args) != "" {
		return ""
	}
	if _, err := w.wholeIfUndoable(ctx); err != nil {
		return err.Error()
	}
	return ""
}

// wholeIfUndoable returns nil for a create, which the server refuses if there is such an object.
func (w write) wholeIfUndoable(ctx context.Context) (before any, err error) {
	if w.verb != "create" {
		before, err = w.whole(ctx)
	}
	if err != nil {
		return nil, err
	}
	after, _ := w.estimate(before, false) // Reverse looks at the real one
	switch {
	case w.verb == "delete":
		after = nil
	case w.target.Subresource == "scale":
		after = patched(before, replicasOf(after))
	}
	if why := w.whyObjectStays(before, after); why != "" {
		return nil, errors.New(why)
	}
	return before, nil
}

var errMasked = errors.New("the object holds one of the site's credentials, which writehold does not keep")

// whole returns the object as it is, to the last byte, or nil if there is none.
func (w write) whole(ctx context.Context) (any, error) {
	w.target.Subresource = ""
	a, err := w.lookUp(ctx)
	if err == nil && a.masked {
		return nil, errMasked
	}
	return a.value, err
}

// made returns what the write has left. The server's answer is that, unless it is a scale, a table or protobuf.
func (w write) made(ctx context.Context, answer []byte) (any, error) {
	if w.verb == "delete" {
		return nil, nil
	}
	object, err := wire.DecodeObject(answer)
	asked := valuesOf(wire.At(w.args, "request", "headers")).Get("Accept")
	isPlain := err == nil && w.target.Subresource == "" && !strings.Contains(asked, "as=")
	if isPlain && textAt(object, "metadata", "uid") != "" {
		return object, nil
	}
	if err != nil {
		object, _ = fromProtobuf(answer)
	}
	w.target.Name = cmp.Or(w.target.Name, textAt(object, "metadata", "name"))
	if w.target.Name == "" {
		return nil, errors.New("the server's answer does not name the object")
	}
	after, err := w.whole(ctx)
	if err == nil && after == nil {
		err = errors.New("the cluster did not keep the object")
	}
	return after, err
}

// overlaps reports whether more than one write came between two looks at an object, as far as that shows.
func overlaps(before, after any) bool {
	was, writers := managers(before), 0
	for _, entry := range managers(after) {
		same := func(other any) bool {
			return textAt(other, "manager") == textAt(entry, "manager") && textAt(other, "time") == textAt(entry, "time")
		}
		if textAt(entry, "subresource") != "status" && !slices.ContainsFunc(was, same) {
			writers++
		}
	}
	generation := func(object any) int64 {
		number, _ := wire.At(object, "metadata", "generation").(json.Number)
		n, _ := number.Int64()
		return n
	}
	replaced := before != nil && after != nil && textAt(before, "metadata", "uid") != textAt(after, "metadata", "uid")
	return writers > 1 || generation(after) > generation(before)+1 || replaced
}

func managers(object any) []any {
	entries, _ := wire.At(object, "metadata", "managedFields").([]any)
	return entries
}

// A side is an object at one time.
type side struct {
	content  map[string]any // nil if there was none
	identity string
	state    string // differs when the identity or the content does
}

// controllersNotes are annotations that follow from a change, and are no part of it.
var controllersNotes = []string{"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"}

// sideOf leaves out what the server and its controllers keep for themselves.
func sideOf(object any) side {
	if object == nil {
		return side{state: reversal.Missing}
	}
	s := side{content: part(clone(object)), identity: identityOf(object)}
	metadata, annotations := part(s.content, "metadata"), part(s.content, "metadata", "annotations")
	delete(s.content, "status")
	maps.DeleteFunc(metadata, func(name string, _ any) bool { return slices.Contains(bookkeeping, name) })
	maps.DeleteFunc(annotations, func(name string, _ any) bool { return slices.Contains(controllersNotes, name) })
	if len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	s.state = fmt.Sprintf("%x", sha256.Sum256(wire.AppendCanonical([]byte(s.identity), s.content)))
	return s
}

// undoManager, with an object's identity after it, is the field manager of an undo.
const undoManager = "writehold-undo-"

// identityOf returns an object's uid or, if an undo has created it again, that of the one that was deleted.
// So the writes before a delete can be undone after it.
func identityOf(object any) string {
	for _, entry := range managers(object) {
		if identity, found := strings.CutPrefix(textAt(entry, "manager"), undoManager); found {
			return identity
		}
	}
	return textAt(object, "metadata", "uid")
}

func textAt(value any, path ...string) string {
	text, _ := wire.At(value, path...).(string)
	return text
}
