package mode

import (
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/store"
)

func TestInPolicy(t *testing.T) {
	t.Setenv("W", "a-write-secret-1")
	t.Setenv("COPY_OF_W", "a-write-secret-1")
	t.Setenv("R", "a-read-secret-1")
	t.Setenv("VAULT_ADDR", "https://vault.example.com")
	t.Setenv("VAULT_TOKEN", "a-vault-token-1")
	t.Setenv("DB", "postgres://app:pw@db.example.com/app")
	const (
		remote = `url: "https://example.com/mcp", `
		write  = `credentials: {write: {secret: "${env:W}"}}`
		local  = `command: [x], credentials: {write: {secret: "${env:W}", env: {T: "{token}"}}}`
		vault  = `vault: {address: "${env:VAULT_ADDR}", token: "${env:VAULT_TOKEN}", path: `
		app    = `github_app: {app: a, private_key: "${env:W}", installation: 1, permissions: `
		token  = `{change_token: {audience: a}}`
	)
	for servers, want := range map[string]call.Cause{
		`s: {` + remote + write + `}`:                                                               "",
		`s: {` + remote + write + `, headers: {X-Tenant: north}}`:                                   "",
		`s: {` + local + `, sandbox: {network: any}}`:                                               "",
		`s: {` + remote + `credentials: {read: {` + vault + `r}}, write: {` + vault + `w}}}}`:       "",
		`s: {` + remote + `credentials: {stage: ` + token + `, write: ` + token + `}}`:              "",
		`s: {` + remote + `credentials: {write: {` + vault + `w}}}}, o: {url: "${env:VAULT_ADDR}"}`: "",

		`s: {` + remote + `credentials: {read: {secret: "${env:R}"}, write: {secret: "${env:W}"}}}`:                  "",
		`s: {` + remote + `credentials: {read: {` + app + `{issues: read}}}, write: {` + app + `{issues: write}}}}}`: "",

		`s: {` + remote + `credentials: {read: {secret: "${env:COPY_OF_W}"}, write: {secret: "${env:W}"}}}`:                                                                    call.CauseSharedCredential,
		`s: {` + remote + `credentials: {read: {secret: "${env:R}", headers: {A: "{token}", B: "${env:W}"}}, write: {secret: "${env:W}"}}}`:                                    call.CauseSharedCredential,
		`s: {` + remote + `credentials: {read: {vault: {address: "https://vault.example.com", token: "${env:R}", path: w, parameters: {ttl: 1h}}}, write: {` + vault + `w}}}}`: call.CauseSharedCredential,
		`s: {` + remote + `credentials: {read: {` + app + `{issues: write, contents: read}}}, write: {` + app + `{issues: write}}}}}`:                                          call.CauseSharedCredential,

		`s: {intents: true}`: call.CauseIntents,
		`s: {` + remote + `credentials: {read: {secret: "${env:W}"}}}`: call.CauseNoWriteCredential,

		`s: {` + remote + write + `, headers: {Authorization: "Bearer x"}}`:            call.CauseStandingCredential,
		`s: {` + remote + write + `, headers: {X-Thing: "${env:NOT_SET_HERE}"}}`:       call.CauseStandingCredential,
		`s: {` + local + `, sandbox: {network: any}, env: {TARGET: "${env:DB}"}}`:      call.CauseStandingCredential,
		`s: {` + local + `, sandbox: {network: any}, env: {APP_CREDENTIALS: /k.json}}`: call.CauseStandingCredential,

		`s: {` + remote + `credentials: {read: {secret: "${env:W}"}, write: {secret: "${env:W}"}}}`:                                          call.CauseSharedCredential,
		`s: {` + remote + `credentials: {stage: {` + vault + `w}}, write: {` + vault + `w}}}}`:                                               call.CauseSharedCredential,
		`s: {` + remote + write + `}, o: {` + remote + `headers: {X-Key: "${env:W}"}}`:                                                       call.CauseSharedCredential,
		`s: {` + remote + `credentials: {write: {` + vault + `w}}}}, o: {` + remote + `credentials: {read: {secret: "${env:VAULT_TOKEN}"}}}`: call.CauseSharedCredential,

		`s: {` + local + `}`:                             call.CauseUnsandboxedChild,
		`s: {` + remote + write + `}, o: {command: [x]}`: call.CauseUnsandboxedChild,
	} {
		source, err := config.Parse("p.yaml", []byte("servers: {"+servers+"}"))
		if err != nil {
			t.Errorf("%s: %v", servers, err)
		} else if got := inPolicy(source.File, "s", nil); got != want {
			t.Errorf("%s: got %q, want %q", servers, got, want)
		}
	}
}

func TestOfPeer(t *testing.T) {
	const self, unknown = 1000, -1
	for _, c := range []struct {
		peer, own string
		user      int
		want      call.Cause
	}{
		{"127.0.0.1:5", "127.0.0.1:7", 1001, ""},
		{"127.0.0.1:5", "127.0.0.1:7", self, call.CauseSameUser},
		{"[::1]:5", "[::1]:7", 0, call.CauseSameUser},
		{"127.0.0.1:5", "127.0.0.1:7", unknown, call.CauseUnknownUser},
		{"192.0.2.1:5", "192.0.2.1:7", self, call.CauseSameUser},
		{"192.0.2.9:5", "192.0.2.1:7", unknown, ""},
	} {
		owner := func(_, _ netip.AddrPort) (int, bool) { return c.user, c.user != unknown }
		if got := ofPeer(netip.MustParseAddrPort(c.peer), netip.MustParseAddrPort(c.own), self, owner); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestSocketOwner(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Logf("%s is left out: %v", address, err)
			continue
		}
		defer listener.Close()
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		user, known := socketOwner(addressOf(conn.LocalAddr()), addressOf(conn.RemoteAddr()))
		if known != (runtime.GOOS == "linux") || known && user != os.Geteuid() {
			t.Errorf("%s: user %d, known %v", address, user, known)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestASecretThatAllCanReadIsAdvisory(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there are no permission bits")
	}
	dir, err := os.MkdirTemp("/tmp", "mode") // TMPDIR may be closed to others
	must(t, err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "token")
	must(t, os.WriteFile(path, []byte("a-write-secret-1"), 0o600))
	file := &config.File{Servers: map[string]config.Server{"s": {Credentials: config.Credentials{Write: &config.Credential{Secret: "${file:" + path + "}"}}}}}
	for modes, want := range map[[2]os.FileMode]call.Cause{{0o755, 0o644}: call.CauseReadableSecret, {0o755, 0o640}: "", {0o750, 0o644}: ""} {
		must(t, os.Chmod(dir, modes[0]))
		must(t, os.Chmod(path, modes[1]))
		if got := inPolicy(file, "s", nil); got != want {
			t.Errorf("%v: got %q", modes, got)
		}
	}
}

func TestAGatewayIsNoStrongerThanTheWeakestOnItsStore(t *testing.T) {
	dir := t.TempDir()
	start := func(serving, anonymous bool) *Process {
		s, err := store.OpenOrCreate(t.Context(), dir)
		must(t, err)
		owner, err := s.Enlist()
		must(t, err)
		return NewProcess(s, owner, serving, anonymous)
	}
	p := start(true, false)
	defer p.store.Close()
	for want, serving := range map[call.Cause]bool{call.CauseRun: false, call.CauseAnonymous: true} {
		weak := start(serving, true)
		p.Compare()
		during := p.Cause()
		weak.store.Close()
		p.Compare()
		if during != want || p.Cause() != "" {
			t.Errorf("beside %s it was %q, and afterwards %q", want, during, p.Cause())
		}
	}
}

func TestASiteIsEnforcedIfTheBoxReachesNeitherItNorItsCredential(t *testing.T) {
	t.Setenv("W", "a-write-secret-1")
	t.Setenv("COPY_OF_W", "a-write-secret-1")
	dir := t.TempDir()
	const (
		site  = `site: [s.example], `
		token = `credentials: {read: {secret: "${env:W}"}, write: {secret: "${env:W}"}}`
	)
	inFile := `credentials: {write: {secret: "${file:` + filepath.ToSlash(dir) + `/token}"}}`
	for _, c := range []struct {
		exec, server  string
		boxed, served call.Cause
	}{
		{``, site + token, "", ""},
		{``, site, "", call.CauseNoWriteCredential},
		{``, site + `unopened: true`, call.CauseUnopened, call.CauseUnopened},
		{`env: [COPY_OF_W]`, site + token, call.CauseExposedSecret, ""},
		{`read: [` + filepath.ToSlash(dir) + `]`, site + inFile, call.CauseExposedSecret, ""},
		{`ports: [3000]`, site + `url: "http://localhost:3000", ` + token, call.CauseListedPort, ""},
		{`ports: [443]`, site + `url: "https://[::1]", ` + token, call.CauseListedPort, ""},
		{`ports: [443]`, site + token, "", ""},
		{``, site + token + `}, o: {command: [x]`, call.CauseUnsandboxedChild, call.CauseUnsandboxedChild},
	} {
		source, err := config.Parse("policy", []byte(`{exec: {`+c.exec+`}, servers: {s: {`+c.server+`}}}`))
		if err != nil {
			t.Fatalf("%v: %v", c, err)
		}
		boxed, served := inPolicy(source.File, "s", boxOf(source.Exec)), inPolicy(source.File, "s", nil)
		if boxed != c.boxed || served != c.served {
			t.Errorf("%v: got %q under exec, and %q under serve", c, boxed, served)
		}
	}
}
