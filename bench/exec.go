package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const boxed = "exec"

// A project is how much there is to clone, install and build.
type project struct{ files, packages, goPackages int }

func execRows(o options) []row {
	p := project{files: 5000, packages: 200, goPackages: 40}
	if o.hasty {
		p = project{1, 1, 1}
	}
	work := func(name, title, program, prepare, script string) row {
		return row{
			name: name, title: title, unit: "ms", ratio: true, target: 1.15,
			measure: p.with(program, timeScript(prepare, script, 1)),
		}
	}
	const hooks = 30
	hook := `for i in $(seq ` + fmt.Sprint(hooks) + `); do $WRITEHOLD hook claude-code < event.json || exit; done`
	return []row{
		{
			name: "exec-true", title: "`exec -- true`, beside bubblewrap", unit: "ms", ratio: true, target: 10,
			measure: p.with("bwrap", steadied(15, startBox)),
		},
		work("exec-clone", "`git clone`, "+grouped(p.files)+" files", "git", "rm -rf clone", `git clone -q "$(cat remote)" clone`),
		work("exec-npm", "`npm ci`, "+grouped(p.packages)+" packages", "npm", "rm -rf node_modules npm-cache",
			"npm ci --silent --no-audit --no-fund --no-update-notifier --cache npm-cache"),
		work("exec-go", "`go build`, "+grouped(p.goPackages)+" changed packages", "go",
			`echo "package p0; const Edition = $(date +%s%N)" > p0/edition.go`, "go build -buildvcs=false -o program ."),
		{name: "exec-hook", title: "The hook, for an allowed read", unit: "ms", measure: p.with("sh", timeScript("", hook, hooks))},
		{name: "exec-read", title: "p50 of an MCP read through `run`", unit: "µs", measure: p.with("sh", readInside)},
	}
}

// with takes a measure in the project's rig, if this machine can confine and has the program.
func (p project) with(program string, m measure) measure {
	return func(ctx context.Context, r *rig, s side) (float64, error) {
		if _, err := exec.LookPath(program); err != nil || runtime.GOOS != "linux" {
			return 0, errors.ErrUnsupported
		}
		if r.rigs[boxed] == nil {
			v := &rig{workshop: r.workshop, home: r.path(boxed), answered: map[string]int{}, since: time.Now()}
			r.rigs[boxed] = v
			if err := p.setUp(ctx, v); err != nil {
				return 0, err
			}
		}
		figure, err := m(ctx, r.rigs[boxed], s)
		if err != nil && strings.Contains(err.Error(), "serve --proxy") { // the advice where it cannot confine
			return 0, errors.ErrUnsupported
		}
		return figure, err
	}
}

// inProject runs a command in the project: under exec for our side, and otherwise in no sandbox.
func (r *rig) inProject(ctx context.Context, s side, words ...string) *exec.Cmd {
	cmd := r.writehold(ctx, append([]string{"exec", "--"}, words...)...)
	if s == base {
		env := append(cmd.Env, "GIT_SSL_CAINFO="+r.own("site.pem"), "NODE_EXTRA_CA_CERTS="+r.own("site.pem"))
		cmd = exec.CommandContext(ctx, words[0], words[1:]...)
		cmd.Env = env
	}
	cmd.Dir = r.path("project")
	return cmd
}

func startBox(ctx context.Context, r *rig, s side) (float64, error) {
	words := []string{"true"}
	if s == base {
		words = strings.Fields("bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc true")
	}
	return timed(func() error { return finish(r.inProject(ctx, s, words...)) })
}

// timeScript gives the time for each of a script's repeats, with the start and end of exec.
// It runs the script once beforehand, so that both sides have their caches.
func timeScript(prepare, script string, repeats int) measure {
	return func(ctx context.Context, r *rig, s side) (ms float64, err error) {
		own := fmt.Sprintf("WRITEHOLD='%s --config %s --state %s'; ", r.path("writehold"), r.own("writehold.yaml"), r.own("state"))
		for range 2 {
			if err := finish(r.inProject(ctx, base, "sh", "-c", prepare)); err != nil {
				return 0, err
			}
			ms, err = timed(func() error { return finish(r.inProject(ctx, s, "sh", "-c", own+script)) })
			if err != nil || r.hasty {
				break
			}
		}
		return ms / float64(repeats), err
	}
}

func readInside(ctx context.Context, r *rig, s side) (float64, error) {
	w := oneReader
	w.inside = s == ours
	return latency(w)(ctx, r, ours)
}

const execPolicy = `approvers: {approver: {key: %q}}
servers:
  stdio: {command: [%q], tools: {read: read}}
  claude-code: {intents: true, tools: {Read: read}}
  origin: {site: [%q], speaks: [git], ca: %q}
`

// setUp makes the project, and one site on loopback that is its git remote and its package registry.
func (p project) setUp(ctx context.Context, r *rig) error {
	routes := http.NewServeMux()
	site := httptest.NewTLSServer(routes)
	r.cleanUp = append(r.cleanUp, site.Close)
	git, _ := exec.LookPath("git") // without it the row is left out
	routes.Handle("/team/", &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + r.path("origin"), "GIT_HTTP_EXPORT_ALL=1"},
	})
	files := map[string]string{
		r.own("site.pem"):        string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw})),
		r.path("project/remote"): site.URL + "/team/shop.git",
		r.path("project/event.json"): `{"session_id":"s","hook_event_name":"PreToolUse","tool_name":"Read",` +
			fmt.Sprintf(`"cwd":%q,"tool_input":{"file_path":"remote"}}`, r.path("project")),
	}
	for i := range p.files {
		files[r.path(fmt.Sprintf("origin/team/shop.git/%d/%d.txt", i%100, i))] = prose()
	}
	p.addPackages(files, r.path("project"), routes, site.URL)
	p.addGo(files, r.path("project"))
	for path, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			return err
		}
	}
	commit := `! command -v git || { cd "$0" && git init -q && git add . &&
		git -c user.name=b -c user.email=b@example.com commit -qm all && git gc -q; }`
	key, err := r.key("approver")
	policy := fmt.Appendf(nil, execPolicy, key, r.path("echo"), site.Listener.Addr().String(), r.own("site.pem"))
	if err := errors.Join(err, os.WriteFile(r.own("writehold.yaml"), policy, 0o600)); err != nil {
		return err
	}
	return errors.Join(
		finish(r.inProject(ctx, base, "sh", "-c", commit, r.path("origin/team/shop.git"))),
		r.sign(ctx, "apply"), r.sign(ctx, "trust", "stdio"),
	)
}

// prose is about 5 KiB that compress as source code does.
func prose() string {
	var text strings.Builder
	for range 80 {
		fmt.Fprintf(&text, "export const value%s = require('./other');\n", rand.Text())
	}
	return text.String()
}

// addPackages gives the project a lock file, whose packages have twenty files each.
func (p project) addPackages(files map[string]string, dir string, routes *http.ServeMux, registry string) {
	wanted, locked := map[string]string{}, map[string]any{}
	for i := range p.packages {
		name, packed := fmt.Sprint("package", i), new(bytes.Buffer)
		zipped := gzip.NewWriter(packed)
		archive := tar.NewWriter(zipped)
		for j := range 20 {
			file, text := fmt.Sprint(j, ".js"), prose()
			if j == 0 {
				file, text = "package.json", fmt.Sprintf(`{"name":%q,"version":"1.0.0"}`, name)
			}
			archive.WriteHeader(&tar.Header{Name: "package/" + file, Mode: 0o644, Size: int64(len(text))})
			archive.Write([]byte(text))
		}
		archive.Close()
		zipped.Close()
		path, sum := "/"+name+".tgz", sha512.Sum512(packed.Bytes())
		routes.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { w.Write(packed.Bytes()) })
		wanted[name], locked["node_modules/"+name] = "1.0.0", map[string]string{
			"version": "1.0.0", "resolved": registry + path, "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:]),
		}
	}
	locked[""] = map[string]any{"name": "shop", "dependencies": wanted}
	manifest, _ := json.Marshal(locked[""]) // only strings
	lock, _ := json.Marshal(map[string]any{"name": "shop", "lockfileVersion": 3, "packages": locked})
	files[dir+"/package.json"], files[dir+"/package-lock.json"] = string(manifest), string(lock)
	files[dir+"/.npmrc"] = "registry=" + registry + "\n"
}

// addGo gives the project a program whose packages all depend on p0.
func (p project) addGo(files map[string]string, dir string) {
	main := "package main\n"
	for i := 1; i <= p.goPackages; i++ {
		source := fmt.Sprintf("package p%d\nimport \"shop/p0\"\n", i)
		for j := range 100 {
			source += fmt.Sprintf("func F%d(n int) (s int) { for i := range n { s += i * %d %% p0.Edition }; return }\n", j, j)
		}
		files[fmt.Sprintf("%s/p%d/p.go", dir, i)] = source
		main += fmt.Sprintf("import _ \"shop/p%d\"\n", i)
	}
	files[dir+"/p0/p.go"], files[dir+"/go.mod"] = "package p0\n", "module shop\n\ngo 1.22\n"
	files[dir+"/main.go"] = main + "func main() {}\n"
}
