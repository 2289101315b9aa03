package sites

import (
	"encoding/json"
	"strings"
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
	changed := approved(apply(strings.NewReplacer("web:1", "web:2", `{"name": "A", "value": "1"}, `, "").Replace(kubeDeployment)))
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
	k.wantWrites("create deployments", "patch deployments", "delete deployments", "create deployments", "patch deployments")
}

func kubeAllowedRunIsUndone(k *kubeWorld) {
	k.serve(nil, `rules: [{name: with-a-way-back, allow: "reader.*", when: undoable}]`)
	web, settings := k.apps+"/deployments/web", k.core+"/configmaps/settings"
	k.admin("POST", k.apps+"/deployments", kubeDeployment)
	k.admin("POST", k.core+"/configmaps", `{"metadata": {"name": "settings"}, "data": {"a": "1", "b": "/********/"}}`)
	before := [4]any{k.content(web), k.content(settings), 404, 404}

	k.kubectl("reader", "scale deployment web --replicas=0").OK()
	k.start("reader", strings.Replace(kubeDeployment, "web:1", "web:3", 1), "apply", "--server-side", "--force-conflicts", "-f", "-").Output().OK()
	k.send("reader", "PUT", settings, "json", `{"metadata": {"name": "settings"}, "data": {"c": "3"}}`).OK()
	k.kubectl("reader", "create configmap passing --from-literal=a=b").OK()
	k.kubectl("reader", "delete configmap passing settings").OK()
	k.kubectl("reader", "create secret generic db --from-literal=password=swordfish").OK()
	run := k.lastWrite().RunID

	shown := k.As("dana", "undo", "--run", run).Says("Undid 7 of 7 calls").OK()
	harness.Lacks(k.T, shown.Text(), "swordfish", "c3dvcmRmaXNo")
	after := [4]any{k.content(web), k.content(settings), k.content(k.core + "/configmaps/passing"), k.content(k.core + "/secrets/db")}
	Want(k.T.(*testing.T), "the objects", after, before)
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
		{"reader", "PATCH", configmap("token", `}, "data": {"a": "`+harness.KubeToken("reader")+`"}`), label, "the site's credentials"},
		{"viewer", "PATCH", plain, label, "may not get the object"},
	} {
		id := k.send(c[0], c[1], c[2], "merge-patch+json", c[3]).Held()
		k.CLI("show", id).Says("It cannot be undone, because", c[4])
	}
	k.wantWrites()
}
