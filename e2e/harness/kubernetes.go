package harness

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/testenv"
)

// A Cluster is a real kube-apiserver on a real etcd, with no controllers. Its users sign in with
// the token that KubeToken gives for their name, or with a Certificate:
//
//	admin    sets tests up
//	writer   may do anything
//	reader   may get, list and watch anything
//	viewer   may read a few resources, and no secrets
//	trier    may do anything but has an admission policy against it, which leaves it reads and dry runs
type Cluster struct {
	URL        string
	CA         string // PEM
	ServerName string // the only name on its certificate

	t      testing.TB
	dir    string
	client *http.Client
	ca     *x509.Certificate
	caKey  *ecdsa.PrivateKey
}

// KubeToken returns the token of one of a Cluster's users.
func KubeToken(user string) string { return "token-of-the-" + user }

const clusterRoles = `
{"kind": "ClusterRole", "metadata": {"name": "reader"},
 "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]}
{"kind": "ClusterRole", "metadata": {"name": "viewer"},
 "rules": [{"apiGroups": ["", "apps"], "resources": ["namespaces", "deployments"], "verbs": ["get", "list"]}]}
{"kind": "ClusterRoleBinding", "metadata": {"name": "reader"},
 "roleRef": {"kind": "ClusterRole", "name": "reader"}, "subjects": [{"kind": "User", "name": "reader"}]}
{"kind": "ClusterRoleBinding", "metadata": {"name": "viewer"},
 "roleRef": {"kind": "ClusterRole", "name": "viewer"}, "subjects": [{"kind": "User", "name": "viewer"}]}
{"kind": "ClusterRoleBinding", "metadata": {"name": "writers"}, "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
 "subjects": [{"kind": "User", "name": "writer"}, {"kind": "User", "name": "trier"}]}`

const onlyDryRuns = `{"metadata": {"name": "only-dry-runs"}, "spec": {
 "matchConstraints": {"resourceRules": [
   {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"], "operations": ["*"]}]},
 "validations": [{"expression": "request.userInfo.username != 'trier' || request.dryRun"}]}}`

// Kubernetes starts a Cluster, which takes some seconds: share it between subtests.
func Kubernetes(t testing.TB) *Cluster {
	t.Helper()
	testenv.Slow(t)
	etcd, server := testenv.Program(t, "etcd"), testenv.Program(t, "kube-apiserver")
	c := &Cluster{t: t, dir: t.TempDir(), ServerName: "api.cluster.test"}
	c.CA, _ = c.issue(&x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, "ca")
	certificate, key := c.issue(&x509.Certificate{DNSNames: []string{c.ServerName}}, "server")
	roots := x509.NewCertPool()
	roots.AddCert(c.ca)
	c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: c.ServerName}}}
	tokens := KubeToken("admin") + ",admin,admin,system:masters\n"
	for _, user := range []string{"writer", "reader", "viewer", "trier"} {
		tokens += fmt.Sprintf("%s,%s,%[2]s\n", KubeToken(user), user)
	}
	for name, text := range map[string]string{
		"ca": c.CA, "certificate": certificate, "key": key, "tokens": tokens,
		"audit": `{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [
			{"level": "None", "users": ["system:apiserver", "admin"]},
			{"level": "Metadata", "omitStages": ["ResponseStarted", "ResponseComplete"]}]}`,
	} {
		check(t, os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o600))
	}

	var store string
	startService(t, func(port int) *exec.Cmd {
		store = fmt.Sprint("http://127.0.0.1:", port)
		return exec.Command(etcd, "--data-dir", t.TempDir(), "--unsafe-no-fsync", "--log-level=error",
			"--heartbeat-interval=20", "--election-timeout=100", "--listen-peer-urls=http://127.0.0.1:0",
			"--listen-client-urls", store, "--advertise-client-urls", store)
	}, func(int) bool {
		response, err := http.Get(store + "/health")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	_, process := startService(t, func(port int) *exec.Cmd {
		c.URL = fmt.Sprint("https://127.0.0.1:", port)
		cmd := exec.Command(server, "--etcd-servers", store, "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port),
			"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.77.0.0/24",
			"--tls-cert-file=certificate", "--tls-private-key-file=key", "--client-ca-file=ca", "--token-auth-file=tokens",
			"--authorization-mode=RBAC", "--allow-privileged", "--audit-policy-file=audit", "--audit-log-path=log",
			"--service-account-issuer=https://"+c.ServerName, "--service-account-key-file=key",
			"--service-account-signing-key-file=key", "--enable-priority-and-fairness=false")
		cmd.Dir, cmd.Env = c.dir, []string{"GOGC=400"}
		return cmd
	}, func(int) bool {
		status, _ := c.Request("admin", "GET", "/readyz", "", "")
		return status == http.StatusOK
	})
	t.Cleanup(func() { process.cmd.Process.Kill() }) // it would wait for its watchers

	for decoder := json.NewDecoder(strings.NewReader(clusterRoles)); decoder.More(); {
		var role json.RawMessage
		var head struct{ Kind string }
		check(t, decoder.Decode(&role))
		check(t, json.Unmarshal(role, &head))
		c.Do(t, "POST", "/apis/rbac.authorization.k8s.io/v1/"+strings.ToLower(head.Kind)+"s", string(role))
	}
	const admission = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
	c.Do(t, "POST", admission+"ies", onlyDryRuns)
	c.Do(t, "POST", admission+"ybindings",
		`{"metadata": {"name": "only-dry-runs"}, "spec": {"policyName": "only-dry-runs", "validationActions": ["Deny"]}}`)
	Eventually(t, "the roles to take effect", func() bool {
		status, _ := c.Request("writer", "GET", "/api/v1/nodes", "", "")
		return status == http.StatusOK
	})
	return c
}

// Certificate returns a user's client certificate and its key, in PEM.
func (c *Cluster) Certificate(user string) (certificate, key string) {
	return c.issue(&x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, user)
}

// issue signs a certificate. The first is the authority's own.
func (c *Cluster) issue(template *x509.Certificate, name string) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(c.t, err)
	template.Subject = pkix.Name{CommonName: name}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if c.ca == nil {
		c.ca, c.caKey = template, private
	}
	der, err := x509.CreateCertificate(rand.Reader, template, c.ca, &private.PublicKey, c.caKey)
	check(c.t, err)
	if template.IsCA {
		c.ca, err = x509.ParseCertificate(der)
		check(c.t, err)
	}
	keyDER, err := x509.MarshalECPrivateKey(private)
	check(c.t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}))
}

// Request goes straight to the server. The status is 0 if there was no answer.
func (c *Cluster) Request(user, method, path, contentType, body string) (status int, answer string) {
	request, err := http.NewRequest(method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header = http.Header{"Authorization": {"Bearer " + KubeToken(user)}, "Content-Type": {contentType}}
	response, err := c.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// Do makes a request as admin, which must succeed. Its body is JSON, or a strategic merge patch.
func (c *Cluster) Do(t testing.TB, method, path, body string) string {
	t.Helper()
	contentType := "application/json"
	if method == "PATCH" {
		contentType = "application/strategic-merge-patch+json"
	}
	status, answer := c.Request("admin", method, path, contentType, body)
	if status/100 != 2 {
		t.Fatalf("the cluster answered %d to %s %s: %s", status, method, path, answer)
	}
	return answer
}

// A KubeRequest is an entry of the server's audit log, which it writes before it acts.
type KubeRequest struct {
	Verb       string
	RequestURI string
	User       struct{ Username string }
	ObjectRef  struct{ APIGroup, Resource, Subresource, Namespace, Name string }
}

// Received returns the requests that a user other than admin has made, with part in their path or query.
func (c *Cluster) Received(t testing.TB, user, part string) (requests []KubeRequest) {
	t.Helper()
	log, err := os.ReadFile(filepath.Join(c.dir, "log"))
	check(t, err)
	for line := range bytes.Lines(log) {
		var r KubeRequest
		if json.Unmarshal(line, &r) == nil && r.User.Username == user && strings.Contains(r.RequestURI, part) {
			requests = append(requests, r)
		}
	}
	return requests
}
