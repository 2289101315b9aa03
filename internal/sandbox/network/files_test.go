package network

import (
	"bytes"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/testenv"
)

func planOf(policy string) Plan {
	return Plan{Policy: testenv.Must(config.Parse("policy.yaml", []byte(policy))).File}
}

// rewritesIn returns those of a project, with one site that has these names.
func rewritesIn(remotes []string, names string) []rewrite {
	plan := planOf("servers: {forge: {speaks: [git], site: [" + names + "]}}")
	plan.Remotes = remotes
	return plan.rewrites()
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestHostsKeepsOnlyTheLoopbacksNames(t *testing.T) {
	outside := "127.0.0.1 localhost App.test # mine\r\n10.0.0.5 db.corp\n" +
		"::1 ip6-loopback\n127.0.0.1 forge.test\n#127.0.0.1 no"
	got := planOf(`servers: {forge: {site: ["forge.test:3000"]}}`).hosts([]byte(outside), "laptop")
	want := "127.0.0.1 localhost\n::1 localhost\n127.0.0.1 app.test\n::1 ip6-loopback\n127.0.0.1 laptop\n"
	if string(got) != want {
		t.Errorf("got\n%s", got)
	}
}

func TestNsswitchAsksNoService(t *testing.T) {
	got := nsswitch([]byte("passwd: files sss\n hosts : mdns4_minimal [NOTFOUND=return] resolve [!UNAVAIL=return] dns\n"))
	if string(got) != "hosts: files dns\npasswd: files sss\n" {
		t.Errorf("got\n%s", got)
	}
}

func TestEnvDropsProxiesAndKeepsThePersonsOptions(t *testing.T) {
	env := planOf("{}").Env([]string{
		"HTTPS_PROXY=http://me:secret@proxy.test:8080", "no_proxy=.corp", "npm_config_https_proxy=x", "GOPROXY=direct",
		"NPM_CONFIG_CAFILE=/home/me/ca.pem", "JAVA_TOOL_OPTIONS=-Xmx1g",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=a.b", "GIT_CONFIG_VALUE_0=c",
	})
	for name, want := range map[string]string{
		"HTTPS_PROXY": "", "no_proxy": "", "npm_config_https_proxy": "", "NPM_CONFIG_CAFILE": "", "GOPROXY": "direct",
		"JAVA_TOOL_OPTIONS": "-Xmx1g -Djavax.net.ssl.trustStore=" + javaPath,
		"GIT_CONFIG_COUNT":  "2", "GIT_CONFIG_KEY_0": "a.b", "GIT_CONFIG_KEY_1": "http.proxy",
	} {
		if got := lookup(env, name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestTrustTakesACompanysRootsAndNoKey(t *testing.T) {
	block := func(kind, content string) []byte {
		return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(content)})
	}
	gate, company := block("CERTIFICATE", "the gate's"), block("CERTIFICATE", "a company's")
	key := block("PRIVATE KEY", "a key")
	saved := "\ufeff" + strings.ReplaceAll(string(slices.Concat(company, key, company)), "\n", "\r\n")
	path := write(t, filepath.Join(t.TempDir(), "company.pem"), saved)
	for _, file := range (Plan{CA: gate, Environ: []string{"NODE_EXTRA_CA_CERTS=" + path}}).trustFiles() {
		if file.Path == javaPath {
			continue
		}
		text := file.Content
		if !bytes.HasPrefix(text, gate) || bytes.Count(text, company) != 1 || bytes.Contains(text, key) {
			t.Errorf("%s begins\n%.300s", file.Path, file.Content)
		}
	}
}

func TestRewritesFollowTheProjectsRemotes(t *testing.T) {
	remotes := []string{"ssh://gitea@Forge.test:2222/a/b.git", "org-7@forge.test:a/b", "git@other.test:a/b",
		"https://forge.test/a/b", "forge.test:/a/c", "ssh://forge.test:7999/a/lib"}
	var got []string
	for _, r := range rewritesIn(remotes, `"forge.test:3000"`) {
		if r.web != "https://forge.test:3000/" {
			t.Errorf("%s goes to %s", r.ssh, r.web)
		}
		got = append(got, r.ssh)
	}
	want := []string{"ssh://gitea@Forge.test:2222/", "org-7@forge.test:", "forge.test:/", "ssh://forge.test:7999/"}
	if !slices.Contains(got, "git@forge.test:") || !slices.Equal(got[len(got)-len(want):], want) {
		t.Errorf("got %q", got)
	}
}

func TestRewritesOfAWildcardAndOfAnAddress(t *testing.T) {
	remotes := []string{"git@a.forge.test:b/c", "git@forge.test:b/c"}
	plain := planOf(`servers: {forge: {speaks: [git], site: ["localhost:3000"], url: "http://localhost:3000"}}`)
	got := append(rewritesIn(remotes, `"*.forge.test:8443", "[::1]"`), plain.rewrites()...)
	for _, want := range []rewrite{
		{"git@a.forge.test:", "https://a.forge.test:8443/"}, {"ssh://git@[::1]/", "https://[::1]/"},
		{"git@localhost:", "http://localhost:3000/"},
	} {
		if !slices.Contains(got, want) || len(got) != 11 {
			t.Errorf("got %q, want %q among 11", got, want)
		}
	}
}

func TestWhichPortsArePublished(t *testing.T) {
	const servers = `
servers:
  forge: {site: ["localhost:3001"]}
  tools: {url: "http://127.0.0.1:3002/mcp"}
  plain: {site: ["wiki.test:4200"], allow_http: true}
  far: {site: ["shop.test:3000"]}`
	ports := []uint16{3000, 3001, 3002, 3003, 4200, 5173, 5432, 7413, 8000, 8080, 9000, 20001}
	for publish, want := range map[string][]uint16{
		"":              {3000, 5173},
		", publish: []": nil,
		", publish: [3001, 3002, 3003, 4200, 7413, 8000, 9000, 20001]": {8000, 9000},
	} {
		plan := planOf("exec: {ports: [3003]" + publish + "}" + servers)
		plan.Environ = []string{"OPENAI_BASE_URL=http://localhost:8000/v1", "OTHER=localhost:51730"}
		got := slices.DeleteFunc(slices.Clone(ports), func(port uint16) bool { return !plan.publishes(port) })
		if !slices.Equal(got, want) {
			t.Errorf("with %q, got %v", publish, got)
		}
	}
}

func FuzzRemotes(f *testing.F) {
	f.Add("ssh://git@forge.test:2222/a/b")
	f.Add("me@FORGE.test:a\r\n")
	f.Fuzz(func(t *testing.T, remote string) {
		for _, r := range rewritesIn([]string{remote}, "forge.test") {
			if r.web != "https://forge.test/" || strings.ContainsAny(r.ssh, "\x00\n ") {
				t.Errorf("%q goes to %q", r.ssh, r.web)
			}
		}
	})
}
