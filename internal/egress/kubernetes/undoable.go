package kubernetes

import (
	"reflect"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/policy/request"
)

// This file says which writes cannot be wholly undone. Each reason follows "because".

// WhyNoUndo makes Protocol an egress.Undoer. What only the object can tell, it has from the preview.
func (Protocol) WhyNoUndo(call egress.Write) string {
	if why := writeOf(nil, call.Tool, call.Args).whyVerbStays(); why != "" {
		return why
	}
	if call.PreviewFailed && call.Tool != "create" {
		return "writehold could not see the object as it is"
	}
	return textAt(call.Preview, "why_no_undo")
}

// oneWay has the resources of which no write is undone, and why.
var oneWay = map[string]string{
	"persistentvolumeclaims": "the data on a volume cannot be put back",
	"persistentvolumes":      "the data on a volume cannot be put back",
	"pods":                   "what a pod has run cannot be taken back",
	"jobs.batch":             "what a job has run cannot be taken back",

	"customresourcedefinitions.apiextensions.k8s.io": "the objects of that kind cannot be put back as they were",
}

// comeBackWhole are the resources whose objects, when created again, are as good as those that were deleted.
// Of any other, the cluster or an operator may have destroyed something that the object itself does not hold.
var comeBackWhole = []string{
	"configmaps", "services", "limitranges", "resourcequotas",
	"deployments.apps", "daemonsets.apps", "statefulsets.apps", "cronjobs.batch",
	"horizontalpodautoscalers.autoscaling", "poddisruptionbudgets.policy", "priorityclasses.scheduling.k8s.io",
	"ingresses.networking.k8s.io", "ingressclasses.networking.k8s.io", "networkpolicies.networking.k8s.io",
	"roles.rbac.authorization.k8s.io", "rolebindings.rbac.authorization.k8s.io",
	"clusterroles.rbac.authorization.k8s.io", "clusterrolebindings.rbac.authorization.k8s.io",
}

const whyNamespaceStays = "deleting the namespace would take along all that is in it by then"

// whyVerbStays goes by the call's arguments alone.
func (w write) whyVerbStays() string {
	t := w.target
	resource := strings.TrimSuffix(t.Resource+"."+t.Group, ".")
	switch {
	case w.verb == "deletecollection":
		return "writehold does not keep the objects of a collection"
	case w.args["as"] != nil:
		return "it acts as another identity"
	case !slices.Contains([]string{"create", "update", "patch", "delete"}, w.verb):
		return "writehold does not see what happens at its other end"
	case t.Subresource != "" && t.Subresource != "scale":
		return "the " + t.Subresource + " of an object cannot be put back"
	case oneWay[resource] != "":
		return oneWay[resource]
	case t.Is("secrets") && w.verb != "create":
		return "writehold does not keep the old values of a secret"
	case t.Is("namespaces") && w.verb == "create":
		return whyNamespaceStays
	case t.Is("namespaces") && w.verb == "delete":
		return "what is in the namespace would not come back"
	case w.verb == "delete" && !slices.Contains(comeBackWhole, resource):
		return "what depends on such an object might not come back with it"
	}
	return ""
}

// whyObjectStays goes by the object before and after, either of which may be nil.
func (w write) whyObjectStays(before, after any) string {
	creates, deletes := before == nil, w.verb == "delete"
	differs := func(path ...string) bool {
		return !reflect.DeepEqual(request.At(before, path...), request.At(after, path...))
	}
	dropsClaims := func(object any, when string) bool {
		return textAt(object, "spec", "persistentVolumeClaimRetentionPolicy", when) == "Delete"
	}
	isBalanced := func(object any) bool { return textAt(object, "spec", "type") == "LoadBalancer" }
	switch {
	case creates && w.target.Is("namespaces"): // as a server-side apply may
		return whyNamespaceStays
	case request.At(before, "metadata", "deletionTimestamp") != nil:
		return "the object is being deleted"
	case deletes && request.At(before, "metadata", "ownerReferences") != nil:
		return "the object belongs to another, whose controller decides whether it exists"
	case deletes && request.At(before, "metadata", "finalizers") != nil:
		return "the object has finalizers, and what they clear away would not come back"
	case deletes && dropsClaims(before, "whenDeleted"),
		!creates && dropsClaims(after, "whenScaled") && differs("spec", "replicas"):
		return "the stateful set deletes its volume claims, whose data would not come back"
	case creates && request.At(after, "spec", "volumeClaimTemplates") != nil:
		return "the volume claims that the stateful set makes would stay"
	case w.target.Is("services") && isBalanced(before) && !isBalanced(after):
		return "the service's load balancer would not get its address back"
	case !creates && request.At(after, "immutable") == true && differs("immutable"):
		return "it makes the object immutable"
	case !creates && !isBuiltin(w.target.Group) && request.At(w.args, "body", "status") != nil && differs("status"):
		return "it changes the object's status, which is not put back"
	}
	return ""
}
