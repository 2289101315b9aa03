package kubernetes

import (
	"context"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/request"
)

// A dry run is a read, so it needs nobody, and the read credential may well be able to write.
// Only a request that is certain to change nothing is therefore taken for one.

// dryParameters are those that a dry run may have, each once.
var dryParameters = []string{
	"dryRun", "fieldManager", "fieldValidation", "force", "timeout", "pretty",
	"gracePeriodSeconds", "propagationPolicy", "labelSelector", "fieldSelector",
}

// asksForDryRun reports whether a request says so in the one place where the server looks.
func asksForDryRun(verb string, query url.Values, b body) bool {
	for name, values := range query {
		if len(values) != 1 || !slices.Contains(dryParameters, name) {
			return false
		}
	}
	switch verb {
	case "delete", "deletecollection":
		if len(b.raw) > 0 { // the server then ignores the query
			return b.unread == nil && reflect.DeepEqual(wire.At(b.value, "dryRun"), []any{"All"})
		}
	case "create", "update", "patch":
	default:
		return false
	}
	return query.Get("dryRun") == "All"
}

// builtinGroups are served by the API server itself. All but the first five end in .k8s.io.
var builtinGroups = []string{
	"", "apps", "autoscaling", "batch", "policy",
	"admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery", "events",
	"flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling", "storage",
}

func isBuiltin(group string) bool {
	name, suffixed := strings.CutSuffix(group, ".k8s.io")
	return slices.Contains(builtinGroups[:5], group) || suffixed && slices.Contains(builtinGroups[5:], name)
}

// honoursDryRun reports whether the target is known to. A server that is aggregated into the
// API may ignore the parameter, and so may a subresource that acts, such as eviction or token.
func honoursDryRun(ctx context.Context, site egress.Site, t request.KubernetesTarget) bool {
	if !slices.Contains(stored, t.Subresource) {
		return false
	}
	if isBuiltin(t.Group) {
		return true
	}
	service := request.KubernetesTarget{
		Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices", Name: t.Version + "." + t.Group,
	}
	a, err := get(ctx, site, service, nil, asJSON)
	return err == nil && a.status == http.StatusOK && wire.At(a.value, "spec", "group") == t.Group &&
		wire.At(a.value, "spec", "service") == nil
}
