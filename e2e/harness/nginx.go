package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/testenv"
)

// An NginxServer is a real nginx that runs the recipe in docs/reference/gateway.md.
type NginxServer struct {
	URL string // https://localhost:PORT

	t            testing.TB
	program, dir string
	port         int
	process      *Process
}

// Nginx starts a proxy that answers 502 until Point is called. Without nginx it
// skips the test, or fails it when CI=true.
func Nginx(t testing.TB) *NginxServer {
	t.Helper()
	testenv.Slow(t)
	s := &NginxServer{t: t, program: testenv.Program(t, "nginx"), dir: t.TempDir()}
	s.writeCertificate()
	nowhere := func(port int) *exec.Cmd { return s.command(port, "unix:"+filepath.Join(s.dir, "none")) }
	s.port, s.process = startService(t, nowhere, s.listens)
	s.URL = fmt.Sprintf("https://localhost:%d", s.port)
	return s
}

// Point starts nginx again at the same address, in front of servers that are given as HOST:PORT.
func (s *NginxServer) Point(servers ...string) {
	s.t.Helper()
	s.process.Signal(os.Interrupt)
	s.process.ExitCode()
	Eventually(s.t, "nginx's port to be free again", func() bool {
		s.process = awaitService(s.t, s.command(s.port, servers...), func() bool { return s.listens(s.port) })
		return !s.process.ended()
	})
}

// listens goes by the pid file too, which nginx writes once the port is its own.
func (s *NginxServer) listens(port int) bool {
	if _, err := os.Stat(filepath.Join(s.dir, "nginx.pid")); err != nil {
		return false
	}
	conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	return err == nil && conn.Close() == nil
}

var (
	nginxRecipe  = regexp.MustCompile("(?s)```nginx\n(.*?)```")
	firstReplica = regexp.MustCompile(`server 10\.0\.0\.1:7413(.*\n)(?:\s*server 10\..*\n)*`)
)

// command writes the recipe with this test's addresses, inside what a distribution's nginx.conf gives it.
func (s *NginxServer) command(port int, servers ...string) *exec.Cmd {
	s.t.Helper()
	manual, err := os.ReadFile("../../docs/reference/gateway.md")
	check(s.t, err)
	recipe := nginxRecipe.FindStringSubmatch(string(manual))
	if recipe == nil || !firstReplica.MatchString(recipe[1]) || !strings.Contains(recipe[1], "listen 443") {
		s.t.Fatal("docs/reference/gateway.md has no nginx recipe with the addresses that this test replaces")
	}
	site := firstReplica.ReplaceAllString(recipe[1], "server "+strings.Join(servers, "${1}server ")+"${1}")
	site = strings.NewReplacer(
		"listen 443", fmt.Sprintf("listen 127.0.0.1:%d", port),
		"gateway.example.com", "localhost", "/etc/writehold", s.dir,
	).Replace(site)
	text := "daemon off; master_process off; pid nginx.pid; events {}\nhttp {\naccess_log off;\n"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		text += kind + "_temp_path temporary;\n"
	}
	check(s.t, os.WriteFile(filepath.Join(s.dir, "nginx.conf"), []byte(text+site+"}\n"), 0o600))
	return exec.Command(s.program, "-p", s.dir, "-c", "nginx.conf", "-e", "stderr")
}

// nginxKey is shared by a package's tests, so that a browser can be told of it before any nginx starts.
var nginxKey = sync.OnceValues(func() (*ecdsa.PrivateKey, error) {
	return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
})

// NginxKeyDigest names the key of every Nginx, in the form in which Chromium is told to trust one.
func NginxKeyDigest(t testing.TB) string {
	t.Helper()
	key, err := nginxKey()
	check(t, err)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	check(t, err)
	sum := sha256.Sum256(public)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (s *NginxServer) writeCertificate() {
	key, err := nginxKey()
	check(s.t, err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(24 * time.Hour)}
	template.Subject.CommonName, template.NotBefore = "localhost", time.Now().Add(-time.Hour)
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(s.t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(s.t, err)
	for name, block := range map[string]*pem.Block{
		"cert.pem": {Type: "CERTIFICATE", Bytes: certificate}, "key.pem": {Type: "PRIVATE KEY", Bytes: private},
	} {
		check(s.t, os.WriteFile(filepath.Join(s.dir, name), pem.EncodeToMemory(block), 0o600))
	}
}
