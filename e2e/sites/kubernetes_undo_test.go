package sites

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// content returns an object without what the server keeps for itself, or the status with which it is not found.
func (k *kubeWorld) content(path string) any {
	status, answer := k.cluster.Request("admin", "GET", path, "", "")
	var object struct {
		Metadata   struct{ Labels, Annotations map[string]string }
		Spec, Data any
	}
	if status != 200 || json.Unmarshal([]byte(answer), &object) != nil {
		return status
	}
	delete(object.Metadata.Annotations, "deployment.kubernetes.io/revision")
	text, _ := json.Marshal(object)
	return string(text)
}

func (k *kubeWorld) lastWrite() harness.Record {
	k.T.Helper()
	return lastCall(k.World, "create", "patch", "update", "delete")
}

func kubeApplyAndDeleteAreUndone(k *kubeWorld) {
	k.serve(nil, "")
	web := k.apps + "/deployments/web"
	approved := func(run func() harness.Output) string {
		id := k.held(run())
		k.As("dana", "approve", id).OK().Says("It can be undone")
		run().OK()
		return id
	}
	apply := func(manifest string) func() harness.Output {
		return func() harness.Output { return k.start("trier", manifest, "apply", "-f", "-").Output() }
	}
	created := approved(apply(kubeDeployment))
	first := k.content(web)
	edit := strings.NewReplacer("web:1", "web:2", `{"name": "A", "value": "1"}, `, "")
	changed := approved(apply(edit.Replace(kubeDeployment)))
	second := k.content(web)
	deleted := approved(func() harness.Output { return k.kubectl("trier", "delete deployment web") })
	k.proxy.Kill()

	k.As("dana", "undo", changed).Exits(1).Says("deployment web in ns-undo on trier.test has changed since")
	k.As("dana", "undo", deleted).OK().Says("creates deployment web", "image: shop/web:2")
	Want(k.T.(*testing.T), "the deployment", k.content(web), second)

	// What its controller does is no change.
	k.admin("PATCH", web+"/status", `{"status": {"replicas": 1},
		"metadata": {"annotations": {"deployment.kubernetes.io/revision": "2"}}}`)
	k.As("dana", "undo", changed).OK().Says("-         image: shop/web:2", "+         image: shop/web:1")
	Want(k.T.(*testing.T), "the deployment", k.content(web), first)
	harness.Contains(k.T, k.admin("GET", web, ""), `revision":"2"`, `"status":{"replicas":1}`)

	// A person's change ends an undo that waits, even once it is approved.
	k.CLI("undo", created, "--yes").Exits(1)
	waiting := k.AwaitPending()
	k.admin("PATCH", web, `{"metadata": {"labels": {"team": "shop"}}}`)
	k.As("dana", "approve", waiting)
	k.As("dana", "undo", created).Exits(1).Says("has changed since")
	k.wantWrites("create deployments", "patch deployments", "delete deployments",
		"create deployments", "patch deployments")
}

func kubeAllowedRunIsUndone(k *kubeWorld) {
	k.serve(nil, `rules: [{name: with-a-way-back, allow: "reader.*", when: undoable}]`)
	web, settings := k.apps+"/deployments/web", k.core+"/configmaps/settings"
	k.admin("POST", k.apps+"/deployments", kubeDeployment)
	k.admin("POST", k.core+"/configmaps", `{"metadata": {"name": "settings"}, "data": {"a": "1", "b": "/********/"}}`)
	objects := func() [4]any {
		passing, secret := k.core+"/configmaps/passing", k.core+"/secrets/db"
		return [4]any{k.content(web), k.content(settings), k.content(passing), k.content(secret)}
	}
	before := objects()

	k.kubectl("reader", "scale deployment web --replicas=0").OK()
	next := strings.Replace(kubeDeployment, "web:1", "web:3", 1)
	k.start("reader", next, "apply", "--server-side", "--force-conflicts", "-f", "-").Output().OK()
	k.send("reader", "PUT", settings, "json", `{"metadata": {"name": "settings"}, "data": {"c": "3"}}`).OK()
	k.kubectl("reader", "create configmap passing --from-literal=a=b").OK()
	k.kubectl("reader", "delete configmap passing settings").OK()
	k.kubectl("reader", "create secret generic db --from-literal=password=swordfish").OK()
	run := k.lastWrite().RunID

	shown := k.As("dana", "undo", "--run", run).Says("Undid 7 of 7 calls").OK()
	harness.Lacks(k.T, shown.Text(), "swordfish", "c3dvcmRmaXNo")
	Want(k.T.(*testing.T), "the objects", objects(), before)
	k.wantWrites("patch deployments/scale", "patch deployments", "update configmaps", "create configmaps",
		"delete configmaps", "delete configmaps", "create secrets",
		"delete secrets", "create configmaps", "create configmaps", "delete configmaps", "patch configmaps",
		"patch deployments", "patch deployments/scale")
}

func kubePartialUndoIsNotOffered(k *kubeWorld) {
	k.serve(nil, `rules: [{name: with-a-way-back, allow: "*.*", when: undoable}]`)
	configmap := func(name, rest string) string {
		k.admin("POST", k.core+"/configmaps", `{"metadata": {"name": "`+name+`"`+rest+`}`)
		return k.core + "/configmaps/" + name
	}
	plain := configmap("plain", "}")
	withToken := configmap("token", `}, "data": {"a": "`+harness.KubeToken("reader")+`"}`)
	const label = `{"metadata": {"labels": {"a": "b"}}}`
	for _, c := range [][5]string{
		{"reader", "DELETE", k.core, "", "what is in the namespace"},
		{"reader", "DELETE", k.core + "/configmaps", "", "a collection"},
		{"reader", "DELETE", k.core + "/persistentvolumeclaims/data", "", "the data on a volume"},
		{"reader", "DELETE", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/a.b.test", "", "objects of that kind"},
		{"reader", "DELETE", k.core + "/serviceaccounts/default", "", "might not come back"},
		{"reader", "POST", k.core + "/pods/web-1/exec?command=date", "", "its other end"},
		{"reader", "PATCH", k.core + "/secrets/db", label, "old values of a secret"},
		{"reader", "DELETE", configmap("guarded", `, "finalizers": ["shop.test/backup"]}`), "", "has finalizers"},
		{"reader", "PATCH", plain, `{"immutable": true}`, "immutable"},
		{"reader", "PATCH", withToken, label, "the site's credentials"},
		{"viewer", "PATCH", plain, label, "may not get the object"},
	} {
		id := k.send(c[0], c[1], c[2], "merge-patch+json", c[3]).Held()
		k.CLI("show", id).Says("It cannot be undone, because", c[4])
	}
	k.wantWrites()
}

// Here a person's change comes after writehold's last look, so only the server can refuse.
func kubeServerRefusesAnOvertakenUndo(k *kubeWorld) {
	var races atomic.Bool
	front := k.Site(func(out http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && races.Load() {
			k.cluster.Request("admin", "PATCH", r.URL.Path, "application/merge-patch+json", `{"data": {"a": "theirs"}}`)
		}
		body, _ := io.ReadAll(r.Body)
		status, answer := k.cluster.Request("writer", r.Method, r.RequestURI, r.Header.Get("Content-Type"), string(body))
		out.WriteHeader(status)
		io.WriteString(out, answer)
	})
	k.serve(nil, "  front: {site: front.test, speaks: kubernetes, "+front.At()+"}\nrules: [{name: all, allow: 'front.*'}]")
	k.admin("POST", k.core+"/configmaps", `{"metadata": {"name": "patched"}, "data": {"a": "old"}}`)
	writes := map[string]harness.SiteAnswer{
		"created": k.send("front", "POST", k.core+"/configmaps", "json", `{"metadata": {"name": "created"}}`),
		"patched": k.send("front", "PATCH", k.core+"/configmaps/patched", "merge-patch+json", `{"data": {"a": "new"}}`),
	}
	races.Store(true)
	for name, answer := range writes {
		k.As("dana", "undo", answer.OK().Header.Get("Writehold-Call")).Exits(1).Says("changed at the last moment")
		harness.Contains(k.T, k.admin("GET", k.core+"/configmaps/"+name, ""), "theirs")
	}
	harness.Contains(k.T, front.Want("DELETE", 1)[0].Body, `"uid"`, `"resourceVersion"`)
	harness.Contains(k.T, front.Want("PATCH", 2)[1].Body, `"uid"`, `"resourceVersion"`)
}

// BenchmarkKubernetesAllowedPatch shows what keeping an object for its undo costs. Nothing is kept of a secret.
func BenchmarkKubernetesAllowedPatch(b *testing.B) {
	k := newKubeWorld(b, harness.Kubernetes(b), "ns-bench")
	k.serve(nil, "rules: [{name: all, allow: reader.patch}]")
	n := 0
	for _, size := range []int{1 << 10, 256 << 10} {
		for _, resource := range []string{"secrets", "configmaps"} {
			collection, name := k.core+"/"+resource, fmt.Sprint("size-", size)
			k.admin("POST", collection, `{"metadata": {"name": "`+name+`"}, "data": {"a": "`+strings.Repeat("a", size)+`"}}`)
			b.Run(resource+"/"+name, func(b *testing.B) {
				for b.Loop() {
					n++
					label := fmt.Sprintf(`{"metadata": {"labels": {"n": "%d"}}}`, n)
					if answer := k.send("reader", "PATCH", collection+"/"+name, "merge-patch+json", label); answer.Status != 200 {
						b.Fatal(answer.Body)
					}
				}
			})
		}
	}
}
