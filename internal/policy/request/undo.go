package request

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/wire"
)

// WhyNoUndo says why a write to a site could not be wholly undone, or is empty if its arguments show no reason.
// It follows "because".
func WhyNoUndo(speaks []string, tool string, args map[string]any) string {
	switch {
	case tool == GitPush && slices.Contains(speaks, "git"):
		return whyPushStays(args)
	case kubernetesVerbs[tool] != "" && slices.Contains(speaks, "kubernetes"):
		return whyKubernetesStays(tool, args)
	}
	return "writehold knows no way to take back such a request"
}

func whyPushStays(args map[string]any) string {
	options, _ := args["options"].([]any)
	if slices.ContainsFunc(options, func(option any) bool { return option != "ci.skip" }) {
		return "its push options may make the site do more than move the refs"
	}
	refs, _ := args["refs"].([]any)
	for _, ref := range refs {
		name, _ := wire.At(ref, "name").(string)
		if !strings.HasPrefix(name, "refs/heads/") && !strings.HasPrefix(name, "refs/tags/") {
			return "it names a ref that is neither a branch nor a tag, for which the site may do more than move it"
		}
	}
	return ""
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

func whyKubernetesStays(verb string, args map[string]any) string {
	t := KubernetesTargetOf(args)
	resource := strings.TrimSuffix(t.Resource+"."+t.Group, ".")
	switch {
	case verb == "deletecollection":
		return "writehold does not keep the objects of a collection"
	case args["as"] != nil:
		return "it acts as another identity"
	case !slices.Contains([]string{"create", "update", "patch", "delete"}, verb):
		return "writehold does not see what happens at its other end"
	case t.Subresource != "" && t.Subresource != "scale":
		return "the " + t.Subresource + " of an object cannot be put back"
	case oneWay[resource] != "":
		return oneWay[resource]
	case t.Is("secrets") && verb != "create":
		return "writehold does not keep the old values of a secret"
	case t.Is("namespaces") && verb == "create":
		return "deleting the namespace would take along all that is in it by then"
	case t.Is("namespaces") && verb == "delete":
		return "what is in the namespace would not come back"
	case verb == "delete" && !slices.Contains(comeBackWhole, resource):
		return "what depends on such an object might not come back with it"
	}
	return ""
}
