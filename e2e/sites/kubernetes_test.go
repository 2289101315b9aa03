package sites

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// TestKubernetes gives each of its subtests a namespace and a gateway, and all one real API server.
func TestKubernetes(t *testing.T) {
	t.Parallel()
	kubectl := testenv.Program(t, "kubectl")
	cluster := harness.Kubernetes(t)
	cluster.Node(t, "node")
	for name, test := range map[string]func(*kubeWorld){
		"reads": kubeReadsPass, "apply": kubeApplyShowsBeforeAndAfter, "waits": kubeDeleteAndExecWait,
		"estimates": kubeEstimatesAgreeWithTheServer, "protobuf": kubeProtobufIsReadAsTheServerReadsIt,
		"dry": kubeDryRunsChangeNothing, "secrets": kubeSecretsArePrivate, "signin": kubeCredentialsOfEachKind,
		"verbs": kubeVerbsAreTheServersOwn, "patient": kubeExecGoesOnOnceDecided, "confined": kubeUnderExec,
		"sent": kubeApproversSendWithoutTheAgent, "undo": kubeApplyAndDeleteAreUndone,
		"run": kubeAllowedRunIsUndone, "partial": kubePartialUndoIsNotOffered, "raced": kubeServerRefusesAnOvertakenUndo,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := newKubeWorld(t, cluster, "ns-"+name)
			k.program = kubectl
			k.admin("POST", k.core+"/serviceaccounts", `{"metadata": {"name": "default"}}`)
			k.admin("POST", k.core+"/pods", `{"metadata": {"name": "web-1"},
				"spec": {"nodeName": "node", "containers": [{"name": "web", "image": "shop/web:1"}]}}`)
			test(k)
		})
	}
}

// A kubeWorld has a site for each of the cluster's users who may read, named for that user. All write as writer.
type kubeWorld struct {
	*harness.World
	cluster               *harness.Cluster
	proxy                 *harness.Proxy
	program               string
	namespace, core, apps string
}

func newKubeWorld(t testing.TB, cluster *harness.Cluster, namespace string) *kubeWorld {
	k := &kubeWorld{World: harness.New(t), cluster: cluster, namespace: namespace}
	k.core, k.apps = "/api/v1/namespaces/"+namespace, "/apis/apps/v1/namespaces/"+namespace
	k.admin("POST", "/api/v1/namespaces", `{"metadata": {"name": "`+namespace+`"}}`)
	return k
}

func (k *kubeWorld) admin(method, path, body string) string {
	k.T.Helper()
	return k.cluster.Do(k.T, method, path, body)
}

// sign writes the person's kubeconfig with these users, each in a context of its name, and signs the policy.
func (k *kubeWorld) sign(users map[string]string, more string) {
	k.T.Helper()
	kubeconfig := map[string]string{"contexts": "", "users": ""}
	policy := "approvers: {dana: {key: {{key \"dana\"}}}}\napproval: {wait: 0s}\nservers:\n"
	for _, name := range []string{"reader", "viewer", "trier", "writer"} {
		user, given := users[name]
		if !given {
			user = "{token: " + harness.KubeToken(name) + "}"
		}
		kubeconfig["users"] += fmt.Sprintf("- {name: %s, user: %s}\n", name, user)
		kubeconfig["contexts"] += fmt.Sprintf("- {name: %s, context: {user: %[1]s, namespace: %s}}\n", name, k.namespace)
		if name != "writer" {
			policy += fmt.Sprintf(`  %s: {site: %[1]s.test, speaks: kubernetes, url: %q, ca: %q, server_name: %s,
				    credentials: {read: {kubeconfig: {context: %[1]s}}, write: {kubeconfig: {context: writer}} }}`+"\n",
				name, k.cluster.URL, k.cluster.CA, k.cluster.ServerName)
		}
	}
	k.WriteFile(filepath.Join(k.Home, ".kube", "config"),
		"current-context: writer\ncontexts:\n"+kubeconfig["contexts"]+"users:\n"+kubeconfig["users"])
	k.Signed(policy + more)
}

func (k *kubeWorld) serve(users map[string]string, more string) {
	k.T.Helper()
	k.sign(users, more)
	k.proxy = k.ServeProxy()
}

func (k *kubeWorld) start(site, input string, args ...string) *harness.Program {
	return k.Program(input, slices.Concat([]string{
		"env", "KUBECONFIG=" + os.DevNull, "HTTPS_PROXY=" + k.proxy.Address, k.program, "--server=https://" + site + ".test",
		"--certificate-authority=" + k.proxy.CA, "--token=" + harness.KubeToken("admin"), "--namespace=" + k.namespace,
	}, args)...)
}

// kubectl runs the real one against a site. It has a token of its own, which must not reach the server.
func (k *kubeWorld) kubectl(site, command string) harness.Output {
	k.T.Helper()
	return k.start(site, "", strings.Fields(command)...).Output()
}

func (k *kubeWorld) send(site, method, path, contentType, body string) harness.SiteAnswer {
	return k.proxy.Do(method, "https://"+site+".test"+path, body, "Content-Type: application/"+contentType)
}

var kubeCallID = regexp.MustCompile(`writehold \(approval_pending, call (\w+)\)`)

// held returns the id of the call that kubectl says is waiting.
func (k *kubeWorld) held(o harness.Output) string {
	k.T.Helper()
	found := kubeCallID.FindStringSubmatch(o.Stderr)
	if o.Code == 0 || found == nil {
		k.T.Fatalf("kubectl names no call:\n%s", o.Text())
	}
	return found[1]
}

// wantWrites checks all that the server has received with the write credential, as "VERB RESOURCE".
func (k *kubeWorld) wantWrites(want ...string) {
	k.T.Helper()
	var got []string
	for _, r := range k.cluster.Received(k.T, "writer", k.namespace) {
		got = append(got, strings.TrimSuffix(r.Verb+" "+r.ObjectRef.Resource+"/"+r.ObjectRef.Subresource, "/"))
	}
	if !slices.Equal(got, want) {
		k.T.Errorf("the write credential was in %q, want %q", got, want)
	}
}

type kubeCall struct {
	Arguments map[string]any
	Preview   struct {
		Before, After any
		DryRun        bool `json:"dry_run"`
	}
}

func (k *kubeWorld) call(id string) (c kubeCall) {
	k.T.Helper()
	k.CLI("show", id, "--json").JSON(&c)
	return c
}

const kubeDeployment = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {
	"selector": {"matchLabels": {"app": "web"}}, "template": {"metadata": {"labels": {"app": "web"}}, "spec": {
	"containers": [{"name": "web", "image": "shop/web:1", "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}],
	"ports": [{"containerPort": 80}]}]}}}}`

func kubeReadsPass(k *kubeWorld) {
	k.serve(nil, "")
	k.kubectl("reader", "get pods").OK().Says("web-1")
	k.kubectl("reader", "auth whoami").OK().Says("reader")
	k.kubectl("reader", "auth can-i get pods").OK()
	watch, logs := k.start("reader", "", "get", "serviceaccounts", "--watch"), k.start("reader", "", "logs", "-f", "web-1")
	harness.Eventually(k.T, "the list", func() bool { return strings.Contains(watch.Stdout(), "default") })
	k.admin("POST", k.core+"/serviceaccounts", `{"metadata": {"name": "made-later"}}`)
	harness.Eventually(k.T, "both streams", func() bool {
		return strings.Contains(watch.Stdout(), "made-later") && strings.Contains(logs.Stdout(), "the pod has started")
	})
	watch.Kill()
	logs.Kill()
	// A program may wait for its watch to begin before it makes anything happen.
	quiet, err := k.proxy.Client().Get("https://reader.test" + k.core + "/configmaps?watch=1")
	if err != nil {
		k.T.Fatal(err)
	}
	quiet.Body.Close()

	id := k.held(k.kubectl("reader", "get pods --as=admin"))
	k.CLI("show", id).Says("reader.impersonate", "acts as another identity: admin")
	if pending := k.Pending(); len(pending) != 1 {
		k.T.Errorf("these wait: %v", pending)
	}
	k.wantWrites()
}

func kubeApplyShowsBeforeAndAfter(k *kubeWorld) {
	k.serve(nil, "")
	apply := func(manifest string) harness.Output { return k.start("trier", manifest, "apply", "-f", "-").Output() }
	id := k.held(apply(kubeDeployment))
	k.CLI("show", id).Says("creates deployment web in ns-apply", "A new object", "image: shop/web:1", "server's dry run")
	k.As("dana", "approve", id).OK()
	apply(kubeDeployment).OK().Says("created")

	next := strings.Replace(kubeDeployment, "web:1", "web:2", 1)
	id = k.held(apply(next))
	k.CLI("show", id).Says("changes deployment web", "-         image: shop/web:1", "+         image: shop/web:2")
	harness.Lacks(k.T, fmt.Sprint(k.call(id).Preview), "managedFields", "resourceVersion", "last-applied")
	k.As("dana", "approve", id).OK()
	// What controllers do leaves the approval good.
	k.admin("PATCH", k.apps+"/deployments/web/status", `{"status": {"replicas": 1}}`)
	k.admin("PATCH", k.apps+"/deployments/web", `{"metadata": {"annotations": {"revision": "7"}}, "spec": {"replicas": 5}}`)
	apply(next).OK().Says("configured")
	k.wantWrites("create deployments", "patch deployments")

	const restart = "rollout restart deployment/web"
	k.As("dana", "approve", k.held(k.kubectl("trier", restart))).OK()
	k.admin("PATCH", k.apps+"/deployments/web", `{"spec": {"template": {"spec": {"hostPID": true}}}}`)
	k.kubectl("trier", restart).Exits(1).Says("stale_preview")
	k.wantWrites("create deployments", "patch deployments")
	k.As("dana", "approve", k.held(k.kubectl("trier", restart))).OK()
	k.kubectl("trier", restart).OK()
	harness.Contains(k.T, k.admin("GET", k.apps+"/deployments/web", ""), `restartedAt":"2`)

	// One round of approvals does for a namespace and what is in it.
	both := []string{"apply", "--namespace=ns-apply-2", "-f", "-"}
	manifests := `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ns-apply-2"}}` + kubeDeployment
	k.start("trier", manifests, both...).Output().Exits(1)
	for _, c := range k.Pending() {
		k.As("dana", "approve", c.ID).OK()
	}
	k.start("trier", manifests, both...).Output().OK().Says("ns-apply-2 created", "web created")
}

func kubeDeleteAndExecWait(k *kubeWorld) {
	k.serve(nil, "rules: [{name: no-ports, deny: reader.port-forward, reason: Ask Dana.}]")
	exec := func(words ...string) harness.Output {
		return k.start("reader", "typed in\n", append([]string{"exec", "-i", "web-1", "--"}, words...)...).Output()
	}
	id := k.held(exec("rm", "-r", "old data"))
	if again := k.held(exec("rm", "-r", "old data")); again != id || len(k.Pending()) != 1 {
		k.T.Errorf("WebSocket, SPDY and a repeat made more than one call: %v", k.Pending())
	}
	k.CLI("show", id).Says(`in pod web-1 in ns-waits, runs rm -r "old data"`, "takes input")
	k.wantWrites()
	k.As("dana", "approve", id).OK()
	exec("rm", "-r", "old data").OK().Says("ran rm -r old data\nTYPED IN\n")

	// The server refuses this one's WebSocket, and kubectl then tries SPDY.
	k.admin("POST", k.core+"/pods", `{"metadata": {"name": "nowhere"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}`)
	k.As("dana", "approve", k.held(k.kubectl("reader", "exec nowhere -- date"))).OK()
	k.kubectl("reader", "exec nowhere -- date").Exits(1).Says("does not have a host assigned")

	k.Env = append(k.Env, "KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false")
	k.As("dana", "approve", k.held(exec("date"))).OK()
	exec("date").OK().Says("ran date\nTYPED IN\n")

	k.admin("PATCH", k.core+"/pods/web-1/status", `{"status": {"phase": "Running"}}`)
	k.kubectl("reader", "port-forward web-1 :80").Exits(1).Says("writehold", "Ask Dana.")

	id = k.held(k.kubectl("reader", "delete pod nowhere").Says("Error from server (Forbidden): writehold"))
	shown := k.CLI("show", id).Says("deletes pod nowhere in ns-waits", "Deletes this object")
	harness.Lacks(k.T, shown.Stdout, "args.query")
	k.As("dana", "approve", id).OK()
	k.kubectl("reader", "delete pod nowhere").OK().Says("deleted")

	// The server puts this eviction off with Retry-After, which kubectl would obey by itself.
	k.admin("POST", "/apis/policy/v1/namespaces/ns-waits/poddisruptionbudgets",
		`{"metadata": {"name": "all"}, "spec": {"selector": {}, "minAvailable": 1}}`)
	evict := func() harness.Output {
		return k.start("reader", `{"metadata": {"name": "web-1"}}`, "create", "--raw", k.core+"/pods/web-1/eviction", "-f", "-").Output()
	}
	k.As("dana", "approve", k.held(evict())).OK().Says("evicts pod web-1")
	evict().Exits(1).Says("disruption budget")

	k.wantWrites("get pods/exec", "get pods/exec", "create pods/exec", "delete pods", "create pods/eviction")
	if pending := k.Pending(); len(pending) != 0 {
		k.T.Errorf("these wait: %v", pending)
	}

	k.admin("POST", k.apps+"/deployments", kubeDeployment)
	k.CLI("show", k.send("reader", "DELETE", k.core, "json", "").Held()).Says("and everything in it", "deployments")
	k.CLI("show", k.send("reader", "DELETE", k.core+"/pods", "json", "").Held()).Says("Deletes 1 object", "web-1")
}

func kubeExecGoesOnOnceDecided(k *kubeWorld) {
	k.serve(nil, "")
	k.EditPolicy("wait: 0s", "wait: 50s")
	k.As("dana", "apply").OK()
	waiting := k.start("reader", "", "exec", "web-1", "--", "date")
	k.As("dana", "approve", k.AwaitPending()).OK()
	waiting.Output().OK().Says("ran date")

	waiting = k.start("reader", "", "exec", "web-1", "--", "reboot")
	id := k.AwaitPending()
	k.As("dana", "reject", id, "--reason", "Not in the daytime.").OK()
	waiting.Output().Exits(1).Says(id, "Not in the daytime.") // to its WebSocket, and then to SPDY
	k.wantWrites("get pods/exec")
}

func kubeEstimatesAgreeWithTheServer(k *kubeWorld) {
	k.serve(nil, "")
	web, applied := k.apps+"/deployments/web", "?fieldManager=ci"
	if status, answer := k.cluster.Request("admin", "PATCH", web+applied, "application/apply-patch+yaml", kubeDeployment); status != 201 {
		k.T.Fatal(answer)
	}
	container := func(fields string) string {
		return `{"spec": {"template": {"spec": {"containers": [{"name": "web", ` + fields + `}]}}}}`
	}
	for _, c := range [][3]string{
		{"", "strategic-merge-patch+json", container(`"image": "shop/web:2", "env": [{"name": "A", "$patch": "delete"}]`)},
		{"", "strategic-merge-patch+json", container(`"ports": [{"containerPort": 80, "name": "http"}]`)},
		{"", "strategic-merge-patch+json", `{"spec": {"strategy": {"$retainKeys": ["type"], "type": "Recreate"}}}`},
		{"", "merge-patch+json", `{"metadata": {"labels": {"a": "b", "c": null}}, "spec": {"paused": true}}`},
		{"", "json-patch+json", `[{"op": "remove", "path": "/spec/template/spec/containers/0/env/1"}]`},
		{"/scale", "merge-patch+json", `{"spec": {"replicas": 0}}`},
		{applied, "apply-patch+yaml", strings.NewReplacer(`{"name": "A", "value": "1"}, `, "", `"selector"`,
			"paused: yes, minReadySeconds: 010, selector").Replace(kubeDeployment)},
	} {
		ours := k.call(k.send("reader", "PATCH", web+c[0], c[1], c[2]).Held()).Preview
		servers := k.call(k.send("trier", "PATCH", web+c[0], c[1], c[2]).Held()).Preview
		if ours.DryRun || !servers.DryRun || reflect.DeepEqual(ours.Before, ours.After) || !reflect.DeepEqual(ours.After, servers.After) {
			k.T.Errorf("%s\nwithout a dry run: %+v\nwith one: %+v", c[2], ours, servers)
		}
	}
	k.CLI("show", k.send("viewer", "PATCH", web, "merge-patch+json", `{"spec": {"replicas": 0}}`).Held()).
		Says("to zero", "worked out from the request", `User "viewer" cannot patch`)
	k.wantWrites()
}

func kubeProtobufIsReadAsTheServerReadsIt(k *kubeWorld) {
	k.serve(nil, "")
	for _, command := range []string{
		"create deployment a --image=a --replicas=0 --port=80 -- serve", "create configmap a --from-literal=a=b",
		"create cronjob a --image=a --schedule=@daily", "create quota a --hard=cpu=1,pods=2",
		"create role a --verb=get --resource=pods --resource-name=a", "create pdb a --selector=a=b --min-available=50%",
		"create ingress a --class=c --rule=shop.test/a*=web:80,tls=key", "create priorityclass a --value=7",
		"create rolebinding a --clusterrole=reader --serviceaccount=a:b", "create namespace ns-protobuf-2",
		"create service nodeport a --tcp=80:8080", "create job a --image=a", "run a --image=a --privileged --env=A=b",
	} {
		id := k.held(k.kubectl("trier", command))
		c := k.call(id)
		inProtobuf := c.Arguments["encoded"] != nil
		if inProtobuf != strings.HasPrefix(command, "create") || c.Arguments["unread"] != nil ||
			!isPartOf(c.Arguments["body"], c.Preview.After) {
			k.T.Errorf("%s was read as\n%v\nand the server made\n%v", command, c.Arguments, c.Preview)
		}
		// The server makes up addresses, labels and volumes' names for these, and not the same each time.
		if strings.Contains(command, "nodeport") || strings.HasPrefix(command, "create job") || strings.HasPrefix(command, "run") {
			k.As("dana", "approve", id).OK().Says("(generated)")
			k.kubectl("trier", command).OK()
		}
		if strings.HasPrefix(command, "run") {
			k.CLI("show", id).Says("runs a privileged container")
		}
	}
	k.wantWrites("create services", "create jobs", "create pods")
}

func isPartOf(part, whole any) bool {
	switch part := part.(type) {
	case map[string]any:
		object, _ := whole.(map[string]any)
		for name, value := range part {
			if !isPartOf(value, object[name]) {
				return false
			}
		}
		return true
	case []any:
		list, _ := whole.([]any)
		return len(list) >= len(part) && slices.EqualFunc(part, list[:len(part)], isPartOf)
	}
	return part == whole
}

func kubeDryRunsChangeNothing(k *kubeWorld) {
	// As with a person's one credential, nothing but writehold keeps a read from writing.
	k.serve(map[string]string{"reader": "{token: " + harness.KubeToken("admin") + "}"}, "")
	k.admin("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `{"metadata": {"name": "carts.shop.test"},
		"spec": {"group": "shop.test", "scope": "Namespaced", "names": {"plural": "carts", "kind": "Cart"}, "versions": [
		{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]}}`)
	k.admin("POST", k.apps+"/deployments", kubeDeployment)
	web, carts := k.apps+"/deployments/web", "/apis/shop.test/v1/namespaces/"+k.namespace+"/carts"
	before := k.admin("GET", web, "")

	next := strings.Replace(kubeDeployment, "web:1", "web:2", 1)
	k.start("reader", next, "diff", "-f", "-").Output().Exits(1).Says("image: shop/web:2")
	k.start("reader", next, "apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-").Output().OK()
	k.kubectl("reader", "delete deployment web --dry-run=server").OK().Says("server dry run")
	k.kubectl("reader", "create configmap a --dry-run=server").OK()
	k.send("reader", "DELETE", k.apps+"/deployments?dryRun=All", "json", "").OK()
	if pending := k.Pending(); len(pending) != 0 {
		k.T.Errorf("these wait: %v", pending)
	}
	k.send("reader", "DELETE", web+"?dryRun=All", "json", "{}").Held()
	k.send("reader", "POST", k.core+"/pods/web-1/eviction?dryRun=All", "json", `{"metadata": {"name": "web-1"}}`).Held()
	k.send("reader", "PUT", web+"?dryRun=&dryRun=All", "json", next).Held()

	harness.Eventually(k.T, "carts to be served", func() bool {
		listed, _ := k.cluster.Request("admin", "GET", carts, "", "")
		known, _ := k.cluster.Request("admin", "GET", "/apis/apiregistration.k8s.io/v1/apiservices/v1.shop.test", "", "")
		return listed == 200 && known == 200
	})
	const cart = `{"apiVersion": "shop.test/v1", "kind": "Cart", "metadata": {"name": "only-tried"}}`
	k.send("reader", "POST", carts+"?dryRun=All", "json", cart).OK()
	k.CLI("show", k.send("reader", "POST", carts, "json", cart).Held()).Says("cart only-tried (shop.test)", "server's dry run")
	k.send("viewer", "POST", carts+"?dryRun=All", "json", cart).Held() // it cannot see who serves them

	harness.Lacks(k.T, k.admin("GET", carts, ""), "only-tried")
	if after := k.admin("GET", web, ""); after != before {
		k.T.Errorf("it became %s", after)
	}
	k.wantWrites()
}

func kubeSecretsArePrivate(k *kubeWorld) {
	k.serve(nil, `rules:
		- {name: no-list, deny: reader.list, when: '"reads_credentials" in risks'}
		- {name: after, deny: reader.get, when: 'args.resource == "pods" && "private" in labels'}`)
	const old, fresh = "the old password", "the new password"
	secret := k.core + "/secrets/db"
	k.admin("POST", k.core+"/secrets", `{"metadata": {"name": "db"}, "stringData": {"password": "`+old+`", "user": "`+old+`"}}`)
	for _, site := range []string{"reader", "trier", "viewer"} {
		id := k.send(site, "PATCH", secret, "merge-patch+json", `{"stringData": {"password": "`+fresh+`"}}`).Held()
		shown := k.CLI("show", id).Says("password: (hidden, new)").Stdout + fmt.Sprint(k.call(id).Preview)
		for _, value := range []string{old, fresh} {
			harness.Lacks(k.T, shown, value, base64.StdEncoding.EncodeToString([]byte(value)))
		}
	}
	k.CLI("show", k.held(k.kubectl("reader", "create token default"))).Says("gets a token of serviceaccount default")
	k.kubectl("reader", "get secrets -A").Exits(1).Says("writehold", "no-list")

	k.send("reader", "GET", k.core+"/pods/web-1", "json", "").OK() // a preview's reads are not the agent's
	k.send("reader", "GET", secret, "json", "").OK()
	k.send("reader", "GET", k.core+"/pods/web-1", "json", "").Refused("policy_denied")
	k.wantWrites()
}

func kubeApproversSendWithoutTheAgent(k *kubeWorld) {
	k.serve(nil, `rules: [{name: after, deny: reader.get, when: '"private" in labels'}]`)
	k.admin("POST", k.core+"/secrets", `{"metadata": {"name": "db"}, "stringData": {"password": "a"}}`)
	label := func() harness.SiteAnswer {
		return k.send("reader", "PATCH", k.core+"/secrets/db", "merge-patch+json", `{"metadata": {"labels": {"a": "b"}}}`)
	}
	id := label().Held()
	k.As("dana", "approve", id, "--send").OK()
	k.AwaitState(id, "succeeded")
	k.send("reader", "GET", k.core+"/pods/web-1", "json", "").OK()
	harness.Contains(k.T, label().OK().Body, `"labels":{"a":"b"}`, "password") // the stored answer, which is private
	k.send("reader", "GET", k.core+"/pods/web-1", "json", "").Refused("policy_denied")

	k.As("dana", "approve", k.held(k.kubectl("trier", "exec web-1 -- date")), "--send").Exits(1).Says("needs its agent")
	k.wantWrites("patch secrets")
}

func kubeCredentialsOfEachKind(k *kubeWorld) {
	folder := filepath.Join(k.Home, ".kube")
	certificate, key := k.cluster.Certificate("writer")
	k.WriteFile(filepath.Join(folder, "writer.crt"), certificate)
	k.WriteFile(filepath.Join(folder, "writer.key"), key)
	k.WriteFile(filepath.Join(folder, "token"), harness.KubeToken("viewer")+"\n")
	certificate, key = k.cluster.Certificate("reader")
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	printed, _ := json.Marshal(`{"status": {"token": "` + harness.KubeToken("trier") + `"}}`)
	k.serve(map[string]string{
		"writer": "{client-certificate: writer.crt, client-key: writer.key}",
		"reader": "{client-certificate-data: " + encode(certificate) + ", client-key-data: " + encode(key) + "}",
		"viewer": "{tokenFile: token}",
		"trier":  "{exec: {command: printenv, args: [OUT], env: [{name: OUT, value: " + string(printed) + "}]}}",
	}, "rules: [{name: all, allow: '*.create'}]")
	for _, site := range []string{"reader", "viewer", "trier"} {
		k.send(site, "POST", k.core+"/configmaps", "json", `{"metadata": {"name": "`+site+`"}}`).OK()
		who := k.send(site, "POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", "json", "{}").OK()
		harness.Contains(k.T, who.Body, `"username":"`+site+`"`)
	}
	k.wantWrites("create configmaps", "create configmaps", "create configmaps")
}

func kubeVerbsAreTheServersOwn(k *kubeWorld) {
	k.serve(nil, "rules: [{name: all, ask: '*.*'}]")
	for _, request := range []string{
		"GET " + k.core, "GET " + k.core + "/status", "GET " + k.core + "/secrets/", "GET " + k.core + "/pods/status/status",
		"GET " + k.core + "/pods?watch=&timeoutSeconds=1", "GET " + k.core + "/pods?watch=FALSE&watch=1",
		"GET /api/v1/watch/namespaces/" + k.namespace + "/pods/a?timeoutSeconds=1", "GET " + k.core + "/pods/a?watch=1",
		"HEAD " + k.apps + "/deployments", "PUT " + k.core + "/finalize", "PATCH " + k.apps + "/deployments/a/scale",
		"DELETE " + k.apps + "/deployments/", "DELETE " + k.core + "/pods/namespaces", "POST " + k.core + "/pods/a/binding",
	} {
		method, path, _ := strings.Cut(request, " ")
		id := k.send("viewer", method, path, "json", "").Held()
		k.cluster.Request("reader", method, path, "", "")
		received := k.cluster.Received(k.T, "reader", k.namespace)
		its, a := received[len(received)-1], k.call(id).Arguments
		want := fmt.Sprintln(its.Verb, its.ObjectRef.APIGroup, its.ObjectRef.Resource, its.ObjectRef.Subresource,
			its.ObjectRef.Namespace, its.ObjectRef.Name)
		if got := fmt.Sprintln(k.Show(id).Tool, a["group"], a["resource"], a["subresource"], a["namespace"], a["name"]); got != want {
			k.T.Errorf("%s is %sand to the server %s", request, got, want)
		}
	}
}

func kubeUnderExec(k *kubeWorld) {
	k.World = harness.NewUser(k.T)
	certificate, key := k.cluster.Certificate("writer")
	k.WriteFile(filepath.Join(k.Home, ".minikube", "client.crt"), certificate)
	k.WriteFile(filepath.Join(k.Home, ".minikube", "client.key"), key)
	program, err := filepath.EvalSymlinks(k.program)
	if err != nil {
		k.T.Fatal(err)
	}
	k.sign(map[string]string{"writer": "{client-certificate: ../.minikube/client.crt, client-key: ../.minikube/client.key}"},
		"exec: {read: ["+harness.Quote(filepath.Dir(filepath.Dir(program)))+"]}")
	k.admin("POST", k.apps+"/deployments", kubeDeployment)
	k.WriteFile(filepath.Join(k.Dir, "web.json"), strings.Replace(kubeDeployment, "web:1", "web:2", 1))

	looked := k.Exec(`cat ~/.kube/config ~/.minikube/client.key "$KUBECONFIG"; env; ` + program + ` get pods`).OK().Says("web-1")
	harness.Lacks(k.T, looked.Text(), harness.KubeToken("reader"), "PRIVATE KEY")

	script := strings.ReplaceAll(`K apply -f web.json; echo typed in | K exec -i web-1 -- cat; K delete serviceaccount default`, "K", program)
	k.Exec(script).Exits(1).Says("writehold wait")
	k.wantWrites()
	pending := k.Pending()
	if len(pending) != 3 {
		k.T.Fatalf("these wait: %v", pending)
	}
	for _, c := range pending {
		shown := k.As("dana", "approve", c.ID).OK()
		if c.Tool == "patch" {
			shown.Says("image: shop/web:1", "image: shop/web:2")
		}
	}
	k.Exec(script).OK().Says("configured", "ran cat\nTYPED IN", "deleted")
	k.wantWrites("patch deployments", "get pods/exec", "delete serviceaccounts")
}
