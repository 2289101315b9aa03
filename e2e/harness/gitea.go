package harness

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/testenv"
)

// GiteaUser owns every repository of a GiteaServer.
const GiteaUser = "acme"

// A GiteaServer is a real Gitea, which all the tests of a package share.
type GiteaServer struct {
	URL                   string // http://127.0.0.1:PORT
	ReadToken, WriteToken string

	dir string
}

// Gitea starts one, the first time. Without the program it skips the test, or fails it when CI=true.
func Gitea(t testing.TB) *GiteaServer {
	t.Helper()
	testenv.Slow(t)
	testenv.Program(t, "git")
	testenv.Program(t, "gitea")
	g, err := sharedGitea()
	check(t, err)
	return g
}

const giteaSettings = `RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[log]
LEVEL = Error
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[git.config]
core.fsync = none
`

var sharedGitea = sync.OnceValues(func() (*GiteaServer, error) {
	dir, err := os.MkdirTemp("", "writehold-gitea-")
	if err != nil {
		return nil, err
	}
	afterTests(func() { os.RemoveAll(dir) })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close() // until then it keeps the port from others
	g := &GiteaServer{URL: "http://" + listener.Addr().String(), dir: dir}
	settings := fmt.Appendf(nil, giteaSettings, listener.Addr().(*net.TCPAddr).Port)
	// Gitea adds its secrets to the file. Only its user can enter the folder.
	file := filepath.Join(dir, "app.ini")
	err = errors.Join(os.WriteFile(file, settings, 0o600), os.Chmod(file, 0o666))
	password := rand.Text()
	for _, args := range [][]string{
		{"migrate"},
		{"admin", "user", "create", "--username", GiteaUser, "--password", password, "--email", "acme@example.com"},
	} {
		if out, failure := g.command(args...).CombinedOutput(); failure != nil || err != nil {
			return nil, fmt.Errorf("gitea %s: %w\n%s", args[0], errors.Join(err, failure), out)
		}
	}
	listener.Close()
	if err := g.serve(); err != nil {
		return nil, err
	}
	token := func(scopes string) string {
		answer, failure := g.request(password, "POST", "users/"+GiteaUser+"/tokens",
			`{"name":"`+rand.Text()+`","scopes":`+scopes+`}`)
		err = cmp.Or(err, failure)
		return TextAt(answer, "sha1")
	}
	g.ReadToken, g.WriteToken = token(`["read:repository"]`), token(`["write:repository","write:user"]`)
	return g, err
})

func (g *GiteaServer) command(args ...string) *exec.Cmd {
	flags := []string{"--work-path", g.dir, "--config", filepath.Join(g.dir, "app.ini")}
	cmd := exec.Command("gitea", append(flags, args...)...)
	cmd.Dir, cmd.Env = g.dir, []string{"HOME=" + g.dir, "USER=gitea", "PATH=" + os.Getenv("PATH")}
	if err := withoutRoot(cmd); err != nil {
		cmd.Err = err
	}
	return cmd
}

func (g *GiteaServer) serve() error {
	var log buffer
	cmd := g.command("web")
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &log, &log, time.Second
	if err := cmd.Start(); err != nil {
		return err
	}
	afterTests(func() {
		cmd.Process.Kill()
		cmd.Wait()
	})
	for deadline := time.Now().Add(Patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if _, err := g.request("", "GET", "version", ""); err == nil {
			return nil
		}
	}
	return fmt.Errorf("gitea did not start:\n%s", log.String())
}

func (g *GiteaServer) request(password, method, path, body string) (string, error) {
	request, err := http.NewRequest(method, g.URL+"/api/v1/"+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	if password != "" {
		request.SetBasicAuth(GiteaUser, password)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return "", fmt.Errorf("gitea answered %s to %s: %s", response.Status, path, answer)
	}
	return string(answer), err
}

// Handler passes requests on to Gitea, for a Site that stands in front of it.
func (g *GiteaServer) Handler() http.Handler {
	to, _ := url.Parse(g.URL)
	proxy := httputil.NewSingleHostReverseProxy(to)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	})
}

// A GiteaRepo is a private repository of one test's own.
type GiteaRepo struct {
	Name string // such as acme/shop-abcdef

	*GiteaServer
	t testing.TB
}

// Repo makes a repository whose branch main has one commit, with a README.md.
func (g *GiteaServer) Repo(t testing.TB) *GiteaRepo {
	t.Helper()
	name := "shop-" + strings.ToLower(rand.Text()[:6])
	settings := `{"name":"` + name + `","private":true,"auto_init":true,"readme":"Default","default_branch":"main"}`
	_, err := g.request(g.WriteToken, "POST", "user/repos", settings)
	check(t, err)
	return &GiteaRepo{GiteaUser + "/" + name, g, t}
}

// DirectURL leads to the repository past any gate, with the right to push.
func (r *GiteaRepo) DirectURL() string {
	return strings.Replace(r.URL, "//", "//"+GiteaUser+":"+r.WriteToken+"@", 1) + "/" + r.Name + ".git"
}

// API makes a request to a path below the repository's own, and returns the answer's JSON.
func (r *GiteaRepo) API(method, path, body string) string {
	r.t.Helper()
	answer, err := r.request(r.WriteToken, method, "repos/"+r.Name+path, body)
	check(r.t, err)
	return answer
}

// Ref returns the id that Gitea has on its disk for a revision, or "".
func (r *GiteaRepo) Ref(revision string) string {
	repository := filepath.Join(r.dir, "data", "gitea-repositories", r.Name+".git")
	id, _ := exec.Command("git", "--git-dir", repository, "rev-parse", "--quiet", "--verify", revision).Output()
	return strings.TrimSpace(string(id))
}
