package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/request"
)

// Preview shows a write of an object before and after, and what a delete takes away.
func (Protocol) Preview(tool string, args map[string]any) func(context.Context, egress.Site) preview.Preview {
	w := writeOf(nil, tool, args)
	var look func(write, context.Context) (preview.Kubernetes, error)
	switch {
	case tool == "create" && w.target.Subresource == "eviction", tool == "delete":
		look = write.deletion
	case tool == "deletecollection":
		look = write.collection
	case tool == "create" && w.target.Subresource == "", tool == "update", tool == "patch":
		look = write.change
	default:
		return nil
	}
	return func(ctx context.Context, site egress.Site) preview.Preview {
		w := w
		w.site = site
		k, err := look(w, ctx)
		if err != nil {
			return preview.Failure(err.Error())
		}
		k.WhyNoUndo = w.whyKeepFails(ctx)
		return preview.Builtin(policy.BuiltinPreview{Kind: preview.KindKubernetes}, encode(k))
	}
}

// A write is a call that is being previewed or undone.
type write struct {
	site   egress.Site
	verb   string
	target request.KubernetesTarget
	args   map[string]any
}

func writeOf(site egress.Site, verb string, args map[string]any) write {
	return write{site: site, verb: verb, args: args, target: request.KubernetesTargetOf(args)}
}

var (
	errHidden  = errors.New("the read credential may not get the object")
	errNowhere = errors.New("its namespace does not exist yet")
)

// current returns the object as it is, or nil if there is none.
func (w write) current(ctx context.Context) (any, error) {
	if w.target.Subresource != "scale" { // the only one that is an object of its own
		w.target.Subresource = ""
	}
	a, err := w.lookUp(ctx)
	return a.value, err
}

// lookUp gets the target. The answer is zero if there is none.
func (w write) lookUp(ctx context.Context) (answer, error) {
	a, err := get(ctx, w.site, w.target, nil, asJSON)
	switch {
	case err != nil, a.status == http.StatusOK:
		return a, err
	case a.status == http.StatusNotFound:
		return answer{}, nil
	case a.status == http.StatusForbidden:
		return answer{}, errHidden
	}
	return answer{}, w.refusal(a)
}

func (w write) change(ctx context.Context) (k preview.Kubernetes, err error) {
	if w.verb != "create" {
		k.Before, err = w.current(ctx)
		k.Hidden = errors.Is(err, errHidden)
		if err != nil && !k.Hidden {
			return k, err
		}
	}
	k.After, err = w.dryRun(ctx)
	k.DryRun = err == nil
	// The same command may be about to make its namespace. A preview would then change, and void the approval.
	if errors.Is(err, errNowhere) && !w.target.Is("secrets") {
		return k, err
	}
	if err != nil {
		k.WhyNot = err.Error()
		k.After, err = w.estimate(k.Before, k.Hidden)
		if err != nil {
			return k, fmt.Errorf("%w, and there is no dry run because %s", err, k.WhyNot)
		}
	} else {
		w.hideGenerated(ctx, &k)
	}
	w.tidy(&k)
	return k, nil
}

// dryRun asks the server what the write would make.
func (w write) dryRun(ctx context.Context) (any, error) {
	if w.args["as"] != nil {
		return nil, errors.New("it would have to act as another identity")
	}
	r, err := storedRequest(w.args, timeOfSending)
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	query.Set("dryRun", "All")
	r.URL.RawQuery = query.Encode()
	r.Header.Set("Accept", asJSON)
	// Site.Read would refuse it too, but without this reason.
	if !asksForDryRun(w.verb, query, body{}) || !honoursDryRun(ctx, w.site, w.target) {
		return nil, errors.New("it is not certain that the server would change nothing in one")
	}
	a, err := read(ctx, w.site, r)
	switch {
	case err != nil, a.status/100 == 2:
		return a.value, err
	case a.status == http.StatusNotFound && w.verb == "create" &&
		wire.At(a.value, "details", "kind") == "namespaces":
		return nil, errNowhere
	}
	return nil, w.refusal(a)
}

// refusal returns the server's words, unless they may quote a secret.
func (w write) refusal(a answer) error {
	message, _ := wire.At(a.value, "message").(string)
	if w.target.Is("secrets") || message == "" {
		message = http.StatusText(a.status)
	}
	return errors.New("the server told the read credential: " + phrase.Clip(message, 500))
}

// estimate works out what the write would make, from the request alone.
func (w write) estimate(before any, hidden bool) (any, error) {
	sent := clone(w.args["body"])
	media, _, _ := strings.Cut(valuesOf(wire.At(w.args, "request", "headers")).Get("Content-Type"), ";")
	media = strings.ToLower(strings.TrimSpace(media))
	steps, hasSteps := sent.([]any)
	switch {
	case sent == nil:
		return nil, errors.New("the body cannot be read")
	case w.verb == "create", hidden, before == nil && media == applyPatch:
		return sent, nil
	case before == nil:
		return nil, nil
	case w.verb == "update":
		return sent, nil
	case media == jsonPatch && hasSteps:
		if after := applySteps(before, steps); after != nil {
			return after, nil
		}
		return nil, errors.New("writehold cannot apply the patch to the object as it is")
	case media == applyPatch:
		before = withoutOwned(before, sent, valuesOf(w.args["query"]).Get("fieldManager"))
	}
	m := merger{strategic: (media == strategicPatch || media == applyPatch) && isBuiltin(w.target.Group)}
	return clone(m.merge("", before, sent)), nil
}

func (w write) deletion(ctx context.Context) (k preview.Kubernetes, err error) {
	k.Before, err = w.current(ctx)
	if err != nil {
		return k, err
	}
	if w.target.Is("namespaces") && k.Before != nil {
		k.Deleted = [][2]string{}
		for _, held := range namespaceContents {
			resource, group, _ := strings.Cut(held, ".")
			t := request.KubernetesTarget{Group: group, Version: "v1", Resource: resource, Namespace: w.target.Name}
			if w.list(ctx, &k, t, url.Values{}) != nil {
				k.More = true
			}
		}
	}
	w.tidy(&k)
	return k, nil
}

// namespaceContents are what people would miss, and do not come and go by themselves as pods do.
var namespaceContents = []string{
	"persistentvolumeclaims", "statefulsets.apps", "deployments.apps", "daemonsets.apps", "cronjobs.batch", "services",
}

func (w write) collection(ctx context.Context) (k preview.Kubernetes, err error) {
	asked, selectors := valuesOf(w.args["query"]), url.Values{}
	selectors["labelSelector"], selectors["fieldSelector"] = asked["labelSelector"], asked["fieldSelector"]
	k.Deleted = [][2]string{}
	err = w.list(ctx, &k, w.target, selectors)
	return k, err
}

const maxListed = "500"

// list adds the names in a collection to those that would be deleted.
func (w write) list(ctx context.Context, k *preview.Kubernetes, t request.KubernetesTarget, query url.Values) error {
	query.Set("limit", maxListed)
	a, err := get(ctx, w.site, t, query, "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, "+asJSON)
	if err != nil || a.status != http.StatusOK {
		return cmp.Or(err, w.refusal(a))
	}
	items, _ := wire.At(a.value, "items").([]any)
	for _, item := range items {
		name, _ := wire.At(item, "metadata", "name").(string)
		k.Deleted = append(k.Deleted, [2]string{t.Resource, name})
	}
	next, _ := wire.At(a.value, "metadata", "continue").(string)
	k.More = k.More || next != ""
	return nil
}

const (
	asJSON    = "application/json"
	maxAnswer = 16 << 20
)

// An answer is the server's, decoded.
type answer struct {
	status int
	value  any
	masked bool // a credential of the site's was hidden in it
}

func get(
	ctx context.Context, site egress.Site, t request.KubernetesTarget, query url.Values, accept string,
) (answer, error) {
	to := &url.URL{Path: pathOf(t), RawQuery: query.Encode()}
	return read(ctx, site, &egress.Request{Method: http.MethodGet, URL: to, Header: http.Header{"Accept": {accept}}})
}

func pathOf(t request.KubernetesTarget) string {
	prefix := path.Join("/apis", t.Group, t.Version)
	if t.Group == "" {
		prefix = "/api/" + t.Version
	}
	if t.Namespace != "" && !t.Is("namespaces") {
		prefix += "/namespaces/" + t.Namespace
	}
	return path.Join(prefix, t.Resource, t.Name, t.Subresource)
}

func read(ctx context.Context, site egress.Site, r *egress.Request) (answer, error) {
	response, err := site.Read(ctx, r)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return answer{}, errors.New("the server's answer broke off")
	}
	value, err := wire.Decode(text)
	if err != nil && response.StatusCode/100 == 2 {
		return answer{}, errors.New("the server's answer is not JSON of at most 16 MiB")
	}
	return answer{response.StatusCode, value, egress.Masked(response.Body)}, nil
}
