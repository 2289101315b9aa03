package kubeconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/config"
)

const persons = "\uFEFF" + `# as people save it
current-context: arn:aws:eks:eu-west-1:1:cluster/Shop_Prod
clusters:
- {name: a, cluster: {server: "https://127.0.0.1:6443/", certificate-authority: ca.pem, tls-server-name: api}}
- {name: open, cluster: {server: "https://127.0.0.1:6444", insecure-skip-tls-verify: true}}
contexts:
- {name: "arn:aws:eks:eu-west-1:1:cluster/Shop_Prod", context: {cluster: a, user: plugin, namespace: shop}}
- {name: shop.prod, context: {cluster: a, user: token}}
- {name: file, context: {cluster: a, user: file}}
- {name: certificate, context: {cluster: a, user: certificate}}
- {name: acting, context: {cluster: a, user: acting}}
- {name: nobody, context: {cluster: a, user: missing}}
- {name: open, context: {cluster: open, user: token}}
users:
- {name: token, user: {token: standing-token}}
- {name: acting, user: {token: standing-token, as: viewer}}
- {name: file, user: {token: stale-token, tokenFile: token}}
- {name: certificate, user: {client-certificate-data: Y2VydA==, client-key: key.pem}}
`

const further = `
current-context: file
contexts: [{name: file, context: {cluster: open, user: token}}]
users:
- name: plugin
  user:
    exec: {apiVersion: v9, command: ./login, args: [now], env: [{name: P, value: q}], provideClusterInfo: true}
`

// home writes two kubeconfigs that are used together, and returns their folder and their list.
func home(t *testing.T) (folder, list string) {
	folder = t.TempDir()
	files := map[string]string{
		"one": strings.ReplaceAll(persons, "\n", "\r\n"), "two": further,
		"ca.pem": "authority", "token": "fresh-token\n", "key.pem": "key",
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	paths := []string{filepath.Join(folder, "one"), filepath.Join(folder, "missing"), filepath.Join(folder, "two")}
	list = strings.Join(paths, string(filepath.ListSeparator))
	t.Setenv("KUBECONFIG", list)
	return folder, list
}

const prod = "arn:aws:eks:eu-west-1:1:cluster/Shop_Prod"

func TestEachKindOfCredentialIsObtained(t *testing.T) {
	folder, list := home(t)
	run := func(words, env []string) (string, error) {
		if !slices.Equal(words, []string{filepath.Join(folder, "login"), "now"}) || env[1] != "P=q" ||
			!strings.Contains(env[0], `"server":"https://127.0.0.1:6443/"`) {
			t.Errorf("ran %q with %q", words, env)
		}
		return `{"status": {"token": "printed-token", "expirationTimestamp": "2040-01-01T00:00:00Z"}}`, nil
	}
	for context, want := range map[string]string{
		prod: "printed-token|||2040", "shop.prod": "standing-token|||1", "file": "fresh-token|||1",
		"certificate": "|cert|key|1", "acting": "acts as another", "nobody": "has no token", "other": "no context",
	} {
		c, err := Obtain(config.Kubeconfig{Context: context, File: list}, run)
		got := fmt.Sprintf("%s|%s|%s|%d %v", c.Token, c.Certificate, c.Key, c.ExpiresAt.Year(), err)
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", context, got, want)
		}
	}
	files := Files(config.Kubeconfig{Context: "certificate", File: list})
	if !slices.Contains(files, filepath.Join(folder, "key.pem")) || !slices.Contains(files, filepath.Join(folder, "two")) {
		t.Errorf("its files are %q", files)
	}
}

func TestContextsBecomeSitesAndComeBackWithoutCredentials(t *testing.T) {
	home(t)
	contexts, err := Contexts()
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	file := &config.File{Servers: map[string]config.Server{}}
	for _, c := range contexts {
		names = append(names, c.Server)
		if c.Problem == nil {
			file.Servers[c.Server] = c.Entry
		}
	}
	want := []string{"kube-shop-prod", "kube-shop-prod-2", "kube-file", "kube-certificate", "", "", ""}
	if !slices.Equal(names, want) {
		t.Fatalf("got %q", names)
	}
	first := contexts[0].Entry
	if !contexts[0].Current || first.URL != "https://127.0.0.1:6443" || first.CA != "authority" || first.ServerName != "api" {
		t.Errorf("got %+v", contexts[0])
	}
	inside := string(Inside(file, "/run/ca.pem"))
	for _, part := range []string{"current-context: " + prod, "namespace: shop", "https://kube-file.kube.internal"} {
		if !strings.Contains(inside, part) {
			t.Errorf("%q is missing from:\n%s", part, inside)
		}
	}
	if strings.Contains(inside, "standing-token") || strings.Contains(inside, "127.0.0.1") {
		t.Errorf("it holds the person's own settings:\n%s", inside)
	}
	delete(file.Servers, "kube-shop-prod")
	if inside := string(Inside(file, "")); !strings.Contains(inside, `current-context: ""`) {
		t.Errorf("another cluster became the current one:\n%s", inside)
	}
}
