package exec

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// recipe returns the first block of code in docs/reference/sites.md that holds a text.
func recipe(t *testing.T, text string) string {
	page := string(testenv.Must(os.ReadFile("../../docs/reference/sites.md")))
	for _, block := range regexp.MustCompile("(?ms)^```\\w*\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		if strings.Contains(block[1], text) {
			return block[1]
		}
	}
	t.Fatalf("no block holds %q", text)
	return ""
}

// proxiedShop has the recipes' site, whose credential only the gateway has, and returns an agent's token.
func proxiedShop(t *testing.T, w *harness.World) (_ *shop, token string) {
	s := newShop(t, w)
	w.TrustConfig(fmt.Sprintf(`
		approvers: {dana: {key: {{key "dana"}}}}
		servers:
		  shop: {site: [github.com], speaks: [git], %s, credentials: {read: {secret: "${env:SHOP_TOKEN}"}}}
		rules: [{name: no-posts, deny: shop.POST}]`, s.At()))
	return s, strings.TrimSpace(w.CLI("agent", "add", "coder").OK().Stdout)
}

func wantOnlyReadsWithTheCredential(t *testing.T, s *shop) {
	t.Helper()
	for _, r := range s.Received() {
		if r.Target == "/order" || r.Header.Get("Authorization") == "" {
			t.Errorf("the site got %v", r)
		}
	}
}

// twoContainers stands in for Docker. The gateway's network reaches the site, through a socket that
// is a file. The agent's has one link, to the gateway's. Whatever is left ends with the PID namespace.
const twoContainers = `set -e
PATH=$PATH:/usr/sbin:/sbin
ip link set lo up
socat "TCP-LISTEN:$SITE_PORT,bind=127.0.0.1,fork" UNIX:site.sock &
SHOP_TOKEN=the-shops-token "$@" 2> gateway.log &
gateway=$!
mkfifo started linked
unshare --net sh -c 'echo > started; read x < linked; ip link set lo up
  ip address add 192.0.2.2/24 dev inner; ip link set inner up; exec sh -e agent.sh' &
agent=$!
read x < started
ip link add name outer type veth peer name inner netns $agent
ip address add 192.0.2.1/24 dev outer
ip link set outer up
until grep -q "the proxy is at" gateway.log; do kill -0 $gateway || { cat gateway.log; exit 1; }; sleep 0.02; done
echo > linked
wait $agent`

func TestTheRecipeForAContainer(t *testing.T) {
	t.Parallel()
	testenv.Slow(t)
	for _, program := range []string{"unshare", "socat", "node", "python3"} {
		testenv.Program(t, program)
	}
	w := harness.NewUser(t)
	w.NeedsSQLite()
	s, token := proxiedShop(t, w)
	s.addRepository(w, "cart", "")
	port := portOf(s.Listener.Addr())
	w.Program("", "socat", "UNIX-LISTEN:site.sock,fork", "TCP:127.0.0.1:"+port)
	w.Env = append(w.Env, "SITE_PORT="+port, "GATE=192.0.2.1:3128", "TOKEN="+token)
	w.WriteFile(w.Dir+"/get.py", strictPython)
	w.WriteFile(w.Dir+"/agent.sh", "export TMPDIR=$PWD\n"+recipe(t, "mktemp")+`
		curl -fsS https://github.com/curl
		git clone -q https://github.com/acme/cart.git; cat cart/cart
		node -e 'fetch("https://github.com/node").then(r => r.text()).then(console.log)'
		python3 get.py https://github.com/python
		curl -sS -d x -w 'a write: %{http_code}\n' https://github.com/order
		curl -s -x "$GATE" -w 'no token: %{http_connect}\n' https://github.com/curl || true
		curl -sk https://127.0.0.1:$SITE_PORT/order || echo "no way round"`)
	serve := regexp.MustCompile(`writehold (serve .*)`).FindStringSubmatch(recipe(t, "docker run"))[1]
	argv := []string{"unshare", "--map-root-user", "--net", "--pid", "--kill-child", "sh", "-c", twoContainers, "sh"}
	w.Program("", append(argv, w.Argv(strings.Fields(serve)...)...)...).Output().OK().
		Says("page /curl", "text of cart", "page /node", "page /python", "a write: 403", "no token: 407", "no way round")
	wantOnlyReadsWithTheCredential(t, s)
}

func TestTheRecipeForSandboxRuntime(t *testing.T) {
	t.Parallel()
	srt := harness.Node(t, "node_modules/@anthropic-ai/sandbox-runtime/dist/cli.js")
	for _, program := range []string{"bwrap", "socat", "rg"} {
		testenv.Program(t, program)
	}
	w := harness.NewUser(t)
	s, token := proxiedShop(t, w)
	w.Env = append(w.Env, "SHOP_TOKEN=the-shops-token")
	gate := strings.TrimPrefix(w.ServeProxy("--log-format", "text").Address, "http://")
	w.Env = append(w.Env[:len(w.Env)-1], "GATE="+gate, "TOKEN="+token, "TMPDIR="+w.Home)
	w.WriteFile(w.Home+"/.srt-settings.json",
		strings.NewReplacer("127.0.0.1:3128", gate, "TOKEN", token).Replace(recipe(t, "parentProxy")))
	w.WriteFile(w.Home+"/.git-credentials", "a-planted-token")
	w.WriteFile(w.Dir+"/agent.sh", `curl -fsS https://github.com/curl
		curl -sS -d x -w 'a write: %{http_code}\n' https://github.com/order
		cat ~/.git-credentials
		curl -sk `+s.URL+`/order || echo "no way round"`)
	start := strings.NewReplacer("srt", strings.Join(srt, " "), "claude", "sh agent.sh").Replace(recipe(t, "srt --"))
	out := w.Outside(recipe(t, "mktemp")+start).OK().Says("page /curl", "a write: 403", "no way round")
	harness.Lacks(t, out.Text(), "a-planted-token")
	wantOnlyReadsWithTheCredential(t, s)
}
