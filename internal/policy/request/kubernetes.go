package request

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A KubernetesTarget is what a call to a cluster is about. Each field is the argument of the same name.
type KubernetesTarget struct{ Group, Version, Resource, Subresource, Namespace, Name string }

// KubernetesTargetOf returns the target in a call's arguments.
func KubernetesTargetOf(args map[string]any) KubernetesTarget {
	text := func(name string) string {
		value, _ := args[name].(string)
		return value
	}
	return KubernetesTarget{
		text("group"), text("version"), text("resource"), text("subresource"), text("namespace"), text("name"),
	}
}

// Args returns the arguments that hold t. All are there, so that no rule fails for want of one.
func (t KubernetesTarget) Args() map[string]any {
	return map[string]any{
		"group": t.Group, "version": t.Version, "resource": t.Resource,
		"subresource": t.Subresource, "namespace": t.Namespace, "name": t.Name,
	}
}

// Is reports whether t is of a resource as kubectl spells it in full: "secrets", or "deployments.apps".
func (t KubernetesTarget) Is(resource string) bool {
	name, group, _ := strings.Cut(resource, ".")
	return t.Resource == name && t.Group == group
}

// ReviewsSelf reports whether creating t only asks who the caller is, or what it may do.
func (t KubernetesTarget) ReviewsSelf() bool {
	return t.Subresource == "" && (t.Is("selfsubjectaccessreviews.authorization.k8s.io") ||
		t.Is("selfsubjectrulesreviews.authorization.k8s.io") || t.Is("selfsubjectreviews.authentication.k8s.io"))
}

// String returns "deployment web in shop", or "pods in shop" for a collection.
func (t KubernetesTarget) String() string {
	text := t.Resource
	if t.Name != "" {
		text = singular(t.Resource) + " " + t.Name
	}
	if strings.Contains(t.Group, ".") && !strings.HasSuffix(t.Group, ".k8s.io") {
		text += " (" + t.Group + ")"
	}
	if t.Namespace != "" && !t.Is("namespaces") {
		text += " in " + t.Namespace
	}
	return text
}

func singular(resource string) string {
	switch {
	case resource == "endpoints":
		return resource
	case strings.HasSuffix(resource, "ies"):
		return strings.TrimSuffix(resource, "ies") + "y"
	case strings.HasSuffix(resource, "sses"):
		return strings.TrimSuffix(resource, "es")
	}
	return strings.TrimSuffix(resource, "s")
}

var kubernetesVerbs = map[string]string{
	"get": "gets", "list": "lists", "watch": "watches", "impersonate": "reads",
	"create": "creates", "update": "replaces", "patch": "changes", "delete": "deletes", "deletecollection": "deletes",
	"exec": "runs a command in", "attach": "attaches to", "port-forward": "forwards ports to",
	"proxy": "sends a request through", "request": "sends a request to",
}

// A kubernetesCall gathers the reading of one call.
type kubernetesCall struct {
	reading.Reading
	verb   string
	target KubernetesTarget
	args   map[string]any
}

func readKubernetes(tool string, args map[string]any) (reading.Reading, bool) {
	if kubernetesVerbs[tool] == "" {
		return reading.Reading{}, false
	}
	c := &kubernetesCall{verb: tool, target: KubernetesTargetOf(args), args: args}
	c.Summary = kubernetesVerbs[tool] + " " + c.subject()
	switch {
	case tool == "get", tool == "list", tool == "watch", tool == "impersonate":
	case tool == "create" && c.target.ReviewsSelf():
		c.Summary = "asks who it is, or what it may do"
	case args["dry_run"] == true:
		c.Summary = "as a dry run, " + c.Summary
	case tool == "delete", tool == "deletecollection", tool == "create" && c.target.Subresource == "eviction":
		c.readDelete()
	case tool == "create", tool == "update", tool == "patch":
		c.readWrite()
	default:
		c.readConnection()
	}
	if c.target.Is("secrets") && tool != "create" { // the answer to a patch or a delete holds the values too
		c.Add(reading.ReadsCredentials, "gets the values of "+c.target.String())
	}
	if args["as"] != nil || tool == "impersonate" {
		user, _ := wire.At(args, "as", "user").(string)
		c.Add(reading.Privileged, "acts as another identity: "+cmp.Or(user, "see its headers"))
	}
	return c.Reading, true
}

func (c *kubernetesCall) subject() string {
	t := c.target
	switch {
	case t.Resource == "":
		return fmt.Sprint(c.args["path"])
	case c.verb == "create" && t.Name == "":
		t.Name = "with a generated name"
	case slices.Contains([]string{"", "exec", "attach", "portforward", "proxy", "eviction"}, t.Subresource):
	default:
		return "the " + t.Subresource + " of " + t.String()
	}
	return t.String()
}

func (c *kubernetesCall) readDelete() {
	t := c.target
	switch {
	case c.verb == "create":
		c.Summary = "evicts " + t.String()
	case c.verb == "deletecollection":
		c.Summary = "deletes all " + t.String()
		for _, name := range []string{"labelSelector", "fieldSelector"} {
			if selector, _ := wire.At(c.args, "query", name).(string); selector != "" {
				c.Summary += " that match " + selector
			}
		}
	case t.Is("namespaces"):
		c.Summary += " and everything in it"
	case t.Is("customresourcedefinitions.apiextensions.k8s.io"):
		c.Summary += " and every object of that kind"
	case t.Is("persistentvolumeclaims"), t.Is("persistentvolumes"):
		c.Summary += ", and perhaps the data on it"
	}
	c.Add(reading.DropsData, c.Summary)
	c.readAuthority()
}

func (c *kubernetesCall) readWrite() {
	c.Changes = true
	c.readAuthority()
	t := c.target
	if t.Is("serviceaccounts") && t.Subresource == "token" {
		c.Summary = "gets a token of " + t.String()
		c.Add(reading.ReadsCredentials, c.Summary)
		c.Add(reading.Privileged, "gets all the rights of "+t.String())
	}
	for _, object := range c.objects() {
		replicas := wire.At(object, "spec", "replicas")
		if replicas == nil && t.Subresource == "scale" && c.verb == "update" {
			replicas = 0 // clients leave a zero out
		}
		if t.Subresource == "scale" && replicas != nil {
			c.Summary = fmt.Sprintf("scales %s to %v", t, replicas)
		}
		if n, err := strconv.ParseFloat(fmt.Sprint(replicas), 64); err == nil && n == 0 && c.verb != "create" {
			c.Add(reading.Deploys, "scales "+t.String()+" to zero, which stops all its pods")
		}
		c.readGrant(object)
		c.readPrivileges("", object)
	}
}

// objects returns the body, or each step of a JSON patch as an object that holds only what the step sets.
func (c *kubernetesCall) objects() (objects []any) {
	steps, isList := c.args["body"].([]any)
	if !isList {
		return []any{c.args["body"]}
	}
	for _, step := range steps {
		path, _ := wire.At(step, "path").(string)
		value := wire.At(step, "value")
		switch wire.At(step, "op") {
		case "test":
			continue
		case "add", "replace", "remove":
		default:
			c.Add(reading.NotUnderstood, "sets "+path+" to a value that is not in the request")
		}
		for _, name := range slices.Backward(strings.Split(path, "/")[1:]) {
			value = map[string]any{strings.NewReplacer("~1", "/", "~0", "~").Replace(name): value}
		}
		objects = append(objects, value)
	}
	return objects
}

// readAuthority notes what any change to the target means, whatever the body.
func (c *kubernetesCall) readAuthority() {
	if why, _ := c.args["unread"].(string); why != "" {
		c.Add(reading.NotUnderstood, "has a body that writehold cannot wholly read: "+why)
	}
	switch t := c.target; {
	case t.Group == "rbac.authorization.k8s.io":
		c.Add(reading.Privileged, "changes who may do what in the cluster")
	case t.Group == "admissionregistration.k8s.io", t.Group == "apiregistration.k8s.io":
		c.Add(reading.Privileged, "changes what checks or answers the cluster's requests")
	case t.Subresource == "ephemeralcontainers":
		c.Add(reading.Privileged, "starts a container with the rights and secrets of "+t.String())
	case t.Group == "certificates.k8s.io" && t.Subresource != "":
		c.Add(reading.Privileged, "decides on a certificate that can sign in to the cluster")
	}
}

// readGrant notes a body that hands out rights.
func (c *kubernetesCall) readGrant(object any) {
	role, _ := wire.At(object, "roleRef", "name").(string)
	if role != "" && c.target.Group == "rbac.authorization.k8s.io" {
		var names []string
		subjects, _ := wire.At(object, "subjects").([]any)
		for _, subject := range subjects {
			names = append(names, fmt.Sprint(wire.At(subject, "name")))
		}
		c.Add(reading.Privileged, "gives the role "+role+" to "+cmp.Or(strings.Join(names, ", "), "nobody yet"))
	}
	if c.target.Is("secrets") && wire.At(object, "type") == "kubernetes.io/service-account-token" {
		c.Add(reading.Privileged, "has the cluster make a lasting token of a service account")
	}
	labels, _ := wire.At(object, "metadata", "labels").(map[string]any)
	if _, set := labels["pod-security.kubernetes.io/enforce"]; set && c.verb != "create" {
		c.Add(reading.Privileged, "changes how privileged the pods of "+c.target.String()+" may be")
	}
}

// hostAccess has the settings of a pod that open its node to it when they are true.
var hostAccess = map[string]string{
	"privileged":  "runs a privileged container, which controls its node",
	"hostProcess": "runs a container as a process of its node",
	"hostPID":     "lets a pod see its node's processes",
	"hostIPC":     "lets a pod share its node's memory",
	"hostNetwork": "puts a pod on its node's network",
}

// readPrivileges looks at every depth, since custom resources hold pods where they like.
func (c *kubernetesCall) readPrivileges(name string, value any) {
	switch {
	case value == true && hostAccess[name] != "":
		c.Add(reading.Privileged, hostAccess[name])
	case name == "hostPath" && wire.At(value, "path") != nil:
		c.Add(reading.Privileged, fmt.Sprint("mounts the node's ", wire.At(value, "path")))
	case name == "capabilities" && wire.At(value, "add") != nil:
		c.Add(reading.Privileged, "adds Linux capabilities to a container")
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			c.readPrivileges(name, item)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			c.readPrivileges(name, value[name])
		}
	}
}

// readConnection reads a call whose effect is up to whatever is at its other end.
func (c *kubernetesCall) readConnection() {
	switch t := c.target.String(); {
	case c.verb == "exec":
		c.Summary = "in " + t + ", runs " + commandLine(c.args["command"])
		c.Add(reading.Privileged, "runs a command with the rights and secrets of "+t)
	case c.verb == "attach":
		c.Add(reading.Privileged, "joins the main process of "+t)
	case c.verb == "port-forward":
		c.Add(reading.Privileged, "can send anything to any port of "+t+" while it stays open")
	case c.verb == "proxy" && c.target.Is("nodes"):
		c.Add(reading.Privileged, "reaches the kubelet of "+t+", which can run commands in all its pods")
	default:
		c.Add(reading.NotUnderstood, "is a request whose effect writehold cannot tell")
	}
	if c.args["stdin"] == true {
		c.Add(reading.NotUnderstood, "takes input that nobody is shown")
	}
}

// commandLine quotes the words that would otherwise run together.
func commandLine(command any) string {
	list, _ := command.([]any)
	words := make([]string, len(list))
	for i, word := range list {
		words[i] = fmt.Sprint(word)
		if words[i] == "" || strings.ContainsAny(words[i], " \t\r\n\"'") {
			words[i] = strconv.Quote(words[i])
		}
	}
	return strings.Join(words, " ")
}
