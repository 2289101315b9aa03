package kubernetes

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/request"
)

// services is a site that has a custom resource in own.example, and an aggregated server for far.example.
type services struct{ egress.Site }

func (services) Read(_ context.Context, r *egress.Request) (*http.Response, error) {
	spec := map[string]string{
		"v1.own.example": `{"group": "own.example"}`,
		"v1.far.example": `{"group": "far.example", "service": {"name": "far"}}`,
	}[strings.TrimPrefix(r.URL.Path, "/apis/apiregistration.k8s.io/v1/apiservices/")]
	if spec == "" {
		return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody}, nil
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"spec": ` + spec + `}`))}, nil
}

// requestOf reads "METHOD PATH", then any " | NAME: VALUE", and last " < BODY".
func requestOf(text string) *egress.Request {
	text, body, hasBody := strings.Cut(text, " < ")
	lines := strings.Split(text, " | ")
	method, path, _ := strings.Cut(lines[0], " ")
	r := &egress.Request{Method: method, Header: http.Header{}}
	r.URL, _ = url.ParseRequestURI(path)
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		r.Header.Add(name, value)
	}
	if hasBody {
		r.Body = strings.NewReader(body)
	}
	return r
}

// name returns a request as a call, with the arguments that plain HTTP adds.
func name(r *egress.Request) *egress.Named {
	named, refusal := Protocol{}.Name(context.Background(), services{}, r)
	if refusal != nil {
		return nil
	}
	query := map[string]any{}
	for key, values := range r.URL.Query() {
		query[key] = anyList(values)
		if len(values) == 1 {
			query[key] = values[0]
		}
	}
	maps.Copy(named.Args, map[string]any{"path": r.URL.EscapedPath(), "query": query})
	return named
}

// judged returns "TOOL reads" or "TOOL writes", the summary, and each risk.
func judged(text string) string {
	named := name(requestOf(text))
	if named == nil {
		return "refused"
	}
	r := request.Read([]string{"kubernetes"}, named.Tool, named.Args)
	does := map[bool]string{false: "reads", true: "writes"}[r.Changes]
	return fmt.Sprintf("%s %s: %s %v", named.Tool, does, r.Summary, r.Risks)
}

const (
	shop   = "/api/v1/namespaces/shop/"
	web1   = "/apis/apps/v1/namespaces/shop/deployments/web"
	asYAML = " | Content-Type: application/apply-patch+yaml < "
)

func wantJudged(t *testing.T, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		if got := judged(c[0]); !strings.Contains(got, c[1]) {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestReadsAreToldFromWrites(t *testing.T) {
	wantJudged(t, [][2]string{
		{"GET /apis/apps/v1", "get reads: gets /apis/apps/v1 []"},
		{"GET /openapi/v3/apis/apps/v1?hash=1", "get reads"},
		{"GET " + shop + "pods", "list reads: lists pods in shop []"},
		{"GET " + shop + "pods?watch=", "watch reads"},
		{"GET " + shop + "pods?watch=False&watch=1", "list reads"},
		{"GET " + shop + "pods?watch=1 | Upgrade: websocket", "request writes"},
		{"GET " + shop + "pods/a/log?follow=true", "get reads: gets the log of pod a in shop []"},
		{"GET " + shop + "pods/exec", "get reads: gets pod exec in shop []"},
		{"GET /api/v1/namespaces/secrets/status", "get reads: gets the status of namespace secrets []"},
		{"POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews < {}", "create reads"},
		{"POST /apis/far.example/v1/selfsubjectaccessreviews < {}", "create writes"},
		{"GET " + shop + "pods/a/exec?command=sh&command=-c&command=rm+x", `exec writes: in pod a in shop, runs sh -c "rm x"`},
		{"GET " + shop + "pods/a/ex%65c/?stdin=1", "takes input that nobody is shown"},
		{"HEAD " + shop + "pods/a/attach", "attach writes"},
		{"GET " + shop + "pods/a/portforward", "port-forward writes"},
		{"GET " + shop + "services/a:80/proxy/reset", "proxy writes"},
		{"OPTIONS /api/v1/nodes/n/proxy/run/a/b/c", "can run commands in all its pods"},
		{"GET /api/v1/proxy/namespaces/shop/pods/a", "proxy writes"},
		{"GET /api/v1/watch/namespaces/shop/pods/a/exec", "exec writes"},
		{"DELETE /api/v1/watch/pods", "request writes"},
		{"GET /apis/far.example/v1/namespaces/shop/machines/a/console", "request writes"},
		{"GET " + shop + "pods/a | Upgrade: websocket", "request writes"},
		{"GET /k8s/clusters/c" + shop + "pods/a/exec", "request writes"},
		{"get " + shop + "pods", "request writes"},
		{"GET " + shop + "pods | Impersonate-User: root", "impersonate writes: reads pods in shop [{privileged acts as another identity: root}]"},
		{"GET /api | X-Remote-User: root", "impersonate writes"},
		{"DELETE " + web1 + " | Impersonate-Group: admins", "{privileged acts as another"},
		{"GET /" + shop + "pods/a/exec", "refused"},
		{"GET " + shop + "pods/a%2Fexec", "refused"},
		{"GET " + shop + "pods/a%252Fexec", "refused"},
		{"GET " + shop + "pods/%2e%2e/secrets", "refused"},
		{"PATCH " + web1 + "?dryRun=All;x", "refused"},
		{"PUT " + web1 + " < " + strings.Repeat(" ", maxBody+1), "refused"},
	})
}

func TestEveryWayToASecretIsARisk(t *testing.T) {
	for _, text := range []string{
		"GET /api/v1/secrets", "GET " + shop + "secrets/a", "GET /api/v1/watch/secrets", "GET " + shop + "secr%65ts/",
		"GET /api/v1/watch/namespaces/shop/secrets/a", "GET " + shop + "secrets?watch=1 | Upgrade: websocket",
		"PATCH " + shop + "secrets/a?dryRun=All < {}", "DELETE " + shop + "secrets?dryRun=All",
		"POST " + shop + "serviceaccounts/a/token?dryRun=All < {}",
	} {
		wantJudged(t, [][2]string{{text, "reads_credentials"}})
	}
}

func TestOnlyACertainDryRunIsARead(t *testing.T) {
	wantJudged(t, [][2]string{
		{"PATCH " + web1 + "?dryRun=All&fieldManager=x < {}", "patch reads: as a dry run, changes deployment web in shop []"},
		{"PUT " + web1 + "/scale?dryRun=All < {}", "update reads"},
		{"DELETE " + web1 + "?dryRun=All", "delete reads"},
		{"DELETE " + web1 + ` < {"dryRun": ["All"]}`, "delete reads"},
		{"POST /apis/own.example/v1/things?dryRun=All < {}", "create reads"},

		{"DELETE " + web1 + "?dryRun=All < {}", "delete writes"},
		{"DELETE " + web1 + "?dryRun=All < null", "delete writes"},
		{"DELETE " + web1 + ` < {"dryRun": ["All"], "dryRun": []}`, "delete writes"},
		{"DELETE " + web1 + ` < {"DryRun": ["All"]}`, "delete writes"},
		{"PATCH " + web1 + ` < {"dryRun": ["All"]}`, "patch writes"},
		{"PATCH " + web1 + "?dryRun=All&dryRun= < {}", "patch writes"},
		{"PATCH " + web1 + "?dryrun=All < {}", "patch writes"},
		{"PATCH " + web1 + "?dryRun=All&other=1 < {}", "patch writes"},
		{"POST /apis/far.example/v1/things?dryRun=All < {}", "create writes"},
		{"POST /apis/metrics.k8s.io/v1/things?dryRun=All < {}", "create writes"},
		{"POST /apis/apps.k8s.io/v1/things?dryRun=All < {}", "create writes"},
		{"POST " + shop + "pods/a/eviction?dryRun=All < {}", "create writes: evicts pod a in shop [{drops_data"},
		{"POST " + shop + "pods/a/exec?dryRun=All", "exec writes"},
		{"POST " + shop + "pods/a/proxy?dryRun=All", "proxy writes"},
	})
}

func TestRisksAreInPlainWords(t *testing.T) {
	wantJudged(t, [][2]string{
		{"DELETE /api/v1/namespaces/shop", "{drops_data deletes namespace shop and everything in it}"},
		{"DELETE " + shop + "pods?labelSelector=a%3Db", "{drops_data deletes all pods in shop that match a=b}"},
		{"PATCH " + web1 + `/scale < {"spec": {"replicas": 3}}`, "scales deployment web in shop to 3 []"},
		{"PATCH " + web1 + ` < {"spec": {"replicas": 0.0}}`, "to zero"},
		{"PUT " + web1 + `/scale < {"spec": {}}`, "to zero"},
		{"PATCH " + web1 + ` < [{"op": "replace", "path": "/spec/replicas", "value": 0}]`, "to zero"},
		{"PATCH " + web1 + ` < [{"op": "add", "path": "/spec/c/0/securityContext/privileged", "value": true}]`, "privileged container"},
		{"PATCH " + web1 + ` < [{"op": "copy", "from": "/a", "path": "/spec/hostPID"}]`, "not_understood"},
		{"PATCH " + web1 + asYAML + "spec: {containers: [{securityContext: {privileged: yes}}]}", "privileged container"},
		{"PATCH " + web1 + asYAML + "spec: {containers: [{securityContext: {privileged: 'yes'}}]}", "in shop []"},
		{"PATCH " + web1 + asYAML + "a: &a {hostPID: true}\nspec: {<<: *a}", "not_understood"},
		{"PATCH " + web1 + asYAML + "a: 1\n---\nb: 2", "not_understood"},
		{"POST " + shop + `pods < {"metadata": {"name": "a"}, "volumes": [{"hostPath": {"path": "/"}}]}`,
			"creates pod a in shop [{privileged mounts the node's /}]"},
		{"POST " + shop + "pods | Content-Type: application/cbor < x", "not_understood"},
		{`POST /apis/rbac.authorization.k8s.io/v1/clusterrolebindings < {"roleRef": {"name": "admin"}, "subjects": [{"name": "eve"}]}`,
			"gives the role admin to eve"},
	})
}

func TestARepeatedCommandIsTheSameCall(t *testing.T) {
	restart := func(ago time.Duration) string {
		return fmt.Sprintf(`PATCH %s < {"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`,
			web1, time.Now().Add(-ago).Format(time.RFC3339))
	}
	for _, pair := range [][2]string{
		{restart(0), restart(5 * time.Second)},
		{"DELETE " + web1 + " | Kubectl-Session: 1", "DELETE " + web1 + " | Kubectl-Session: 2"},
		{
			"GET " + shop + "pods/a/exec | Upgrade: websocket | Sec-WebSocket-Protocol: v5, base64url.bearer.authorization.k8s.io.x",
			"POST " + shop + "pods/a/exec | Upgrade: SPDY/3.1 | Accept: */*",
		},
	} {
		first, second := name(requestOf(pair[0])), name(requestOf(pair[1]))
		if text(first.Args) != text(second.Args) {
			t.Errorf("these differ:\n%s\n%s", text(first.Args), text(second.Args))
		}
		sent, err := first.Build(context.Background(), nil, second.Args)
		if got := fmt.Sprintf("%s %s", sent.Header, sent.Body); err != nil || sent.Method != requestOf(pair[0]).Method ||
			strings.Contains(got, timeOfSending) || strings.Contains(got, "base64url.bearer") {
			t.Errorf("%s would be sent as %s %s: %v", pair[0], sent.Method, got, err)
		}
	}
}

func text(value any) string { return string(encode(value)) }

func TestProtobufThatIsNotWhollyReadSaysSo(t *testing.T) {
	nested := func(number byte, inner string) string { return string([]byte{number<<3 | 2, byte(len(inner))}) + inner }
	pod := func(kind, raw string) []byte {
		return []byte("k8s\x00" + nested(1, nested(1, "v1")+nested(2, kind)) + nested(2, nested(1, nested(1, "a"))+raw))
	}
	const hostPID = "\x60\x01"
	object, err := fromProtobuf(pod("Pod", nested(2, hostPID+"\x58\x00\xf8\x07\x00")))
	if want := `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"},"spec":{"hostPID":true}}`; text(object) != want || err != nil {
		t.Errorf("got %s, %v", text(object), err)
	}
	for what, body := range map[string][]byte{
		"an unknown field": pod("Pod", nested(2, "\xf8\x07\x01")),
		"a field twice":    pod("Pod", nested(2, hostPID)+nested(2, "")),
		"an unknown kind":  pod("Node", ""),
		"a cut":            pod("Pod", "\x12\x05"),
		"another form":     pod("Pod", "\x10\x01"),
	} {
		if object, err := fromProtobuf(body); err == nil || wire.At(object, "metadata", "name") != "a" {
			t.Errorf("%s: got %s, %v", what, text(object), err)
		}
	}
	for name, fields := range messages() {
		for _, f := range fields {
			if messages()[f.of] == nil && !strings.Contains(" string int bool bytes ", " "+f.of+" ") {
				t.Errorf("%s has a field of the unknown type %s", name, f.of)
			}
		}
	}
}

func FuzzRequest(f *testing.F) {
	f.Add("PATCH " + web1 + "?dryRun=All" + asYAML + "spec: {replicas: 0x1, a: [~, 1e3, {b: on}]}")
	f.Add("DELETE " + web1 + " | Content-Type: application/vnd.kubernetes.protobuf < k8s\x00\x0a\x0f\x12\x0dDeleteOptions\x12\x05\x2a\x03All")
	f.Add("PATCH " + web1 + ` < [{"op": "move", "path": "/a~1b/0"}]`)
	f.Add("GET /api/v1/proxy/nodes/n | Upgrade: x")
	f.Fuzz(func(t *testing.T, written string) {
		r := requestOf(written)
		if r.URL == nil || r.Method == "" {
			return
		}
		named := name(r)
		if named == nil || request.Read([]string{"kubernetes"}, named.Tool, named.Args).Changes || named.Build == nil {
			return
		}
		sent, err := named.Build(context.Background(), nil, named.Args)
		if err != nil {
			return
		}
		if again := name(sent); again == nil || request.Read([]string{"kubernetes"}, again.Tool, again.Args).Changes {
			t.Errorf("a read is sent as a write: %s %s", sent.Method, sent.URL)
		}
	})
}

func FuzzPatch(f *testing.F) {
	f.Add(`{"env": [{"name": "a"}], "finalizers": ["x"]}`, `{"env": [{"name": "a", "$patch": "delete"}], "$deleteFromPrimitiveList/finalizers": ["x"]}`)
	f.Add(`{"a": [{"b": 1}], "metadata": {"managedFields": [{"manager": "m", "operation": "Apply", "fieldsV1": {"f:a": {"k:{\"b\":1}": {}}}}]}}`, `{"$retainKeys": [{}]}`)
	f.Add(`{"a": [1]}`, `[{"op": "remove", "path": "/a/0"}]`)
	f.Fuzz(func(t *testing.T, object, patch string) {
		before, _ := wire.Decode([]byte(object))
		changes, _ := wire.Decode([]byte(patch))
		was := text(before)
		steps, _ := changes.([]any)
		applySteps(before, steps)
		merger{strategic: true}.merge("", withoutOwned(before, changes, "m"), changes)
		if text(before) != was {
			t.Errorf("the object before became %s", text(before))
		}
	})
}
