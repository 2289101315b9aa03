package kubernetes

import (
	"reflect"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/request"
)

// This file says which objects keep a write from being wholly undone. Each reason follows "because".

var speaks = []string{config.SpeaksKubernetes}

// WhyNoUndo makes Protocol an egress.Undoer. It has from the preview what only the object can tell.
func (Protocol) WhyNoUndo(call egress.Write) string {
	if call.PreviewFailed && call.Tool != "create" {
		return "writehold could not see the object as it is"
	}
	return textAt(call.Preview, "why_no_undo")
}

// whyObjectStays goes by the object before and after, either of which may be nil.
func (w write) whyObjectStays(before, after any) string {
	creates, deletes := before == nil, w.verb == "delete"
	differs := func(path ...string) bool {
		return !reflect.DeepEqual(wire.At(before, path...), wire.At(after, path...))
	}
	dropsClaims := func(object any, when string) bool {
		return textAt(object, "spec", "persistentVolumeClaimRetentionPolicy", when) == "Delete"
	}
	isBalanced := func(object any) bool { return textAt(object, "spec", "type") == "LoadBalancer" }
	switch {
	case creates && w.target.Is("namespaces"): // as a server-side apply may
		return request.WhyNoUndo(speaks, "create", w.args)
	case wire.At(before, "metadata", "deletionTimestamp") != nil:
		return "the object is being deleted"
	case deletes && wire.At(before, "metadata", "ownerReferences") != nil:
		return "the object belongs to another, whose controller decides whether it exists"
	case deletes && wire.At(before, "metadata", "finalizers") != nil:
		return "the object has finalizers, and what they clear away would not come back"
	case deletes && dropsClaims(before, "whenDeleted"),
		!creates && dropsClaims(after, "whenScaled") && differs("spec", "replicas"):
		return "the stateful set deletes its volume claims, whose data would not come back"
	case creates && wire.At(after, "spec", "volumeClaimTemplates") != nil:
		return "the volume claims that the stateful set makes would stay"
	case w.target.Is("services") && isBalanced(before) && !isBalanced(after):
		return "the service's load balancer would not get its address back"
	case !creates && wire.At(after, "immutable") == true && differs("immutable"):
		return "it makes the object immutable"
	case !creates && !isBuiltin(w.target.Group) && wire.At(w.args, "body", "status") != nil && differs("status"):
		return "it changes the object's status, which is not put back"
	}
	return ""
}
