package exec

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// A shop is a site with pages, git repositories, a Go module and an npm package.
type shop struct {
	*harness.Site
	repositories string
}

func newShop(t *testing.T, w *harness.World) *shop {
	s := &shop{repositories: filepath.Join(w.Home, "served")}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "page", r.URL.Path) })
	mux.Handle("/acme/", &cgi.Handler{Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + s.repositories, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_GLOBAL=" + s.repositories + "/config",
	}})
	w.WriteFile(s.repositories+"/config", "[safe]\ndirectory = *\n")
	mux.HandleFunc("/go/shop.test/cart/@v/list", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "v1.2.3")
	})
	mux.HandleFunc("/go/shop.test/cart/@v/v1.2.3.info", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"Version": "v1.2.3"}`)
	})
	mux.HandleFunc("/go/shop.test/cart/@v/v1.2.3.mod", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "module shop.test/cart")
	})
	const manifest = `{"name": "@acme/cart", "version": "1.2.3", "dist": {"tarball": "https://shop.test/npm/cart.tgz"}}`
	mux.HandleFunc("/npm/@acme%2fcart", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"name": "@acme/cart", "dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": %s}}`, manifest)
	})
	mux.HandleFunc("/npm/cart.tgz", func(w http.ResponseWriter, _ *http.Request) {
		var packed bytes.Buffer
		files := tar.NewWriter(&packed)
		files.WriteHeader(&tar.Header{Name: "package/package.json", Mode: 0o644, Size: int64(len(manifest))})
		io.WriteString(files, manifest)
		files.Close()
		zipped := gzip.NewWriter(w)
		zipped.Write(packed.Bytes())
		zipped.Close()
	})
	s.Site = w.Site(mux.ServeHTTP)
	return s
}

// entry is a server's entry, by which the shop has these names.
func (s *shop) entry(names string) string {
	return fmt.Sprintf("{site: [%s], speaks: [git], %s}", names, s.At())
}

func (s *shop) requests() (paths []string) {
	for _, r := range s.Received() {
		path, _, _ := strings.Cut(r.Target, "?")
		paths = append(paths, path)
	}
	return paths
}

// addRepository serves acme/NAME.git, with a file of that name and whatever the script adds.
func (s *shop) addRepository(w *harness.World, name, script string) {
	w.Outside(fmt.Sprintf(`set -e; git init -q -b main %[1]s/%[2]s; cd %[1]s/%[2]s; echo "text of %[2]s" > %[2]s
		git add .; %[3]s
		git -c user.name=Dana -c user.email=dana@shop.test commit -qm first; git clone -q --bare . ../acme/%[2]s.git`,
		s.repositories, name, script)).OK()
}

//go:embed testdata/clients/Get.java
var javaClient string

// Python 3.13 sets these flags by itself.
const strictPython = `import ssl, sys, urllib.request
strict = ssl.create_default_context()
strict.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
for address in sys.argv[1:]: print(urllib.request.urlopen(address, context=strict).read().decode())`

func TestClientsWorkUnchanged(t *testing.T) {
	t.Parallel()
	testenv.Slow(t)
	clients := []struct{ program, script, says, path string }{
		{"curl", "curl -fsS https://shop.test/curl http://shop.test/curl/plain", "page /curl\npage /curl/plain", "/curl"},
		{"git", "git clone -q https://shop.test/acme/cart.git; cat cart/cart", "text of cart", "/acme/cart.git/info/refs"},
		{"go", "GOPROXY=https://shop.test/go GOSUMDB=off GOTOOLCHAIN=local go list -m -versions shop.test/cart@v1.2.3",
			"shop.test/cart v1.2.3", "/go/shop.test/cart/@v/v1.2.3.info"},
		{"node", `node -e 'for (const u of process.argv.slice(1)) fetch(u).then(r => r.text()).then(console.log)' ` +
			"https://shop.test/node http://shop.test/node/plain", "page /node/plain", "/node"},
		{"npm", "npm install --registry https://shop.test/npm --no-audit --no-update-notifier @acme/cart; " +
			"cat node_modules/@acme/cart/package.json", `"version": "1.2.3"`, "/npm/cart.tgz"},
		{"python3", "python3 ../get.py https://shop.test/python http://shop.test/python/plain",
			"page /python/plain", "/python"},
		{"java", "java -XX:TieredStopAtLevel=1 $JAVA_PROXY ../Get.java https://shop.test/java",
			"page /java/new\npage /java/old", "/java/old"},
	}
	for _, c := range clients {
		t.Run(c.program, func(t *testing.T) {
			t.Parallel()
			testenv.Program(t, c.program)
			w := harness.NewUser(t)
			s := newShop(t, w)
			if c.program == "git" {
				s.addRepository(w, "cart", "")
			}
			w.TrustConfig("servers: {shop: " + s.entry("shop.test") + "}")
			w.WriteFile(w.Dir+"/Get.java", javaClient)
			w.WriteFile(w.Dir+"/get.py", strictPython)
			w.WriteFile(w.Dir+"/client.sh", c.script)
			out := w.Exec(`set -e; mkdir direct proxied
				(cd direct; HOME=$PWD GOMODCACHE=$PWD/mod npm_config_cache=$PWD/npm sh -e ../client.sh)
				p=http://writehold.internal:3128
				export http_proxy=$p https_proxy=$p HTTP_PROXY=$p HTTPS_PROXY=$p NODE_USE_ENV_PROXY=1
				export JAVA_PROXY="-Dhttps.proxyHost=writehold.internal -Dhttps.proxyPort=3128"
				(cd proxied; HOME=$PWD GOMODCACHE=$PWD/mod npm_config_cache=$PWD/npm sh -e ../client.sh)`).OK()
			received := slices.DeleteFunc(s.requests(), func(path string) bool { return path != c.path })
			if strings.Count(out.Stdout, c.says) != 2 || len(received) != 2 {
				t.Errorf("the site got %q, and the client said:\n%s", s.requests(), out.Text())
			}
		})
	}
}

func TestSitesAreReachedByAddressPortAndLocalhost(t *testing.T) {
	t.Parallel()
	w := harness.NewUser(t)
	s := newShop(t, w)
	names := []string{"shop.test:3300", "192.0.2.7", "192.0.2.7:6443", "localhost:3301", "127.0.0.1:3301",
		"a.localhost:3301", "127.0.0.1:3302"}
	if hasIPv6() {
		names = append(names, "[2001:db8::7]:6443", "[::1]:3303")
	}
	w.TrustConfig("servers: {shop: " + s.entry(`"`+strings.Join(names, `", "`)+`"`) + "}")
	// The agent's own server has the port of a site, and of the proxy, and each gets what is meant for it.
	w.WriteFile(w.Dir+"/own.py", `import socket, subprocess, sys
servers = [socket.create_server(("", port)) for port in (3300, 3128)]
socket.create_connection(("localhost", 3300))
servers[0].accept()
subprocess.run(["curl", "-fsS"] + ["https://%s/%d" % (name, i) for i, name in enumerate(sys.argv[1:])], check=True)`)
	w.Exec("python3 own.py '" + strings.Join(names, "' '") + "'").OK()
	if got := s.requests(); len(got) != len(names) {
		t.Errorf("the site got %q", got)
	}
}

func TestProgramsWithoutTheVariablesTrustTheGate(t *testing.T) {
	t.Parallel()
	w := harness.NewUser(t)
	w.TrustConfig("servers: {shop: " + newShop(t, w).entry("shop.test") + "}")
	w.Exec(`env -i "$(command -v curl)" -fsS https://shop.test/bare`).OK().Says("page /bare")
	harness.Lacks(t, w.Exec("cat /run/writehold/*.pem").OK().Stdout, "PRIVATE KEY")
}

func TestAnUnopenedSiteIsTrustedByTheRootsOutside(t *testing.T) {
	t.Parallel()
	w := harness.NewUser(t)
	s := newShop(t, w)
	w.Env = append(w.Env, "SSL_CERT_FILE="+s.CA)
	w.TrustConfig(fmt.Sprintf("servers: {model: {site: [example.com], url: %q, unopened: true}}", s.URL))
	w.Exec("curl -fsSv https://example.com/model").OK().Says("page /model", "issuer: O=Acme Co")
}

func TestTheGateStandsInForACompanysProxy(t *testing.T) {
	t.Parallel()
	w := harness.NewUser(t)
	w.Env = append(w.Env, "HTTPS_PROXY=http://proxy.test:8080") // which the gateway skips for a site on loopback
	w.TrustConfig("servers: {shop: " + newShop(t, w).entry("shop.test") + "}")
	w.Exec(`echo "variable: [$HTTPS_PROXY]"; curl -fsS --proxy proxy.test:8080 https://shop.test/through`).OK().
		Says("variable: []", "page /through")
}

func TestSSHRemotesAndSubmodulesGoOverHTTPS(t *testing.T) {
	t.Parallel()
	w := harness.NewUser(t)
	s := newShop(t, w)
	s.addRepository(w, "lib", "")
	s.addRepository(w, "cart", `git config -f .gitmodules submodule.lib.path lib
		git config -f .gitmodules submodule.lib.url ssh://gitea@shop.test:2222/acme/lib.git; git add .gitmodules
		git update-index --add --cacheinfo "160000,$(git -C ../lib rev-parse HEAD),lib"`)
	w.WriteFile(w.Home+"/.gitconfig", "[url \"git@shop.test:\"]\ninsteadOf = https://shop.test/\n")
	w.Outside("git clone -q " + s.repositories + "/acme/cart.git .").OK()
	w.Outside("git remote set-url origin git@shop.test:acme/cart.git").OK()
	w.TrustConfig("servers: {shop: " + s.entry("shop.test") + "}")
	w.Exec(`set -e; git fetch origin
		for remote in ssh://git@shop.test/acme/lib.git https://shop.test/acme/lib.git; do git ls-remote $remote; done
		git clone -q --recurse-submodules git@shop.test:acme/cart.git /tmp/again; cat /tmp/again/lib/lib
		echo "agent: [$SSH_AUTH_SOCK]"`).OK().Says("text of lib", "agent: []")
	w.Outside("git remote get-url origin").OK().Says("git@shop.test:acme/cart.git")
}
