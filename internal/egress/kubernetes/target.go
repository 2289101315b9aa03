package kubernetes

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/policy/request"
)

// unknown is the tool of a request that has no verb which writehold knows.
const unknown = "request"

// segments splits a path. It reports false for one that a server, or a proxy before it, may take for another.
func segments(u *url.URL) (parts []string, plain bool) {
	path, rooted := strings.CutPrefix(u.EscapedPath(), "/")
	if path == "" {
		return nil, rooted
	}
	parts = strings.Split(strings.TrimSuffix(path, "/"), "/")
	for i, escaped := range parts {
		part, err := url.PathUnescape(escaped)
		if err != nil || part == "" || part == "." || part == ".." || strings.ContainsAny(part, "/%\\;") {
			return nil, false
		}
		parts[i] = part
	}
	return parts, rooted
}

// informational are the first segments of the paths that only describe the server.
var informational = []string{
	"api", "apis", "version", "openapi", "healthz", "livez", "readyz", "metrics", ".well-known", "openid",
}

// connections are the subresources that reach into a pod or a node, whatever the method, and their verbs.
var connections = map[string]string{"exec": "exec", "attach": "attach", "portforward": "port-forward", "proxy": "proxy"}

// stored are the subresources that are parts of their object. A GET of any other may be a connection.
var stored = []string{"", "status", "scale", "ephemeralcontainers", "resize"}

// parse finds the verb and target that the API server's authorizer would find.
func parse(method string, parts []string, query url.Values, upgrades bool) (verb string, t request.KubernetesTarget) {
	reads := method == http.MethodGet || method == http.MethodHead
	switch {
	case len(parts) >= 3 && parts[0] == "api":
		t.Version, parts = parts[1], parts[2:]
	case len(parts) >= 4 && parts[0] == "apis":
		t.Group, t.Version, parts = parts[1], parts[2], parts[3:]
	case reads && !upgrades && (len(parts) == 0 || slices.Contains(informational, parts[0])):
		return "get", t
	default:
		return unknown, t
	}
	var prefix string // old clients put these two verbs in the path
	if (parts[0] == "watch" || parts[0] == "proxy") && len(parts) > 1 {
		prefix, parts = parts[0], parts[1:]
	}
	if parts[0] == "namespaces" && len(parts) > 1 {
		t.Namespace = parts[1]
		if len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" {
			parts = parts[2:]
		}
	}
	padded := append(slices.Clip(parts), "", "")
	t.Resource, t.Name, t.Subresource = padded[0], padded[1], padded[2]

	switch {
	case prefix == "proxy":
		t.Subresource = "proxy"
		return "proxy", t
	case connections[t.Subresource] != "":
		return connections[t.Subresource], t
	case len(parts) > 3, upgrades:
		return unknown, t
	case reads:
		return readVerb(t, prefix == "watch" || t.Name == "" && isTrue(query["watch"])), t
	case prefix != "":
		return unknown, t
	}
	return writeVerb(method, t), t
}

func readVerb(t request.KubernetesTarget, watches bool) string {
	looks := slices.Contains(stored, t.Subresource) || t.Subresource == "approval" ||
		t.Is("pods") && t.Subresource == "log" ||
		strings.HasSuffix(t.Group, ".metrics.k8s.io") // there it is a metric's name
	switch {
	case !looks:
		return unknown
	case watches:
		return "watch"
	case t.Name == "":
		return "list"
	}
	return "get"
}

func writeVerb(method string, t request.KubernetesTarget) string {
	switch {
	case method == http.MethodPost:
		return "create"
	case method == http.MethodDelete && t.Name == "":
		return "deletecollection"
	case method == http.MethodDelete:
		return "delete"
	case method == http.MethodPut && t.Name != "":
		return "update"
	case method == http.MethodPatch && t.Name != "":
		return "patch"
	}
	return unknown
}

// isTrue reads a parameter as the server does: by its first value, and an empty one is true.
func isTrue(values []string) bool {
	return len(values) > 0 && values[0] != "0" && !strings.EqualFold(values[0], "false")
}
