package harness

import (
	"crypto/ed25519"
	"encoding/pem"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template"

	"golang.org/x/crypto/ssh"
)

// A World is one test's throwaway machine. A change to its fields applies to
// the processes started afterwards.
type World struct {
	T      testing.TB
	Binary string   // the writehold that it runs
	Home   string   // HOME
	Dir    string   // the working directory
	Config string   // --config
	State  string   // --state
	Flags  []string // further global flags
	Env    []string // further variables, as NAME=value

	Postgres *PostgresServer // nil unless the store is there
	Wire     *Wire           // nil unless writehold reaches that through one

	root      string
	ofNobody  bool // see NewUser
	servers   map[string]*Server
	processes []*Process
}

// New returns an empty World, which is cleared away when the test ends.
func New(t testing.TB) *World {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	w := &World{
		T:       t,
		Binary:  Binary(t),
		Home:    filepath.Join(root, "home"),
		Dir:     filepath.Join(root, "work"),
		Config:  filepath.Join(root, "config", "writehold.yaml"),
		State:   filepath.Join(root, "state"),
		root:    root,
		servers: map[string]*Server{},
	}
	for _, dir := range []string{w.Home, w.Dir, filepath.Dir(w.Config)} {
		check(t, os.Mkdir(dir, 0o700))
	}
	if os.Getenv("WRITEHOLD_TEST_STORE") == "postgres" {
		w.OnPostgres()
	}
	return w
}

// OnPostgres puts the World's store on a PostgreSQL server of its own.
// WRITEHOLD_TEST_STORE=postgres does that for every World.
func (w *World) OnPostgres() *PostgresServer {
	w.T.Helper()
	if w.Postgres == nil {
		w.Postgres = Postgres(w.T)
		w.Env = append(w.Env, "WRITEHOLD_STORE="+w.Postgres.URL)
	}
	return w.Postgres
}

// OnPostgresByWire is OnPostgres with a Wire in between, on which a Mortal meets its faults.
func (w *World) OnPostgresByWire() {
	w.T.Helper()
	w.Wire = NewWire(w.T, w.OnPostgres().Port)
	w.Env = append(w.Env, "WRITEHOLD_STORE="+w.Postgres.URLAt(w.Wire.Port))
}

// Signed sets up a signed store: it writes the policy (see WritePolicy), and
// dana applies it and trusts each of the World's servers that it launches.
func (w *World) Signed(policy string) {
	w.T.Helper()
	w.WritePolicy(policy)
	w.As("dana", "apply").OK()
	written := w.ReadFile(w.Config)
	for _, name := range slices.Sorted(maps.Keys(w.servers)) {
		if strings.Contains(written, w.servers[name].Launch()) {
			w.As("dana", "trust", name).OK()
		}
	}
}

// TrustConfig writes the policy (see WritePolicy) and gives every later command
// --trust-config.
func (w *World) TrustConfig(policy string) {
	w.T.Helper()
	w.WritePolicy(policy)
	w.Flags = append(w.Flags, "--trust-config")
}

var leadingTabs = regexp.MustCompile(`(?m)^\t+`)

// WritePolicy writes writehold.yaml from a template. Leading tabs are dropped,
// so that it can be indented like the Go around it.
//
//	{{key "dana"}}        that person's public key, quoted
//	{{launch "ledger"}}   that Server's `command: [...]` or `url: ...`
func (w *World) WritePolicy(policy string) {
	w.T.Helper()
	parsed, err := template.New("policy").Funcs(template.FuncMap{
		"key":    func(name string) string { return Quote(strings.TrimSpace(w.ReadFile(w.Key(name) + ".pub"))) },
		"launch": func(name string) string { return w.servers[name].Launch() },
	}).Parse(leadingTabs.ReplaceAllString(policy, "") + "\n")
	check(w.T, err)
	var text strings.Builder
	check(w.T, parsed.Execute(&text, nil))
	w.WriteFile(w.Config, text.String())
}

// EditPolicy replaces the first old in writehold.yaml. It applies nothing.
func (w *World) EditPolicy(old, new string) {
	w.T.Helper()
	text := w.ReadFile(w.Config)
	if !strings.Contains(text, old) {
		w.T.Fatalf("%q is not in the policy:\n%s", old, text)
	}
	w.WritePolicy(strings.Replace(text, old, new, 1))
}

// Key returns the path of a person's unencrypted ed25519 key, made on first
// use. The public key is beside it, with ".pub" added.
func (w *World) Key(name string) string {
	w.T.Helper()
	path := filepath.Join(w.root, "keys", name)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	public, private, err := ed25519.GenerateKey(nil)
	check(w.T, err)
	block, err := ssh.MarshalPrivateKey(private, name)
	check(w.T, err)
	sshPublic, err := ssh.NewPublicKey(public)
	check(w.T, err)
	w.WriteFile(path, string(pem.EncodeToMemory(block)))
	w.WriteFile(path+".pub", string(ssh.MarshalAuthorizedKey(sshPublic)))
	return path
}

// WriteFile replaces a file in one step, so that no reader sees half of it.
func (w *World) WriteFile(path, text string) {
	w.T.Helper()
	check(w.T, os.MkdirAll(filepath.Dir(path), 0o700))
	check(w.T, os.WriteFile(path+".new", []byte(text), 0o600))
	w.handOver(path + ".new")
	check(w.T, os.Rename(path+".new", path))
}

// ReadFile returns a file's text.
func (w *World) ReadFile(path string) string {
	w.T.Helper()
	text, err := os.ReadFile(path)
	check(w.T, err)
	return string(text)
}

// Logs returns what all of the World's processes have written to stderr.
func (w *World) Logs() string {
	var logs strings.Builder
	for _, p := range w.processes {
		logs.WriteString(p.Stderr())
	}
	return logs.String()
}

// NeedsSQLite skips a test that relies on SQLite's dialect, or on the store being in the state folder.
func (w *World) NeedsSQLite() {
	w.T.Helper()
	if w.Postgres != nil {
		w.T.Skip("this test is about a store in the state folder")
	}
}
