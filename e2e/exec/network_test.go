package exec

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

func hasIPv6() bool {
	probe, err := net.Listen("tcp", "[::1]:0")
	return err == nil && probe.Close() == nil
}

func loopbackHosts() []string {
	if hasIPv6() {
		return []string{"127.0.0.1", "::1"}
	}
	return []string{"127.0.0.1"}
}

// A counter is a server outside. Once a client has stopped writing, it tells it how many bytes came.
type counter struct {
	net.Listener
	opened, closed atomic.Int32
}

func newCounter(t *testing.T, network, address string) *counter {
	c := &counter{Listener: testenv.Must(net.Listen(network, address))}
	t.Cleanup(func() { c.Close() })
	go func() {
		for conn, err := c.Accept(); err == nil; conn, err = c.Accept() {
			c.opened.Add(1)
			go func() {
				defer c.closed.Add(1)
				defer conn.Close()
				size, _ := io.Copy(io.Discard, conn)
				fmt.Fprintf(conn, "got %d bytes", size)
			}()
		}
	}()
	return c
}

func portOf(a net.Addr) string {
	_, port, _ := net.SplitHostPort(a.String())
	return port
}

// tryScript connects to each of its arguments, and says how that ended. Nothing in it has a time-out.
const tryScript = `import socket, sys
for target in sys.argv[1:]:
    kind, _, address = target.partition("=")
    try:
        if kind == "unix":
            s = socket.socket(socket.AF_UNIX)
            s.connect(address.replace("@", "\0"))
        else:
            host, _, port = address.rpartition(":")
            family, sort, _, _, to = socket.getaddrinfo(host, port, type={"tcp": 1, "udp": 2}[kind])[0]
            s = socket.socket(family, sort)
            s.connect(to)
        s.sendall(b"x" * (1 if kind == "udp" else 3000000))
        if kind != "udp": s.shutdown(socket.SHUT_WR)
        print(target, s.recv(99).decode() or "failed: closed")
    except OSError as e:
        print(target, "failed:", e)`

func try(w *harness.World, targets ...string) harness.Output {
	testenv.Program(w.T, "python3")
	w.WriteFile(w.Dir+"/try.py", tryScript)
	return w.Exec("python3 try.py " + strings.Join(targets, " ")).OK()
}

func TestNothingOutsideIsReachedButThroughTheGate(t *testing.T) {
	t.Parallel()
	w := harness.NewUser(t)
	w.TrustConfig("")
	shared := testenv.Must(os.MkdirTemp("", "sockets"))
	t.Cleanup(func() { os.RemoveAll(shared) })
	os.Chmod(shared, 0o755)
	var servers []*counter
	var targets []string
	for _, path := range []string{w.Home + "/s", shared + "/s", "@" + shared} {
		servers, targets = append(servers, newCounter(t, "unix", path)), append(targets, "unix="+path)
		os.Chmod(path, 0o777)
	}
	var datagrams atomic.Int32
	for _, host := range append(loopbackHosts(), "127.0.0.2") {
		server := newCounter(t, "tcp", net.JoinHostPort(host, "0"))
		udp := testenv.Must(net.ListenPacket("udp", net.JoinHostPort(host, "0")))
		t.Cleanup(func() { udp.Close() })
		go func() {
			for _, from, err := udp.ReadFrom(make([]byte, 9)); err == nil; _, from, err = udp.ReadFrom(make([]byte, 9)) {
				datagrams.Add(1)
				udp.WriteTo([]byte("got a datagram"), from)
			}
		}()
		servers = append(servers, server)
		targets = append(targets, "tcp="+host+":"+portOf(server.Addr()), "udp="+host+":"+portOf(udp.LocalAddr()))
	}
	w.WriteFile(w.Dir+"/try.py", tryScript)
	reachable := w.Outside("python3 try.py " + strings.Join(targets, " ")).OK()
	if strings.Count(reachable.Stdout, " got ") != len(targets) {
		t.Fatalf("not all can be reached from outside:\n%s", reachable.Stdout)
	}
	before := datagrams.Load()

	port := portOf(servers[3].Addr())
	targets = append(targets, "tcp=localhost:"+port, "tcp=shop.test:"+port, "tcp=198.19.0.1:"+port)
	out := try(w, targets...).Says("To allow it: exec: {ports: [" + port + "]}")
	if strings.Count(out.Stdout, " failed: ") != len(targets) || datagrams.Load() != before {
		t.Errorf("not all failed:\n%s", out.Stdout)
	}
	for _, server := range servers {
		if server.opened.Load() != 1 {
			t.Errorf("%v was reached", server.Addr())
		}
	}
}

func TestNamesAreAnsweredInsideAndNoServiceOfTheMachineIsThere(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "getent")
	w := harness.NewUser(t)
	w.TrustConfig("")
	out := w.Exec(`getent ahostsv4 a-secret.unnamed.test; ls -A /run; test ! -e /var/run/nscd`).OK().Says("198.18.")
	if !strings.HasSuffix(out.Stdout, "\nwritehold\n") || out.Stderr != "" {
		t.Errorf("it printed %q", out.Text())
	}
}

func TestOtherPortsFailAtOnceAndAreTold(t *testing.T) {
	t.Parallel()
	w := harness.NewUser(t)
	w.TrustConfig("servers: {shop: " + newShop(t, w).entry(`"shop.test:8443"`) + "}")
	targets := []string{"tcp=forge.test:22", "tcp=db.test:5432", "tcp=wiki.test:8443", "tcp=192.0.2.9:81"}
	for range 20 { // more than the kernel would answer by default
		targets = append(targets, "udp=clock.test:123")
	}
	out := try(w, targets...).Says(
		`Refused forge.test:22, since`, `servers: {forge-test: {site: ["forge.test"], speaks: [git]}}`,
		`Refused db.test:5432, since`, `exec: {ports: [5432]}`,
		`servers: {wiki-test-8443: {site: ["wiki.test:8443"]}}`, `Refused 192.0.2.9:81.`, `Refused UDP to clock.test:123.`)
	if strings.Count(out.Stdout, " failed: ") != len(targets) {
		t.Errorf("not all failed:\n%s", out.Stdout)
	}
}

func TestListedPortsReachTheMachineButNoWritehold(t *testing.T) {
	t.Parallel()
	other := harness.New(t)
	other.TrustConfig("")
	gateway := other.Serve("--anonymous").URL
	ports := []string{gateway[strings.LastIndex(gateway, ":")+1:], freePort()}
	var targets []string
	for _, host := range loopbackHosts() {
		port := portOf(newCounter(t, "tcp", net.JoinHostPort(host, "0")).Addr())
		ports = append(ports, port)
		for _, dialled := range loopbackHosts() {
			targets = append(targets, "tcp="+dialled+":"+port)
		}
	}
	w := harness.NewUser(t)
	w.TrustConfig("exec: {ports: [" + strings.Join(ports, ", ") + "]}")
	w.Env = append(w.Env, "WRITEHOLD_INBOX=localhost:"+ports[1])
	out := try(w, append(targets, "tcp=127.0.0.1:"+ports[0], "tcp=127.0.0.1:"+ports[1])...)
	for _, port := range ports[:2] {
		out.Says(port+" failed: ", port+", although exec.ports lists it: a writehold listens there")
	}
	if strings.Count(out.Stdout, "got 3000000 bytes") != len(targets) {
		t.Errorf("not all were answered after they had closed their half:\n%s", out.Stdout)
	}
}

func TestConnectionsPastTheLimitAreRefusedUntilOthersEnd(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "python3")
	w := harness.NewUser(t)
	w.TrustConfig("servers: {shop: " + newShop(t, w).entry("shop.test") + "}")
	w.WriteFile(w.Dir+"/many.py", `import resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
proxy = socket.gethostbyname("writehold.internal"), 3128
held = [socket.create_connection(proxy) for _ in range(4096)]
try: socket.create_connection(proxy).recv(1)
except ConnectionResetError: print("one too many")`)
	w.Exec("python3 many.py && until curl -fs https://shop.test/again; do sleep 0.02; done").OK().
		Says("one too many", "while 4096 were open", "page /again")
}

func TestASitesPortStaysBehindTheGateEvenIfListed(t *testing.T) {
	t.Parallel()
	w := harness.NewUser(t)
	s := newShop(t, w)
	name := strings.TrimPrefix(s.URL, "https://")
	w.TrustConfig(fmt.Sprintf("servers: {shop: %s}\nexec: {ports: [%s]}\nrules: [{name: no-posts, deny: shop.POST}]",
		s.entry(strconv.Quote(name)), name[strings.Index(name, ":")+1:]))
	w.Exec("curl -sSk -d x -w '%{http_code}' " + s.URL + "/order").OK().Says("403")
	if got := s.requests(); got != nil {
		t.Errorf("the site got %q", got)
	}
}

// serveScript listens at each HOST:PORT, and at the first only until the file "stop" appears.
const serveScript = `import os, socket, sys, threading, time
def serve(server):
    while True:
        conn = server.accept()[0]
        conn.recv(9999)
        conn.sendall(b"HTTP/1.0 200 OK\r\n\r\nfrom inside")
        conn.close()
servers = []
for address in reversed(sys.argv[1:]):
    host, _, port = address.rpartition(":")
    servers.append(socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET))
    threading.Thread(target=serve, args=servers[-1:], daemon=True).start()
while not os.path.exists("stop"): time.sleep(0.02)
servers[-1].shutdown(socket.SHUT_RDWR)
while not os.path.exists("exit"): time.sleep(0.02)`

func page(host, port string) string {
	response, err := http.Get("http://" + net.JoinHostPort(host, port))
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

func freePort() string {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return portOf(listener.Addr())
}

func TestADevelopmentServerIsOpenWhileItListens(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "python3")
	const usual = "5176"
	probe, err := net.Listen("tcp", "localhost:"+usual)
	testenv.Need(t, "a free port "+usual, err)
	probe.Close()
	w := harness.NewUser(t)
	w.TrustConfig("")
	unusual, hosts := freePort(), loopbackHosts()
	w.WriteFile(w.Dir+"/serve.py", serveScript)
	agent := w.StartExec("python3 serve.py " + hosts[len(hosts)-1] + ":" + usual + " 0.0.0.0:" + unusual)
	for _, host := range hosts {
		harness.Eventually(t, "the server at "+host, func() bool { return page(host, usual) == "from inside" })
	}
	// It listened at the other port first, so that one has been seen too.
	if taken, err := net.Listen("tcp", "127.0.0.1:"+unusual); err != nil {
		t.Errorf("a port that is not a development server's was taken: %v", err)
	} else {
		taken.Close()
	}
	w.WriteFile(filepath.Join(w.Dir, "stop"), "")
	harness.Eventually(t, "the port to be given back", func() bool {
		again, err := net.Listen("tcp", "127.0.0.1:"+usual)
		return err == nil && again.Close() == nil
	})
	w.WriteFile(filepath.Join(w.Dir, "exit"), "")
	agent.Output().OK().Says("was open to this machine as localhost:" + usual)
}

func TestAPortInUseIsLeftToItsOwner(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "python3")
	w := harness.NewUser(t)
	hosts := loopbackHosts()
	listed, used := freePort(), portOf(newCounter(t, "tcp", net.JoinHostPort(hosts[len(hosts)-1], "0")).Addr())
	w.TrustConfig("exec: {publish: [" + listed + ", " + used + "]}")
	w.WriteFile(w.Dir+"/serve.py", serveScript)
	agent := w.StartExec("python3 serve.py 0.0.0.0:" + listed + " 0.0.0.0:" + used)
	harness.Eventually(t, "the listed server", func() bool { return page("127.0.0.1", listed) == "from inside" })
	w.WriteFile(filepath.Join(w.Dir, "stop"), "")
	w.WriteFile(filepath.Join(w.Dir, "exit"), "")
	out := agent.Output().OK().Says("port " + used + " inside could not be opened")
	harness.Lacks(t, out.Text(), "as localhost:"+used)
}

func TestThereIsNoWayOutOnceTheGatewayHasDied(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "python3")
	w := harness.NewUser(t)
	s, database := newShop(t, w), newCounter(t, "tcp", "127.0.0.1:0")
	port := portOf(database.Addr())
	w.TrustConfig("servers: {shop: " + s.entry("shop.test") + "}\nexec: {ports: [" + port + "]}")
	w.WriteFile(w.Dir+"/stay.py", `import fcntl, os, socket, time, urllib.request
os.setsid()
lock = open("alive", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
held = socket.create_connection(("localhost", `+port+`))
urllib.request.urlopen("https://shop.test/before").read()
print("ready", flush=True)
while not os.path.exists("dead"): time.sleep(0.01)
urllib.request.urlopen("https://shop.test/after")`)
	agent := w.StartExec("python3 stay.py & wait")
	harness.Eventually(t, "the agent to be ready", func() bool { return strings.Contains(agent.Stdout(), "ready") })
	agent.Kill()
	w.WriteFile(w.Dir+"/dead", "")
	harness.Eventually(t, "the open connection to end", func() bool { return database.closed.Load() == 1 })
	w.Outside("flock alive true").OK() // it has ended, or has had its try
	if got := s.requests(); len(got) != 1 {
		t.Errorf("the site got %q", got)
	}
}
